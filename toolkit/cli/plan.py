"""`scaleup plan`."""

from enum import StrEnum
from typing import Annotated

import typer

from toolkit import gate
from toolkit.cli.inputs import Inputs, takes_inputs
from toolkit.cli.output import EXIT_CODES, Seed, print_json
from toolkit.common.blocks import to_text
from toolkit.errors import InputError
from toolkit.render.gates import later_blocks, verdict_blocks
from toolkit.render.plans import plan_blocks, run_blocks


class Format(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"


Output = Annotated[Format, typer.Option("--output", "-o", help="How to print it. Markdown suits a pull request.")]
OnlyWorse = Annotated[bool, typer.Option("--only-worse", help="Judge only what the what-ifs make worse.")]


@takes_inputs
def plan(inputs: Inputs, output: Output = Format.text, seed: Seed = 0, only_worse: OnlyWorse = False) -> None:
    """Show the autoscaler's next loop, and where it settles.

    Exits 0 if every pod gets a node and every rollout finishes, 1 if not, 2 on an error and 3 if it cannot tell.
    """
    before = inputs.read()
    after = inputs.edited(before)
    if only_worse and after.edits == before.edits:
        raise InputError("--only-worse needs a change to judge. Give a what-if, such as -f app.yaml.")
    judged = gate(after, baseline=before if only_worse else None, seed=seed)
    run = judged.run
    if output is Format.json:
        settled = run.to_dict() | {"warnings": [*run.snapshot.warnings, *run.warnings]}
        print_json({"plan": run.plans[0].to_dict(), "run": settled, "gate": judged.to_dict()})
    elif output is Format.markdown:
        typer.echo(judged.to_markdown())
    else:
        verdict = verdict_blocks(judged) if only_worse or judged.verdict != run.verdict else ()
        typer.echo(
            to_text([*plan_blocks(run.plans[0], caveats=False), *run_blocks(run), *later_blocks(judged), *verdict])
        )
    raise typer.Exit(EXIT_CODES[judged.verdict])
