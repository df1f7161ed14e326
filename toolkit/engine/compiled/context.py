"""All that the autoscaler starts from: upstream's autoscaling context. Its parts are reused where nothing changed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, Protocol

from msgspec.structs import replace as edit

from toolkit.common.cache import Cache, Same
from toolkit.common.seeds import check_seed
from toolkit.common.text import listed
from toolkit.engine.compiled.autoprovisioning import offered_groups
from toolkit.engine.compiled.compiled_cluster import CompiledCluster
from toolkit.engine.compiled.new_nodes import new_node_kinds
from toolkit.engine.compiled.pods import PodLists, classify_pods
from toolkit.engine.compiled.readiness import Readiness, assess
from toolkit.engine.compiled.settings import CompileSettings
from toolkit.engine.compiled.templates import GroupTemplate, build_templates, sanitised_taints
from toolkit.errors import InputError
from toolkit.model.autoscaler.flags import split_nodes_flag
from toolkit.model.autoscaler.platforms import Platform, platform
from toolkit.model.autoscaler.settings import Settings
from toolkit.model.cluster import Cluster
from toolkit.model.nodes import Node, NodeGroup
from toolkit.model.prices import priced_as
from toolkit.model.selectors import Taint

_pod_lists, _compiled, _contexts = Cache(size=4), Cache(size=4), Cache(size=4)


class HasCluster(Protocol):
    """A `Snapshot`, which the engine may not import."""

    @property
    def cluster(self) -> Cluster: ...
    @property
    def settings(self) -> Settings: ...


class Preempted(NamedTuple):
    """Pods are given by their rows of the pod table."""

    pod: int
    node: str
    by: int
    replaced: bool


@dataclass(frozen=True, kw_only=True)
class Context:
    cluster: Cluster
    settings: Settings
    compile_settings: CompileSettings
    seed: int
    groups: tuple[NodeGroup, ...]
    """The autoscaled groups, then those on offer. A group's place here is its number throughout the engine."""
    readiness: Readiness
    templates: Sequence[GroupTemplate | None]
    """For each group. None where nothing says what its nodes look like."""
    compiled: CompiledCluster
    loops: Cache
    """The pending pods and estimates of the loops that have run so far."""
    preempted: tuple[Preempted, ...] = ()
    """By the pods that the scheduler had not yet tried."""

    @property
    def pods(self) -> PodLists:
        return self.compiled.pods

    @property
    def platform(self) -> Platform:
        return platform(self.settings.cloud_provider or self.cluster.platform)

    @property
    def gpu_label(self) -> str | None:
        return self.compile_settings.gpu_label

    @property
    def priorities(self) -> Mapping[int, Sequence[str]]:
        """The priority expander's table."""
        if self.settings.priorities is not None:
            return self.settings.priorities
        table = self.cluster.priorities
        return table.patterns if table and not table.problem else {}

    def lasting_taints(self, node: Node) -> tuple[Taint, ...]:
        """The taints that a template made from this node keeps."""
        return sanitised_taints(node.taints, self.compile_settings)

    def with_template_rows(self, rows: Mapping[int, int]) -> "Context":
        """In which these groups' templates are nodes that they have delivered."""
        at = self.compiled.template_at
        return replace(self, templates=[at[rows[n]] if n in rows else each for n, each in enumerate(self.templates)])

    def with_running_pods(self) -> "Context":
        """In which the running pods have numbers and profiles too."""
        return replace(self, compiled=self.compiled.with_running_pods, loops=Cache(size=4))


def compile_context(cluster: Cluster, own: Settings, settings: Settings | None, seed: int) -> Context:
    """The cluster just as it is. `own` are the snapshot's settings, which `settings` replace."""
    chosen, seed = own if settings is None else settings, check_seed(seed)
    # The snapshot's own --nodes were applied when it was read, before its node-group file and edits.
    bounds = [split_nodes_flag(each) for each in chosen.nodes if each not in own.nodes]
    autoscaled = _autoscaled(cluster, {name: (low, high) for low, high, name in bounds})
    groups, reading = (*autoscaled, *offered_groups(cluster, chosen)), CompileSettings.of(cluster, chosen)
    pods = _pod_lists.get((Same(cluster.nodes, cluster.pods), reading), lambda: classify_pods(cluster, reading))
    timeless = Same(pods, cluster.storage, cluster.namespaces, cluster.services, *(group.template for group in groups))

    def at_this_time() -> Context:
        readiness = assess(cluster, reading)
        templates = build_templates(cluster, groups, pods, readiness, reading, seed)
        new_nodes = new_node_kinds(cluster, groups, templates, reading)
        # Another time or seed may sample other nodes, but most often they give the same templates.
        compiled = _compiled.get(
            (timeless, *(each and each.content() for each in chain(templates, *new_nodes))),
            lambda: CompiledCluster(cluster, pods, templates, new_nodes, reading.behaviour),
        )
        return Context(
            cluster=cluster,
            settings=chosen,
            compile_settings=reading,
            seed=seed,
            groups=groups,
            readiness=readiness,
            templates=templates,
            compiled=compiled,
            loops=Cache(size=64),
        )

    key = (
        timeless,
        Same(cluster.daemon_sets, cluster.status),
        cluster.now,
        seed,
        *((each.id, each.zones) for each in groups),
    )
    context = _contexts.get(key, at_this_time)
    priced = tuple(
        priced_as(cluster.catalog, group, template.node) if template and template.sampled else group
        for group, template in zip(groups, context.templates, strict=True)
    )
    return replace(context, cluster=cluster, settings=chosen, groups=priced)


def _autoscaled(cluster: Cluster, bounds: Mapping[str, tuple[int, int]]) -> Iterator[NodeGroup]:
    if unknown := bounds.keys() - {name for group in cluster.groups for name in (group.id, group.name)}:
        raise InputError(f"--nodes names {listed(sorted(unknown))}, but the snapshot has no such node group.")
    for group in cluster.groups:
        if given := bounds.get(group.id) or bounds.get(group.name):
            yield edit(group, min_size=given[0], max_size=given[1], max_assumed=False, autoscaled=True)
        elif group.autoscaled:
            yield group
