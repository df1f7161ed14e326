"""Tries settings with one seed, then judges the best of them with seeds that the search did not see."""

import math
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from itertools import islice
from typing import Any, NamedTuple

from toolkit.analysis.compare.replays import Replayed, ReplayFigures, cost_column, row_of, similar_wait
from toolkit.analysis.compare.targets import changes
from toolkit.analysis.compare.trials import Quiet, Variant, run_trials
from toolkit.analysis.tuning.space import Space
from toolkit.common.seeds import stream
from toolkit.model.autoscaler.settings import Settings
from toolkit.progress import Progress

Row = dict[str, Any]
_MORE_EVICTIONS, _FEW_EVICTIONS = 1.5, 3
_LEAST_SAVING = 0.005
_MOST_TRIES, _MOST_FINALISTS, _BATCH = 150, 3, 4
_JUDGING_SHARE, _LEAST_TO_JUDGE = 0.35, 6


class Ceilings(NamedTuple):
    mean_wait_seconds: float | None
    evictions: float | None

    def beside(self, today: Mapping[str, Any]) -> "Ceilings":
        """One that was not given is a little above today's figure."""
        usual = max(_MORE_EVICTIONS * today["evictions"], today["evictions"] + _FEW_EVICTIONS)
        return Ceilings(
            similar_wait(today["mean_wait_seconds"]) if self.mean_wait_seconds is None else self.mean_wait_seconds,
            usual if self.evictions is None else self.evictions,
        )

    def excess(self, row: Mapping[str, Any]) -> float:
        """0 if the row meets both."""
        return float(sum(max(0, row[name] - most) / max(most, 1) for name, most in self._asdict().items()))


class Search:
    def __init__(
        self,
        today: Variant,
        replayed: Replayed,
        ceilings: Ceilings,
        seconds: float,
        seed: int,
        executor: Executor | None,
        progress: Progress,
    ) -> None:
        self._today, self._replayed, self._given, self._seed = today, replayed, ceilings, seed
        self._executor, self._progress = executor, progress
        self._began, self._seconds, self._replays = time.monotonic(), seconds, 0
        self.space, self.warnings = Space(today, seed), dict[str, None]()
        self.tried: dict[Settings, Row] = {}
        self.judged: dict[Settings, Row] = {}
        self._try([today.settings])
        self.cost, self.ceilings = (
            cost_column([self.tried[today.settings]]),
            ceilings.beside(self.tried[today.settings]),
        )

    def run(self) -> Settings:
        """Returns today's settings if no other holds."""
        space, rng = self.space, stream(self._seed, "tune")
        if space.values:
            self._try(islice(space.first_tries(self._today.settings), 1))
            self._try(space.expanders(self._ranked()[0]))
            self._try(space.first_tries(space.changed(self._today.settings, {"expander": self._ranked()[0].expander})))
            for _ in range(_MOST_TRIES // _BATCH):
                leaders = self._ranked()[:_MOST_FINALISTS]
                self._try([space.neighbour(leaders[int(rng.integers(len(leaders)))], rng) for _ in range(_BATCH)])
        return self._judge()

    def _ranked(self) -> list[Settings]:
        return sorted(self.tried, key=lambda each: (*self._rank(each), len(changes(self._today.settings, each))))

    def _rank(self, settings: Settings) -> tuple[float, float, int]:
        row = self.tried[settings]
        return self.ceilings.excess(row), math.inf if row[self.cost] is None else row[self.cost], row["evictions"]

    def _simplest(self, settings: Settings) -> Settings:
        """Without the changes that gain nothing. The expander is tried however short the budget is."""
        today = self._today.settings
        for name in sorted(changes(today, settings), key=lambda name: name != "expander"):
            without = self.space.changed(settings, {name: getattr(today, name)})
            if without not in self.tried and (name == "expander" or self._replays_left() > _LEAST_TO_JUDGE):
                self.tried |= self._measure([without], range(self._seed, self._seed + 1))
            if without != today and without in self.tried:
                (excess, cost, evictions), own = self._rank(without), self._rank(settings)
                if excess <= own[0] and cost <= own[1] * (1 + _LEAST_SAVING / 2) and evictions <= own[2]:
                    settings = without
        return settings

    def _replays_left(self) -> float:
        spent = time.monotonic() - self._began
        return (self._seconds - spent) * self._replays / spent

    def _try(self, candidates: Iterable[Settings]) -> None:
        new = [each for each in dict.fromkeys(candidates) if each not in self.tried]
        size = _BATCH * 2 if self._executor else 1
        for start in range(0, len(new), size):
            # A first alternative is tried however short the budget is.
            if len(self.tried) > 1 and time.monotonic() - self._began > (1 - _JUDGING_SHARE) * self._seconds:
                return
            self.tried |= self._measure(new[start : start + size], range(self._seed, self._seed + 1))

    def _measure(self, candidates: list[Settings], seeds: range) -> dict[Settings, Row]:
        spent = min(time.monotonic() - self._began, self._seconds)
        self._progress.update(int(spent), math.ceil(self._seconds), "seconds of tuning")
        variants = [Variant(self._today.snapshot, each) for each in candidates]
        results: list[list[ReplayFigures]]
        results = run_trials(variants, seeds, self._executor, Quiet(self._progress), self._replayed)
        self._replays += len(variants) * len(seeds)
        self.warnings |= dict.fromkeys(results[0][0].warnings if not self.tried else ())
        return {each.settings: row_of("", each, runs) for each, runs in zip(variants, results, strict=True)}

    def _judge(self) -> Settings:
        today, ranked = self._today.settings, self._ranked()
        finalists = dict.fromkeys(map(self._simplest, ranked[: ranked.index(today)][:_MOST_FINALISTS]))
        runs = int(min(5, max(2, self._replays_left() // (1 + _MOST_FINALISTS))))
        seeds = range(self._seed + 1, self._seed + 1 + runs)
        self.judged = self._measure([today], seeds)
        self.ceilings, before = self._given.beside(self.judged[today]), self.judged[today]
        for settings in finalists:
            if len(self.judged) > 1 and self._replays_left() < runs:
                break
            self.judged |= self._measure([settings], seeds)
            row = self.judged[settings]
            saves = row[self.cost] is not None and row[self.cost] < (1 - _LEAST_SAVING) * before[self.cost]
            if not self.ceilings.excess(row) and (saves or self.ceilings.excess(before)):
                return settings
        return today
