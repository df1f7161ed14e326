"""What the API server adds to a new pod, or refuses it for. Quantities are kept as written."""

from msgspec import Struct

from toolkit.model.selectors import Selector, Toleration


class LimitRange(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One entry of a LimitRange, with its own defaults filled in."""

    type: str
    """"Container", "Pod" or "PersistentVolumeClaim"."""
    default: dict[str, str] = {}
    default_request: dict[str, str] = {}
    min: dict[str, str] = {}
    max: dict[str, str] = {}
    max_ratio: dict[str, str] = {}


class PriorityClass(Struct, frozen=True, kw_only=True, omit_defaults=True):
    value: int
    global_default: bool = False
    may_preempt: bool = True


class RuntimeClass(Struct, frozen=True, kw_only=True, omit_defaults=True):
    overhead: dict[str, str] = {}
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class ResourceQuota(Struct, frozen=True, kw_only=True, omit_defaults=True):
    hard: dict[str, str] = {}
    scopes: Selector = ()
    """Keyed by scope name."""
    used: dict[str, str] = {}
    """From its status. The first edit in its namespace turns this into `unseen`."""
    unseen: dict[str, int] = {}
    """What its status counts beyond the snapshot's objects."""


class ContainerPolicy(Struct, frozen=True, kw_only=True, omit_defaults=True):
    controlled: tuple[str, ...] = ("cpu", "memory")
    min: dict[str, str] = {}
    max: dict[str, str] = {}
    keeps_limits: bool = False
    """Otherwise a limit grows in proportion to its request."""


class VerticalPodAutoscaler(Struct, frozen=True, kw_only=True, omit_defaults=True):
    target: str
    """As `namespace/Kind/name`."""
    policies: dict[str, ContainerPolicy] = {}
    """By container. "*" is for the others."""
    recommended: dict[str, dict[str, str]] = {}
    """By container, from its status."""
    evicts: bool = True
    """Otherwise it sizes only the pods that something else creates."""


class Admission(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Each by name, or by `namespace/name`."""

    limit_ranges: dict[str, tuple[LimitRange, ...]] = {}
    priority_classes: dict[str, PriorityClass] = {}
    runtime_classes: dict[str, RuntimeClass] = {}
    quotas: dict[str, ResourceQuota] = {}
    vertical_autoscalers: dict[str, VerticalPodAutoscaler] = {}
    gateway_controllers: dict[str, str] = {}
    """By GatewayClass."""

    def ranges_in(self, namespace: str) -> list[LimitRange]:
        return [each for key, own in self.limit_ranges.items() if key.startswith(f"{namespace}/") for each in own]
