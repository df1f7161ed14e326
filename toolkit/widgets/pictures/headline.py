"""The answer in a sentence, and how a change moved it."""

from collections.abc import Iterator, Sequence

from toolkit.analysis.gate import further_checks
from toolkit.common.text import count, hourly, listed
from toolkit.engine import Run
from toolkit.render.plans import group_names
from toolkit.widgets.catalog import remembered
from toolkit.widgets.markup import Element, h, tag


@remembered
def sentence(run: Run) -> list[Element | str]:
    """With its figures in bold."""
    words: list[Element | str] = [h("strong", "No new nodes")]
    if run.add:
        where = group_names(run)[next(iter(run.add))] if len(run.add) == 1 else count(len(run.add), "group")
        words = [h("strong", f"+{count(sum(run.add.values()), 'node')}"), f" in {where}"]
    if total := run.pods.height:
        placed = h("strong", f"{total - run.still_pending:,} of {total:,}")
        words += [", ", placed, " pending pod gets a node" if total == 1 else " pending pods get a node"]
    else:
        words.append(", no pod is pending")
    if run.add and run.cost_per_hour is not None:
        words += [", ", h("strong", f"+{hourly(run.cost_per_hour, run.currency)}")]
    return words


def verdicts(run: Run, manifest_warnings: Sequence[str] = ()) -> Iterator[Element]:
    """The run's verdict as one tag. A manifest that we may have misread is never shown as a success."""
    surely = run.pods.filter(run.pods["doubt"].is_null(), outcome="pending").height
    if run.verdict == "pending":
        doubts = f", and cannot tell about {run.cannot_tell:,}" if run.cannot_tell else ""
        problems = [f"{count(surely, 'pod')} left pending"] if surely else []
        problems += [each.summary for each in run.obstacles if each.sure]
        yield tag(f"✕ {listed(problems, 2)}{doubts}", "bad")
    elif run.verdict == "cannot tell":
        yield tag("? Not certain: it depends on what we had to assume", "warn")
    elif not run.pods.height:
        cluster = run.snapshot.cluster
        yield tag(f"{count(len(cluster.pods), 'pod')} on {count(len(cluster.nodes), 'node')}")
    elif not manifest_warnings:
        yield tag("✓ Every pod gets a node", "good")
    if checks := "; it ".join(further_checks(run.snapshot.cluster)):
        note = f"scaleup plan may answer differently: it {checks}"
        yield h("span.tag.warn.clip", f"! {note}", title=note)
    if manifest_warnings:
        yield h("span.tag.warn.clip", f"! {manifest_warnings[0]}", title="\n".join(manifest_warnings))


def has_random_choice(run: Run) -> bool:
    return any(plan.tied for plan in run.plans)


def movement(before: Run, after: Run) -> list[Element]:
    def moved(change: float, amount: str, up: str, down: str, *, judged: bool = True) -> Element:
        tone = ("bad" if change > 0 else "good") if judged else ""
        return h(f"strong.move.{tone}", f"▲ {amount} {up}" if change > 0 else f"▼ {amount} {down}")

    moves = []
    if nodes := sum(after.add.values()) - sum(before.add.values()):
        moves.append(moved(nodes, count(abs(nodes), "node"), "more", "fewer", judged=False))
    if pods := after.still_pending - before.still_pending:
        moves.append(moved(pods, count(abs(pods), "pod"), "more left pending", "fewer left pending"))
    old, new = before.cost_per_hour, after.cost_per_hour
    if old is not None and new is not None and (cost := round(new - old, 6)):
        moves.append(moved(cost, hourly(abs(cost), after.currency), "more", "less"))
    if doubts := after.cannot_tell - before.cannot_tell:
        moves.append(moved(doubts, count(abs(doubts), "pod"), "more in doubt", "fewer in doubt"))
    return moves or [
        h("strong.move", "the same scale-up" if before.add == after.add else "other groups, the same totals")
    ]
