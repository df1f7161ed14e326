"""The estimator for many small classes, as where each pod has requests of its own.

It takes the steps of `estimator._Packer`, but pod by pod: arrays only pay for many pods at once.
"""

from typing import NamedTuple

import numpy as np

from toolkit.common.arrays import Floats, Ints, Mask
from toolkit.common.kernels import Kernel
from toolkit.engine.compiled.rule_tables import RuleArrays
from toolkit.engine.scheduling.cluster_state import ClusterState
from toolkit.engine.scheduling.domain_counts import DomainCounts
from toolkit.engine.scheduling.scan import SMALL_MAP

_BATCH = 128
_ADDED, _PODS, _CURSOR, _APPENDED, _REFUSED = range(5)
"""The places in `_Nodes.status`."""


class SpreadRoom:
    """For one state, how many more pods each spread of these profiles allows on the new nodes of each place."""

    def __init__(self, state: ClusterState, profiles: Ints) -> None:
        self._compiled, self._counts = state.compiled, DomainCounts(state, profiles)
        rules = state.compiled.rules
        owners, self._spreads = rules.spreads.gather(profiles)
        self._owners, self._itself = profiles[owners], rules.itself.gather(profiles)[1]
        self._known: dict[tuple[int, ...], tuple[Ints, Mask]] = {}

    def at(self, row: int) -> tuple[Ints, Mask]:
        """The room by spread, and the profiles whose spreads allow one pod there."""
        place = tuple(self._compiled.domains(key)[0].item(row) for key in self._counts.keys)
        if place not in self._known:
            room = self._counts.room(np.array(place, np.int64))
            allowed = np.ones(len(self._compiled.profiles), np.bool_)
            allowed[self._owners[room[self._spreads] < self._itself]] = False
            self._known[place] = room, allowed
        return self._known[place]


class Packed(NamedTuple):
    placed: Ints
    """How many pods of each class."""
    assignments: Ints
    """The added node of each placed pod."""
    added: int
    refused: bool


class _Classes(NamedTuple):
    """In packing order."""

    profile: Ints
    size: Ints
    cpu: Ints
    memory: Ints
    first_pod: Ints
    placed: Ints
    random: Floats
    """By pod, where its scan starts. Then by node, where it joins the ring."""
    assignments: Ints


class _Nodes(NamedTuple):
    fresh: Ints
    """What is free on a new node."""
    free: Ints
    """Resources by nodes."""
    ring: Ints
    order: Ints
    """In which one pod tries the nodes of a small map."""
    is_counted: Mask
    """Counters by nodes."""
    spread_room: Ints
    status: Ints


def pack_one_by_one(
    state: ClusterState, row: int, profiles: Ints, sizes: Ints, spread_room: Ints, limit: int, rng: np.random.Generator
) -> Packed:
    """So many pods of each profile, in this order. None may have `Rules.others`, and the row must start uncounted."""
    compiled, ends = state.compiled, sizes.cumsum()
    pods = ends.item(-1) if len(ends) else 0
    most = min(limit, pods + 1)
    cpu, memory = compiled.requests[:, 1][profiles], compiled.requests[:, 2][profiles]
    classes = _Classes(
        profiles, sizes, cpu, memory, ends - sizes, sizes * 0, rng.random(pods + most), np.empty(pods, np.int64)
    )
    nodes = _Nodes(
        fresh=np.maximum(compiled.free[:, row], 0),
        free=np.empty(len(compiled.resources) * most, np.int64),
        ring=np.empty(most, np.int64),
        order=np.empty(SMALL_MAP, np.int64),
        is_counted=np.zeros(len(compiled.constraints.counters) * most, np.bool_),
        spread_room=spread_room.copy(),
        status=np.zeros(5, np.int64),
    )
    behaviour, turns = compiled.behaviour, np.arange(len(profiles))
    pack = _pack.bind(compiled.rules.arrays, classes, nodes)
    batch = len(turns) if pack.is_compiled else _BATCH
    while len(turns):
        now, turns = turns[:batch], turns[batch:]
        pack(now.data, state.size, behaviour.scan_cursor_wraps_at_once, behaviour.estimator_stops_at_refusal)
        if nodes.status[_REFUSED] and len(turns):
            # No node will be added, so most of the pods that remain need not be tried.
            free = nodes.free.reshape(len(nodes.fresh), most)
            free = free[:, (free[0] > 0) & (free[1] >= cpu[turns].min()) & (free[2] >= memory[turns].min())]
            turns = turns[((cpu[turns, None] <= free[1]) & (memory[turns, None] <= free[2])).any(axis=1)]
    added, placed, _, _, refused = nodes.status.tolist()
    return Packed(classes.placed, classes.assignments[:placed], added, bool(refused))


@Kernel
def _pack(
    rules: RuleArrays, classes: _Classes, nodes: _Nodes, turns: memoryview, existing: int, wraps: bool, stops: bool
) -> int:
    """The scan of a small map is that of `scan.Scan`."""
    needs_at, resources, amounts, avoided_at, avoided, counted_at, counted_in, spreads_at, spreads, itself = rules[:10]
    fresh, free, ring, small_order, is_counted, spread_room, status = nodes
    added, pods, cursor = status[_ADDED], status[_PODS], status[_CURSOR]
    appended, refused, most = status[_APPENDED], status[_REFUSED], len(ring)
    cpus, memories = free[most : 2 * most], free[2 * most : 3 * most]
    for turn in turns:
        profile, size, cpu, memory = classes.profile[turn], classes.size[turn], classes.cpu[turn], classes.memory[turn]
        allowed = size
        for at in range(spreads_at[profile], spreads_at[profile + 1]):
            if spread_room[spreads[at]] < allowed * itself[at]:
                allowed = spread_room[spreads[at]] * itself[at]
        needs = range(needs_at[profile], needs_at[profile + 1])
        # The pods go on any added node until one fits none. From then on they go on the last node, or on a new one.
        placed, on_any, last_is_new = 0, allowed > 0 and added > 0, False
        tries_last = False
        while placed < size:
            order, start, tries = ring, 0, 0
            if on_any:
                random, tries = classes.random[classes.first_pod[turn] + placed], added
                if added > SMALL_MAP:
                    start = int(random * added)
                else:
                    order, mapped, offset = small_order, added - appended, int(random * SMALL_MAP)
                    offset = offset if offset < mapped else 0
                    for at in range(added):
                        order[at] = (offset + at) % mapped if at < mapped else at
                    start = max(0, (existing + cursor) % (existing + added) - existing)
            elif refused and stops:
                break
            elif tries_last and placed < allowed:
                order, tries = small_order, 1
                order[0] = added - 1

            chosen = -1
            for step in range(start - tries, start):
                node = order[step if step >= 0 else step + tries]
                if cpus[node] >= cpu and memories[node] >= memory:
                    chosen = node
                    for at in needs:
                        if free[resources[at] * most + node] < amounts[at]:
                            chosen = -1
                    for at in range(avoided_at[profile], avoided_at[profile + 1]):
                        if is_counted[avoided[at] * most + node]:
                            chosen = -1
                    if chosen >= 0:
                        if on_any and added <= SMALL_MAP:
                            cursor = (step + 1) % added if wraps else step % added + 1
                        break

            if chosen >= 0:
                for at in needs:
                    free[resources[at] * most + chosen] -= amounts[at]
                for at in range(counted_at[profile], counted_at[profile + 1]):
                    is_counted[counted_in[at] * most + chosen] = True
                for at in range(rules.adds_at[profile], rules.adds_at[profile + 1]):
                    spread_room[rules.adds_to[at]] -= 1
                classes.assignments[pods] = chosen
                pods, placed, appended, last_is_new = pods + 1, placed + 1, 0, False
                on_any = on_any and placed < allowed
            elif on_any:
                on_any = False
            elif last_is_new:
                appended = 1
                break
            elif added and free[added - 1] == fresh[0]:
                break
            elif added == most:
                refused = 1
                break
            else:
                for resource in range(len(fresh)):
                    free[resource * most + added] = fresh[resource]
                place = int(added * classes.random[len(classes.assignments) + added])
                for at in range(added, place, -1):
                    ring[at] = ring[at - 1]
                ring[place], added = added, added + 1
                tries_last = last_is_new = True
        classes.placed[turn] = placed
    status[_ADDED], status[_PODS], status[_CURSOR], status[_APPENDED], status[_REFUSED] = (
        added, pods, cursor, appended, refused
    )  # fmt: skip
    return 0
