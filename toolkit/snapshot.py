"""The snapshot that users hold."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from toolkit.common.arguments import checked_methods
from toolkit.common.blocks import Drawable
from toolkit.common.text import count
from toolkit.model import frames
from toolkit.model.autoscaler.settings import Settings
from toolkit.model.bill import Bill, bill_of
from toolkit.model.cluster import Cluster
from toolkit.model.edits import Edit
from toolkit.model.selectors import Taint
from toolkit.sources.edits import eviction, groups, losses, prices, replicas, specs
from toolkit.sources.edits.result import EditResult, format_call
from toolkit.sources.edits.templates import Taints
from toolkit.sources.files.inputs import Content, Input, is_path
from toolkit.sources.files.saved import Saved, write_saved
from toolkit.sources.live.api import Connection
from toolkit.sources.manifests import apply, hooks
from toolkit.sources.warnings import cluster_warnings

if TYPE_CHECKING:
    from providers.base import Provider


@checked_methods
@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Snapshot(Drawable):
    """A cluster at one moment, with its autoscaler's settings. It never changes: each edit returns a new one."""

    cluster: Cluster
    settings: Settings = field(default_factory=Settings)
    warnings: tuple[str, ...] = ()
    """What was guessed, skipped or is not modelled."""
    edits: tuple[Edit, ...] = ()
    """How it differs from the cluster that was read, oldest first."""
    read_at: float | None = None
    """When `connect` began to read it, in Unix seconds. Predictions use the cluster's clock instead."""
    provider: "Provider | None" = None
    """The cloud that its groups were read from. It holds credentials, so it is neither saved nor pickled."""
    connection: Connection | None = None
    """The kubeconfig and context that a live snapshot was read with. Neither saved nor pickled."""
    connected_with: Mapping[str, Any] | None = None
    """The other arguments of `connect`, to read it again in the same way. Neither saved nor pickled."""

    @property
    def nodes(self) -> pl.DataFrame:
        return self._nodes.clone()

    @property
    def pods(self) -> pl.DataFrame:
        return self._pods.clone()

    @property
    def node_groups(self) -> pl.DataFrame:
        return frames.group_frame(self.cluster)

    @cached_property
    def bill(self) -> Bill | None:
        """What its nodes cost now. None without prices."""
        catalog = self.cluster.catalog
        is_priced = catalog.source or catalog.typed or any(group.price_per_hour for group in self.cluster.groups)
        return bill_of(self.cluster, self._nodes) if is_priced else None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, without secrets, that `load` opens again in this and every later release."""
        write_saved(path, Saved(**self.__getstate__()))

    def with_manifests(
        self,
        *paths: Input,
        text: str | bytes | None = None,
        namespace: str | None = None,
        ignore_kinds: Iterable[str] | None = None,
    ) -> Self:
        """As after `kubectl apply` of files, folders or `text`. `namespace` is for objects that name none.

        A workload that already runs is replaced. It keeps its injected sidecars and, if the manifest omits `replicas`,
        its count. The autoscaler's own Deployment replaces the settings. Objects of `ignore_kinds` are left out.
        """
        inputs = [*paths, *([] if text is None else [Content(text)])]
        kinds = (
            [ignore_kinds]
            if isinstance(ignore_kinds, str)
            else [*map(str, () if ignore_kinds is None else ignore_kinds)]
        )
        home = "default" if namespace is None else namespace
        result = apply.with_manifests(self.cluster, self.settings, inputs, home, kinds)
        # A manifest's text may hold secrets, and the call is saved.
        shown = [path if is_path(path) else ... for path in paths]
        return self._edited(
            result,
            "with_manifests",
            *shown,
            text=None if text is None else ...,
            namespace=namespace,
            ignore_kinds=kinds or None,
        )

    def with_replicas(self, workload: str, count: int) -> Self:
        """Scale a workload. New pods copy its newest one; pending pods are removed before running ones."""
        return self._edited(replicas.with_replicas(self.cluster, workload, count), "with_replicas", workload, count)

    def with_hpas_at_max(self) -> Self:
        """Scale the target of every HorizontalPodAutoscaler to its `maxReplicas`."""
        return self._edited(replicas.with_hpas_at_max(self.cluster), "with_hpas_at_max")

    def with_scale(self, factor: float) -> Self:
        """Multiply the replicas of every HPA's target, within the HPA's limits, and of every other Deployment.

        Deployments in the `kube-*` namespaces are scaled only if they have an HPA.
        """
        return self._edited(replicas.with_scale(self.cluster, factor), "with_scale", factor)

    def with_requests(
        self,
        workload: str,
        *,
        cpu: specs.Quantity | None = None,
        memory: specs.Quantity | None = None,
        gpu: specs.Quantity | None = None,
        resources: Mapping[str, specs.Quantity] | None = None,
    ) -> Self:
        """Set what each of its pods requests in total, sidecars included. `resources` takes any other resource by name.

        Running pods that now ask for more are pending again.
        """
        named = {"cpu": cpu, "memory": memory, "nvidia.com/gpu": gpu}
        result = specs.with_requests(self.cluster, workload, named, resources)
        return self._edited(result, "with_requests", workload, cpu=cpu, memory=memory, gpu=gpu, resources=resources)

    def with_toleration(self, workload: str, taint: str | Taint) -> Self:
        """Tolerate a taint, written `key=value:Effect`. Leave out the value or the effect to tolerate any."""
        return self._edited(specs.with_toleration(self.cluster, workload, taint), "with_toleration", workload, taint)

    def with_node_selector(self, workload: str, labels: Mapping[str, str | Iterable[str] | None]) -> Self:
        """Require a value, or one of a list, for each key, in nodeSelector and affinity alike. None drops a key."""
        result = specs.with_node_selector(self.cluster, workload, labels)
        return self._edited(result, "with_node_selector", workload, labels)

    def with_spread(
        self, workload: str, key: str, *, max_skew: int | None = None, min_domains: int | None = None
    ) -> Self:
        """Change the DoNotSchedule topology spread constraint on a topology key. Running pods stay where they are."""
        result = specs.with_spread(self.cluster, workload, key, max_skew, min_domains)
        return self._edited(result, "with_spread", workload, key, max_skew=max_skew, min_domains=min_domains)

    def without_pod_rule(self, workload: str, rule: str, key: str) -> Self:
        """Drop the required `spread`, `affinity` or `anti-affinity` on a topology key, as making it preferred would."""
        result = specs.without_pod_rule(self.cluster, workload, rule, key)
        return self._edited(result, "without_pod_rule", workload, rule, key)

    def with_safe_to_evict(self, workload: str, safe: bool = True) -> Self:
        """Set the annotation `cluster-autoscaler.kubernetes.io/safe-to-evict` on its pods."""
        result = eviction.with_safe_to_evict(self.cluster, workload, safe)
        return self._edited(result, "with_safe_to_evict", workload, safe)

    def with_disruption_budget(
        self, name: str, *, max_unavailable: int | None = None, min_available: int | None = None
    ) -> Self:
        """Change the PodDisruptionBudget `namespace/name`. If `name` is only a workload's, add a budget for it."""
        result = eviction.with_disruption_budget(self.cluster, name, max_unavailable, min_available)
        limit = {"min_available": min_available} if max_unavailable is None else {"max_unavailable": max_unavailable}
        return self._edited(result, "with_disruption_budget", name, **limit)

    def with_scale_down_allowed(self, *nodes: str) -> Self:
        """Remove the annotation `cluster-autoscaler.kubernetes.io/scale-down-disabled` from these nodes."""
        return self._edited(eviction.with_scale_down_allowed(self.cluster, nodes), "with_scale_down_allowed", *nodes)

    def with_node_group(
        self,
        name: str,
        *,
        min_size: int | None = None,
        max_size: int | None = None,
        target_size: int | None = None,
        price_per_hour: float | None = None,
        out_of_stock: bool | None = None,
        resize_error: str | None = None,
        zero_or_max: bool | None = None,
        autoscaled: bool | None = None,
        template: Mapping[str, Any] | None = None,
        labels: Mapping[str, str | None] | None = None,
        taints: Taints | None = None,
        like: str | None = None,
        zones: str | Iterable[str] | None = None,
        boot_time: str | float | timedelta | None = None,
        spot: bool | None = None,
    ) -> Self:
        """Edit the group with this id or pool name, or add one from a `template` or `like` another group.

        `template` is a Node manifest or a short one, as in the node-group file: `{"cpu": 8, "memory": "32Gi"}`.
        `labels` are merged in (None removes one) and `taints` replace the old ones. Only new nodes get these.
        A group that is `out_of_stock` takes orders that never arrive; one with a `resize_error` refuses them at once.
        A group with several `zones` grows in each of them. `boot_time` is seconds or a duration, such as `"3m"`.
        """
        change = groups.GroupChange(
            min_size=min_size,
            max_size=max_size,
            target_size=target_size,
            price_per_hour=price_per_hour,
            out_of_stock=out_of_stock,
            resize_error=resize_error,
            zero_or_max=zero_or_max,
            autoscaled=autoscaled,
            template=template,
            labels=labels,
            taints=taints,
            like=like,
            zones=zones if zones is None or isinstance(zones, str) else list(zones),
            boot_time=boot_time.total_seconds() if isinstance(boot_time, timedelta) else boot_time,
            spot=spot,
        )
        added = {group for edit in self.edits if edit.kind == "new group" for group in edit.groups}
        result = groups.with_node_group(self.cluster, name, change, added)
        return self._edited(result, "with_node_group", name, **change.shown)

    def with_prices(self, per_hour: Mapping[str, float], *, currency: str | None = None, spot: bool = False) -> Self:
        """Price the on-demand groups, or else the `spot` groups, by machine type. Unused types are ignored."""
        result = prices.with_prices(self.cluster, per_hour, currency, spot=spot)
        return self._edited(result, "with_prices", per_hour, currency=currency, spot=spot or None)

    def with_machine_types(self, machine_types: prices.MachineTypes) -> Self:
        """Offer autoprovisioning these types: short templates by name, which may add `price_per_hour`, `max_size`."""
        result = prices.with_machine_types(self.cluster, machine_types)
        return self._edited(result, "with_machine_types", machine_types if isinstance(machine_types, Mapping) else ...)

    def without_nodes(self, *names: str, zone: str | None = None) -> Self:
        """Lose nodes. Their controllers' pods are pending again, and a lost zone gives no new nodes."""
        return self._edited(losses.without_nodes(self.cluster, names, zone), "without_nodes", *names, zone=zone)

    def from_minimum_sizes(self) -> Self:
        """A rebuild: every autoscaled group is cut to its minimum, and the pods of the other nodes are pending."""
        return self._edited(losses.from_minimum_sizes(self.cluster), "from_minimum_sizes")

    def _without_hooks(self) -> Self:
        """This and `_during_hook` are for the gate, which cannot import the edits."""
        return replace(self, cluster=hooks.without_hooks(self.cluster))

    def _during_hook(self, key: str, phase: str) -> Self:
        return replace(self, cluster=hooks.during_hook(self.cluster, key, phase))

    def _edited(self, result: EditResult, method: str, /, *arguments: Any, **keywords: Any) -> Self:
        call = format_call(method, arguments, keywords)
        edit = Edit(description=result.description, call=call, kind=result.kind, groups=result.groups)
        # An edit may settle what was assumed about a group, or bring a new assumption.
        settings, old, new = result.settings or self.settings, [], []
        if result.groups or result.settings:
            old, new = cluster_warnings(self.cluster, self.settings), cluster_warnings(result.cluster, settings)
        kept = [warning for warning in self.warnings if warning in new or warning not in old]
        warnings = tuple(dict.fromkeys((*kept, *(each for each in new if each not in old), *result.warnings)))
        return replace(self, cluster=result.cluster, settings=settings, warnings=warnings, edits=(*self.edits, edit))

    @property
    def as_of(self) -> float:
        """The time to show to users; 0 if unknown."""
        return self.read_at or self.cluster.now

    @cached_property
    def _nodes(self) -> pl.DataFrame:
        return frames.node_frame(self.cluster, self._pods)

    @cached_property
    def _pods(self) -> pl.DataFrame:
        return frames.pod_frame(self.cluster)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Saved.__struct_fields__}

    def __str__(self) -> str:
        cluster = self.cluster
        unbound = cluster.pods.frame["node"].null_count()
        edits = f", {count(len(self.edits), 'edit')}" if self.edits else ""
        return (
            f"<Snapshot: {count(len(cluster.nodes), 'node')}, {count(len(cluster.groups), 'node group')}, "
            f"{count(len(cluster.pods), 'pod')} ({unbound:,} without a node), "
            f"{count(len(self.warnings), 'warning')}{edits}>"
        )
