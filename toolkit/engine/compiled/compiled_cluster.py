"""A cluster as arrays. Nothing in them depends on the time.

A *row* is a real node, a template, the pattern for that template's copies, a kind of node that a group really
delivers (`new_nodes.py`) or, last, no node at all.
"""

import copy
import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from msgspec.structs import replace as edit

from toolkit.common.arrays import UNLIMITED, Ints, Mask, Ragged
from toolkit.engine.compiled.constraint_builder import ATTACHABLE, ConstraintBuilder
from toolkit.engine.compiled.constraints import THE_CLUSTER, THE_NODE, AttachLimit
from toolkit.engine.compiled.equivalence import EquivalenceKeys, equivalence_keys
from toolkit.engine.compiled.node_set import NodeSet
from toolkit.engine.compiled.pod_counts import PodCounter, PodIndex
from toolkit.engine.compiled.pods import PodLists
from toolkit.engine.compiled.preferences import PodPreferences, Preferences
from toolkit.engine.compiled.profiles import PodProfile, build_profiles, distinct_specs
from toolkit.engine.compiled.rule_tables import RuleTables
from toolkit.engine.compiled.static_filters import StaticFilters
from toolkit.engine.compiled.templates import GroupTemplate
from toolkit.engine.compiled.volumes import VolumeBinder
from toolkit.model.autoscaler.requests import effective_requests
from toolkit.model.autoscaler.versions import Behaviour
from toolkit.model.cluster import Cluster
from toolkit.model.nodes import Node
from toolkit.model.quantity import LARGEST_AMOUNT
from toolkit.model.selectors import HOSTNAME

_NO_NODE = Node(name="")


def _named(node: Node, suffix: str) -> Node:
    return edit(node, labels=node.labels | {HOSTNAME: f"{node.name}-{suffix}"})


class CompiledCluster:
    """Has profiles for the pending pods, which is all that a scale-up needs. `with_running_pods` has all pods'."""

    def __init__(
        self,
        cluster: Cluster,
        pods: PodLists,
        templates: Sequence[GroupTemplate | None],
        new_nodes: Sequence[Sequence[GroupTemplate]],
        behaviour: Behaviour,
    ) -> None:
        self._cluster, self.pods, self.behaviour = cluster, pods, behaviour
        self.real_nodes, self._templates = len(cluster.nodes), len(templates)
        patterns = [template.node if template else _NO_NODE for template in templates]
        rows = [*cluster.nodes, *patterns, *(_named(node, "copy") for node in patterns)]
        self.template_at = {
            row: template
            for number, template in enumerate(templates)
            for row in (self.template_row(number), self.copy_row(number))
            if template
        }
        """For each row that stands for a new node."""
        self.delivered_rows: dict[int, range] = {}
        """For the groups whose new nodes are not copies of their template: a row for each zone."""
        for number, kinds in enumerate(new_nodes):
            if kinds:
                self.delivered_rows[number] = range(len(rows), len(rows) + len(kinds))
                self.template_at.update(zip(self.delivered_rows[number], kinds, strict=True))
                rows += [_named(kind.node, f"zone-{index}") for index, kind in enumerate(kinds)]
        self.nodes = NodeSet([*rows, _NO_NODE])
        self.empty_row = len(self.nodes) - 1
        self.binder = VolumeBinder(cluster.storage, self.nodes)

        starting = [(row, pod) for row, template in self.template_at.items() for pod in template.pods]
        table = cluster.pods
        self.scheduled = [
            PodIndex(pods.scheduled, table.shapes, table.label_sets, table.volume_sets),
            PodIndex.of([pod for _, pod in starting], [row for row, _ in starting]),
        ]
        """The pods on real nodes and those on templates, each with its row as `host`."""
        self._compile(pods.pending, self.scheduled)

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_preferences": None}

    def template_row(self, template: int) -> int:
        return self.real_nodes + template

    def copy_row(self, template: int) -> int:
        return self.real_nodes + self._templates + template

    @cached_property
    def with_running_pods(self) -> "CompiledCluster":
        """The same rows, with a profile for every pod. The pending pods keep their numbers."""
        whole = copy.copy(self)
        whole._compile(self.pods.pending_then_running(), self.scheduled[1:])
        whole.with_running_pods = whole
        return whole

    def _compile(self, numbered: pl.DataFrame, others: Sequence[PodIndex]) -> None:
        """`others` are the scheduled pods that are not among the `numbered`."""
        self.numbered = numbered
        """The pods that have a profile. A pod's place here is its number."""
        self.specs, self.spec_of = distinct_specs(numbered, self._cluster.pods)
        repeats = np.bincount(self.spec_of).tolist()
        self.constraints = ConstraintBuilder(self.specs, repeats, others, self._cluster, self.binder, self.behaviour)
        self.resources, self.profiles, by_spec, self.spreads = build_profiles(
            self.specs, self.constraints, self.binder, self.behaviour, self._hostnames_are_distinct
        )
        self.profile_of: Ints = by_spec[self.spec_of]
        self.priority: Ints = numbered["priority"].to_numpy()
        self.keys: EquivalenceKeys = equivalence_keys(numbered, self.profile_of, self.behaviour)

        self.requests: Ints = np.zeros((len(self.profiles), len(self.resources)), np.int64)
        """Profiles by resources."""
        for number, profile in enumerate(self.profiles):
            for resource, amount in profile.requests:
                self.requests[number, resource] = amount
        weights = np.array([profile.weights for profile in self.profiles], np.int64).reshape(-1, 5)
        self.scored: Ints = weights[:, :2]
        self.priced: Ints = weights[:, 2:]
        self.packing: Ints = np.array([profile.packing for profile in self.profiles], np.int64)

        amounts = [[node.allocatable.get(name, 0) for node in self.nodes.nodes] for name in self.resources]
        self.allocatable: Ints = np.array(amounts, np.int64)
        """Resources by rows."""
        self.free: Ints = self.allocatable - sum(map(self.requested, self.scheduled))
        """Resources by rows. It can be negative."""
        self.scored_allocatable: Ints = np.maximum(self.allocatable[1:3], 1)
        self._preferences: Preferences | None = None
        statics: dict[StaticFilters, int] = {}
        self._static_of: Ints = np.array(
            [statics.setdefault(each.static, len(statics)) for each in self.profiles], np.int64
        )
        self._statics: Mask = np.array([each.passes for each in statics], np.bool_).reshape(-1, len(self.nodes))
        self.fits_template: Mask = np.asfortranarray(self.fits(slice(self.template_row(0), self.copy_row(0))))
        """Profiles by templates, by every filter but the constraints."""
        self._counters: dict[int, Ints] = {}
        self._counted: Ragged | None = None
        self._rules: RuleTables | None = None
        self._kinds: dict[tuple[int, int], bytes | None] = {}
        self._eligible: dict[int, Mask] = {}
        self._attach_limits: dict[str, Ints] = {}

    def requested(self, pods: PodIndex) -> Ints:
        """Resources by rows: what these pods take on their hosts."""
        hosts, used = pods.hosts, np.zeros_like(self.allocatable)
        requests = [dict(effective_requests(shape, self.behaviour), pods=1) for shape in pods.shapes]
        for index, name in enumerate(self.resources):
            by_shape = np.array([amounts.get(name, 0) for amounts in requests], np.float64)
            if by_shape.any():
                # Floats are exact up to 2**53, which is 8 PiB on one node.
                used[index] = np.minimum(np.bincount(hosts, by_shape[pods.shape], len(self.nodes)), 2 * LARGEST_AMOUNT)
        return used

    def passes(self, profiles: Ints, rows: Ints) -> Mask:
        """These profiles by these rows, by the static filters."""
        passes: Mask = self._statics.take(rows, axis=1).take(self._static_of[profiles], axis=0)
        return passes

    def fits(self, rows: slice) -> Mask:
        """Profiles by these rows."""
        fits: Mask = self._statics[:, rows][self._static_of]
        for requests, free in zip(self.requests.T, self.free, strict=True):
            fits &= requests[:, None] <= np.maximum(free[rows], 0)
        return fits

    def counter(self, number: int) -> Ints:
        """How many of a counter's pods each row starts with."""
        if number not in self._counters:
            counters = self.constraints.counters
            is_filter = number < len(counters)
            self._counters[number] = self.count(counters[number]) if is_filter else self.preferences.start_of(number)
        return self._counters[number]

    @property
    def counted(self) -> Ragged:
        """By row, a constraint's counter for each pod that it counts there at the start."""
        if self._counted is None:
            counters = self.constraints.counters
            hosts = [pods.hosts[each.members(pods)] for each in counters for pods in self.scheduled]
            numbers = np.arange(len(counters)).repeat(len(self.scheduled)).repeat([len(each) for each in hosts])
            self._counted = Ragged.grouped(np.concatenate([numbers[:0], *hosts]), numbers, len(self.nodes))
        return self._counted

    @property
    def rules(self) -> RuleTables:
        if self._rules is None:
            self._rules = RuleTables(self.profiles, self.requests, self.spreads)
        return self._rules

    def count(self, counter: PodCounter) -> Ints:
        hosts = [pods.hosts[counter.members(pods)] for pods in self.scheduled]
        return np.bincount(np.concatenate(hosts), minlength=len(self.nodes))

    def starts_uncounted(self, row: int) -> bool:
        """Whether no constraint counts a pod that a new node of this row starts with."""
        return bool(self.counted.starts[row] == self.counted.starts[row + 1])

    def kind_of(self, template: int, copy: int) -> bytes | None:
        """Of a group with these two rows: equal for groups that only `Rules.others` can tell apart.

        None if a constraint counts a pod that its nodes start with.
        """
        if (template, copy) not in self._kinds:
            rows = [template, copy]
            place = np.array([self.domains(key)[0][rows] for key in sorted({key for key, _ in self.rules.scopes})])
            parts = (self._statics[:, rows], self.free[:, rows], self.allocatable[1:3, copy], place)
            kind = hashlib.blake2b(b"".join(each.tobytes() for each in parts), digest_size=12).digest()
            self._kinds[template, copy] = kind if self.starts_uncounted(copy) else None
        return self._kinds[template, copy]

    def counters_read_by(self, profile: PodProfile) -> set[int]:
        constraints = [constraint for constraint, _ in profile.constraints]
        shared = (number for each in constraints if isinstance(each, AttachLimit) for number in each.shared)
        return {*(each.counter for each in constraints), *shared}

    @property
    def preferences(self) -> Preferences:
        if self._preferences is None:
            self._preferences = Preferences(self, self._cluster.services)
        return self._preferences

    def preferences_of(self, pod: int) -> PodPreferences:
        return self.preferences.of_spec(self.spec_of.item(pod))

    def domains(self, key: str) -> tuple[Ints, int]:
        """Each row's domain, 0 where it lacks the key, and one more than the highest."""
        if key == THE_CLUSTER:
            return np.ones(len(self.nodes), np.int64), 2
        codes, numbers = self.nodes.labels.column(key)
        return codes, len(numbers)

    def is_one_per_node(self, key: str) -> bool:
        """Whether every node is a domain of its own, so that counts need no summing."""
        if key != HOSTNAME:
            return key == THE_NODE
        return self._hostnames_are_distinct

    @cached_property
    def _hostnames_are_distinct(self) -> bool:
        names = [node.labels.get(HOSTNAME) for node in self.nodes.nodes if node.name]
        return None not in names and len(set(names)) == len(names)

    def eligible(self, number: int) -> Mask:
        """The rows that make up a spread constraint's domains."""
        if number not in self._eligible:
            constraint = self.constraints.eligibilities[number]
            masks = [
                self.nodes.labels.selected(constraint.node_selector),
                self.nodes.matching(constraint.node_affinity),
            ]
            masks += [self.nodes.labels.has(key) for key in constraint.keys]
            masks += [] if constraint.tolerations is None else [self.nodes.tolerated(constraint.tolerations)]
            self._eligible[number] = np.logical_and.reduce(masks)
        return self._eligible[number]

    def attach_limit(self, driver: str) -> Ints:
        if driver not in self._attach_limits:
            limits = [
                node.volume_limits.get(driver, node.allocatable.get(ATTACHABLE + driver, UNLIMITED))
                for node in self.nodes.nodes
            ]
            self._attach_limits[driver] = np.array(limits, np.int64)
        return self._attach_limits[driver]
