"""Node readiness, upcoming nodes, and the health of groups and of the cluster."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from toolkit.engine.compiled.settings import CompileSettings
from toolkit.model.autoscaler.settings import Settings
from toolkit.model.cluster import Cluster
from toolkit.model.nodes import Node, NodeGroup

State = Literal["Deleted", "Ready", "Suspended", "NotStarted", "Unready"]

TO_BE_DELETED = "ToBeDeletedByClusterAutoscaler"
_UNREADY_TAINTS = {f"node.kubernetes.io/{name}" for name in ("not-ready", "disk-pressure", "network-unavailable")}


def is_draining(node: Node) -> bool:
    return bool(node.taints) and any(taint.key == TO_BE_DELETED for taint in node.taints)


class _GroupCounts(NamedTuple):
    usable: int
    arrived: int
    registered: int
    in_any_state: int


_COUNTED_STATES: tuple[tuple[State, ...], ...] = (
    ("Ready", "Suspended"),
    ("Ready", "Suspended", "Unready"),
    ("Ready", "Unready", "NotStarted"),
    get_args(State),
)


@dataclass(frozen=True)
class Readiness:
    states: tuple[State, ...]
    """For each node."""
    ready_list: tuple[int, ...]
    """The nodes that are ready and not cordoned."""
    by_group: Counter[tuple[str | None, State]]
    reported: bool
    """The autoscaler's own status is at hand, and says which groups it finds unhealthy."""
    _counts: dict[str, _GroupCounts] = field(default_factory=dict, init=False, compare=False)

    def count(self, group: NodeGroup, *states: State) -> int:
        return sum([self.by_group.get((group.id, state), 0) for state in states])

    def _counts_of(self, group: NodeGroup) -> _GroupCounts:
        if group.id not in self._counts:
            self._counts[group.id] = _GroupCounts(*[self.count(group, *states) for states in _COUNTED_STATES])
        return self._counts[group.id]

    def unarrived(self, group: NodeGroup) -> int:
        """How much of the target is still to come."""
        return max(0, group.target_size - self._counts_of(group).arrived - group.long_unregistered)

    def upcoming(self, group: NodeGroup) -> int:
        return 0 if group.backoff else self.unarrived(group)

    def lacks_first_node(self, group: NodeGroup) -> bool:
        return group.target_size > 0 and not self._counts_of(group).in_any_state

    def is_healthy(self, group: NodeGroup, settings: Settings, *, requested: int = 0) -> bool:
        """`requested` is how much of its target the autoscaler is known to have asked for itself."""
        unexplained = group.target_size > requested and self.lacks_first_node(group)
        if unexplained and not (self.reported or group.backoff or settings.behaviour.healthy_before_first_node):
            return False
        # A dump cannot show the autoscaler's in-flight request, so all that is still to come counts as one.
        floor = group.target_size - group.long_unregistered - self.unarrived(group)
        counts = self._counts_of(group)
        return not group.reported_unhealthy and not _too_many(floor - counts.usable, counts.registered, settings)

    def why_loop_stops(self, settings: Settings) -> str | None:
        """Upstream's words for a cluster on which it does not act."""
        if not settings.scale_up_from_zero and not self.ready_list:
            return "Cluster has no ready nodes." if self.states else "Cluster has no nodes."
        return "Cluster is unhealthy" if _too_many(self.states.count("Unready"), len(self.states), settings) else None


def _too_many(unready: int, total: int, settings: Settings) -> bool:
    return unready > settings.ok_total_unready_count and unready > settings.max_total_unready_percentage / 100 * total


def assess(cluster: Cluster, settings: CompileSettings) -> Readiness:
    behaviour, gpu_label = settings.behaviour, settings.gpu_label

    def is_ready(node: Node) -> bool:
        if gpu_label in node.labels and not any(node.allocatable.get(name) for name in behaviour.gpu_resources):
            return False
        return node.ready and not any(t.key in _UNREADY_TAINTS or settings.is_startup_taint(t.key) for t in node.taints)

    def state(node: Node, ready: bool) -> State:
        if is_draining(node):
            return "Deleted"
        if node.suspended and behaviour.knows_suspended_nodes:
            return "Suspended"
        if ready:
            return "Ready"
        return "NotStarted" if cluster.now - node.created < settings.startup_seconds else "Unready"

    ready = [is_ready(node) for node in cluster.nodes]
    states = tuple(map(state, cluster.nodes, ready))
    return Readiness(
        states=states,
        ready_list=tuple(index for index, node in enumerate(cluster.nodes) if ready[index] and not node.cordoned),
        by_group=Counter(zip((node.group for node in cluster.nodes), states, strict=True)),
        reported=cluster.status is not None,
    )


def node_states(cluster: Cluster, settings: Settings) -> tuple[State, ...]:
    return assess(cluster, CompileSettings.of(cluster, settings)).states
