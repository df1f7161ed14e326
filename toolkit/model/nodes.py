"""Nodes, node groups and the templates of their new nodes."""

from typing import Literal

from msgspec import Struct

from toolkit.model.selectors import INSTANCE_TYPE, ZONE, Taint, well_known
from toolkit.model.shape import PodSpec

SPOT_LABELS = {
    "eks.amazonaws.com/capacityType": "SPOT",
    "karpenter.sh/capacity-type": "spot",
    "node-lifecycle": "spot",
    "node.kubernetes.io/lifecycle": "spot",
    "lifecycle": "Ec2Spot",
    "cloud.google.com/gke-spot": "true",
    "cloud.google.com/gke-preemptible": "true",
    "kubernetes.azure.com/scalesetpriority": "spot",
    "machine.openshift.io/interruptible-instance": "",
    "cluster.x-k8s.io/interruptible": "",
}
_ON_DEMAND_VALUES = ("on_demand", "on-demand", "ondemand", "normal", "regular", "false")


class Node(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    capacity: dict[str, int] = {}
    allocatable: dict[str, int] = {}
    cordoned: bool = False
    ready: bool = True
    """By conditions alone: Ready is there and true, and neither DiskPressure nor NetworkUnavailable is."""
    suspended: bool = False
    terminating: bool = False
    created: float = 0.0
    changed: float = 0.0
    """The latest transition of the three conditions above."""
    provider_id: str = ""
    kubelet_version: str = ""
    group: str | None = None
    managed_by: str | None = None
    """"Karpenter" or "Fargate", for a node that is not the autoscaler's."""
    volume_limits: dict[str, int] = {}
    """Attach limits by CSI driver, from its CSINode."""
    scale_down_disabled: bool = False

    @property
    def zone(self) -> str | None:
        return well_known(self.labels, ZONE)

    @property
    def machine_type(self) -> str | None:
        return well_known(self.labels, INSTANCE_TYPE)

    @property
    def spot(self) -> bool:
        """By its labels. A self-managed node may have none that tells; then `NodeGroup.spot` does."""
        labels = self.labels
        return any(key in labels and labels[key].lower() in (text.lower(), "spot") for key, text in SPOT_LABELS.items())

    @property
    def on_demand(self) -> bool:
        """A label says so."""
        return any(self.labels.get(key, "").lower() in _ON_DEMAND_VALUES for key in SPOT_LABELS)


Origin = Literal[
    "running node", "provider", "node-group file", "debugging snapshot", "estimate", "edit", "cloud description"
]


class Template(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A model of a group's next node. A running node of the group wins over it, unless it is `pinned`."""

    node: Node
    origin: Origin
    pods: tuple[PodSpec, ...] = ()
    complete: bool = False
    """`pods` already holds the DaemonSets' pods, so none are to be derived."""
    pinned: bool = False
    real: Node | None = None
    """The node that really boots, where that differs from `node`, which is what the autoscaler assumes."""
    notes: tuple[str, ...] = ()
    """A sentence for each of its figures that is estimated, such as the kubelet's reservation."""
    lacks: str = ""
    """What the autoscaler knows about the node and the snapshot does not, and where to get it."""


class Backoff(Struct, frozen=True, kw_only=True, omit_defaults=True):
    code: str = ""
    message: str = ""
    since: float | None = None


class GroupOptions(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A group's own values for the `Settings` of the same names. None follows the flag. Times are in seconds."""

    scale_down_utilization_threshold: float | None = None
    scale_down_gpu_utilization_threshold: float | None = None
    scale_down_unneeded_time: float | None = None
    scale_down_unready_time: float | None = None
    ignore_daemonsets_utilization: bool | None = None


PoolKind = Literal[
    "EKS managed node group",
    "eksctl node group",
    "Auto Scaling group",
    "GKE node pool",
    "AKS node pool",
    "MachineDeployment",
    "MachinePool",
    "MachineSet",
    "OpenShift MachineSet",
]


class CloudPool(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the platform's own commands change, to change a group."""

    kind: PoolKind
    name: str
    """As those commands take it; `namespace/name` for a Kubernetes object."""
    total_limits: bool = False
    """A GKE pool whose minimum and maximum count all its zones together."""
    paused: bool = False
    """It starts no node until someone resumes it: its Launch process is suspended, or it is stopped."""
    fault: str = ""
    """The cloud's own words for a state in which the pool may fail to start nodes."""


class PriceSource(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    """Such as `node-group file`, a provider's title, or a catalogue's file name or address."""
    date: str = ""
    """As `2026-01-31`, where it is known."""
    discount: float = 0.0
    """The share that is already taken off the listed price."""
    by_type: bool = False
    """The price was typed for a machine type, so it does not hold for a group's nodes of other types."""


class SpotMix(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Of an Auto Scaling group that has both on-demand and spot nodes."""

    on_demand_base: int = 0
    on_demand_percent: int = 0
    """Of the nodes above the base."""


class NodeGroup(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    name: str
    """The pool's name, for people; the id where there is no other. Several groups may share one."""
    min_size: int
    max_size: int
    target_size: int
    max_assumed: bool = False
    autoscaled: bool = True
    """False for a pool that the autoscaler does not manage."""
    node_selector: dict[str, str] = {}
    template: Template | None = None
    price_per_hour: float | None = None
    zero_or_max: bool = False
    max_node_provision_time: float | None = None
    out_of_stock: bool = False
    """Orders are accepted and never arrive."""
    resize_error: str = ""
    """The cloud refuses every order at once, with this message."""
    backoff: Backoff | None = None
    reported_unhealthy: bool = False
    long_unregistered: int = 0
    ordered_since: float | None = None
    """When the status last changed its scale-up state, if its target counts nodes that have no instance."""
    exists: bool = True
    """False for a group that autoprovisioning offers."""
    autoprovisioned: bool = False
    id_assumed: bool = False
    """The nodes tell their pool but not the autoscaler's id for it, so `id` stands in until a source does."""
    zones: tuple[str, ...] = ()
    """Where its new nodes may be, if a provider or a file says so."""
    boot_seconds: float | None = None
    """From an order to a Ready node."""
    options: GroupOptions = GroupOptions()
    pool: CloudPool | None = None
    spot: bool = False
    """Its new nodes are spot or preemptible, all or most of them."""
    price_source: PriceSource | None = None
    machine_types: tuple[str, ...] = ()
    """All that the cloud may boot for it, if a source lists them. The autoscaler assumes the first."""
    spot_mix: SpotMix | None = None

    def spot_share(self, size: int) -> float:
        """Of its nodes, at that size. AWS rounds in favour of on-demand nodes."""
        if not (mix := self.spot_mix):
            return float(self.spot)
        return max(0, size - mix.on_demand_base) * (100 - mix.on_demand_percent) // 100 / max(1, size)

    @property
    def new_spot_share(self) -> float:
        """Of its next nodes."""
        if not (mix := self.spot_mix):
            return float(self.spot)
        return 0.0 if self.target_size < mix.on_demand_base else 1 - mix.on_demand_percent / 100


class MachineType(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What autoprovisioning may build a group from."""

    name: str
    template: Template
    price_per_hour: float | None = None
    max_size: int = 100
