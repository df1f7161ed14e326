"""Whether a manifest starts a rollout, and with which strategy."""

import re
from collections.abc import Mapping
from hashlib import blake2b
from itertools import pairwise
from typing import Any

import msgspec
from msgspec.structs import replace

from toolkit.errors import InputError
from toolkit.model.rollouts import Rollout
from toolkit.model.selectors import Selector
from toolkit.model.shape import AffinityTerm, ClaimRef, PodShape, PodSpec
from toolkit.sources.kube import raw
from toolkit.sources.kube.shapes import millis
from toolkit.sources.manifests.admission import DEFAULT_TOLERATIONS

REVISION_LABELS = ("pod-template-hash", "controller-revision-hash", "rollouts-pod-template-hash")
# What the API server or kubectl adds to a stored template, and a manifest may leave out.
_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_ADDED_FIELDS = {"serviceAccount", "creationTimestamp", _RESTARTED_AT}
# The API server stores these when they are false or 0. It drops any other such value.
_KEPT_WHEN_ZERO = set(
    """allowPrivilegeEscalation automountServiceAccountToken enableServiceLinks fsGroup hostUsers optional privileged
    readOnlyRootFilesystem runAsGroup runAsNonRoot runAsUser setHostnameAsFQDN shareProcessNamespace
    terminationGracePeriodSeconds tolerationSeconds""".split()
)
_DEFAULTS = {
    "apiVersion": "v1",
    "defaultMode": 420,
    "dnsPolicy": "ClusterFirst",
    "expirationSeconds": 3600,
    "failureThreshold": 3,
    "path": "/",
    "periodSeconds": 10,
    "protocol": "TCP",
    "restartPolicy": "Always",
    "schedulerName": "default-scheduler",
    "scheme": "HTTP",
    "successThreshold": 1,
    "terminationGracePeriodSeconds": 30,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "timeoutSeconds": 1,
    "divisor": "0",
    "volumeMode": "Filesystem",
}


class _Step(raw.Wire):
    set_weight: raw.Count | None = None


class _Routing(raw.Wire):
    max_traffic_weight: raw.Count | None = None


class _Limits(raw.Wire):
    max_surge: raw.Count | str | None = None
    max_unavailable: raw.Count | str | None = None
    partition: raw.Count | None = None
    traffic_routing: _Routing | None = None
    steps: list[_Step] | None = None
    dynamic_stable_scale: bool | None = None


class _Strategy(raw.Wire):
    type: str | None = None
    rolling_update: _Limits | None = None
    canary: _Limits | None = None
    blue_green: raw.Wire | None = None


class _Spec(raw.Wire):
    strategy: _Strategy | None = None
    update_strategy: _Strategy | None = None
    pod_management_policy: str | None = None


class _Controller(raw.Wire):
    spec: _Spec


def read_rollout(kind: str, content: Mapping[str, Any]) -> Rollout | None:
    """None for a kind whose pods are not replaced in steps that we model."""
    if kind not in ("Deployment", "Rollout", "StatefulSet", "DaemonSet"):
        return None
    spec = msgspec.convert(content, _Controller).spec
    strategy = spec.strategy or spec.update_strategy or _Strategy()
    given = strategy.rolling_update or strategy.canary or _Limits()
    default = "25%" if kind in ("Deployment", "Rollout") else None
    if strategy.type not in (None, "", "RollingUpdate", "Recreate", "OnDelete"):
        raise InputError(f"the strategy's type {strategy.type!r} is not RollingUpdate, Recreate or OnDelete.")
    if strategy.type == "OnDelete":
        return None
    if strategy.type == "Recreate":
        return Rollout(strategy="Recreate")
    if strategy.blue_green or given.traffic_routing:
        return _by_traffic(given)
    rollout = Rollout(
        strategy="RollingUpdate",
        max_surge=_limit("maxSurge", given.max_surge, default or 0),
        max_unavailable=_limit("maxUnavailable", given.max_unavailable, default or 1),
    )
    if {rollout.max_surge, rollout.max_unavailable} <= {0, "0%"}:
        raise InputError("maxSurge and maxUnavailable are both 0, which the API server refuses.")
    if kind != "StatefulSet":
        return rollout
    policy = "Parallel" if spec.pod_management_policy == "Parallel" else "OrderedReady"
    return replace(rollout, strategy=policy, partition=given.partition or 0)


def _by_traffic(canary: _Limits) -> Rollout:
    """Argo keeps every old pod until all traffic has moved. With dynamicStableScale, it removes some at each step."""
    whole = (canary.traffic_routing and canary.traffic_routing.max_traffic_weight) or 100
    steps = (canary.steps or ()) if canary.dynamic_stable_scale else ()
    weights = sorted({min(100, (step.set_weight or 0) * 100 // whole) for step in steps} | {0, 100})
    surge = max(high - low for low, high in pairwise(weights))
    return Rollout(strategy="RollingUpdate", max_surge=f"{surge}%", max_unavailable=0, weights=tuple(weights[1:]))


def _limit(name: str, value: int | str | None, default: int | str) -> int | str:
    if isinstance(value, str) and not re.fullmatch(r"[0-9]{1,9}%", value):
        raise InputError(f"{name}: {value[:60]!r} is not a count or a percentage, such as 1 or 25%.")
    return default if value is None else value


def template_hash(template: Any) -> str:
    """Equal for a manifest's pod template and for what the API server stores of it."""
    restarted = template
    for key in ("metadata", "annotations", _RESTARTED_AT):
        restarted = restarted.get(key) if isinstance(restarted, dict) else None
    parts = [_stated(template), *filter(None, [restarted])]
    return "-".join(blake2b(msgspec.json.encode(each, order="sorted"), digest_size=8).hexdigest() for each in parts)


def same_template(live: str, new: str) -> bool:
    """For two hashes. A manifest keeps the time that `kubectl rollout restart` wrote, unless it has its own."""
    return new in (live, live.partition("-")[0])


def _default_pull_policy(image: Any) -> str:
    name, digest, _ = str(image).partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    return "Always" if tag == "latest" or not (tag or digest) else "IfNotPresent"


def _stated(value: Any) -> Any:
    if isinstance(value, list):
        return [_stated(each) for each in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, each in value.items():
        if isinstance(each, dict | list):
            each = _amounts(each) if key in ("requests", "limits") else _stated(each)
        elif key == "sizeLimit":
            each = _amounts({key: each})
        default = _default_pull_policy(value.get("image")) if key == "imagePullPolicy" else _DEFAULTS.get(key)
        if (each or (key in _KEPT_WHEN_ZERO and each is not None)) and key not in _ADDED_FIELDS and each != default:
            kept[key] = each
    return kept


def _amounts(quantities: Any) -> Any:
    try:
        return {name: str(milli) for name, milli in millis(msgspec.convert(quantities, raw.Quantities), "").items()}
    except (InputError, msgspec.ValidationError):
        return quantities


def scheduling_spec(pod: PodSpec) -> object:
    """What scheduling reads of a pod, without what only differs between revisions or between API servers."""

    def without(selector: Selector | None, keys: tuple[str, ...]) -> Selector | None:
        return selector and tuple(each for each in selector if each.key not in keys)

    def terms(given: tuple[AffinityTerm, ...]) -> tuple[AffinityTerm, ...]:
        return tuple(replace(term, selector=without(term.selector, REVISION_LABELS)) for term in given)

    shape = replace(
        pod.shape.with_soft_fields_of(PodShape()),
        resized_requests=None,
        priority=pod.shape.priority or 0,
        tolerations=(),
        spread=tuple(
            replace(each, selector=without(each.selector, each.match_label_keys)) for each in pod.shape.spread
        ),
        affinity=terms(pod.shape.affinity),
        anti_affinity=terms(pod.shape.anti_affinity),
    )
    volumes = {
        each.name.replace(pod.name, "") if isinstance(each, ClaimRef) and _is_own(each, pod) else each
        for each in pod.volumes
    }
    return shape, {*pod.shape.tolerations, *DEFAULT_TOLERATIONS}, volumes


def _is_own(claim: ClaimRef, pod: PodSpec) -> bool:
    return claim.ephemeral or (
        claim.name.endswith(f"-{pod.name}") and "statefulset.kubernetes.io/pod-name" in pod.labels
    )
