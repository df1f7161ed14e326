"""What may be ordered, and what it costs. A *mix* is an array of node counts, one for each of the scene's groups."""

import numpy as np
from numpy.typing import NDArray

from toolkit.common.arrays import UNLIMITED, Ints
from toolkit.engine import Context, Limits, SkipReason
from toolkit.model.nodes import Node, NodeGroup
from toolkit.model.quantity import GIB, NVIDIA_GPU

Floats = NDArray[np.float64]

GIB_PER_CORE = 8
CORES_PER_GPU = 30
"""Without prices, how memory and GPUs weigh against cores."""


def _why_closed(context: Context, group: NodeGroup, has_template: bool) -> str | None:
    if group.backoff:
        return SkipReason.IN_BACKOFF
    if group.out_of_stock:
        return "launches suspended" if group.pool and group.pool.paused else "out of stock"
    if group.resize_error:
        return "the cloud refuses orders"
    if not has_template:
        return SkipReason.NO_TEMPLATE
    if not context.readiness.is_healthy(group, context.settings):
        return SkipReason.NOT_READY
    return SkipReason.AT_MAX_SIZE if group.target_size >= group.max_size else None


def _in_cores(node: Node) -> float:
    cpu, memory, gpus = (node.capacity.get(name, 0) for name in ("cpu", "memory", NVIDIA_GPU))
    return cpu / 1000 + memory / GIB / GIB_PER_CORE + gpus * CORES_PER_GPU


class OrderableGroups:
    def __init__(self, context: Context) -> None:
        groups, templates, limits = context.groups, context.templates, Limits(context, context.groups)
        reasons = [_why_closed(context, group, bool(each)) for group, each in zip(groups, templates, strict=True)]
        self.closed = {number: reason for number, reason in enumerate(reasons) if reason}
        headroom = np.array([max(0, group.max_size - group.target_size) for group in groups], np.int64)
        self.step: Ints = np.where([group.zero_or_max for group in groups], np.maximum(headroom, 1), 1)
        """A group grows by multiples of this."""
        headroom[list(self.closed)] = 0
        self._headroom = headroom
        uses = [[amounts.get(name, 0) for amounts in limits.per_node] for name in limits.maximum]
        self.uses: Ints = np.array([[1] * len(groups), *uses], np.int64)
        """Cluster limits by groups: what one node takes of each. The first limit is on nodes."""
        left = [max(0, maximum - limits.used[name]) for name, maximum in limits.maximum.items()]
        self._left = np.array([limits.nodes_left, *(min(amount, 2**62) for amount in left)], np.int64)
        self._offered = np.array([not group.exists for group in groups], np.bool_)
        created = sum(group.autoprovisioned and group.exists for group in groups)
        self._may_create = context.settings.max_autoprovisioned_node_group_count - created

        useful = context.compiled.fits_template[context.compiled.profile_of].any(axis=0) & (
            self.room(self.nothing()) > 0
        )
        self.unpriced = [number for number in useful.nonzero()[0].tolist() if groups[number].price_per_hour is None]
        """Groups that could help and have no price."""
        self.priced = not self.unpriced and any(group.price_per_hour is not None for group in groups)
        prices = [group.price_per_hour or 0.0 for group in groups]
        sizes = [_in_cores(template.node) if template else 0.0 for template in templates]
        self.weight: Floats = np.array(prices if self.priced else sizes, np.float64)
        """What is minimised, for one node of each group."""

    def nothing(self) -> Ints:
        return np.zeros(len(self.step), np.int64)

    def cost(self, mix: Ints) -> float:
        return round(float(self.weight @ mix), 9)

    def left(self, bought: Ints) -> Ints:
        """Of each cluster limit."""
        return self._left - self.uses @ bought

    def creations_left(self, bought: Ints) -> int:
        return self._may_create - int(np.count_nonzero(bought[self._offered]))

    def to_create(self, bought: Ints) -> NDArray[np.bool_]:
        """The groups that an order would have to create."""
        missing: NDArray[np.bool_] = self._offered & (bought == 0)
        return missing

    def room(self, bought: Ints) -> Ints:
        """How many more nodes each group could get, were it the only one to grow."""
        by_limit = np.where(self.uses, self.left(bought)[:, None] // np.maximum(self.uses, 1), UNLIMITED)
        room: Ints = np.minimum(self._headroom - bought, by_limit.min(axis=0))
        if self.creations_left(bought) <= 0:
            room[self.to_create(bought)] = 0
        return room - room % self.step

    def allowed(self, wanted: Ints, bought: Ints) -> Ints:
        """As much of `wanted` as the limits allow after `bought`, its largest part first."""
        mix = self.nothing()
        for group in np.argsort(-wanted, kind="stable")[: np.count_nonzero(wanted > 0)]:
            whole = -(-wanted[group] // self.step[group]) * self.step[group]
            mix[group] = min(whole, self.room(bought + mix)[group])
        return mix
