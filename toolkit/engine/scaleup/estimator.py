"""The binpacking estimator: how many nodes of one group its classes need."""

from dataclasses import dataclass

import numpy as np

from toolkit.common.arrays import UNLIMITED, Ints
from toolkit.engine.compiled.constraints import SPREAD_REASON, PodAffinity, TopologySpread
from toolkit.engine.compiled.equivalence import EquivalenceGroups
from toolkit.engine.compiled.profiles import PodProfile
from toolkit.engine.scaleup.single_pods import pack_one_by_one
from toolkit.engine.scheduling.cluster_state import ClusterState
from toolkit.engine.scheduling.scan import Scan
from toolkit.model.selectors import HOSTNAME

Placement = tuple[slice | Ints | int, Ints | int]
"""Nodes of the estimator's state, and how many pods went on each."""

_MOST_INTERLEAVED_RUNS = 250


@dataclass(frozen=True, kw_only=True)
class Estimate:
    nodes: int
    classes: Ints
    """In packing order. Those of which no pod was placed may be left out."""
    placed: Ints
    """How many pods of each."""
    placements: list[Placement]
    """In the order of the placed pods."""
    added: int
    """Nodes that the limiter allowed, empty ones included."""
    cut_short: bool
    cursor: int
    """Where it left the scan."""

    def assignments(self) -> Ints:
        """The node of each placed pod."""
        nodes = [(np.arange(at.start, at.stop) if isinstance(at, slice) else at, pods) for at, pods in self.placements]
        return np.concatenate([np.repeat(at, pods) for at, pods in nodes] or [np.zeros(0, np.int64)])


def packing_order(state: ClusterState, row: int, profiles: Ints, rng: np.random.Generator) -> Ints:
    """Largest first. Equal scores fall in any order."""
    compiled = state.compiled
    allocatable = compiled.allocatable[1:3, row]
    score = (compiled.scored[profiles] / np.where(allocatable > 0, allocatable, np.inf)).sum(axis=1)
    order = np.lexsort((rng.random(len(profiles)), -score))
    packing = compiled.packing[profiles]
    if np.count_nonzero(np.diff(packing[order])) > _MOST_INTERLEAVED_RUNS + len(compiled.profiles):
        # Thousands of one-pod classes with one score: of upstream's possible orders, take one with alike pods together.
        order = np.lexsort((rng.random(len(compiled.profiles))[packing], -score))
    return order


def estimate(
    state: ClusterState,
    row: int,
    classes: EquivalenceGroups,
    passed: Ints,
    limit: int,
    cursor: int,
    rng: np.random.Generator,
) -> Estimate:
    """Pack the classes that `passed` a group's template onto at most `limit` nodes of this row."""
    compiled, order = state.compiled, passed[packing_order(state, row, classes.profile[passed], rng)]
    profiles, sizes = classes.profile[order], classes.size[order]
    packer = _Packer(state, row, limit, int(sizes.sum()), cursor, rng)
    # Neighbours that pack alike end up just as one class of them all would.
    starts = np.flatnonzero(np.diff(compiled.packing[profiles], prepend=-1))
    tried, done = compiled.passes(profiles[starts], np.array([row]))[:, 0], np.zeros_like(starts)
    done[tried] = packer.pack(profiles[starts][tried], np.add.reduceat(sizes, starts)[tried])
    lengths, before = np.diff(starts, append=len(profiles)), np.cumsum(sizes) - sizes
    ahead_in_run = before - np.repeat(before[starts], lengths)
    return Estimate(
        nodes=packer.nodes_with_pods(),
        classes=order,
        placed=np.clip(np.repeat(done, lengths) - ahead_in_run, 0, sizes),
        placements=packer.placements,
        added=packer.state.size - state.size,
        cut_short=packer.refused,
        cursor=packer.scan.cursor,
    )


def estimate_pod_by_pod(
    state: ClusterState,
    row: int,
    classes: EquivalenceGroups,
    order: Ints,
    limit: int,
    spread_room: Ints,
    rng: np.random.Generator,
) -> Estimate:
    """As `estimate`, where `pack_one_by_one` applies. The classes that passed come in their `packing_order`."""
    order = order[state.compiled.passes(classes.profile[order], np.array([row]))[:, 0]]
    packed = pack_one_by_one(state, row, classes.profile[order], classes.size[order], spread_room, limit, rng)
    used = packed.placed.nonzero()[0]
    return Estimate(
        nodes=int(packed.assignments.max(initial=-1)) + 1,
        classes=order[used],
        placed=packed.placed[used],
        placements=[(packed.assignments + state.size, 1)],
        added=packed.added,
        cut_short=packed.refused,
        cursor=0,
    )


class _Packer:
    def __init__(
        self, base: ClusterState, row: int, limit: int, pods: int, cursor: int, rng: np.random.Generator
    ) -> None:
        self._base, self._rng, self._first = base, rng, base.size
        self._row = row
        self._fresh: list[int] = base.compiled.free[:, self._row].tolist()
        # One node a pod, and an empty one, is the most that can be asked for.
        self.state = base.fork(np.full(min(limit, pods + 1), self._row))
        self._end, self.state.size = self.state.size, base.size
        self.placements: list[Placement] = []
        self.refused = False
        self.scan = Scan(base.size, self._end - base.size, cursor, base.compiled.behaviour, rng)

    def nodes_with_pods(self) -> int:
        """Upstream also counts an existing node that took a pod."""
        slots = self.state.free[0, : self.state.size]
        on_existing = np.count_nonzero(slots[: self._first] != self._base.free[0, : self._first])
        return int(np.count_nonzero(slots[self._first :] != self._fresh[0]) + on_existing)

    def pack(self, profiles: Ints, pods: Ints) -> Ints:
        """So many pods of each profile, in this order. Returns how many of each were placed."""
        known = [self.state.compiled.profiles[number] for number in profiles.tolist()]
        return np.array(list(map(self._pack, known, pods.tolist())), np.int64)

    def _pack(self, profile: PodProfile, pods: int) -> int:
        left = self._on_added_nodes(profile, pods)
        if left and not (self.refused and self.state.compiled.behaviour.estimator_stops_at_refusal):
            left = self._on_new_nodes(profile, left) if profile.constraints else self._on_new_nodes_plain(profile, left)
        return pods - left

    def _place(self, profile: PodProfile, nodes: slice | int, pods: Ints | int) -> None:
        self.state.place(profile, nodes, pods)
        self.placements.append((nodes, pods))
        self.scan.appended = False

    def _room(self, profile: PodProfile, nodes: slice) -> tuple[Ints, int]:
        """Room on each of these added nodes, and on them all: they share every domain but their hostname."""
        room, quota = self.state.resource_room(profile, nodes), UNLIMITED
        for constraint, itself in profile.constraints:
            by_rule = constraint.room(self.state, nodes, itself)
            if not constraint.per_node:
                quota = min(quota, int(by_rule.max()))
            if constraint.per_node or isinstance(constraint, PodAffinity):
                np.minimum(room, by_rule, out=room)
        return room, quota

    def _on_added_nodes(self, profile: PodProfile, left: int) -> int:
        while left and self.state.size > self._first:
            added = slice(self._first, self.state.size)
            room, quota = self._room(profile, added)
            pods, placed = self.scan.place(room, min(left, quota))
            if not placed:
                break
            self._place(profile, added, pods)
            left -= placed
            # Only spread and affinity can open room by taking some.
            if not profile.constraints:
                break
        return left

    def _may_add(self) -> bool:
        state = self.state
        if state.size > self._first and state.free[0, state.size - 1] == self._fresh[0]:
            return False
        self.refused |= state.size == self._end
        return state.size < self._end

    def _fill(self, profile: PodProfile, pods: int, per_node: int) -> int:
        """Fill the last node, which is empty, and as many more as the pods need and the limiter allows."""
        start = self.state.size - 1
        full, rest = divmod(min(pods, (self._end - start) * per_node), per_node)
        if full:
            self._place(profile, slice(start, start + full), per_node)
        if rest:
            self._place(profile, start + full, rest)
        self.state.size = start + full + bool(rest)
        return full * per_node + rest

    def _on_new_nodes_plain(self, profile: PodProfile, left: int) -> int:
        if self._may_add():
            self.state.size += 1
            left -= self._fill(profile, left, min([self._fresh[each] // amount for each, amount in profile.requests]))
            self.refused |= left > 0
        return left

    def _on_new_nodes(self, profile: PodProfile, left: int) -> int:
        state = self.state
        tries_others = state.compiled.behaviour.spread_tries_every_node and any(
            isinstance(constraint, TopologySpread) and constraint.per_node for constraint, _ in profile.constraints
        )
        repeats, filled_one = self._every_new_node_is_alike(profile, tries_others), False
        while left:
            if state.size > self._first:
                last = slice(state.size - 1, state.size)
                room, quota = self._room(profile, last)
                if (pods := min(int(room[0]), quota, left)) > 0:
                    self._place(profile, last, pods)
                    left -= pods
                    continue
                if tries_others and self._on_any_other_node(profile):
                    left -= 1
                    continue
            if not self._may_add():
                break
            state.size += 1
            room, quota = self._room(profile, slice(state.size - 1, state.size))
            if (per_node := min(int(room[0]), quota)) <= 0:
                self.scan.appended = True
                break
            at_once = quota if repeats and (filled_one or not tries_others) else per_node
            left -= self._fill(profile, min(left, at_once), per_node)
            filled_one = True
        return left

    def _every_new_node_is_alike(self, profile: PodProfile, tries_others: bool) -> bool:
        """Whether the room on one new node tells the room on those after it."""
        for constraint, _ in profile.constraints:
            if isinstance(constraint, PodAffinity) and (tries_others or HOSTNAME in constraint.keys):
                return False
            if isinstance(constraint, TopologySpread) and constraint.per_node and constraint.min_domains > 1:
                return False
            if (
                isinstance(constraint, TopologySpread)
                and not constraint.per_node
                and (tries_others or self.state.compiled.counter(constraint.counter)[self._row])
            ):
                return False
        return True

    def _on_any_other_node(self, profile: PodProfile) -> bool:
        state = self.state
        if state.failures(profile, state.size - 1)[0].reason != SPREAD_REASON:
            return False
        nodes = np.flatnonzero(state.room(profile) * state.scannable(profile))
        if len(nodes):
            self._place(profile, int(self._rng.choice(nodes, 1)[0]), 1)
        return bool(len(nodes))
