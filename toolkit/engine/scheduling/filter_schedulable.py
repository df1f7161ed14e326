"""Pods that fit already: upstream's pass over real and upcoming nodes before it thinks of new ones."""

import numpy as np

from toolkit.common.arrays import UNLIMITED, Ints, Mask, distinct
from toolkit.engine.scheduling.cluster_state import NO_NODE, ClusterState
from toolkit.engine.scheduling.one_by_one import OneByOne
from toolkit.engine.scheduling.scan import scatter


def in_priority_order(state: ClusterState, pods: Ints, rng: np.random.Generator) -> Ints:
    pods = rng.permutation(pods)
    priority = state.compiled.priority[pods]
    return pods[np.argsort(-priority, kind="stable")]


def filter_out_schedulable(state: ClusterState, pods: Ints, hints: Ints, rng: np.random.Generator) -> Ints:
    """Put `pods`, in their order, each on any node that fits, and return those nodes. `hints` are tried first."""
    compiled, assignments = state.compiled, np.full(len(pods), NO_NODE)
    profiles, line = distinct(compiled.profile_of[pods])
    ring = rng.permutation(state.size)
    places, fitting = _fitting(state, ring, profiles)
    hopeful = np.logical_or.reduce(fitting, axis=1)
    if not len(turns := hopeful[line].nonzero()[0]):
        return assignments

    only = compiled.profiles[profiles[line[turns[0]]]]
    hinted = turns[hints[turns] != NO_NODE]
    returning = np.bincount(hints[hinted], minlength=state.size)
    are_alike = len(turns) == 1 or (hopeful.sum() == 1 and not only.constraints)
    if are_alike and (returning <= (room := state.room(only))).all():
        # Alike pods end up filling the same room in whatever order they come.
        assignments[hinted], turns = hints[hinted], turns[hints[turns] == NO_NODE]
        counts = scatter((room - returning) * state.scannable(only), ring, len(turns), rng)
        assignments[turns[: counts.sum()]] = rng.permutation(np.repeat(ring, counts[ring]))
    else:
        # Mixed pods strand each other by the order in which they arrive, and that is what makes upstream buy
        # more nodes in later loops. So here pods go one at a time.
        starts = places.searchsorted(rng.integers(state.size, size=len(turns)))
        one_by_one = OneByOne(state, ring[places], profiles[hopeful], fitting[hopeful])
        assignments[turns] = one_by_one.place(pods[turns], hints[turns], starts)
    placed = assignments != NO_NODE
    state.place_all(profiles[line[placed]], assignments[placed])
    return assignments


def _fitting(state: ClusterState, ring: Ints, profiles: Ints) -> tuple[Ints, Mask]:
    """The places on the ring with room for the least of each request, and which of them each profile fits."""
    compiled, requests = state.compiled, state.compiled.requests[profiles]
    least = requests.min(axis=0, initial=UNLIMITED)
    has_room = (state.free[least > 0, : state.size] >= least[least > 0, None]).all(axis=0)
    places = (has_room & ~compiled.nodes.cordoned[state.rows[: state.size]])[ring].nonzero()[0]
    fitting = compiled.passes(profiles, state.rows[ring[places]])
    for amounts, free in zip(requests.T, np.maximum(state.free[:, ring[places]], 0), strict=True):
        if amounts.max(initial=0) > free.min(initial=UNLIMITED):
            # Ranks are smaller numbers than amounts, and compare several times faster.
            ordered, small = np.sort(free), np.min_scalar_type(len(free))
            fitting &= ordered.searchsorted(amounts).astype(small)[:, None] <= ordered.searchsorted(free).astype(small)
    return places, fitting
