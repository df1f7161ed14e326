"""Each pending pod's outcome at the end of a run."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from toolkit.common.arrays import Ints
from toolkit.common.seeds import stream
from toolkit.engine.compiled.context import Context
from toolkit.engine.compiled.pods import PodStatus
from toolkit.engine.results import frames
from toolkit.engine.results.doubts import DOUBT_COLUMNS, with_doubts
from toolkit.engine.results.trace import RunTrace
from toolkit.engine.scaleup.pending import FilteredPods
from toolkit.engine.scheduling.cluster_state import NO_NODE
from toolkit.engine.scheduling.filter_schedulable import filter_out_schedulable, in_priority_order
from toolkit.engine.scheduling.live_cluster import LivePod
from toolkit.model.nodes import NodeGroup

if TYPE_CHECKING:
    from toolkit.snapshot import Snapshot


def _with_non_triggering_pods(last: FilteredPods) -> Ints:
    """Pods that trigger nothing still get what room is left over."""
    compiled, assignments = last.state.compiled, last.assignments.copy()
    pods = compiled.pods.non_triggering
    if len(pods):
        state, rng = last.state.fork(), stream(last.seed, "bystanders")
        state.free[0, np.isin(state.rows, compiled.pods.expendable_hosts)] = 0
        pods = in_priority_order(state, pods, rng)
        assignments[pods] = filter_out_schedulable(state, pods, np.full(len(pods), NO_NODE), rng)
    return assignments


def pod_outcomes(snapshot: "Snapshot", trace: RunTrace) -> pl.DataFrame:
    context, last = trace.context, trace.final
    compiled, rows = context.compiled, last.state.rows
    assignments = _with_non_triggering_pods(last)
    # A group's copies are in the order of their ordering, so its last ones are those that the run added.
    added = np.zeros(len(compiled.nodes), np.int64)
    added[[compiled.copy_row(group) for group in trace.add]] = list(trace.add.values())
    number = np.arange(len(rows)) + 1 - np.searchsorted(last.slots, last.slots, side="right") + added[last.slots]
    pods = (
        frames.pending_frame(context).drop("node").hstack(frames.places(context, np.append(rows, NO_NODE)[assignments]))
    )
    pods = pods.with_columns(new_node=pl.Series(np.append(number, 0)[assignments])).with_columns(
        node=pl.when(pl.col("status") == PodStatus.NOMINATED).then("nominated_node").otherwise("node"),
        new_node=pl.when(pl.col("new_node") > 0).then("new_node"),
    )
    pods = pods.with_columns(
        outcome=pl.when(pl.col("node").is_not_null()).then(pl.lit("running node"))
        .when(pl.col("new_node").is_not_null()).then(pl.lit("new node"))
        .when(pl.col("node_group").is_not_null()).then(pl.lit("upcoming node"))
        .otherwise(pl.lit("pending"))
    )  # fmt: skip
    cut_short = not trace.settled and not trace.failures
    pods = with_doubts(snapshot, context, pods, trace.loops[-1].groups, cut_short=cut_short)
    place, requests = ("outcome", "node", "node_group", "new_node"), ("cpu_milli", "memory_bytes", "gpus")
    return pods.select(*frames.POD_IDENTITY, *place, pl.col("status").alias("standing"), *requests, *DOUBT_COLUMNS)


def live_pod_doubts(
    snapshot: "Snapshot", context: Context, live: Iterable[LivePod], groups: Sequence[NodeGroup]
) -> dict[int, str]:
    """After a replay, by the pod's number: the doubts about those of these pods that are pending or on a new node."""
    real, rows = context.compiled.real_nodes, dict[int, tuple[int, str, str | None]]()
    for pod in live:
        if not pod.node:
            rows[pod.number] = pod.number, "pending", None
        elif pod.node.row >= real:
            rows.setdefault(pod.number, (pod.number, "new node", pod.node.node.group))
    if not rows:
        return {}
    schema = {"number": pl.UInt32(), "outcome": pl.String(), "node_group": pl.String()}
    places = pl.DataFrame(list(rows.values()), schema, orient="row")
    pods = frames.pending_frame(context).with_row_index("number").join(places, "number", "left", maintain_order="left")
    pods = with_doubts(snapshot, context, pods.with_columns(pl.col("outcome").fill_null("running node")), groups)
    return dict(pods.filter(pl.col("number").is_in(list(rows))).select("number", "doubt").drop_nulls().iter_rows())
