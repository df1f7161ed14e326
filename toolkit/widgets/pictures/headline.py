"""The answer in a sentence, and how a change moved it."""

from collections.abc import Iterator, Sequence

from toolkit.analysis.gate import Gate
from toolkit.common.text import count, hourly, listed
from toolkit.engine import Run
from toolkit.render.plans import group_names, run_headline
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
    if run.surge_nodes:
        words += [", ", h("strong", count(run.surge_nodes, "more node")), " during the rollout"]
    return words


def plain_sentence(gate: Gate) -> str:
    """For a title or a saved notebook, where no tag follows."""
    more = [each.summary for each in gate.obstacles if each not in gate.run.obstacles]
    but = f", {'and' if gate.run.obstacles else 'but'} {listed(more, 2)}" if more else ""
    return run_headline(gate.run) + but


def verdicts(gate: Gate, manifest_warnings: Sequence[str] = ()) -> Iterator[Element]:
    """The verdict as one tag. A manifest that has a warning is never shown as a success."""
    run, told = gate.run, {each.message for each in gate.obstacles}
    warnings = [each for each in (*gate.warnings, *manifest_warnings) if each not in told]
    surely = gate.pods.filter(gate.pods["doubt"].is_null(), outcome="pending").height
    if gate.verdict == "pending":
        doubts = f", and cannot tell about {unsure:,}" if (unsure := gate.pods["doubt"].count()) else ""
        problems = [f"{count(surely, 'pod')} left pending"] if surely else []
        problems += [each.summary for each in gate.obstacles if each.sure]
        yield tag(f"✕ {listed(problems, 2)}{doubts}", "bad")
    elif gate.verdict == "cannot tell":
        reasons = listed(dict.fromkeys(each.summary for each in gate.obstacles), 2) if gate.obstacles else ""
        yield tag(f"? Not certain: {reasons or 'it depends on what we had to assume'}", "warn")
    elif not run.pods.height:
        cluster = run.snapshot.cluster
        yield tag(f"{count(len(cluster.pods), 'pod')} on {count(len(cluster.nodes), 'node')}")
    elif not warnings:
        yield tag("✓ Every pod gets a node", "good")
    if warnings:
        yield h("span.tag.warn.clip", f"! {warnings[0]}", title="\n".join(warnings))


def has_random_choice(run: Run) -> bool:
    return any(plan.tied for plan in run.plans)


def movement(before: Run, after: Run) -> list[Element]:
    def moved(change: float, amount: str, up: str, down: str, *, judged: bool = True) -> Element:
        tone = ("bad" if change > 0 else "good") if judged else ""
        return h(f"strong.move.{tone}", f"▲ {amount} {up}" if change > 0 else f"▼ {amount} {down}")

    moves = []
    if nodes := sum(after.add.values()) - sum(before.add.values()):
        moves.append(moved(nodes, count(abs(nodes), "node"), "more", "fewer", judged=False))
    if surge := after.surge_nodes - before.surge_nodes:
        up, down = "more during the rollout", "fewer during the rollout"
        moves.append(moved(surge, count(abs(surge), "node"), up, down, judged=False))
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
