"""The change that removes each cause, and what it risks."""

import shlex
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from toolkit.analysis import commands
from toolkit.analysis.compare.targets import target_of
from toolkit.analysis.explain.fixes import snippets
from toolkit.analysis.explain.fixes.fix import Change, Edit
from toolkit.analysis.explain.fixes.steps import calling, with_settings
from toolkit.analysis.explain.wording import domain_word
from toolkit.analysis.idle.causes import DAEMON_SETS, Blocker, never_allows
from toolkit.common.text import listed
from toolkit.engine import Context, Reason, has_scale
from toolkit.model.autoscaler.settings import FLAGS
from toolkit.model.names import pool_groups, shared_labels
from toolkit.model.nodes import NodeGroup

if TYPE_CHECKING:
    from toolkit.snapshot import Snapshot

_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
_HIGHER_THRESHOLD = 0.7
_EVICTION_RISKS = {
    Reason.NOT_SAFE_TO_EVICT: "Its pods may then be evicted at any time, and lose the work that they have in hand.",
    Reason.LOCAL_STORAGE: "An evicted pod loses what is in its local volumes.",
    Reason.NOT_REPLICATED: "A pod without a controller does not come back after an eviction.",
    Reason.CONTROLLER_NOT_FOUND: "Nothing replaces these pods after an eviction.",
}


class _Limit(NamedTuple):
    field: str
    argument: str
    pods: int


def _one_at_a_time(pods: int, *, has_scale: bool) -> _Limit:
    """Without a controller's replica count, only a whole number for minAvailable works."""
    if has_scale:
        return _Limit("maxUnavailable", "max_unavailable", 1)
    return _Limit("minAvailable", "min_available", max(0, pods - 1))


def change_for(snapshot: "Snapshot", context: Context, blocker: Blocker) -> Change | None:
    reason, first = blocker.reason, next(iter(blocker.nodes.values()))
    if budget := blocker.budget:
        if not never_allows(budget):
            return None
        risk = "One of its pods may be down while a node is drained" + ", and it has only one" * (budget.expected == 1)
        limit = _one_at_a_time(budget.expected, has_scale=budget.has_scale)
        return _change(
            "budget",
            f"Set {limit.field}: {limit.pods} on the PodDisruptionBudget {budget.name}",
            snippets.looser_budget(budget.given.namespace, budget.given.name, limit.field, limit.pods),
            f"{risk}.",
            calling("with_disruption_budget", budget.name, **{limit.argument: limit.pods}),
        )
    if blocker.pod:
        return _for_workload(snapshot, blocker)
    match reason:
        case Reason.MIN_SIZE_REACHED:
            return _lower_minimum(context, context.groups[first.node.group], blocker)
        case Reason.DISABLED_BY_ANNOTATION:
            return _change(
                "annotation",
                f"Remove the annotation scale-down-disabled from {listed(blocker.nodes, 3)}",
                shlex.join(["kubectl", "annotate", "nodes", *blocker.nodes, _DISABLED + "-"]),
                "Someone set the annotation on purpose. Ask why before you remove it.",
                calling("with_scale_down_allowed", *blocker.nodes),
            )
        case Reason.NOT_UNDERUTILIZED if blocker.subject == DAEMON_SETS:
            return _flag(snapshot, "ignore_daemonsets_utilization", True, "More nodes count as underutilised.")
        case Reason.NOT_UNDERUTILIZED if first.rules.threshold < _HIGHER_THRESHOLD and "cpu" in first.rules.resources:
            risk = "The cluster keeps less spare room, so pods are evicted and wait for a node more often."
            return _flag(snapshot, "scale_down_utilization_threshold", _HIGHER_THRESHOLD, risk)
        case Reason.SCALE_DOWN_OFF:
            return _flag(snapshot, "scale_down_enabled", True, "The autoscaler starts to evict pods and remove nodes.")
        case Reason.UNREADY_DISABLED:
            return _flag(snapshot, "scale_down_unready_enabled", True, "A node may go before anyone has inspected it.")
    return None


def _change(kind: str, description: str, code: str, risk: str, edit: Edit, group: str | None = None) -> Change:
    return Change(kind=kind, description=description, code=code, gives_up=risk, group=group, _edit=edit)


def _flag(snapshot: "Snapshot", name: str, value: object, risk: str) -> Change | None:
    """None where the platform hides the flag."""
    target, words = target_of(snapshot), FLAGS[name].words(value)[0]
    if name not in target.settings:
        return None
    code = "\n".join(target.command_for(snapshot.cluster, {name: value})) or words
    return _change("flag", f"Set {words}", code, risk, partial(with_settings, {name: value}))


def _lower_minimum(context: Context, group: NodeGroup, blocker: Blocker) -> Change | None:
    """A group without a template of its own keeps one node, so that the autoscaler knows its nodes."""
    idle = max(Counter(each.node.group for each in blocker.nodes.values()).values())
    zones = [each.id for each in pool_groups(context.cluster, group)]
    least = max(commands.least_size(context.cluster, group), 0 if group.template else 1)
    low = max(min(group.min_size, group.target_size) - idle, least)
    if low >= group.min_size:
        return None
    return _change(
        "min size",
        f"Lower the minimum size of node group {group.name} from {group.min_size:,} to {low:,}"
        + " in each zone" * (len(zones) > 1),
        commands.set_limits(context.cluster, context.settings, group, low=low),
        "After a quiet time, a burst of pods waits for new nodes.",
        calling("with_node_group", group.name if len(zones) > 1 else group.id, min_size=low),
        group.id,
    )


def _for_workload(snapshot: "Snapshot", blocker: Blocker) -> Change | None:
    assert blocker.pod
    workload, name = blocker.workload, blocker.subject
    if blocker.reason == Reason.SYSTEM_POD and (labels := shared_labels(snapshot.cluster, workload)):
        pods = snapshot.cluster.pods.frame.filter(workload.pods).height
        limit = _one_at_a_time(pods, has_scale=has_scale(blocker.pod.owner))
        return _change(
            "budget",
            f"Give {name} a PodDisruptionBudget with {limit.field}: {limit.pods}",
            snippets.new_budget(workload, labels, f"--{limit.argument.replace('_', '-')}={limit.pods}"),
            "One of its pods may be down while a node is drained.",
            calling("with_disruption_budget", str(workload), **{limit.argument: limit.pods}),
        )
    if risk := _EVICTION_RISKS.get(blocker.reason):
        edit = calling("with_safe_to_evict", str(workload))
        return _change("annotation", f"Mark {name} as safe to evict", snippets.safe_to_evict(workload), risk, edit)
    if not (rule := blocker.rule):
        return None
    word, edit = domain_word(rule.key), calling("without_pod_rule", str(workload), rule.name, rule.key)
    if rule.name == "spread":
        code = snippets.spread(workload, rule.key, {"whenUnsatisfiable": "ScheduleAnyway", "minDomains": None})
    else:
        terms = [term for term in blocker.pod.profile.example.shape.anti_affinity if term.key == rule.key]
        code = snippets.preferred(workload, "podAntiAffinity", terms)
    description = f"Make the {rule.name} of {name} by {word} preferred instead of required"
    kind = "spread" if rule.name == "spread" else "affinity"
    return _change(kind, description, code, f"Its pods may then share one {word}, and be lost together.", edit)
