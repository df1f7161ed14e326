"""The workloads' controllers: they create and delete pods to follow the demand."""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence

from toolkit.engine.scheduling.live_cluster import LiveCluster, LivePod
from toolkit.model.demand import QuotaRoom


class Controllers:
    def __init__(self, cluster: LiveCluster, patterns: Mapping[str, LivePod], quotas: Sequence[QuotaRoom]) -> None:
        self._cluster, self._patterns, self._quotas = cluster, patterns, quotas
        self._retired: dict[str, list[LivePod]] = defaultdict(list)
        """A StatefulSet's deleted pods. The last is the next to come back, with its own volumes."""
        self._at_start = {workload: len(cluster.by_workload[workload]) for workload in patterns}
        self.refused: dict[str, deque[float | None]] = {}
        """By workload, the duration of each pod that a quota refuses for now."""
        self.refusals: dict[tuple[str, str], int] = {}
        """By quota and workload, the most pods that it refused at one time."""

    def run_pods(self, workload: str, pods: int, seconds: float) -> None:
        self.refused.setdefault(workload, deque()).extend([seconds] * pods)
        self.create_pods()

    def create_pods(self) -> None:
        """As many of the wanted ones as the quotas admit."""
        for workload, wanted in list(self.refused.items()):
            room = {quota.key: self._room(quota, workload, len(wanted)) for quota in self._quotas}
            pattern, retired = self._patterns[workload], self._retired[workload]
            for _ in range(min([len(wanted), *room.values()])):
                duration = wanted.popleft()
                self._cluster.create(retired.pop() if retired and duration is None else pattern, duration)
            if wanted:
                key = (min(room, key=room.__getitem__), workload)
                self.refusals[key] = max(self.refusals.get(key, 0), len(wanted))
            else:
                del self.refused[workload]

    def _room(self, quota: QuotaRoom, workload: str, wanted: int) -> int:
        if workload not in quota.charges:
            return wanted
        added = {name: len(self._cluster.by_workload[name]) - self._at_start[name] for name in quota.charges}
        for entry, left in quota.left.items():
            if charge := quota.charges[workload].get(entry):
                used = sum(pods * quota.charges[name].get(entry, 0) for name, pods in added.items())
                wanted = min(wanted, (left - used) // charge)
        return 0 if workload in quota.refuses else max(0, wanted)

    def scale(self, workload: str, replicas: int) -> int:
        """Returns the change in the pods that it wants."""
        cluster, pattern, retired = self._cluster, self._patterns[workload], self._retired[workload]
        pods = [pod for pod in cluster.by_workload[workload] if pod.duration is None]
        if pattern.owner:
            cluster.replicas[pattern.owner] = replicas
        jobs = [duration for duration in self.refused.get(workload, ()) if duration is not None]
        self.refused[workload] = deque([*jobs, *[None] * (replicas - len(pods))])
        if replicas >= len(pods):
            self.create_pods()
            return replicas - len(pods)
        if is_ordered := workload.split("/")[1] == "StatefulSet":
            pods.sort(key=self._ordinal, reverse=True)
        else:
            crowd = Counter(pod.node for pod in pods)
            pods.sort(key=lambda pod: (pod.node is not None, pod.ready, -crowd[pod.node], -pod.started, -pod.created))
        for pod in pods[: len(pods) - replicas]:
            cluster.delete(pod)
            if is_ordered:
                retired.append(pod)
        self.create_pods()
        return replicas - len(pods)

    def _ordinal(self, pod: LivePod) -> tuple[bool, int, str]:
        name = self._cluster.context.compiled.numbered["name"][pod.number]
        return pod.number == self._patterns[pod.workload].number, len(name), name
