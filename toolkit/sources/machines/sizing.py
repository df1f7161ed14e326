"""From a machine's size to the node that it makes in this cluster: capacity, allocatable and pod limit."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from toolkit.common.text import did_you_mean, listed
from toolkit.errors import InputError
from toolkit.model.catalog import GKE_GPU_LABEL, Machine
from toolkit.model.cluster import Cluster
from toolkit.model.nodes import Node
from toolkit.model.quantity import GIB, MIB, NVIDIA_GPU, to_readable
from toolkit.model.selectors import ARCH, OS
from toolkit.sources.machines.platform_rules import rules_of
from toolkit.sources.machines.reservation import Reservation
from toolkit.sources.machines.type_names import arch_of, gcp_gpu_of, machine_from_name

STORAGE = "ephemeral-storage"
# A node reports less memory than its machine is sold with, as the kernel keeps some.
_LEAST_REPORTED_SHARE = 0.92


class Sized(NamedTuple):
    node: Node
    notes: tuple[str, ...] = ()


def is_same_size(capacity: Mapping[str, int], other: Mapping[str, int]) -> bool:
    """Whether both could be one machine type, the one as it is sold and the other as a node reports it."""
    low, high = sorted((capacity.get("memory", 0), other.get("memory", 0)))
    gpus = {name for name in (*capacity, *other) if "gpu" in name}
    return low >= high * _LEAST_REPORTED_SHARE and all(capacity.get(n, 0) == other.get(n, 0) for n in ("cpu", *gpus))


def _huge_pages(node: Node) -> int:
    return sum(size for name, size in node.capacity.items() if name.startswith("hugepages-"))


class Sizer:
    """Knows one cluster's machine types, its platform's rules and what its nodes show."""

    def __init__(self, cluster: Cluster) -> None:
        self.catalog, self.rules = cluster.catalog, rules_of(cluster)
        usable = [
            node
            for node in sorted(cluster.nodes, key=lambda node: node.ready)
            if node.managed_by != "Fargate" and node.capacity.get("cpu") and node.capacity.get("memory")
        ]
        # One node of each size, and a Linux one that is the autoscaler's where there is a choice.
        usable.sort(key=lambda node: (node.labels.get(OS) != "windows", not node.managed_by))
        sizes = {(node.machine_type, node.capacity["cpu"], node.capacity["memory"] >> 26): node for node in usable}
        self._nodes = list(sizes.values())

    def machine(self, name: str | None) -> Machine | None:
        """From the catalogue, else the type's name, else a running node of that type."""
        if not name:
            return None
        known = self.catalog.get(name)
        machine = known if known and known.has_size else machine_from_name(name)
        if machine is None and (node := next((each for each in self._nodes if each.machine_type == name), None)):
            capacity, arch = node.capacity, node.labels.get(ARCH, "")
            gpus = 0 if GKE_GPU_LABEL in node.labels else capacity.get(NVIDIA_GPU, 0)
            machine = Machine(
                name=name, cpu_milli=capacity["cpu"], memory_bytes=capacity["memory"], gpus=gpus, arch=arch
            )
        if machine is None:
            return None
        attached, named = gcp_gpu_of(name), machine_from_name(name)
        # A catalogue need not have a column for GPUs.
        gpus = attached[1] if attached else machine.gpus or (named.gpus if named else 0)
        return replace(machine, arch=machine.arch or arch_of(name), gpus=gpus)

    def with_machine(self, node: Node) -> Node:
        """Fills in the capacity and labels that follow from its machine type. What it states stays."""
        if (machine := self.machine(node.machine_type)) is None:
            return node
        capacity = {"cpu": machine.cpu_milli, "memory": machine.memory_bytes}
        capacity |= {NVIDIA_GPU: machine.gpus} if machine.gpus else {}
        attached = gcp_gpu_of(machine.name)
        labels = {ARCH: machine.arch} | ({GKE_GPU_LABEL: attached[0]} if attached else {})
        return replace(node, capacity=capacity | node.capacity, labels=labels | node.labels)

    def sized(self, node: Node, like: Node | None = None) -> Sized:
        """Completes a node that has a machine type or a size. `like` is preferred among nodes of the same size."""
        if {"cpu", "memory", "pods"} <= node.allocatable.keys() & node.capacity.keys():
            return Sized(node)
        if not {"cpu", "memory"} <= node.capacity.keys():
            node = self.with_machine(node)
        if not {"cpu", "memory"} <= node.capacity.keys():
            hint = did_you_mean(node.machine_type or "", [each.name for each in self.catalog.machines.values()])
            raise InputError(
                f"the size of machine type {node.machine_type} is unknown.{hint} "
                "Give its cpu and memory, or a machine catalogue that lists it."
            )
        twin = self._same_size(node, like)
        capacity = {"pods": self._max_pods(node, twin)} | node.capacity
        unstated = [name for name in ("cpu", "memory", STORAGE) if name in capacity and name not in node.allocatable]
        estimates = {name: self._allocatable(name, replace(node, capacity=capacity), twin) for name in unstated}
        node = replace(
            node,
            labels=dict(sorted(node.labels.items())),
            capacity=dict(sorted(capacity.items())),
            allocatable=dict(sorted((capacity | estimates | node.allocatable).items())),
        )
        return Sized(node, self._notes(node, unstated, twin))

    def reserving(self, node: Node, reservation: Reservation) -> Sized:
        """As `sized`, for a node whose kubelet has settings of its own, or which has huge pages."""
        usual, twin = self.sized(node), self._same_size(node, None)
        own = {}
        for name, rule in (("cpu", self.rules.cpu), ("memory", self.rules.memory)):
            size = node.capacity[name]
            if name == "memory":
                size = twin.capacity[name] if twin else size - round(self.rules.kernel(size) / MIB) * MIB
            if (reserved := reservation.of(name, size, rule(self._as_machine(usual.node)))) is not None:
                own[name] = max(0, size - reserved)
        if huge := _huge_pages(node) - (_huge_pages(twin) if twin else 0):
            own.setdefault("memory", max(0, usual.node.allocatable["memory"] - huge))
        if not own:
            return usual
        sized = self.sized(replace(node, allocatable=own))
        amounts = listed(f"{to_readable(name, amount)} {name}" for name, amount in own.items())
        return Sized(sized.node, (*sized.notes, f"its own node settings leave about {amounts} allocatable."))

    def _same_size(self, node: Node, like: Node | None) -> Node | None:
        cpu, memory = node.capacity["cpu"], node.capacity["memory"]
        candidates = [
            each
            for each in (*filter(None, [like]), *reversed(self._nodes))
            if each.capacity.get("cpu") == cpu
            and memory * _LEAST_REPORTED_SHARE <= each.capacity.get("memory", 0) <= memory
        ]
        return max(candidates, key=lambda each: node.machine_type in (None, each.machine_type), default=None)

    def _as_machine(self, node: Node) -> Machine:
        """On AWS the network interfaces set the reservation, whatever the pod limit is. Elsewhere the limit does."""
        known = self.catalog.get(node.machine_type)
        max_pods = (known.max_pods if known else 0) if self.rules.title == "EKS" else node.capacity.get("pods", 0)
        cpu, memory = node.capacity["cpu"], node.capacity["memory"]
        return Machine(name=node.machine_type or "", cpu_milli=cpu, memory_bytes=memory, max_pods=max_pods)

    def _max_pods(self, node: Node, twin: Node | None) -> int:
        if twin and twin.capacity.get("pods") and node.machine_type in (None, twin.machine_type):
            return twin.capacity["pods"]
        # Where all nodes have one limit that is not the platform's, the cluster sets its own.
        limits = {each.capacity.get("pods", 0) for each in self._nodes}
        usual = {self.rules.max_pods(self._as_machine(each)) for each in self._nodes}
        if len(limits) == 1 and limits != usual and all(limits):
            return limits.pop()
        return self.rules.max_pods(self._as_machine(node))

    def _allocatable(self, resource: str, node: Node, twin: Node | None) -> int:
        size = node.capacity[resource]
        if resource == STORAGE:
            if self.rules.title:
                return max(0, int(self.rules.disk(size)))
            known = [each for each in self._nodes if each.capacity.get(STORAGE)]
            return int(size * min((n.allocatable.get(STORAGE, 0) / n.capacity[STORAGE] for n in known), default=1))
        if twin and resource in twin.allocatable:
            return twin.allocatable[resource]
        rule = self.rules.cpu if resource == "cpu" else self.rules.memory
        # The platform's rule, corrected by how far this cluster's nodes are from that rule.
        points = sorted(
            (n.capacity[resource], n.capacity[resource] - n.allocatable.get(resource, 0) - rule(self._as_machine(n)))
            for n in self._nodes
        )
        correction = float(np.interp(size, [x for x, _ in points], [y for _, y in points])) if points else 0
        reserved = max(0, rule(self._as_machine(node)) + correction)
        if resource == "cpu":
            return max(size // 4, size - round(reserved))
        reserved += self.rules.kernel(size) if self._is_advertised(size) else 0
        return max(size // 4, size - round(reserved / MIB) * MIB)

    def _is_advertised(self, memory: int) -> bool:
        """A round size is the one that the cloud sells. An odd one was copied from a node, after the kernel's share."""
        is_round = memory % (GIB if memory > 16 * GIB else GIB // 4) == 0
        return is_round and (any(n.capacity["memory"] % GIB for n in self._nodes) or (not self._nodes and self._known))

    @property
    def _known(self) -> bool:
        return bool(self.rules.title)

    def _notes(self, node: Node, estimated: list[str], twin: Node | None) -> tuple[str, ...]:
        if not {"cpu", "memory"} & set(estimated):
            return ()
        if not (self._nodes or twin or self._known):
            return (
                "the whole size counts as allocatable, as nothing shows what a node reserves here. "
                "Give allocatable in its template where a tight fit matters.",
            )
        reduced = [name for name in estimated if node.allocatable[name] != node.capacity[name]]
        if not reduced:
            return ()
        amounts = listed(
            f"{to_readable(name, node.allocatable[name])} of {to_readable(name, node.capacity[name])} {name}"
            for name in reduced
        )
        sources = [f"{self.rules.title}'s reservation"] if self._known else []
        sources += ["what this cluster's nodes reserve"] if self._nodes else []
        basis = "as on this cluster's nodes of that size" if twin else f"from {listed(sources)}"
        return (f"allocatable is estimated at {amounts}, {basis}. To overrule that, give allocatable in its template.",)
