"""The screen as one HTML page, with no script and nothing to fetch."""

from collections.abc import Iterator
from datetime import UTC, datetime

from toolkit.analysis.explain import explain
from toolkit.analysis.explain.explanation import prose_blocks
from toolkit.analysis.gate import Gate
from toolkit.analysis.idle.result import ScaleDown, scale_down
from toolkit.analysis.idle.savings import MOST_PODS_TO_REPLAY
from toolkit.common.text import monthly
from toolkit.engine import Run
from toolkit.errors import InputError
from toolkit.progress import Progress
from toolkit.render.bills import bill_blocks, price_sources
from toolkit.render.comparisons import comparison_headline
from toolkit.render.explanations import fixes_blocks
from toolkit.render.idle_nodes import doubt_notes, scale_down_headline
from toolkit.widgets.catalog import full_name
from toolkit.widgets.demand import Demand, replays_of
from toolkit.widgets.markup import Child, code, from_blocks, h, hint, section, to_html
from toolkit.widgets.panel import STYLES, static
from toolkit.widgets.pictures.assumptions import assumptions
from toolkit.widgets.pictures.charts import expander_bars
from toolkit.widgets.pictures.cost import cause_card, side_by_side, utilization_bars
from toolkit.widgets.pictures.growth import legend, options, sizes, timeline
from toolkit.widgets.pictures.headline import has_random_choice, plain_sentence, sentence, verdicts
from toolkit.widgets.pictures.matrix import matrix_key, matrix_of, matrix_table
from toolkit.widgets.pictures.obstacles import gate_notes, rollouts
from toolkit.widgets.pictures.packing import packing
from toolkit.widgets.scenario import Scenario
from toolkit.widgets.script import python_to_share
from toolkit.widgets.state import Answer

_MOST_ROWS, _MOST_GROUPS, _MOST_EXPLAINED, _MOST_LAYOUTS = 50, 20, 5, 8
_HEAD = """<!doctype html><html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""


def report(answer: Answer, progress: Progress | None = None, demand: Demand | None = None) -> str:
    progress = progress or Progress()
    scenario = answer.scenario
    gate = answer.gate or scenario.gate(progress)
    run = gate.run
    # Without a demand that the user chose, only where a replay is quick.
    if demand is None and len(scenario.snapshot.cluster.pods) <= MOST_PODS_TO_REPLAY:
        demand = Demand.usual(scenario)
    title = h("title", f"Scale-up report: {plain_sentence(gate)}")
    down = scale_down(run.snapshot, run.settings, seed=run.seed, progress=progress)
    parts = _plan(run), _why(gate, progress), _idle_nodes(down, progress), _over_time(scenario, demand, progress)
    body = h("body.root.report", _opening(scenario, gate, down), parts, _closing(answer, run, demand, progress))
    return f"{_HEAD}{to_html(title)}<style>{static(*STYLES, 'report.css')}</style></head>{to_html(body)}</html>\n"


def _opening(scenario: Scenario, gate: Gate, down: ScaleDown) -> Iterator[Child]:
    run, now = gate.run, gate.run.snapshot.as_of
    taken = f", as of {datetime.fromtimestamp(now, UTC):%Y-%m-%d %H:%M} UTC" if now else ""
    yield hint(f"Scale-up report. {scenario.origin.title}{taken}. Autoscaler {run.settings.version}.")
    if before := run.bill_before:
        grown = run.bill_after if run.add else None
        yield h(
            "p.monthly",
            h("strong", monthly(before.per_month, before.currency)),
            " today",
            [", ", h("strong", monthly(grown.per_month, grown.currency)), " after the scale-up"] if grown else None,
            [". Idle nodes that stay cost ", h("strong", monthly(idle, before.currency))]
            if (idle := down.idle_cost_per_month)
            else None,
            ".",
        )
    yield h("h1.headline", sentence(run)), h(".row", verdicts(gate, scenario.manifest_warnings)), gate_notes(gate)
    if has_random_choice(run):
        yield hint("The autoscaler picks at random among tied options, so this is one possible outcome.")
    if changes := [*map(str, scenario.read.edits), *(words for _, words in scenario.changes())]:
        yield section("What if", h("ul", (h("li", words) for words in changes)))
    yield assumptions(scenario, gate)


def _plan(run: Run) -> Iterator[Child]:
    yield section("Where it settles", sizes(run, _MOST_ROWS), aside=legend(("had", "now"), ("new", "added")))
    yield from_blocks(bill_blocks(run.bill_before, run.bill_after)), hint(price_sources(run.snapshot.cluster))
    yield rollouts(run)
    rest = run.timeline.height - _MOST_ROWS
    yield section("Loop by loop", timeline(run, None, 0, _MOST_ROWS), hint(f"And {rest:,} more.") if rest > 0 else None)
    yield section("The options in loop 1", options(run.plans[0], _MOST_ROWS))
    if run.add:
        yield section(
            "The new nodes", packing(run, _MOST_LAYOUTS), aside=legend(("daemons", "DaemonSets"), ("c0", "pods"))
        )


def _why(gate: Gate, progress: Progress) -> Iterator[Child]:
    run, matrix = gate.run, matrix_of(gate, progress)
    rows, groups = matrix.rows[:_MOST_ROWS], list(matrix.groups)[:_MOST_GROUPS]
    if rows:
        shown = f"{len(rows):,} of {len(matrix.rows):,} workloads, {len(groups):,} of {len(matrix.groups):,} groups"
        yield section(
            "Which group suits which workload", matrix_table(matrix, rows, groups, None), matrix_key(), aside=shown
        )
    for row in [row for row in rows if row.pending or row.doubts][:_MOST_EXPLAINED]:
        target = full_name(run.snapshot, row.workload)
        why = explain(run.snapshot, target, run.settings, seed=run.seed, progress=progress)
        yield section(f"Why: {row.workload}", from_blocks([*prose_blocks(why), *fixes_blocks(why)]))


def _idle_nodes(down: ScaleDown, progress: Progress) -> Iterator[Child]:
    if down.nodes.height:
        causes = down.find_fixes(progress=progress)[:_MOST_GROUPS]
        cards = (cause_card(number, cause, down.currency) for number, cause in enumerate(causes))
        body = h("p", h("strong", scale_down_headline(down))), utilization_bars(down, causes), cards
        yield section("Idle nodes", body, from_blocks(doubt_notes(down)), map(hint, down.warnings))


def _over_time(scenario: Scenario, demand: Demand | None, progress: Progress) -> Iterator[Child]:
    if demand:
        try:
            body: Child = side_by_side(replays_of(scenario, demand, progress))
        except InputError as error:
            body = hint(str(error))
        yield section("Over time", body, aside=f"{demand.until} of {demand.title or 'the same pods'}")


def _closing(answer: Answer, run: Run, demand: Demand | None, progress: Progress) -> Iterator[Child]:
    scenario, comparison = answer.scenario, answer.comparison
    if comparison is None and run.pods.height:
        comparison = scenario.compare_expanders(progress)
    if comparison is not None:
        yield section(
            "The expanders", h("p", comparison_headline(comparison)), expander_bars(comparison, answer.optimum)
        )
    if scenario.warnings:
        yield section("Notes on the input", h("ul", (h("li", warning) for warning in scenario.warnings)))
    yield section("In Python", code(python_to_share(scenario, demand)))
