"""The profiles' requests and `Rules` as flat arrays, for the stages that place one pod at a time."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from toolkit.common.arrays import Ints, Mask, Ragged
from toolkit.engine.compiled.constraints import TopologySpread
from toolkit.engine.compiled.profiles import PodProfile


class RuleArrays(NamedTuple):
    """For kernels. Each `_at` holds the `Ragged.starts`, by profile, of the arrays that follow it."""

    needs_at: Ints
    resources: Ints
    amounts: Ints
    avoided_at: Ints
    avoided: Ints
    counted_at: Ints
    counted_in: Ints
    spreads_at: Ints
    spreads: Ints
    itself: Ints
    adds_at: Ints
    adds_to: Ints


class RuleTables:
    def __init__(self, profiles: Sequence[PodProfile], requests: Ints, spreads: Sequence[TopologySpread]) -> None:
        watching = defaultdict(list)
        for number, spread in enumerate(spreads):
            watching[spread.counter].append(number)
        numbers: dict[int, int] = {}
        rule_set = np.array([numbers.setdefault(id(each.rules), len(numbers)) for each in profiles], np.int64)
        examples = [profiles[first] for first in np.unique(rule_set, return_index=True)[1].tolist()]

        def by_profile(lists: Sequence[Sequence[int]]) -> Ragged:
            return Ragged.grouped(*Ragged.of(lists).gather(rule_set), len(profiles))

        self.avoided = by_profile([each.rules.avoided for each in examples])
        self.counted_in = by_profile([each.counted_in for each in examples])
        self.spreads = by_profile([[spread for spread, _ in each.rules.spreads] for each in examples])
        itself = by_profile([[itself for _, itself in each.rules.spreads] for each in examples]).values
        self.itself = Ragged(self.spreads.starts, itself)
        """For each of the `spreads`, 1 if the pod counts in it."""
        has_any = [bool(each.constraints or each.counted_in) for each in examples]
        self.has_any: Mask = np.array(has_any, np.bool_)[rule_set]
        """Whether it has a constraint, or counts in one."""
        self.has_others: Mask = np.array([bool(each.rules.others) for each in examples], np.bool_)[rule_set]
        adds_to = by_profile([[n for counter in each.counted_in for n in watching[counter]] for each in examples])
        owners, resources = requests.nonzero()
        needs = Ragged.grouped(owners, resources, len(profiles))
        self.arrays = RuleArrays(
            *needs, requests[owners, resources], *self.avoided, *self.counted_in, *self.spreads, itself, *adds_to
        )

        scopes: dict[tuple[str, int], int] = {}
        scope_of = [scopes.setdefault((each.key, each.eligibility), len(scopes)) for each in spreads]
        columns = [
            (each.counter, each.max_skew, each.min_domains, n) for each, n in zip(spreads, scope_of, strict=True)
        ]
        self.counter, self.max_skew, self.min_domains, self.scope = np.array(columns, np.int64).reshape(-1, 4).T.copy()
        """By spread."""
        self.scopes = list(scopes)
        """Each a key and an eligibility, which together say which domain a node counts in."""
