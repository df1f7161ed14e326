"""The API server's defaults and built-in admission, applied to a new pod's spec."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property

from toolkit.model.admission import LimitRange, PriorityClass
from toolkit.model.cluster import Cluster
from toolkit.model.quantity import parse_amount, parse_milli
from toolkit.model.selectors import Toleration
from toolkit.model.storage import Claim
from toolkit.sources.kube import raw
from toolkit.sources.kube.shapes import millis
from toolkit.sources.manifests.wire import PodSpec, Resources

DEFAULT_TOLERATIONS = tuple(
    Toleration(f"node.kubernetes.io/{condition}", "Exists", "", "NoExecute")
    for condition in ("not-ready", "unreachable")
)
_SYSTEM_CLASSES = {
    "system-cluster-critical": PriorityClass(value=2_000_000_000),
    "system-node-critical": PriorityClass(value=2_000_001_000),
}
# GKE, EKS and AKS turn on the ExtendedResourceToleration plugin. No API says whether another cluster does.
_TOLERATING_PLATFORMS = {"cloud.google.com/gke-nodepool", "eks.amazonaws.com/nodegroup", "kubernetes.azure.com/cluster"}


class RefusedError(Exception):
    """The API server would not create the pod. The message is a clause that says why."""


class Admitter:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def admit(self, spec: PodSpec, namespace: str) -> list[str]:
        """Changes `spec` in place. Returns what had to be assumed, as clauses."""
        ranges = self._ranges(namespace)
        _apply_defaults(spec, [entry for _, entry in ranges])
        _check_limits(spec, ranges)
        for default in DEFAULT_TOLERATIONS:
            covering = (each for each in spec.tolerations or () if (each.key or default.key) == default.key)
            if not any((each.effect or default.effect) == default.effect for each in covering):
                tolerate(spec, [default])
        return [*self._prioritise(spec), *self._tolerate_devices(spec), *self._apply_runtime_class(spec)]

    def conflicts(self, spec: PodSpec) -> Iterable[str]:
        """Admission sets these fields, and refuses a pod that states another value. Call it before `admit`."""
        name, found = self._priority_class(spec)
        listed, source = (
            "PriorityClass" in self._cluster.kinds,
            f"its PriorityClass {name!r}" if name else "no PriorityClass",
        )
        if found and (name or listed):
            if spec.priority not in (None, found.value):
                yield f"it states priority {spec.priority}, and with {source} that must be {found.value}"
            policy = "PreemptLowerPriority" if found.may_preempt else "Never"
            if (spec.preemption_policy or policy) != policy:
                yield f"it states a preemptionPolicy, and with {source} that must be {policy}"
        elif listed and spec.priority is not None:
            yield f"there is no PriorityClass {name!r}"
        runtime = self._cluster.admission.runtime_classes.get(spec.runtime_class_name or "")
        stated = millis(spec.overhead, "spec.overhead")
        if stated and (stated != millis({**runtime.overhead}, "") if runtime else not spec.runtime_class_name):
            yield "it states an overhead that no RuntimeClass gives it"

    def check_claim(self, claim: Claim, name: str, namespace: str) -> None:
        for key, entry in self._ranges(namespace):
            if entry.type == "PersistentVolumeClaim" and claim.size:
                low, high = entry.min.get("storage"), entry.max.get("storage")
                if low and claim.size < parse_amount("storage", low):
                    raise RefusedError(
                        f"the claim {name!r} is below the minimum storage of the LimitRange {key}, {low}"
                    )
                if high and claim.size > parse_amount("storage", high):
                    raise RefusedError(
                        f"the claim {name!r} is above the maximum storage of the LimitRange {key}, {high}"
                    )

    def _ranges(self, namespace: str) -> list[tuple[str, LimitRange]]:
        return [
            (key, entry)
            for key, entries in self._cluster.admission.limit_ranges.items()
            if key.startswith(f"{namespace}/")
            for entry in entries
        ]

    def _priority_class(self, spec: PodSpec) -> tuple[str, PriorityClass | None]:
        classes = _SYSTEM_CLASSES | self._cluster.admission.priority_classes
        defaults = (key for key in classes if classes[key].global_default)
        name = spec.priority_class_name or min(defaults, key=lambda key: classes[key].value, default="")
        return name, classes.get(name) if name else PriorityClass(value=0)

    def _prioritise(self, spec: PodSpec) -> Iterable[str]:
        if spec.priority is not None:
            return
        name, found = self._priority_class(spec)
        if found is None and "PriorityClass" in self._cluster.kinds:
            raise RefusedError(f"there is no PriorityClass {name!r}")
        if found is None and (found := self._classes_in_use.get(name)) is None:
            found = PriorityClass(value=0)
            yield f"its PriorityClass {name!r} is not in the snapshot, so its priority is assumed to be 0"
        spec.priority, spec.priority_class_name = found.value, name
        spec.preemption_policy = spec.preemption_policy or (None if found.may_preempt else "Never")

    def _tolerate_devices(self, spec: PodSpec) -> Iterable[str]:
        requested = {name for each in spec.all_containers for name in (each.resources or Resources()).requests or ()}
        for name in sorted(name for name in requested if "/" in name and "kubernetes.io/" not in name):
            if self._tolerates_devices:
                tolerate(spec, [Toleration(name, "Exists", "", "NoSchedule")])
            elif name in self._taint_keys and not any((each.key or name) == name for each in spec.tolerations or ()):
                yield (
                    f"it requests {name} and does not tolerate the taint of that name. If the API server adds that "
                    "toleration (ExtendedResourceToleration), add it here with with_toleration"
                )

    def _apply_runtime_class(self, spec: PodSpec) -> Iterable[str]:
        if not (name := spec.runtime_class_name):
            return
        found = self._cluster.admission.runtime_classes.get(name)
        if found is None and "RuntimeClass" in self._cluster.kinds:
            raise RefusedError(f"there is no RuntimeClass {name!r}")
        if found is None:
            yield f"its RuntimeClass {name!r} is not in the snapshot, so its overhead and selector are left out"
            return
        own = spec.node_selector or {}
        for key, value in found.node_selector.items():
            if own.get(key, value) != value:
                raise RefusedError(f"its nodeSelector and the RuntimeClass {name!r} disagree on {key}")
        spec.node_selector = {**own, **found.node_selector}
        spec.overhead = {**found.overhead}
        tolerate(spec, found.tolerations)

    @cached_property
    def _classes_in_use(self) -> dict[str, PriorityClass]:
        return {
            shape.priority_class: PriorityClass(value=shape.priority, may_preempt=shape.may_preempt)
            for shape in self._cluster.pods.shapes
            if shape.priority is not None
        }

    @cached_property
    def _tolerates_devices(self) -> bool:
        return any(
            "-eks-" in node.kubelet_version or not _TOLERATING_PLATFORMS.isdisjoint(node.labels)
            for node in self._cluster.nodes
        )

    @cached_property
    def _taint_keys(self) -> set[str]:
        templates = (group.template.node for group in self._cluster.groups if group.template)
        return {taint.key for node in (*self._cluster.nodes, *templates) for taint in node.taints}


def tolerate(spec: PodSpec, tolerations: Iterable[Toleration]) -> None:
    own = spec.tolerations or []
    added = [
        raw.Toleration(each.key or None, each.operator, each.value or None, each.effect or None) for each in tolerations
    ]
    spec.tolerations = own + [each for each in added if each not in own]


def _apply_defaults(spec: PodSpec, ranges: list[LimitRange]) -> None:
    requested: set[str] = set()
    for container in spec.all_containers:
        resources = container.resources = container.resources or Resources()
        resources.requests = {**(resources.limits or {}), **(resources.requests or {})}
        requested.update(resources.requests)
        for entry in ranges:
            resources.limits = {**entry.default, **(resources.limits or {})}
            resources.requests = {**entry.default_request, **resources.requests}
        for port in (container.ports or ()) if spec.host_network else ():
            port.host_port = port.host_port or port.container_port
    if spec.resources and spec.resources.limits:
        unrequested = {name: limit for name, limit in spec.resources.limits.items() if name not in requested}
        spec.resources.requests = unrequested | (spec.resources.requests or {})


def _check_limits(spec: PodSpec, ranges: list[tuple[str, LimitRange]]) -> None:
    running: tuple[Counter[str], Counter[str]] = (Counter(), Counter())
    peak: tuple[Counter[str], Counter[str]] = (Counter(), Counter())
    for container in spec.all_containers:
        resources = container.resources or Resources()
        requests, limits = sides = millis(resources.requests, "requests"), millis(resources.limits, "limits")
        for name in requests:
            if requests[name] > limits.get(name, requests[name]):
                raise RefusedError(f"the container {container.name!r} requests more {name} than its limit")
        for key, entry in ranges:
            if entry.type == "Container":
                _check_range(f"the container {container.name!r}", requests, limits, key, entry)
        exits = any(container is each for each in spec.init_containers or ()) and container.restart_policy != "Always"
        for total, most, side in zip(running, peak, sides, strict=True):
            if exits:
                most |= total + Counter(side)
            else:
                total.update(side)
    own = spec.resources or Resources()
    requests = {**(running[0] | peak[0]), **millis(own.requests, "spec.resources.requests")}
    limits = millis(own.limits, "spec.resources.limits")
    for name, amount in requests.items():
        if not (running[0] | peak[0])[name] <= amount <= limits.get(name, amount):
            raise RefusedError(f"its containers request more {name} than the pod does, or the pod more than its limit")
    for key, entry in ranges:
        if entry.type == "Pod":
            _check_range("the pod", requests, {**(running[1] | peak[1]), **limits}, key, entry)


def _check_range(
    what: str, requests: Mapping[str, int], limits: Mapping[str, int], key: str, entry: LimitRange
) -> None:
    for name, low in entry.min.items():
        if requests.get(name, 0) < parse_milli(low):
            raise RefusedError(f"{what} is below the minimum {name} of the LimitRange {key}, {low}")
    for name, high in entry.max.items():
        if name not in limits or max(limits[name], requests.get(name, 0)) > parse_milli(high):
            raise RefusedError(f"{what} needs a {name} limit within the maximum of the LimitRange {key}, {high}")
    for name, ratio in entry.max_ratio.items():
        if not limits.get(name) or limits[name] * 1000 > requests.get(name, 0) * parse_milli(ratio):
            raise RefusedError(f"{what} is outside the {name} limit-to-request ratio of the LimitRange {key}, {ratio}")
