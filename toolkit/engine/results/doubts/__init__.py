"""The one place that decides which outcomes are in doubt, and the verdict that follows.

To add a doubt, give it a `DoubtReason` and yield it from one of the `_CHECKS`.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from toolkit.engine.compiled.context import Context
from toolkit.engine.compiled.pods import PodStatus
from toolkit.engine.results.doubts import evidence, managed, templates, unknowns
from toolkit.engine.results.doubts.reasons import Doubt, DoubtReason, Outcomes
from toolkit.model.nodes import NodeGroup
from toolkit.model.rollouts import Obstacle

if TYPE_CHECKING:
    from toolkit.snapshot import Snapshot

DOUBT_COLUMNS = ("doubt", "doubt_reason", "doubt_group")

# A pod shows the first doubt that applies to it.
_CHECKS = (
    unknowns.about_pods,
    evidence.about_events,
    evidence.about_orders,
    templates.about_samples,
    templates.about_first_zone,
    unknowns.about_groups,
    managed.about_empty_pools,
    evidence.about_scheduler,
    templates.about_allocatable,
)


def with_doubts(
    snapshot: "Snapshot",
    context: Context,
    pods: pl.DataFrame,
    final_groups: Sequence[NodeGroup],
    *,
    cut_short: bool = False,
    needs_autoscaler: bool = True,
) -> pl.DataFrame:
    """Adds the `DOUBT_COLUMNS` to the pending frame, which must have each pod's `outcome` and `node_group`."""
    outcomes = Outcomes(snapshot, context, pods, final_groups)
    doubts = [doubt for check in (_CHECKS if pods.height else ()) for doubt in check(outcomes)]
    if needs_autoscaler and pods.height:
        doubts[:0] = evidence.about_autoscaler(outcomes)
    if cut_short:
        doubts.append(Doubt(DoubtReason.CUT_SHORT, outcomes.stays, "The run was cut short before it settled."))
    first = np.full(pods.height, len(doubts))
    for number, doubt in reversed(list(enumerate(doubts))):
        first[doubt.pods] = number
    # The API server refuses these pods, whatever the scheduler or the autoscaler would do.
    first[outcomes.where(pl.col("status") == PodStatus.OVER_QUOTA)] = len(doubts)
    rows = [*((doubt.text, doubt.reason.value, doubt.group) for doubt in doubts), (None, None, None)]
    return pods.hstack(pl.DataFrame(rows, schema=dict.fromkeys(DOUBT_COLUMNS, pl.String), orient="row")[first])


def verdict_of(pods: pl.DataFrame, obstacles: Sequence[Obstacle] = ()) -> str:
    """`pending` if some pod surely gets no node; else `cannot tell` if anything is in doubt; else `all placed`."""
    if pods.filter(pl.col("doubt").is_null(), outcome="pending").height or any(each.sure for each in obstacles):
        return "pending"
    return "cannot tell" if pods["doubt"].count() or obstacles else "all placed"
