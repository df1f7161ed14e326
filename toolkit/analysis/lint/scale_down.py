"""Findings about what keeps nodes from being removed."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import polars as pl

from toolkit.analysis.compare.trials import Quiet
from toolkit.analysis.idle.causes import blockers_of, budget_limit, daemon_share, is_idle, never_allows
from toolkit.analysis.idle.savings import MOST_PODS_TO_REPLAY, cost_of, per_month
from toolkit.analysis.lint.finding import Finding
from toolkit.common.text import count, listed, monthly
from toolkit.engine import NO_GROUP, Context, NodeVerdict, Reason, node_verdicts, run_replay
from toolkit.model.prices import hourly_prices
from toolkit.model.selectors import HOSTNAME
from toolkit.progress import Progress

if TYPE_CHECKING:
    from toolkit.snapshot import Snapshot

_REPLAYED_SECONDS, _SOON_SECONDS = 2 * 3600, 60


def findings(snapshot: "Snapshot", context: Context, progress: Progress) -> Iterator[Finding]:
    cluster, verdicts = node_verdicts(context, Quiet(progress))
    verdicts = [each for each in verdicts if each.node.group != NO_GROUP]
    for budget in filter(never_allows, cluster.budgets):
        message = (
            f"The PodDisruptionBudget {budget.name} never allows an eviction ({budget_limit(budget)}), so the "
            "autoscaler can never remove a node that has one of its pods."
        )
        yield Finding("warning", "budget-never-allows", budget.name, message)
    for verdict in {each.node.group: each for each in verdicts}.values():
        if (share := daemon_share(cluster, verdict)) > verdict.rules.threshold:
            name = context.groups[verdict.node.group].name
            message = (
                f"DaemonSets alone request {share:.0%} of a node of group {name}, above the threshold of "
                f"{verdict.rules.threshold:.0%}, so even an empty node stays. Set --ignore-daemonsets-utilization."
            )
            yield Finding("warning", "daemon-sets-above-threshold", name, message)
    # A group at its minimum is as its owner wants it.
    idle = [each for each in verdicts if each.removal_seconds is None and is_idle(each)]
    idle = [each for each in idle if not {k.reason for k in each.keepers} & {Reason.MIN_SIZE_REACHED, Reason.STARTING}]
    blockers = dict.fromkeys(blocker for _, _, blocker in blockers_of(cluster, idle))
    for each in blockers:
        if each.rule and each.rule.name == "spread" and each.rule.key != HOSTNAME:
            message = f"{each.description} That keeps {count(len(each.nodes), 'idle node')}: {listed(each.nodes, 3)}."
            yield Finding("note", "spread-pins-nodes", each.subject, message)
    if kept := [each for each in idle if any(keeper.reason != Reason.NO_PLACE for keeper in each.keepers)]:
        cost = per_month(cost_of(hourly_prices(context.cluster), (each.node.name for each in kept)))
        price = "" if cost is None else f", at {monthly(cost, context.cluster.currency)}"
        message = f"The autoscaler will not remove {count(len(kept), 'idle node')}{price}. scale-down says why."
        yield Finding("note", "idle-nodes-stay", "autoscaler", message)
    yield from _drains_that_add_nodes(snapshot, context, verdicts, progress)


def _drains_that_add_nodes(
    snapshot: "Snapshot", context: Context, verdicts: list[NodeVerdict], progress: Progress
) -> Iterator[Finding]:
    """The autoscaler's trial finds every pod a place, but the scheduler chooses other places."""
    if len(context.cluster.pods) > MOST_PODS_TO_REPLAY or not any(v.unneeded and v.unneeded.pods for v in verdicts):
        return
    replay = run_replay(
        snapshot, None, context.settings, until=_REPLAYED_SECONDS, seed=context.seed, progress=Quiet(progress)
    )
    drains = replay.disruptions.filter(event="evicted").select("seconds", drained="node")
    orders = replay.events.filter(event="ordered").join_asof(drains, on="seconds", tolerance=_SOON_SECONDS)
    for node in orders.filter(pl.col("drained").is_not_null())["drained"].unique(maintain_order=True)[:3]:
        message = (
            f"In a simulation, draining node {node} left a pod without room, and the autoscaler ordered a node again. "
            "A lower --scale-down-utilization-threshold leaves more room."
        )
        yield Finding("warning", "drain-triggers-scale-up", node, message)
