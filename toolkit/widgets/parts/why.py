"""Why: the matrix, the explanation of a cell, and its fixes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from toolkit.analysis.explain import Explanation, Fix, explain
from toolkit.analysis.explain.explanation import prose_blocks
from toolkit.common.text import listed
from toolkit.engine import Run
from toolkit.model.rollouts import short_name
from toolkit.progress import Progress
from toolkit.render.explanations import fixes_blocks
from toolkit.widgets.catalog import full_name
from toolkit.widgets.fields import text
from toolkit.widgets.jobs import Task
from toolkit.widgets.markup import (
    Child,
    Element,
    button,
    code,
    empty,
    folded,
    from_blocks,
    h,
    hint,
    note,
    pager,
    section,
)
from toolkit.widgets.part import Part
from toolkit.widgets.pictures.headline import has_random_choice, movement
from toolkit.widgets.pictures.matrix import Matrix, matrix_key, matrix_of, matrix_table
from toolkit.widgets.pictures.obstacles import obstacle_notes
from toolkit.widgets.scenario import Scenario

_ROWS, _COLUMNS, _MOST_CHECKS = 8, 20, 12


class Tried(NamedTuple):
    fix: Fix
    scenario: Scenario
    run: Run


def _tried(why: Explanation, scenario: Scenario, progress: Progress) -> list[Tried]:
    """Each fix is run as “Try it” would run it, so that its card and the answer show the same figures."""
    fixed = [(fix, scenario.with_fix(fix)) for fix in why.find_fixes(progress=progress)]
    return [Tried(fix, each, each.simulate(progress)) for fix, each in fixed]


class WhyView(Part):
    """Which workload fits which group. A click explains it, and each fix can be tried."""

    def _build(self) -> list[Any]:
        self._matrix: Task[Matrix] = self._task("Checking each workload against each group")
        self._why: Task[Explanation] = self._task("Explaining")
        self._fixes: Task[list[Tried]] = self._task("Simulating fixes")
        self._find = self._field(
            text, "Find", lambda _: setattr(self, "_row", 0), live=True, placeholder="a workload, or namespace/pod"
        )
        self._find.widget.add_class("su-inline")
        self._grid = self._panel(choose=self._open, rows=self._setter("_row"), columns=self._setter("_column"))
        self._story = self._panel(attempt=self._try, undo=self._undo)
        self._new_cluster()
        return [self._find.widget, self._grid, self._story]

    def _new_cluster(self) -> None:
        self._chosen: tuple[str, str | None] | None = None
        self._tried: tuple[int, Fix] | None = None
        self._row = self._column = self._clicks = 0
        self._find.show("")

    def _open(self, workload: str, group: str | None = None) -> None:
        if not self._chosen or self._chosen[0] != workload:
            self._why.forget()
            self._tried = None
        self._chosen, self._clicks = (workload, group), self._clicks + 1

    def _try(self, revision: int, number: int) -> None:
        state, fixes = self._state, self._fixes.ready(self._why.value)
        if revision != state.revision or not fixes:
            return
        fix, scenario, _ = fixes[number]
        self._tried = state.revision + 1, fix
        self._clicks += 1
        state.change(scenario, f"the fix “{fix.description.rstrip('.')}”")

    def _undo(self, revision: int) -> None:
        if revision == self._state.revision:
            self._state.undo()

    def _draw(self) -> None:
        gate = self._state.current.gate
        matrix = self._matrix.want(gate, lambda progress: matrix_of(gate, progress)) if gate else self._matrix.value
        if matrix is None or self._state.current.problem:
            self._grid.show(self._meanwhile(self._matrix))
        else:
            self._grid.show(self._overview(matrix, stale=self._matrix.ready(gate) is None))
        self._story.show(self._explanation() if self._chosen else None)

    def _overview(self, matrix: Matrix, *, stale: bool) -> Child:
        sought = self._find.value.strip()
        rows = [row for row in matrix.rows if sought.lower() in row.workload.lower()]
        is_row = any(sought in (row.workload, row.workload.partition("/")[2]) for row in rows)
        way = button(f"Explain {sought}", "choose", sought, look="small") if sought and not is_row else None
        if sought and not rows:
            return empty(
                "No pending workload has that name", "A single pod or a running workload can be explained too.", way
            )
        if not rows:
            advice = "Raise a workload's replicas in the controls, or type a workload's name above to ask about it."
            return empty("No pod is pending", advice)
        groups = list(matrix.groups)
        self._row *= self._row < len(rows)
        self._column *= self._column < len(groups)
        page = rows[self._row : self._row + _ROWS], groups[self._column : self._column + _COLUMNS]
        pages = h(
            ".row",
            pager("rows", "workloads", self._row, _ROWS, len(rows)),
            pager("columns", "groups", self._column, _COLUMNS, len(groups)),
        )
        body = matrix_table(matrix, *page, self._chosen), matrix_key(), pages
        return section(
            "Which group suits which workload", body, aside=way or "Click a cell for the reason", stale=stale
        )

    def _explanation(self) -> Element:
        assert self._chosen
        (workload, group), state = self._chosen, self._state
        scenario, gate = state.scenario, state.current.gate
        obstacles = [each for each in gate.obstacles if short_name(each.workload) == workload] if gate else []

        def work(progress: Progress) -> Explanation:
            target = full_name(scenario.snapshot, workload, obstacles)
            return explain(scenario.snapshot, target, scenario.settings, seed=scenario.seed, progress=progress)

        key = scenario, workload
        why = self._why.want(key, work) if state.current.run else self._why.value
        fresh = self._why.ready(key) is not None
        # The explanation has the run's obstacles, but not those that only the gate finds.
        later = [each for each in obstacles if gate and each not in gate.run.obstacles]
        body: list[Child] = [self._trying(), obstacle_notes(later)]
        if why is None:
            body.append(self._meanwhile(self._why))
        else:
            body.append(
                h("", self._checks(why, group), from_blocks(prose_blocks(why)), aria_busy=str(not fresh).lower())
            )
            body.append(self._remedies(why) if fresh else None)
        return h(".story", section(workload, body), data_reveal=f"{self._clicks} {why is None} {self._fixes.fresh}")

    def _trying(self) -> Element | None:
        if not self._tried or self._tried[0] != self._state.revision:
            return None
        revision, fix = self._tried
        onward = self._lead("Carry it out in Execute", "Execute", look="primary") if fix.max_sizes else None
        return note(
            h("p", h("strong", "Simulating: "), fix.description, " Your real cluster is unchanged."),
            h("p", fix.caveat) if fix.caveat else None,
            h(".row", onward, button("Take it back", "undo", revision)),
            folded("Or do it yourself" if onward else "How to make it real", code(fix.code)),
            tone="info",
        )

    def _checks(self, why: Explanation, group: str | None) -> Element | None:
        if group is None or not self._matrix.value or group not in self._matrix.value.groups:
            return None
        name, failed = self._matrix.value.groups[group], why.checks.filter(group=group)
        if failed.is_empty():
            return note(f"Nothing keeps it off a new node of the group {name}.", tone="good")
        # A workload's pods can differ, as in their volumes, and then a check may stop only some.
        checks = failed.group_by("check", "detail", maintain_order=True).agg(pl.col("pod").unique(maintain_order=True))
        sorts = why.checks["pod"].n_unique()
        items = (
            h("li", check.capitalize(), f" ({listed(pods, 2)})" * (len(pods) < sorts), f": {detail}.")
            for check, detail, pods in checks.head(_MOST_CHECKS).rows()
        )
        return note(h("strong", f"What stops it in the group {name}"), h("ul", items))

    def _remedies(self, why: Explanation) -> Iterator[Child]:
        scenario, before = self._state.scenario, self._state.current.run
        self._fixes.want(why, lambda progress: _tried(why, scenario, progress))
        fixes = self._fixes.ready(why)
        if fixes is None or before is None:
            yield self._meanwhile(self._fixes)
            return
        if not fixes:
            yield from_blocks(fixes_blocks(why))
            return
        yield h("h4", "What would help" if why.still_pending else "To pay less")
        for number, (fix, _, run) in enumerate(fixes):
            varies = has_random_choice(before) or has_random_choice(run)
            figures = h(".row.figures", movement(before, run), h("span.faint", "in this run") if varies else None)
            words = h(".grow", h("strong", fix.description), figures, hint(fix.caveat) if fix.caveat else None)
            look = "" if number else "primary"
            attempt = button(
                "Try it", "attempt", self._state.revision, number, look=look, aria_label=f"Try it: {fix.description}"
            )
            yield h(".card.fix", h(".row.top", words, attempt), folded("How to make it real", code(fix.code)))
