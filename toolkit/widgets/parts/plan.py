"""Plan: what the autoscaler does, loop by loop."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl

from toolkit.common.text import count
from toolkit.engine import Run
from toolkit.sources.machines.catalog_file import PUBLIC
from toolkit.widgets.catalog import remembered
from toolkit.widgets.flags import changed_flags
from toolkit.widgets.markup import Child, Element, button, empty, h, hint, note, pager, section
from toolkit.widgets.part import Part
from toolkit.widgets.parts.group_controls import set_price, set_size
from toolkit.widgets.pictures.assumptions import assumptions
from toolkit.widgets.pictures.growth import legend, options, sizes, timeline
from toolkit.widgets.pictures.obstacles import gate_notes, rollouts
from toolkit.widgets.pictures.packing import is_cut, packing

_ROWS, _STEPS, _LAYOUTS, _WORKLOADS = 8, 8, 6, 4


@remembered
def _left_pending(run: Run) -> list[tuple[str, int]]:
    pending = run.pods.filter(outcome="pending").group_by("workload").agg(pods=pl.len())
    return pending.sort("pods", "workload", descending=[True, False]).rows()


class PlanView(Part):
    """Sizes before and after, the loops, each loop's options, and the pods packed on the new nodes."""

    def _build(self) -> list[Any]:
        self._new_cluster()
        handlers = {"loop": self._setter("_loop"), "steps": self._setter("_first_step"), "more": self._show_more}
        self._views = [self._panel(**handlers) for _ in range(4)]
        self._views[2].add_class("su-prompt")  # the options, which are there long before the run
        state = self._state
        self._assumed = self._panel(
            maximum=lambda group, typed: set_size(state, group, "max_size", typed),
            price=partial(set_price, state),
            flags=lambda typed: state.set_flags(f"{changed_flags(state.scenario)}\n{typed}"),
            upload=state.upload,
            public=lambda: state.use_catalog(PUBLIC),
        )
        self._assumed.add_class("su-prompt")
        return [self._assumed, *self._views]

    def _new_cluster(self) -> None:
        self._loop, self._first_step, self._revision = 1, 0, self._state.revision
        self._drawn: Run | None = None
        self._most = {"groups": _ROWS, "options": _ROWS, "layouts": _LAYOUTS}

    def _show_more(self, what: str) -> None:
        self._most[what] *= 3

    def _more(self, what: str, cut: bool) -> Element | None:
        return button(f"Show more {what}", "more", what, look="link") if cut else None

    def _draw(self) -> None:
        answer, run = self._state.current, self._state.last_run
        if self._revision != self._state.revision:
            self._loop, self._first_step, self._revision = 1, 0, self._state.revision
        outcome, loops, choice, picture = self._views
        plan = answer.run.plans[min(self._loop, len(answer.run.plans)) - 1] if answer.run else answer.plan
        idle = run is not None and not run.pods.height and not run.add
        if plan and not idle:
            rows = self._most["options"]
            body = options(plan, rows), self._more("options", plan.options.height > rows)
            scored = plan.options.height and plan.settings.expander != "random"
            by = "★ what the expander goes by" if scored else None
            choice.show(section(f"The options in loop {self._loop}", body, aside=by))
        elif idle or not run:
            choice.show()
        if gate := answer.gate:
            assumed = assumptions(answer.scenario, gate, revision=self._revision, leads=not self._alone)
            self._assumed.show(gate_notes(gate), assumed)
        elif not run:
            self._assumed.show()
        # The last run stays, dimmed, until the next is there. A class does that, so nothing is sent twice.
        stale = run is not None and answer.run is None
        if not stale or self._drawn is not run:
            self._drawn = run
            outcome.show(self._outcome(run, idle) if run else self._meanwhile())
            loops.show(self._loops(run) if run and not idle else None)
            picture.show(self._packing(run) if run and run.add else None)
        (self._body.add_class if stale else self._body.remove_class)("su-stale")

    def _outcome(self, run: Run, idle: bool) -> Iterator[Child]:
        cluster = run.snapshot.cluster
        if not cluster.nodes and not len(cluster.pods):
            advice = "It has no nodes and no pods. Open another source, or paste a manifest in the controls."
            yield empty("This cluster is empty", advice, self._lead("Choose a source", "Source", look="primary"))
        elif idle and not run.obstacles and not run.rollouts.height and not run.surge_nodes:
            advice = "To see what a busy day would bring, raise a workload's replicas, lose a zone or paste a manifest."
            yield empty("No pod is pending", advice)
        elif not run.trace.groups:
            way = self._lead("Add a group", "Controls", None, look="small")
            yield note(h(".row", "No autoscaled node group is known, so nothing can grow.", way))
        if pending := _left_pending(run):
            names = (
                self._lead(words, "Why", workload, look="link") or h("span", words)
                for workload, pods in pending[:_WORKLOADS]
                for words in [f"{workload} ({pods:,})"]
            )
            rest = f"and {count(len(pending) - _WORKLOADS, 'more workload')}" if len(pending) > _WORKLOADS else None
            way = self._lead("Why?", "Why", pending[0][0], look="small")
            sure = run.verdict == "pending"
            title = h("strong", "✕ Left pending:" if sure else "? May stay pending:")
            yield h(".row.left.bad" if sure else ".row.left.warn", title, names, rest, h(".grow"), way)
        yield rollouts(run)
        if run.trace.groups:
            rows = self._most["groups"]
            key = legend(("had", "now"), ("new", "added"), ("room", "room left"))
            yield section(
                "Where it settles",
                sizes(run, rows, self._group_name),
                self._more("groups", len(run.trace.groups) > rows),
                aside=key,
            )

    def _group_name(self, group: str, name: str) -> Child:
        return self._lead(name, "Controls", group, look="link.plain") or name

    def _loops(self, run: Run) -> Element:
        steps = timeline(run, self._loop, self._first_step, _STEPS)
        pages = pager("steps", "steps", self._first_step, _STEPS, run.timeline.height)
        return section("Loop by loop", steps, aside=pages or "Choose a loop to see its options")

    def _packing(self, run: Run) -> Element:
        most = self._most["layouts"]
        return section(
            "The new nodes",
            packing(run, most),
            self._more("layouts", is_cut(run, most)),
            hint("As the autoscaler expects them to fill. The scheduler may spread the pods differently."),
            aside=legend(("daemons", "DaemonSets"), ("c0", "pods"), ("room", "unused")),
        )
