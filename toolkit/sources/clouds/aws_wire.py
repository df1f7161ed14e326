"""The fields of AWS's replies that we read."""

from msgspec import Struct, field

from toolkit.sources.clouds.described import Scalar
from toolkit.sources.kube import raw


class _Pascal(Struct, rename="pascal"):
    pass


class Tag(_Pascal):
    key: str
    value: Scalar = None


class TemplateRef(_Pascal):
    launch_template_id: str | None = None
    launch_template_name: str | None = None
    version: Scalar = None


class _Range(_Pascal):
    min: raw.Count = 0


class Requirements(_Pascal):
    cpus: _Range = field(name="VCpuCount", default_factory=_Range)
    memory: _Range = field(name="MemoryMiB", default_factory=_Range)
    accelerator_count: _Range = field(default_factory=_Range)
    accelerator_manufacturers: tuple[str, ...] = ()


class _Override(_Pascal):
    instance_type: str | None = None
    instance_requirements: Requirements | None = None


class _MixedTemplate(_Pascal):
    launch_template_specification: TemplateRef | None = None
    overrides: tuple[_Override, ...] = ()


class _Distribution(_Pascal):
    on_demand_base_capacity: raw.Count = 0
    on_demand_percentage_above_base_capacity: int = 100


class _MixedPolicy(_Pascal):
    launch_template: _MixedTemplate = field(default_factory=_MixedTemplate)
    instances_distribution: _Distribution = field(default_factory=_Distribution)


class _Instance(_Pascal):
    instance_id: str = ""
    instance_type: str | None = None


class _Process(_Pascal):
    process_name: str = ""


class ScalingGroup(_Pascal):
    auto_scaling_group_name: str
    min_size: raw.Count
    max_size: raw.Count
    desired_capacity: raw.Count
    availability_zones: tuple[str, ...] = ()
    launch_configuration_name: str | None = None
    launch_template: TemplateRef | None = None
    mixed_instances_policy: _MixedPolicy = field(default_factory=_MixedPolicy)
    instances: tuple[_Instance, ...] = ()
    suspended_processes: tuple[_Process, ...] = ()
    tags: tuple[Tag, ...] = ()
    status: str | None = None


class _Volume(_Pascal):
    volume_size: raw.Count | None = None


class _Device(_Pascal):
    ebs: _Volume = field(default_factory=_Volume)


class _Market(_Pascal):
    market_type: str = ""


class Launch(_Pascal):
    """A launch template's data, or a launch configuration."""

    launch_configuration_name: str | None = None
    instance_type: str | None = None
    instance_requirements: Requirements | None = None
    user_data: str | None = None
    block_device_mappings: tuple[_Device, ...] = ()
    instance_market_options: _Market = field(default_factory=_Market)
    spot_price: Scalar = None


class TemplateVersion(_Pascal):
    launch_template_data: Launch
    launch_template_id: str | None = None
    launch_template_name: str | None = None
    version_number: int = 1
    default_version: bool = False


class _Cpus(_Pascal):
    number: raw.Count = field(name="DefaultVCpus", default=0)


class _Memory(_Pascal):
    mib: raw.Count = field(name="SizeInMiB", default=0)


class _Gpu(_Pascal):
    count: raw.Count = 0
    manufacturer: str = ""


class _Gpus(_Pascal):
    gpus: tuple[_Gpu, ...] = ()


class _Processor(_Pascal):
    supported_architectures: tuple[str, ...] = ()


class _Card(_Pascal):
    maximum_network_interfaces: raw.Count = 0


class _Network(_Card):
    addresses: raw.Count = field(name="Ipv4AddressesPerInterface", default=0)
    network_cards: tuple[_Card, ...] = ()


class InstanceType(_Pascal):
    instance_type: str
    cpus: _Cpus = field(name="VCpuInfo", default_factory=_Cpus)
    memory_info: _Memory = field(default_factory=_Memory)
    gpu_info: _Gpus = field(default_factory=_Gpus)
    processor_info: _Processor = field(default_factory=_Processor)
    network_info: _Network = field(default_factory=_Network)


class NodeTaint(raw.Wire):
    key: str
    value: Scalar = None
    effect: str | None = None


class _Scaling(raw.Wire):
    min_size: raw.Count = 0
    max_size: raw.Count = 0
    desired_size: raw.Count = 0


class _Named(raw.Wire):
    name: str = ""


class _Resources(raw.Wire):
    auto_scaling_groups: tuple[_Named, ...] = ()


class _Issue(raw.Wire):
    code: str = ""


class _Health(raw.Wire):
    issues: tuple[_Issue, ...] | None = None


class ManagedGroup(raw.Wire):
    nodegroup_name: str
    scaling_config: _Scaling
    cluster_name: str = ""
    nodegroup_arn: str = ""
    capacity_type: str = "ON_DEMAND"
    ami_type: str = ""
    instance_types: tuple[str, ...] | None = None
    disk_size: raw.Count | None = None
    labels: dict[str, Scalar] | None = None
    taints: tuple[NodeTaint, ...] | None = None
    tags: dict[str, Scalar] | None = None
    resources: _Resources | None = None
    launch_template: _Named | None = None
    status: str | None = None
    health: _Health | None = None
