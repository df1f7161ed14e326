"""The cluster's limits on nodes, cores, memory and GPUs."""

import copy
from collections import Counter
from collections.abc import Mapping, Sequence

from toolkit.common.arrays import UNLIMITED
from toolkit.common.cache import Cache, Same
from toolkit.engine.compiled.context import Context
from toolkit.model.nodes import Node, NodeGroup
from toolkit.model.quantity import GIB, NVIDIA_GPU

MAX_NODES_TOTAL = "max-nodes-total"

_real_nodes = Cache(size=2)


def amounts_of(context: Context, node: Node) -> dict[str, int]:
    """What it takes of each limit."""
    amounts = {"cpu": -(-node.capacity.get("cpu", 0) // 1000), "memory": node.capacity.get("memory", 0)}
    if (label := context.gpu_label) and label in node.labels:
        # A node shows its GPUs only once their driver is up.
        declared = (each.template.node for each in context.groups if each.template and each.id == node.group)
        gpus = node.allocatable.get(NVIDIA_GPU) or next(declared, node).capacity.get(NVIDIA_GPU, 0)
        amounts[node.labels[label]] = gpus
    return amounts


def _count_real_nodes(context: Context, replaced: frozenset[str]) -> tuple[list[dict[str, int]], int, Counter[str]]:
    """What each template takes, how many real nodes count, and what those take that no template stands for."""
    per_node = [amounts_of(context, template.node) if template else {} for template in context.templates]
    nodes, readiness = context.cluster.nodes, context.readiness
    if context.settings.behaviour.limits_count_every_node:
        by_state = zip(nodes, readiness.states, strict=True)
        counted = [node for node, state in by_state if state != "NotStarted" or node.group not in replaced]
        count = len(counted)
    else:
        by_target = {group.id for group, amounts in zip(context.groups, per_node, strict=True) if amounts}
        counted = [nodes[index] for index in readiness.ready_list if nodes[index].group not in by_target]
        count = len(readiness.ready_list)
    total: dict[str, int] = {}
    for node in counted:
        if node.labels.get("type") != "virtual-kubelet":
            for name, amount in amounts_of(context, node).items():
                total[name] = total.get(name, 0) + amount
    return per_node, count, Counter(total)


class Limits:
    """What is left of each limit, as that version counts it. Resources are `cpu` (cores), `memory` and GPU types."""

    def __init__(self, context: Context, groups: Sequence[NodeGroup]) -> None:
        settings, readiness = context.settings, context.readiness
        upcoming, every_node = list(map(readiness.upcoming, groups)), settings.behaviour.limits_count_every_node
        replaced = frozenset(group.id for group, count in zip(groups, upcoming, strict=True) if count and every_node)
        replaced = replaced if "NotStarted" in readiness.states else frozenset()
        key = (Same(context.templates, context.cluster.nodes, readiness), replaced)
        self.per_node, nodes, used = _real_nodes.get(key, lambda: _count_real_nodes(context, replaced))
        """For each group, what one of its nodes takes."""
        self.node_count, self.used = nodes + sum(upcoming), used.copy()
        from_templates = upcoming if every_node else [group.target_size for group in groups]
        for amounts, count in zip(self.per_node, from_templates, strict=True):
            for name in amounts if count else ():
                self.used[name] += amounts[name] * count
        maxima = {"cpu": settings.cores_total[1], "memory": settings.memory_total[1] * GIB}
        maxima |= {gpu: high for gpu, (_, high) in settings.gpu_total.items()}
        self.maximum = {
            name: maximum for name, maximum in maxima.items() if maximum or settings.behaviour.zero_limit_allows_nothing
        }
        self._max_nodes = settings.max_nodes_total

    @property
    def nodes_left(self) -> int:
        return max(0, self._max_nodes - self.node_count) if self._max_nodes else UNLIMITED

    def room_by_resource(self, group: int) -> dict[str, int]:
        """How many nodes of the group each limited resource leaves room for."""
        return {
            name: max(0, self.maximum[name] - self.used[name]) // amount
            for name, amount in self.per_node[group].items()
            if amount and name in self.maximum
        }

    def exceeded(self, group: int, nodes: int) -> list[str]:
        return sorted(name for name, room in self.room_by_resource(group).items() if room < nodes)

    def cap(self, group: int, nodes: int) -> int:
        return min(nodes, self.nodes_left, *self.room_by_resource(group).values())

    def after(self, orders: Mapping[int, int]) -> "Limits":
        """What is left once these nodes are ordered."""
        limits = copy.copy(self)
        limits.node_count, limits.used = self.node_count + sum(orders.values()), self.used.copy()
        for group, nodes in orders.items():
            limits.used.update({name: amount * nodes for name, amount in self.per_node[group].items()})
        return limits

    def allowed(self, wanted: Mapping[int, int]) -> dict[int, int]:
        """As many of these nodes as the limits allow, taking the groups in order."""
        limits, orders = self, {}
        for group, nodes in wanted.items():
            orders[group] = limits.cap(group, nodes)
            limits = limits.after({group: orders[group]})
        return orders
