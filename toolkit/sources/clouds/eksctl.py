"""An eksctl `ClusterConfig`. It says what was asked for, so the nodes of the dump give each group's size."""

from typing import Any

from msgspec import field

from toolkit.model.autoscaler.platforms import AWS_TEMPLATE_TAG
from toolkit.model.autoscaler.settings import Settings
from toolkit.model.cluster import Cluster, Hosting
from toolkit.model.nodes import CloudPool, Node
from toolkit.model.quantity import GIB
from toolkit.model.selectors import INSTANCE_TYPE, OS, Taint
from toolkit.sources.clouds.aws import (
    EKSCTL_LABEL,
    ENABLED_TAG,
    LACKS_GROUP,
    MANAGED_LABEL,
    is_discovered,
    only_in_tags,
    place_labels,
    spot_values,
    tagged_node,
)
from toolkit.sources.clouds.aws_wire import NodeTaint
from toolkit.sources.clouds.described import (
    DescribedGroup,
    Description,
    Scalar,
    as_text,
    group_options,
    having,
    taint_of,
    taints_in,
    texts,
    with_prefix,
)
from toolkit.sources.clouds.user_data import KubeletConfig, node_configs, read_kubelet
from toolkit.sources.kube import raw
from toolkit.sources.machines.sizing import STORAGE

_DEFAULT_TYPE, _DEFAULT_NODES, _DEFAULT_DISK_GIB = "m5.large", 2, 80


class _Distribution(raw.Wire):
    instance_types: tuple[str, ...] = ()
    on_demand_base_capacity: raw.Count = 0
    on_demand_percentage_above_base_capacity: int = 100


class _Iam(raw.Wire):
    with_addon_policies: dict[str, Scalar] = field(default_factory=dict)


class _Group(raw.Wire):
    name: Scalar
    instance_type: str | None = None
    instance_types: tuple[str, ...] = ()
    instances_distribution: _Distribution = field(default_factory=_Distribution)
    instance_selector: dict[str, Any] | None = None
    launch_template: dict[str, Any] | None = None
    ami_family: str = ""
    min_size: raw.Count | None = None
    max_size: raw.Count | None = None
    desired_capacity: raw.Count | None = None
    availability_zones: tuple[str, ...] = ()
    local_zones: tuple[str, ...] = ()
    subnets: tuple[str, ...] = ()
    iam: _Iam = field(default_factory=_Iam)
    volume_size: raw.Count = _DEFAULT_DISK_GIB
    max_pods_per_node: raw.Count | None = None
    spot: bool = False
    labels: dict[str, Scalar] | None = None
    taints: list[NodeTaint] | dict[str, Scalar] | None = None
    tags: dict[str, Scalar] | None = None
    kubelet_extra_config: KubeletConfig | None = None
    override_bootstrap_command: str | None = None
    propagate_tags: bool = field(name="propagateASGTags", default=False)


class _Metadata(raw.Wire):
    name: Scalar = None
    region: str = ""
    tags: dict[str, Scalar] | None = None


class ClusterConfig(raw.Wire):
    metadata: _Metadata
    availability_zones: tuple[str, ...] = ()
    node_groups: tuple[_Group, ...] | None = None
    managed_node_groups: tuple[_Group, ...] | None = None


def describe_eksctl(config: ClusterConfig, cluster: Cluster, settings: Settings) -> Description:
    groups = [_described(each, config, cluster, settings, managed=False) for each in config.node_groups or ()]
    groups += [_described(each, config, cluster, settings, managed=True) for each in config.managed_node_groups or ()]
    hosting = Hosting(service="EKS", name=as_text(config.metadata.name), location=config.metadata.region)
    warnings = [
        f"Node group {each.id} lacks the tags that the autoscaler looks for, which iam.withAddonPolicies.autoScaler "
        "adds. It counts as autoscaled only if the autoscaler's status or flags name it. If the tags were added later, "
        "give `aws autoscaling describe-auto-scaling-groups`."
        for each in groups
        if not each.values["autoscaled"] and each.values["max_size"] > each.values["min_size"]
    ]
    return Description(groups=groups, lists_all=True, hosting=hosting, platform="aws", warnings=warnings)


def _tags(group: _Group, config: ClusterConfig, *, managed: bool) -> dict[str, str]:
    """Those that the autoscaler reads. Of a managed group's own tags, it reads only the resources."""
    name, tags = as_text(config.metadata.name), texts(config.metadata.tags) | texts(group.tags)
    if managed and not group.propagate_tags:
        tags = {key: value for key, value in tags.items() if key.startswith(f"{AWS_TEMPLATE_TAG}/resources/")}
    if managed or group.iam.with_addon_policies.get("autoScaler") is True:
        tags |= {ENABLED_TAG: "true", f"k8s.io/cluster-autoscaler/{name}": "owned"}
    return tags | {f"kubernetes.io/cluster/{name}": "owned"}


def _taints(group: _Group) -> tuple[Taint, ...]:
    if isinstance(group.taints, list):
        return tuple(taint_of(each.key, each.value, each.effect) for each in group.taints)
    return taints_in(f"{key}={value if ':' in value else ':' + value}" for key, value in texts(group.taints).items())


def _described(
    group: _Group, config: ClusterConfig, cluster: Cluster, settings: Settings, *, managed: bool
) -> DescribedGroup:
    name, tags = as_text(group.name), _tags(group, config, managed=managed)
    selector = {MANAGED_LABEL if managed else EKSCTL_LABEL: name}
    nodes, types = having(cluster.nodes, selector), group.instance_types or group.instances_distribution.instance_types
    if not (types or group.instance_selector or group.launch_template) or group.instance_type not in (None, "mixed"):
        types = (group.instance_type or _DEFAULT_TYPE,)
    # A subnet's name or id does not give its zone, so only the group's own nodes do.
    seen = sorted({node.zone for node in (nodes if group.subnets else cluster.nodes) if node.zone})
    zones = (
        group.availability_zones or group.local_zones or (() if group.subnets else config.availability_zones) or seen
    )
    mix = group.instances_distribution
    spot = spot_values(
        mix.on_demand_base_capacity, mix.on_demand_percentage_above_base_capacity, len(nodes), all_spot=group.spot
    )
    own = (
        texts(group.labels)
        | selector
        | {EKSCTL_LABEL: name, "alpha.eksctl.io/cluster-name": as_text(config.metadata.name)}
    )
    own |= {"eks.amazonaws.com/capacityType": "SPOT" if spot["spot"] else "ON_DEMAND"} if managed else {}
    tagged = tagged_node(tags)
    labels = {OS: "linux", **place_labels(zones), **({INSTANCE_TYPE: types[0]} if types else {}), **tagged.labels}
    # The autoscaler gets a managed group's labels and taints from EKS. Another group needs them as tags.
    # propagateASGTags writes a taint's tag without its effect, and the autoscaler skips such a tag.
    is_seen = managed or group.propagate_tags
    low = next(
        size
        for size in (group.min_size, group.desired_capacity, min(_DEFAULT_NODES, group.max_size or 2))
        if size is not None
    )
    script = group.override_bootstrap_command or ""
    kubelet = read_kubelet(script, *node_configs(script), group.kubelet_extra_config or KubeletConfig())
    max_pods = kubelet.max_pods or group.max_pods_per_node
    real_size = {STORAGE: group.volume_size * GIB} | ({"pods": max_pods} if max_pods else {})
    absent = set() if script or group.launch_template else only_in_tags(tags, nodes)
    real_labels = {key: value for key, value in labels.items() if key not in absent} | own | kubelet.labels
    return DescribedGroup(
        id=name,
        nodes=nodes,
        values={
            "id_assumed": True,
            "name": name,
            "node_selector": selector,
            "autoscaled": managed or is_discovered(name, tags, as_text(config.metadata.name), settings),
            "min_size": low,
            "max_size": max(low, group.desired_capacity or 0) if group.max_size is None else group.max_size,
            "zones": tuple(zones),
            "machine_types": types,
            **spot,
            "pool": CloudPool(kind="eksctl node group", name=name),
            **group_options(with_prefix(tags, f"{AWS_TEMPLATE_TAG}/autoscaling-options/")),
        },
        assumed=Node(
            name="",
            labels=labels | (own if is_seen else {}),
            taints=tuple(dict.fromkeys((*tagged.taints, *(_taints(group) if managed else ())))),
            capacity=tagged.capacity,
        ),
        real=Node(
            name="",
            labels=real_labels | ({OS: "windows"} if group.ami_family.startswith("Windows") else {}),
            taints=tuple(dict.fromkeys((*_taints(group), *kubelet.taints))),
            capacity={key: value for key, value in tagged.capacity.items() if "/" in key} | real_size,
        ),
        reservation=kubelet.reservation,
        notes=kubelet.notes,
        lacks=LACKS_GROUP if group.subnets and not zones else "",
    )
