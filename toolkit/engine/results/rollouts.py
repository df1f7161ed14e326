"""Whether each rollout finishes, and the nodes that the rollouts add on the way."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import polars as pl

from toolkit.engine.compiled.context import Context, compile_context
from toolkit.engine.results.pod_outcomes import live_pod_doubts
from toolkit.engine.scheduling.live_cluster import LivePod
from toolkit.engine.simulation.replay import Replayer
from toolkit.engine.simulation.rollouts import RolloutController, before_rollouts, roll_out
from toolkit.model.autoscaler.settings import Settings
from toolkit.model.rollouts import Obstacle, ObstacleReason, short_name
from toolkit.model.shape import ClaimRef
from toolkit.progress import Progress

if TYPE_CHECKING:
    from toolkit.snapshot import Snapshot

_RUNS = 3
_SCHEMA = {
    **dict.fromkeys(("workload", "strategy"), pl.String),
    **dict.fromkeys(("replicas", "max_surge", "max_unavailable", "updated"), pl.Int64),
    "outcome": pl.String,
}


@dataclass(frozen=True)
class Rollouts:
    frame: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_SCHEMA))
    add: dict[str, int] = field(default_factory=dict)
    obstacles: tuple[Obstacle, ...] = ()


def simulate_rollouts(snapshot: "Snapshot", settings: Settings, seed: int) -> Rollouts:
    rollouts = snapshot.cluster.rollouts
    if not rollouts:
        return Rollouts()
    cluster, members = before_rollouts(snapshot.cluster)
    # The nodes that a surge adds are shown at their peak.
    settings = settings.replace(scale_down_enabled=False)
    contexts = (compile_context(cluster, snapshot.settings, settings, seed + run) for run in range(_RUNS))
    context = next(contexts)
    replayer, controllers = roll_out(context, rollouts, members, Progress())
    outcomes = {each.key: [each.finished] for each in controllers}
    # Chance matters only where some pod had to wait for room.
    if replayer.cluster.pending or any(wait.seconds for wait in replayer.cluster.waits):
        for other in contexts:
            for each in roll_out(other, rollouts, members, Progress())[1]:
                outcomes[each.key].append(each.finished)
    doubts = _doubts(replace(snapshot, cluster=cluster), context, replayer, controllers)
    obstacles = {each.key: _obstacle(context, each, outcomes[each.key], doubts.get(each.key)) for each in controllers}
    rows, refused = [], {o.workload: o for o in cluster.obstacles if o.reason == ObstacleReason.REFUSED and o.sure}
    for each in controllers:
        obstacle, strategy = refused.get(each.key) or obstacles[each.key], each.rollout.strategy
        limits = each.rollout.limits(each.replicas) if strategy == "RollingUpdate" else (None, None)
        outcome = "finishes" if not obstacle else "hangs" if obstacle.sure else "cannot tell"
        rows.append((short_name(each.key), strategy, each.replicas, *limits, len(each.available), outcome))
    add = {context.groups[number].id: nodes for number, nodes in sorted(replayer.cloud.added.items())}
    return Rollouts(pl.DataFrame(rows, _SCHEMA, orient="row"), add, tuple(filter(None, obstacles.values())))


def _doubts(
    snapshot: "Snapshot", context: Context, replayer: Replayer, controllers: list[RolloutController]
) -> dict[str, str]:
    """By rollout, a doubt about a pod whose place decides whether the rollout finishes."""
    deciding: list[tuple[str, LivePod]] = []
    for each in controllers:
        deciding += [(each.key, pod) for pod in replayer.cluster.pending if pod.workload == each.key]
        if each.finished and _needs_surge(each):
            deciding += [(each.key, pod) for pod in each.available]
    doubts = live_pod_doubts(snapshot, context, (pod for _, pod in deciding), replayer.cloud.groups)
    return {key: doubts[pod.number] for key, pod in deciding if pod.number in doubts}


def _needs_surge(controller: RolloutController) -> bool:
    rollout = controller.rollout
    return rollout.strategy == "RollingUpdate" and not rollout.limits(controller.replicas)[1]


def _obstacle(context: Context, each: RolloutController, finished: list[bool], doubt: str | None) -> Obstacle | None:
    name = f"rollout of {short_name(each.key)}"
    doubts = [doubt] if doubt else []
    if len(set(finished)) > 1:
        doubts.append(
            f"It finished in {sum(finished)} of {len(finished)} runs, as pods and nodes are picked at random."
        )
    if each.finished:
        doubts += _shared_disks(context, each)
        message = " ".join([f"The {name} may hang.", *doubts])
    else:
        if each.rollout.assumed:
            doubts.append("The snapshot lacks its controller, so the manifest may start no rollout at all.")
        progress = f"with {len(each.available):,} of {each.replicas:,} pods updated"
        message = " ".join([f"The {name} {'may' if doubts else 'would'} hang {progress}. {_cause(each)}", *doubts])
    if each.finished and not doubts:
        return None
    return Obstacle(workload=each.key, reason=ObstacleReason.ROLLOUT_HANGS, sure=not doubts, message=message)


def _cause(each: RolloutController) -> str:
    if each.rollout.strategy == "OrderedReady" and not each.starting and any(not pod.node for pod in each.old):
        return "A StatefulSet replaces no pod while an old one is pending. Delete that pod after you apply the change."
    cause = "The API server refuses the next new pod, or a scheduling gate holds it."
    if each.quota_cause:
        cause = f"The {each.quota_cause}."
    elif each.starting:
        cause = "The next new pod fits no node, and the autoscaler adds none."
    if each.rollout.weights and each.old:
        return f"{cause} Argo keeps the old pods until the traffic has moved, so they make no room for it."
    if _needs_surge(each) and each.old:
        return f"{cause} maxUnavailable comes to 0, so no old pod makes room for it."
    return cause


def _shared_disks(context: Context, each: RolloutController) -> Iterator[str]:
    """The scheduler does not check that a ReadWriteOnce volume is attached to another node."""
    first = each.available[0] if each.available and each.old_nodes and _needs_surge(each) else None
    if first and first.node not in each.old_nodes:
        pod = first.profile.example
        for ref in context.cluster.pods.volume_sets[context.pods.pending["volume_set"][first.number]]:
            key = f"{pod.namespace}/{ref.name}" if isinstance(ref, ClaimRef) and not ref.ephemeral else ""
            claim = context.cluster.storage.claims.get(key)
            if claim and claim.volume_name and set(claim.access_modes) == {"ReadWriteOnce"}:
                yield (
                    f"A new pod on another node cannot mount the ReadWriteOnce claim {key} while the old pod runs. "
                    "Use the Recreate strategy."
                )
