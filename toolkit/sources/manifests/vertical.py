"""A VerticalPodAutoscaler raises a new pod's requests to its recommendation, which is at least `minAllowed`."""

from collections.abc import Collection, Iterator

from toolkit.model.admission import Admission, RequestFloor, VerticalPodAutoscaler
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


class _Recommendation(raw.Wire):
    container_recommendations: list[_Target] | None = None


class _Status(raw.Wire):
    recommendation: _Recommendation | None = None


class RawVpa(raw.Object):
    spec: _Spec | None = None
    status: _Status | None = None


def read_vpa(vpa: RawVpa) -> VerticalPodAutoscaler:
    spec, recommendation = vpa.spec or _Spec(), vpa.status and vpa.status.recommendation
    policies = {
        each.container_name: each for each in (spec.resource_policy and spec.resource_policy.container_policies) or ()
    }
    least = {name: policy.min_allowed for name, policy in policies.items()}
    least |= {
        each.container_name: each.target for each in (recommendation and recommendation.container_recommendations) or ()
    }
    floors = {}
    for name, given in least.items():
        policy = policies.get(name) or policies.get("*") or _Policy()
        # YAML reads a bare Off as false.
        is_off = {policy.mode, spec.update_policy and spec.update_policy.update_mode} & {"Off", False}
        controlled = _RESOURCES if policy.controlled_resources is None else policy.controlled_resources
        requests = {key: value for key, value in wire.quantities(given, "minAllowed").items() if key in controlled}
        keeps_limits = policy.controlled_values == "RequestsOnly"
        floors[name] = RequestFloor(requests={} if is_off else requests, keeps_limits=keeps_limits)
    target = spec.target_ref or raw.Owner()
    return VerticalPodAutoscaler(
        target=f"{vpa.metadata.namespace or 'default'}/{target.kind}/{target.name}", floors=floors
    )


def raise_requests(spec: wire.PodSpec, subject: Subject, admission: Admission) -> list[str]:
    """Changes `spec` in place, and returns a clause for each change."""
    own = {key: vpa for key, vpa in admission.vertical_autoscalers.items() if vpa.target == str(subject)}
    return [
        f"the VerticalPodAutoscaler {key} raises {change}"
        for key, vpa in own.items()
        for container in spec.containers or ()
        for change in _raise(container, vpa)
    ]


def check_raised_requests(draft: Draft, applied: Collection[Subject]) -> None:
    """A new VerticalPodAutoscaler also resizes a workload that the manifests do not hold."""
    for key, vpa in draft.cluster.admission.vertical_autoscalers.items():
        subject = Subject(*vpa.target.split("/", 2))
        if vpa != draft.original.admission.vertical_autoscalers.get(key) and subject not in applied:
            containers = [wire.from_container(each) for each in draft.workload(subject).containers if not each.init]
            if changes := raise_requests(wire.PodSpec(containers=containers), subject, draft.cluster.admission):
                message = f"{subject}: {changes[0]}. Add the workload's manifest, to judge the larger pods."
                draft.obstruct(subject, ObstacleReason.UNKNOWN_PODS, message, sure=False)


def _raise(container: wire.WireContainer, vpa: VerticalPodAutoscaler) -> Iterator[str]:
    floor = vpa.floors.get(container.name or "") or vpa.floors.get("*") or RequestFloor()
    resources = container.resources = container.resources or wire.Resources()
    requests, limits = resources.requests or {}, resources.limits or {}
    for name, least in floor.requests.items():
        request, limit, wanted = (
            parse_amount(name, each or 0) for each in (requests.get(name), limits.get(name), least)
        )
        if limit and floor.keeps_limits:
            wanted = min(wanted, limit)
        if wanted > request:
            resources.requests = requests = requests | {name: to_quantity(name, wanted)}
            if limit and not floor.keeps_limits:
                limits[name] = to_quantity(name, limit * wanted // (request or limit))
            yield f"the {name} request of {container.name!r} to {requests[name]}"
