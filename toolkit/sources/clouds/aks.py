"""`az aks show` and `az aks nodepool list`.

The autoscaler builds an empty pool's template from its VM size, labels, taints and `node-template` tags. It assumes
110 pods, and that nothing is reserved.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import field

from toolkit.common.text import listed
from toolkit.errors import InputError
from toolkit.model.autoscaler.settings import is_flag
from toolkit.model.cluster import Cluster, Hosting
from toolkit.model.nodes import CloudPool, Node
from toolkit.model.platform_labels import AKS_MODE_LABEL
from toolkit.model.quantity import GIB
from toolkit.model.selectors import ARCH, INSTANCE_TYPE, OS, REGION, ZONE, Taint
from toolkit.sources.clouds.described import (
    DescribedGroup,
    Description,
    Scalar,
    as_text,
    group_options,
    having,
    resources_in,
    taints_in,
    texts,
    with_prefix,
)
from toolkit.sources.kube import raw
from toolkit.sources.machines.sizing import STORAGE
from toolkit.sources.machines.type_names import arch_of

POOL_LABEL = "kubernetes.azure.com/agentpool"
_SPOT = "kubernetes.azure.com/scalesetpriority"
_DEFAULT_DISK_GB = 128
_TEMPLATE_TAG = "k8s.io_cluster-autoscaler_node-template"
# The sizes left out have AMD's GPUs.
_NVIDIA_SIZE = re.compile(r"(?i)standard_(?!nv\d+as_v4|.*_(v710|mi300x)_)n[cdv]")


class AgentPool(raw.Wire):
    name: str
    vm_size: str | None = None
    id: str | None = None
    count: raw.Count | None = None
    min_count: raw.Count | None = None
    max_count: raw.Count | None = None
    enable_auto_scaling: bool | None = None
    availability_zones: tuple[Scalar, ...] | None = None
    max_pods: raw.Count | None = None
    mode: str | None = None
    os_type: str | None = None
    disk_gb: raw.Count | None = field(name="osDiskSizeGb", default=None)
    api_disk_gb: raw.Count | None = field(name="osDiskSizeGB", default=None)
    scale_set_priority: str | None = None
    node_labels: dict[str, Scalar] | None = None
    node_taints: tuple[str, ...] | None = None
    os_sku: str | None = None
    tags: dict[str, Scalar] | None = None
    power_state: dict[str, Scalar] | None = None
    provisioning_state: str | None = None


class AksCluster(raw.Wire):
    name: str = ""
    id: str | None = None
    location: str = ""
    node_resource_group: str | None = None
    agent_pool_profiles: tuple[AgentPool, ...] | None = None
    auto_scaler_profile: dict[str, Scalar] | None = None
    node_provisioning_profile: dict[str, Any] | None = None


def describe_aks(clusters: Sequence[AksCluster], pools: Sequence[AgentPool], cluster: Cluster) -> Description:
    own = _the_cluster(clusters, cluster) if clusters else AksCluster()
    path = re.search(
        r"/resourcegroups/([^/]+)/.*?/managedClusters/([^/]+)", own.id or (pools[0].id if pools else "") or "", re.I
    )
    location = own.location or (cluster.hosting.location if cluster.hosting else "")
    by_name = {pool.name: pool for pool in (*(own.agent_pool_profiles or ()), *pools)}
    provisions = (own.node_provisioning_profile or {}).get("mode") == "Auto"
    return Description(
        groups=[_described(pool, location, cluster) for pool in by_name.values()],
        lists_all=True,
        platform="azure",
        hosting=Hosting(
            service="AKS", name=path[2] if path else own.name, location=location, project=path[1] if path else ""
        ),
        flags=_flags(own.auto_scaler_profile or {}),
        other_provisioners=("Karpenter",) if provisions else (),
    )


def _the_cluster(clusters: Sequence[AksCluster], cluster: Cluster) -> AksCluster:
    ids = " ".join(node.provider_id for node in cluster.nodes).lower()
    for each in clusters:
        if f"/resourcegroups/{each.node_resource_group}/".lower() in ids:
            return each
    if len(names := sorted({each.name for each in clusters})) > 1:
        raise InputError(f"it describes several clusters ({listed(names)}), and none has the dump's nodes. Show one.")
    return clusters[0]


def _flags(profile: Mapping[str, Scalar]) -> list[str]:
    """The command prints the profile's keys in camel case, and the API as flags."""
    names = {key: "--" + re.sub(r"[A-Z]", lambda match: f"-{match[0].lower()}", key) for key in profile}
    # Every profile has this key, but the autoscaler has dropped the flag for its successor.
    names |= dict.fromkeys(("maxEmptyBulkDelete", "max-empty-bulk-delete"), "--max-scale-down-parallelism")
    return [
        f"{names[key]}={as_text(value)}" for key, value in profile.items() if as_text(value) and is_flag(names[key])
    ]


def _tagged(pool: AgentPool, what: str) -> dict[str, str]:
    """A tag's name may not hold a slash, so `_` stands for one, and `~2` for `_`. In a resource both are slashes."""
    tags, escaped = with_prefix(texts(pool.tags), f"{_TEMPLATE_TAG}_{what}_"), "/" if what == "resources" else "_"
    return {key.replace("_", "/").replace("~2", escaped): value for key, value in tags.items()}


def _described(pool: AgentPool, location: str, cluster: Cluster) -> DescribedGroup:
    nodes = having(cluster.nodes, {POOL_LABEL: pool.name}) or having(cluster.nodes, {"agentpool": pool.name})
    zones = tuple(f"{location}-{as_text(zone)}" for zone in pool.availability_zones or () if location)
    is_spot, size = pool.scale_set_priority == "Spot", len(nodes) if pool.count is None else pool.count
    labels = {
        **dict.fromkeys((POOL_LABEL, "agentpool"), pool.name),
        AKS_MODE_LABEL: (pool.mode or "user").lower(),
        **dict.fromkeys((OS, f"beta.{OS}"), (pool.os_type or "linux").lower()),
        f"beta.{ARCH}": arch_of(pool.vm_size or ""),
        INSTANCE_TYPE: pool.vm_size or "",
        REGION: location,
        ZONE: zones[0] if zones else "0",
        "topology.disk.csi.azure.com/zone": zones[0] if zones else "",
        **({_SPOT: "spot"} if is_spot else {}),
        **texts(pool.node_labels),
    }
    if _NVIDIA_SIZE.match(pool.vm_size or ""):
        labels |= dict.fromkeys(("kubernetes.azure.com/accelerator", "accelerator"), "nvidia")
    taints = tuple(dict.fromkeys((*taints_in(pool.node_taints or ()), *[Taint(_SPOT, "spot")] * is_spot)))
    disk = {STORAGE: (pool.disk_gb or pool.api_disk_gb or _DEFAULT_DISK_GB) * GIB}
    # The pool's own labels and taints replace those of its tags, which no real node gets.
    seen_labels = labels if pool.node_labels else labels | _tagged(pool, "label")
    seen_taints = taints or taints_in(f"{key}={value}" for key, value in _tagged(pool, "taint").items() if ":" in value)
    declared = resources_in(_tagged(pool, "resources"))
    devices = {name: amount for name, amount in declared.items() if name not in ("cpu", "memory", "pods", STORAGE)}
    os_sku = {"kubernetes.azure.com/os-sku": pool.os_sku} if pool.os_sku else {}
    stopped = (pool.power_state or {}).get("code") == "Stopped"
    fault = pool.provisioning_state if pool.provisioning_state in ("Failed", "Deleting") else None
    scales = bool(pool.enable_auto_scaling)
    if scales and pool.max_count is None:
        raise InputError(f"node pool {pool.name} is autoscaled, but has no maxCount. Give the command's whole output.")
    return DescribedGroup(
        id=pool.name,
        nodes=nodes,
        values={
            "id_assumed": True,
            "name": pool.name,
            "node_selector": {POOL_LABEL: pool.name},
            "autoscaled": scales,
            "min_size": (pool.min_count or 0) if scales else size,
            "max_size": (pool.max_count or size) if scales else size,
            "target_size": len(nodes) if stopped else size,
            "zones": zones,
            "spot": is_spot,
            "pool": CloudPool(kind="AKS node pool", name=pool.name, paused=stopped, fault=fault or ""),
            **({"resize_error": "the node pool is stopped"} if stopped else {}),
            **group_options(_tagged(pool, "autoscaling-options")),
        },
        assumed=Node(name="", labels=seen_labels, taints=seen_taints, capacity=disk | declared),
        real=Node(
            name="",
            labels=os_sku | labels,
            taints=taints,
            capacity=devices | disk | ({"pods": pool.max_pods} if pool.max_pods else {}),
        ),
    )
