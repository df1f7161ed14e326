"""What the gate finds where no pending pod shows it: obstacles, its warnings, and rollouts."""

from collections.abc import Iterable, Iterator

from toolkit.analysis.gate import Gate
from toolkit.engine import Run
from toolkit.model.rollouts import Obstacle
from toolkit.render.plans import rollout_blocks
from toolkit.widgets.markup import Element, from_blocks, note, section


def obstacle_notes(obstacles: Iterable[Obstacle]) -> Iterator[Element]:
    for each in sorted(obstacles, key=lambda each: not each.sure):
        yield note(each.message, tone="bad" if each.sure else "warn")


def gate_notes(gate: Gate) -> list[Element]:
    return [*obstacle_notes(gate.obstacles), *map(note, gate.warnings)]


def rollouts(run: Run) -> Element | None:
    blocks = list(rollout_blocks(run))
    return section("During the rollout", from_blocks(blocks)) if blocks else None
