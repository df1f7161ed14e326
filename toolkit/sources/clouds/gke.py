"""`gcloud container clusters describe`. A node pool is one group in each of its zones.

GKE's autoscaler reads the pool's labels, taints and reservation, so its template is the real node.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl
from msgspec import field

from toolkit.common.text import listed
from toolkit.errors import InputError
from toolkit.model.catalog import GKE_GPU_CLIENTS_LABEL, GKE_GPU_LABEL
from toolkit.model.cluster import Cluster, Hosting
from toolkit.model.frames import node_frame, pod_frame
from toolkit.model.nodes import CloudPool, Node
from toolkit.model.quantity import GIB, MIB, NVIDIA_GPU
from toolkit.model.selectors import ARCH, INSTANCE_TYPE, OS, REGION, ZONE, Taint
from toolkit.sources.clouds.aws_wire import NodeTaint
from toolkit.sources.clouds.described import DescribedGroup, Description, Scalar, having, taint_of, texts
from toolkit.sources.kube import raw
from toolkit.sources.machines.sizing import STORAGE
from toolkit.sources.machines.type_names import arch_of, gcp_gpu_of

POOL_LABEL = "cloud.google.com/gke-nodepool"
_SANDBOX = "sandbox.gke.io/runtime"
_FAILING = ("ERROR", "RUNNING_WITH_ERROR", "STOPPING")
_DEFAULT_DISK_GB, _LOCAL_SSD_GIB = 100, 375
_INSTANCE_GROUP = re.compile(r".*/zones/([^/]+)/instanceGroup(?:Manager)?s/([^/]+)")


class _Sharing(raw.Wire):
    max_shared_clients_per_gpu: raw.Count = 1
    strategy: str = field(name="gpuSharingStrategy", default="TIME_SHARING")


class _Accelerator(raw.Wire):
    accelerator_count: raw.Count = 0
    accelerator_type: str = ""
    gpu_partition_size: str = ""
    gpu_sharing_config: _Sharing = field(default_factory=_Sharing)


class _LocalSsds(raw.Wire):
    local_ssd_count: raw.Count = 0


class _HugePages(raw.Wire):
    small: raw.Count = field(name="hugepageSize2m", default=0)
    large: raw.Count = field(name="hugepageSize1g", default=0)


class _Linux(raw.Wire):
    hugepages: _HugePages = field(default_factory=_HugePages)


class _Config(raw.Wire):
    machine_type: str = ""
    disk_size_gb: raw.Count = _DEFAULT_DISK_GB
    image_type: str = ""
    spot: bool = False
    preemptible: bool = False
    labels: dict[str, Scalar] | None = None
    taints: tuple[NodeTaint, ...] = ()
    accelerators: tuple[_Accelerator, ...] = ()
    ephemeral_storage_local_ssd_config: _LocalSsds = field(default_factory=_LocalSsds)
    ephemeral_storage_config: _LocalSsds = field(default_factory=_LocalSsds)
    local_nvme_ssd_block_config: _LocalSsds = field(default_factory=_LocalSsds)
    local_ssd_count: raw.Count = 0
    linux_node_config: _Linux = field(default_factory=_Linux)
    workload_metadata_config: dict[str, Scalar] = field(default_factory=dict)
    sandbox_config: dict[str, Scalar] = field(default_factory=dict)

    @property
    def ephemeral_ssds(self) -> int:
        return self.ephemeral_storage_local_ssd_config.local_ssd_count or self.ephemeral_storage_config.local_ssd_count

    @property
    def has_gpus(self) -> bool:
        return bool(self.accelerators or gcp_gpu_of(self.machine_type))


class _Autoscaling(raw.Wire):
    enabled: bool = False
    min_node_count: raw.Count = 0
    max_node_count: raw.Count = 0
    total_min_node_count: raw.Count = 0
    total_max_node_count: raw.Count = 0


class _PodLimit(raw.Wire):
    max_pods_per_node: raw.Count = 110


class NodePool(raw.Wire):
    name: str
    config: _Config = field(default_factory=_Config)
    autoscaling: _Autoscaling = field(default_factory=_Autoscaling)
    max_pods_constraint: _PodLimit = field(default_factory=_PodLimit)
    locations: tuple[str, ...] = ()
    instance_group_urls: tuple[str, ...] = ()
    status: str = ""


class _Limit(raw.Wire):
    resource_type: str = ""
    minimum: int = 0
    maximum: int = 0


class _ClusterAutoscaling(raw.Wire):
    enable_node_autoprovisioning: bool = False
    resource_limits: tuple[_Limit, ...] = ()
    autoscaling_profile: str = ""


class GkeCluster(raw.Wire):
    name: str = ""
    location: str = ""
    zone: str = ""
    self_link: str = ""
    node_pools: tuple[NodePool, ...] = ()
    autoscaling: _ClusterAutoscaling = field(default_factory=_ClusterAutoscaling)


def describe_gke(clusters: Sequence[GkeCluster], pools: Sequence[NodePool], cluster: Cluster) -> Description:
    """`pools` are from `gcloud container node-pools list`."""
    own = _the_cluster(clusters, cluster) if clusters else GkeCluster()
    project = re.search(r"/projects/([^/]+)", own.self_link)
    pools = list({each.name: each for each in (*own.node_pools, *pools)}.values())
    # GKE taints GPU nodes only in a cluster that has a pool without GPUs.
    taints_gpus = not own.node_pools or not all(pool.config.has_gpus for pool in pools)
    found = Description(
        groups=[group for pool in pools for group in _groups(pool, cluster, taints_gpus)],
        lists_all=bool(pools),
        platform="gce",
        hosting=Hosting(
            service="GKE", name=own.name, location=own.location or own.zone, project=project[1] if project else ""
        ),
    )
    if own.autoscaling.autoscaling_profile == "OPTIMIZE_UTILIZATION":
        found.warnings.append(
            "GKE's optimize-utilization profile is not modelled. It removes more nodes, and sooner, than predicted."
        )
    if own.autoscaling.enable_node_autoprovisioning:
        found.other_provisioners = ("GKE's node auto-provisioning",)
        flags = {"cpu": "--cores-total=", "memory": "--memory-total="}
        found.flags = [
            f"{flags.get(each.resource_type, f'--gpu-total={each.resource_type}:')}{each.minimum}:{each.maximum}"
            for each in own.autoscaling.resource_limits
            if each.maximum
        ]
    return found


def _the_cluster(clusters: Sequence[GkeCluster], cluster: Cluster) -> GkeCluster:
    """A node is named after its instance group."""
    stems = {f"{node.name.rpartition('-')[0]}-grp" for node in cluster.nodes}
    for each in clusters:
        if any(url.rpartition("/")[2] in stems for pool in each.node_pools for url in pool.instance_group_urls):
            return each
    if len(names := sorted({each.name for each in clusters})) > 1:
        raise InputError(
            f"it describes several clusters ({listed(names)}), and none has the dump's nodes. Describe one."
        )
    return clusters[0]


def _busiest(cluster: Cluster, nodes: Sequence[Node], number: int) -> Counter[str | None]:
    """By zone. A total minimum holds no node in particular, so it counts against those that stay in any case."""
    if not (number and nodes):
        return Counter()
    shares = (pl.col(f"requested_{name}") / pl.col(f"allocatable_{name}") for name in ("cpu_milli", "memory_bytes"))
    own = node_frame(cluster, pod_frame(cluster)).filter(pl.col("name").is_in([node.name for node in nodes]))
    return Counter(own.sort(pl.max_horizontal(shares), descending=True, maintain_order=True)["zone"].head(number))


def _groups(pool: NodePool, cluster: Cluster, taints_gpus: bool) -> Iterator[DescribedGroup]:
    urls = {match[1]: match[0] for match in map(_INSTANCE_GROUP.fullmatch, pool.instance_group_urls) if match}
    own, scaling = having(cluster.nodes, {POOL_LABEL: pool.name}), pool.autoscaling
    zones = sorted({*urls, *pool.locations})
    needed = _busiest(cluster, own, scaling.total_min_node_count)
    for number, zone in enumerate(zones):
        nodes = [node for node in own if node.zone == zone]
        low, high = scaling.min_node_count, scaling.max_node_count
        if scaling.total_max_node_count:
            # The zones share the pool's room, so that together they cannot pass its maximum.
            room = max(0, scaling.total_max_node_count - len(own))
            high = len(nodes) + (room + len(zones) - 1 - number) // len(zones)
            absent = max(0, scaling.total_min_node_count - len(own))
            low = min(high, needed[zone] + (absent + len(zones) - 1 - number) // len(zones))
        yield DescribedGroup(
            id=urls.get(zone, f"{pool.name}-{zone}").replace("/instanceGroupManagers/", "/instanceGroups/"),
            nodes=nodes,
            values={
                "id_assumed": True,
                "name": pool.name,
                "node_selector": {POOL_LABEL: pool.name, ZONE: zone},
                "autoscaled": scaling.enabled,
                "min_size": low if scaling.enabled else len(nodes),
                "max_size": high if scaling.enabled else len(nodes),
                "spot": pool.config.spot or pool.config.preemptible,
                "pool": CloudPool(
                    kind="GKE node pool",
                    name=pool.name,
                    total_limits=bool(scaling.total_max_node_count),
                    fault=pool.status if pool.status in _FAILING else "",
                ),
            },
            assumed=_node(pool, zone, taints_gpus),
            reserves=True,
            lacks="how many GPUs its partitions give, which a running node shows"
            if any(each.gpu_partition_size for each in pool.config.accelerators)
            else "",
        )


def _feature_labels(config: _Config) -> dict[str, str]:
    """Those that GKE sets for what a pool has turned on."""
    features = {
        "cloud.google.com/gke-spot": config.spot,
        "cloud.google.com/gke-preemptible": config.preemptible,
        "cloud.google.com/gke-gpu": config.has_gpus,
        "cloud.google.com/gke-ephemeral-storage-local-ssd": config.ephemeral_ssds,
        "cloud.google.com/gke-local-nvme-ssd": config.local_nvme_ssd_block_config.local_ssd_count,
        "cloud.google.com/gke-local-ssd": config.local_ssd_count,
        "iam.gke.io/gke-metadata-server-enabled": {"GKE_METADATA", "GKE_METADATA_SERVER"}
        & set(config.workload_metadata_config.values()),
    }
    image = config.image_type.lower().partition("_")[0]
    labels = {key: "true" for key, is_on in features.items() if is_on}
    labels |= {"cloud.google.com/gke-os-distribution": image} if image in ("cos", "ubuntu") else {}
    return labels | ({_SANDBOX: "gvisor"} if "gvisor" in map(str.lower, texts(config.sandbox_config).values()) else {})


def _node(pool: NodePool, zone: str, taints_gpus: bool) -> Node:
    config, machine = pool.config, pool.config.machine_type
    labels = {
        POOL_LABEL: pool.name,
        OS: "windows" if config.image_type.upper().startswith("WINDOWS") else "linux",
        INSTANCE_TYPE: machine,
        REGION: zone.rpartition("-")[0],
        **dict.fromkeys((ZONE, "topology.gke.io/zone"), zone),
        "cloud.google.com/machine-family": machine.partition("-")[0],
        "cloud.google.com/gke-provisioning": "spot"
        if config.spot
        else "preemptible"
        if config.preemptible
        else "standard",
        **_feature_labels(config),
    }
    disk = config.ephemeral_ssds * _LOCAL_SSD_GIB or config.disk_size_gb
    capacity = {"pods": pool.max_pods_constraint.max_pods_per_node, STORAGE: disk * GIB}
    pages = config.linux_node_config.hugepages
    huge = {"hugepages-2Mi": pages.small * 2 * MIB, "hugepages-1Gi": pages.large * GIB}
    capacity |= {name: size for name, size in huge.items() if size}
    taints = [taint_of(each.key, each.value, each.effect) for each in config.taints]
    for gpu in config.accelerators[:1]:
        labels[GKE_GPU_LABEL] = gpu.accelerator_type
        clients = gpu.gpu_sharing_config.max_shared_clients_per_gpu
        capacity[NVIDIA_GPU] = gpu.accelerator_count * clients
        if clients > 1:
            labels[GKE_GPU_CLIENTS_LABEL] = str(clients)
            labels["cloud.google.com/gke-gpu-sharing-strategy"] = gpu.gpu_sharing_config.strategy.lower().replace(
                "_", "-"
            )
    # GKE adds these taints itself.
    taints += [Taint(NVIDIA_GPU, "present")] if config.has_gpus and taints_gpus else []
    taints += [Taint(_SANDBOX, labels[_SANDBOX])] if _SANDBOX in labels else []
    taints += [Taint(ARCH, "arm64")] if arch_of(machine) == "arm64" else []
    taints += [Taint("node.kubernetes.io/os", "windows")] if labels[OS] == "windows" else []
    return Node(name="", labels=labels | texts(config.labels), taints=tuple(dict.fromkeys(taints)), capacity=capacity)
