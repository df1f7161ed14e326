"""Applies a cloud's description to a cluster, and completes its templates."""

import dataclasses

from msgspec.structs import asdict, replace

from toolkit.common.text import listed
from toolkit.errors import InputError
from toolkit.model.autoscaler.settings import Settings
from toolkit.model.cluster import Cluster
from toolkit.model.nodes import Node, NodeGroup, Template
from toolkit.model.selectors import ARCH, HOSTNAME, INSTANCE_TYPE
from toolkit.sources.clouds.described import DescribedGroup, Description
from toolkit.sources.machines.platform_rules import DEFAULT_MAX_PODS
from toolkit.sources.machines.sizing import Sizer
from toolkit.sources.node_groups.merge import regrouped, updated, with_members


def with_description(
    cluster: Cluster, settings: Settings, description: Description, warnings: list[str]
) -> tuple[Cluster, Settings]:
    if (
        None not in (cluster.platform, description.platform)
        and cluster.platform != description.platform != "clusterapi"
        and not any(each.nodes for each in description.groups)
    ):
        raise InputError(
            f"The dump is of a cluster on {cluster.platform}, and the description is of one on {description.platform}."
        )
    warnings += description.warnings
    cluster = _with_cluster_values(cluster, description)
    ids = {each.id: _known_id(cluster, each) for each in description.groups}
    assumed_ids = {group.id for group in cluster.groups if group.id_assumed}
    known_ids = {group.id for group in cluster.groups} - assumed_ids
    cluster = with_members(cluster, {ids[each.id]: each.nodes for each in description.groups})
    groups, sizer = {group.id: group for group in cluster.groups}, Sizer(cluster)
    for each in description.groups:
        group = groups[ids[each.id]]
        values = {
            "autoscaled": True,
            **each.values,
            "id_assumed": "id_assumed" in each.values and group.id not in known_ids,
        }
        if values["min_size"] > values["max_size"]:
            raise InputError(f"Node group {values.get('name', each.id)} has a minimum size above its maximum.")
        group = updated(group, values)
        if template := _template(each, group, sizer, warnings):
            group = replace(group, template=template)
        groups[group.id] = group
    if stray := [node.name for node in cluster.nodes if node.group in groups.keys() - ids.values()]:
        warnings += [f"The cloud's description has no group for the nodes {listed(stray, 3)}."] * description.lists_all
    is_whole = description.lists_all and not any(group.autoscaled and group.max_assumed for group in groups.values())
    cluster = dataclasses.replace(
        regrouped(cluster, groups.values(), {}), groups_listed=cluster.groups_listed or is_whole
    )
    if description.flags and settings.assumed:
        settings = settings.with_flags(description.flags).replace(assumed=description.platform == "gce" or None)
    return cluster, settings


def _with_cluster_values(cluster: Cluster, description: Description) -> Cluster:
    hosting, machines = description.hosting or cluster.hosting, dict(cluster.catalog.machines)
    if hosting and cluster.hosting:
        hosting = replace(cluster.hosting, **{name: value for name, value in asdict(hosting).items() if value})
    for machine in description.machines:
        priced = machines.get(machine.name.lower(), machine)
        machines[machine.name.lower()] = replace(
            machine, price_per_hour=priced.price_per_hour, spot_price_per_hour=priced.spot_price_per_hour
        )
    return dataclasses.replace(
        cluster,
        hosting=hosting,
        platform=cluster.platform or description.platform,
        catalog=replace(cluster.catalog, machines=machines),
        other_provisioners=tuple(sorted({*cluster.other_provisioners, *description.other_provisioners})),
    )


def _known_id(cluster: Cluster, described: DescribedGroup) -> str:
    """Where the description does not give the autoscaler's id, an earlier source may have."""
    if "id_assumed" not in described.values:
        return described.id
    own, selector = {node.group for node in described.nodes}, described.values.get("node_selector")
    known = [
        g.id
        for g in cluster.groups
        if not g.id_assumed and ({g.id} == own or (not own and g.node_selector == selector))
    ]
    return known[0] if known else described.id


def _template(described: DescribedGroup, group: NodeGroup, sizer: Sizer, warnings: list[str]) -> Template | None:
    if described.assumed is None:
        if group.autoscaled and not group.min_size:
            warnings.append(
                f"{group.name} has no capacity annotations for cpu and memory, "
                "so the autoscaler can grow it from zero only if its machine template has "
                "status.capacity. Add that template to the dump."
            )
        return None
    node = sizer.with_machine(_named(described.assumed, group))
    if not {"cpu", "memory"} <= node.capacity.keys():
        if group.autoscaled and not described.nodes:
            what = "`aws ec2 describe-launch-template-versions`" if not node.machine_type else "a machine catalogue"
            unknown = f"size of its machine type {node.machine_type}" if node.machine_type else "machine type"
            warnings.append(f"Node group {group.name}: the {unknown} is unknown. Add {what}.")
        return None
    if described.reserves:
        sized, notes = sizer.reserving(node, described.reservation)
        return Template(node=sized, origin="cloud description", notes=notes, lacks=described.lacks)
    capacity = {"pods": DEFAULT_MAX_PODS} | node.capacity
    assumed = replace(node, capacity=capacity, allocatable=capacity)
    real = _smallest(_named(described.real or described.assumed, group), group, sizer)
    sized, notes = sizer.reserving(real, described.reservation)
    notes += described.notes
    return Template(node=assumed, origin="cloud description", real=sized, notes=notes, lacks=described.lacks)


def _named(node: Node, group: NodeGroup) -> Node:
    return replace(node, name=group.id, labels={HOSTNAME: group.name, **node.labels})


def _smallest(node: Node, group: NodeGroup, sizer: Sizer) -> Node:
    """The cloud may boot any of a group's types, so a pod must fit the smallest."""
    kinds = [
        sizer.with_machine(replace(node, labels=node.labels | {INSTANCE_TYPE: name})) for name in group.machine_types
    ]
    known = [each for each in kinds if "cpu" in each.capacity]
    smallest = min(
        known, key=lambda each: (each.capacity["cpu"], each.capacity["memory"]), default=sizer.with_machine(node)
    )
    return replace(smallest, labels={ARCH: "amd64"} | smallest.labels)
