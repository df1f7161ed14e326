"""What `tune` found."""

from typing import Any

import polars as pl

from toolkit.analysis.compare.export import Export, export_target, instructions
from toolkit.analysis.compare.replays import SCHEMA
from toolkit.analysis.compare.targets import changes
from toolkit.analysis.compare.trials import Variant
from toolkit.analysis.tuning.search import Search
from toolkit.common.arguments import checked_methods
from toolkit.common.blocks import Drawable
from toolkit.common.json_keys import json_rows
from toolkit.errors import InputError
from toolkit.model.autoscaler.settings import FLAGS, Settings

_FIGURES = ("cost", "cost_per_month", "core_hours", "mean_wait_seconds", "p95_wait_seconds", "evictions")


def changed_flags(today: Settings, other: Settings) -> list[str]:
    return [word for name in changes(today, other) for word in FLAGS[name].words(getattr(other, name))]


@checked_methods
class Tuning(Drawable):
    def __init__(self, today: Variant, search: Search, seconds: float) -> None:
        self.snapshot, self.seconds, self.currency = today.snapshot, seconds, today.snapshot.cluster.currency
        self.settings = search.run()
        """The ones that we recommend. They are today's if no others held on the new seeds."""
        self.flags = tuple(changed_flags(today.settings, self.settings))
        """How `settings` differ from today's."""
        self.max_mean_wait_seconds, self.max_evictions = search.ceilings
        self.objective = "cost" if search.cost == "cost" else "core-hours"
        before, after = search.judged[today.settings], search.judged[self.settings]
        rows = [before | {"variant": "today"}, *([after | {"variant": "tuned"}] if self.flags else [])]
        self.figures = pl.DataFrame(rows, SCHEMA)
        """As in a comparison, from seeds that the search did not use."""
        self.saving = 1 - after[search.cost] / before[search.cost] if before[search.cost] else 0.0
        """As a share of today's objective."""
        self.saving_per_month = None if search.cost != "cost" else before["cost_per_month"] - after["cost_per_month"]
        self.meets_ceilings = not search.ceilings.excess(after)
        self._tried = list(search.tried)
        self.candidates = self._candidates(today.settings, search)
        """All that were tried, today's first, each with one seed. No other beats one `on_frontier` in all three."""
        self.notes = (*self._notes(search), *search.warnings)

    def _candidates(self, today: Settings, search: Search) -> pl.DataFrame:
        rows = list(search.tried.values())
        points = [(row[search.cost] or 0, row["mean_wait_seconds"], row["evictions"]) for row in rows]
        beaten = [any(o != own and all(a <= b for a, b in zip(o, own, strict=True)) for o in points) for own in points]
        return pl.DataFrame(rows, SCHEMA).select(
            pl.Series("flags", [" ".join(changed_flags(today, each)) for each in self._tried]),
            *_FIGURES,
            meets_ceilings=pl.Series([not search.ceilings.excess(row) for row in rows]),
            on_frontier=~pl.Series(beaten),
            chosen=pl.Series([each == self.settings for each in self._tried]),
        )

    def _notes(self, search: Search) -> list[str]:
        target, notes = search.space.target, []
        if not search.space.values:
            notes.append(f"There is nothing to tune on {target.title}. {target.caution}".strip())
        elif target.managed:
            notes.append(f"Only the settings that {target.title} offers were tried.")
        if "priority" in str(self.snapshot.settings.expander) and "priority" not in str(self.settings.expander):
            notes.append("This drops the priority expander. Keep it if its table stands for reserved or spot capacity.")
        if not self.meets_ceilings:
            notes.append("No settings that were tried meet the ceilings, today's included.")
        if self.objective != "cost":
            notes.append("Prices are missing, so this minimises core-hours.")
        return notes

    def candidate(self, row: int) -> Settings:
        """The settings of a row of `candidates`."""
        if row not in range(len(self._tried)):
            raise InputError(f"There are {len(self._tried)} candidates, numbered from 0, and no row {row!r}.")
        return self._tried[int(row)]

    def export(self) -> Export:
        """The flags or the platform's command that put `settings` into effect."""
        return instructions(Variant(self.snapshot, self.settings), export_target(self.snapshot, None), self.figures)

    def to_dict(self) -> dict[str, Any]:
        return {
            "flags": list(self.flags),
            "objective": self.objective,
            "saving": self.saving,
            "savingPerMonth": self.saving_per_month,
            "currency": self.currency,
            "seconds": self.seconds,
            "maxMeanWaitSeconds": self.max_mean_wait_seconds,
            "maxEvictions": self.max_evictions,
            "meetsCeilings": self.meets_ceilings,
            "figures": json_rows(self.figures),
            "candidates": json_rows(self.candidates),
            "export": self.export().to_dict() if self.flags else None,
            "notes": list(self.notes),
        }
