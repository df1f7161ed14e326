"""The cluster as the API server has it: every pod and node as an object, over a `ClusterState` that holds them all.

The autoscaler sees less than this, as it leaves out expendable pods.
"""

import copy
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from toolkit.common.clock import Clock
from toolkit.engine.compiled.context import Context
from toolkit.engine.compiled.pods import PodStatus
from toolkit.engine.compiled.profiles import PodProfile
from toolkit.engine.compiled.readiness import Readiness, State
from toolkit.engine.scheduling import kube_scheduler
from toolkit.engine.scheduling.budgets import Budget, budgets_by_spec
from toolkit.engine.scheduling.cluster_state import ClusterState
from toolkit.model.nodes import Node

NO_GROUP = -1
_SCHEDULED = (
    PodStatus.COUNTED,
    PodStatus.DAEMON_SET,
    PodStatus.EXPENDABLE,
    PodStatus.NOMINATED,
    PodStatus.SCHEDULER_ERROR,
    PodStatus.NOT_YET_SEEN,
)
_AFTER_GRACE_SECONDS = 30


@dataclass(slots=True, eq=False)
class LivePod:
    """Times are seconds since the snapshot."""

    number: int
    """Of the compiled pod that it is, or copies."""
    profile: PodProfile
    priority: int
    workload: str
    """As `namespace/Kind/name`."""
    owner: str | None
    """Its direct controller, in the same form."""
    created: float
    started: float
    daemon_set: bool
    mirror: bool
    unseen: bool
    """The autoscaler leaves it out: it is expendable, or of a scheduler that is not allowed."""
    ready: bool
    deletion_time: float | None
    scale_up_delay: float
    budgets: tuple[Budget, ...]
    node: "LiveNode | None" = None
    refused: bool = False
    """The scheduler has marked it unschedulable."""
    waiting_since: float = 0.0
    duration: float | None = None
    """How long it runs once it has a node. None is for ever."""

    @property
    def is_long_terminating(self) -> bool:
        """At the time of the snapshot. A replay deletes the other terminating pods before they get so far."""
        grace = self.profile.example.shape.grace_seconds
        return self.deletion_time is not None and self.deletion_time + grace + _AFTER_GRACE_SECONDS < 0


@dataclass(slots=True, eq=False)
class LiveNode:
    index: int
    """Its number in the state."""
    row: int
    node: Node
    name: str
    group: int
    state: State
    ready_since: float
    pods: dict[LivePod, None] = field(default_factory=dict)
    """A new node's DaemonSet pods are part of its row, and not here."""
    version: int = 0
    """Goes up whenever `pods` changes."""


class Wait(NamedTuple):
    workload: str
    priority: int
    since: float
    seconds: float
    placed: bool


class Disruption(NamedTuple):
    time: float
    pod: LivePod
    node: LiveNode
    by: LivePod | None
    """The pod that preempted it. None for an eviction."""


class LiveCluster:
    def __init__(self, context: Context, *, left_out: frozenset[int] = frozenset()) -> None:
        """`context` has running pods. The pods whose rows are `left_out` become `patterns`, and do not exist."""
        compiled, cluster = context.compiled, context.cluster
        self.context, self.clock = context, Clock()
        self.state = ClusterState(compiled, np.arange(compiled.real_nodes))
        self._numbers = {group.id: number for number, group in enumerate(context.groups)}
        self.nodes: dict[int, LiveNode] = {}
        """By index."""
        for row, (node, state) in enumerate(zip(cluster.nodes, context.readiness.states, strict=True)):
            group = self._numbers.get(node.group or "", NO_GROUP)
            self.nodes[row] = LiveNode(row, row, node, node.name, group, state, node.changed - cluster.now)
        self.node_version = 0
        """Goes up whenever a node comes, goes or changes its state."""
        self.pending: dict[LivePod, None] = {}
        self.stuck: list[LivePod] = []
        """Pods without a node that the scheduler never tries, such as gated ones."""
        self.unseen: dict[LivePod, None] = {}
        """Of the pods that have a node."""
        self.by_workload: dict[str, dict[LivePod, None]] = defaultdict(dict)
        self.replicas = dict(cluster.controllers)
        self.bound_priorities: Counter[int] = Counter()
        self.pods, self.requested = 0, [0, 0]
        """How many there are, and their cpu and memory."""
        self.patterns: dict[int, LivePod] = {}
        self.waits: list[Wait] = []
        self.disruptions: list[Disruption] = []
        self.budgets, by_spec = budgets_by_spec(cluster.budgets, compiled)
        self._readiness = (0, context.readiness)
        self._load(by_spec, left_out)
        for budget in self.budgets:
            budget.take_status()

    @property
    def now(self) -> float:
        return self.clock.now

    def _load(self, budgets: list[tuple[Budget, ...]], left_out: frozenset[int]) -> None:
        compiled, now = self.context.compiled, self.context.cluster.now
        in_state = np.zeros(len(compiled.pods.all), np.bool_)
        in_state[compiled.pods.scheduled["row"].to_numpy()] = True
        names = [node.name for node in self.context.cluster.nodes]
        nominated = pl.col("nominated_node").replace_strict(
            names, range(len(names)), default=None, return_dtype=pl.Int64
        )
        table = compiled.numbered.select(
            "row",
            pl.coalesce("host", pl.when(status=PodStatus.NOMINATED).then(nominated)),
            pl.col("status").is_in(_SCHEDULED) & pl.col("node").is_null(),
            pl.Series("in_state", in_state).gather(compiled.numbered["row"]),
            pl.Series("spec", compiled.spec_of),
            pl.Series("profile", compiled.profile_of),
            "priority",
            pl.concat_str("namespace", "workload_kind", "workload_name", separator="/").alias("workload"),
            pl.concat_str("namespace", "owner_kind", "owner_name", separator="/").alias("owner"),
            pl.col("created").fill_null(now) - now,
            pl.col("started").fill_null(now) - now,
            "daemon_set",
            "mirror",
            pl.col("expendable") | pl.col("hidden"),
            pl.col("ready").fill_null(False),
            pl.when("terminating").then(pl.col("deletion_time").fill_null(now) - now),
            pl.col("scale_up_delay").fill_null(0),
        )
        for number, (row, host, queued, counted, spec, profile, *facts) in enumerate(table.iter_rows()):
            pod = LivePod(number, compiled.profiles[profile], *facts, budgets[spec])  # type: ignore[call-arg]
            if row in left_out:
                self.patterns[row] = pod
            elif host is not None:
                self._register(pod, 1)
                self._attach(pod, self.nodes[host], 1)
                if not counted:
                    kube_scheduler.bind(self.state, number, host)
            elif pod.deletion_time is None and compiled.pods.pending.height > number:
                self._register(pod, 1)
                if queued:
                    self.pending[pod] = None
                else:
                    self.stuck.append(pod)

    def _register(self, pod: LivePod, change: int) -> None:
        if pod.deletion_time is None:
            self.pods += change
            self.requested[0] += change * pod.profile.cpu_and_memory.item(0)
            self.requested[1] += change * pod.profile.cpu_and_memory.item(1)
            if change > 0:
                self.by_workload[pod.workload][pod] = None
            else:
                del self.by_workload[pod.workload][pod]
            for budget in pod.budgets:
                budget.count(expected=change, owner=pod.owner)

    def _attach(self, pod: LivePod, node: LiveNode, change: int) -> None:
        node.version += 1
        self.bound_priorities[pod.priority] += change
        if change > 0:
            pod.node, node.pods[pod] = node, None
            if pod.unseen:
                self.unseen[pod] = None
        else:
            pod.node = None
            del node.pods[pod]
            self.unseen.pop(pod, None)
        if pod.ready and pod.deletion_time is None:
            for budget in pod.budgets:
                budget.count(healthy=change)

    def create(self, like: LivePod, duration: float | None = None) -> LivePod:
        pod = copy.copy(like)
        pod.node, pod.refused, pod.ready, pod.deletion_time, pod.duration = None, False, False, None, duration
        pod.created = pod.waiting_since = self.now
        self._register(pod, 1)
        self.pending[pod] = None
        return pod

    def bind(self, pod: LivePod, node: LiveNode) -> None:
        self._stop_waiting(pod, placed=True)
        pod.ready, pod.started = True, self.now
        self._attach(pod, node, 1)
        kube_scheduler.bind(self.state, pod.number, node.index)

    def delete(self, pod: LivePod) -> None:
        self._register(pod, -1)
        if node := pod.node:
            self._attach(pod, node, -1)
            kube_scheduler.bind(self.state, pod.number, node.index, -1)
        else:
            self._stop_waiting(pod, placed=False)

    def _stop_waiting(self, pod: LivePod, *, placed: bool) -> None:
        if pod in self.pending:
            del self.pending[pod]
        else:
            self.stuck.remove(pod)
        self.waits.append(self._wait(pod, placed=placed))

    def _wait(self, pod: LivePod, *, placed: bool) -> Wait:
        return Wait(pod.workload, pod.priority, pod.waiting_since, self.now - pod.waiting_since, placed)

    def lacks_controller(self, pod: LivePod) -> bool:
        """Its controller is known to be gone."""
        return pod.owner is not None and bool(self.context.cluster.lacks_controller(*pod.owner.split("/", 2)))

    def is_replaced(self, pod: LivePod) -> bool:
        return pod.owner is not None and pod.deletion_time is None and not self.lacks_controller(pod)

    def disrupt(self, pod: LivePod, *, by: LivePod | None = None) -> LivePod | None:
        """Evict or preempt a pod that has a node. Returns the pod that its controller makes in its place."""
        assert pod.node
        self.disruptions.append(Disruption(self.now, pod, pod.node, by))
        self.delete(pod)
        return self.create(pod, pod.duration) if self.is_replaced(pod) else None

    def open_waits(self) -> list[Wait]:
        return [self._wait(pod, placed=False) for pod in (*self.pending, *self.stuck)]

    def starting_nodes(self) -> list[LiveNode]:
        """The snapshot's nodes that have registered and not started. The autoscaler counts them as upcoming."""
        context = self.context
        starting = (node for node in self.nodes.values() if node.state == "NotStarted" and node.group != NO_GROUP)
        return [
            node
            for node in starting
            if context.templates[node.group] and context.readiness.upcoming(context.groups[node.group])
        ]

    def add_node(self, row: int, name: str) -> LiveNode:
        index, node = self.state.add_node(row), self.context.compiled.nodes.nodes[row]
        added = self.nodes[index] = LiveNode(index, row, node, name, self._numbers[node.group or ""], "Ready", self.now)
        self.node_version += 1
        return added

    def set_state(self, node: LiveNode, state: State) -> None:
        node.state = state
        self.node_version += 1

    def remove_node(self, node: LiveNode) -> None:
        """Its DaemonSet and mirror pods go with it. Any other pod that is left counts as evicted."""
        for pod in list(node.pods):
            if pod.daemon_set or pod.mirror or pod.deletion_time is not None:
                self.delete(pod)
            else:
                self.disrupt(pod)
        for pod in [pod for pod in self.pending if pod.daemon_set]:
            if self.context.compiled.numbered["host"][pod.number] == node.row:
                self.delete(pod)
        self.state.remove_node(node.index)
        del self.nodes[node.index]
        self.node_version += 1

    @property
    def readiness(self) -> Readiness:
        """In the order of `nodes`."""
        if self._readiness[0] != self.node_version:
            nodes = self.nodes.values()
            readiness = Readiness(
                states=tuple(node.state for node in nodes),
                ready_list=tuple(
                    at for at, node in enumerate(nodes) if node.state == "Ready" and not node.node.cordoned
                ),
                by_group=Counter((node.node.group, node.state) for node in nodes),
                reported=self.context.readiness.reported,
            )
            self._readiness = self.node_version, readiness
        return self._readiness[1]
