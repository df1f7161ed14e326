"""Changes to what lets the autoscaler remove a node: annotations and PodDisruptionBudgets."""

from collections.abc import Sequence

from msgspec.structs import replace

from toolkit.common.text import did_you_mean, listed
from toolkit.errors import InputError
from toolkit.model.cluster import Cluster
from toolkit.model.names import find_subject, shared_labels
from toolkit.model.selectors import selector_of
from toolkit.model.workloads import DisruptionBudget
from toolkit.sources.edits.draft import MAX_PODS, Draft
from toolkit.sources.edits.result import EditResult, changed, switch, whole_number
from toolkit.sources.edits.specs import reshape


def with_safe_to_evict(cluster: Cluster, name: str, safe: bool) -> EditResult:
    subject, draft, value = find_subject(cluster, name), Draft(cluster), str(switch(safe, "safe")).lower()
    reshape(draft, subject, lambda shape: replace(shape, safe_to_evict=value))
    return EditResult(draft.finish(), f"{subject.namespace}/{subject.name}: safe-to-evict {value}", "demand")


def with_disruption_budget(
    cluster: Cluster, name: str, max_unavailable: int | None, min_available: int | None
) -> EditResult:
    if (max_unavailable is None) == (min_available is None):
        raise InputError("A PodDisruptionBudget takes either max_unavailable or min_available.")
    most = None if max_unavailable is None else whole_number(max_unavailable, "max_unavailable", MAX_PODS)
    least = None if min_available is None else whole_number(min_available, "min_available", MAX_PODS)
    budgets = {f"{each.namespace}/{each.name}": each for each in cluster.budgets}
    if old := budgets.get(name):
        budget = DisruptionBudget(namespace=old.namespace, name=old.name, selector=old.selector)
        budget = replace(budget, always_evicts_unready=old.always_evicts_unready)
    else:
        subject = find_subject(cluster, name)
        if not (labels := shared_labels(cluster, subject)):
            raise InputError(f"The pods of {subject} share no label, so no PodDisruptionBudget can select them.")
        budget = DisruptionBudget(namespace=subject.namespace, name=subject.name, selector=selector_of(labels))
    budgets[key := f"{budget.namespace}/{budget.name}"] = replace(budget, max_unavailable=most, min_available=least)
    cluster = changed(cluster, budgets=tuple(budgets[each] for each in sorted(budgets)))
    limit = f"minAvailable {least:,}" if most is None else f"maxUnavailable {most:,}"
    return EditResult(cluster, f"PodDisruptionBudget {key}: {limit}", "demand")


def with_scale_down_allowed(cluster: Cluster, names: Sequence[str]) -> EditResult:
    known = {node.name for node in cluster.nodes}
    for name in names or [""]:
        if not isinstance(name, str) or name not in known:
            raise InputError(f"There is no node {name!r}.{did_you_mean(name, known)}")
    nodes = tuple(replace(node, scale_down_disabled=False) if node.name in names else node for node in cluster.nodes)
    return EditResult(changed(cluster, nodes=nodes), f"Scale-down allowed on {listed(names, 3)}", "demand")
