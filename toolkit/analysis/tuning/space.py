"""The settings that `tune` may try, and the order in which it tries them."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

import numpy as np

from toolkit.analysis.compare.targets import target_of
from toolkit.analysis.compare.trials import Variant
from toolkit.analysis.compare.variants import expander_variants
from toolkit.model.autoscaler.settings import Settings
from toolkit.model.quantity import NVIDIA_GPU

_MINUTES = [timedelta(minutes=each) for each in (1, 2, 3, 5, 10, 20, 30)]
_VALUES: dict[str, Sequence[Any]] = {
    "scale_down_utilization_threshold": (0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85),
    "scale_down_gpu_utilization_threshold": (0.3, 0.5, 0.7, 0.9),
    "scale_down_unneeded_time": _MINUTES,
    "scale_down_delay_after_add": _MINUTES,
    "max_drain_parallelism": (1, 2, 5, 10),
}
_SOON = dict.fromkeys(("scale_down_unneeded_time", "scale_down_delay_after_add"), timedelta(minutes=2))
# Removing nodes sooner evicts few more pods, and a higher threshold evicts many more. So each is tried alone first.
_FIRST_TRIES: tuple[dict[str, Any], ...] = (
    _SOON,
    {"scale_down_utilization_threshold": 0.65},
    _SOON | {"scale_down_utilization_threshold": 0.6, "max_drain_parallelism": 5},
)


class Space:
    def __init__(self, today: Variant, seed: int) -> None:
        self.target, cluster = target_of(today.snapshot), today.snapshot.cluster
        expanders = [name for name in expander_variants(today, seed) if self.target.takes(name)]
        has_choice = isinstance(today.settings.expander, str) and sum(group.autoscaled for group in cluster.groups) > 1
        values = {"expander": expanders if has_choice else [], **_VALUES}
        nodes = (*cluster.nodes, *(group.template.node for group in cluster.groups if group.template))
        if not any(NVIDIA_GPU in node.capacity for node in nodes):
            del values["scale_down_gpu_utilization_threshold"]
        self.values = {name: each for name, each in values.items() if name in self.target.settings and len(each) > 1}
        self._today = today.settings

    def changed(self, settings: Settings, changes: dict[str, Any]) -> Settings:
        """Only what differs from today's is set, so that equal settings compare equal."""
        wanted = {name: changes.get(name, getattr(settings, name)) for name in self.values}
        return self._today.replace(**{name: v for name, v in wanted.items() if v != getattr(self._today, name)})

    def expanders(self, settings: Settings) -> Iterator[Settings]:
        return (self.changed(settings, {"expander": name}) for name in self.values.get("expander", ()))

    def first_tries(self, settings: Settings) -> Iterator[Settings]:
        return (self.changed(settings, changes) for changes in _FIRST_TRIES)

    def neighbour(self, settings: Settings, rng: np.random.Generator) -> Settings:
        """One or two settings move by a step or two."""
        changes = {}
        for name in rng.choice(list(self.values), rng.integers(1, 3)).tolist():
            values, now = self.values[name], getattr(settings, name)
            if name == "expander":
                changes[name] = values[int(rng.integers(len(values)))]
            else:
                at = min(range(len(values)), key=lambda index: abs(values[index] - now))
                changes[name] = values[int(np.clip(at + rng.choice([-2, -1, -1, 1, 1, 2]), 0, len(values) - 1))]
        return self.changed(settings, changes)
