"""Which of the nodes that have been unneeded long enough go now."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from toolkit.engine.scaledown.planner import Unneeded
from toolkit.engine.scaledown.reasons import Reason
from toolkit.engine.scaleup.limits import amounts_of
from toolkit.engine.scheduling.live_cluster import LiveCluster, LiveNode
from toolkit.model.autoscaler.settings import Settings
from toolkit.model.nodes import NodeGroup
from toolkit.model.quantity import GIB


def held_back(
    cluster: LiveCluster, groups: Sequence[NodeGroup], due: Mapping[LiveNode, Unneeded], deleting: Collection[LiveNode]
) -> dict[LiveNode, Reason]:
    """Those of `due` that stay. Where a minimum lets only some go, the empty ones and then the first do."""
    spare = [group.target_size - group.min_size for group in groups]
    for node in deleting:
        spare[node.group] -= 1
    amounts, above_minimum = _above_minimum(cluster, deleting)
    held: dict[LiveNode, Reason] = {}
    for node in sorted(due, key=lambda node: bool(due[node].pods)):
        own = amounts.get(node, {})
        if spare[node.group] <= 0:
            held[node] = Reason.MIN_SIZE_REACHED
        elif any(own.get(name, 0) > max(0, left) for name, left in above_minimum.items()):
            held[node] = Reason.RESOURCE_MINIMUM
        else:
            spare[node.group] -= 1
            above_minimum = {name: left - own.get(name, 0) for name, left in above_minimum.items()}
            if due[node].waits:
                held[node] = Reason.ON_COMPLETION_POD
    going = Counter(node.group for node in due if node not in held)
    for node in due:
        group = groups[node.group]
        if node not in held and group.zero_or_max and going[node.group] < group.target_size:
            held[node] = Reason.ATOMIC_GROUP
    return held


def _above_minimum(
    cluster: LiveCluster, deleting: Collection[LiveNode]
) -> tuple[dict[LiveNode, dict[str, int]], dict[str, int]]:
    """What each node has, and what the cluster has to spare, of the resources that have a minimum."""
    context, settings = cluster.context, cluster.context.settings
    minima = {"cpu": settings.cores_total[0], "memory": settings.memory_total[0] * GIB}
    minima |= {gpu: low for gpu, (low, _) in settings.gpu_total.items()}
    if not any(minima.values()):
        return {}, {}
    amounts = {node: amounts_of(context, node.node) for node in cluster.nodes.values() if node not in deleting}
    return amounts, {
        name: sum(each.get(name, 0) for each in amounts.values()) - low for name, low in minima.items() if low
    }


def within_parallelism(
    settings: Settings,
    groups: Sequence[NodeGroup],
    going: Mapping[LiveNode, Unneeded],
    deleting: Mapping[LiveNode, bool],
) -> list[LiveNode]:
    """`deleting` says whether each deletion in progress is a drain. One zero-or-max group may exceed the limits."""
    room = settings.max_scale_down_parallelism - len(deleting)
    drains = settings.max_drain_parallelism - sum(deleting.values())
    batches: dict[object, list[LiveNode]] = {}
    for node in sorted(
        going, key=lambda node: (not groups[node.group].zero_or_max, bool(going[node].pods), going[node].risky)
    ):
        batches.setdefault(node.group if groups[node.group].zero_or_max else node, []).append(node)
    chosen: list[LiveNode] = []
    for batch in batches.values():
        with_pods = sum(bool(going[node].pods) for node in batch)
        fits = len(batch) <= room and (not with_pods or with_pods <= drains)
        if fits or (not chosen and room > 0 and (not with_pods or drains > 0)):
            chosen += batch
            room, drains = room - len(batch), drains - with_pods
    return chosen
