"""A scale-down, as people read it."""

from collections.abc import Iterator

import polars as pl

from toolkit.analysis.explain.fixes.fix import Fix
from toolkit.analysis.idle.result import ScaleDown
from toolkit.analysis.idle.savings import Cause, per_month
from toolkit.common.blocks import Block, Code, Heading, Note, Table, blocks_of
from toolkit.common.duration import format_span
from toolkit.common.text import count, listed, monthly
from toolkit.render.bills import bill_blocks

_MOST_CAUSES = 12


def scale_down_headline(down: ScaleDown) -> str:
    staying, going = (each["doubt"].null_count() for each in (down.staying, down.going))
    cost = down.idle_cost_per_month if staying == down.staying.height else None
    stay = f"{count(staying, 'idle node')} will stay" if staying else "No idle node stays"
    stay = "No idle node surely stays" if down.staying.height and not staying else stay
    price = f", at {monthly(cost, down.currency)}" if staying and cost is not None else ""
    unsure = down.nodes["doubt"].count()
    parts = [stay + price, *([f"{going:,} will go"] if going else [])]
    return "; ".join([*parts, *([f"cannot tell about {unsure:,}"] if unsure else [])]) + f" (of {down.nodes.height:,})"


def kept_nodes(cause: Cause, currency: str | None) -> str:
    cost = "" if cause.cost_per_month is None else f", {monthly(cause.cost_per_month, currency)}"
    return f"Keeps {count(len(cause.nodes), 'idle node')}{cost}: {listed(cause.nodes, 3)}." if cause.nodes else ""


def saving_of(fix: Fix) -> str:
    nodes, cost = -sum(fix.add.values()), per_month(fix.cost_per_hour)
    if nodes <= 0 and not (cost and cost < 0):
        return "Alone it frees no node"
    return f"Frees {count(nodes, 'node')}" + ("" if cost is None else f" and saves {monthly(-cost, fix.currency)}")


def doubt_notes(down: ScaleDown) -> Iterator[Note]:
    for doubt, names in down.nodes.drop_nulls("doubt").group_by("doubt", maintain_order=True).agg("name").rows():
        yield Note(f"Cannot tell whether {listed(names, 3)} will go. {doubt}")


@blocks_of.register
def scale_down_blocks(down: ScaleDown) -> Iterator[Block]:
    yield Heading(scale_down_headline(down))
    yield from bill_blocks(down.bill_before, down.bill_after)
    for number, cause in enumerate(down.causes[:_MOST_CAUSES], 1):
        yield Heading(f"{number}. {cause.description} [{cause.reason}]")
        yield from filter(None, [kept_nodes(cause, down.currency)])
        if fix := cause.fix:
            yield from (f"Fix: {fix.description} {saving_of(fix)}. Risk: {fix.caveat}", Code(fix.code))
    if (rest := len(down.causes) - _MOST_CAUSES) > 0:
        yield f"And {count(rest, 'more cause')}."
    if down.all_fixes:
        yield Heading(f"All these fixes together: {saving_of(down.all_fixes).lower()}")
    nodes = down.nodes.sort(~pl.col("idle"), "utilization", "name")
    times = [None if seconds is None else format_span(seconds) for seconds in nodes["removal_seconds"]]
    shown: dict[str, pl.Expr | pl.Series] = {
        "used, %": (pl.col("utilization") * 100).round().cast(pl.Int64),
        "goes in": pl.Series(times, dtype=pl.String),
    }
    yield Table(nodes.select(pl.col("name").alias("node"), "verdict", **shown))
    yield from (*doubt_notes(down), *map(Note, down.warnings))
