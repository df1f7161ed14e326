"""From the names that users type to pods and node groups."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from toolkit.common.text import did_you_mean, listed
from toolkit.errors import InputError
from toolkit.model.cluster import Cluster
from toolkit.model.nodes import NodeGroup
from toolkit.model.selectors import ZONE, well_known

_SHORT_KINDS = {
    "po": "pod",
    "deploy": "deployment",
    "rs": "replicaset",
    "sts": "statefulset",
    "ds": "daemonset",
    "cj": "cronjob",
    "rc": "replicationcontroller",
}
_ROLES = (
    (pl.lit("Pod"), pl.col("name")),
    (pl.col("owner_kind"), pl.col("owner_name")),
    (pl.col("workload_kind"), pl.col("workload_name")),
)


@dataclass(frozen=True, order=True)
class Subject:
    """A pod, a pod's direct controller or its top one."""

    namespace: str
    kind: str
    name: str

    @property
    def pods(self) -> pl.Expr:
        """True for its rows of a `PodTable`'s frame."""
        roles = [(kind == self.kind) & (name == self.name) for kind, name in _ROLES]
        return (pl.col("namespace") == self.namespace) & pl.any_horizontal(roles).fill_null(False)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.kind}/{self.name}"


def find_subject(cluster: Cluster, name: str) -> Subject:
    """`name` is `namespace/name`, `namespace/Kind/name` or, where that is unambiguous, `Kind/name` or a bare name."""
    if not isinstance(name, str):
        raise InputError(f"Name a pod or workload as namespace/name, not {name!r}.")
    *scope, last = name.strip().split("/")
    same_name = sorted(Subject(*row) for row in _subjects(cluster, last).iter_rows())
    match scope:
        case []:
            found = same_name
        case [first]:
            found = [each for each in same_name if each.namespace == first]
            found = found or [each for each in same_name if _is_kind(each, first)]
        case [namespace, kind]:
            found = [each for each in same_name if each.namespace == namespace and _is_kind(each, kind)]
        case _:
            found = []
    if len(found) > 1:
        raise InputError(f"{name!r} is ambiguous; write one of {', '.join(map(str, found[:10]))}.")
    if not found:
        hint = did_you_mean(name, _likely_names(cluster, last), most=3)
        if same_name:
            hint = f" Did you mean {' or '.join(map(str, same_name[:3]))}?"
        raise InputError(f"There is no pod or workload {name!r}.{hint}")
    return found[0]


def shared_labels(cluster: Cluster, subject: Subject) -> dict[str, str]:
    """Those that all its pods have, and that its next revision will have too."""
    numbers = cluster.pods.frame.filter(subject.pods)["label_set"].unique()
    first, *others = [cluster.pods.label_sets[number] for number in numbers] or [{}]
    shared = {key: value for key, value in first.items() if all(each.get(key) == value for each in others)}
    return {key: value for key, value in sorted(shared.items()) if not key.endswith(("-hash", "pod-name", "-index"))}


def shown_names(groups: Sequence[NodeGroup]) -> dict[str, str]:
    """By id, each group's pool name. Where groups share that, it is `pool/zone`, or else the id."""
    pools = Counter(group.name for group in groups)
    names = [group.name if pools[group.name] == 1 else _with_zone(group) for group in groups]
    uses = Counter(names)
    return {group.id: name if uses[name] == 1 else group.id for group, name in zip(groups, names, strict=True)}


def _with_zone(group: NodeGroup) -> str:
    zone = well_known(group.node_selector, ZONE) or (group.template.node.zone if group.template else None)
    return f"{group.name}/{zone}" if zone else group.name


def pool_groups(cluster: Cluster, group: NodeGroup) -> tuple[NodeGroup, ...]:
    """The groups whose size limits the cloud sets together with this one's: a pool's zones, unless it has totals."""
    if not group.pool or group.pool.kind != "GKE node pool" or group.pool.total_limits:
        return (group,)
    return tuple(each for each in cluster.groups if each.pool and each.pool.name == group.pool.name) or (group,)


def matching_groups(cluster: Cluster, name: str) -> list[NodeGroup]:
    """The group with this id or shown name, else every group of the pool with this name."""
    shown = shown_names(cluster.groups)
    found = [group for group in cluster.groups if group.id == name]
    return found or [group for group in cluster.groups if name in (group.name, shown[group.id])]


def find_groups(cluster: Cluster, name: str) -> list[NodeGroup]:
    """As `matching_groups`, but finding none is an error."""
    if found := matching_groups(cluster, name):
        return found
    raise InputError(f"There is no node group {name!r}.{group_hint(cluster, name)}")


def group_hint(cluster: Cluster, name: str) -> str:
    names = sorted({group.name for group in cluster.groups})
    known = {*names, *(group.id for group in cluster.groups)}
    return did_you_mean(name, known, most=3) or choices("The groups are", names)


def choices(lead: str, names: list[str]) -> str:
    """A sentence to append to an error, or nothing."""
    return f" {lead} {listed(names, 12)}." if names else ""


def _is_kind(subject: Subject, word: str) -> bool:
    word = word.lower().partition(".")[0]
    return subject.kind.lower() in (word, word.removesuffix("s"), _SHORT_KINDS.get(word))


def _subjects(cluster: Cluster, name: str) -> pl.DataFrame:
    """Everything with exactly this name."""
    frame = cluster.pods.frame
    of_pods = [frame.filter(named == name).select("namespace", kind=kind, name=named) for kind, named in _ROLES]
    return pl.concat([*of_pods, _controllers(cluster).filter(pl.col("name") == name)]).unique()


def _controllers(cluster: Cluster) -> pl.DataFrame:
    """These may have no pods."""
    rows = [(each.pod.namespace, "DaemonSet", each.pod.name) for each in cluster.daemon_sets]
    keys = [*cluster.workloads, *(each.workload for each in cluster.obstacles)]
    rows += [(namespace, kind, name) for namespace, kind, name in (key.split("/", 2) for key in keys)]
    return pl.DataFrame(rows, schema=dict.fromkeys(("namespace", "kind", "name"), pl.String), orient="row")


def _likely_names(cluster: Cluster, name: str) -> list[str]:
    """Workloads, and only the pods that start alike: comparing a name with every pod's would take seconds."""
    frame = cluster.pods.frame
    pods = frame.select("namespace", "name").filter(pl.col("name").str.starts_with(name[:-5] or name)).head(200)
    workloads = frame.select("namespace", name="workload_name").unique().sort(pl.all()).head(20_000)
    candidates = pl.concat([pods, workloads, _controllers(cluster).drop("kind")])
    return candidates.select(pl.concat_str("namespace", "name", separator="/")).to_series().to_list()
