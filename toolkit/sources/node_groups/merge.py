"""Finds a cluster's node groups, and merges into them what each source says."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from toolkit.common.text import listed
from toolkit.model.autoscaler.flags import split_nodes_flag
from toolkit.model.autoscaler.settings import Settings
from toolkit.model.cluster import Cluster
from toolkit.model.nodes import GroupOptions, Node, NodeGroup
from toolkit.sources.node_groups.matching import Report, match, members
from toolkit.sources.node_groups.pools import Pool, name_in, pool_of

ASSUMED_MAX_SIZE = 1000
_CONTROL_PLANE = {"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}


def new_group(group_id: str, size: int = 0, **values: Any) -> NodeGroup:
    blank = NodeGroup(id=group_id, name=name_in(group_id), min_size=0, max_size=0, target_size=size, max_assumed=True)
    return updated(blank, values)


def updated(group: NodeGroup, values: Mapping[str, Any]) -> NodeGroup:
    # An empty group has only its template or its selector to tell its pool.
    sample = values["template"].node if "template" in values else Node(name="", labels=values.get("node_selector", {}))
    if pool := pool_of(sample):
        name = pool.name if group.name == pool.id else group.name
        group = replace(group, name=name, node_selector=group.node_selector or pool.selector)
        group = replace(group, pool=group.pool or pool.cloud_pool)
    if "template" in values and sample.spot:
        group = replace(group, spot=True)
    if values.get("spot", group.spot) != group.spot:
        group = replace(group, spot_mix=None)
    options = {name: value for name, value in values.items() if name in GroupOptions.__struct_fields__}
    fields = {name: value for name, value in values.items() if name not in options}
    group = replace(group, **fields, options=replace(group.options, **options))
    if "max_size" in values:
        return replace(group, max_assumed=False)
    if group.max_assumed:
        return replace(group, max_size=max(ASSUMED_MAX_SIZE, 2 * group.target_size, 2 * group.min_size))
    return group


def regrouped(cluster: Cluster, groups: Iterable[NodeGroup], moves: Mapping[str, str | None]) -> Cluster:
    """With these groups, and with the nodes named in `moves` in other groups."""
    nodes = tuple(replace(node, group=moves[node.name]) if node.name in moves else node for node in cluster.nodes)
    return dataclasses.replace(cluster, nodes=nodes, groups=tuple(sorted(groups, key=lambda group: group.id)))


def with_pools(cluster: Cluster, pools: Sequence[Pool | None]) -> Cluster:
    """Makes a node group of each pool. `pools` holds the pool of each node, in order."""
    by_id = {pool.id: pool for pool in pools if pool}
    moves = {node.name: pool.id for node, pool in zip(cluster.nodes, pools, strict=True) if pool}
    sizes = Counter(moves.values())
    spot = Counter(moves.get(node.name) for node in cluster.nodes if node.spot)
    workers = {moves.get(node.name) for node in cluster.nodes if not _CONTROL_PLANE & node.labels.keys()}
    groups = [
        new_group(
            pool.id,
            sizes[pool.id],
            name=pool.name,
            node_selector=pool.selector,
            id_assumed=pool.id_assumed,
            pool=pool.cloud_pool,
            autoscaled=pool.id in workers,
            spot=2 * spot[pool.id] > sizes[pool.id],
        )
        for pool in by_id.values()
    ]
    return regrouped(cluster, groups, moves)


def with_members(cluster: Cluster, claims: Mapping[str, Sequence[Node]]) -> Cluster:
    """Gives each group in `claims` exactly those nodes. Another group is removed if it loses all its nodes."""
    before, known = members(cluster), {group.id: group for group in cluster.groups}
    moves: dict[str, str | None] = {node.name: None for group in claims for node in before[group]}
    moves |= {node.name: group for group, nodes in claims.items() for node in nodes}
    groups = []
    for group in cluster.groups:
        lost = sum(node.name in moves for node in before[group.id])
        if group.id not in claims and (not lost or lost < len(before[group.id])):
            groups.append(replace(group, target_size=max(0, group.target_size - lost)))
    for group_id, nodes in claims.items():
        origins = {node.group for node in nodes}
        origin = origins.pop() if len(origins) == 1 else None
        if origin and len(before[origin]) == len(nodes):
            groups.append(replace(known[origin], id=group_id, id_assumed=False))
        elif group_id in known:
            size = max(0, known[group_id].target_size + len(nodes) - len(before[group_id]))
            groups.append(replace(known[group_id], target_size=size, id_assumed=False))
        else:
            groups.append(new_group(group_id, len(nodes), spot=2 * sum(node.spot for node in nodes) > len(nodes)))
    return regrouped(cluster, groups, moves)


def with_reports(cluster: Cluster, reports: Sequence[Report], source: str, warnings: list[str]) -> Cluster:
    """Merges the autoscaler's own list of its groups. A pool that is not in it is not autoscaled."""
    if not reports:
        return cluster
    found, nodes = match(cluster, reports), members(cluster)
    groups = {group.id: group for group in cluster.groups}
    merged, moves, without_nodes = [], dict[str, str](), []
    for report in reports:
        if report.id in found.ambiguous:
            warnings.append(
                f"{source} has a group {report.id} that may be {listed(sorted(found.ambiguous[report.id]))}. Names and "
                "node counts do not show which, so the group is left out. Give it a nodeSelector in a node-group file."
            )
            continue
        if report.id in found.groups:
            group = groups.pop(found.groups[report.id])
            own = [node.name for node in nodes[group.id]]
            group = replace(group, id=report.id, id_assumed=False) if group.id_assumed else group
            if group.pool and group.pool.total_limits:
                # The status gives each zone the whole pool's limits.
                report = dataclasses.replace(
                    report, values={k: v for k, v in report.values.items() if k not in ("min_size", "max_size")}
                )
        else:
            own = found.nodes.get(report.id, [])
            group = new_group(report.id, len(own))
        if (
            cluster.nodes
            and not own
            and (report.values.get("min_size") if report.registered is None else report.registered)
        ):
            without_nodes.append(report.id)
        moves |= dict.fromkeys(own, group.id)
        ordered = {"target_size": len(own) + report.upcoming} if report.upcoming else {}
        merged.append(updated(group, {"autoscaled": True, **ordered, **report.values}))
    if without_nodes:
        warnings.append(
            f"{source} lists {listed(sorted(without_nodes))}, but no node could be matched to that name. "
            "If the group has nodes, give it a nodeSelector in a node-group file."
        )
    ambiguous = {group for groups in found.ambiguous.values() for group in groups}
    for group in groups.values():
        unknown = group.id in ambiguous or (group.id_assumed and bool(without_nodes))
        merged.append(group if unknown else replace(group, autoscaled=False))
    return dataclasses.replace(regrouped(cluster, merged, moves), groups_listed=True)


def with_nodes_flag(cluster: Cluster, settings: Settings, warnings: list[str] | None = None) -> Cluster:
    """Applies `--nodes=min:max:id`. Unless the autoscaler also discovers groups, it manages no others."""
    reports = list({report.id: report for report in map(parse_nodes_flag, settings.nodes)}.values())
    merged = with_reports(cluster, reports, "--nodes", [] if warnings is None else warnings)
    if not any(flag.startswith("--node-group-auto-discovery") for flag in settings.other_flags):
        return merged
    managed = {group.id for group in cluster.groups if group.autoscaled}
    groups = [replace(group, autoscaled=group.autoscaled or group.id in managed) for group in merged.groups]
    return dataclasses.replace(regrouped(merged, groups, {}), groups_listed=cluster.groups_listed)


def parse_nodes_flag(value: str) -> Report:
    low, high, name = split_nodes_flag(value)
    return Report(id=name, values={"min_size": low, "max_size": high})
