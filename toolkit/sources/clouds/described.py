"""What every cloud's description comes down to."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from toolkit.common.duration import parse_duration
from toolkit.errors import InputError
from toolkit.model.catalog import Machine
from toolkit.model.cluster import Hosting
from toolkit.model.nodes import Node
from toolkit.model.quantity import parse_amount
from toolkit.model.selectors import Taint
from toolkit.sources.machines.reservation import Reservation
from toolkit.sources.node_groups.templates import read_taint

Scalar = str | bool | int | float | None
"""YAML that people write leaves `true` and `8` without quotes."""
_EFFECTS = {"NO_SCHEDULE": "NoSchedule", "NO_EXECUTE": "NoExecute", "PREFER_NO_SCHEDULE": "PreferNoSchedule"}
_OPTIONS = {
    "scaledownutilizationthreshold": ("scale_down_utilization_threshold", float),
    "scaledowngpuutilizationthreshold": ("scale_down_gpu_utilization_threshold", float),
    "scaledownunneededtime": ("scale_down_unneeded_time", parse_duration),
    "scaledownunreadytime": ("scale_down_unready_time", parse_duration),
    "ignoredaemonsetsutilization": ("ignore_daemonsets_utilization", lambda text: text.lower() in ("true", "t", "1")),
}


@dataclass(frozen=True, kw_only=True)
class DescribedGroup:
    id: str
    """The autoscaler's. Where the description does not give it, `values` has `id_assumed`."""
    nodes: list[Node]
    values: dict[str, Any]
    """By the names of the fields of `NodeGroup` and of its options."""
    assumed: Node | None
    """What the autoscaler builds its template from. Its machine type fills in the sizes that it leaves out."""
    real: Node | None = None
    """What boots, as far as the description shows. The platform's reservation is still to be taken off."""
    reserves: bool = False
    """The autoscaler takes the reservation off its template too."""
    reservation: Reservation = field(default_factory=Reservation)
    notes: tuple[str, ...] = ()
    lacks: str = ""
    """As `Template.lacks`."""


@dataclass(kw_only=True)
class Description:
    groups: list[DescribedGroup] = field(default_factory=list)
    lists_all: bool = False
    """It shows empty groups too."""
    hosting: Hosting | None = None
    platform: str | None = None
    flags: list[str] = field(default_factory=list)
    """Of a managed autoscaler."""
    machines: list[Machine] = field(default_factory=list)
    other_provisioners: tuple[str, ...] = ()
    warnings: list[str] = field(default_factory=list)


def as_text(value: Scalar) -> str:
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)


def texts(values: Mapping[str, Scalar] | None) -> dict[str, str]:
    return {key: as_text(value) for key, value in (values or {}).items()}


def pairs(text: str) -> dict[str, str]:
    """From `a=b,c=d`."""
    parts = (each.strip().partition("=") for each in text.split(","))
    return {key: value for key, equals, value in parts if key and equals}


def with_prefix(values: Mapping[str, str], prefix: str) -> dict[str, str]:
    """The values whose key has the prefix, by the rest of the key."""
    return {
        key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix) and key != prefix
    }


def taint_of(key: str, value: Scalar, effect: str | None) -> Taint:
    return Taint(key, as_text(value), _EFFECTS.get(effect or "", effect or "NoSchedule"))


def taints_in(written: Iterable[str]) -> tuple[Taint, ...]:
    """The autoscaler skips one that is not `key=value:Effect`, and so do we."""
    found = []
    for text in written:
        with suppress(InputError):
            found.append(read_taint(text.strip()))
    return tuple(taint for taint in found if taint.effect in _EFFECTS.values())


def group_options(given: Mapping[str, str]) -> dict[str, Any]:
    """A group's own scale-down options, by upstream's keys. The autoscaler ignores a value that it cannot read."""
    options: dict[str, Any] = {}
    for key in given.keys() & _OPTIONS.keys():
        name, read = _OPTIONS[key]
        with suppress(InputError, ValueError):
            options[name] = read(given[key])
    return options


def resources_in(quantities: Mapping[str, str]) -> dict[str, int]:
    """The autoscaler skips one that it cannot read."""
    found = {}
    for name, quantity in quantities.items():
        with suppress(InputError):
            found[name] = parse_amount(name, quantity)
    return found


def having(nodes: Iterable[Node], labels: Mapping[str, str]) -> list[Node]:
    return [node for node in nodes if labels.items() <= node.labels.items()]
