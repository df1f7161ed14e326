"""What a snapshot offers to choose from, worked out once for each."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import polars as pl

from providers import cloud_of
from providers.model import KubeNode
from toolkit.model.names import shown_names
from toolkit.model.pods import WORKLOAD
from toolkit.model.rollouts import Obstacle, short_name
from toolkit.snapshot import Snapshot

K = TypeVar("K")
T = TypeVar("T")
_SCALABLE = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "Job", "Rollout")


def remembered(work: Callable[[K], T]) -> Callable[[K], T]:
    """For as long as the argument lives."""
    known: WeakKeyDictionary[Any, T] = WeakKeyDictionary()

    @wraps(work)
    def call(argument: K) -> T:
        if argument not in known:
            known[argument] = work(argument)
        return known[argument]

    return call


class Workload(NamedTuple):
    label: str
    replicas: int


@remembered
def workloads(snapshot: Snapshot) -> dict[str, Workload]:
    """Those that can be scaled, by `namespace/Kind/name`. The most pending come first."""
    target = pl.concat_str("namespace", "workload_kind", "workload_name", separator="/").alias("target")
    pods = snapshot.cluster.pods.frame.filter(pl.col("workload_kind").is_in(_SCALABLE), ~pl.col("terminating"))
    found = pods.group_by(target, WORKLOAD).agg(pods=pl.len(), pending=pl.col("node").null_count())
    label = pl.when(pl.col("workload").is_duplicated()).then("target").otherwise("workload")
    rows = found.sort("pending", "target", descending=[True, False]).select("target", label.alias("label"), "pods")
    running = {target: Workload(label, pods) for target, label, pods in rows.rows()}
    idle = (name for name, each in snapshot.cluster.workloads.items() if each.pod and name not in running)
    return running | {name: Workload(name, 0) for name in idle if name.split("/")[1] in _SCALABLE}


def full_name(snapshot: Snapshot, workload: str, obstacles: Iterable[Obstacle] = ()) -> str:
    """With its kind, for a Deployment and a Job may share a name."""
    waiting = snapshot.cluster.pods.frame.filter(pl.col("node").is_null()).filter(WORKLOAD.eq(workload))
    kind = waiting["workload_kind"].drop_nulls().first()
    if kind:
        return workload.replace("/", f"/{kind!s}/", 1)
    return next((each.workload for each in obstacles if short_name(each.workload) == workload), workload)


@remembered
def groups(snapshot: Snapshot) -> dict[str, str]:
    """Names by id, sorted by name."""
    found = snapshot.cluster.groups
    return dict(sorted(shown_names(found).items(), key=lambda each: each[1]))


@remembered
def zones(snapshot: Snapshot) -> list[str]:
    return sorted({node.zone for node in snapshot.cluster.nodes if node.zone})


@remembered
def shapeless(snapshot: Snapshot) -> set[str]:
    """The groups of which nothing shows what a node looks like."""
    peopled = {node.group for node in snapshot.cluster.nodes}
    return {group.id for group in snapshot.cluster.groups if not group.template and group.id not in peopled}


@remembered
def in_use(snapshot: Snapshot) -> tuple[int, int, int]:
    """Nodes, cores and GiB."""
    nodes = snapshot.cluster.nodes
    cpu, memory = (sum(node.capacity.get(name, 0) for node in nodes) for name in ("cpu", "memory"))
    return len(nodes), round(cpu / 1000), round(memory / 2**30)


@remembered
def has_gpus(snapshot: Snapshot) -> bool:
    return bool(snapshot.node_groups["gpus"].sum())


@remembered
def cloud_name(snapshot: Snapshot) -> str | None:
    """The cloud that its nodes run on, if we have a provider for it."""
    return cloud_of(KubeNode(node.name, node.provider_id, node.labels) for node in snapshot.cluster.nodes)
