"""Upstream's scan for mixed pods: each in turn takes the first node that fits, from its own point on a ring."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolkit.common.arrays import Ints, Mask, distinct
from toolkit.common.kernels import Kernel
from toolkit.engine.compiled.equivalence import REMEMBERED_SHAPES
from toolkit.engine.compiled.rule_tables import RuleArrays
from toolkit.engine.scheduling.cluster_state import NO_NODE, ClusterState
from toolkit.engine.scheduling.domain_counts import DomainCounts

_UNDECIDED = -2
_MOST_MISSES, _MOST_COMPILED_MISSES = 24, 2000
"""After so many nodes that do not fit, arrays find the next one sooner."""


class _Pods(NamedTuple):
    """By turn."""

    profile: Ints
    line: Ints
    """Its profile's, in `_Nodes.may_fit`."""
    hint: Ints
    start: Ints
    shape: Ints
    controller: Ints
    has_rules: Mask
    has_others: Mask
    node: Ints
    given_up: Mask
    """By shape. Upstream does not scan again for a pod like one that fitted nowhere."""
    remembered: Ints
    """By controller, how many of its shapes were given up."""


class _Nodes(NamedTuple):
    ring: Ints
    may_fit: bytearray
    """Profiles by places on the ring."""
    free: Ints
    """Resources by nodes."""
    line: Ints
    """By counter, its line in `counts`, or -1."""
    counts: NDArray[np.int32]
    """Lines by nodes."""


class _Spreads(NamedTuple):
    """As in `DomainCounts`."""

    line: Ints
    scope: Ints
    max_skew: Ints
    has_min_domains: Mask
    domains: Ints
    totals: Ints
    most: Ints
    """While a pod is placed, the most pods that a domain may have to take it."""


class OneByOne:
    """Works on copies, and leaves the state as it is."""

    def __init__(self, state: ClusterState, ring: Ints, profiles: Ints, fitting: Mask) -> None:
        """`fitting` is the pods' distinct `profiles`, in ascending order, by the nodes of the `ring`."""
        compiled, rules = state.compiled, state.compiled.rules
        self._state, self._spread = state, DomainCounts(state, profiles)
        self._free = state.free[:, : state.size].copy()
        is_read = np.zeros(len(compiled.constraints.counters), np.bool_)
        is_read[rules.avoided.gather(profiles)[1]] = True
        for number in profiles[rules.has_others[profiles]].tolist():
            is_read[list(compiled.counters_read_by(compiled.profiles[number]))] = True
        self._counts = np.zeros((np.count_nonzero(is_read), state.size), np.int32)
        lines, nodes = state.counted_pods(is_read.nonzero()[0])
        np.add.at(self._counts.ravel(), lines * state.size + nodes, np.int32(1))
        may_fit, line = bytearray(fitting.data), np.where(is_read, is_read.cumsum() - 1, -1)
        self._fitting = np.frombuffer(may_fit, np.bool_).reshape(fitting.shape)
        self._nodes = _Nodes(ring, may_fit, self._free.ravel(), line, self._counts.ravel())
        # With `counter`, these make it the `Counts` that constraints read.
        self.domains, self.eligible_domains = state.domains, state.eligible_domains
        self.is_one_per_node, self.attach_limit = state.is_one_per_node, state.attach_limit

    def counter(self, number: int) -> Ints:
        counts: Ints = self._counts[self._nodes.line[number]]
        return counts

    def place(self, pods: Ints, hints: Ints, starts: Ints) -> Ints:
        """Each pod's node. Its scan starts at that place on the ring, unless its hint fits."""
        compiled, spread, ring = self._state.compiled, self._spread, self._nodes.ring
        profiles = compiled.profile_of[pods]
        line = distinct(profiles)[1]
        place_of = np.full(self._state.size + 1, -1)
        place_of[ring] = np.arange(len(ring))
        turns = _Pods(
            profile=profiles,
            line=line,
            hint=np.where((place_of[hints] >= 0) & self._fitting[line, place_of[hints]], hints, NO_NODE),
            start=starts % len(ring),
            shape=compiled.keys.shape[pods],
            controller=compiled.keys.controller[pods],
            has_rules=compiled.rules.has_any[profiles],
            has_others=compiled.rules.has_others[profiles],
            node=np.full(len(pods), _UNDECIDED),
            given_up=np.zeros(len(compiled.profile_of), np.bool_),
            remembered=np.zeros(len(compiled.profile_of), np.int64),
        )
        spreads = _Spreads(
            spread.line,
            spread.scope,
            spread.max_skew,
            spread.present >= spread.min_domains,
            spread.domains.ravel(),
            spread.totals.ravel(),
            np.zeros_like(spread.scope),
        )
        take_turns = _take_turns.bind(compiled.rules.arrays, turns, self._nodes, spreads)
        sizes = self._state.size, spread.totals.shape[1]
        turn, most_misses = 0, _MOST_COMPILED_MISSES if take_turns.is_compiled else _MOST_MISSES
        while (turn := take_turns(*sizes, turn, most_misses)) < len(pods):
            turns.node[turn] = self._search(turns, turn, spreads.most)
        return turns.node

    def _search(self, pods: _Pods, turn: int, most: Ints) -> int:
        """Over all of a pod's candidates at once. Those that can never fit again are dropped."""
        state, spread, nodes, line = self._state, self._spread, self._nodes, pods.line.item(turn)
        profile, hint = state.compiled.profiles[pods.profile.item(turn)], pods.hint.item(turn)
        is_given_up, may_fit = pods.given_up.item(pods.shape.item(turn)), self._fitting[line]
        if (is_given_up and hint == NO_NODE) or not len(places := may_fit.nonzero()[0]):
            return NO_NODE
        found = nodes.ring[places]
        fits = self._free[0][found] > 0
        for resource, amount in profile.requests[1:]:
            fits &= self._free[resource][found] >= amount
        for counter in profile.rules.avoided:
            fits &= self.counter(counter)[found] == 0
        may_fit[places] = fits
        for number, _ in profile.rules.spreads:
            own = spread.line.item(number)
            fits &= (spread.totals[own] <= most.item(own))[spread.domains[spread.scope.item(own)][found]]
        for constraint, itself in profile.rules.others:
            fits &= constraint.room(self, slice(0, state.size), itself)[found] > 0
        if hint != NO_NODE and hint in found[fits]:
            return int(hint)
        if is_given_up or not len(places := places[fits]):
            return NO_NODE
        return int(nodes.ring[places[places.searchsorted(pods.start[turn]) % len(places)]])


@Kernel
def _take_turns(
    rules: RuleArrays,
    pods: _Pods,
    nodes: _Nodes,
    spreads: _Spreads,
    size: int,
    width: int,
    first_turn: int,
    most_misses: int,
) -> int:
    """From this turn on. Returns the first one whose node the caller must decide, with `spreads.most` set for it."""
    needs_at, resources, amounts, avoided_at, avoided, counted_at, counted_in, spreads_at, own, itself = rules[:10]
    profiles, lines, hints, starts, shapes, controllers, has_rules, has_others, found, given_up, remembered = pods
    ring, may_fit, free, line_of, counts = nodes
    spread_line, scope, max_skew, has_min_domains, domains, totals, most = spreads
    places = len(ring)
    for turn in range(first_turn, len(profiles)):
        profile, node, is_ruled = profiles[turn], found[turn], has_rules[turn]
        needs = range(needs_at[profile], needs_at[profile + 1])
        if node == _UNDECIDED:
            if is_ruled:
                for at in range(spreads_at[profile], spreads_at[profile + 1]):
                    line = spread_line[own[at]]
                    lowest = min(totals[line * width : (line + 1) * width]) if has_min_domains[line] else 0
                    most[line] = lowest + max_skew[line] - itself[at]
                if has_others[turn]:
                    return turn
            first = lines[turn] * places
            place = start = first + starts[turn]
            node, end, misses = hints[turn], first + places, 0
            while node != NO_NODE or not given_up[shapes[turn]]:
                if node == NO_NODE:
                    place = may_fit.find(1, place, end)
                    if place < 0 and end > start:
                        place, end = may_fit.find(1, first, start), start
                    if place < 0:
                        break
                    if misses == most_misses:
                        return turn
                    node = ring[place - first]
                    place, misses = place + 1, misses + 1
                fits = True
                for at in needs:
                    if free[resources[at] * size + node] < amounts[at]:
                        fits = False
                        break
                if fits and is_ruled:
                    for at in range(spreads_at[profile], spreads_at[profile + 1]):
                        line = spread_line[own[at]]
                        fits &= totals[line * width + domains[scope[line] * size + node]] <= most[line]
                    for at in range(avoided_at[profile], avoided_at[profile + 1]):
                        fits &= counts[line_of[avoided[at]] * size + node] == 0
                if fits:
                    break
                node = NO_NODE
            found[turn] = node

        if node != NO_NODE:
            for at in needs:
                free[resources[at] * size + node] -= amounts[at]
            if is_ruled:
                for at in range(counted_at[profile], counted_at[profile + 1]):
                    if line_of[counted_in[at]] >= 0:
                        counts[line_of[counted_in[at]] * size + node] += 1
                for at in range(rules.adds_at[profile], rules.adds_at[profile + 1]):
                    line = spread_line[rules.adds_to[at]]
                    if line >= 0:
                        totals[line * width + domains[scope[line] * size + node]] += 1
        elif (
            controllers[turn] >= 0 and not given_up[shapes[turn]] and remembered[controllers[turn]] < REMEMBERED_SHAPES
        ):
            given_up[shapes[turn]] = True
            remembered[controllers[turn]] += 1
    return len(profiles)
