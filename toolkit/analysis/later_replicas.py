"""For the gate: whether workloads still fit once their pod autoscalers raise the count that a manifest gave."""

from collections.abc import Iterator, Mapping

import polars as pl

from toolkit.common.text import count
from toolkit.engine import Run, simulate
from toolkit.model.names import Subject
from toolkit.model.rollouts import Obstacle, ObstacleReason, short_name
from toolkit.progress import Progress


def later_findings(run: Run, baseline: Run | None, progress: Progress | None) -> Iterator[Obstacle | str]:
    """Doubts and warnings. The load decides the count, so nothing here is sure."""
    cluster, old = run.snapshot.cluster, baseline.snapshot.cluster.workloads if baseline else {}
    held, idle = {}, {}
    for key, workload in cluster.workloads.items():
        if (later := workload.later_replicas) is None:
            continue
        pods = cluster.pods.frame.filter(Subject(*key.split("/", 2)).pods, ~pl.col("terminating")).height
        if 0 < pods < later:
            held[key] = later
        elif not pods and workload.pod and not (key in old and old[key].template_hash == workload.template_hash):
            idle[key] = later

    def scaled(replicas: Mapping[str, int]) -> Run:
        snapshot = run.snapshot
        for key, number in replicas.items():
            snapshot = snapshot.with_replicas(key, max(1, number))
        return simulate(snapshot, run.settings, seed=run.seed, progress=progress)

    if held and (after := scaled(held)).still_pending > max(each.still_pending for each in (run, baseline or run)):
        for key in [key for key in held if _pending(after, key).height] or held:
            yield _doubt(key, held[key], after.still_pending - run.still_pending)
    # Idle workloads need not wake at the same time, so one that fails beside the others is tried alone.
    together = scaled(idle) if idle else run
    for key in (key for key in idle if _pending(together, key).height):
        pending = _pending(together if len(idle) == 1 else scaled({key: idle[key]}), key)
        if idle[key] and pending["doubt"].null_count():
            yield _doubt(key, idle[key], pending.height)
        elif pending.height:
            outcome = "would" if pending["doubt"].null_count() else "may"
            yield f"{key} has no replicas. If it is scaled up, its pods {outcome} stay pending."


def _pending(run: Run, key: str) -> pl.DataFrame:
    return run.pods.filter(workload=short_name(key), outcome="pending")


def _doubt(key: str, replicas: int, pending: int) -> Obstacle:
    message = (
        f"If its autoscaler takes {key} to {count(replicas, 'replica')}, {count(pending, 'more pod')} would stay "
        f"pending. To see why, add the what-if {short_name(key)}={replicas} with --replicas or with_replicas."
    )
    return Obstacle(workload=key, reason=ObstacleReason.NO_ROOM, sure=False, message=message, pods=pending)
