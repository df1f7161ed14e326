"""Rollouts, step by step: the controllers replace pods while the scheduler and the autoscaler run."""

import math
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl

from toolkit.engine.compiled.context import Context
from toolkit.engine.scheduling.live_cluster import LiveCluster, LivePod
from toolkit.engine.simulation.replay import Replayer
from toolkit.model.cluster import Cluster
from toolkit.model.pods import ORDINAL, OVER_QUOTA, PodTable
from toolkit.model.quotas import Quota, times
from toolkit.model.rollouts import Rollout
from toolkit.progress import Progress

READY_SECONDS = 30
"""From getting a node to being available. An old pod frees its room at once."""
_HANGS_AFTER_SECONDS = 2 * 3600
_KEY = pl.concat_str("namespace", "workload_kind", "workload_name", separator="/").alias("key")
_WAITING = {"node": None, "nominated_node": None, "scheduler_message": None, "started": None, "ready": False}


def before_rollouts(cluster: Cluster) -> tuple[Cluster, pl.DataFrame]:
    """The cluster with both the old and the new pods, and the `row`, `key`, `name` and `is_new` of each of those."""
    partitions = {key: rollout.partition for key, rollout in cluster.rollouts.items()}
    table = cluster.pods.joined(cluster.old_pods or PodTable.empty())
    partition = _KEY.replace_strict(partitions, default=None, return_dtype=pl.Int64)
    is_old = pl.int_range(pl.len()) >= len(cluster.pods)
    is_new = ~is_old & ~pl.col("terminating") & (ORDINAL.fill_null(0) >= partition).fill_null(False)
    lost = is_old & ~pl.col("node").is_in([node.name for node in cluster.nodes])
    reason = pl.when(pl.col("node").is_null()).then("pending_reason").otherwise(pl.lit("Unschedulable"))
    waiting = {name: pl.lit(value) for name, value in _WAITING.items()} | {"pending_reason": reason}
    frame = table.frame.with_columns(
        *(pl.when(is_new | lost).then(value).otherwise(name).alias(name) for name, value in waiting.items()),
        is_new=is_new,
        is_old=is_old,
    ).sort("namespace", "name", "is_new")
    members = frame.with_row_index("row").filter(pl.col("is_new") | pl.col("is_old"))
    held = pl.col("pending_reason").is_in([OVER_QUOTA, "SchedulingGated"]).fill_null(False)
    members = members.select("row", _KEY, "name", "is_new", held=held, ordinal=ORDINAL)
    pods = replace(table, frame=frame.drop("is_new", "is_old"))
    return replace(cluster, pods=pods, rollouts={}, old_pods=None), members


class RolloutController:
    """A Deployment's or a StatefulSet's controller, for one rollout."""

    def __init__(
        self, live: LiveCluster, key: str, rollout: Rollout, members: pl.DataFrame, quotas: list[Quota]
    ) -> None:
        self._live, self.key, self.rollout, self._quotas = live, key, rollout, quotas
        new = members.filter("is_new").sort("ordinal", "name")
        self.replicas = new.height
        self._to_create = deque(live.patterns[row] for row in new["row"])
        self.pattern = next(iter(self._to_create), None)
        self._held = set(new.filter("held")["number"])
        self._names: Mapping[int, str] = dict(members.select("number", "name").drop_nulls().iter_rows())
        self._new_numbers = set(new["number"])
        self.quota_cause: str | None = None
        """Why the API server refused the last pod that the controller tried to create."""
        self._count_pods()
        self.old_nodes = {pod.node for pod in self.old}
        for pod in self.old:
            self._charge(pod, 1)
        # A StatefulSet's pod takes the name of its old pod, so it is created once that one is deleted.
        taken = {self._names[pod.number] for pod in self.old} if self._is_stateful else set()
        self._successors = {name: pod for pod in self._to_create if (name := self._names[pod.number]) in taken}
        self._to_create = deque(pod for pod in self._to_create if self._names[pod.number] not in taken)

    @property
    def _is_stateful(self) -> bool:
        return self.rollout.strategy in ("OrderedReady", "Parallel")

    @property
    def finished(self) -> bool:
        return len(self.available) == self.replicas and not self.old

    def _count_pods(self) -> None:
        """At the start, and after a preemption has replaced some."""
        pods = [pod for pod in self._live.by_workload[self.key] if pod.number in self._names]
        old = [pod for pod in pods if pod.number not in self._new_numbers]
        crowd = Counter(pod.node for pod in old)
        if self._is_stateful:
            old.sort(key=lambda pod: (len(self._names[pod.number]), self._names[pod.number]))
        else:
            old.sort(key=lambda pod: (not pod.ready, crowd[pod.node], pod.started))
        self.old = dict.fromkeys(old)
        """The last is deleted first."""
        self.starting = [pod for pod in pods if pod.number in self._new_numbers]
        self.available: list[LivePod] = []
        self._disruptions = len(self._live.disruptions)

    def sync(self) -> bool:
        """Returns whether it created or deleted a pod."""
        if self._disruptions != len(self._live.disruptions):
            self._count_pods()
        starting, self.starting = self.starting, []
        for pod in starting:
            is_ready = pod.node and pod.started + READY_SECONDS <= self._live.now
            (self.available if is_ready else self.starting).append(pod)
        before = len(self.old), len(self._to_create), len(self.starting)
        if self._is_stateful:
            self._sync_stateful_set()
        elif self.rollout.weights:
            self._sync_by_traffic()
        else:
            self._sync_deployment()
        return before != (len(self.old), len(self._to_create), len(self.starting))

    def _sync_deployment(self) -> None:
        recreate = self.rollout.strategy == "Recreate"
        surge, unavailable = (0, self.replicas) if recreate else self.rollout.limits(self.replicas)

        def scale_up() -> None:
            self._create(self.replicas + surge - len(self.old) - len(self.starting) - len(self.available))

        if not recreate:
            scale_up()
        spare = len(self.old) + len(self.available) - (self.replicas - unavailable)
        pending = [pod for pod in self._live.pending if pod in self.old]
        for _ in range(min(spare, len(self.old))):
            self._delete(pending.pop() if pending else next(reversed(self.old)))
        scale_up()

    def _sync_by_traffic(self) -> None:
        for weight in self.rollout.weights:
            new, old = (math.ceil(self.replicas * share / 100) for share in (weight, 100 - weight))
            self._create(new - len(self.starting) - len(self.available))
            if len(self.available) < new:
                return
            while len(self.old) > old:
                self._delete(next(reversed(self.old)))

    def _sync_stateful_set(self) -> None:
        """Missing pods come first, from the lowest ordinal. Then one pod at a time is replaced, from the highest."""
        in_order = self.rollout.strategy == "OrderedReady"
        if in_order and (self.starting or any(pod.workload == self.key for pod in self._live.pending)):
            return
        self._create(1 if in_order else self.replicas)
        if self.old and not self.starting and not self._to_create:
            self._delete(pod := next(reversed(self.old)))
            if successor := self._successors.pop(self._names[pod.number], None):
                self._to_create.append(successor)
                self._create(1)

    def _create(self, pods: int) -> None:
        for _ in range(min(pods, len(self._to_create))):
            pattern = self._to_create[0]
            self.quota_cause = next(self._refusals(pattern), None)
            if self.quota_cause or pattern.number in self._held:
                return
            self._charge(self._to_create.popleft(), 1)
            self.starting.append(self._live.create(pattern))

    def _refusals(self, pod: LivePod) -> Iterator[str]:
        for quota in self._quotas:
            yield from quota.unstated(pod.profile.example.shape, self._live.context.cluster.workloads[self.key])
            yield from quota.excess(self._cost(pod, quota))

    def _delete(self, pod: LivePod) -> None:
        del self.old[pod]
        self._charge(pod, -1)
        self._live.delete(pod)

    def _cost(self, pod: LivePod, quota: Quota) -> Counter[str]:
        workloads = self._live.context.cluster.workloads
        workload = workloads[self.key] if pod.number in self._new_numbers else self.rollout.old
        return quota.of_pod(pod.profile.example.shape, workload)

    def _charge(self, pod: LivePod, sign: int) -> None:
        for quota in self._quotas:
            quota.used.update(times(self._cost(pod, quota), sign))


def roll_out(
    context: Context, rollouts: Mapping[str, Rollout], members: pl.DataFrame, progress: Progress
) -> tuple[Replayer, list[RolloutController]]:
    """Runs until every rollout has finished or hangs. `context` and `members` are from `before_rollouts`."""
    context, cluster = context.with_running_pods(), context.cluster
    numbers = context.compiled.numbered.select(pl.col("row").cast(pl.UInt32)).with_row_index("number")
    members = members.join(numbers, "row", how="left", maintain_order="left")
    live = LiveCluster(context, left_out=frozenset(members.filter("is_new")["row"]))
    replayer, quotas = Replayer(live, {}, progress), _quotas(cluster, members)
    controllers = [
        RolloutController(live, key, rollouts[key], own, [q for q in quotas if q.namespace == key.partition("/")[0]])
        for (key,), own in sorted(members.partition_by("key", as_dict=True).items())
    ]
    clock, last_step, bound = live.clock, 0.0, 0
    while True:
        if any([controller.sync() for controller in controllers if not controller.finished]):  # noqa: C419
            last_step = clock.now
            replayer.changed()
        if bound != (bound := len(live.waits)):
            clock.after(READY_SECONDS, lambda: None)
        if all(each.finished for each in controllers) or clock.next_time > last_step + _HANGS_AFTER_SECONDS:
            return replayer, controllers
        progress.check()
        clock.run(clock.next_time)


def _quotas(cluster: Cluster, members: pl.DataFrame) -> list[Quota]:
    """With the usage of all but the rollouts' pods."""
    namespaces = {key.partition("/")[0] for key in members["key"].unique()}
    quotas = [Quota(key, quota) for key, quota in cluster.admission.quotas.items()]
    quotas = [quota for quota in quotas if quota.namespace in namespaces]
    own = pl.int_range(pl.len()).is_in(members["row"].cast(pl.Int64).implode())
    others = cluster.pods.frame.filter(~own, ~pl.col("terminating"), pl.col("pending_reason").ne_missing(OVER_QUOTA))
    for quota in quotas:
        pods = others.filter(namespace=quota.namespace)
        quota.used.update(quota.of_pods(pods, cluster.pods.shapes, cluster.workloads))
    return quotas
