"""Pods that share a ReadWriteOnce claim. The scheduler spreads them, and the volume attaches to one node only."""

import re
from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from toolkit.model.names import Subject
from toolkit.model.rollouts import ObstacleReason
from toolkit.model.selectors import HOSTNAME, NodeTerm, Selector
from toolkit.model.shape import ClaimRef, PodShape
from toolkit.model.storage import Storage, StorageClass, Volume
from toolkit.sources.edits.draft import Draft
from toolkit.sources.edits.replicas import WORKLOAD_KEY

# A file share ignores the access mode, and the scheduler keeps the pods of a local volume on its node.
_NOT_ATTACHED = re.compile(r"nfs|efs|file|smb|cephfs|fuse|local|hostpath|lvm|no-provisioner")


def check_shared_claims(draft: Draft, subjects: Iterable[Subject]) -> None:
    storage, wanted = draft.claims.storage(), set(subjects)
    mounting = [number for number, volumes in enumerate(draft.volume_sets) if volumes]
    pods = draft.frame.filter(pl.col("volume_set").is_in(mounting), ~pl.col("terminating"))
    workload = pl.concat_str(WORKLOAD_KEY, separator="/")
    is_new = pl.col("node").is_null() | pl.col("daemon_set") | workload.is_in(list(draft.cluster.rollouts))
    names = {node.labels.get(HOSTNAME): node.name for node in draft.cluster.nodes}
    users = defaultdict(list)
    rows = pods.select(*WORKLOAD_KEY, "volume_set", "shape", "node", is_new.alias("new")).iter_rows()
    for namespace, kind, name, volumes, shape, node, new in rows:
        for claim in {ref.name for ref in draft.volume_sets[volumes] if isinstance(ref, ClaimRef)}:
            users[f"{namespace}/{claim}"].append(
                (Subject(namespace, kind, name), draft.shapes[shape], None if new else node)
            )
    for key, sharing in sorted(users.items()):
        # Jobs end, so they can take turns.
        if len(sharing) < 2 or all(each.kind in ("Job", "CronJob") for each, _, _ in sharing):
            continue
        hosts = [node or _only_host(shape) for _, shape, node in sharing]
        taken = {names.get(host, host) for host in hosts if host}
        free = [
            each
            for (each, shape, node), host in zip(sharing, hosts, strict=True)
            if not node and (len(taken) > 1 if host else HOSTNAME not in {term.key for term in shape.affinity})
        ]
        # The first pod may go anywhere, if the others follow it.
        follows = len(free) == 1 and not taken
        if not follows and (judged := wanted.intersection(free)) and _attaches_once(storage, key):
            message = (
                f"{len(sharing):,} pods share the ReadWriteOnce claim {key}, and only those on one node can start. "
                "Use ReadWriteMany, a claim for each pod, or pod affinity by hostname."
            )
            draft.obstruct(min(judged), ObstacleReason.ROLLOUT_HANGS, message, sure=False)


def _only_host(shape: PodShape) -> str | None:
    terms = shape.node_affinity or (NodeTerm(),)
    hosts = [_hosts((*shape.node_selector, *term.expressions, *term.fields)) for term in terms]
    return min(hosts[0]) if all(hosts) and len(set().union(*hosts)) == 1 else None


def _hosts(selector: Selector) -> set[str]:
    """The fewest that it names. Empty if it allows any."""
    named = (set(each.values) for each in selector if each.key in (HOSTNAME, "metadata.name") and each.operator == "In")
    return min(named, key=len, default=set())


def _attaches_once(storage: Storage, key: str) -> bool:
    claim = storage.claims.get(key)
    if not claim or set(claim.access_modes) != {"ReadWriteOnce"}:
        return False
    volume = storage.volumes.get(claim.volume_name, Volume())
    is_local = any(each.key == HOSTNAME for term in volume.node_affinity or () for each in term.expressions)
    driver = volume.driver or storage.classes.get(claim.storage_class, StorageClass()).provisioner
    return not is_local and not _NOT_ATTACHED.search(driver)
