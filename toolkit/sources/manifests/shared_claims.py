"""Pods that share a ReadWriteOnce claim. The scheduler spreads them, and the volume attaches to one node only."""

import re
from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from toolkit.model.names import Subject
from toolkit.model.rollouts import ObstacleReason
from toolkit.model.selectors import HOSTNAME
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
    users = defaultdict(list)
    rows = pods.select(*WORKLOAD_KEY, "volume_set", "shape", is_new).iter_rows()
    for namespace, kind, name, volumes, shape, new in rows:
        for claim in {ref.name for ref in draft.volume_sets[volumes] if isinstance(ref, ClaimRef)}:
            users[f"{namespace}/{claim}"].append((Subject(namespace, kind, name), shape, new))
    for key, sharing in sorted(users.items()):
        # Jobs end, so they can take turns.
        if len(sharing) < 2 or all(each.kind in ("Job", "CronJob") for each, _, _ in sharing):
            continue
        free = [each for each, shape, new in sharing if new and not _keeps_to_a_node(draft.shapes[shape])]
        # The first pod may go anywhere, if the others follow it.
        follows = len(free) == 1 and all(new for _, _, new in sharing)
        if not follows and (judged := wanted.intersection(free)) and _attaches_once(storage, key):
            message = (
                f"{len(sharing):,} pods share the ReadWriteOnce claim {key}, and only those on one node can start. "
                "Use ReadWriteMany, a claim for each pod, or pod affinity by hostname."
            )
            draft.obstruct(min(judged), ObstacleReason.ROLLOUT_HANGS, message, sure=False)


def _keeps_to_a_node(shape: PodShape) -> bool:
    return HOSTNAME in {*(each.key for each in shape.affinity), *(each.key for each in shape.node_selector)}


def _attaches_once(storage: Storage, key: str) -> bool:
    claim = storage.claims.get(key)
    if not claim or set(claim.access_modes) != {"ReadWriteOnce"}:
        return False
    volume = storage.volumes.get(claim.volume_name, Volume())
    is_local = any(each.key == HOSTNAME for term in volume.node_affinity or () for each in term.expressions)
    driver = volume.driver or storage.classes.get(claim.storage_class, StorageClass()).provisioner
    return not is_local and not _NOT_ATTACHED.search(driver)
