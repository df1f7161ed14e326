"""The reasons for "cannot tell", and the predicted outcomes that they are checked against."""

from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace as edit

from toolkit.common.arrays import Ints, Mask
from toolkit.engine.compiled.context import Context
from toolkit.engine.compiled.pods import PodStatus
from toolkit.engine.scaleup.limits import Limits
from toolkit.model.nodes import NodeGroup

if TYPE_CHECKING:
    from toolkit.snapshot import Snapshot


class DoubtReason(StrEnum):
    """Why a pod's predicted outcome may be wrong."""

    NOT_MODELLED = "not modelled"
    MAXIMUM_ASSUMED = "maximum assumed"
    LIMIT_UNKNOWN = "limit unknown"
    STORAGE_MISSING = "storage missing"
    NOT_YET_SEEN = "not yet seen"
    NO_TEMPLATE = "no template"
    TEMPLATE_INCOMPLETE = "template incomplete"
    OTHER_PROVISIONER = "other provisioner"
    NO_PRICE = "no price"
    GROUPS_NOT_LISTED = "groups not listed"
    CUT_SHORT = "cut short"
    NODES_DIFFER = "nodes differ"
    ZONE_UNKNOWN = "zone unknown"
    ALLOCATABLE_TOO_HIGH = "allocatable too high"
    BACKOFF = "backoff"
    FIRST_NODE_ORDERED = "first node ordered"
    ORDER_OVERDUE = "order overdue"
    NEVER_REGISTERED = "never registered"
    CLOUD_FAULT = "cloud fault"
    NO_AUTOSCALER = "no autoscaler"
    NODE_BEING_REMOVED = "node being removed"
    SCHEDULER_DISAGREES = "scheduler disagrees"
    AUTOSCALER_DISAGREES = "autoscaler disagrees"


class Doubt(NamedTuple):
    reason: DoubtReason
    pods: Mask
    text: str
    """The cause, and what would give a sure answer."""
    group: str | None = None
    """The id of the node group that it is about; of several, the first."""


class Outcomes:
    """What a plan, a run or an optimum predicts for each pending pod, as masks over those pods."""

    def __init__(
        self, snapshot: "Snapshot", context: Context, pods: pl.DataFrame, final_groups: Sequence[NodeGroup]
    ) -> None:
        self.snapshot, self.context, self.pods, self.final_groups = snapshot, context, pods, final_groups
        self.profile: Ints = pods["profile"].to_numpy()
        self.counted = self.where(pl.col("status") == PodStatus.COUNTED)
        self.stays = self.where(pl.col("outcome").is_in(["pending", "remains unschedulable"]))
        self.on_new_node = self.where(pl.col("outcome").is_in(["new node", "triggered"]))
        self.on_upcoming_node = self.where(pl.col("outcome").is_in(["upcoming node", "fits upcoming node"]))
        self.blocked = self.stays & self.counted
        """The autoscaler tries to add a node for them, and cannot."""
        self.awaits_node = self.on_new_node | self.on_upcoming_node

    def where(self, condition: pl.Expr) -> Mask:
        return self.pods.select(condition.fill_null(False)).to_series().to_numpy()

    def in_group(self, group: NodeGroup) -> Mask:
        return (self.pods["node_group"] == group.id).fill_null(False).to_numpy()

    def fitting(self, group: int) -> Mask:
        return self.context.compiled.fits_template[:, group][self.profile]

    def profiles(self, pods: Mask) -> list[int]:
        return [int(profile) for profile in np.unique(self.profile[pods])]


def has_room(context: Context, groups: Sequence[NodeGroup], number: int, *, withdrawn: int = 0) -> bool:
    """Whether the autoscaler may add a node to the group, after it takes back `withdrawn` ordered ones."""
    group = edit(groups[number], target_size=groups[number].target_size - withdrawn)
    sizes = [*groups[:number], group, *groups[number + 1 :]]
    stopped = context.readiness.why_loop_stops(context.settings)
    return not stopped and group.target_size < group.max_size and Limits(context, sizes).cap(number, 1) > 0
