"""`scale_down`: for each node, whether it goes, when, and what keeps it."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from toolkit.analysis.explain.fixes.fix import Fix
from toolkit.analysis.idle.causes import Blocker, blockers_of, is_idle, only_waits
from toolkit.analysis.idle.savings import Cause, Savings, cost_of, per_month
from toolkit.common.arguments import checked
from toolkit.common.blocks import Drawable
from toolkit.common.duration import format_span
from toolkit.common.json_keys import json_rows
from toolkit.common.memory import without_gc
from toolkit.common.text import listed
from toolkit.engine import (
    NO_GROUP,
    Context,
    Keeper,
    NodeVerdict,
    Reason,
    build_context,
    node_verdicts,
    not_running,
    over_time_warnings,
)
from toolkit.model.autoscaler.settings import Settings
from toolkit.model.bill import Bill, bill_of
from toolkit.model.prices import hourly_prices
from toolkit.progress import Progress

if TYPE_CHECKING:
    from toolkit.snapshot import Snapshot

_OVERDUE_SECONDS = 1800
_NODE_SCHEMA = pl.Schema(
    {
        **dict.fromkeys(("name", "node_group", "verdict"), pl.String()),
        "utilization": pl.Float64(),
        "resource": pl.String(),
        "threshold": pl.Float64(),
        **dict.fromkeys(("idle", "waits"), pl.Boolean()),
        **dict.fromkeys(("removal_seconds", "cost_per_month"), pl.Float64()),
        "doubt": pl.String(),
    }
)
_KEEPER_COLUMNS = ("node", "reason", "subject", "pod", "description")


@without_gc()
def scale_down(
    snapshot: "Snapshot", settings: Settings | None = None, *, seed: int = 0, progress: Progress | None = None
) -> "ScaleDown":
    """The autoscaler's next look at every node. This only advises: no node is removed."""
    progress = progress or Progress()
    return ScaleDown(snapshot, build_context(snapshot, settings, seed=seed, progress=progress), progress)


class ScaleDown(Drawable):
    """A node is *idle* if it is below its utilisation threshold, or holds only DaemonSet pods."""

    def __init__(self, snapshot: "Snapshot", context: Context, progress: Progress) -> None:
        self.snapshot, self.settings, self.seed = snapshot, context.settings, context.seed
        self.currency, self._context = context.cluster.currency, context
        self._cluster, self._verdicts = node_verdicts(context, progress)
        self._prices = hourly_prices(context.cluster)
        self._causes: tuple[Cause, ...] | None = None
        self._all_fixes: Fix | None = None

    @cached_property
    def nodes(self) -> pl.DataFrame:
        """`verdict` is upstream's word. `removal_seconds` is when the node goes if nothing changes, or null.

        A node that `waits` is kept only for a time, such as until another drain ends. `doubt` says why a node may
        stay or go after all.
        """
        rows = [
            (
                *(each.node.name, each.node.node.group, each.verdict.value),
                *(each.utilization, each.resource, each.rules.threshold, is_idle(each), only_waits(each)),
                *(each.removal_seconds, per_month(self._prices.get(each.node.name)), next(self._doubts(each), None)),
            )
            for each in self._verdicts
        ]
        return pl.DataFrame(rows, _NODE_SCHEMA, orient="row")

    @cached_property
    def keepers(self) -> pl.DataFrame:
        """Everything that keeps each node, upstream's reason first. `subject` is a workload, a budget or a group."""
        names = self._cluster.context.compiled.numbered.select(pl.concat_str("namespace", "name", separator="/"))
        pods = names.to_series().to_list()
        rows = [
            (verdict.node.name, each.reason.value, each.subject or None, pod and pods[pod.number], each.description)
            for verdict, keeper, each in self._kept
            for pod in [keeper.pod]
        ]
        return pl.DataFrame(rows, dict.fromkeys(_KEEPER_COLUMNS, pl.String), orient="row")

    @cached_property
    def _kept(self) -> list[tuple[NodeVerdict, Keeper, Blocker]]:
        return list(blockers_of(self._cluster, self._verdicts))

    @property
    def verdict(self) -> str:
        """`cannot tell` if a node has a `doubt`; else `idle nodes stay` or `no idle node stays`."""
        if self.nodes["doubt"].count():
            return "cannot tell"
        return "idle nodes stay" if self.staying.height else "no idle node stays"

    @property
    def going(self) -> pl.DataFrame:
        return self.nodes.drop_nulls("removal_seconds")

    @property
    def staying(self) -> pl.DataFrame:
        """The idle nodes of autoscaled groups that stay."""
        managed = pl.col("verdict") != Reason.NOT_AUTOSCALED
        return self.nodes.filter("idle", ~pl.col("waits"), managed, pl.col("removal_seconds").is_null())

    @property
    def idle_cost_per_month(self) -> float | None:
        """Of `staying`. None if one has no price."""
        return per_month(cost_of(self._prices, self.staying["name"]))

    @property
    def bill_before(self) -> Bill | None:
        return self.snapshot.bill

    @cached_property
    def bill_after(self) -> Bill | None:
        """Without the nodes that go. Their pods are taken to stay in their groups."""
        return self.bill_before and bill_of(self._context.cluster, self.snapshot.nodes, without=set(self.going["name"]))

    @property
    def causes(self) -> tuple[Cause, ...]:
        """What keeps the idle nodes, the biggest saving first. The fixes are simulated on first use."""
        return self.find_fixes()

    @property
    def all_fixes(self) -> Fix | None:
        """The causes' fixes together, where there are several. A node can have several causes, so savings differ."""
        self.find_fixes()
        return self._all_fixes

    @checked
    def find_fixes(self, *, progress: Progress | None = None) -> tuple[Cause, ...]:
        """As `causes`, under a `progress`."""
        if self._causes is None:
            savings = Savings(self.snapshot, self._context, progress or Progress())
            blockers = dict.fromkeys(each for verdict, _, each in self._kept if verdict.node.group != NO_GROUP)
            causes = savings.causes(list(blockers))
            changes = tuple(dict.fromkeys(change for each in causes if each.fix for change in each.fix.changes))
            self._all_fixes, self._causes = savings.fix(changes) if len(changes) > 1 else None, causes
        return self._causes

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        return tuple(over_time_warnings(self._context))

    def _above_total_minimum(self, verdict: NodeVerdict) -> str | None:
        """The name of its GKE pool, if more of that pool's nodes stay than its total minimum asks for."""
        groups = self._context.groups
        if not ((pool := groups[verdict.node.group].pool) and pool.total_limits):
            return None
        zones = {group.id: group.min_size for group in groups if group.pool == pool}
        staying = sum(each.removal_seconds is None and each.node.node.group in zones for each in self._verdicts)
        return pool.name if staying > sum(zones.values()) else None

    def _doubts(self, verdict: NodeVerdict) -> Iterator[str]:
        context, unneeded = self._context, verdict.unneeded
        reasons = {keeper.reason for keeper in verdict.keepers}
        if (
            reasons == {Reason.MIN_SIZE_REACHED}
            and verdict.removal_seconds is None
            and (pool := self._above_total_minimum(verdict))
        ):
            yield f"The pool {pool} has one minimum for all its zones. It is not reached, so this node may go."
        if verdict.removal_seconds is None or unneeded is None:
            return
        if (missing := context.cluster.missing_for_scale_down) and (unneeded.pods or len(missing) > 1):
            yield f"The snapshot lacks {listed(missing)}, which could keep it. Capture the cluster again."
        if (group := context.groups[verdict.node.group]).max_assumed:
            yield f"The minimum size of node group {group.name} is unknown. Give it in a node-group file."
        if dead := not_running(context.cluster):
            yield dead
        has_changed = self.snapshot.edits or context.settings != self.snapshot.settings
        if -unneeded.since > verdict.rules.unneeded_seconds + _OVERDUE_SECONDS and not has_changed:
            yield (
                f"Its taint shows that it has been unneeded for {format_span(-unneeded.since)}, so something that we "
                "do not see keeps it, such as a scale-up every few minutes. The autoscaler's log says what."
            )

    def to_dict(self) -> dict[str, Any]:
        kept: dict[str, list[dict[str, Any]]] = {}
        for row in self.keepers.iter_rows(named=True):
            kept.setdefault(row.pop("node"), []).append(row)
        return {
            "verdict": self.verdict,
            "nodes": {(name := row.pop("name")): row | {"keptBy": kept.get(name, [])} for row in json_rows(self.nodes)},
            "idleCostPerMonth": self.idle_cost_per_month,
            "billBefore": self.bill_before and self.bill_before.to_dict(),
            "billAfter": self.bill_after and self.bill_after.to_dict(),
            "causes": [cause.to_dict() for cause in self.causes],
            "allFixes": self.all_fixes and self.all_fixes.to_dict(),
            "currency": self.currency,
            "version": self.settings.version,
            "seed": self.seed,
            "warnings": list(self.warnings),
        }
