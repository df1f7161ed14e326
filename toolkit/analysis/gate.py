"""`gate`: whether a change may be applied."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from toolkit.analysis.hooks import hook_findings
from toolkit.analysis.later_replicas import later_findings
from toolkit.common.blocks import Drawable, blocks_of
from toolkit.common.markdown import to_markdown
from toolkit.engine import Run, simulate, verdict_of
from toolkit.model.autoscaler.settings import Settings
from toolkit.model.cluster import Cluster
from toolkit.model.rollouts import Obstacle, ObstacleReason, short_name
from toolkit.progress import Progress

if TYPE_CHECKING:
    from toolkit.snapshot import Snapshot

_BASELINE_RUNS = 10


def gate(
    snapshot: "Snapshot",
    settings: Settings | None = None,
    *,
    baseline: "Snapshot | None" = None,
    baseline_settings: Settings | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> "Gate":
    """Judge an edited snapshot. With a `baseline`, the snapshot before the edits, only what gets worse counts."""
    whole = simulate(snapshot, settings, seed=seed, progress=progress)
    run, found = _apart_from_hooks(whole, progress)
    if baseline is None:
        return Gate(whole, run, None, set(), [*found, *later_findings(run, None, progress)])
    before, known = _apart_from_hooks(simulate(baseline, baseline_settings, seed=seed, progress=progress), progress)
    (pending, doubtful), (now_pending, now_doubtful) = _counts(before), _counts(run)
    edited = _edited_workloads(before, run)
    # Workloads that compete for the last room share it at random, so another seed may leave as many pending.
    first, sharing = pending.copy(), set[str]()
    for other in range(1, _BASELINE_RUNS):
        if not set(before.pods["workload"]) & (now_pending - pending).keys() - edited:
            break
        more = _counts(simulate(before.snapshot, baseline_settings, seed=seed + other, progress=progress))[0]
        sharing |= {name for name in {*first, *more} - edited if more[name] != first[name]}
        if sum(now_pending[name] for name in sharing) <= max(sum(each[n] for n in sharing) for each in (first, more)):
            pending |= Counter({name: now_pending[name] for name in sharing})
    worse = (now_pending - pending).keys() | (now_doubtful - (doubtful + (pending - now_pending))).keys()
    found = [each for each in found if each not in known]
    return Gate(whole, run, before, set(run.pods["workload"]) - worse, [*found, *later_findings(run, before, progress)])


def _apart_from_hooks(run: Run, progress: Progress | None) -> tuple[Run, list[Obstacle]]:
    """The run without hooks, and the obstacles that only the gate reports."""
    snapshot = run.snapshot
    if snapshot.cluster.hooks:
        run = simulate(snapshot._without_hooks(), run.settings, seed=run.seed, progress=progress)
    return run, [*dict.fromkeys(hook_findings(snapshot, run, progress)), *_namespace_doubts(snapshot.cluster)]


def _namespace_doubts(cluster: Cluster) -> Iterator[Obstacle]:
    """The deploy may create the namespace, as `helm --create-namespace` does."""
    for name, workload in cluster.absent_namespaces.items():
        message = (
            f"The namespace {name} is neither in the cluster nor in the manifests, so the API server may refuse its "
            "workloads. If the deploy creates it, add its manifest, or ignore the kind Namespace."
        )
        yield Obstacle(workload=workload, reason=ObstacleReason.REFUSED, sure=False, message=message)


def _counts(run: Run) -> tuple[Counter[str], Counter[str]]:
    """By workload, the pods that surely stay pending, and the pods in doubt."""
    sure = pl.col("doubt").is_null()
    return Counter(run.pods.filter(sure, outcome="pending")["workload"]), Counter(run.pods.filter(~sure)["workload"])


def _edited_workloads(before: Run, after: Run) -> set[str]:
    """Those with pods that need a node only after the change."""
    key = ["namespace", "name", "cpu_milli", "memory_bytes"]
    return set(after.pods.join(before.pods, key, how="anti")["workload"])


class Gate(Drawable):
    def __init__(
        self, run: Run, app_run: Run, baseline: Run | None, no_worse: set[str], own: Iterable[Obstacle | str]
    ) -> None:
        self.run, self.baseline, found = run, baseline, list(own)
        self.app_run = app_run
        """`run` without the hooks, which are judged one at a time."""
        self._own = tuple(each for each in found if isinstance(each, Obstacle))
        self.warnings = tuple(each for each in found if isinstance(each, str))
        """The gate's own. The run and its snapshot have theirs."""
        self.pods = app_run.pods.filter(~pl.col("workload").is_in(no_worse))
        """The rows of `app_run.pods` that are judged."""
        troubled = app_run.pods.filter((pl.col("outcome") == "pending") | pl.col("doubt").is_not_null())
        self.ignored = tuple(sorted(no_worse.intersection(troubled["workload"])))
        """The workloads with pods that are pending or in doubt, but no more than before the change."""
        if app_run is not run and self.verdict != run.verdict:
            self.warnings += (
                "The gate runs each hook on its own, and not with the other new pods, so its verdict differs.",
            )

    @cached_property
    def obstacles(self) -> tuple[Obstacle, ...]:
        """Those that the baseline does not have: of `app_run`, of hooks, of namespaces and of later counts."""
        if not self.baseline:
            return self.app_run.obstacles + self._own
        # A DaemonSet's pods that were pending before are an obstacle once its manifest is applied.
        pending, old = _counts(self.baseline)[0], self.baseline.obstacles
        return self._own + tuple(
            each
            for each in self.app_run.obstacles
            if each not in old and not (each.reason == "no room" and each.pods <= pending[short_name(each.workload)])
        )

    @property
    def verdict(self) -> str:
        """As `Run.verdict`, for what is judged."""
        return verdict_of(self.pods, self.obstacles)

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "onlyWorse": self.baseline is not None,
            "pendingByWorkload": dict(Counter(self.pods.filter(outcome="pending")["workload"].sort())),
            "obstacles": [each.to_dict() for each in self.obstacles],
            "ignored": list(self.ignored),
            "warnings": list(self.warnings),
        }

    def to_markdown(self) -> str:
        """A summary for a pull request, with the snapshot's warnings folded away."""
        told = {each.message for each in self.run.obstacles}
        warnings = [each for each in (*self.run.snapshot.warnings, *self.run.warnings) if each not in told]
        return to_markdown(blocks_of(self), warnings)
