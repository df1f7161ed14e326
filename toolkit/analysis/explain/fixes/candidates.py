"""The changes that might remove each blocker. The search simulates each one before it is offered."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, product

from toolkit.analysis.explain.case import Case, GroupFit, SimilarPods
from toolkit.analysis.explain.checks.blockers import Blocker, Check
from toolkit.analysis.explain.checks.group_limits import why_paused
from toolkit.analysis.explain.checks.labels import Mismatch, clears_at_startup
from toolkit.analysis.explain.fixes import steps
from toolkit.analysis.explain.fixes.new_groups import new_groups
from toolkit.analysis.explain.fixes.relaxing import relaxations
from toolkit.analysis.explain.fixes.steps import FixStep
from toolkit.common.text import node_groups
from toolkit.engine import MAX_NODES_TOTAL, PodStatus, overstated, same_machine
from toolkit.model.nodes import Node
from toolkit.model.platform_labels import is_platform_label, may_be_in_template
from toolkit.model.quantity import GIB, MIB, NVIDIA_GPU, is_bytes, parse_amount
from toolkit.model.selectors import ARCH, Taint

Candidate = tuple[FixStep, ...]
FIXABLE = (PodStatus.COUNTED, PodStatus.DAEMON_SET, PodStatus.EXPENDABLE, PodStatus.OTHER_SCHEDULER)
_MOST_PER_GROUP = 6
# Below this share of its request, it is no longer the same workload.
_LEAST_SHARE = 0.25
# These keep ordinary pods off the cluster's own nodes, or off machines that they cannot run on.
_NEVER_TOLERATED = re.compile(
    r"CriticalAddonsOnly|node-role\.kubernetes\.io/(control-plane|master|etcd)|components\.gke\.io/.*"
    r"|node\.kubernetes\.io/.*|(.*/)?(arch|os)"
)
_DEVICE_LABEL = re.compile(r"(?i)gpu|accelerator|nvidia|neuron|\btpu")


def weight(candidate: Candidate) -> float:
    return sum(step.weight for step in candidate)


def gives_up(candidate: Candidate) -> bool:
    """Whether it loosens a rule that keeps the workload available."""
    return any(step.change.kind in ("spread", "affinity") for step in candidate)


def candidates(case: Case) -> list[Candidate]:
    """Each removes all of one group's blockers for the largest set of stuck pods. The best to try come first."""
    if not (similar := next((each for each in case.stuck_sets if each.standing in FIXABLE), None)):
        return []
    if similar.standing == PodStatus.DAEMON_SET:
        return _on_its_node(case, similar)
    first = tuple(_to_be_counted(case, similar))
    found: list[Candidate] = []
    for fit in (each for each in similar.fits if not _changes_architecture(case, similar, each)):
        nodes = _nodes_needed(similar, fit)
        choices = [list(_steps_for(case, similar, fit, blocker, nodes)) for blocker in fit.blockers]
        found += [first + candidate for candidate in islice(product(*choices), _MOST_PER_GROUP)]
    found += [(*first, step) for step in new_groups(case, similar)]
    distinct = (tuple({step.key: step for step in candidate}.values()) for candidate in found if candidate)
    return sorted(distinct, key=lambda candidate: (gives_up(candidate), weight(candidate)))


def _architecture(fit: GroupFit) -> str | None:
    return fit.template.node.labels.get(ARCH) if fit.template else None


def _own_architectures(case: Case, similar: SimilarPods) -> set[str | None]:
    """Those that the pod's image is known to run on, or else is most likely built for."""
    nodes, hosts = case.context.cluster.nodes, set(case.running["node"])
    if running := {node.labels.get(ARCH) for node in nodes if node.name in hosts}:
        return running
    shape = similar.spec.shape
    selected = (each for each in similar.fits if not any(isinstance(b.cause, Mismatch) for b in each.blockers))
    if (shape.node_selector or shape.node_affinity) and (chosen := set(map(_architecture, selected)) - {None}):
        return chosen
    everywhere = [*(node.labels.get(ARCH) for node in nodes), *map(_architecture, similar.fits)]
    return {arch for arch, _ in Counter(filter(None, everywhere)).most_common(1)}


def _changes_architecture(case: Case, similar: SimilarPods, fit: GroupFit) -> bool:
    """Whether a change to the pod's selector or tolerations would send it to machines of another architecture."""
    redirects = any(each.check is Check.TAINT or isinstance(each.cause, Mismatch) for each in fit.blockers)
    return redirects and _architecture(fit) not in {None, *_own_architectures(case, similar)}


def _to_be_counted(case: Case, similar: SimilarPods) -> Iterator[FixStep]:
    shape, settings, readiness = similar.spec.shape, case.context.settings, case.context.readiness
    if similar.standing == PodStatus.EXPENDABLE:
        was = settings.expendable_pods_priority_cutoff
        text = f"Lower --expendable-pods-priority-cutoff from {was} to {shape.priority}"
        yield steps.set_flag("expendable_pods_priority_cutoff", shape.priority, text, 2)
    if similar.standing == PodStatus.OTHER_SCHEDULER:
        names = [*settings.allowed_scheduler_names, shape.scheduler_name]
        yield steps.set_flag("allowed_scheduler_names", names, f"Allow the scheduler {shape.scheduler_name}", 2)
    if readiness.why_loop_stops(settings):
        if not settings.scale_up_from_zero and not readiness.ready_list:
            yield steps.set_flag("scale_up_from_zero", True, "Allow a scale-up from no ready nodes", 1)
        else:
            unready = readiness.states.count("Unready")
            text = f"Let the autoscaler work with {unready:,} unready nodes (better still, repair or delete them)"
            yield steps.set_flag("ok_total_unready_count", unready, text, 3)


def _on_its_node(case: Case, similar: SimilarPods) -> list[Candidate]:
    blockers = [blocker for _, found in similar.pinned_nodes for blocker in found]
    choices = [list(_lowered(case, each, 0)) if each.check is Check.RESOURCES else [] for each in blockers]
    return list(product(*choices)) if choices else []


def _nodes_needed(similar: SimilarPods, fit: GroupFit) -> int:
    compiled = fit.inspector.context.compiled
    state = fit.inspector.state.fork([compiled.copy_row(fit.number)])
    per_node = state.room(compiled.profiles[compiled.profile_of[similar.pod]])[-1]
    return -(-similar.count // max(1, int(per_node)))


def _steps_for(case: Case, similar: SimilarPods, fit: GroupFit, blocker: Blocker, nodes: int) -> Iterator[FixStep]:
    context, group, name, cause = case.context, fit.group, fit.name, blocker.cause
    waiting = len(context.compiled.profile_of)
    match blocker.check:
        case Check.MAX_SIZE | Check.NOT_AUTOSCALED if group.exists:
            yield steps.raise_max_size(context, group, name, nodes, waiting)
        case Check.OUT_OF_STOCK if why_paused(group):
            yield steps.resume(context, group, name)
        case Check.LIMIT if blocker.resource and blocker.needed and blocker.available:
            resource, per_node = blocker.resource, fit.inspector.limits.per_node
            sizes = [1 if resource == MAX_NODES_TOTAL else each.get(resource, 0) for each in per_node]
            guess = blocker.needed + (nodes - 1) * sizes[fit.number]
            upper_bound = guess + waiting * max(sizes)
            yield steps.raise_limit(context.settings, resource, blocker.available, guess, upper_bound, max(sizes))
        case Check.RESOURCES if fit.template:
            # Beside a real node, the blocker's own figure is after the reservation.
            margins = {} if group.template and group.template.real else overstated(context, fit.template)
            yield from _lowered(case, blocker, margins.get(blocker.resource or "", 0))
        case Check.UNSEEN_LABEL if isinstance(cause, Mismatch) and group.template and group.template.real:
            key = cause.requirement.key
            if not (group.pool and may_be_in_template(group.pool.kind, key)):
                yield steps.declare_label(context, group, name, key, group.template.real.labels[key])
        case Check.UNDECLARED if fit.template and blocker.resource and blocker.needed and group.exists:
            real = same_machine(context, fit.template.node) or (group.template.real if group.template else None)
            size = real.allocatable.get(blocker.resource, 0) if real else 0
            yield steps.declare(context, group, name, blocker.resource, size or _enough(fit, blocker))
        case Check.STARTUP_TAINT if isinstance(cause, Taint):
            yield steps.set_flag("startup_taint", [cause.key], f"Declare {cause.key} a startup taint", 1)
        case Check.TAINT if isinstance(cause, Taint) and not clears_at_startup(cause):
            yield from _for_taint(case, similar, fit, cause)
        case Check.SPREAD | Check.NEIGHBOURS:
            yield from (step for rule in blocker.rules for step in relaxations(case, rule))
        case Check.CORDON:
            yield steps.set_flag("scale_from_unschedulable", True, "Let the autoscaler copy cordoned nodes", 2)
        case Check.NEAR_MISS | Check.MISSING_LABEL | Check.LABEL if isinstance(cause, Mismatch):
            yield from _for_label(case, similar, fit, cause)


def _enough(fit: GroupFit, blocker: Blocker) -> int:
    """For the pod and the template's own pods."""
    resource, behaviour = blocker.resource or "", fit.inspector.context.compiled.behaviour
    total = (blocker.needed or 0) + (fit.template.reserved(behaviour).get(resource, 0) if fit.template else 0)
    return -(-total // GIB) * GIB if is_bytes(resource) else total


def _lowered(case: Case, blocker: Blocker, margin: int) -> Iterator[FixStep]:
    resource, needed, most = blocker.resource or "", blocker.needed or 0, (blocker.available or 0) - margin
    most = most // MIB * MIB if is_bytes(resource) else most
    ranges = case.context.cluster.admission.ranges_in(case.workload.namespace)
    least = max((parse_amount(resource, each.min[resource]) for each in ranges if resource in each.min), default=0)
    if resource != "pods" and most >= max(least, needed * _LEAST_SHARE):
        yield steps.lower_request(case.context, case.workload, resource, needed, most)


def _for_taint(case: Case, similar: SimilarPods, fit: GroupFit, taint: Taint) -> Iterator[FixStep]:
    if not (template := fit.template):
        return
    candidates = [case.context.cluster.nodes[row] for row in template.candidates]
    if 0 < len(tainted := [node.name for node in candidates if taint in node.taints]) < len(candidates):
        yield steps.untaint(fit.group, tainted, taint, [each for each in template.node.taints if each != taint])
    if _NEVER_TOLERATED.fullmatch(taint.key):
        return
    wastes_gpus = template.node.capacity.get(NVIDIA_GPU) and NVIDIA_GPU not in dict(similar.spec.shape.requests)
    having = [each.name for each in similar.fits if any(blocker.cause == taint for blocker in each.blockers)]
    yield steps.tolerate(case.workload, taint, node_groups(having, 3), 6 if wastes_gpus else 2.5)


def _may_add(fit: GroupFit, key: str, value: str) -> bool:
    """Not if the platform sets the label, or if it would claim a device or a spot machine that the group lacks."""
    capacity = fit.template.node.capacity if fit.template else {}
    lacks_device = _DEVICE_LABEL.search(key) and not any("/" in name and size for name, size in capacity.items())
    lacks_spot = Node(name="", labels={key: value}).spot and not fit.group.spot
    return not (is_platform_label(key) or lacks_device or lacks_spot)


def _for_label(case: Case, similar: SimilarPods, fit: GroupFit, mismatch: Mismatch) -> Iterator[FixStep]:
    wanted, template = mismatch.requirement, fit.template
    in_affinity = wanted not in similar.spec.shape.node_selector
    if mismatch.near:
        yield steps.reselect(case.workload, wanted, mismatch.near, in_affinity=in_affinity)
    causes = (blocker.cause for each in similar.fits for blocker in each.blockers)
    # The group that the pod is meant for is known, so do not label others, and keep the pod's selector.
    if any(
        each.check is Check.UNSEEN_LABEL and each.cause == Mismatch(wanted) for v in similar.fits for each in v.blockers
    ):
        return
    if any(isinstance(c, Mismatch) and c.requirement == wanted and c.near and c.near[0] == wanted.key for c in causes):
        return
    # Kubernetes' own labels state facts about the machine, so adding one would be false.
    is_fact = wanted.key.partition("/")[0].endswith(("kubernetes.io", "k8s.io")) and "node-role" not in wanted.key
    real = fit.group.template.real if fit.group.template and template and not template.sampled else None
    absent = template is not None and wanted.key not in (real or template.node).labels and fit.group.exists
    value = wanted.values[0] if wanted.values else "true"
    if absent and _may_add(fit, wanted.key, value) and wanted.operator in ("In", "Exists"):
        own = (node for node in case.context.cluster.nodes if node.group == fit.group.id)
        is_real = any(wanted.accepts(node.labels.get(wanted.key)) for node in own)
        is_empty = template is not None and template.origin != "running node"
        weight = 1 if is_real else 2.6 if is_empty else 3
        yield steps.add_label(case.context, fit.group, fit.name, wanted.key, value, weight)
    # Without the requirement, the pod could go to any group whose taints allow it.
    reachable = (each for each in similar.fits if not any(blocker.check is Check.TAINT for blocker in each.blockers))
    if not (mismatch.near or is_fact or any(_changes_architecture(case, similar, each) for each in reachable)):
        yield steps.reselect(case.workload, wanted, None, in_affinity=in_affinity)
