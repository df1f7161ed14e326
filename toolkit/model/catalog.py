"""What is known about the cloud's machine types: their sizes and their prices in the cluster's region."""

import re

from msgspec import Struct
from msgspec.structs import replace

from toolkit.model.nodes import Node, PriceSource
from toolkit.model.quantity import NVIDIA_GPU

GKE_GPU_LABEL = "cloud.google.com/gke-accelerator"
GKE_GPU_CLIENTS_LABEL = "cloud.google.com/gke-max-shared-clients-per-gpu"


class Machine(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A machine type as the cloud sells it. A size of 0 is unknown."""

    name: str
    cpu_milli: int = 0
    memory_bytes: int = 0
    gpus: int = 0
    arch: str = ""
    max_pods: int = 0
    """What its network interfaces allow, on AWS."""
    price_per_hour: float | None = None
    spot_price_per_hour: float | None = None

    @property
    def has_size(self) -> bool:
        return bool(self.cpu_milli and self.memory_bytes)

    def price(self, *, spot: bool) -> float | None:
        return self.spot_price_per_hour if spot else self.price_per_hour


class Catalog(Struct, frozen=True, kw_only=True, omit_defaults=True):
    machines: dict[str, Machine] = {}
    """By name in lower case, as Azure's tools spell a name in several ways."""
    gpus: dict[str, Machine] = {}
    """The prices of one GPU by `gpu_key`, where the cloud bills GPUs apart from machines."""
    source: PriceSource | None = None
    """None if it holds only sizes."""
    typed: dict[str, Machine] = {}
    """The prices that the user typed for machine types, with their GPUs. They win."""

    def get(self, machine_type: str | None) -> Machine | None:
        return self.machines.get((machine_type or "").lower())

    def price_of(self, node: Node, *, spot: bool, machine_type: str | None = None) -> float | None:
        """Of one such node for an hour, with its GPUs. None if any part has no price."""
        name = machine_type or node.machine_type or ""
        if name in self.typed and (typed := self.typed[name].price(spot=spot)) is not None:
            return typed
        machine = self.get(name)
        price = machine.price(spot=spot) if machine else None
        if machine is None or price is None:
            return None
        if machine.gpus or GKE_GPU_LABEL not in node.labels or not self.gpus:
            return price
        gpu = self.gpus.get(gpu_key(node.labels[GKE_GPU_LABEL]))
        each = gpu.price(spot=spot) if gpu else None
        clients = node.labels.get(GKE_GPU_CLIENTS_LABEL, "")
        number = node.capacity.get(NVIDIA_GPU, 0) / max(1, int(clients) if clients.isdecimal() else 1)
        return price + each * number if each is not None and number else None

    def without_prices(self) -> "Catalog":
        unpriced = {"price_per_hour": None, "spot_price_per_hour": None}
        return Catalog(machines={key: replace(each, **unpriced) for key, each in self.machines.items()})


def gpu_key(model: str) -> str:
    """The same for GKE's `nvidia-tesla-t4` and a catalogue's `T4`. Only the A100 is sold in two memory sizes."""
    key = re.sub(r"^nvidia-(tesla-)?", "", model.lower())
    return key if key.startswith("a100") else re.sub(r"-\d+gb$", "", key)
