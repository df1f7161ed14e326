"""The pods that need a node in one loop, and what each group could do for them.

None of it depends on expanders, prices or cluster limits, so a change of those reuses it.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from msgspec.structs import replace as edit

from toolkit.common.arrays import Ints, Mask
from toolkit.common.seeds import stream
from toolkit.engine.compiled.constraints import PodAffinity, TopologySpread
from toolkit.engine.compiled.context import Context
from toolkit.engine.compiled.equivalence import EquivalenceGroups, form_classes
from toolkit.engine.compiled.pods import PodStatus
from toolkit.engine.compiled.static_filters import Failure
from toolkit.engine.scaleup.estimator import Estimate, estimate, estimate_pod_by_pod, packing_order
from toolkit.engine.scaleup.single_pods import SpreadRoom
from toolkit.engine.scheduling.cluster_state import NO_NODE, ClusterState
from toolkit.engine.scheduling.filter_schedulable import filter_out_schedulable, in_priority_order
from toolkit.model.nodes import NodeGroup

_MANY_PACKINGS, _FEW_PODS_EACH, _MANY_COUNTERS = 60, 4, 200


@dataclass(frozen=True, eq=False, kw_only=True)
class PendingPods:
    state: ClusterState
    """With the pods that fit already on their nodes."""
    pods: Ints
    """Those that need a node, highest priority first."""
    seed: int
    loop: int
    template_rows: Mapping[int, int] = field(default_factory=dict)
    """For the groups whose template in this loop is one of their `delivered_rows`."""
    _passed: dict[int | bytes, Ints] = field(default_factory=dict)
    _orders: dict[tuple[int, int], Ints] = field(default_factory=dict)
    _estimates: dict[tuple[object, int | None], Estimate] = field(default_factory=dict)

    @cached_property
    def classes(self) -> EquivalenceGroups:
        return form_classes(self.pods, self.state.compiled.profile_of, self.state.compiled.keys)

    @cached_property
    def _profiles(self) -> Ints:
        return np.bincount(self.classes.profile).nonzero()[0]

    @cached_property
    def _with_other_rules(self) -> Ints:
        return self._profiles[self.state.compiled.rules.has_others[self._profiles]]

    @cached_property
    def _spread_room(self) -> SpreadRoom:
        return SpreadRoom(self.state, self._profiles)

    @cached_property
    def _has_many_small_classes(self) -> bool:
        compiled, classes = self.state.compiled, self.classes
        if compiled.packing.max(initial=0) <= _MANY_PACKINGS:
            return False
        # A spread over zones lets only a few pods of a class into one group.
        spreads = np.diff(compiled.rules.spreads.starts)[classes.profile] > 0
        pods = np.where(spreads, np.minimum(classes.size, _FEW_PODS_EACH), classes.size).sum()
        return bool(pods <= _FEW_PODS_EACH * np.count_nonzero(np.bincount(compiled.packing[self._profiles])))

    def template_row(self, group: int) -> int:
        return self.template_rows.get(group, self.state.compiled.template_row(group))

    def _copy_row(self, group: int) -> int:
        return self.template_rows.get(group, self.state.compiled.copy_row(group))

    def _kind(self, group: int) -> bytes | None:
        return self.state.compiled.kind_of(self.template_row(group), self._copy_row(group))

    def passed(self, group: int) -> Ints:
        """The classes that fit the group's template."""
        if (passed := self._passed.get(group)) is not None:
            return passed
        key = (not len(self._with_other_rules) and self._kind(group)) or group
        if (passed := self._passed.get(key)) is None:
            compiled, row = self.state.compiled, self.template_row(group)
            is_other = group in self.template_rows
            fits = compiled.fits(slice(row, row + 1))[:, 0] if is_other else compiled.fits_template[:, group].copy()
            unchecked = self._profiles
            if compiled.starts_uncounted(row):
                fits &= self._spread_room.at(row)[1] if compiled.spreads else True
                unchecked = self._with_other_rules
            if constrained := [
                each for each in unchecked[fits[unchecked]].tolist() if compiled.profiles[each].constraints
            ]:
                state = self.state.fork([row])
                for number in constrained:
                    fits[number] = state.meets_constraints(compiled.profiles[number], state.size - 1)
            passed = fits[self.classes.profile].nonzero()[0]
        self._passed[key] = self._passed[group] = passed
        return passed

    def failures(self, profiles: Sequence[int], group: int) -> list[list[Failure]]:
        """For each of these profiles, every check that it fails on the group's template."""
        compiled = self.state.compiled
        state = self.state.fork([self.template_row(group)])
        return [state.failures(compiled.profiles[number], state.size - 1) for number in profiles]

    def estimate(self, group: int, limit: int, cursor: int = 0) -> Estimate:
        shared = self._shared_key(group)
        key = (group, cursor) if shared is None else shared
        # An estimate that did not reach its limit holds for any other limit that it stays within.
        unbounded = self._estimates.get((key, None))
        if unbounded and unbounded.added <= limit:
            return unbounded
        if not (result := self._estimates.get((key, limit))):
            passed, row = self.passed(group), self._copy_row(group)
            rng = stream(self.seed, "estimator", self.loop, group if shared is None else shared.hex())
            if shared is None:
                result = estimate(self.state, row, self.classes, passed, limit, cursor, rng)
            else:
                order, room = self._in_packing_order(row, passed), self._spread_room.at(row)[0]
                result = estimate_pod_by_pod(self.state, row, self.classes, order, limit, room, rng)
            self._estimates[key, limit if result.cut_short else None] = result
        return result

    def _shared_key(self, group: int) -> bytes | None:
        """Equal for groups that pack alike, which then share one estimate. None unless it is made pod by pod."""
        if not (self._has_many_small_classes and (kind := self._kind(group))):
            return None
        if not len(self._with_other_rules):
            return kind
        passed = self.passed(group)
        if self.state.compiled.rules.has_others[self.classes.profile[passed]].any():
            return None
        return kind + hashlib.blake2b(passed.tobytes(), digest_size=12).digest()

    def _in_packing_order(self, row: int, passed: Ints) -> Ints:
        """All classes are sorted once for each size of node."""
        allocatable = self.state.compiled.allocatable
        if (size := (allocatable.item(1, row), allocatable.item(2, row))) not in self._orders:
            rng = stream(self.seed, "packing order", self.loop)
            self._orders[size] = packing_order(self.state, row, self.classes.profile, rng)
        order, has_passed = self._orders[size], np.zeros(len(self.classes.size), np.bool_)
        has_passed[passed] = True
        return order[has_passed[order]]


@dataclass(frozen=True, eq=False, kw_only=True)
class FilteredPods(PendingPods):
    """For a snapshot's own pending pods, with where each of the others fits."""

    assignments: Ints
    """Each pending pod's node in `state`, or `NO_NODE`."""
    bound: Mask
    """The pods that keep their nodes in later loops."""
    slots: Ints
    """For each node of `state`: its own row if it is real, else its group's `copy_row`. In ascending order."""
    history: bytes
    """Equal after the same orders in the same earlier loops."""

    @cached_property
    def assigned_rows(self) -> Ints:
        return np.append(self.state.rows, NO_NODE)[self.assignments]

    def shrink(self) -> None:
        """Drop what can be worked out again. With thousands of rules, each loop of a run would hold megabytes."""
        if len(self.state.compiled.constraints.counters) > _MANY_COUNTERS:
            self.state.forget_counters()
            self._orders.clear()
            self._passed.clear()
            vars(self).pop("_spread_room", None)


@dataclass(frozen=True)
class NewNodes:
    """What is known of the ordered nodes of the groups that have `delivered_rows`. By group."""

    arrived: Mapping[int, Sequence[int]] = field(default_factory=dict)
    """The rows of those that have arrived. The others are upcoming, and so copies of the template."""
    template_rows: Mapping[int, int] = field(default_factory=dict)


def initial_state(context: Context, groups: Sequence[NodeGroup]) -> ClusterState:
    """Real nodes, then each group's upcoming ones, with no pending pod on them yet."""
    return ClusterState(context.compiled, _slots(context, groups))


def _slots(context: Context, groups: Sequence[NodeGroup]) -> Ints:
    compiled, upcoming, states = context.compiled, upcoming_counts(context, groups), context.readiness.states
    # The upcoming nodes replace those of a group's nodes that have registered but not started.
    replaced = {group.id for group, count in zip(groups, upcoming, strict=True) if count}
    real = np.ones(compiled.real_nodes, np.bool_)
    if "NotStarted" in states:
        real[:] = [
            s != "NotStarted" or n.group not in replaced for n, s in zip(context.cluster.nodes, states, strict=True)
        ]
    return np.concatenate([real.nonzero()[0], np.repeat(compiled.copy_row(0) + np.arange(len(groups)), upcoming)])


def _rows(context: Context, slots: Ints, new: NewNodes) -> Ints:
    rows = slots.copy()
    for group in new.arrived.keys() | new.template_rows.keys():
        own = np.flatnonzero(slots == context.compiled.copy_row(group))
        arrived = new.arrived.get(group, ())[: len(own)]
        rows[own] = new.template_rows.get(group, context.compiled.copy_row(group))
        rows[own[: len(arrived)]] = arrived
    return rows


def without_out_of_stock_orders(groups: Sequence[NodeGroup]) -> list[NodeGroup]:
    return [edit(group, target_size=0) if group.out_of_stock else group for group in groups]


def upcoming_counts(context: Context, groups: Sequence[NodeGroup]) -> list[int]:
    counts = map(context.readiness.upcoming, groups)
    return [count if template else 0 for count, template in zip(counts, context.templates, strict=True)]


def pending_pods(
    context: Context,
    groups: Sequence[NodeGroup],
    previous: FilteredPods | None = None,
    new: NewNodes | None = None,
    *,
    binds: bool = False,
) -> FilteredPods:
    """A loop's first stage: add the upcoming nodes, and drop the pods that fit already.

    With `binds` it stands for the scheduler between two loops, and the pods keep the nodes that they get.
    """
    known = new or NewNodes()
    orders = repr((previous and previous.history, upcoming_counts(context, groups), known, binds))
    history = hashlib.blake2b(orders.encode(), digest_size=16).digest()
    return context.loops.get(
        history, lambda: _filter(context, _slots(context, groups), previous, known, binds, history)
    )


def _filter(
    context: Context, slots: Ints, previous: FilteredPods | None, new: NewNodes, binds: bool, history: bytes
) -> FilteredPods:
    compiled, loop = context.compiled, previous.loop + (not binds) if previous else 0
    state, before = ClusterState(compiled, _rows(context, slots, new)), np.full(len(compiled.profile_of), NO_NODE)
    if previous:
        before = _same_nodes(previous.slots, slots)[previous.assignments]
        previous.shrink()
    assignments = np.where(previous.bound if previous else False, before, NO_NODE)
    bound = assignments != NO_NODE
    state.place_all(compiled.profile_of[bound], assignments[bound])
    # Upcoming nodes get new names in each loop, so the autoscaler finds only a real node again.
    hints = before if binds else np.where(before < np.searchsorted(slots, compiled.real_nodes), before, NO_NODE)
    rng, candidates = stream(context.seed, "binding" if binds else "seating", loop), context.pods.to_filter
    order = in_priority_order(state, candidates[~bound[candidates]], rng)
    assignments[order] = filter_out_schedulable(state, order, hints[order], rng)
    counted = (context.pods.pending["status"] == PodStatus.COUNTED).to_numpy()
    return FilteredPods(
        state=state,
        pods=order[(assignments[order] == NO_NODE) & counted[order]],
        seed=context.seed,
        loop=loop,
        assignments=assignments,
        bound=assignments != NO_NODE if binds else bound,
        slots=slots,
        template_rows=new.template_rows,
        history=history,
    )


def after_retries(context: Context, last: FilteredPods) -> FilteredPods:
    """The scheduler tries a pod again once others are bound, which can satisfy its affinity or its spread.

    All pods then keep their nodes. Returns `last` itself if that places no more.
    """
    compiled, assignments, left = context.compiled, last.assignments.copy(), last.pods
    profiles = (compiled.profiles[number] for number in np.unique(compiled.profile_of[left]).tolist())
    if not any(isinstance(rule, PodAffinity | TopologySpread) for each in profiles for rule, _ in each.constraints):
        return last
    state, placed = ClusterState(compiled, last.state.rows), assignments != NO_NODE
    state.place_all(compiled.profile_of[placed], assignments[placed])
    rng = stream(context.seed, "retries", last.loop)
    while (nodes := filter_out_schedulable(state, left, np.full(len(left), NO_NODE), rng)).max(initial=NO_NODE) >= 0:
        assignments[left], left = nodes, left[nodes == NO_NODE]
    if left is last.pods:
        return last
    return FilteredPods(
        state=state,
        pods=left,
        seed=last.seed,
        loop=last.loop,
        assignments=assignments,
        bound=assignments != NO_NODE,
        slots=last.slots,
        template_rows=last.template_rows,
        history=last.history + b"retried",
    )


def _same_nodes(old: Ints, new: Ints) -> Ints:
    """Each old node's number among the new, and one more entry for `NO_NODE`. A group's copies keep their order."""
    nodes = np.searchsorted(new, old) + np.arange(len(old)) - np.searchsorted(old, old)
    return np.append(np.where(nodes < np.searchsorted(new, old, side="right"), nodes, NO_NODE), NO_NODE)
