"""Reads the objects that apply to new pods: admission policies and pod autoscalers."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from msgspec import field

from toolkit.model.admission import Admission, LimitRange, PriorityClass, ResourceQuota, RuntimeClass
from toolkit.model.cluster import Cluster
from toolkit.model.selectors import Requirement
from toolkit.model.workloads import HorizontalPodAutoscaler
from toolkit.sources.edits.replicas import target_of
from toolkit.sources.kube import raw
from toolkit.sources.kube.objects import Objects
from toolkit.sources.kube.shapes import pod_shape
from toolkit.sources.manifests.kinds import gateway_controllers
from toolkit.sources.manifests.vertical import RawVpa, read_vpa, with_live_status
from toolkit.sources.manifests.wire import quantities

T = TypeVar("T")
SCALED_OBJECT = "ScaledObject.keda.sh"
KEDA_PREFIX = "keda-hpa-"
_LIMIT_TYPES = ("Container", "Pod", "PersistentVolumeClaim")


class _Limit(raw.Wire):
    type: str = "Container"
    default: raw.Quantities = None
    default_request: raw.Quantities = None
    min: raw.Quantities = None
    max: raw.Quantities = None
    max_limit_request_ratio: raw.Quantities = None


class _LimitSpec(raw.Wire):
    limits: list[_Limit] | None = None


class _LimitRange(raw.Object):
    spec: _LimitSpec = field(default_factory=_LimitSpec)


class _PriorityClass(raw.Object):
    value: raw.Int32 = 0
    global_default: bool | None = None
    preemption_policy: str | None = None


class _Overhead(raw.Wire):
    pod_fixed: raw.Quantities = None


class _RuntimeClass(raw.Object):
    overhead: _Overhead | None = None
    scheduling: raw.PodSpec | None = None


class _Scope(raw.Wire):
    scope_name: str
    operator: str = "Exists"
    values: list[str] | None = None


class _ScopeSelector(raw.Wire):
    match_expressions: list[_Scope] | None = None


class _QuotaSpec(raw.Wire):
    hard: raw.Quantities = None
    scopes: list[str] | None = None
    scope_selector: _ScopeSelector | None = None


class _QuotaStatus(raw.Wire):
    used: raw.Quantities = None


class _Quota(raw.Object):
    spec: _QuotaSpec = field(default_factory=_QuotaSpec)
    status: _QuotaStatus | None = None


class _HpaSpec(raw.Wire):
    scale_target_ref: raw.Owner
    max_replicas: raw.Count
    min_replicas: raw.Count | None = None


class _Hpa(raw.Object, kw_only=True):
    spec: _HpaSpec


class _Trigger(raw.Wire):
    type: str = ""
    metadata: dict[str, Any] | None = None


class _ScaledSpec(raw.Wire):
    scale_target_ref: raw.Owner
    min_replica_count: raw.Count | None = None
    max_replica_count: raw.Count | None = None
    triggers: list[_Trigger] | None = None


class _ScaledObject(raw.Object, kw_only=True):
    spec: _ScaledSpec


def read_policies(objects: Objects, cluster: Cluster) -> Cluster:
    """Adds the objects to the cluster. Each replaces an object of the same name."""

    def merged(old: dict[str, T], kind: str, wire: type, convert: Callable[[Any], T], *, scoped: bool) -> dict[str, T]:
        def key(metadata: raw.Metadata) -> str:
            return f"{metadata.namespace or 'default'}/{metadata.name}" if scoped else metadata.name or ""

        return old | dict(objects.read(kind, wire, lambda each: (key(each.metadata), convert(each))))

    old = cluster.admission
    vpas = merged(old.vertical_autoscalers, "VerticalPodAutoscaler", RawVpa, read_vpa, scoped=True)
    admission = Admission(
        limit_ranges=merged(old.limit_ranges, "LimitRange", _LimitRange, _limit_range, scoped=True),
        priority_classes=merged(old.priority_classes, "PriorityClass", _PriorityClass, _priority_class, scoped=False),
        runtime_classes=merged(old.runtime_classes, "RuntimeClass", _RuntimeClass, _runtime_class, scoped=False),
        quotas=merged(old.quotas, "ResourceQuota", _Quota, _quota, scoped=True),
        vertical_autoscalers={key: with_live_status(vpas[key], old.vertical_autoscalers.get(key)) for key in vpas},
        gateway_controllers=old.gateway_controllers | gateway_controllers(objects.read("GatewayClass", dict, dict)),
    )
    known = {f"{hpa.namespace}/{hpa.name}": hpa for hpa in cluster.hpas}
    hpas = merged(known, "HorizontalPodAutoscaler", _Hpa, _hpa, scoped=True)
    for hpa, scales in objects.read(SCALED_OBJECT, _ScaledObject, _keda_hpa):
        # KEDA's own HPA may be in the snapshot too, under any name.
        hpas = {key: each for key, each in hpas.items() if target_of(each) != target_of(hpa)}
        if scales:
            hpas[f"{hpa.namespace}/{hpa.name}"] = hpa
    return replace(
        cluster,
        admission=old if admission == old else admission,
        hpas=cluster.hpas if hpas == known else tuple(hpas[key] for key in sorted(hpas)),
    )


def _limit_range(wire: _LimitRange) -> tuple[LimitRange, ...]:
    def entry(limit: _Limit) -> LimitRange:
        low, high = quantities(limit.min, "spec.limits.min"), quantities(limit.max, "spec.limits.max")
        default = high | quantities(limit.default, "spec.limits.default")
        default_request = low | default | quantities(limit.default_request, "spec.limits.defaultRequest")
        return LimitRange(
            type=limit.type,
            min=low,
            max=high,
            max_ratio=quantities(limit.max_limit_request_ratio, "spec.limits.maxLimitRequestRatio"),
            default=default if limit.type == "Container" else {},
            default_request=default_request if limit.type == "Container" else {},
        )

    return tuple(entry(limit) for limit in wire.spec.limits or () if limit.type in _LIMIT_TYPES)


def _priority_class(wire: _PriorityClass) -> PriorityClass:
    return PriorityClass(
        value=wire.value, global_default=bool(wire.global_default), may_preempt=wire.preemption_policy != "Never"
    )


def _runtime_class(wire: _RuntimeClass) -> RuntimeClass:
    scheduling = wire.scheduling or raw.PodSpec()
    return RuntimeClass(
        overhead=quantities(wire.overhead and wire.overhead.pod_fixed, "overhead.podFixed"),
        node_selector=raw.strings(scheduling.node_selector),
        tolerations=pod_shape(scheduling).tolerations,
    )


def _quota(wire: _Quota) -> ResourceQuota:
    selected = (wire.spec.scope_selector and wire.spec.scope_selector.match_expressions) or []
    scopes = [*map(_Scope, wire.spec.scopes or ()), *selected]
    return ResourceQuota(
        hard=quantities(wire.spec.hard, "spec.hard"),
        used=quantities(wire.status and wire.status.used, "status.used"),
        scopes=tuple(Requirement(each.scope_name, each.operator, tuple(each.values or ())) for each in scopes),
    )


def _hpa(wire: _Hpa) -> HorizontalPodAutoscaler:
    return HorizontalPodAutoscaler(
        namespace=wire.metadata.namespace or "default",
        name=wire.metadata.name or "",
        target_kind=wire.spec.scale_target_ref.kind,
        target_name=wire.spec.scale_target_ref.name,
        min_replicas=1 if wire.spec.min_replicas is None else wire.spec.min_replicas,
        max_replicas=wire.spec.max_replicas,
    )


def _keda_hpa(wire: _ScaledObject) -> tuple[HorizontalPodAutoscaler, bool]:
    """And whether it sets the count at all."""
    spec, notes = wire.spec, raw.strings(wire.metadata.annotations)
    paused = _count(notes.get("autoscaling.keda.sh/paused-replicas"))
    low, high = spec.min_replica_count or 0, 100 if spec.max_replica_count is None else spec.max_replica_count
    crons = [each.metadata or {} for each in spec.triggers or () if each.type == "cron"]
    hpa = HorizontalPodAutoscaler(
        namespace=wire.metadata.namespace or "default",
        name=f"{KEDA_PREFIX}{wire.metadata.name}",
        target_kind=wire.spec.scale_target_ref.kind or "Deployment",
        target_name=wire.spec.scale_target_ref.name,
        min_replicas=low if paused is None else paused,
        max_replicas=high if paused is None else paused,
        scheduled_replicas=max((_count(each.get("desiredReplicas")) or 0 for each in crons), default=0),
    )
    return hpa, paused is not None or notes.get("autoscaling.keda.sh/paused") != "true"


def _count(text: object) -> int | None:
    return int(str(text)) if re.fullmatch(r"[0-9]{1,9}", str(text)) else None
