"""Auto Scaling groups and EKS's managed node groups.

The autoscaler builds an empty group's template from the first instance type, the first zone and the group's tags. For a
managed node group it also asks EKS for the labels and taints. It assumes 110 pods, and that nothing is reserved.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from toolkit.common.text import listed
from toolkit.errors import InputError
from toolkit.model.autoscaler.flags import split_nodes_flag
from toolkit.model.autoscaler.platforms import AWS_TEMPLATE_TAG
from toolkit.model.autoscaler.settings import Settings
from toolkit.model.catalog import Machine
from toolkit.model.cluster import Cluster, Hosting
from toolkit.model.nodes import CloudPool, Node, SpotMix
from toolkit.model.platform_labels import is_platform_label
from toolkit.model.quantity import GIB, MIB, NVIDIA_GPU
from toolkit.model.selectors import INSTANCE_TYPE, OS, REGION, ZONE
from toolkit.sources.clouds import aws_wire as wire
from toolkit.sources.clouds.described import (
    DescribedGroup,
    Description,
    as_text,
    group_options,
    having,
    resources_in,
    taint_of,
    taints_in,
    texts,
    with_prefix,
)
from toolkit.sources.clouds.user_data import read_user_data
from toolkit.sources.machines.sizing import STORAGE

MANAGED_LABEL, EKSCTL_LABEL = "eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name"
ENABLED_TAG = "k8s.io/cluster-autoscaler/enabled"
LACKS_GROUP = "its zones and tags, from `aws autoscaling describe-auto-scaling-groups`"
_CAPACITY_LABEL = "eks.amazonaws.com/capacityType"
_DEFAULT_DISK_GIB = 20
_FAILING = ("CREATE_FAILED", "DELETING", "DELETE_FAILED")
# These block an update or a deletion, and not a launch.
_HARMLESS_ISSUES = ("Ec2LaunchTemplateVersionMismatch", "Ec2SecurityGroupDeletionFailure", "PodEvictionFailure")
_CLUSTER_TAG = re.compile(r"(?:kubernetes\.io/cluster|k8s\.io/cluster-autoscaler)/(?!enabled$)([^/]+)")


@dataclass
class AwsRecords:
    groups: list[wire.ScalingGroup] = field(default_factory=list)
    managed: list[wire.ManagedGroup] = field(default_factory=list)
    versions: list[wire.TemplateVersion] = field(default_factory=list)
    configurations: list[wire.Launch] = field(default_factory=list)
    types: list[wire.InstanceType] = field(default_factory=list)


def describe_aws(records: AwsRecords, cluster: Cluster, settings: Settings) -> Description:
    """A region's groups may be of several clusters. Those of other clusters are left out."""
    found = Description(platform="aws", lists_all=bool(records.groups), machines=list(map(_machine, records.types)))
    groups = {group.auto_scaling_group_name: group for group in records.groups}
    for managed in records.managed:
        # Without the group's own description, EKS's has nearly all of it.
        stand_in = _scaling_group_of(managed)
        groups.setdefault(stand_in.auto_scaling_group_name, stand_in)
    by_instance = {node.provider_id.rpartition("/")[2]: node for node in cluster.nodes if node.provider_id}
    members = {name: _members(group, by_instance, cluster) for name, group in groups.items()}
    name = cluster_name(list(groups.values()), cluster)
    for group_id, group in groups.items():
        is_managed, clusters = is_discovered(group_id, _tags(group), name, settings), clusters_of(group)
        if not (members[group_id] or name in clusters or (is_managed and not clusters)):
            continue
        if not is_managed and group.max_size > group.min_size:
            found.warnings.append(
                f"The autoscaler does not manage the Auto Scaling group {group_id}: it lacks the tags that "
                f"--node-group-auto-discovery looks for, usually {ENABLED_TAG} and k8s.io/cluster-autoscaler/CLUSTER."
            )
        found.groups.append(_described(group, records, members[group_id], is_managed))
    if groups and not found.groups:
        raise InputError(
            f"none of the groups ({listed(groups, 3)}) belongs to this cluster. Check the region and account."
        )
    regions = (region_of(zone) for group in groups.values() for zone in group.availability_zones)
    region = next(regions, "") or next(
        (arn.split(":")[3] for each in records.managed if (arn := each.nodegroup_arn).count(":") > 3), ""
    )
    if (cluster.hosting and cluster.hosting.service == "EKS") or any(
        MANAGED_LABEL in each.values.get("node_selector", ()) for each in found.groups
    ):
        found.hosting = Hosting(service="EKS", name=name or "", location=region)
    return found


def _tags(group: wire.ScalingGroup) -> dict[str, str]:
    return {tag.key: as_text(tag.value) for tag in group.tags}


def clusters_of(group: wire.ScalingGroup) -> set[str]:
    tags = _tags(group)
    named = {tags.get(key, "") for key in ("eks:cluster-name", "alpha.eksctl.io/cluster-name", "KubernetesCluster")}
    return (named - {""}) or {match[1] for match in map(_CLUSTER_TAG.fullmatch, tags) if match}


def cluster_name(groups: Sequence[wire.ScalingGroup], cluster: Cluster) -> str | None:
    """From the groups that hold its nodes; else from its nodes' labels, or the only name that the groups have."""
    instances = {node.provider_id.rpartition("/")[2] for node in cluster.nodes}
    own = [group for group in groups if any(each.instance_id in instances for each in group.instances)]
    names = {name for group in own for name in clusters_of(group)}
    names = names or ({cluster.hosting.name} - {""} if cluster.hosting else set())
    names = names or {name for group in groups for name in clusters_of(group)}
    if len(names) > 1 and not own:
        raise InputError(
            f"the groups are of several clusters ({listed(sorted(names))}), and none holds a node of the dump. "
            "Capture them again with --filters Name=tag-key,Values=kubernetes.io/cluster/NAME."
        )
    return min(names, default=None)


def _members(group: wire.ScalingGroup, by_instance: Mapping[str, Node], cluster: Cluster) -> list[Node]:
    """By instance id. A node that came after the capture is found by its pool's label."""
    nodes = [by_instance[each.instance_id] for each in group.instances if each.instance_id in by_instance]
    if (selector := _selector(_tags(group))) and (nodes or not group.instances):
        nodes += having(cluster.nodes, selector) if nodes or group.desired_capacity else []
    return list({node.name: node for node in nodes}.values())


def _selector(tags: Mapping[str, str]) -> dict[str, str]:
    if name := tags.get("eks:nodegroup-name"):
        return {MANAGED_LABEL: name}
    return {EKSCTL_LABEL: tags[EKSCTL_LABEL]} if tags.get(EKSCTL_LABEL) else {}


def is_discovered(group_id: str, tags: Mapping[str, str], cluster: str | None, settings: Settings) -> bool:
    """Where the autoscaler's flags are unknown, the usual tags decide."""
    specs = [flag.partition("=asg:tag=")[2] for flag in settings.other_flags if "auto-discovery=asg:tag=" in flag]
    if any(split_nodes_flag(each)[2] == group_id for each in settings.nodes):
        return True
    if any(re.search(r"[$<{]", spec) for spec in specs) or not (specs or settings.nodes):
        return ENABLED_TAG in tags or f"k8s.io/cluster-autoscaler/{cluster}" in tags
    wanted = ([each.partition("=") for each in spec.split(",")] for spec in specs)
    return any(all(key in tags and value in ("", tags[key]) for key, _, value in spec) for spec in wanted)


def _scaling_group_of(managed: wire.ManagedGroup) -> wire.ScalingGroup:
    sizes, named = managed.scaling_config, managed.resources.auto_scaling_groups if managed.resources else ()
    tags = {"eks:nodegroup-name": managed.nodegroup_name, "eks:cluster-name": managed.cluster_name, ENABLED_TAG: "true"}
    tags[f"k8s.io/cluster-autoscaler/{managed.cluster_name}"] = "owned"
    return wire.ScalingGroup(
        auto_scaling_group_name=named[0].name if named else managed.nodegroup_name,
        min_size=sizes.min_size,
        max_size=sizes.max_size,
        desired_capacity=sizes.desired_size,
        tags=tuple(wire.Tag(key, value) for key, value in tags.items()),
    )


def region_of(zone: str) -> str:
    return match[0] if (match := re.match(r"[a-z-]+-\d+", zone)) else ""


def _machine(each: wire.InstanceType) -> Machine:
    network = each.network_info
    interfaces = (network.network_cards or (network,))[0].maximum_network_interfaces
    return Machine(
        name=each.instance_type,
        cpu_milli=each.cpus.number * 1000,
        memory_bytes=each.memory_info.mib * MIB,
        gpus=sum(gpu.count for gpu in each.gpu_info.gpus if gpu.manufacturer.upper() == "NVIDIA"),
        arch="arm64" if "arm64" in each.processor_info.supported_architectures else "amd64",
        max_pods=interfaces * (network.addresses - 1) + 2 if interfaces and network.addresses else 0,
    )


def template_ref(group: wire.ScalingGroup) -> wire.TemplateRef | None:
    return group.launch_template or group.mixed_instances_policy.launch_template.launch_template_specification


def _launch_of(group: wire.ScalingGroup, records: AwsRecords) -> tuple[wire.Launch, str]:
    """And what is lacking, if only another version than the group's was captured."""
    if not (ref := template_ref(group)):
        named = (
            each for each in records.configurations if each.launch_configuration_name == group.launch_configuration_name
        )
        return next(named, wire.Launch()), ""
    names, version = {ref.launch_template_id, ref.launch_template_name} - {None}, as_text(ref.version) or "$Default"
    own = [each for each in records.versions if names & {each.launch_template_id, each.launch_template_name}]
    own.sort(key=lambda each: -each.version_number)
    for each in own:
        if version in ("$Latest", str(each.version_number)) or (version == "$Default" and each.default_version):
            return each.launch_template_data, ""
    lacks = f"version {version} of its launch template, from `aws ec2 describe-launch-template-versions`"
    return (own[0].launch_template_data, lacks) if own else (wire.Launch(), "")


def place_labels(zones: Sequence[str]) -> dict[str, str]:
    return {REGION: region_of(zones[0]), ZONE: zones[0], "topology.ebs.csi.aws.com/zone": zones[0]} if zones else {}


def tagged_node(tags: Mapping[str, str]) -> Node:
    """What a group's `node-template` tags tell the autoscaler."""
    taints = with_prefix(tags, f"{AWS_TEMPLATE_TAG}/taint/")
    return Node(
        name="",
        labels=with_prefix(tags, "eks:") | with_prefix(tags, f"{AWS_TEMPLATE_TAG}/label/"),
        taints=taints_in(f"{key}={value}" for key, value in taints.items() if ":" in value),
        capacity=_resources(tags),
    )


def _resources(tags: Mapping[str, str]) -> dict[str, int]:
    return resources_in(with_prefix(tags, f"{AWS_TEMPLATE_TAG}/resources/"))


def only_in_tags(tags: Mapping[str, str], nodes: Sequence[Node]) -> set[str]:
    """The labels that only the autoscaler gets from tags. Those that AWS or an agent sets are left out."""
    keys = with_prefix(tags, f"{AWS_TEMPLATE_TAG}/label/")
    return {key for key in keys if not is_platform_label(key) and not any(key in node.labels for node in nodes)}


def _fault(group: wire.ScalingGroup, managed: wire.ManagedGroup | None) -> str:
    """Only codes: a message may name accounts and roles."""
    issues = [each.code for each in (managed and managed.health and managed.health.issues) or ()]
    serious = [code for code in dict.fromkeys(issues) if code not in _HARMLESS_ISSUES]
    status = managed.status if managed else None
    is_failing = status in _FAILING or (status == "DEGRADED" and (serious or not issues))
    return ", ".join(filter(None, [group.status, status if is_failing else None, *serious]))


def _least_size(wanted: wire.Requirements | None) -> dict[str, int]:
    if not (wanted and wanted.cpus.min and wanted.memory.min):
        return {}
    gpus = wanted.accelerator_count.min * ("nvidia" in wanted.accelerator_manufacturers)
    return {"cpu": wanted.cpus.min * 1000, "memory": wanted.memory.min * MIB} | ({NVIDIA_GPU: gpus} if gpus else {})


def spot_values(base: int, percent: int, size: int, *, all_spot: bool) -> dict[str, Any]:
    """`base` and `percent` are of on-demand nodes. They win over `all_spot`, which a tag may claim."""
    if percent >= 100:
        return {"spot": all_spot, "spot_mix": None}
    mix = SpotMix(on_demand_base=base, on_demand_percent=max(0, percent)) if base or percent > 0 else None
    return {"spot": percent < 50 and size >= base, "spot_mix": mix}


def _described(group: wire.ScalingGroup, records: AwsRecords, nodes: list[Node], autoscaled: bool) -> DescribedGroup:
    tags, policy, (launch, lacks) = _tags(group), group.mixed_instances_policy, _launch_of(group, records)
    pool = (tags.get("eks:cluster-name"), tags.get("eks:nodegroup-name"))
    managed = next((each for each in records.managed if (each.cluster_name, each.nodegroup_name) == pool), None)
    tagged, kubelet, selector = tagged_node(tags), read_user_data(launch.user_data), _selector(tags)
    overrides = policy.launch_template.overrides
    types = [each.instance_type for each in overrides if each.instance_type]
    least = (
        {} if types else _least_size(overrides[0].instance_requirements if overrides else launch.instance_requirements)
    )
    if not (types or least):
        seen = [
            launch.instance_type,
            *(each.instance_type for each in group.instances),
            tagged.labels.get(INSTANCE_TYPE),
        ]
        types = list((managed and managed.instance_types) or filter(None, seen))[: None if managed else 1]

    labels = {OS: "linux", **place_labels(group.availability_zones), **({INSTANCE_TYPE: types[0]} if types else {})}
    labels |= tagged.labels | (selector if MANAGED_LABEL in selector else {})
    seen_taints, real_taints, capacity = tagged.taints, kubelet.taints, least | tagged.capacity
    if managed:
        labels |= {_CAPACITY_LABEL: managed.capacity_type, **texts(managed.labels)}
        own = [(taint_of(each.key, each.value, each.effect), each.value) for each in managed.taints or ()]
        seen_taints += tuple(taint for taint, value in own if value is not None)
        real_taints += tuple(taint for taint, _ in own)
        capacity |= _resources(texts(managed.tags))
        if not group.availability_zones:
            lacks = LACKS_GROUP
    elif MANAGED_LABEL in selector:
        lacks = "the labels and taints that the autoscaler gets from `aws eks describe-nodegroup`"

    disks = [each.ebs.volume_size for each in launch.block_device_mappings if each.ebs.volume_size]
    disk = max(disks, default=(managed and managed.disk_size) or _DEFAULT_DISK_GIB) * GIB
    real_size = least | {STORAGE: disk} | ({"pods": kubelet.max_pods} if kubelet.max_pods else {})
    devices = {name: value for name, value in capacity.items() if name not in ("cpu", "memory", "pods")}
    windows = {OS: "windows"} if managed and managed.ami_type.startswith("WINDOWS") else {}
    mix = policy.instances_distribution
    is_spot = launch.spot_price or launch.instance_market_options.market_type == "spot"
    is_spot = is_spot or labels.get(_CAPACITY_LABEL) == "SPOT"
    percent = mix.on_demand_percentage_above_base_capacity
    values: dict[str, Any] = {
        "min_size": group.min_size,
        "max_size": group.max_size,
        "target_size": group.desired_capacity,
        "autoscaled": autoscaled,
        "zones": group.availability_zones,
        "machine_types": tuple(dict.fromkeys(types)),
        **spot_values(mix.on_demand_base_capacity, percent, group.desired_capacity, all_spot=bool(is_spot)),
        "pool": CloudPool(kind="Auto Scaling group", name=group.auto_scaling_group_name),
        **group_options(with_prefix(tags, f"{AWS_TEMPLATE_TAG}/autoscaling-options/")),
    }
    for label, name in selector.items():
        kind = "EKS managed node group" if label == MANAGED_LABEL else "eksctl node group"
        values |= {"name": name, "node_selector": selector, "pool": CloudPool(kind=kind, name=name)}  # type: ignore[arg-type]
    paused = any(each.process_name == "Launch" for each in group.suspended_processes)
    values["pool"] = replace(values["pool"], paused=paused, fault=_fault(group, managed))
    # As without stock, the group accepts an order and starts no instance.
    values |= {"out_of_stock": True} if paused else {}
    # Without a launch template of the user's, a managed group's nodes get only the labels that EKS lists.
    shows_labels = (managed and not managed.launch_template) or (
        not lacks and (kubelet.shows_all_labels or (managed and launch != wire.Launch() and not launch.user_data))
    )
    absent = only_in_tags(tags, nodes) if shows_labels else set()
    from_eks = texts(managed.labels) if managed else {}
    real_labels = {key: value for key, value in labels.items() if key not in absent} | from_eks
    return DescribedGroup(
        id=group.auto_scaling_group_name,
        nodes=nodes,
        values=values,
        assumed=Node(name="", labels=labels, taints=tuple(dict.fromkeys(seen_taints)), capacity=capacity),
        real=Node(
            name="",
            labels=real_labels | selector | windows | kubelet.labels,
            taints=tuple(dict.fromkeys(real_taints or seen_taints)),
            capacity=devices | real_size,
        ),
        reservation=kubelet.reservation,
        notes=kubelet.notes,
        lacks=lacks,
    )
