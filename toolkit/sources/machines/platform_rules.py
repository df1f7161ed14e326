"""What each platform keeps back on a node, and how many pods it allows, as the platforms publish it."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from toolkit.model.catalog import Machine
from toolkit.model.cluster import Cluster
from toolkit.model.quantity import GIB, MIB
from toolkit.sources.machines.type_names import GCP_SHARED_CORE_GIB

DEFAULT_MAX_PODS = 110
EVICTION_THRESHOLD = 100 * MIB
_AWS_BURSTABLE_PODS = {"nano": 4, "micro": 4, "small": 11, "medium": 17, "large": 35}


@dataclass(frozen=True, kw_only=True)
class Rules:
    """Each function but `kernel` and `disk` takes the machine. Amounts are millicores and bytes."""

    title: str = ""
    cpu: Callable[[Machine], float] = lambda machine: 0
    memory: Callable[[Machine], float] = lambda machine: 0
    max_pods: Callable[[Machine], int] = lambda machine: DEFAULT_MAX_PODS
    kernel: Callable[[int], float] = lambda memory: memory * 0.0174 + 80 * MIB
    """How far a node's memory capacity is below the size that the cloud advertises."""
    disk: Callable[[int], float] = lambda disk: disk * 0.87
    """The allocatable ephemeral storage on a boot disk of this size."""


def _tiered(amount: float, *tiers: tuple[float, float]) -> float:
    """Each tier is the amount at which it ends, and the share that it takes."""
    starts = (0, *(end for end, _ in tiers))
    return sum(max(0, min(amount, end) - start) * share for start, (end, share) in zip(starts, tiers, strict=False))


def _tiered_cpu(machine: Machine) -> float:
    return _tiered(machine.cpu_milli, (1000, 0.06), (2000, 0.01), (4000, 0.005), (inf, 0.0025))


def _eks_max_pods(machine: Machine) -> int:
    """The VPC CNI gives each pod an address of a network interface. These are the usual limits for a size."""
    if machine.max_pods:
        return machine.max_pods
    family, _, size = machine.name.partition(".")
    if family.startswith("t") and size in _AWS_BURSTABLE_PODS:
        return _AWS_BURSTABLE_PODS[size]
    tiers = ((16, 29), (64, 58), (inf, 234)) if family == "g4dn" else ((1, 8), (2, 29), (8, 58), (48, 234), (inf, 737))
    return next(pods for cpus, pods in tiers if machine.cpu_milli <= cpus * 1000)


def _gke_memory(machine: Machine) -> float:
    tiers = ((4, 0.25), (8, 0.2), (16, 0.1), (128, 0.06), (inf, 0.02))
    return max(255 * MIB, _tiered(machine.memory_bytes / GIB, *tiers) * GIB) + EVICTION_THRESHOLD


def _aks_memory(machine: Machine) -> float:
    for_pods = (20 * (machine.max_pods or DEFAULT_MAX_PODS) + 50) * MIB
    return min(for_pods, machine.memory_bytes / 4) + EVICTION_THRESHOLD


def _doks_memory(machine: Machine) -> float:
    from providers.digitalocean.templates import memory_for_pods

    return machine.memory_bytes - memory_for_pods(machine.memory_bytes)


_RULES = {
    "EKS": Rules(
        title="EKS",
        cpu=_tiered_cpu,
        memory=lambda machine: (11 * _eks_max_pods(machine) + 255) * MIB + EVICTION_THRESHOLD,
        max_pods=_eks_max_pods,
        kernel=lambda memory: memory * 0.03 + 200 * MIB,
        disk=lambda disk: disk * 0.9 - GIB,
    ),
    "GKE": Rules(
        title="GKE",
        cpu=lambda machine: 1060 if machine.name in GCP_SHARED_CORE_GIB else _tiered_cpu(machine),
        memory=_gke_memory,
        disk=lambda disk: (disk * 0.985 - 4.25 * GIB) * 0.9 - min(disk / 2, disk * 0.35 + 6 * GIB, 100 * GIB),
    ),
    "AKS": Rules(
        title="AKS",
        cpu=lambda machine: _tiered(machine.cpu_milli, (1000, 0.06), (2000, 0.04), (4000, 0.02), (inf, 0.01)),
        memory=_aks_memory,
    ),
    "OpenShift": Rules(
        title="OpenShift",
        cpu=lambda machine: 500,
        memory=lambda machine: GIB + EVICTION_THRESHOLD,
        max_pods=lambda machine: 250,
    ),
    "digitalocean": Rules(title="DOKS", cpu=lambda machine: 100, memory=_doks_memory, kernel=lambda memory: 0),
}


def rules_of(cluster: Cluster) -> Rules:
    """An unknown platform reserves nothing, so that the cluster's own nodes decide."""
    return _RULES.get(cluster.hosting.service if cluster.hosting else cluster.platform or "", Rules())
