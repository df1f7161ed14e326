"""The pods in each domain, for many spreads over few domains, such as zones, at once."""

import numpy as np

from toolkit.common.arrays import UNLIMITED, Ints, Ragged, distinct
from toolkit.engine.scheduling.cluster_state import ClusterState


class DomainCounts:
    """For the spreads of these profiles' `Rules`. Each has a line in the arrays."""

    def __init__(self, state: ClusterState, profiles: Ints) -> None:
        rules = state.compiled.rules
        self.spreads: Ints = np.bincount(rules.spreads.gather(profiles)[1]).nonzero()[0]
        self.line: Ints = np.full(len(rules.scope), -1)
        """By spread, or -1."""
        self.line[self.spreads] = np.arange(len(self.spreads))
        self.max_skew: Ints = rules.max_skew[self.spreads]
        self.min_domains: Ints = rules.min_domains[self.spreads]
        scopes, self.scope = distinct(rules.scope[self.spreads])
        self.keys = [rules.scopes[each][0] for each in scopes.tolist()]
        """By scope."""
        found = [state.eligible_domains(*rules.scopes[each]) for each in scopes.tolist()]
        self.domains: Ints = np.array([domains for domains, _ in found], np.int64).reshape(len(found), state.size)
        """Scopes by nodes, and 0 where a node does not count."""

        width = max([1, *(state.compiled.domains(key)[1] for key in self.keys)])
        empty = np.full((len(found), width), UNLIMITED)
        for scope, (_, present) in enumerate(found):
            empty[scope, present] = 0
        self.present: Ints = np.array([len(present) for _, present in found], np.int64)[self.scope]
        """How many domains each spread has."""
        counters, counter_of = distinct(rules.counter[self.spreads])
        places, nodes = state.counted_pods(counters)
        pods, lines = Ragged.grouped(counter_of, np.arange(len(counter_of)), len(counters)).gather(places)
        cells = lines * width + self.domains[self.scope[lines], nodes[pods]]
        self.totals: Ints = empty[self.scope]
        """Lines by domains. `UNLIMITED` or more for a domain that has no node, and for 0."""
        self.totals += np.bincount(cells, minlength=self.totals.size).reshape(self.totals.shape)

    def room(self, place: Ints) -> Ints:
        """By spread, how many pods new nodes could take. Negative where their domain is already above the skew.

        `place` is their domain for each of the `keys`.
        """
        lines, domains, others = np.arange(len(self.spreads)), place[self.scope], self.totals.copy()
        own, others[lines, domains] = others[lines, domains], UNLIMITED
        is_new = own >= UNLIMITED
        lowest = others.min(axis=1) * (self.present + is_new >= self.min_domains)
        room = np.zeros(len(self.line), np.int64)
        room[self.spreads] = np.where(domains > 0, self.max_skew + lowest - own * ~is_new, -UNLIMITED)
        return room
