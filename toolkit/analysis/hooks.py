"""For the gate: whether each hook gets its pods, when it runs on its own."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import polars as pl
from msgspec.structs import replace

from toolkit.engine import Run, simulate
from toolkit.model.names import Subject
from toolkit.model.pods import OVER_QUOTA
from toolkit.model.rollouts import Obstacle, ObstacleReason, short_name
from toolkit.progress import Progress

if TYPE_CHECKING:
    from toolkit.snapshot import Snapshot

_SURELY_PENDING = (pl.col("outcome") == "pending") & pl.col("doubt").is_null()


def hook_findings(snapshot: "Snapshot", app: Run, progress: Progress | None) -> Iterator[Obstacle]:
    """`app` is the run without any hook."""
    for key, hook in snapshot.cluster.hooks.items():
        for phase in hook.phases:
            run = simulate(snapshot._during_hook(key, phase), app.settings, seed=app.seed, progress=progress)
            found = [each for each in run.obstacles if each.workload == key]
            found += _hangs(run, key, app if phase == "post" else None)
            for each in found:
                yield replace(each, sure=False, message=f"{each.message} {hook.doubt}") if hook.doubt else each
            if any(each.sure for each in found):
                break


def _hangs(run: Run, key: str, app: Run | None) -> Iterator[Obstacle]:
    pods, hooks = run.pods.filter(workload=short_name(key)), run.snapshot.cluster.hooks
    stuck, doubts = pods.filter(_SURELY_PENDING).height, pods["doubt"].drop_nulls().head(1).to_list()
    if app and not stuck:
        # The simulation may have given the hook the room of a pod that is created before it.
        stuck = max(0, run.pods.filter(_SURELY_PENDING).height - app.still_pending)
    if not stuck and not doubts:
        return
    causes = []
    if stuck:
        own = run.snapshot.cluster.pods.frame.filter(Subject(*key.split("/", 2)).pods, pending_reason=OVER_QUOTA)
        beside = f"Beside the {'new' if app else 'old'} pods, its pod gets no node."
        causes, doubts = own["scheduler_message"].head(1).to_list() or [beside], []
        if "count/jobs" in causes[0] and any(not hook.stays for other, hook in hooks.items() if other != key):
            doubts = ["The Job of an earlier hook may be gone by then."]
    verb = "may" if doubts or hooks[key].doubt else "would"
    message = " ".join([f"The hook {short_name(key)} {verb} hang.", *causes, *doubts])
    yield Obstacle(workload=key, reason=ObstacleReason.HOOK_HANGS, sure=not doubts, message=message, pods=stuck)
