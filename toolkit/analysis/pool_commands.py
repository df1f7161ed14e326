"""The platform's own command that creates a pool like another. Nothing here is run."""

import json
import re
import shlex
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from toolkit.analysis.commands import comment, where
from toolkit.model.catalog import GKE_GPU_LABEL
from toolkit.model.cluster import Cluster
from toolkit.model.nodes import Node, NodeGroup
from toolkit.model.platform_labels import is_platform_label
from toolkit.model.quantity import NVIDIA_GPU
from toolkit.model.selectors import ARCH, OS, Taint

_TOOLS = {"EKS managed node group": "aws", "eksctl node group": "aws", "GKE node pool": "gcloud", "AKS node pool": "az"}
_EKS_EFFECTS = {"NoSchedule": "NO_SCHEDULE", "NoExecute": "NO_EXECUTE", "PreferNoSchedule": "PREFER_NO_SCHEDULE"}


class NewPool(NamedTuple):
    name: str
    like: NodeGroup
    node: Node
    """With no machine type, if no known one will do."""
    zones: tuple[str, ...]
    needs: str
    """The size and architecture of such a machine type, in words."""


def _tool(cluster: Cluster, like: NodeGroup) -> str | None:
    on_eks = cluster.hosting and cluster.hosting.service == "EKS"
    return _TOOLS.get(like.pool.kind if like.pool else "", "aws" if on_eks else None)


def free_name(cluster: Cluster, like: NodeGroup, node: Node, suffix: str) -> str:
    """One that no group has, and that the platform allows."""
    tool, taken = _tool(cluster, like), {name for group in cluster.groups for name in (group.id, group.name)}
    dash, most = ("", 6 if node.labels.get(OS) == "windows" else 12) if tool == "az" else ("-", 40)

    def named(number: int) -> str:
        end = f"{dash}{suffix}" + f"{dash}{number}" * (number > 1)
        if not tool:
            return like.name + end
        end = re.sub(f"[^a-z0-9{dash}]", dash, end)[1 - most :]
        return re.sub(f"[^A-Za-z0-9{dash}]", dash, like.name)[: most - len(end)] + end

    return next(name for number in count(1) if (name := named(number)) not in taken)


def create_pool(cluster: Cluster, pool: NewPool, size: int) -> str | None:
    """None where we know no such command."""
    if not (tool := _tool(cluster, pool.like)):
        return None
    known = pool.node.machine_type
    machine = shlex.quote(known) if known else '"$MACHINE_TYPE"'
    words = {"aws": _eks, "gcloud": _gke, "az": _aks}[tool](cluster, pool, machine, size)
    notes = [] if known else [f"MACHINE_TYPE needs {pool.needs}."]
    if tool == "aws":
        notes += [f"SUBNETS are in {' and '.join(pool.zones)}."] if pool.zones else []
    notes.append(f"Copy other settings, such as the disk and the network, from {pool.like.name}.")
    return f"{' '.join(words)}  {comment(' '.join(notes))}"


def _labels(node: Node) -> dict[str, str]:
    return {key: value for key, value in node.labels.items() if not is_platform_label(key)}


def _taints(node: Node) -> list[Taint]:
    """The platform adds its own."""
    return [taint for taint in node.taints if taint.key == NVIDIA_GPU or not is_platform_label(taint.key)]


def _option(name: str, *values: str) -> list[str]:
    return [f"--{name} {shlex.join(values)}"] if any(values) else []


def _taints_option(node: Node) -> list[str]:
    return _option("node-taints", ",".join(f"{each.key}={each.value}:{each.effect}" for each in _taints(node)))


def _aks(cluster: Cluster, pool: NewPool, machine: str, size: int) -> Iterator[str]:
    yield f"az aks nodepool add {where(cluster, 'az', '--cluster-name')} --name {shlex.quote(pool.name)}"
    yield f"--node-vm-size {machine} --enable-cluster-autoscaler --node-count 0 --min-count 0 --max-count {size}"
    yield from _option("zones", *(zone.rpartition("-")[2] for zone in pool.zones if "-" in zone))
    yield from _option("labels", *map("=".join, _labels(pool.node).items()))
    yield from _taints_option(pool.node)
    yield from ["--priority Spot"] * pool.like.spot
    yield from ["--os-type Windows"] * (pool.node.labels.get(OS) == "windows")


def _gke(cluster: Cluster, pool: NewPool, machine: str, size: int) -> Iterator[str]:
    node = pool.node
    yield f"gcloud container node-pools create {shlex.quote(pool.name)} {where(cluster, 'gcloud')}"
    yield f"--machine-type {machine} --enable-autoscaling --num-nodes 0 --min-nodes 0 --max-nodes {size}"
    yield from _option("node-locations", ",".join(pool.zones))
    yield from _option("node-labels", ",".join(map("=".join, _labels(node).items())))
    yield from _taints_option(node)
    if gpus := node.capacity.get(NVIDIA_GPU):
        model = shlex.quote(node.labels[GKE_GPU_LABEL]) if GKE_GPU_LABEL in node.labels else '"$GPU_TYPE"'
        yield f"--accelerator type={model},count={gpus}"
    yield from ["--spot"] * pool.like.spot
    yield from ["--image-type WINDOWS_LTSC_CONTAINERD"] * (node.labels.get(OS) == "windows")


def _eks(cluster: Cluster, pool: NewPool, machine: str, size: int) -> Iterator[str]:
    node, name = pool.node, shlex.quote(pool.name)
    yield f"aws eks create-nodegroup {where(cluster, 'aws', '--cluster-name')} --nodegroup-name {name}"
    yield f"--instance-types {machine} --scaling-config minSize=0,maxSize={size},desiredSize=0"
    yield '--subnets $SUBNETS --node-role "$NODE_ROLE"'
    if node.labels.get(OS) == "windows":
        yield "--ami-type WINDOWS_CORE_2022_x86_64"
    else:
        arch = "ARM_64" if node.labels.get(ARCH) == "arm64" else "x86_64"
        yield f"--ami-type AL2023_{arch}_{'NVIDIA' if node.capacity.get(NVIDIA_GPU) else 'STANDARD'}"
    taints = [{"key": t.key, "value": t.value, "effect": _EKS_EFFECTS.get(t.effect, t.effect)} for t in _taints(node)]
    for name, value in (("labels", _labels(node)), ("taints", taints)):
        yield from _option(name, json.dumps(value, separators=(",", ":")) if value else "")
    yield from ["--capacity-type SPOT"] * pool.like.spot
