"""A cluster's pods while an edit works on them. Each step acts on whole columns; the table is sorted once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl
from msgspec.structs import replace as edit

from toolkit.common.memory import bytes_left
from toolkit.errors import InputError
from toolkit.model.cluster import Cluster
from toolkit.model.names import Subject
from toolkit.model.pods import POD_SCHEMA
from toolkit.model.rollouts import Obstacle, ObstacleReason, Rollout
from toolkit.model.shape import ClaimRef, PodShape, Volumes
from toolkit.model.workloads import CONTROLLER_KINDS, Workload
from toolkit.sources.edits.claims import NewClaims
from toolkit.sources.edits.result import changed
from toolkit.sources.kube.hashes import volumes_hash
from toolkit.sources.kube.pod_rows import pod_table

MAX_PODS = 1_000_000
_BYTES_PER_POD = 4096
"""What a new pod takes at the most, from the edit to a printed run."""
_FEW_PODS = 10_000
_AGE_SECONDS = 86_400  # past any wait for young pods
PENDING: dict[str, Any] = {
    "node": None,
    "nominated_node": None,
    "phase": "Pending",
    "pending_reason": "Unschedulable",
    "scheduler_message": None,
    "terminating": False,
    "deletion_time": None,
    "started": None,
    "ready": False,
    "untried": True,
    "waiting_reason": None,
}
_CONTROLLER = pl.concat_str("namespace", "owner_kind", "owner_name", separator="/").alias("controller")


class Draft:
    def __init__(self, cluster: Cluster) -> None:
        self.original = self.cluster = cluster
        """`cluster` has the edit's changes to all but pods and claims."""
        self.frame = cluster.pods.frame
        self.shapes = list(cluster.pods.shapes)
        self.label_sets = list(cluster.pods.label_sets)
        self.volume_sets = list(cluster.pods.volume_sets)
        self.warnings: list[str] = []
        self.claims = NewClaims(cluster, self.warnings)
        self._shape_numbers = {shape: number for number, shape in enumerate(self.shapes)}
        self.recorded: set[str] = set()
        """The workloads whose records the edit set."""
        self.unchanged: set[str] = set()
        """The DaemonSet pods that keep running though their rows are made anew, as `namespace/Kind/name/node`."""
        self._old_pods: list[pl.DataFrame] = []
        self._added: list[pl.DataFrame] = []
        self._removed: list[pl.DataFrame] = []

    def change(self, **parts: Any) -> None:
        self.cluster = changed(self.cluster, **parts)

    def workload(self, subject: Subject) -> Workload:
        return self.cluster.workloads.get(str(subject)) or Workload()

    def record(self, subject: Subject, workload: Workload) -> None:
        self.cluster = replace(self.cluster, workloads=self.cluster.workloads | {str(subject): workload})
        self.recorded.add(str(subject))

    def obstruct(
        self, subject: Subject, reason: ObstacleReason, message: str, *, sure: bool = True, pods: int = 0
    ) -> None:
        obstacle = Obstacle(workload=str(subject), reason=reason, sure=sure, message=message, pods=pods)
        self.change(obstacles=(*self.cluster.obstacles, obstacle))
        self.warnings.append(message)

    def clear_obstacles(self, subject: Subject) -> None:
        self.change(obstacles=tuple(each for each in self.cluster.obstacles if each.workload != str(subject)))

    def start_rollout(self, subject: Subject, rollout: Rollout, old_pods: pl.Expr) -> None:
        """A second manifest of a workload starts from the pods that really run, as the first one did."""
        if earlier := self.cluster.rollouts.get(str(subject)):
            rollout = edit(rollout, old=earlier.old)
        else:
            self._old_pods.append(self.frame.filter(old_pods, ~pl.col("terminating")))
        self.cluster = replace(self.cluster, rollouts=self.cluster.rollouts | {str(subject): rollout})

    def shape_number(self, shape: PodShape) -> int:
        if shape not in self._shape_numbers:
            self._shape_numbers[shape] = len(self.shapes)
            self.shapes.append(shape)
        return self._shape_numbers[shape]

    def label_numbers(self, label_sets: list[dict[str, str]]) -> int | pl.Series:
        """Takes one label set that all new pods share, or a unique set for each new pod."""
        return _numbers(self.label_sets, label_sets)

    def volume_numbers(self, volume_sets: list[Volumes]) -> int | pl.Series:
        return _numbers(self.volume_sets, volume_sets)

    def check_size(self, more: int) -> None:
        if self.frame.height + more > MAX_PODS:
            raise InputError(f"{more:,} more pods would take the snapshot past the limit of {MAX_PODS:,}.")
        # polars ends the process when it cannot allocate, so this must be known beforehand.
        if more > _FEW_PODS and more * _BYTES_PER_POD > (left := bytes_left()):
            raise InputError(
                f"There is not enough memory for {more:,} more pods: they need about "
                f"{more * _BYTES_PER_POD // 2**20:,} MiB, and {left // 2**20:,} MiB are left. Try fewer."
            )

    def add(self, names: pl.Series, columns: Mapping[str, Any]) -> None:
        """Pending pods, unless `columns` says otherwise. A column is one value for all, or a series."""
        if names.is_empty():
            return
        blank = {"daemon_set": False, "mirror": False, "spec_hash": 0, "env_hash": 0}
        created = self.cluster.now - _AGE_SECONDS - (columns.get("scale_up_delay") or 0)
        values = blank | PENDING | {"created": created, **columns, "name": names}
        rows = names.to_frame().select(_column(name, values.get(name)) for name in POD_SCHEMA)
        if columns.get("node") is not None:
            rows = rows.with_columns(ready=True, started=pl.coalesce("started", "created"))
        self._added.append(rows)
        # Every later step pays for each chunk, and manifests add one for each workload.
        self.frame = pl.concat([self.frame, rows], rechunk=self.frame.n_chunks() >= 4)

    def remove(self, which: pl.Expr) -> int:
        kept = self.frame.filter(~which.fill_null(False))
        removed = self.frame.height - kept.height
        if removed:
            self._removed.append(self.frame.filter(which))
            self.frame = kept
        return removed

    def update(self, which: pl.Expr, values: Mapping[str, Any]) -> None:
        if self.frame.select(which.any()).item():
            self.frame = self.frame.with_columns(
                pl.when(which).then(_column(name, value)).otherwise(name).alias(name) for name, value in values.items()
            )

    def reshape(self, which: pl.Expr, change: Callable[[PodShape], PodShape]) -> None:
        old = self.frame.filter(which)["shape"].unique().sort().to_list()
        moves = {number: new for number in old if (new := self.shape_number(change(self.shapes[number]))) != number}
        if moves:
            moved = which & pl.col("shape").is_in(list(moves))
            self.update(moved, {"shape": pl.col("shape").replace(moves), "scheduler_message": None})

    def relabel(self, which: pl.Expr, labels: Mapping[str, str]) -> None:
        old = self.frame.filter(which)["label_set"].unique().sort().to_list()
        moves = {number: len(self.label_sets) + offset for offset, number in enumerate(old)}
        self.label_sets += [{**self.label_sets[number], **labels} for number in old]
        self.update(which, {"label_set": pl.col("label_set").replace(moves)})

    def evict(self, which: pl.Expr) -> int:
        """Replace running pods by pending ones, as their controllers would. Returns how many."""
        running = which & pl.col("node").is_not_null() & ~pl.col("terminating")
        pods = self.frame.filter(running)
        self._renew_ephemeral_claims(pods)
        self.reshape(running, lambda shape: edit(shape, resized_requests=None))
        old_enough = self.cluster.now - _AGE_SECONDS - pl.col("scale_up_delay").fill_null(0)
        self.update(running, PENDING | {"created": pl.min_horizontal("created", old_enough)})
        return pods.height

    def finish(self) -> Cluster:
        cluster = replace(self.cluster, storage=self.claims.storage())
        if self._old_pods:
            old = pod_table(pl.concat(self._old_pods), self.shapes, self.label_sets, self.volume_sets)
            cluster = replace(cluster, old_pods=cluster.old_pods.joined(old) if cluster.old_pods else old)
        if self.frame is self.original.pods.frame:
            return cluster
        pods = pod_table(self._with_hashes(), self.shapes, self.label_sets, self.volume_sets)
        return changed(
            replace(cluster, pods=pods), events=self._events_that_still_apply(), controllers=self._controllers()
        )

    def _controllers(self) -> dict[str, int]:
        """A controller that gained or lost pods wants as many as it now has. New pods bring their controller."""

        def owners(frames: list[pl.DataFrame]) -> set[str]:
            known = pl.col("owner_kind").is_in(CONTROLLER_KINDS)
            return set(pl.concat(frames).filter(known).select(_CONTROLLER.unique()).to_series()) if frames else set()

        old = self.cluster.controllers
        resized = sorted(owners(self._added) | (owners(self._removed) & old.keys()))
        if not resized:
            return old
        names = pl.col("owner_name").is_in([key.split("/", 2)[2] for key in resized])
        counts = dict(self.frame.filter(names, ~pl.col("terminating")).group_by(_CONTROLLER).len().iter_rows())
        return old | {key: counts.get(key, 0) for key in resized}

    def _with_hashes(self) -> pl.DataFrame:
        """Running pods have no spec hash. A replacement copies that of a pending sibling with the same volumes."""
        hashes = pl.col("spec_hash", "env_hash")
        waiting = pl.col("node").is_null() & pl.col("owner_uid").is_not_null()
        unhashed = waiting & (pl.col("spec_hash") == 0)
        if not self.frame.select(unhashed.any()).item():
            return self.frame
        numbers = self.frame.filter(waiting)["volume_set"].unique()
        named = pl.Series([volumes_hash(self.volume_sets[number]) for number in numbers], dtype=pl.UInt64)
        by_set = pl.col("volume_set").replace_strict(numbers, named, default=None, return_dtype=pl.UInt64)
        frame = self.frame.with_columns(named=by_set)
        siblings = hashes.filter(waiting & ~unhashed).first().over("namespace", "owner_uid", "label_set", "named")
        return frame.with_columns(pl.when(unhashed).then(siblings.fill_null(pl.col("named"))).otherwise(hashes))

    def _events_that_still_apply(self) -> tuple[Any, ...]:
        if not self.cluster.events:
            return ()
        key = ["namespace", "name", "shape", "created"]
        waiting = self.original.pods.frame.filter(pl.col("node").is_null())
        untouched = set(waiting.join(self.frame, on=key, how="semi").select("namespace", "name").iter_rows())
        return tuple(event for event in self.cluster.events if (event.namespace, event.pod) in untouched)

    def _renew_ephemeral_claims(self, pods: pl.DataFrame) -> None:
        for namespace, workload, number in pods.select("namespace", "workload_name", "volume_set").unique().iter_rows():
            for ref in self.volume_sets[number]:
                if isinstance(ref, ClaimRef) and ref.ephemeral:
                    key = f"{namespace}/{ref.name}"
                    if claim := self.cluster.storage.claims.get(key):
                        self.claims.add([key], claim, f"{namespace}/{workload}", recreate=True)


def _numbers(table: list[Any], values: Sequence[Any]) -> int | pl.Series:
    if len(values) == 1:
        if values[0] not in table:
            table.append(values[0])
        return table.index(values[0])
    table.extend(values)
    return pl.int_range(len(table) - len(values), len(table), eager=True)


def _column(name: str, value: Any) -> pl.Expr:
    return (value if isinstance(value, pl.Expr) else pl.lit(value)).cast(POD_SCHEMA[name]).alias(name)
