"""`replay`: a cluster over hours or weeks, and what that costs."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from toolkit.common.blocks import Drawable
from toolkit.common.duration import HOURS_PER_MONTH
from toolkit.common.json_keys import json_rows
from toolkit.common.result_frame import ResultFrame
from toolkit.common.text import count, listed
from toolkit.engine.compiled.context import Context, compile_context
from toolkit.engine.results.doubts.evidence import cloud_fault, never_registered, not_running, overdue_order
from toolkit.engine.results.pod_outcomes import live_pod_doubts
from toolkit.engine.results.run import contrary_events
from toolkit.engine.results.warnings import over_time_warnings, warnings_of
from toolkit.engine.scheduling.live_cluster import LiveCluster
from toolkit.engine.simulation.replay import DemandRow, Replayer
from toolkit.model.autoscaler.settings import Settings
from toolkit.model.demand import Demand
from toolkit.model.names import shown_names
from toolkit.model.pods import WORKLOAD
from toolkit.model.prices import hourly_prices
from toolkit.progress import Progress

if TYPE_CHECKING:
    from toolkit.snapshot import Snapshot

_SHORT_NAME = pl.col("workload").str.replace(r"/[^/]*/", "/")
_WAIT_FIGURES = (
    pl.col("seconds").mean().alias("mean_wait_seconds"),
    pl.col("seconds").quantile(0.95, "higher").alias("p95_wait_seconds"),
    pl.col("seconds").max().alias("longest_wait_seconds"),
)


def run_replay(
    snapshot: "Snapshot",
    demand: Demand | None,
    settings: Settings | None,
    *,
    until: float,
    seed: int,
    progress: Progress,
) -> "Replay":
    """`demand` brings its own cluster: the snapshot's, with a pod to copy for each workload."""
    context = compile_context(demand.cluster if demand else snapshot.cluster, snapshot.settings, settings, seed)
    patterns = demand.patterns if demand else {}
    cluster = LiveCluster(context.with_running_pods(), left_out=frozenset(patterns.values()))
    pods = {name: cluster.patterns[row] for name, row in patterns.items()}
    replayer = Replayer(cluster, pods, progress, demand.quotas if demand else ())
    replayer.run(until, map(DemandRow._make, demand.rows.select(DemandRow._fields).iter_rows()) if demand else None)
    at_end = chain(cluster.pending, *(node.pods for node in cluster.nodes.values()))
    doubts = live_pod_doubts(replace(snapshot, cluster=context.cluster), context, at_end, replayer.cloud.groups)
    return Replay(replayer, until, demand.notes if demand else (), contrary_events(snapshot, settings, seed), doubts)


def _unmodelled(context: Context) -> list[str]:
    table = context.cluster.pods
    shapes = [number for number, shape in enumerate(table.shapes) if shape.unmodelled]
    names = table.frame.filter(pl.col("shape").is_in(shapes)).select(WORKLOAD.unique().sort()).to_series()
    text = f"{listed(names, 3)} use device claims or another scheduler, which the replay treats as plain pods."
    return [text] if len(names) else []


@dataclass(frozen=True)
class _Group:
    name: str
    price_per_hour: float | None
    cores: float
    nodes: int
    """At the start."""


class NodesOverTime(ResultFrame):
    """From each time on, for each group that changed: its `ready` nodes, and those `paid` for."""


class LoadOverTime(ResultFrame):
    """From each time on: all `pods`, those `waiting` for a node, and what all request."""


class Replay(Drawable):
    """Times are seconds since the snapshot. It keeps no simulation, so it is small and can be pickled."""

    def __init__(
        self, replayer: Replayer, until: float, notes: tuple[str, ...], events: list[str], unsure: dict[int, str]
    ) -> None:
        """`unsure` has the doubts about the pods at the end, by their numbers."""
        cluster, context = replayer.cluster, replayer.cluster.context
        self.settings, self.seed, self.currency = context.settings, context.seed, context.cluster.currency
        self.seconds = until
        failing = (
            text
            for each in context.groups
            for text in (overdue_order(context, each), never_registered(each), cloud_fault(each))
        )
        self.doubts = tuple(filter(None, (not_running(context.cluster), *failing, *events)))
        """Where the cluster's own record contradicts the replay. They are among the `warnings` too."""
        notes = (*self.doubts, *notes, *(each.message for each in context.cluster.obstacles))
        notes += tuple(
            f"The ResourceQuota {quota} refuses up to {count(pods, 'pod')} of {workload.split('/')[2]}. "
            "They get no node, and are left out of the waits."
            for (quota, workload), pods in replayer.controllers.refusals.items()
        )
        notes += tuple(f"Cannot tell for sure. {each}" for each in dict.fromkeys(unsure.values()) if each not in notes)
        if context.cluster.rollouts:
            notes += ("A replay leaves out the steps of a rollout. The gate tells whether it finishes.",)
        self.warnings = (*notes, *over_time_warnings(context), *warnings_of(context), *_unmodelled(context))
        self.loops = replayer.autoscaler.loops
        """The autoscaler's loops that were simulated. The others could change nothing."""
        at_start = Counter(node.group for node in context.cluster.nodes)
        samples = [*context.cluster.nodes, *(each.node for each in context.templates if each)]
        cores = {node.group: node.capacity.get("cpu", 0) / 1000 for node in samples}
        names = shown_names(context.cluster.groups)
        self._groups = {
            group.id: _Group(
                names.get(group.id, group.name), group.price_per_hour, cores.get(group.id, 0), at_start[group.id]
            )
            for group in (*context.cluster.groups, *context.groups)
        }
        prices = hourly_prices(context.cluster)
        self._running = {node.name: (node.group, prices[node.name]) for node in context.cluster.nodes if node.group}
        self.add = {context.groups[number].id: nodes for number, nodes in replayer.cloud.added.items()}
        """Nodes ordered, by group id. Orders that a group out of stock took are left out."""
        self.remove = dict(Counter(each.group for each in replayer.events if each.event == "removed" and each.group))
        refused = sum(map(len, replayer.controllers.refused.values()))
        self.still_pending = len(cluster.pending) + len(cluster.stuck) + refused
        """With the pods that a quota refuses."""
        is_sure = refused or cluster.stuck or any(pod.number not in unsure for pod in cluster.pending)
        self.verdict = "pending" if is_sure else "cannot tell" if self.doubts or unsure else "all placed"
        """At the end, as a `Run` gives it."""
        self.events = pl.DataFrame(
            replayer.events,
            schema={"seconds": pl.Float64, "event": pl.String, "group": pl.String, "node": pl.String},
            orient="row",
        )
        """Each node that was `ordered`, became `ready`, was `removed`, or was `given back` after a failed drain."""
        self.waits = pl.DataFrame(
            [*cluster.waits, *cluster.open_waits()],
            schema={
                "workload": pl.String,
                "priority": pl.Int64,
                "since": pl.Float64,
                "seconds": pl.Float64,
                "placed": pl.Boolean,
            },
            orient="row",
        ).with_columns(_SHORT_NAME)
        """Each pod that was pending or was created, and its wait for a node, its deletion or the end."""
        self.disruptions = pl.DataFrame(
            [
                (time, "preempted" if by else "evicted", pod.workload, node.name)
                for time, pod, node, by in cluster.disruptions
            ],
            schema={"seconds": pl.Float64, "event": pl.String, "workload": pl.String, "node": pl.String},
            orient="row",
        ).with_columns(_SHORT_NAME)
        """Each pod that was `evicted` with its node, or `preempted`."""
        columns = {"seconds": pl.Float64, **dict.fromkeys(("pods", "waiting", "cpu_milli", "memory_bytes"), pl.Int64)}
        load = pl.DataFrame(np.reshape(replayer.load, (-1, len(columns))), schema=list(columns), orient="row")
        load = pl.concat([load, load.tail(1).with_columns(seconds=pl.lit(until, pl.Float64))]).cast(pl.Schema(columns))
        self.load = LoadOverTime(load.unique("seconds", keep="last", maintain_order=True).get_columns())
        self.failures = [
            (step.seconds, context.groups[step.group].id, step.event, step.detail)
            for step in replayer.autoscaler.requests.timeline
            if step.group is not None and step.event in ("timed out", "refused")
        ]
        """Each order that failed: its time, its group, `timed out` or `refused`, and the message."""

    @cached_property
    def nodes(self) -> NodesOverTime:
        start = pl.DataFrame(
            [(0.0, group_id, group.nodes, group.nodes) for group_id, group in self._groups.items()],
            schema={"seconds": pl.Float64, "group": pl.String, "ready": pl.Int64, "paid": pl.Int64},
            orient="row",
        )

        def change(**by_event: int) -> pl.Expr:
            return pl.col("event").replace_strict(by_event, default=0, return_dtype=pl.Int64)

        changes = self.events.select(
            "seconds", "group", ready=change(ready=1, starting=-1, removed=-1), paid=change(ordered=1, removed=-1)
        )
        end = start.with_columns(pl.col("ready", "paid") * 0, seconds=pl.lit(self.seconds, pl.Float64))
        totals = pl.concat([start, changes, end]).with_columns(
            pl.col("ready", "paid").cum_sum().over("group"),
            name=pl.col("group").replace({key: group.name for key, group in self._groups.items()}),
        )
        return NodesOverTime(totals.unique(["seconds", "group"], keep="last", maintain_order=True).get_columns())

    @cached_property
    def _charges(self) -> pl.DataFrame:
        """Each `change` of a group's hourly cost, which is null for a node without a price."""
        rows = [(0.0, group, price) for group, price in self._running.values()]
        for seconds, event, group, node in self.events.filter(pl.col("event").is_in(["ordered", "removed"])).rows():
            if group in self._groups:
                is_old = event == "removed" and node in self._running
                price = self._running[node][1] if is_old else self._groups[group].price_per_hour
                rows.append((seconds, group, price and (price if event == "ordered" else -price)))
        return pl.DataFrame(rows, {"seconds": pl.Float64, "group": pl.String, "change": pl.Float64}, orient="row")

    @cached_property
    def cost_over_time(self) -> pl.DataFrame:
        """From each time on, the `cost_per_hour` of all the groups' nodes. Empty if one has no price."""
        times = self.nodes.select("seconds", change=pl.lit(0.0))
        changes = pl.concat([times, self._charges.drop("group").fill_null(0)]).sort("seconds", maintain_order=True)
        costs = changes.select("seconds", cost_per_hour=pl.col("change").cum_sum().round(9))
        return costs.clear() if self.cost is None else costs.unique("seconds", keep="last", maintain_order=True)

    @cached_property
    def groups(self) -> pl.DataFrame:
        """Each group's node-hours, cost and new nodes' price. A node is paid for from its order to its deletion."""
        lasts = pl.col("seconds").shift(-1, fill_value=self.seconds) - pl.col("seconds")
        hours = self.nodes.group_by("group", maintain_order=True).agg(
            node_hours=(lasts * pl.col("paid")).sum() / 3600, most_nodes=pl.col("paid").max()
        )
        facts = pl.DataFrame(
            [
                (key, each.name, self.add.get(key, 0), self.remove.get(key, 0), each.price_per_hour)
                for key, each in self._groups.items()
            ],
            schema={
                "group": pl.String,
                "name": pl.String,
                "add": pl.Int64,
                "remove": pl.Int64,
                "price_per_hour": pl.Float64,
            },
            orient="row",
        )
        spent = (pl.col("change") * ((self.seconds - pl.col("seconds")) / 3600)).sum().round(12)
        costs = self._charges.group_by("group").agg(cost=pl.when(~pl.col("change").has_nulls()).then(spent))
        both = facts.join(hours, on="group", maintain_order="left").join(costs, "group", "left", maintain_order="left")
        return both.with_columns(cost=pl.when(node_hours=0).then(0.0).otherwise("cost"))

    @property
    def cost(self) -> float | None:
        """Of all the groups' nodes. None if one has no price."""
        return None if self.groups["cost"].has_nulls() else float(self.groups["cost"].sum())

    @property
    def cost_per_month(self) -> float | None:
        """If the month went on like this."""
        return None if self.cost is None else self.cost * HOURS_PER_MONTH * 3600 / self.seconds

    @property
    def core_hours(self) -> float:
        return float(sum(self._groups[key].cores * hours for key, hours in self.groups["group", "node_hours"].rows()))

    @cached_property
    def _waiting(self) -> dict[str, float]:
        return self.waits.filter(pl.col("priority") >= 0).select(_WAIT_FIGURES).fill_null(0).row(0, named=True)

    @property
    def mean_wait_seconds(self) -> float:
        """Of the pods of priority 0 or more, which leaves out placeholders. So are the next two."""
        return self._waiting["mean_wait_seconds"]

    @property
    def p95_wait_seconds(self) -> float:
        return self._waiting["p95_wait_seconds"]

    @property
    def longest_wait_seconds(self) -> float:
        return self._waiting["longest_wait_seconds"]

    @cached_property
    def workloads(self) -> pl.DataFrame:
        """How long each workload's `pods` waited, and how many were evicted or preempted. The longest wait first."""
        waits = self.waits.group_by("workload").agg(pl.len().alias("pods"), *_WAIT_FIGURES)
        event = pl.col("event")
        lost = self.disruptions.group_by("workload").agg(
            evictions=(event == "evicted").sum(), preemptions=(event == "preempted").sum()
        )
        both = waits.join(lost, "workload", "full", coalesce=True).fill_null(0)
        return both.sort("longest_wait_seconds", "workload", descending=[True, False])

    @property
    def evictions(self) -> int:
        return self.disruptions.filter(event="evicted").height

    @property
    def preemptions(self) -> int:
        return self.disruptions.filter(event="preempted").height

    def to_dict(self) -> dict[str, Any]:
        return {
            "seconds": self.seconds,
            "add": dict(self.add),
            "remove": dict(self.remove),
            "lastRemovalSeconds": self.events.filter(event="removed")["seconds"].max(),
            "cost": self.cost,
            "costPerMonth": self.cost_per_month,
            "currency": self.currency,
            "groups": json_rows(self.groups),
            "meanWaitSeconds": self.mean_wait_seconds,
            "p95WaitSeconds": self.p95_wait_seconds,
            "longestWaitSeconds": self.longest_wait_seconds,
            "workloads": json_rows(self.workloads),
            "evictions": self.evictions,
            "preemptions": self.preemptions,
            "verdict": self.verdict,
            "stillPending": self.still_pending,
            "version": self.settings.version,
            "seed": self.seed,
            "doubts": list(self.doubts),
            "warnings": list(self.warnings),
        }
