"""What a group's own kubelet settings keep back, in place of the platform's rule."""

from collections.abc import Mapping
from typing import NamedTuple

from toolkit.errors import InputError
from toolkit.model.quantity import parse_amount
from toolkit.sources.machines.platform_rules import EVICTION_THRESHOLD


class Reservation(NamedTuple):
    """Quantities as they were written."""

    kube: Mapping[str, str] = {}
    system: Mapping[str, str] = {}
    memory_eviction: str = ""

    def of(self, resource: str, capacity: int, usual: float) -> int | None:
        """None if it leaves the resource to the platform, which reserves `usual` with its eviction threshold."""
        eviction = self.memory_eviction if resource == "memory" else ""
        if not (resource in self.kube or resource in self.system or eviction):
            return None
        threshold = EVICTION_THRESHOLD if resource == "memory" else 0
        kube = parse_amount(resource, self.kube[resource]) if resource in self.kube else max(0, usual - threshold)
        if eviction.endswith("%"):
            threshold = capacity * parse_amount("cpu", eviction[:-1]) // 100_000
        elif eviction:
            threshold = parse_amount(resource, eviction)
        return round(kube + parse_amount(resource, self.system.get(resource, 0)) + threshold)

    @property
    def is_readable(self) -> bool:
        try:
            for resource in ("cpu", "memory"):
                self.of(resource, 0, 0)
        except InputError:
            return False
        return True
