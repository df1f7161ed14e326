"""`scaleup scale-down`, `scaleup replay` and `scaleup tune`."""

from typing import Annotated

import typer

import toolkit
from toolkit.api.progress_bar import or_bar
from toolkit.cli.compare import Demand, Jobs, Until, open_with_changes, processes
from toolkit.cli.inputs import Inputs, takes_inputs
from toolkit.cli.output import EXIT_CODES, Format, Output, Seed, show
from toolkit.cli.what_ifs import option


@takes_inputs
def scale_down(inputs: Inputs, output: Output = Format.text, seed: Seed = 0) -> None:
    """Show which nodes the autoscaler will remove, what keeps the idle ones, and the fixes. Changes nothing.

    Exits 0, or 3 if it cannot tell whether a node goes, or 2 on an error.
    """
    snapshot, settings = inputs.open()
    with or_bar(None) as progress:
        down = toolkit.scale_down(snapshot, settings, seed=seed, progress=progress)
        down.find_fixes(progress=progress)
    show(down, output, snapshot.warnings)
    raise typer.Exit(EXIT_CODES.get(down.verdict, 0))


@takes_inputs
def replay(
    inputs: Inputs, demand: Demand = None, until: Until = None, output: Output = Format.text, seed: Seed = 0
) -> None:
    """Run the scheduler and the autoscaler over time, and show the cost, the waits and the evictions.

    Exits 0 if every pod has a node at the end, 1 if not, 2 on an error, and 3 if we cannot tell.
    """
    snapshot, settings = inputs.open()
    replayed = toolkit.replay(snapshot, demand, settings, until=until, seed=seed)
    show(replayed, output, snapshot.warnings)
    raise typer.Exit(EXIT_CODES[replayed.verdict])


@takes_inputs
def tune(
    inputs: Inputs,
    demand: Demand = None,
    until: Until = None,
    time_budget: Annotated[float, typer.Option(metavar="SECONDS", help="How long to search.")] = 60,
    max_mean_wait_seconds: Annotated[float | None, option(value="N", help="Default: today's, plus 25%.")] = None,
    max_evictions: Annotated[int | None, option(value="N", help="Default: today's, plus 50%.")] = None,
    jobs: Jobs = 1,
    output: Output = Format.text,
    seed: Seed = 0,
) -> None:
    """Find the flags that make a demand cheapest, within ceilings on waiting and evictions. Changes nothing."""
    snapshot, settings = open_with_changes(inputs)
    with processes(jobs) as pool:
        tuned = toolkit.tune(
            snapshot,
            demand,
            settings,
            until=until,
            time_budget=time_budget,
            max_mean_wait_seconds=max_mean_wait_seconds,
            max_evictions=max_evictions,
            seed=seed,
            executor=pool,
        )
    show(tuned, output, snapshot.warnings)
