"""A VerticalPodAutoscaler sets a new pod's requests to its recommendation, which is at least `minAllowed`."""

from collections.abc import Collection, Mapping
from fractions import Fraction
from typing import Any

from msgspec.structs import replace

from toolkit.model.admission import Admission, ContainerPolicy, LimitRange, VerticalPodAutoscaler
from toolkit.model.names import Subject
from toolkit.model.quantity import parse_amount, to_quantity
from toolkit.model.rollouts import ObstacleReason
from toolkit.sources.edits.draft import Draft
from toolkit.sources.kube import raw
from toolkit.sources.manifests import wire

_RESOURCES = ("cpu", "memory")


class _Policy(raw.Wire):
    container_name: str = "*"
    mode: str | bool | None = None
    min_allowed: raw.Quantities = None
    max_allowed: raw.Quantities = None
    controlled_resources: list[str] | None = None
    controlled_values: str | None = None


class _Policies(raw.Wire):
    container_policies: list[_Policy] | None = None


class _Update(raw.Wire):
    update_mode: str | bool | None = None


class _Spec(raw.Wire):
    target_ref: raw.Owner | None = None
    update_policy: _Update | None = None
    resource_policy: _Policies | None = None


class _Target(raw.Wire):
    container_name: str = ""
    target: raw.Quantities = None
    uncapped_target: raw.Quantities = None


class _Recommendation(raw.Wire):
    container_recommendations: list[_Target] | None = None


class _Status(raw.Wire):
    recommendation: _Recommendation | None = None


class RawVpa(raw.Object):
    spec: _Spec | None = None
    status: _Status | None = None


def read_vpa(vpa: RawVpa) -> VerticalPodAutoscaler:
    spec, recommendation = vpa.spec or _Spec(), vpa.status and vpa.status.recommendation
    given = (spec.resource_policy and spec.resource_policy.container_policies) or ()
    policies = {}
    for policy in (_Policy(), *given):
        # YAML reads a bare Off as false.
        is_off = {policy.mode, spec.update_policy and spec.update_policy.update_mode} & {"Off", False}
        controlled = _RESOURCES if policy.controlled_resources is None else policy.controlled_resources
        policies[policy.container_name] = ContainerPolicy(
            controlled=() if is_off else tuple(name for name in _RESOURCES if name in controlled),
            min=wire.quantities(policy.min_allowed, "minAllowed"),
            max=wire.quantities(policy.max_allowed, "maxAllowed"),
            keeps_limits=policy.controlled_values == "RequestsOnly",
        )
    recommended = {
        each.container_name: wire.quantities(each.uncapped_target or each.target, "target")
        for each in (recommendation and recommendation.container_recommendations) or ()
    }
    target = spec.target_ref or raw.Owner()
    return VerticalPodAutoscaler(
        target=f"{vpa.metadata.namespace or 'default'}/{target.kind}/{target.name}",
        policies=policies,
        recommended=recommended,
        evicts=(spec.update_policy and spec.update_policy.update_mode) != "Initial",
    )


def with_live_status(vpa: VerticalPodAutoscaler, live: VerticalPodAutoscaler | None) -> VerticalPodAutoscaler:
    """Applying a manifest leaves the status as it is."""
    return replace(vpa, recommended=live.recommended) if live and live.target == vpa.target else vpa


def set_requests(spec: wire.PodSpec, subject: Subject, admission: Admission) -> dict[str, bool]:
    """Changes `spec` in place. Returns a clause for each change, and whether that change is a rise."""
    changes: dict[str, bool] = {}
    for key, vpa in admission.vertical_autoscalers.items():
        for name in _RESOURCES if vpa.target == str(subject) else ():
            for container, rises in _set(spec, name, vpa, admission.ranges_in(subject.namespace)):
                changes[f"the VerticalPodAutoscaler {key} {'raises' if rises else 'lowers'} {container}"] = rises
    return changes


def check_raised_requests(draft: Draft, applied: Collection[Subject]) -> None:
    """A new or changed VerticalPodAutoscaler also resizes a workload that the manifests do not hold."""
    for key, vpa in draft.cluster.admission.vertical_autoscalers.items():
        subject = Subject(*vpa.target.split("/", 2))
        if vpa.evicts and vpa != draft.original.admission.vertical_autoscalers.get(key) and subject not in applied:
            containers = [wire.from_container(each) for each in draft.workload(subject).containers if not each.init]
            changes = set_requests(wire.PodSpec(containers=containers), subject, draft.cluster.admission)
            if raised := next((clause for clause, rises in changes.items() if rises), None):
                message = f"{subject}: {raised}. Add the workload's manifest, to judge the larger pods."
                draft.obstruct(subject, ObstacleReason.UNKNOWN_PODS, message, sure=False)


def leaves_running_pods(draft: Draft, subject: Subject) -> bool:
    """Whether a VerticalPodAutoscaler sizes the workload, and the manifests give it no new reason to evict."""
    new, old = (each.admission.vertical_autoscalers for each in (draft.cluster, draft.original))
    own = [key for key in new if new[key].target == str(subject)]
    if not own or any(new[key].evicts and new[key] != old.get(key) for key in own):
        return False
    return draft.frame.filter(subject.pods)["owner_name"].n_unique() == 1  # or else a rollout is under way


def _amount(name: str, quantities: Mapping[str, Any] | None) -> int:
    return parse_amount(name, (quantities or {}).get(name) or 0)


def _set(spec: wire.PodSpec, name: str, vpa: VerticalPodAutoscaler, ranges: list[LimitRange]) -> list[tuple[str, bool]]:
    sized, fixed = [], 0
    for container in spec.containers or ():
        policy = vpa.policies.get(container.name or "") or vpa.policies["*"]
        resources = container.resources = container.resources or wire.Resources()
        request, limit = _amount(name, resources.requests), _amount(name, resources.limits)
        wanted = _amount(name, vpa.recommended.get(container.name or ""))
        wanted = max(min(wanted, _amount(name, policy.max) or wanted) or request, _amount(name, policy.min))
        if name not in policy.controlled or wanted == request:
            fixed += limit
            continue
        # A LimitRange bounds the limit, which keeps its ratio to the request.
        ratio = Fraction(limit, request) if limit and request and not policy.keeps_limits else Fraction(1)
        for entry in (each for each in ranges if each.type == "Container"):
            wanted = max(min(wanted, _amount(name, entry.max) // ratio or wanted), _amount(name, entry.min))
        if limit and policy.keeps_limits:
            wanted, fixed = min(wanted, limit), fixed + limit
        sized.append((container.name, resources, request, wanted, ratio if limit and not policy.keeps_limits else 0))
    total = sum(wanted * ratio for *_, wanted, ratio in sized)
    rooms = [_amount(name, each.max) - fixed for each in ranges if each.type == "Pod" and name in each.max]
    share = min([Fraction(1), *(Fraction(room) / total for room in rooms if total and room > 0)])
    changes = []
    for container_name, resources, request, uncapped, growth in sized:
        if (wanted := int(uncapped * share) if growth else uncapped) != request:
            resources.requests = {**(resources.requests or {}), name: to_quantity(name, wanted)}
            if growth:
                resources.limits = {**(resources.limits or {}), name: to_quantity(name, int(wanted * growth))}
            changes.append(
                (f"the {name} request of {container_name!r} to {to_quantity(name, wanted)}", wanted > request)
            )
    return changes
