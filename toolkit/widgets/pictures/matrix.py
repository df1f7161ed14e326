"""Workloads by node groups: which suits which, and where the pods end up."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from toolkit.analysis.explain import fit_matrix
from toolkit.analysis.gate import Gate
from toolkit.common.text import count
from toolkit.model.rollouts import Obstacle, ObstacleReason, short_name
from toolkit.progress import Progress
from toolkit.render.plans import group_names
from toolkit.widgets.markup import Element, action, h, tag

# Upstream's reasons, in a word. The first that matches counts.
_GISTS = {
    "taint": "taint",
    "spread": "spread",
    "volume|disk|[Cc]laim|storage$": "volume",
    "node affinity/selector": "labels",
    "affinity": "other pods",
    "ports": "port",
    "Insufficient.*Insufficient": "too small",
    "Insufficient.*gpu": "GPU",
    "Insufficient cpu": "cpu",
    "Insufficient memory": "memory",
    "Insufficient|Too many": "too small",
    "max node group size": "at max",
    "limit|max": "limit",
    "stock": "no stock",
    "backoff": "backoff",
    "not ready": "not ready",
    "template": "unknown",
}
# An obstacle that is sure, and one that is not.
_OBSTACLES = {
    ObstacleReason.REFUSED: ("refused", "may be refused"),
    ObstacleReason.NO_ROOM: ("lacks room", "may lack room"),
    ObstacleReason.ROLLOUT_HANGS: ("rollout hangs", "rollout may hang"),
    ObstacleReason.UNKNOWN_PODS: ("pods unknown", "pods unknown"),
    ObstacleReason.AUTOSCALER_FAILS: ("would not start", "may not start"),
}


class Row(NamedTuple):
    workload: str
    pods: int
    pending: int
    doubts: int
    standing: str
    obstacle: Obstacle | None = None


@dataclass(frozen=True)
class Matrix:
    rows: list[Row]
    """Those with pods left pending or an obstacle come first."""
    groups: dict[str, str]
    cells: pl.DataFrame


def matrix_of(gate: Gate, progress: Progress | None = None) -> Matrix:
    run = gate.run
    is_stuck = run.pods["outcome"] == "pending"
    fits = fit_matrix(run.snapshot, run.settings, seed=run.seed, stuck=is_stuck, progress=progress)
    rows = (
        run.pods.group_by("workload")
        .agg(
            pods=pl.len(),
            pending=(pl.col("outcome") == "pending").sum(),
            doubts=pl.col("doubt").count(),
            standing=pl.col("standing").min(),
        )
        .sort("pending", "doubts", "pods", "workload", descending=[True, True, True, False])
    )
    landed = run.pods.filter(outcome="new node").group_by("workload", group="node_group").agg(landed=pl.len())
    # A group that suits a workload now may have run out of room by the end.
    final = run.plans[-1]
    last = dict.fromkeys(fits["group"].unique(), "a cluster limit" if final.capped_by else None) | final.skipped
    stopped = pl.col("group").replace_strict(last, default=None, return_dtype=pl.String) if last else pl.lit(None)
    cells = fits.join(landed, ["workload", "group"], how="left").select(
        "workload", "group", "status", "reason", "landed", stopped=stopped
    )
    sold_out = pl.col("group").is_in([group.id for group in run.trace.groups if group.out_of_stock])
    reason = pl.when(sold_out, pl.col("status") == "skipped").then(pl.lit("out of stock")).otherwise("reason")
    cells, names = cells.with_columns(reason=reason), group_names(run)
    # First the groups that could take the pods left pending, then those that grow.
    stuck = rows.filter(pl.col("pending") > 0)["workload"].to_list()
    suitable = fits.filter(pl.col("workload").is_in(stuck), pl.col("status") != "rejected")
    # The only group of one workload goes before the many groups of another.
    rarity = dict(suitable.with_columns(pl.len().over("workload")).group_by("group").agg(pl.min("len")).rows())
    order = sorted(fits["group"].unique(), key=lambda id: (rarity.get(id, math.inf), -run.add.get(id, 0), names[id]))
    all_rows = _with_obstacles([Row(*row) for row in rows.rows()], gate)
    return Matrix(all_rows, {group: names[group] for group in order}, cells)


def _with_obstacles(rows: list[Row], gate: Gate) -> list[Row]:
    """A workload with an obstacle has a row even if none of its pods is pending."""
    by_name = {row.workload: row for row in rows}
    for each in sorted(gate.obstacles, key=lambda each: each.sure):  # so that a sure one is kept
        name = short_name(each.workload)
        by_name[name] = by_name.get(name, Row(name, 0, 0, 0, ""))._replace(obstacle=each)
    return sorted(by_name.values(), key=lambda row: not (row.pending or row.obstacle))


def _gist(reason: str | None) -> str:
    return next((gist for pattern, gist in _GISTS.items() if re.search(pattern, reason or "")), "no")


def _look(row: Row, status: str, reason: str | None, landed: int | None, stopped: str | None) -> tuple[str, str, str]:
    """Its tone, its label and the whole of it."""
    gets = f"new nodes here take {count(landed, 'pod')}" if landed else "it would fit"
    if status == "skipped" or (status == "fits" and stopped and row.pending):
        why = reason or stopped
        return "warn", f"! {_gist(why)}", f"{gets}, but the group cannot grow{' further' * bool(landed)}: {why}"
    if landed:
        return "good", f"● {count(landed, 'pod')}", gets
    return ("fits", "✓ fits", gets) if status == "fits" else ("no", f"✕ {_gist(reason)}", reason or "")


def _fate(row: Row) -> Element:
    if (found := row.obstacle) and (not row.pending or (found.sure and row.doubts)):
        sure, unsure = _OBSTACLES.get(found.reason, (found.reason.value,) * 2)
        return tag(f"✕ {sure}", "bad") if found.sure else tag(f"? {unsure}", "warn")
    if row.pending:
        return tag(
            f"{'?' if row.doubts else '✕'} {row.pending:,} of {row.pods:,} pending", "warn" if row.doubts else "bad"
        )
    return tag(f"? {row.doubts:,} in doubt", "warn") if row.doubts else tag(f"✓ all {row.pods:,}", "good")


def matrix_table(matrix: Matrix, rows: list[Row], groups: list[str], chosen: tuple[str, str | None] | None) -> Element:
    shown = matrix.cells.filter(pl.col("workload").is_in([row.workload for row in rows]), pl.col("group").is_in(groups))
    cells = {(workload, group): rest for workload, group, *rest in shown.rows()}
    stop = chosen if chosen in cells else (rows[0].workload, None)

    def cell(look: str, label: str, title: str, workload: str, group: str | None) -> Element:
        return h(
            f"button.cell.{look}",
            label,
            title=title,
            aria_label=title,
            aria_pressed=str(chosen == (workload, group)).lower(),
            tabindex=0 if stop == (workload, group) else -1,
            data_do=action("choose", workload, group),
        )

    body = []
    for row in rows:
        line = [h("th", cell("name", row.workload, row.workload, row.workload, None), _fate(row), scope="row")]
        for group in groups:
            if found := cells.get((row.workload, group)):
                look, label, words = _look(row, *found)
                title = f"{row.workload} on {matrix.groups[group]}: {words}"
                line.append(h("td", cell(look, label, title, row.workload, group)))
        if len(line) == 1 and groups:
            why = "Needs no new node" if row.standing == "counted" else f"Triggers no scale-up: {row.standing}"
            why = f"Obstacle: {row.obstacle.summary}" if row.obstacle else why
            line.append(h("td.faint", why, colspan=len(groups)))
        body.append(h("tr", line))
    head = (h("th", h("span", matrix.groups[group]), scope="col", title=matrix.groups[group]) for group in groups)
    titles = h("tr", h("th", "Workload", scope="col"), head)
    return h(".scroll", h("table.matrix", h("thead", titles), h("tbody", body), data_arrows=True))


def matrix_key() -> Element:
    meanings = ("● gets new nodes here", "✓ would fit", "! would fit, but the group cannot grow", "✕ does not fit")
    return h(".row.legend", (h("span.key", meaning) for meaning in meanings))
