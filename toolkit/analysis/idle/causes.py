"""From what keeps each node to causes, each of which has one fix, and their words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from toolkit.analysis.explain.wording import domain_word
from toolkit.common.duration import format_span
from toolkit.common.text import count, listed
from toolkit.engine import NO_GROUP, Budget, Filter, Keeper, LiveCluster, LivePod, NodeVerdict, Reason
from toolkit.model.autoscaler.requests import effective_requests
from toolkit.model.names import Subject, pool_groups

DAEMON_SETS = "DaemonSets"
_ABOUT_POD = {
    Reason.CONTROLLER_NOT_FOUND: "has a controller that no longer exists",
    Reason.MIN_REPLICAS_REACHED: "has fewer replicas than --min-replica-count",
    Reason.NOT_REPLICATED: "has no controller that the autoscaler knows",
    Reason.SYSTEM_POD: "runs in kube-system without a PodDisruptionBudget",
    Reason.NOT_SAFE_TO_EVICT: "has the annotation safe-to-evict: false",
    Reason.ON_COMPLETION_POD: "may be evicted only once it has finished",
}
_ABOUT_NODE = {
    Reason.NOT_AUTOSCALED: "The node is in no group that the autoscaler manages",
    Reason.BEING_DELETED: "The node is being removed",
    Reason.DISABLED_BY_ANNOTATION: "The node has the annotation scale-down-disabled",
    Reason.UNREADY_DISABLED: "The node is not ready, and --scale-down-unready-enabled is false",
    Reason.RESOURCE_MINIMUM: "Without the node, the cluster would be below --cores-total, "
    "--memory-total or --gpu-total",
    Reason.ATOMIC_GROUP: "The group only shrinks as a whole, and another of its nodes stays",
    Reason.ON_COMPLETION_POD: "A pod that would move here may be evicted only once it has finished",
    Reason.SCALE_DOWN_OFF: "--scale-down-enabled is false",
    Reason.CLUSTER_UNHEALTHY: "The autoscaler does nothing while the cluster is unhealthy",
    Reason.STARTING: "The node has not started yet",
    Reason.NO_PLACE: "Its pods do not all fit on the other nodes",
}


class PodRule(NamedTuple):
    name: str
    """`spread` or `anti-affinity`."""
    key: str


@dataclass(eq=False)
class Blocker:
    """One thing that keeps one or more nodes."""

    reason: Reason
    subject: str
    """A workload, a budget, a group or a flag. Empty if the reason says it all."""
    description: str
    pod: LivePod | None = None
    budget: Budget | None = None
    rule: PodRule | None = None
    nodes: dict[str, NodeVerdict] = field(default_factory=dict)

    @property
    def workload(self) -> Subject:
        assert self.pod
        return Subject(*self.pod.workload.split("/", 2))


def is_idle(verdict: NodeVerdict) -> bool:
    """Below its threshold, or above it only because of DaemonSets."""
    busy = any(keeper.reason == Reason.NOT_UNDERUTILIZED for keeper in verdict.keepers)
    return not busy or not any(not (pod.daemon_set or pod.mirror or pod.unseen) for pod in verdict.node.pods)


def only_waits(verdict: NodeVerdict) -> bool:
    """All that keeps the node ends by itself: a budget that other drains have used up, or a system pod's timeout."""
    return bool(verdict.keepers) and all(
        each.until is not None or (each.reason == Reason.NOT_ENOUGH_PDB and each.budget and each.budget.allowed)
        for each in verdict.keepers
    )


def daemon_share(cluster: LiveCluster, verdict: NodeVerdict) -> float:
    """The utilisation that its DaemonSet pods alone give a node."""
    rules, behaviour = verdict.rules, cluster.context.settings.behaviour
    shapes = [pod.profile.example.shape for pod in verdict.node.pods if pod.daemon_set and not pod.unseen]
    requests = [dict(effective_requests(shape, behaviour)) for shape in shapes]
    amounts = zip(rules.resources, rules.allocatable, rules.ignored, strict=True)
    return max((sum(each.get(name, 0) for each in requests) - out) / max(whole, 1) for name, whole, out in amounts)


def blockers_of(cluster: LiveCluster, verdicts: Sequence[NodeVerdict]) -> Iterator[tuple[NodeVerdict, Keeper, Blocker]]:
    """Keepers with the same cause share a blocker, whose `nodes` grow as this goes on."""
    known: dict[object, Blocker] = {}
    for verdict in verdicts:
        for keeper in verdict.keepers:
            key = _key(cluster, verdict, keeper)
            if key not in known:
                subject, words = _described(cluster, verdict, keeper, key[1])
                known[key] = Blocker(keeper.reason, subject, f"{words}.", keeper.pod, keeper.budget, _rule(keeper))
            known[key].nodes[verdict.node.name] = verdict
            yield verdict, keeper, known[key]


def _key(cluster: LiveCluster, verdict: NodeVerdict, keeper: Keeper) -> tuple[Reason, str]:
    reason = keeper.reason
    if keeper.budget:
        return reason, keeper.budget.name
    if keeper.pod:
        return reason, keeper.pod.workload
    if reason == Reason.MIN_SIZE_REACHED and verdict.node.group != NO_GROUP:
        return reason, pool_groups(cluster.context.cluster, cluster.context.groups[verdict.node.group])[0].id
    if reason == Reason.NOT_UNDERUTILIZED:
        return reason, DAEMON_SETS if is_idle(verdict) else f"{verdict.rules.threshold:.0%}"
    return reason, ""


def _described(cluster: LiveCluster, verdict: NodeVerdict, keeper: Keeper, key: str) -> tuple[str, str]:
    if budget := keeper.budget:
        return key, _about_budget(keeper, budget)
    if pod := keeper.pod:
        namespace, _, name = key.split("/", 2)
        return f"{namespace}/{name}", f"{namespace}/{name} {_about_pod(keeper, pod)}"
    if keeper.reason == Reason.MIN_SIZE_REACHED:
        group = cluster.context.groups[verdict.node.group]
        if group.pool and group.pool.total_limits:
            total = sum(each.min_size for each in cluster.context.groups if each.pool == group.pool)
            return (
                group.name,
                f"Node group {group.name} has a minimum size of {count(total, 'node')} over all its zones",
            )
        return group.name, f"Node group {group.name} has a minimum size of {count(group.min_size, 'node')}"
    if key == DAEMON_SETS:
        return key, f"DaemonSets alone put the node above the utilisation threshold of {verdict.rules.threshold:.0%}"
    if keeper.reason == Reason.NOT_UNDERUTILIZED:
        return key, f"The node's utilisation is above the threshold of {key}"
    return "", _ABOUT_NODE.get(keeper.reason, str(keeper.reason))


def never_allows(budget: Budget) -> bool:
    """Even with all its pods healthy."""
    has_limit = budget.given.max_unavailable is not None or budget.given.min_available is not None
    return budget.expected > 0 and (budget.desired >= budget.expected or not has_limit)


def budget_limit(budget: Budget) -> str:
    given, pods = budget.given, count(budget.expected, "pod")
    if budget.lacks_scale:
        limit = "a percentage" if given.max_unavailable is None else "maxUnavailable"
        return f"{limit} works only for pods whose controller has a replica count"
    if given.max_unavailable is not None:
        return f"maxUnavailable {given.max_unavailable} of {pods}"
    return "neither limit is set" if given.min_available is None else f"minAvailable {given.min_available} of {pods}"


def _about_budget(keeper: Keeper, budget: Budget) -> str:
    lead = f"The PodDisruptionBudget {budget.name}"
    if keeper.reason == Reason.EVICTION_REFUSED and keeper.pod and len(keeper.pod.budgets) > 1:
        return f"{lead} selects a pod that another budget selects too, and the API refuses to evict such a pod"
    if never_allows(budget):
        return f"{lead} never allows an eviction ({budget_limit(budget)})"
    if budget.allowed:
        return f"{lead} allows {count(budget.allowed, 'eviction')} at a time, so this node waits for others"
    return f"{lead} allows no eviction now: {budget.healthy:,} pods are ready ({budget_limit(budget)})"


def _about_pod(keeper: Keeper, pod: LivePod) -> str:
    if keeper.reason == Reason.LOCAL_STORAGE:
        return f"has local storage ({listed(pod.profile.example.shape.local_volumes, 3)})"
    if keeper.reason != Reason.NO_PLACE:
        until = "" if keeper.until is None else f", which counts for another {format_span(keeper.until)}"
        return _ABOUT_POD[keeper.reason] + until
    if rule := _rule(keeper):
        return f"fits no other node, because of its {rule.name} by {domain_word(rule.key)}"
    return f"fits no other node: {listed(each.reason for each in keeper.failures) or 'there is none left'}"


def _rule(keeper: Keeper) -> PodRule | None:
    """The pod's own rule, if that is all that keeps it from the nearest node."""
    if not (keeper.pod and keeper.failures) or keeper.failures[0].filter < Filter.PodTopologySpread:
        return None
    shape, key = keeper.pod.profile.example.shape, getattr(keeper.failures[0].cause, "key", None)
    if keeper.failures[0].filter is Filter.PodTopologySpread:
        return PodRule("spread", key) if key else None
    return next((PodRule("anti-affinity", term.key) for term in shape.anti_affinity if term.key == key), None)
