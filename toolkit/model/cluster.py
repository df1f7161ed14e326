"""A whole cluster at one moment."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from toolkit.model.admission import Admission
from toolkit.model.catalog import Catalog
from toolkit.model.nodes import MachineType, Node, NodeGroup
from toolkit.model.pods import PodTable
from toolkit.model.rollouts import Obstacle, Rollout
from toolkit.model.status import AutoscalerDeployment, AutoscalerStatus, PodEvent, PriorityTable
from toolkit.model.storage import Storage
from toolkit.model.workloads import DaemonSet, DisruptionBudget, Hook, HorizontalPodAutoscaler, Service, Workload


class PodPricing(Struct, frozen=True, kw_only=True):
    cpu_hour: float = 0.0
    gib_hour: float = 0.0
    gpu_hour: float = 0.0


class CloudRef(Struct, frozen=True, kw_only=True):
    """Which provider a cluster's groups were read from. Never holds credentials."""

    provider: str
    cluster_id: str
    region: str = ""


class Hosting(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The service that hosts a cluster, and what its commands call the cluster. Empty text is unknown."""

    service: Literal["EKS", "GKE", "AKS", "OpenShift"]
    name: str = ""
    location: str = ""
    """A region, or the zone of a zonal GKE cluster."""
    project: str = ""
    """GKE's project, or AKS's resource group."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Cluster:
    """Never changed in place. Edit with `dataclasses.replace`: the engine reuses its work on the parts that stay."""

    now: float = 0.0
    nodes: tuple[Node, ...] = ()
    """Sorted by name."""
    pods: PodTable = field(default_factory=PodTable.empty)
    groups: tuple[NodeGroup, ...] = ()
    """Sorted by id."""
    daemon_sets: tuple[DaemonSet, ...] = ()
    """Sorted by namespace and name."""
    hpas: tuple[HorizontalPodAutoscaler, ...] = ()
    workloads: dict[str, Workload] = field(default_factory=dict)
    """By `namespace/Kind/name`."""
    immutable: dict[str, dict[str, str]] = field(default_factory=dict)
    """By workload, a hash of each field that no update may change, as the source had it."""
    rollouts: dict[str, Rollout] = field(default_factory=dict)
    """Those that manifests start, by workload. `pods` is the state after them."""
    old_pods: PodTable | None = None
    """The pods that the rollouts replace."""
    obstacles: tuple[Obstacle, ...] = ()
    admission: Admission = field(default_factory=Admission)
    namespaces: dict[str, dict[str, str]] = field(default_factory=dict)
    """Their labels."""
    absent_namespaces: dict[str, str] = field(default_factory=dict)
    """Those that manifests use and nothing is known to create, each with its first workload."""
    storage: Storage = field(default_factory=Storage)
    kinds: frozenset[str] = frozenset()
    """The kinds that the source covered. One that is not here is unknown, not absent."""
    platform: str | None = None
    """As `--cloud-provider` names it."""
    cloud: CloudRef | None = None
    gpu_label: str | None = None
    """Overrides the platform's."""
    currency: str | None = None
    pod_pricing: PodPricing | None = None
    machine_types: tuple[MachineType, ...] = ()
    priorities: PriorityTable | None = None
    autoscaler: AutoscalerDeployment | None = None
    status: AutoscalerStatus | None = None
    events: tuple[PodEvent, ...] = ()
    other_provisioners: tuple[str, ...] = ()
    """"Karpenter" or "Fargate", where one may serve pods that the autoscaler does not."""
    budgets: tuple[DisruptionBudget, ...] = ()
    """Sorted by namespace and name."""
    services: tuple[Service, ...] = ()
    controllers: dict[str, int] = field(default_factory=dict)
    """The replicas of each object of `CONTROLLER_KINDS`, by `namespace/Kind/name`. A Job's are its parallelism."""
    has_eviction_rules: bool = True
    """False for a snapshot saved in format 1, which holds no budgets, controllers, annotations or local volumes."""
    hosting: Hosting | None = None
    groups_listed: bool = False
    """A source listed every group that the autoscaler manages, so no empty group is unseen."""
    catalog: Catalog = field(default_factory=Catalog)
    lost_zones: tuple[str, ...] = ()
    """By a what-if. They give no new nodes."""

    @property
    def hooks(self) -> dict[str, Hook]:
        return {key: each.hook for key, each in self.workloads.items() if each.hook}

    def lacks_controller(self, namespace: str, kind: str, name: str) -> bool | None:
        """Whether a pod's controller is gone. None if the source did not list its kind."""
        if f"{namespace}/{kind}/{name}" in self.controllers:
            return False
        return True if self.has_eviction_rules and kind in self.kinds else None

    @property
    def missing_for_scale_down(self) -> tuple[str, ...]:
        """What the source left out that could keep a node, in words. Empty if it holds everything."""
        if not self.has_eviction_rules:
            return ("PodDisruptionBudgets", "eviction annotations", "local volumes")
        return () if "PodDisruptionBudget" in self.kinds else ("PodDisruptionBudgets",)


def sample_nodes(cluster: Cluster) -> dict[str | None, Node]:
    """For each group, a ready and uncordoned node of its commonest type with the fewest taints, if it has one."""
    uses = Counter((node.group, node.machine_type) for node in cluster.nodes)
    nodes = sorted(
        cluster.nodes, key=lambda n: (n.ready, not n.cordoned, uses[n.group, n.machine_type], -len(n.taints))
    )
    return {node.group: node for node in nodes}
