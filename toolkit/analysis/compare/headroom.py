"""`headroom`: how many more replicas get a node before a limit is reached, and which limit."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from toolkit.analysis.compare.trials import Quiet, seeds_of
from toolkit.analysis.compare.variants import variant_of
from toolkit.common.blocks import Drawable
from toolkit.common.json_keys import json_fields
from toolkit.common.text import count, listed
from toolkit.engine import Limits, PodStatus, Run, SkipReason, simulate
from toolkit.model.autoscaler.settings import Settings
from toolkit.model.bill import Bill
from toolkit.model.cluster import Cluster
from toolkit.model.names import Subject, find_subject
from toolkit.progress import Progress

if TYPE_CHECKING:
    from toolkit.snapshot import Snapshot

MOST_REPLICAS = 100_000
"""The search ends here."""
_QUOTA = "The ResourceQuota "


@dataclass(frozen=True, kw_only=True, repr=False)
class Headroom(Drawable):
    workload: str
    replicas: int
    """Its pods today, pending ones included."""
    more: int
    """This many more replicas get a node in every run, and no other pod loses its node."""
    more_max: int
    """The same in the best run."""
    at_once: int
    """How many of `more` get a running node without a wait, in the worst run."""
    on_placeholders: int
    """How many pods of negative priority they preempt for that."""
    limits: tuple[str, ...]
    """What stops the next replica. Empty if the search ended before anything did."""
    displaced: tuple[str, ...]
    """The workloads that lose a node to the next replica. `limits` are then what stops those workloads."""
    already_pending: int
    """Its pods that get no node as things are, in the worst run."""
    nodes: int
    cost_per_hour: float | None
    """Like `nodes`: all that the autoscaler adds with `more` replicas, in the most expensive run."""
    currency: str | None
    bill_before: Bill | None
    bill_after: Bill | None
    runs: int
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        bills = {"billBefore": self.bill_before, "billAfter": self.bill_after}
        return json_fields(self) | {key: bill and bill.to_dict() for key, bill in bills.items()}


def _most_that_fit(shortfall: Callable[[int], int], start: int, ceiling: int) -> int:
    """A number that fits while the next does not, or `ceiling`. Zero is taken to fit."""
    fits, probe = 0, max(1, min(start, ceiling))
    while not (short := shortfall(probe)):
        if probe == ceiling:
            return ceiling
        fits, probe = probe, min(4 * probe, ceiling)
    fails = probe
    # The pods left over show roughly where the limit is, which saves most of the bisection.
    guesses = [fails - short, fails - short + 1]
    while fails - fits > 1:
        probe = next((guess for guess in guesses if fits < guess < fails), (fits + fails) // 2)
        fits, fails = (fits, probe) if shortfall(probe) else (probe, fails)
    return fits


class _Search:
    def __init__(self, snapshot: "Snapshot", settings: Settings, subject: Subject, progress: Progress) -> None:
        self._snapshot, self._settings, self._subject, self._progress = snapshot, settings, subject, progress
        self.replicas: int = snapshot.cluster.pods.frame.filter(subject.pods & ~pl.col("terminating")).height
        self._runs = 0
        self._last_fitting: dict[int, tuple[int, Run]] = {}
        """By seed. It is most often the run that is reported."""
        self._first_failing: dict[int, tuple[int, Run]] = {}
        """For the first seed, the run with the fewest replicas that left one pending. It shows the limit."""
        self._scaled = lru_cache(maxsize=4)(self._scale)
        self.pending = lru_cache(maxsize=None)(self._pending)

    def _scale(self, more: int) -> "Snapshot":
        return self._snapshot.with_replicas(str(self._subject), self.replicas + more)

    def run(self, more: int, seed: int) -> Run:
        for kept in (self._last_fitting, self._first_failing):
            if seed in kept and kept[seed][0] == more:
                return kept[seed][1]
        self._progress.update(self._runs, None, "runs")
        self._runs += 1
        return simulate(self._scaled(more), self._settings, seed=seed, progress=Quiet(self._progress))

    def quotas(self, more: int) -> list[str]:
        new = (each for each in self._scaled(more).warnings if each not in self._snapshot.warnings)
        return [each.partition(". ")[0].replace("The", "the", 1) for each in new if each.startswith(_QUOTA)]

    def stuck(self, run: Run) -> tuple[pl.Series, pl.Series]:
        """Of the run's pods, those that stay pending: the workload's, and the others but for placeholders."""
        pods = run.trace.context.pods.pending
        own, pending = pods.select(self._subject.pods).to_series(), run.pods["outcome"] == "pending"
        victims = [each.pod for each in run.trace.context.preempted]
        return pending & own, pending & ~own & ~(pods["row"].is_in(victims) & (pods["priority"] < 0))

    def at_once(self, run: Run) -> tuple[int, int]:
        """The workload's pods that get a running node, and the placeholders that they preempt."""
        context = run.trace.context
        own = context.pods.pending.select(self._subject.pods).to_series()
        priorities = context.pods.all["priority"].gather([each.pod for each in context.preempted])
        return run.pods.filter(own, outcome="running node").height, int((priorities < 0).sum())

    def _pending(self, more: int, seed: int) -> tuple[int, int]:
        own, others = self.stuck(run := self.run(more, seed))
        if not own.any():
            self._last_fitting[seed] = more, run
        elif not self._first_failing or (seed in self._first_failing and more < self._first_failing[seed][0]):
            self._first_failing[seed] = more, run
        return int(own.sum()), int(others.sum())

    def shortfall(self, more: int, *, seeds: range) -> int:
        """A replica that takes another pod's node has not found room."""
        if self.quotas(more):
            return more
        pairs = ((self.pending(more, seed), self.pending(0, seed)) for seed in seeds)
        return max(own + max(0, others - before) for (own, others), (_, before) in pairs)

    def limits(self, more: int, seeds: range) -> tuple[list[str], list[str]]:
        """Why `more` do not fit, and the other workloads whose pods lose their nodes to them."""
        if quotas := self.quotas(more):
            return quotas, []
        seed = next(seed for seed in seeds if self.shortfall(more, seeds=range(seed, seed + 1)))
        run = self.run(more, seed)
        own, others = self.stuck(run)
        if own.any():
            return list(_limits(run, own)), []
        before = Counter(self.run(0, seed).pods.filter(outcome="pending")["workload"])
        displaced = sorted(Counter(run.pods.filter(others)["workload"]) - before)
        return list(_limits(run, others & run.pods["workload"].is_in(displaced))), displaced


def _limits(run: Run, stuck: pl.Series) -> Iterator[str]:
    """What keeps these pods pending in the run's last loop."""
    context, outcome, settings = run.trace.context, run.plans[-1].trace.loop, run.settings
    if outcome.stopped:
        yield f"the autoscaler does nothing: {outcome.stopped}"
        return
    if PodStatus.COUNTED not in (standings := run.pods.filter(stuck)["standing"].unique().sort()):
        yield f"the running nodes are full, and its pods trigger no scale-up: {listed(standings)}"
        return
    kinds = np.unique(context.compiled.profile_of[stuck.to_numpy()]).tolist()
    reasons = run.plans[-1].trace.fit_reasons(kinds).values()
    suitable = sorted({group for by_group in reasons for group, failures in by_group.items() if not failures})
    if outcome.screening.ran and not suitable:
        failures = listed(failure for by_group in reasons for each in by_group.values() for failure in each)
        yield f"it fits no node group: {failures or 'no group has a template'}"
    elif not outcome.screening.ran or not Limits(context, outcome.groups).nodes_left:
        yield f"--max-nodes-total={settings.max_nodes_total}"
    elif set(suitable) & {*outcome.screening.tried}:
        yield outcome.increase.overruled or "the expander chooses none of the node groups that it fits"
    flags = {"cpu": "--cores-total={}:{}".format(*settings.cores_total)}
    flags["memory"] = "--memory-total={}:{}".format(*settings.memory_total)
    flags |= {gpu: f"--gpu-total={gpu}:{low}:{high}" for gpu, (low, high) in settings.gpu_total.items()}
    for number in suitable:
        group, reason = outcome.groups[number], outcome.screening.skipped.get(number)
        if number in outcome.screening.exceeded:
            yield from (flags[limit] for limit in outcome.screening.exceeded[number])
        elif reason == SkipReason.AT_MAX_SIZE:
            maximum = "assumed maximum" if group.max_assumed else "maximum"
            yield f"the {maximum} size of node group {group.name}, {count(group.max_size, 'node')}"
        elif reason:
            yield f"node group {group.name} is skipped: {reason}"


def _top_controller(cluster: Cluster, name: str) -> Subject:
    subject = find_subject(cluster, name)
    pods = cluster.pods.frame.filter(subject.pods).select("workload_kind", "workload_name")
    return Subject(subject.namespace, *pods.row(0)) if pods.height else subject


def headroom(
    snapshot: "Snapshot",
    workload: str,
    settings: Settings | None = None,
    *,
    runs: int = 5,
    seed: int = 0,
    progress: Progress | None = None,
) -> Headroom:
    """How many more replicas of `workload` would get a node, on top of what is pending, and what stops the next."""
    seeds, settings = seeds_of(runs, seed), variant_of(snapshot, settings, seed).settings
    subject = _top_controller(snapshot.cluster, workload)
    search = _Search(snapshot, settings, subject, progress or Progress())
    already = [search.pending(0, each)[0] for each in seeds]
    edges: list[int] = []
    for each, stuck in zip(seeds, already, strict=True):
        shortfall = partial(search.shortfall, seeds=range(each, each + 1))
        start = max(edges, default=15) + 1
        edges.append(0 if stuck else _most_that_fit(shortfall, start, MOST_REPLICAS))
    # Fewer replicas can be packed worse, so the lowest count is tried with every seed.
    more = min(edges) and _most_that_fit(partial(search.shortfall, seeds=seeds), min(edges), min(edges))
    limits, displaced = ([], []) if more == MOST_REPLICAS else search.limits(0 if any(already) else more + 1, seeds)
    added = [search.run(more, each) for each in seeds]
    priced = all(run.cost_per_hour is not None for run in added)
    most_expensive = max(added, key=lambda run: (run.cost_per_hour or 0) if priced else sum(run.add.values()))
    at_once, on_placeholders = min(map(search.at_once, added))
    return Headroom(
        at_once=min(at_once, more),
        on_placeholders=on_placeholders,
        workload=f"{subject.namespace}/{subject.name}",
        replicas=search.replicas,
        more=more,
        more_max=max(edges),
        limits=tuple(dict.fromkeys(limits)),
        displaced=tuple(displaced),
        already_pending=max(already),
        nodes=sum(most_expensive.add.values()),
        cost_per_hour=most_expensive.cost_per_hour if priced else None,
        currency=most_expensive.currency,
        bill_before=most_expensive.bill_before,
        bill_after=most_expensive.bill_after,
        runs=len(seeds),
        notes=tuple(_notes(most_expensive, subject, search.replicas + more)),
    )


def _notes(run: Run, subject: Subject, total: int) -> Iterator[str]:
    for hpa in run.snapshot.cluster.hpas:
        if Subject(hpa.namespace, hpa.target_kind, hpa.target_name) == subject:
            side = "is more than fits" if hpa.max_replicas > total else "is reached first"
            yield f"The HPA's maximum of {count(hpa.max_replicas, 'replica')} {side}."
    yield from (f"Cannot tell for sure. {doubt}" for doubt in run.pods["doubt"].drop_nulls().unique().sort())
    yield from run.warnings
