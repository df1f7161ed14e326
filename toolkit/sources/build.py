"""Builds a cluster and its settings from what a collector holds."""

from __future__ import annotations

import dataclasses
import shlex
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec.structs import replace

from toolkit.common.text import listed
from toolkit.errors import InputError
from toolkit.model.autoscaler.settings import Settings
from toolkit.model.cluster import Cluster
from toolkit.model.selectors import TO_BE_DELETED
from toolkit.model.status import PRIORITY_CONFIG_MAP, STATUS_CONFIG_MAP
from toolkit.sources.autoscaler.groups import with_group_flags
from toolkit.sources.autoscaler.priorities import config_map, read_priority_table
from toolkit.sources.autoscaler.settings import (
    assumed_settings,
    find_autoscaler,
    find_version,
    settings_of,
    status_config_map,
)
from toolkit.sources.autoscaler.status import Status, read_status
from toolkit.sources.clouds.cluster_api import describe_cluster_api
from toolkit.sources.clouds.merge import with_description
from toolkit.sources.clouds.records import Records
from toolkit.sources.collector import ADDS_NO_PODS, Collector
from toolkit.sources.files.errors import reading
from toolkit.sources.kube import raw
from toolkit.sources.kube.budgets import read_budgets, read_services
from toolkit.sources.kube.controllers import RawDaemonSet, read_controllers, read_daemon_set
from toolkit.sources.kube.events import read_events
from toolkit.sources.kube.nodes import RawNode, read_node
from toolkit.sources.kube.storage import read_storage, read_volume_limits
from toolkit.sources.machines.catalog_file import CatalogRequest, with_catalog
from toolkit.sources.machines.pricing import with_catalog_prices
from toolkit.sources.manifests.policies import read_policies
from toolkit.sources.manifests.running import read_workloads, with_running_containers
from toolkit.sources.node_groups.file import GroupFile
from toolkit.sources.node_groups.merge import regrouped, with_pools, with_reports
from toolkit.sources.node_groups.overrides import free_resources, with_file_members, with_file_values
from toolkit.sources.node_groups.pools import hosting_of, platform_of, pool_of
from toolkit.sources.node_groups.provider import (
    provider_settings,
    resolve_provider,
    with_provider_members,
    with_provider_values,
)
from toolkit.sources.node_groups.templates import with_platform_pods
from toolkit.sources.warnings import cluster_warnings, other_provisioners

if TYPE_CHECKING:
    from collections.abc import Callable

    from providers.base import Provider
    from toolkit.sources.node_groups.provider import ProviderArgument


@dataclass(frozen=True)
class Built:
    cluster: Cluster
    settings: Settings
    warnings: tuple[str, ...]
    provider: Provider | None = None


def build(
    collector: Collector,
    file: GroupFile,
    provider: ProviderArgument,
    now: float | None,
    catalog: CatalogRequest | None = None,
) -> Built:
    objects, warnings = collector.objects, collector.warnings
    debugging = max(collector.debugging, key=lambda each: each.time, default=None)
    if debugging:
        if not len(collector.pods):
            warnings.append(f"{debugging.source} lacks the pods that need a new node. Load it together with a dump.")
        with reading(debugging.source):
            collector.add_items(debugging.nodes, debugging.source, "Node", fallback=True)
            collector.add_items(debugging.pods, debugging.source, "Pod", fallback=True)
    if collector.manifests:
        warnings.append(
            f"The workloads in {listed(sorted(collector.manifests))} {ADDS_NO_PODS} "
            "To simulate their pods, pass them to with_manifests, or as -f."
        )
    cluster = _read_objects(collector, now)

    autoscaler = find_autoscaler(objects, collector.pods, cluster.pods)
    settings = settings_of(autoscaler, warnings) if autoscaler else assumed_settings(cluster)
    settings = settings.replace(version=find_version(autoscaler, cluster.nodes, warnings))
    namespace = settings.namespace if autoscaler else None
    status_name = status_config_map(settings)
    status = _latest_status(collector, status_name, namespace)
    collector.fetch_config_map(PRIORITY_CONFIG_MAP, namespace)
    priorities = read_priority_table(objects, namespace)
    # Unlike a live read, a dump asks for the status only under its default name.
    is_named = status_name == STATUS_CONFIG_MAP or collector.is_live
    asked_for_status = status or ("ConfigMap" in collector.covered and is_named)
    cluster = dataclasses.replace(
        cluster,
        kinds=cluster.kinds | {"ConfigMap"} if asked_for_status else cluster.kinds - {"ConfigMap"},
        platform=settings.cloud_provider or cluster.platform,
        autoscaler=autoscaler.deployment if autoscaler else None,
        status=status.overall if status else None,
        priorities=priorities,
        events=read_events(objects, cluster.pods),
        other_provisioners=other_provisioners(cluster, objects),
    )

    if not (collector.records.found or file.records.found):
        collector.fetch_records(cluster)
    if machines := describe_cluster_api(objects, cluster):
        cluster, settings = with_description(cluster, settings, machines, warnings)
    cluster, settings = _with_cloud_files(cluster, settings, file, collector.records, catalog, warnings)

    def with_autoscaler_reports(cluster: Cluster) -> Cluster:
        if debugging:
            cluster = with_reports(cluster, debugging.groups, debugging.source, warnings)
        cluster = with_group_flags(cluster, settings, warnings)
        return with_reports(cluster, status.groups if status else (), "The autoscaler's status", warnings)

    cloud = resolve_provider(provider, cluster)
    cluster, merged = _merge_groups(cluster, settings, file, cloud, with_autoscaler_reports, warnings)
    cluster = read_workloads(objects, read_policies(objects, cluster))
    cluster = with_running_containers(collector.pods, cluster)
    return Built(cluster, merged, tuple(dict.fromkeys(warnings + cluster_warnings(cluster, merged))), cloud)


def rebuild(
    saved: Built,
    file: GroupFile,
    provider: ProviderArgument,
    now: float | None,
    catalog: CatalogRequest | None = None,
    records: Records | None = None,
) -> Built:
    """A saved cluster, with another time or more sources applied to it."""
    outdated = set(cluster_warnings(saved.cluster, saved.settings))
    warnings = [warning for warning in saved.warnings if warning not in outdated]
    cluster = saved.cluster if now is None else dataclasses.replace(saved.cluster, now=now)
    cloud = resolve_provider(provider, cluster)
    cluster, settings = _with_cloud_files(cluster, saved.settings, file, records or Records(), catalog, warnings)
    cluster, settings = _merge_groups(cluster, settings, file, cloud, lambda cluster: cluster, warnings)
    return Built(cluster, settings, tuple(dict.fromkeys(warnings + cluster_warnings(cluster, settings))), cloud)


def _with_cloud_files(
    cluster: Cluster,
    settings: Settings,
    file: GroupFile,
    records: Records,
    catalog: CatalogRequest | None,
    warnings: list[str],
) -> tuple[Cluster, Settings]:
    """The catalogue first, as it gives the sizes of the machine types that a description names."""
    if catalog:
        cluster = with_catalog(cluster, catalog, file.cluster.get("currency"), warnings)
    both = Records(records.found + file.records.found, records.sources + file.records.sources)
    for description in list(both.descriptions(cluster, settings)):
        cluster, settings = with_description(cluster, settings, description, warnings)
    return cluster, settings


def _read_objects(collector: Collector, now: float | None) -> Cluster:
    objects = collector.objects
    read = sorted(objects.read("Node", RawNode, read_node), key=lambda each: each.node.name)
    limits = read_volume_limits(objects)
    nodes = tuple(replace(each.node, volume_limits=limits.get(each.node.name, {})) for each in read)
    pools = [pool_of(each.node, each.annotations) for each in read]
    draining = {node.name for node in nodes if any(taint.key == TO_BE_DELETED for taint in node.taints)}
    namespaces = objects.read("Namespace", raw.Object, lambda each: each.metadata)
    daemon_sets = objects.read("DaemonSet", RawDaemonSet, read_daemon_set)
    newest = max(collector.newest, collector.pods.newest.timestamp(), *(each.newest for each in read))
    controllers, parents = read_controllers(objects)
    cluster = Cluster(
        now=newest if now is None else now,
        nodes=nodes,
        pods=collector.pods.table(draining=draining, parents=parents),
        controllers=controllers,
        budgets=read_budgets(objects),
        services=read_services(objects),
        daemon_sets=tuple(sorted(daemon_sets, key=lambda each: (each.pod.namespace, each.pod.name))),
        namespaces={each.name or "": raw.strings(each.labels) for each in namespaces},
        storage=read_storage(objects),
        kinds=frozenset(collector.covered | objects.kinds() | ({"Pod"} if len(collector.pods) else set())),
        platform=platform_of(nodes, pools),
        hosting=hosting_of(nodes),
    )
    return with_pools(cluster, pools)


def _latest_status(collector: Collector, name: str, namespace: str | None) -> Status | None:
    statuses = list(collector.statuses)
    collector.fetch_config_map(name, namespace)
    if text := (config_map(collector.objects, name, namespace) or {}).get("status"):
        try:
            with reading(f"ConfigMap {name}"):
                statuses.append(read_status(text))
        except InputError as error:
            collector.warnings.append(f"The autoscaler's status is ignored. {error}")
    elif name != STATUS_CONFIG_MAP and not statuses:
        collector.warnings.append(
            f"The autoscaler writes its status to the ConfigMap {name}, which was not read. Add it to a dump with "
            f"`kubectl get configmap {name} -n {shlex.quote(namespace or '')} -o json >> dump.json`."
        )
    return max(statuses, key=lambda status: (status.overall.time or 0, repr(status)), default=None)


def _merge_groups(
    cluster: Cluster,
    settings: Settings,
    file: GroupFile,
    provider: Provider | None,
    with_autoscaler_reports: Callable[[Cluster], Cluster],
    warnings: list[str],
) -> tuple[Cluster, Settings]:
    """First each group's nodes, so that ids can be matched. Then the values, with the most trusted source last."""
    cluster = with_file_members(cluster, file, warnings)
    if provider:
        cluster = with_provider_members(cluster, provider, {entry.id for entry in file.groups})
    cluster = with_autoscaler_reports(cluster)
    if provider:
        cluster = with_provider_values(cluster, provider, settings, file.cluster.get("currency"), warnings)
        settings = provider_settings(settings, provider, warnings)
    cluster = with_catalog_prices(with_file_values(cluster, file, warnings), warnings)
    warnings += free_resources(cluster, file)
    if file.cluster.get("machine_types") and "node_autoprovisioning_enabled" not in settings.given:
        settings = settings.replace(node_autoprovisioning_enabled=True)
    groups = [
        replace(g, template=g.template and with_platform_pods(g.template, cluster.platform)) for g in cluster.groups
    ]
    types = [replace(t, template=with_platform_pods(t.template, cluster.platform)) for t in cluster.machine_types]
    return dataclasses.replace(regrouped(cluster, groups, {}), machine_types=tuple(types)), settings
