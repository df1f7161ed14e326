"""The steps beside an increase: cancel, hold, release and a higher maximum. Each previews unless confirmed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import polars as pl
from msgspec.structs import replace

from providers.base import Provider
from providers.model import Group, InstanceState
from toolkit.actions.errors import RefusalError
from toolkit.actions.journal import records
from toolkit.actions.journal.records import Action, Entry, Outcome, Step
from toolkit.actions.journal.writer import JournalWriter, described
from toolkit.actions.watch.deliveries import Delivery, deliveries
from toolkit.common.blocks import Drawable
from toolkit.common.text import count, listed
from toolkit.progress import Progress

TERRAFORM_WARNING = "If Terraform manages this limit, its next apply will put it back. Change it there too."
_LISTED_WITHIN = timedelta(minutes=5)
_SCHEMA = pl.Schema(
    dict.fromkeys(("action", "group", "name"), pl.String())
    | dict.fromkeys(("before", "after"), pl.Int64())
    | dict.fromkeys(("state", "message"), pl.String())
)


@dataclass
class Proposal:
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    incomplete: bool = False
    """Something that the user can change, or wait for, keeps a part of it from being done."""


class Change(Drawable):
    """What a cancel, hold, release or raise would do or, once confirmed, what it did."""

    def __init__(self, title: str, proposal: Proposal, entries: Sequence[Entry] | None) -> None:
        self.title, self.warnings, self.confirmed = title, tuple(proposal.notes), entries is not None
        ends = [(step.after, "preview", "") for step in proposal.steps]
        if entries is not None:
            ends[: len(entries)] = [(entry.after, entry.shown_state, entry.message) for entry in entries]
            ends[len(entries) :] = [(step.before, "skipped", "") for step in proposal.steps[len(entries) :]]
        rows = [(s.action, s.group, s.name, s.before, *end) for s, end in zip(proposal.steps, ends, strict=True)]
        self.steps = pl.DataFrame(rows, schema=_SCHEMA, orient="row")
        """A row a write. `before` and `after` are the target, or the limit that changes."""
        self.ok = not proposal.incomplete and all(state in ("done", "preview") for _, state, _ in ends)

    def to_dict(self) -> dict[str, Any]:
        summary = {"confirmed": self.confirmed, "ok": self.ok}
        return summary | {"steps": self.steps.to_dicts(), "warnings": list(self.warnings)}


def carry_out(
    title: str, writer: JournalWriter, propose: Callable[[], Proposal], confirm: bool, progress: Progress | None
) -> Change:
    """A confirmed change is worked out anew under the lock."""
    if confirm is not True:
        return Change(title, propose(), None)
    progress = progress or Progress()
    with writer.store.locked(progress):
        proposal, entries = propose(), []
        for done, step in enumerate(proposal.steps):
            if done and progress.cancelled:
                break  # the caller must still learn what was changed
            progress.update(done, len(proposal.steps), f"Asking {writer.cloud.title} to {described(step)}")
            entries.append(writer.write(step, _sender(writer.cloud, step)))
            if not entries[-1].is_settled:
                break
    return Change(title, proposal, entries)


def by_name(action: Action, writer: JournalWriter, execution: str, confirm: bool, progress: Progress | None) -> Change:
    propose = {"cancel": _cancellation, "hold": _holding, "release": _releasing}[action]
    title = "Take back" if action == "cancel" else action.capitalize()
    return carry_out(title, writer, lambda: propose(writer, execution), confirm, progress)


def _sender(cloud: Provider, step: Step) -> Callable[[], Outcome]:
    def send() -> Outcome:
        if step.action == "maximum":
            cloud.set_limits(step.group, max_size=step.after)
        elif step.action != "cancel":
            if step.before != step.after:
                cloud.set_limits(step.group, min_size=step.after, keep_spec=True)
        elif step.instances:
            gone = cloud.delete_instances(step.group, step.instances, only_creating=True)
            started = len(step.instances) - len(gone)
            message = f"{count(started, 'instance')} had started or gone meanwhile." if started else ""
            return Outcome(state="done", instances=tuple(instance.id for instance in gone), message=message)
        else:
            size = cloud.decrease_target(step.group, expected=step.before, size=step.after).target_size
            message = f"{count(size - step.after, 'instance')} had started meanwhile." if size > step.after else ""
            return Outcome(state="done", observed=size, message=message)
        return Outcome(state="done", observed=step.after)

    return send


def limit_step(action: Action, execution: str, group: Group, before: int, after: int) -> Step:
    return Step(action=action, execution=execution, group=group.id, name=group.name, before=before, after=after)


def higher_maximums(execution: str, needs: Sequence[tuple[Group, int]]) -> Proposal:
    steps = [limit_step("maximum", execution, group, group.max_size or 0, size) for group, size in needs]
    return Proposal(steps, [TERRAFORM_WARNING] if steps else [])


def _cancellation(writer: JournalWriter, execution: str) -> Proposal:
    entries = writer.entries(execution)
    if any(not entry.is_settled for entry in entries):
        raise RefusalError(*writer.blockers())
    proposal = Proposal()
    for delivery in deliveries(writer.cloud, entries):
        held = any(hold.step.group == delivery.group.id for hold in holds(writer.entries()))
        _cancel(delivery, proposal, held=held, picks_victims=writer.cloud.picks_victims)
    return proposal


def _cancel(delivery: Delivery, proposal: Proposal, *, held: bool, picks_victims: bool) -> None:
    group, failed_first = delivery.group, sorted(delivery.creating, key=lambda instance: instance.error is None)
    victims = [instance.id for instance in failed_first if instance.id in delivery.certain]
    made = [each.name or each.id for each in delivery.instances if each.state is InstanceState.UNAVAILABLE]
    if made:
        proposal.notes.append(
            f"{group.name}: {listed(made)} left alone, as the cloud is no longer creating them and they may have run "
            "pods. The provider's delete_instances removes a node by name."
        )
    unlisted = delivery.unlisted
    if unsure := delivery.due + delivery.failed - len(delivery.running) - len(made) - len(victims) - unlisted:
        proposal.notes.append(
            f"{group.name}: {count(unsure, 'node')} left alone. The group has changed since the order, "
            "so we cannot tell which machines belong to it."
        )
    if unlisted and picks_victims and not group.error and records.now() - delivery.last_order < _LISTED_WITHIN:
        # The list lags behind the machines, and a lower size would let the cloud choose among all of them.
        proposal.notes.append(
            f"{group.name}: {count(unlisted, 'node')} left alone, as the cloud does not list them yet and a lower size "
            "could remove a running node. Try again in a few minutes."
        )
        unlisted, proposal.incomplete = 0, True
    room = max(0, group.target_size - group.min_size)
    if len(victims) + unlisted > room:
        proposal.incomplete = True
        advice = "Release the hold" if held else "Lower it"
        proposal.notes.append(f"{group.name} cannot go below its minimum of {group.min_size}. {advice} first.")
    lowered = group.target_size - min(unlisted, room)
    victims = victims[: max(0, lowered - group.min_size)]
    step = replace(limit_step("cancel", delivery.step.execution, group, 0, 0), planned=delivery.step.planned)
    if lowered < group.target_size:
        proposal.steps.append(replace(step, before=group.target_size, after=lowered))
    if victims:
        proposal.steps.append(replace(step, before=lowered, after=lowered - len(victims), instances=tuple(victims)))


def holds(entries: Sequence[Entry]) -> list[Entry]:
    """Those that have not been released."""
    released = {entry.step.hold for entry in entries if entry.state in ("done", "moved")}
    return [e for e in entries if e.step.action == "hold" and e.state == "done" and e.number not in released]


def _holding(writer: JournalWriter, execution: str) -> Proposal:
    if blockers := writer.blockers():
        raise RefusalError(*blockers)
    proposal, standing, own = Proposal(), holds(writer.entries()), writer.cloud.own_records()
    for delivery in deliveries(writer.cloud, writer.entries(execution)):
        if (group := own.get(delivery.group.id)) is None:
            continue
        size = min(group.target_size, delivery.step.before + delivery.ordered - delivery.cancelled - delivery.failed)
        if group.max_size is None:
            proposal.notes.append(f"{group.name} has no minimum to raise, as the cloud's autoscaling is off for it.")
        elif size > group.min_size and delivery.due > 0:
            beneath = [
                hold.step for hold in standing if (hold.step.group, hold.step.after) == (group.id, group.min_size)
            ]
            floor = beneath[-1].floor if beneath else group.min_size
            proposal.steps.append(replace(limit_step("hold", execution, group, group.min_size, size), floor=floor))
    if proposal.steps:
        proposal.notes += ["Held nodes cost money until you release them.", TERRAFORM_WARNING]
    return proposal


def _releasing(writer: JournalWriter, execution: str) -> Proposal:
    """Holds on one group stack: its minimum falls to the highest that is left, and in the end to what it was."""
    entries, own, proposal = writer.entries(), writer.cloud.own_records(), Proposal()
    if any(entry.step.action in ("hold", "release") and not entry.is_settled for entry in entries):
        raise RefusalError(*writer.blockers())
    standing, minimums = holds(entries), {key: group.min_size for key, group in own.items()}
    for hold in [each for each in standing if each.step.execution == execution]:
        step, now = hold.step, minimums.get(hold.step.group)
        top = max(each.step.after for each in standing if each.step.group == step.group)
        standing.remove(hold)
        left = [each.step.after for each in standing if each.step.group == step.group]
        if now == top:
            before, after = top, max([step.floor or 0, *left])
            minimums[step.group] = after
        else:
            before = after = now or 0
            why = "has gone" if now is None else f"keeps the minimum of {now} that someone else has set"
            proposal.notes.append(f"{step.name} {why}.")
        proposal.steps.append(replace(step, action="release", before=before, after=after, floor=None, hold=hold.number))
    return proposal
