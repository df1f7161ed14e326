"""An execution: its preview, its orders and what came of them."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self
from weakref import WeakKeyDictionary

import polars as pl

from providers.base import Provider
from toolkit.actions import tables
from toolkit.actions.errors import RefusalError
from toolkit.actions.journal.journal import Journal
from toolkit.actions.journal.records import Action, Entry
from toolkit.actions.journal.store import Store
from toolkit.actions.journal.writer import JournalWriter, described
from toolkit.actions.orders import follow_ups
from toolkit.actions.orders.events import record_event
from toolkit.actions.orders.follow_ups import Change, Proposal
from toolkit.actions.orders.orders import identify, orders_of
from toolkit.actions.orders.place import Wave
from toolkit.actions.orders.waves import Waves, increases
from toolkit.actions.preflight.checks import Preflight, inspect, is_pre_scaling
from toolkit.actions.preflight.matching import check_same_nodes
from toolkit.actions.preflight.pods import bindings
from toolkit.actions.preflight.warnings import plan_warnings
from toolkit.actions.status import Status
from toolkit.actions.watch.target import Target
from toolkit.actions.watch.watch import Watch
from toolkit.analysis.optimum import Optimum, optimize
from toolkit.api.progress_bar import or_bar
from toolkit.common.arguments import checked_methods
from toolkit.common.blocks import Drawable
from toolkit.common.text import listed
from toolkit.engine import Plan, Result, plan, simulate
from toolkit.errors import InputError
from toolkit.model.nodes import Template
from toolkit.progress import Progress
from toolkit.sources.live.api import Connection, KubeError

_PREVIEWED: WeakKeyDictionary[Result, dict[tuple[str, str], dict[str, Template]]] = WeakKeyDictionary()
"""By plan and cluster, the pools as they were first checked. A confirmation may be a new call of `execute`."""


@dataclass(frozen=True)
class Request:
    result: Result
    cloud: Provider
    connection: Connection | None
    store: Store
    must_reach_cluster: bool
    events: bool
    resumes: str = ""
    """The id of an execution in the journal to follow, whatever plan it came from."""
    replaces: int = 0
    """To order a plan again: the number of its earlier attempt's last entry."""
    on_writing: Callable[["Execution"], object] = lambda execution: None
    """Lets another thread show the execution while it is being written."""


@checked_methods
class Execution(Drawable):
    """Made by `execute`. Reading its properties sends no request, and is safe while another thread waits."""

    def __init__(self, request: Request, confirm: bool, progress: Progress) -> None:
        result = self.plan = request.result
        self.cloud, self.currency, self.journal = request.cloud, result.currency, Journal(request.store, request.cloud)
        self.cluster_name = request.cloud.cluster().name
        taken = 0 if request.cloud.is_sandbox else result.snapshot.as_of
        self.snapshot_age_seconds = max(0, round(time.time() - taken)) if taken else None
        """None if unknown, and on a sandbox, whose cluster does not change."""
        first = next(iter(result.waves), {}) if isinstance(result, Optimum) else result.add
        self._request, self._orders = request, [] if request.resumes else orders_of(result, first)
        self.id = request.resumes or identify(result, self._orders)
        """The same for an equal plan from an equal snapshot."""
        self.confirmed = self.repeated = self._writing = False
        """`repeated` means that the journal already had this plan, so nothing was written now."""
        self._writer = JournalWriter(request.store, request.cloud, self._record)
        target = Target(request.cloud, request.connection)
        self._watch = Watch(result, target, self._writer, self.id, request.replaces)
        self._notes, self._preflight = list[str](), Preflight()
        self._failures: dict[str, str] = {}
        self._waves: Waves | None = None
        if confirm:
            self._order(progress)
        else:
            self._check(progress)
        if self.repeated:  # its nodes may have failed or gone since
            self._reload(read=True)
        if isinstance(result, Optimum) and result.max_waves > 1:
            self._waves = Waves(result, self._watch.target, self._writer, self.id, confirm, self._watch.entries)
            self._notes += self._waves.warnings()

    @property
    def state(self) -> str:
        """`preview`, `nothing to do`, `ordered`, `unsettled`, `moved`, `failed`, `partly failed`, `cancelled` or
        `gone`; once watched, also `done`, `pods pending` or `timed out`."""
        return status_of(self).state

    @property
    def refusals(self) -> tuple[str, ...]:
        """Why confirming this preview would be refused."""
        return tuple(self._preflight.reasons)

    @property
    def needs_higher_maximum(self) -> bool:
        return bool(self._preflight.too_low)

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self._plan_warnings, *status_of(self).warnings]))

    @cached_property
    def _plan_warnings(self) -> list[str]:
        return list(plan_warnings(self.plan, self.cloud))

    @property
    def orders(self) -> pl.DataFrame:
        """By wave and group. `state` is `planned`, `ordered`, `failed`, `skipped`, `unsettled` or `moved`."""
        return tables.orders_table(status_of(self).rows)

    @property
    def add(self) -> dict[str, int]:
        """By group, the nodes ordered and neither cancelled nor removed. In a preview, those to order now."""
        return status_of(self).add

    @property
    def cost_per_hour(self) -> float | None:
        """Of `add`. None if a node has no price."""
        return status_of(self).cost_per_hour

    @property
    def nodes(self) -> pl.DataFrame:
        """By group, the nodes `predicted` beside those ordered, created, running, Ready, failed and cancelled."""
        return tables.nodes_table(self.plan, self._watch.observation)

    @property
    def pods(self) -> pl.DataFrame:
        """By workload, the pods that were `pending` and `predicted` to get a node, beside `bound` and `waiting`."""
        seen = self._watch.observation
        return seen.pods.clone() if seen else bindings(self.plan, None)

    def confirm(self, *, progress: Progress | None = None) -> "Execution":
        """Execute what this previews. Everything is checked again."""
        return confirmed(self, progress or Progress())

    def order_again(self, *, confirm: bool = False, progress: Progress | None = None) -> "Execution":
        """Execute the plan anew, once it has been cancelled or its nodes have gone. Everything is checked again."""
        self._require_confirmed("order again")
        self._reload(read=True)
        if self.add or self.state == "unsettled":
            raise RefusalError("Nodes of this plan are, or may be, still on order or running. Plan again instead.")
        last = max((entry.number for entry in self._watch.entries), default=0)
        return Execution(dataclasses.replace(self._request, replaces=last), confirm is True, progress or Progress())

    def wait(self, timeout: float = 900, *, quiet_seconds: float = 30, progress: Progress | None = None) -> Self:
        """Watch until the nodes are Ready and the pods bound, ordering an optimum's later waves on the way.

        With the nodes there, the scheduler counts as done after `quiet_seconds` without a change. At the deadline the
        state is `timed out`, and you may wait again. Cancelling `progress` stops the watch, not the order.
        """
        self._require_confirmed("wait for")
        deadline, quiet = time.monotonic() + _seconds(timeout, "timeout"), _seconds(quiet_seconds, "quiet_seconds")
        watch = self._watch
        watch.ending = "ordered"
        try:
            with or_bar(progress, counts=False) as progress:
                self._reload()
                while increases(watch.entries):
                    settled = watch.until_settled(deadline, quiet, progress)
                    left = watch.observation.expected_pods if watch.observation else 0
                    if not (settled and left and self._next_wave(left, progress)):
                        watch.ending = "timed out" if not settled else "pods pending" if left else "done"
                        break
        finally:
            self._reload()
        return self

    def cancel(self, *, confirm: bool = False, progress: Progress | None = None) -> Change:
        """Take back the part that has not arrived. No running node is touched, and no later wave is ordered."""
        self._require_confirmed("cancel")
        if confirm:
            self._reload(read=True)  # a cancelled order no longer shows why it failed
            self._waves = None
        change = self._follow_up("cancel", confirm, progress)
        self._reload(read=confirm)
        return change

    def hold(self, *, confirm: bool = False, progress: Progress | None = None) -> Change:
        """Raise the groups' minimums, so that the autoscaler keeps the new nodes while they are idle."""
        self._require_confirmed("hold")
        return self._follow_up("hold", confirm, progress)

    def release(self, *, confirm: bool = False, progress: Progress | None = None) -> Change:
        """Restore the minimums that `hold` raised."""
        return self._follow_up("release", confirm, progress)

    def raise_maximum(self, *, confirm: bool = False, progress: Progress | None = None) -> Change:
        """Raise each maximum that is too low to the size that the plan needs. It orders nothing."""

        def propose() -> Proposal:
            self._check(progress or Progress())
            if self._preflight.refusals:
                raise RefusalError(*self._preflight.refusals)
            return follow_ups.higher_maximums(self.id, self._preflight.too_low)

        change = follow_ups.carry_out("Raise the maximum", self._writer, propose, confirm, progress)
        if confirm:
            self._check(Progress())
        return change

    def reconcile(self, *, progress: Progress | None = None) -> Self:
        """Settle this cluster's unsettled entries by what the cloud shows now."""
        self.journal.reconcile(progress=progress)
        self._reload()
        return self

    def replan(self, *, progress: Progress | None = None) -> Result:
        """A new plan, run or optimum for what is still needed, with the groups that failed backed off."""
        self._require_confirmed("plan again after")
        self._reload(read=True)
        old, progress = self.plan, progress or Progress()
        # Reading the cluster again would lose the pods that only the what-if has.
        fresh = self._watch.target.snapshot(old, self._failures, progress, read=not is_pre_scaling(old.snapshot))
        # After a cancellation all may be as it was, and the journal would take the new plan for the old one.
        tick = max((entry.number for entry in self._watch.entries), default=0) * 1e-6
        fresh = dataclasses.replace(fresh, cluster=dataclasses.replace(fresh.cluster, now=fresh.cluster.now + tick))
        if isinstance(old, Optimum):
            return optimize(fresh, old.settings, waves=old.max_waves, seed=old.seed, progress=progress)
        return (plan if isinstance(old, Plan) else simulate)(fresh, old.settings, seed=old.seed, progress=progress)

    def to_dict(self) -> dict[str, Any]:
        cloud, best = self.cloud, self.plan if isinstance(self.plan, Optimum) else None
        return {
            "id": self.id,
            "state": self.state,
            "summary": status_of(self).headline,
            "confirmed": self.confirmed,
            "repeated": self.repeated,
            "provider": cloud.name,
            "clusterId": cloud.cluster_id,
            "clusterName": self.cluster_name,
            "sandbox": cloud.is_sandbox,
            "snapshotAgeSeconds": self.snapshot_age_seconds,
            "add": self.add,
            "costPerHour": self.cost_per_hour,
            "currency": self.currency,
            "ceilingNodes": best.ceiling_nodes if best else None,
            "ceilingCostPerHour": best.ceiling_cost_per_hour if best else None,
            **{name: _rows(getattr(self, name)) for name in ("orders", "nodes", "pods")},
            "refusals": list(self.refusals),
            "warnings": list(self.warnings),
        }

    def _check(self, progress: Progress) -> None:
        watch, now = self._watch, None
        watch.reload()
        is_repeated = bool(increases(watch.entries) or self._request.resumes)
        progress.update(0, None, "Checking the plan against the cluster")
        if watch.target.connection and (self._orders or is_repeated):
            try:
                now = watch.target.read(with_bound_pods=False)
            except KubeError as error:
                if self._request.must_reach_cluster and not is_repeated:
                    raise
                self._notes.append(f"The pending pods were not read again, and will not be watched. {error}")
                watch.target = dataclasses.replace(watch.target, connection=None)
        if now:
            check_same_nodes(now, self.cloud, watch.target.connection)
        if is_repeated:
            self.repeated = self.repeated or not self.confirmed
            self.confirmed, self._preflight = True, Preflight()
            return
        if not self.confirmed:  # an attempt in which every order failed is history
            watch.after, watch.entries = max([watch.after, *(entry.number for entry in watch.entries)]), ()
        previewed = _PREVIEWED.setdefault(self.plan, {}).setdefault((self.cloud.name, self.cloud.cluster_id), {})
        self._preflight = inspect(self.plan, self.cloud, now, previewed)
        previewed |= self._preflight.templates | previewed
        # With nothing to order there is nothing to refuse, but the sizes that the plan counts on may be wrong.
        (self._preflight.refusals if self._orders else self._notes)[:0] = self._writer.blockers()
        contents = self._writer.store.read()
        self._notes += self._preflight.warnings + (contents.warnings[-1:] if contents.ends_cut else [])

    def _order(self, progress: Progress) -> None:
        with self._writer.store.locked(progress):
            self._check(progress)
            if self.refusals:
                raise RefusalError(*self.refusals)
            self.confirmed = True
            if not self.repeated and self._orders:
                self._watch.target.rehearse(self.plan)
                with self._placing():
                    self._request.on_writing(self)
                    Wave(self._writer, self.id, 1, self._preflight.matches).place(self._orders, progress)

    @contextmanager
    def _placing(self) -> Iterator[None]:
        """An interrupt or an error must not hide the orders that were placed before it."""
        self._writing = True
        try:
            yield
        except BaseException as error:
            if placed := [entry.step for entry in increases(self._watch.entries) if entry.is_settled]:
                error.add_note(f"Execution {self.id} has already placed orders to {listed(map(described, placed))}.")
            raise
        finally:
            self._writing = False

    def _next_wave(self, expected_pods: int, progress: Progress) -> bool:
        self._reload()
        if not (waves := self._waves) or waves.ending or self.state != "ordered":
            return False
        with self._placing():
            return bool(waves.advance(expected_pods, progress))

    def _reload(self, *, read: bool = False) -> None:
        """Also remembers which groups have failed."""
        self._watch.reload()
        observation = self._watch.read(with_bound_pods=True) if read else self._watch.observation
        deliveries = observation.deliveries if observation else []
        self._failures |= {each.step.planned: each.error_text for each in deliveries if each.failed}
        latest = {entry.step.planned: entry for entry in self._watch.entries if entry.step.wave}
        self._failures |= {key: entry.message for key, entry in latest.items() if _is_groups_fault(entry)}

    def _follow_up(self, action: Action, confirm: bool, progress: Progress | None) -> Change:
        try:
            return follow_ups.by_name(action, self._writer, self.id, confirm, progress)
        finally:
            self._reload()

    def _record(self, entry: Entry) -> None:
        self._watch.reload()
        if entry.outcome and self._request.events and self._watch.target.connection:
            try:
                record_event(self._watch.target.connection, entry)
            except KubeError as error:
                self._notes.append(f"An Event was not recorded. {error}")

    def _require_confirmed(self, verb: str) -> None:
        if not self.confirmed:
            raise InputError(f"This is a preview, so there is nothing to {verb}. Execute it with confirm=True first.")


def status_of(execution: Execution) -> Status:
    watch, waves = execution._watch, execution._waves
    entries = watch.entries if execution.confirmed else ()
    unsent = "skipped" if execution.confirmed and not execution._writing else "planned"
    return Status(
        cloud="the sandbox" if execution.cloud.is_sandbox else execution.cloud.title,
        rows=tables.order_rows(execution._orders, entries, unsent),
        entries=entries,
        observation=watch.observation if execution.confirmed else None,
        confirmed=execution.confirmed,
        writing=execution._writing,
        ending=watch.ending,
        blind=watch.blind,
        fault=watch.fault,
        notes=[*execution._notes, *([waves.ending] if waves and waves.ending else []), *watch.warnings],
    )


def confirmed(
    preview: Execution, progress: Progress, on_writing: Callable[[Execution], object] = lambda _: None
) -> Execution:
    return Execution(dataclasses.replace(preview._request, on_writing=on_writing), True, progress)


def earlier_order(preview: Execution) -> Execution | None:
    """For a plan with nothing to order: the execution that is unsettled, or whose nodes are not yet running."""
    entries = preview._writer.entries()
    wanted = [each for each in entries if not each.is_settled and each.step.wave] or increases(entries)
    if preview.add or preview.repeated or not wanted:
        return None
    earlier = Execution(dataclasses.replace(preview._request, resumes=wanted[-1].step.execution), False, Progress())
    return earlier if earlier.state == "unsettled" or status_of(earlier).not_running > 0 else None


def _is_groups_fault(entry: Entry) -> bool:
    """A wrong key, an outage or another writer says nothing against the group."""
    outcome = entry.outcome
    if not outcome or outcome.state != "failed" or outcome.observed is not None:
        return False
    return outcome.cause in (None, "out of stock", "quota")


def _seconds(value: float, name: str) -> float:
    if isinstance(value, bool) or math.isnan(value) or value < 0:
        raise InputError(f"{name} must be a number of seconds, not {value!r}.")
    return float(value)


def _rows(frame: pl.DataFrame) -> list[dict[str, Any]]:
    return frame.rename({"from_size": "from", "to_size": "to", "cost_per_hour": "costPerHour"}, strict=False).to_dicts()
