"""The controllers, the scheduler, the autoscaler and the cloud, together on one clock."""

from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from toolkit.common.seeds import stream
from toolkit.engine.scheduling.live_cluster import NO_GROUP, LiveCluster, LiveNode, LivePod
from toolkit.engine.scheduling.queue import schedule
from toolkit.engine.simulation.actuator import Actuator
from toolkit.engine.simulation.autoscaler import Autoscaler
from toolkit.engine.simulation.cloud import Cloud
from toolkit.engine.simulation.controllers import Controllers
from toolkit.model.demand import QuotaRoom
from toolkit.progress import Progress


class DemandRow(NamedTuple):
    time: float
    workload: str
    replicas: int | None
    pods: int | None
    duration: float | None


class NodeEvent(NamedTuple):
    time: float
    event: str
    """`ordered`, `starting` (in the snapshot), `ready`, `removed` or `given back`."""
    group: str | None
    node: str


class Replayer:
    def __init__(
        self,
        cluster: LiveCluster,
        patterns: Mapping[str, LivePod],
        progress: Progress,
        quotas: Sequence[QuotaRoom] = (),
    ) -> None:
        """`patterns` has the pod to copy for each workload that the demand names."""
        self.cluster, self._progress = cluster, progress
        self.clock, self.cloud = cluster.clock, Cloud(cluster.context)
        self.actuator = Actuator(cluster, self.clock, on_change=self.changed, on_end=self._deletion_ended)
        self.autoscaler = Autoscaler(cluster, self.cloud, self.clock, self.actuator, self._ordered)
        self.controllers = Controllers(cluster, patterns, quotas)
        self.events: list[NodeEvent] = []
        self.load = array("d")
        """After each change: the time, the pods, those without a node, and the cpu and memory that all request."""
        self._rng, self._names = stream(cluster.context.seed, "scheduler"), Counter[int]()
        self._round_is_due, self._has_more_room = False, False
        self._continue_from_snapshot()

    def run(self, until: float, demand: Iterator[DemandRow] | None = None) -> None:
        """`demand` is in the order of time."""
        for row in demand or ():
            if row.time > until:
                break
            self._run_until(row.time, until, including=False)
            self.clock.at(row.time, partial(self._apply, row))
        self._run_until(until, until, including=True)

    def _run_until(self, time: float, end: float, *, including: bool) -> None:
        while (upcoming := self.clock.next_time) < time or (including and upcoming == time):
            self._progress.update(int(upcoming), int(end), "simulated seconds")
            self.clock.run(upcoming)
        self.clock.now = time

    def _continue_from_snapshot(self) -> None:
        """Finish what is under way: nodes that start or are being removed, and pods that terminate."""
        cluster, context = self.cluster, self.cluster.context
        for node in list(cluster.nodes.values()):
            for pod in node.pods:
                if pod.deletion_time is not None and not pod.is_long_terminating:
                    self.clock.at(pod.deletion_time, partial(self._finish, pod))
            if node.state == "Deleted" and node.group != NO_GROUP:
                self.actuator.start(node, is_drain=True)
        starting = [node for node in cluster.starting_nodes() if self.cloud.delivers(node.group)]
        for node in starting:
            cluster.remove_node(node)
            self.cloud.forget_node(node.node)
            self.events.append(NodeEvent(0.0, "starting", node.node.group, node.name))
            left = self.cloud.boot_seconds(node.group) - (context.cluster.now - node.node.created)
            self.clock.at(left, partial(self._arrive, node.group, node.name))
        for number, group in enumerate(context.groups):
            if context.templates[number] and self.cloud.delivers(number):
                registered = context.readiness.count(group, "Deleted", "NotStarted")
                self._ordered(number, context.readiness.upcoming(group) - registered)
        cluster.disruptions.clear()
        self.changed()

    def _apply(self, row: DemandRow) -> None:
        if row.replicas is not None:
            self.changed(more_room=self.controllers.scale(row.workload, row.replicas) < 0)
        else:
            self.controllers.run_pods(row.workload, row.pods or 0, row.duration or 0.0)
            self.changed(more_room=False)

    def changed(self, *, more_room: bool = True) -> None:
        """Pods or nodes came or went, so the scheduler and the autoscaler look again."""
        self._has_more_room |= more_room
        if not self._round_is_due:
            self._round_is_due = True
            self.clock.after(0, self._schedule)

    def _schedule(self) -> None:
        cluster = self.cluster
        new = [pod for pod in cluster.pending if not pod.refused]
        pods = list(cluster.pending) if self._has_more_room else new
        self._round_is_due, self._has_more_room, victims = False, False, len(cluster.disruptions)
        for pod in schedule(cluster, pods, self._rng, self._progress) if pods else ():
            if pod.duration is not None:
                self.clock.after(pod.duration, partial(self._finish, pod))
        refused = any(pod.refused for pod in new) or len(cluster.disruptions) > victims
        self.autoscaler.notice(refused_pod=refused)
        self.load.extend((self.clock.now, cluster.pods, len(cluster.pending) + len(cluster.stuck), *cluster.requested))

    def _finish(self, pod: LivePod) -> None:
        if pod.node:
            self.cluster.delete(pod)
            self.controllers.create_pods()
            self.changed()

    def _ordered(self, group: int, nodes: int) -> None:
        for _ in range(nodes):
            self._names[group] += 1
            name = f"{self.cloud.groups[group].name}-new-{self._names[group]}"
            self.events.append(NodeEvent(self.clock.now, "ordered", self.cloud.groups[group].id, name))
            self.clock.after(self.cloud.boot_seconds(group), partial(self._arrive, group, name))

    def _arrive(self, group: int, name: str) -> None:
        node = self.cluster.add_node(self.cloud.start_node(group), name)
        self.events.append(NodeEvent(self.clock.now, "ready", node.node.group, name))
        self.changed()

    def _deletion_ended(self, node: LiveNode, deleted: bool) -> None:
        self.events.append(
            NodeEvent(self.clock.now, "removed" if deleted else "given back", node.node.group, node.name)
        )
        if deleted:
            self.cloud.delete_node(node.group, node.node)
        else:
            self.autoscaler.cooldowns.after_failure(node.group, self.clock.now)
        self.changed()
