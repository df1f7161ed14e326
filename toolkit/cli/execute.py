"""`scaleup execute`."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar

import typer

import toolkit
from toolkit.actions.errors import RefusalError
from toolkit.actions.execution import Execution, earlier_order, status_of
from toolkit.actions.orders.follow_ups import Change
from toolkit.actions.read_only import check_provider_name
from toolkit.cli.inputs import Inputs, takes_inputs
from toolkit.cli.output import ERROR, EXIT_CODES, Format, Output, Seed, print_json, tell
from toolkit.common.blocks import to_text
from toolkit.engine import DoubtReason, Result, verdict_of
from toolkit.errors import InputError, ToolkitError
from toolkit.progress import Progress
from toolkit.render.executions import change_blocks, execution_blocks
from toolkit.snapshot import Snapshot
from toolkit.sources.live.api import Connection

T = TypeVar("T")
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before writing.")]
JournalFile = Annotated[
    str | None, typer.Option(metavar="FILE", help="Instead of $SCALEUP_JOURNAL or your own.", show_default=False)
]
_FAILED = ("failed", "partly failed")
_EXIT_BY_STATE = {
    **dict.fromkeys(("unsettled", *_FAILED), ERROR),
    **dict.fromkeys(("pods pending", "cancelled", "gone"), EXIT_CODES["pending"]),
    **dict.fromkeys(("timed out", "moved"), EXIT_CODES["cannot tell"]),
}


def ask(question: str, yes: bool) -> None:
    try:
        agreed = yes or typer.confirm(question, err=True)
    except typer.Abort:
        agreed = False
    if not agreed:
        raise RefusalError("Not confirmed. Answer y, or pass --yes.")


def _showing_notes(write: Callable[[], T]) -> T:
    """Ctrl-C ends a command without a traceback, so the notes on what may have been written would be lost."""
    try:
        return write()
    except BaseException as error:
        for note in getattr(error, "__notes__", ()):
            tell(note)
        raise


def confirmed_change(step: Callable[..., Change], yes: bool) -> Change:
    """Shows a cancel, hold, release or raise, asks, and makes it."""
    preview = step()
    if preview.steps.is_empty():
        return preview
    tell(to_text(change_blocks(preview, hints=False)))
    ask(f"{preview.title}?", yes)
    return _showing_notes(partial(step, confirm=True))


@takes_inputs
def execute(
    inputs: Inputs,
    yes: Yes = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only preview.")] = False,
    sandbox: Annotated[bool, typer.Option("--sandbox", help="Rehearse on a cloud in memory.")] = False,
    optimize: Annotated[bool, typer.Option("--optimize", help="Order the cheapest mix, not the autoscaler's.")] = False,
    waves: Annotated[int | None, typer.Option(help="With --optimize, the most waves.", show_default=False)] = None,
    max_size: Annotated[
        list[str] | None, typer.Option(metavar="GROUP=N", help="Plan with this maximum.", show_default=False)
    ] = None,
    raise_maximum: Annotated[
        bool, typer.Option("--raise-maximum", help="Raise the maximums that the plan needs.")
    ] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Order a plan anew that was cancelled, or whose nodes have gone.")
    ] = False,
    hold: Annotated[bool, typer.Option("--hold", help="Keep the new nodes, by raising the minimums.")] = False,
    wait: Annotated[bool, typer.Option(help="Watch the nodes and pods arrive.")] = False,
    timeout: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="How long to watch.")] = 900,
    events: Annotated[bool, typer.Option("--events", help="Record each step as a Kubernetes Event.")] = False,
    journal: JournalFile = None,
    output: Output = Format.text,
    seed: Seed = 0,
) -> None:
    """Order the nodes that the autoscaler would settle on. Asks before it writes.

    It writes to DigitalOcean, Scaleway, Tencent Cloud and Volcengine, and never to EKS, GKE or AKS.

    Exits 0 if every pod gets a node, 1 if some stay pending, 2 on a refusal, a failed order or an error, and 3 if it
    cannot tell. Without --wait that is the prediction; --optimize always waits, to order its later waves.
    """
    if waves is not None and not optimize:
        raise InputError("--waves goes with --optimize.")
    check_provider_name(inputs.provider)
    if inputs.live:  # a named context must answer again before a write
        inputs = dataclasses.replace(inputs, context=Connection.find(inputs.kubeconfig, inputs.context).context)
    snapshot, settings = inputs.open()
    cloud, snapshot = toolkit.sandbox(snapshot) if sandbox else None, _with_maximums(snapshot, max_size or [])
    result: Result = (
        toolkit.optimize(snapshot, settings, waves=waves, seed=seed)
        if optimize
        else toolkit.simulate(snapshot, settings, seed=seed)
    )
    preview = partial(
        toolkit.execute, context=inputs.context, kubeconfig=inputs.kubeconfig, journal=journal, events=events
    )

    def follow(execution: Execution) -> Execution:
        try:
            if hold and execution.add:
                _require_ok(confirmed_change(execution.hold, yes))
                tell(f"To let the nodes go again: scaleup journal --release {execution.id}")
            watch = partial(execution.wait, timeout, progress=_progress_to_stderr())
            return _showing_notes(watch) if wait or optimize else execution
        except BaseException:
            tell(f"Execution {execution.id} is not taken back. {status_of(execution).headline}")
            raise

    execution = preview(result, cloud)
    # --yes alone must not undo someone's cancellation, as when a job is retried.
    if _is_undone(execution) and (again or not (yes or dry_run)):
        tell(status_of(execution).headline)
        execution = execution.order_again()
    if not dry_run and (earlier := earlier_order(execution)) and (wait or optimize or earlier.state == "unsettled"):
        tell(f"Nothing more needs ordering, but execution {earlier.id} has not finished.")
        execution = earlier if earlier.state == "unsettled" else follow(earlier)
    elif not dry_run:
        execution = follow(_confirmed(execution, yes=yes, raise_maximum=raise_maximum))
        while execution.state in _FAILED and (instead := _agreed_replan(execution, preview, yes)):
            execution = follow(instead)
    if output is Format.json:
        print_json(execution.to_dict())
    else:
        typer.echo(to_text(execution_blocks(execution, hints=False)))
    _tell_advice(execution)
    predicted = _predicted_exit(execution.plan)
    raise typer.Exit(ERROR if execution.refusals else _EXIT_BY_STATE.get(execution.state, predicted))


def _tell_advice(execution: Execution) -> None:
    if execution.state == "unsettled":
        tell("Run `scaleup journal --reconcile`.")
    elif _is_undone(execution):
        tell("To order the same nodes again, pass --again.")
    elif execution.state in (*_FAILED, "timed out") and execution.add:
        tell(f"To take back what has not arrived: scaleup journal --cancel {execution.id}")


def _is_undone(execution: Execution) -> bool:
    return execution.state in ("cancelled", "gone") and not execution.add


def _agreed_replan(failed: Execution, preview: Callable[..., Execution], yes: bool) -> Execution | None:
    """Offers a plan without the groups that failed. --yes does not cover it: it may cost more than the first."""
    try:
        offer = preview(failed.replan(), failed.cloud)
        if not offer.add or offer.repeated or offer.refusals:
            return None
        if not yes:
            tell(to_text(execution_blocks(failed, hints=False)))
            _tell_advice(failed)
        tell("A new plan for what is still needed:")
        tell(to_text(execution_blocks(offer, hints=False)))
        if yes:
            tell("It was not ordered. To be asked about it, leave out --yes.")
            return None
        ask("Order these nodes too?", yes)
        return _showing_notes(offer.confirm)
    except ToolkitError as error:  # the report of the first order must still come
        tell(f"No new plan was ordered. {error}")
        return None


def _with_maximums(snapshot: Snapshot, maximums: list[str]) -> Snapshot:
    for group, _, size in (each.rpartition("=") for each in maximums):
        if not group or not size.isdecimal():
            raise InputError("Write --max-size as GROUP=N, such as --max-size batch=40.")
        snapshot = snapshot.with_node_group(group, max_size=int(size))
    return snapshot


def _confirmed(preview: Execution, *, yes: bool, raise_maximum: bool) -> Execution:
    if preview.add and not preview.repeated:
        if raise_maximum and preview.needs_higher_maximum:
            tell(to_text(execution_blocks(preview, hints=False)))
            _require_ok(confirmed_change(preview.raise_maximum, yes))
        if preview.refusals:
            raise RefusalError(*preview.refusals)
        tell(to_text(execution_blocks(preview, hints=False)))
        ask("Order these nodes?", yes)
    # Taking over the later waves of an earlier execution may write, so that too needs a yes.
    return preview if preview.repeated and not yes else _showing_notes(preview.confirm)


def _require_ok(change: Change) -> None:
    tell(to_text(change_blocks(change)))
    if not change.ok:
        raise typer.Exit(ERROR)


def _progress_to_stderr() -> Progress:
    last = [""]

    def show(done: int, total: int | None, label: str) -> None:
        if label and label != last[0]:
            tell(label)
        last[0] = label

    return Progress(show)


def _predicted_exit(result: Result) -> int:
    """An execution orders the nodes itself, so it does not depend on an autoscaler."""
    pods = result.pods.filter(result.pods["doubt_reason"].ne_missing(DoubtReason.NO_AUTOSCALER.value))
    return EXIT_CODES[verdict_of(pods, result.obstacles)]
