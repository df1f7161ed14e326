"""A gate's answer, as people read it."""

from collections.abc import Iterator

import polars as pl

from toolkit.analysis.gate import Gate
from toolkit.common.blocks import Block, Heading, Note, Table, blocks_of
from toolkit.common.text import listed
from toolkit.render.bills import bill_blocks
from toolkit.render.plans import doubt_blocks, increase_blocks, rollout_blocks, run_headline, still_pending


def verdict_blocks(gate: Gate) -> Iterator[Block]:
    stuck = sorted(gate.pods.filter(pl.col("doubt").is_null(), outcome="pending")["workload"].unique())
    if gate.verdict == "pending":
        causes = [f"pods of {listed(stuck, 3)} stay pending"] if stuck else []
        yield Heading(f"Fails: {listed([*causes, *(each.summary for each in gate.obstacles if each.sure)], 3)}")
    elif gate.verdict == "cannot tell":
        yield Heading(f"Cannot tell whether {'anything gets worse' if gate.baseline else 'every pod gets a node'}")
    else:
        yield Heading(f"Passes: {'nothing gets worse' if gate.baseline else 'every pod gets a node'}")
    if gate.ignored:
        yield f"Not judged, as no more pods are pending or in doubt than before: {listed(gate.ignored)}."


def later_blocks(gate: Gate) -> Iterator[Block]:
    """What the gate found beyond its run."""
    yield from (Note(each.message) for each in gate.obstacles if each not in gate.run.obstacles)
    yield from map(Note, gate.warnings)


@blocks_of.register
def gate_blocks(gate: Gate) -> Iterator[Block]:
    run = gate.run
    yield from verdict_blocks(gate)
    yield from (f"{edit}." for edit in run.snapshot.edits)
    yield f"Once it settles: {run_headline(run)}."
    yield from increase_blocks(run)
    yield from bill_blocks(run.bill_before, run.bill_after)
    if stuck := set(gate.pods.filter(outcome="pending")["workload"]):
        pending = still_pending(gate.app_run).filter(pl.col("workload").is_in(stuck))
        yield Table(pending.rename({"workload": "stays pending"}))
    yield from rollout_blocks(gate.app_run)
    yield from (Note(each.message) for each in gate.obstacles)
    yield from doubt_blocks(gate.pods)
    yield from map(Note, gate.warnings)
