"""The controllers that make pods, and the budgets and Services that select pods."""

from msgspec import Struct

from toolkit.model.selectors import Selector
from toolkit.model.shape import HostPort, PodSpec
from toolkit.model.storage import Claim

CONTROLLER_KINDS = ("ReplicaSet", "StatefulSet", "Job", "DaemonSet", "ReplicationController")
"""The direct owners of pods that the autoscaler knows."""


class DaemonSet(Struct, frozen=True, kw_only=True, omit_defaults=True):
    pod: PodSpec
    """Its bare pod template, with the controller's tolerations but no defaults or admission. Named as the set."""
    uid: str = ""
    node_name: str = ""


class HorizontalPodAutoscaler(Struct, frozen=True, kw_only=True):
    namespace: str
    name: str
    target_kind: str
    target_name: str
    min_replicas: int
    max_replicas: int
    scheduled_replicas: int = 0
    """The most that a cron trigger of KEDA asks for."""


class Container(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    image_hash: str = ""
    """Enough to see that the image changes. Its name is not stored."""
    init: bool = False
    restarts: bool = False
    """An init container that keeps running: a native sidecar."""
    requests: dict[str, str] = {}
    limits: dict[str, str] = {}
    host_ports: tuple[HostPort, ...] = ()


class RunningPods(Struct, frozen=True, kw_only=True, omit_defaults=True):
    nodes: tuple[str, ...] = ()
    pod: PodSpec | None = None
    """The newest."""


class Hook(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Marks a Job or a Pod that Helm or Argo CD runs to its end. Only the gate treats it differently."""

    phases: tuple[str, ...]
    """"pre" if it runs before the other manifests apply, and "post" if after."""
    doubt: str = ""
    """Why it may not fail where we predict that it does."""
    deleted: bool = False
    """After it succeeds."""
    precedes: dict[str, RunningPods] = {}
    """The other workloads of its manifests, and where they ran before."""
    quotas: dict[str, dict[str, str]] = {}
    """The limits of its namespace's quotas before the other manifests apply."""

    @property
    def stays(self) -> bool:
        """Whether its Job surely exists afterwards."""
        return not (self.deleted or self.doubt)


class Workload(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a what-if needs to know of a top controller beyond its pods' rows."""

    replicas: int | None = None
    first_ordinal: int = 0
    containers: tuple[Container, ...] = ()
    """Those of its newest pod."""
    declared: tuple[str, ...] | None = None
    """The names of its template's containers, where the source held it. A pod's other containers were injected."""
    pod: PodSpec | None = None
    """The pod that it would make, for when it has none to copy."""
    claims: dict[str, Claim] = {}
    """Those claims of `pod` that are made anew for each pod."""
    template_hash: str = ""
    """Empty where the source did not hold its pod template."""
    has_deadline: bool = False
    """Its pods have activeDeadlineSeconds, which puts them in a quota's Terminating scope."""
    pod_limits: dict[str, str] = {}
    """Its pods' own `spec.resources.limits`."""
    overhead: dict[str, str] = {}
    later_replicas: int | None = None
    """The count that its autoscaler is expected to reach after its manifest is applied, if that is more than it then
    has. 0 if the manifest leaves it without pods, and nothing is known to scale it up."""
    revisions: tuple[str, ...] = ()
    """The template hashes of its ReplicaSets, where a quota counts those. A rollback reuses its ReplicaSet."""
    hook: Hook | None = None


class DisruptionBudget(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A PodDisruptionBudget. The last four fields are its status, and None where it has none."""

    namespace: str
    name: str
    selector: Selector | None = None
    """None selects no pod, and an empty selector every pod of the namespace."""
    min_available: int | str | None = None
    """A count, or a percentage such as "50%"."""
    max_unavailable: int | str | None = None
    always_evicts_unready: bool = False
    """Its `unhealthyPodEvictionPolicy` is AlwaysAllow."""
    disruptions_allowed: int | None = None
    current_healthy: int | None = None
    desired_healthy: int | None = None
    expected_pods: int | None = None


class Service(Struct, frozen=True, kw_only=True):
    """The scheduler spreads a Service's pods by default. Services without a selector are left out."""

    namespace: str
    selector: Selector
