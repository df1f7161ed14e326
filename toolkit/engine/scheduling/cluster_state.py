"""The simulated cluster: nodes that pods can be placed on. Upstream calls it the cluster snapshot."""

from collections.abc import Callable
from functools import partial

import numpy as np

from toolkit.common.arrays import UNLIMITED, Ints, Mask
from toolkit.engine.compiled.compiled_cluster import CompiledCluster
from toolkit.engine.compiled.constraints import Conflict
from toolkit.engine.compiled.profiles import PodProfile
from toolkit.engine.compiled.static_filters import Failure, Filter
from toolkit.model.selectors import HOSTNAME

NO_NODE = -1
_ALL = slice(None)
_FEW_COUNTERS = 16
_GIVE_EVERY_REASON = (Filter.NodeResourcesFit, Filter.VolumeBinding)


class ClusterState:
    """Nodes are numbered from 0, and each starts as a row of the compiled cluster, with that row's pods.

    Those from `size` on have not been added yet. A removed node leaves an empty place, so no other number changes.
    """

    def __init__(self, compiled: CompiledCluster, rows: Ints, parent: "ClusterState | None" = None) -> None:
        self.compiled, self._parent = compiled, parent
        self._inherited = parent.size if parent else 0
        self.rows: Ints = np.concatenate([parent.rows[: parent.size], rows]) if parent else rows
        self.size: int = len(self.rows)
        free = compiled.free[:, rows]
        self.free: Ints = np.concatenate([parent.free[:, : parent.size], free], axis=1) if parent else free
        self.free = np.ascontiguousarray(self.free)
        """Resources by nodes."""
        self._free = list(self.free)
        self._counters: dict[int, Ints] = {}
        self._placed: list[tuple[Ints, Ints]] = []
        """The profiles and nodes of `place_all`. A counter takes them in when it is first asked for."""
        self._placed_counts: tuple[Ints, Ints] | None = None
        self._domains: dict[str, tuple[Ints, int]] = {}
        self._eligible: dict[tuple[str, int], tuple[int, Ints, Ints]] = {}
        self._left_out: dict[int, tuple[bool, bool]] = dict(parent._left_out) if parent else {}
        """The closed nodes, and whether each is gone and tainted."""
        self._undo: list[Callable[[], None]] | None = None

    def fork(self, rows: Ints | list[int] | None = None) -> "ClusterState":
        """A copy, with more nodes if `rows` are given. It is valid only until this state changes."""
        return ClusterState(self.compiled, np.asarray([] if rows is None else rows, np.int64), self)

    def begin(self) -> None:
        """Remember the single pods and nodes that are added and removed from now on, until `revert` or `commit`."""
        self._undo = []

    def commit(self) -> None:
        self._undo = None

    def revert(self) -> None:
        steps, self._undo = self._undo or [], None
        for undo in reversed(steps):
            undo()

    def add_pod(self, profile: PodProfile, node: int, pods: int = 1) -> None:
        """Without asking whether it fits. A negative number removes pods."""
        self.place(profile, node, pods)
        if self._undo is not None:
            self._undo.append(lambda: self.place(profile, node, -pods))

    def add_node(self, row: int) -> int:
        """Returns its number, which may be that of a removed node."""
        self._detach()
        if not len(vacant := np.flatnonzero(self.rows == self.compiled.empty_row)):
            vacant = np.arange(self.size, self.size + 1 + self.size // 8)
            self.rows = np.append(self.rows, np.full(len(vacant), self.compiled.empty_row))
            self.free = np.concatenate([self.free, self.compiled.free[:, self.rows[vacant]]], axis=1)
            self._counters = {number: np.append(each, vacant * 0) for number, each in self._counters.items()}
            self._free, self.size = list(self.free), len(self.rows)
        self._reset(int(vacant[0]), row)
        return int(vacant[0])

    def remove_node(self, node: int) -> None:
        """With the pods that are still on it."""
        self.reopen(node)
        self._detach()
        self._reset(node, self.compiled.empty_row)

    def close(self, node: int, *, gone: bool = False, tainted: bool = True) -> None:
        """It takes no more pods. It is still a spread domain, unless it is `gone` or the spread honours its taint."""
        if node not in self._left_out:
            self._free[0][node] -= UNLIMITED
        self._left_out[node], self._eligible = (gone, tainted), {}

    def reopen(self, node: int) -> None:
        if self._left_out.pop(node, None) is not None:
            self._free[0][node] += UNLIMITED
            self._eligible = {}

    @property
    def closed(self) -> Mask:
        closed: Mask = self._free[0][: self.size] < -UNLIMITED // 2
        return closed

    def _detach(self) -> None:
        """Take over the counters that differ from the rows' own, so that the parent is no longer needed."""
        state: ClusterState | None = self
        while state and (self._parent or self._placed):
            for number in {*state._counters, *state._counted_when_placed()[0].tolist()}:
                self._whole_counter(number)
            state = state._parent
        self._placed, self._placed_counts = [], None
        self._parent, self._inherited = None, 0

    def _reset(self, node: int, row: int) -> None:
        if self._undo is not None:
            before = {number: counts.item(node) for number, counts in self._counters.items()}
            self._undo.append(partial(self._set, node, self.rows.item(node), self.free[:, node].copy(), before))
        self._set(node, row, self.compiled.free[:, row], {})

    def _set(self, node: int, row: int, free: Ints, counts: dict[int, int]) -> None:
        self.rows[node], self.free[:, node] = row, free
        for number, each in self._counters.items():
            each[node] = counts[number] if number in counts else self.compiled.counter(number)[row]
        self._domains, self._eligible = {}, {}

    def _whole_counter(self, number: int) -> Ints:
        if (counts := self._counters.get(number)) is None:
            counts = self.compiled.counter(number)[self.rows[self._inherited :]]
            counts = np.concatenate([self._parent.counter(number), counts]) if self._parent else counts
            if self._placed:
                counters, nodes = self._counted_when_placed()
                counts += np.bincount(nodes[counters == number], minlength=len(counts))
            self._counters[number] = counts
        return counts

    def _counted_when_placed(self) -> tuple[Ints, Ints]:
        """A counter and a node, for each time that a pod of `_placed` counts."""
        if self._placed_counts is None:
            profiles, nodes = np.concatenate([np.zeros((2, 0), np.int64), *self._placed], axis=1)
            pods, counters = self.compiled.rules.counted_in.gather(profiles) if len(nodes) else (nodes, nodes)
            self._placed_counts = counters, nodes[pods]
        return self._placed_counts

    def forget_counters(self) -> None:
        """To save memory, in a state that only `place_all` has changed."""
        self._counters, self._placed_counts = {}, None

    def counted_pods(self, numbers: Ints) -> tuple[Ints, Ints]:
        """For each pod that one of these distinct counters counts: that counter's place in `numbers`, and its node."""
        is_kept = np.array([number in self._counters for number in numbers.tolist()], np.bool_)
        is_kept |= len(numbers) <= _FEW_COUNTERS
        kept, others = is_kept.nonzero()[0], (~is_kept).nonzero()[0]
        counts = np.array([self.counter(number) for number in numbers[kept].tolist()], np.int64).ravel()
        cells = counts.nonzero()[0]
        places, nodes = np.divmod(cells.repeat(counts[cells]), max(1, self.size))
        found = [(kept[places], nodes)]
        if len(others):
            place_of = np.full(len(self.compiled.constraints.counters), -1)
            place_of[numbers[others]] = others
            own, counters = self.compiled.counted.gather(self.rows[self._inherited : self.size])
            for each, nodes in ((counters, own + self._inherited), self._counted_when_placed()):
                wanted = (place_of[each] >= 0).nonzero()[0]
                found.append((place_of[each[wanted]], nodes[wanted]))
            if self._parent:
                places, nodes = self._parent.counted_pods(numbers[others])
                found.append((others[places], nodes))
        return np.concatenate([places for places, _ in found]), np.concatenate([nodes for _, nodes in found])

    def counter(self, number: int) -> Ints:
        """The counter's pods on each node."""
        return self._whole_counter(number)[: self.size]

    def domains(self, key: str) -> tuple[Ints, int]:
        """Each node's domain, 0 where it lacks the key, and a bound on them."""
        if key not in self._domains:
            by_row, bound = self.compiled.domains(key)
            domains = by_row[self.rows]
            if key == HOSTNAME:
                copies = ((self.rows >= self.compiled.copy_row(0)) & (domains > 0)).nonzero()[0]
                domains[copies] = bound + np.arange(len(copies))
                bound += len(copies)
            self._domains[key] = domains, bound
        domains, bound = self._domains[key]
        return domains[: self.size], bound

    def eligible_domains(self, key: str, eligibility: int) -> tuple[Ints, Ints]:
        """As `domains`, with 0 for nodes that a spread constraint leaves out; and the domains that remain."""
        size, counted, present = self._eligible.get((key, eligibility), (-1, self.rows, self.rows))
        if size != self.size:
            counted = self.domains(key)[0] * self.compiled.eligible(eligibility)[self.rows[: self.size]]
            if self._left_out:
                honors_taints = self.compiled.constraints.eligibilities[eligibility].tolerations is not None
                for node, (gone, tainted) in self._left_out.items():
                    counted[node] *= not (gone or (tainted and honors_taints))
            present = np.bincount(counted)[1:].nonzero()[0] + 1
            self._eligible[key, eligibility] = self.size, counted, present
        return counted, present

    def is_one_per_node(self, key: str) -> bool:
        return self.compiled.is_one_per_node(key)

    def attach_limit(self, driver: str) -> Ints:
        return self.compiled.attach_limit(driver)[self.rows[: self.size]]

    def resource_room(self, profile: PodProfile, nodes: slice) -> Ints:
        """How many such pods each node has the resources for. It can be negative."""
        free = self._free
        room: Ints = free[0][nodes]
        for resource, amount in profile.requests[1:]:
            by_resource = free[resource][nodes] // amount
            room = np.minimum(room, by_resource, out=by_resource)
        return room if len(profile.requests) > 1 else room.copy()

    def room(self, profile: PodProfile) -> Ints:
        """How many such pods each node could take by every filter, were they all to go there."""
        nodes = slice(0, self.size)
        room = self.resource_room(profile, nodes)
        for constraint, itself in profile.constraints:
            np.minimum(room, constraint.room(self, nodes, itself), out=room)
        return np.where(profile.static.passes[self.rows[nodes]], np.maximum(room, 0), 0)

    def fitting(self, profile: PodProfile) -> Mask:
        """The nodes that one such pod fits, by every filter. All must have been added."""
        fits: Mask = profile.static.passes[self.rows]
        for resource, amount in profile.requests:
            fits &= self._free[resource] >= amount
        if profile.constraints and np.count_nonzero(fits):
            for constraint, itself in profile.constraints:
                fits &= constraint.room(self, _ALL, itself) > 0
        return fits

    def meets_constraints(self, profile: PodProfile, node: int) -> bool:
        for constraint, itself in profile.constraints:
            if type(constraint) is Conflict and self.compiled.is_one_per_node(constraint.key):
                if self._whole_counter(constraint.counter).item(node):
                    return False
            elif constraint.room(self, slice(node, node + 1), itself)[0] <= 0:
                return False
        return True

    def scannable(self, profile: PodProfile) -> Mask:
        """The nodes that pass the static filters. Upstream's scan skips a cordoned one even if it is tolerated."""
        mask: Mask = profile.static.passes & ~self.compiled.nodes.cordoned
        return mask[self.rows[: self.size]]

    def place(self, profile: PodProfile, nodes: Ints | slice | int, pods: Ints | int = 1) -> None:
        """Put `pods` on each of `nodes`, which must be distinct, without asking whether they fit."""
        if isinstance(nodes, slice):
            # Through views, since `array[slice] -= x` also copies the result onto itself.
            for resource, amount in profile.requests:
                free = self._free[resource][nodes]
                free -= pods if amount == 1 else pods * amount
        else:
            for resource, amount in profile.requests:
                self._free[resource][nodes] -= pods * amount
        for number in profile.counted_in:
            self._whole_counter(number)[nodes] += pods

    def place_all(self, profiles: Ints, nodes: Ints) -> None:
        """Put a pod of each of `profiles` on its node, without asking whether it fits."""
        for free, requests in zip(self._free, self.compiled.requests.T, strict=True):
            np.subtract.at(free, nodes, requests[profiles])
        self._placed.append((profiles, nodes))
        self._placed_counts = None
        if self._counters:
            pods, counters = self.compiled.rules.counted_in.gather(profiles)
            for number in self._counters.keys() & set(counters.tolist()):
                np.add.at(self._counters[number], nodes[pods[counters == number]], 1)

    def failures(self, profile: PodProfile, node: int) -> list[Failure]:
        """Every check that such a pod fails on the node, in the scheduler's order."""
        found = profile.static.failures(int(self.rows[node]))
        for resource, amount in profile.requests:
            if amount > self._free[resource][node]:
                name = self.compiled.resources[resource]
                found.append(
                    Failure(Filter.NodeResourcesFit, f"Insufficient {name}" if resource else "Too many pods", name)
                )
        here = slice(node, node + 1)
        found += [
            constraint.failure(self, node)
            for constraint, itself in profile.constraints
            if constraint.room(self, here, itself)[0] <= 0
        ]
        return sorted(found, key=lambda failure: failure.filter)


def upstream_reasons(failures: list[Failure]) -> list[str]:
    """Only the first failing filter reports, and most stop at their first reason."""
    if not failures:
        return []
    first = [failure.reason for failure in failures if failure.filter is failures[0].filter]
    return first if failures[0].filter in _GIVE_EVERY_REASON else first[:1]
