"""The fields of a workload that decide its pods, beyond those that a running pod is read for."""

import hashlib

from msgspec import field
from msgspec.structs import replace

from toolkit.model.shape import HostPort
from toolkit.model.workloads import Container, Workload
from toolkit.sources.kube import raw
from toolkit.sources.kube.shapes import millis
from toolkit.sources.kube.storage import RawClaim


class Resources(raw.Resources):
    limits: raw.Quantities = None


class Port(raw.Port):
    container_port: raw.Int32 | None = None


class WireContainer(raw.Container):
    image: str | None = None
    resources: Resources | None = None
    ports: list[Port] | None = None  # type: ignore[assignment]


class Ephemeral(raw.VolumeSource):
    volume_claim_template: RawClaim | None = None


class Volume(raw.Volume):
    ephemeral: Ephemeral | None = None


class PodSpec(raw.PodSpec):
    containers: list[WireContainer] | None = None  # type: ignore[assignment]
    init_containers: list[WireContainer] | None = None  # type: ignore[assignment]
    volumes: list[Volume] | None = None  # type: ignore[assignment]
    resources: Resources | None = None
    active_deadline_seconds: int | None = None
    restart_policy: str | None = None
    runtime_class_name: str | None = None
    scheduling_gates: list[raw.Wire] | None = None

    @property
    def all_containers(self) -> list[WireContainer]:
        return [*(self.init_containers or ()), *(self.containers or ())]


class Template(raw.Wire):
    """Also a Pod."""

    metadata: raw.Metadata | None = None
    spec: PodSpec | None = None


class Ordinals(raw.Wire):
    start: raw.Count | None = None


class ControllerSpec(raw.Wire):
    """The fields of all the controllers, as none clash."""

    template: Template | None = None
    selector: raw.LabelSelector | None = None
    paused: bool | None = None
    replicas: raw.Count | None = None
    ordinals: Ordinals | None = None
    volume_claim_templates: list[RawClaim] | None = None
    parallelism: raw.Count | None = None
    completions: raw.Count | None = None
    completion_mode: str | None = None
    suspend: bool | None = None
    job_template: "Controller | None" = None


class Controller(raw.Object):
    spec: ControllerSpec = field(default_factory=ControllerSpec)


def quantities(given: raw.Quantities, where: str) -> dict[str, str]:
    """Checks the quantities, and returns them as written."""
    millis(given, where)
    return {name: str(quantity or 0) for name, quantity in sorted(given.items())} if given else {}


def to_containers(init: list[WireContainer] | None, regular: list[WireContainer] | None) -> tuple[Container, ...]:
    def converted(wire: WireContainer, where: str, init: bool) -> Container:
        resources, ports = wire.resources or Resources(), wire.ports or ()
        return Container(
            name=wire.name or "",
            image_hash=hashlib.sha256(wire.image.encode()).hexdigest()[:16] if wire.image else "",
            init=init,
            restarts=init and wire.restart_policy == "Always",
            requests=quantities(resources.requests, f"{where}.resources.requests"),
            limits=quantities(resources.limits, f"{where}.resources.limits"),
            host_ports=tuple(
                HostPort(port.host_port, port.protocol or "TCP", port.host_ip or "0.0.0.0")
                for port in ports
                if port.host_port
            ),
        )

    return (
        *(converted(wire, f"spec.initContainers[{i}]", True) for i, wire in enumerate(init or ())),
        *(converted(wire, f"spec.containers[{i}]", False) for i, wire in enumerate(regular or ())),
    )


def with_pod(workload: Workload, spec: PodSpec) -> Workload:
    """With what quotas count of this pod."""
    return replace(
        workload,
        containers=to_containers(spec.init_containers, spec.containers),
        has_deadline=spec.active_deadline_seconds is not None,
        pod_limits=quantities(spec.resources and spec.resources.limits, "spec.resources.limits"),
        overhead=quantities(spec.overhead, "spec.overhead"),
    )


def from_container(container: Container) -> WireContainer:
    return WireContainer(
        name=container.name,
        restart_policy="Always" if container.restarts else None,
        resources=Resources(requests={**container.requests}, limits={**container.limits}),
        ports=[Port(host_port=port.port, protocol=port.protocol, host_ip=port.ip) for port in container.host_ports],
    )
