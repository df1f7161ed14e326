"""A group that the cluster lacks: like one that it has, but somewhere else or of larger machines."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from toolkit.analysis.explain.case import Case, GroupFit, SimilarPods
from toolkit.analysis.explain.checks.blockers import NEW_ZONE, Blocker, Check
from toolkit.analysis.explain.checks.labels import Mismatch
from toolkit.analysis.explain.fixes import steps
from toolkit.analysis.explain.fixes.steps import FixStep
from toolkit.analysis.explain.wording import amount
from toolkit.analysis.pool_commands import NewPool, free_name
from toolkit.common.text import listed
from toolkit.model.nodes import MachineType, Node
from toolkit.model.quantity import GIB, NVIDIA_GPU, to_quantity
from toolkit.model.selectors import BETA_LABELS, HOSTNAME, INSTANCE_TYPE, ZONE

_ABOUT_SIZE = (Check.RESOURCES, Check.ABSENT_RESOURCE)
_ARCH = "kubernetes.io/arch"
_MOST_DOUBLINGS = 5
_DEVICES = {NVIDIA_GPU, "amd.com/gpu", "aws.amazon.com/neuron", "google.com/tpu", "ephemeral-storage"}
"""What clouds sell machines with. Any other resource that no node has may exist on none."""


def new_groups(case: Case, similar: SimilarPods) -> Iterator[FixStep]:
    """At most one, modelled on the nearest group that only its place or its size rules out."""
    # A group without a template may be the one that the pod is meant for.
    if any((each.suits and _can_grow(each)) or (each.group.autoscaled and not each.template) for each in similar.fits):
        return
    for fit in similar.fits:
        if fit.misfits and fit.template and fit.group.exists and (step := _like(case, similar, fit)):
            yield step
            return


def _labels_wanted(blocker: Blocker) -> Mapping[str, str] | None:
    cause = blocker.cause
    if isinstance(cause, Mismatch) and not cause.near and cause.requirement.operator == "In":
        key, values = cause.requirement.key, cause.requirement.values
        return {key: values[0]} if key in (ZONE, BETA_LABELS[ZONE], _ARCH) and values else None
    return cause if isinstance(cause, dict) else None


def _like(case: Case, similar: SimilarPods, fit: GroupFit) -> FixStep | None:
    assert fit.template
    real = fit.group.template.real if fit.group.template and not fit.template.sampled else None
    node, labels = real or fit.template.node, dict[str, str]()
    too_small = [each for each in fit.misfits if each.check in _ABOUT_SIZE]
    for blocker in fit.misfits:
        if blocker not in too_small:
            if not (wanted := _labels_wanted(blocker)):
                return None
            labels |= wanted
    # A group with such devices is there already, and is the one to fix.
    absent = [each.resource or "" for each in too_small if each.check is Check.ABSENT_RESOURCE]
    if any(v.template and v.template.node.allocatable.get(name) for v in similar.fits for name in absent):
        return None
    on_offer = {name for each in case.context.cluster.machine_types for name in each.template.node.allocatable}
    if set(absent) - on_offer - _DEVICES:
        return None
    zones = {labels.get(ZONE, node.zone), *(value for key, value in labels.items() if "zone" in key.lower())}
    if zones.intersection(case.context.cluster.lost_zones):
        return None
    what = [f"in zone {labels[ZONE]}"] if ZONE in labels else [f"with {k}={v}" for k, v in labels.items()]
    if labels.get(ZONE) == NEW_ZONE:
        what = [f"in a zone that the cluster does not use yet (here {NEW_ZONE})"]
    template: dict[str, Any] = {}
    price = fit.group.price_per_hour if _ARCH not in labels else None
    larger = None
    if too_small:
        machine = _cheapest_machine(case, similar, fit)
        larger = machine.template.node if machine else _enlarged(node, too_small)
        if larger is None:
            return None
        shown = ("cpu", "memory", *(each.resource or "" for each in too_small))
        template, price = _sizes(larger, shown), machine.price_per_hour if machine else None
        sizes = listed(amount(name, larger.capacity.get(name, 0)) for name in shown)
        what.insert(0, f"but of {machine.name} machines ({sizes})" if machine else f"but with {sizes} a node")
        labels |= {INSTANCE_TYPE: machine.name if machine else ""} if INSTANCE_TYPE in node.labels else {}
    if labels:
        template["labels"] = labels
    suffix = "larger" if too_small else next(iter(labels.values())).lower()
    pool = _pool(free_name(case.context.cluster, fit.group, node, suffix), fit, node, labels, larger)
    waiting = len(case.context.compiled.profile_of)
    inherited = _inherited(node, similar)
    return steps.new_group(case.context, pool, ", ".join(what), template, inherited, price, similar.count, waiting)


def _pool(name: str, fit: GroupFit, node: Node, labels: Mapping[str, str], larger: Node | None) -> NewPool:
    """`labels` and `larger` are how its nodes differ from `node`."""
    # Another size or architecture needs another machine type.
    machine = labels.get(INSTANCE_TYPE, "" if larger or _ARCH in labels else node.machine_type or "")
    new = replace(
        node,
        labels={**node.labels, **labels, **dict.fromkeys((INSTANCE_TYPE, BETA_LABELS[INSTANCE_TYPE]), machine)},
        capacity=(larger or node).capacity,
    )
    zones = (
        [value for key, value in labels.items() if key.endswith("/zone")][:1] or fit.group.zones or [node.zone or ""]
    )
    sizes = (
        amount(each, new.capacity[each])
        for each in ("cpu", "memory", *sorted(_DEVICES - {"ephemeral-storage"}))
        if new.capacity.get(each)
    )
    needs = listed([*sizes, *filter(None, [labels.get(_ARCH)])])
    return NewPool(name, fit.group, new, tuple(filter(None, zones)), needs)


def _inherited(node: Node, similar: SimilarPods) -> dict[str, Any]:
    """The node as a short template, with only the labels and resources that matter to the pod."""
    shape = similar.spec.shape
    selectors = [shape.node_selector, *(term.expressions for term in shape.node_affinity or ())]
    keys = {ZONE, _ARCH, *(each.key for each in shape.spread), *(each.key for some in selectors for each in some)}
    names = dict.fromkeys(["cpu", "memory", *(name for name, _ in shape.requests if name in node.capacity)])
    labels = {key: value for key, value in node.labels.items() if key in keys - {HOSTNAME}}
    return {"resources": {}, **_sizes(node, tuple(names)), "labels": labels, "taints": list(map(str, node.taints))}


def _can_grow(fit: GroupFit) -> bool:
    return all(each.check in (Check.MAX_SIZE, Check.LIMIT, Check.NOT_AUTOSCALED) for each in fit.blockers)


def _cheapest_machine(case: Case, similar: SimilarPods, fit: GroupFit) -> MachineType | None:
    """The cheapest known machine that holds the pod beside the group's DaemonSets."""
    assert fit.template
    reserved, own = fit.template.reserved(case.context.compiled.behaviour), fit.template.node

    def holds(machine: MachineType) -> bool:
        node = machine.template.node
        same_arch = node.labels.get(_ARCH) == own.labels.get(_ARCH) or _ARCH not in own.labels
        room = (node.allocatable.get(name, 0) - reserved.get(name, 0) >= n for name, n in similar.spec.shape.requests)
        return same_arch and all(room)

    def expense(machine: MachineType) -> tuple[object, ...]:
        capacity = machine.template.node.capacity
        sizes = (capacity.get(name, 0) for name in (NVIDIA_GPU, "cpu", "memory"))
        return machine.price_per_hour is None, machine.price_per_hour or 0, *sizes

    return min(filter(holds, case.context.cluster.machine_types), key=expense, default=None)


def _enlarged(node: Node, too_small: list[Blocker]) -> Node | None:
    """Machines come in doublings of cpu and memory. Anything else is given just what is missing."""
    missing = {each.resource or "": (each.needed or 0) - (each.available or 0) for each in too_small}
    doublings = [2**power for power in range(_MOST_DOUBLINGS + 1)]
    factors = {
        name: next((f for f in doublings if (f - 1) * node.allocatable.get(name, 0) >= missing.get(name, 0)), 0)
        for name in ("cpu", "memory")
    }
    if not all(factors.values()):
        return None

    def grown(sizes: Mapping[str, int]) -> dict[str, int]:
        more = {name: sizes.get(name, 0) + value for name, value in missing.items()}
        return {**sizes, **more} | {name: sizes.get(name, 0) * factor for name, factor in factors.items()}

    capacity = grown(node.capacity)
    capacity["memory"] = -(-capacity["memory"] // GIB) * GIB
    return Node(name="", capacity=capacity, allocatable=grown(node.allocatable))


def _sizes(node: Node, names: tuple[str, ...]) -> dict[str, Any]:
    capacity = {name: to_quantity(name, node.capacity.get(name, 0)) for name in names}
    allocatable = {name: to_quantity(name, node.allocatable.get(name, 0)) for name in names}
    sizes: dict[str, Any] = {name: capacity.pop(name) for name in ("cpu", "memory", "pods") if name in capacity}
    return sizes | ({"resources": capacity} if capacity else {}) | {"allocatable": allocatable}
