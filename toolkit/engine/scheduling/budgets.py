"""PodDisruptionBudgets, as the disruption controller keeps them."""

import math
from collections import Counter
from collections.abc import Sequence

from toolkit.engine.compiled.compiled_cluster import CompiledCluster
from toolkit.engine.compiled.pod_counts import Selected
from toolkit.model.workloads import DisruptionBudget

_SCALABLE = ("Deployment", "ReplicaSet", "StatefulSet", "ReplicationController")
_NOT_SCALABLE = ("Job", "DaemonSet", "Node")


def has_scale(owner: str | None) -> bool:
    """Whether the controller `namespace/Kind/name` is sure to say how many pods it wants."""
    return _kind(owner) in _SCALABLE


def _kind(owner: str | None) -> str | None:
    return owner and owner.split("/")[1]


class Budget:
    def __init__(self, given: DisruptionBudget) -> None:
        self.given, self.name = given, f"{given.namespace}/{given.name}"
        self.expected = self.healthy = 0
        self._allowed: int | None = None
        self._owners: Counter[str | None] = Counter()
        """The expected pods, by the kind of their controller."""
        self._not_scalable: Sequence[str | None] = _NOT_SCALABLE

    def count(self, *, expected: int = 0, healthy: int = 0, owner: str | None = None) -> None:
        self.expected += expected
        self.healthy += healthy
        self._owners[_kind(owner)] += expected
        self._allowed = None

    def take_status(self) -> None:
        """The cluster's own figure holds until a pod changes, if it is about the pods that we count."""
        if self.given.current_healthy == self.healthy:
            self._allowed = self.given.disruptions_allowed
        if self.given.expected_pods == 0 and self.healthy:
            # Only the status shows that a custom resource has no scale subresource.
            self._not_scalable = [*_NOT_SCALABLE, *(kind for kind in self._owners if kind and kind not in _SCALABLE)]

    @property
    def has_scale(self) -> bool:
        """Whether maxUnavailable or a percentage can work. The controller must ask the pods' owners for a count."""
        return self._owners[None] < self.expected and not any(self._owners[kind] for kind in self._not_scalable)

    @property
    def lacks_scale(self) -> bool:
        needs_scale = self.given.max_unavailable is not None or isinstance(self.given.min_available, str)
        return needs_scale and self.expected > 0 and not self.has_scale

    @property
    def desired(self) -> int:
        if self.lacks_scale:
            return self.expected
        managed = self.expected - self._owners[None]
        if self.given.max_unavailable is not None:
            return max(0, managed - _pods(self.given.max_unavailable, managed))
        return _pods(self.given.min_available or 0, managed)

    @property
    def allowed(self) -> int:
        if self._allowed is None:
            # With neither limit the controller expects no pods, and so allows nothing.
            has_limit = self.given.max_unavailable is not None or self.given.min_available is not None
            self._allowed = max(0, self.healthy - self.desired) if self.expected and has_limit else 0
        return self._allowed

    def permits_eviction(self, *, ready: bool) -> bool:
        if not ready and (self.given.always_evicts_unready or 0 < self.desired <= self.healthy):
            return True
        return self.allowed > 0


def _pods(amount: int | str, of: int) -> int:
    return amount if isinstance(amount, int) else math.ceil(int(amount.removesuffix("%")) * of / 100)


def may_evict(budgets: Sequence[Budget], *, ready: bool) -> bool:
    """For a pod with these budgets. The eviction API also refuses one that more than one budget selects."""
    return len(budgets) < 2 and all(budget.permits_eviction(ready=ready) for budget in budgets)


def budgets_by_spec(
    given: Sequence[DisruptionBudget], compiled: CompiledCluster
) -> tuple[list[Budget], list[tuple[Budget, ...]]]:
    """All the budgets, with nothing counted yet, and those that select each spec."""
    budgets = [Budget(each) for each in given]
    by_spec: list[tuple[Budget, ...]] = [()] * len(compiled.specs)
    for budget in budgets:
        selected = Selected(((frozenset([budget.given.namespace]), budget.given.selector),))
        for spec in selected.members(compiled.constraints.own).tolist():
            by_spec[spec] += (budget,)
    return budgets, by_spec
