"""Simulates each cause's fix, to learn which nodes it frees."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from toolkit.analysis.compare.trials import Quiet
from toolkit.analysis.explain.fixes.fix import Change, Fix, applied
from toolkit.analysis.idle.causes import Blocker, is_idle, only_waits
from toolkit.analysis.idle.fixes import change_for
from toolkit.common.duration import HOURS_PER_MONTH
from toolkit.common.json_keys import json_fields
from toolkit.common.text import count
from toolkit.engine import Context, Reason, compile_context, node_verdicts, run_replay
from toolkit.errors import InputError
from toolkit.model.autoscaler.settings import Settings
from toolkit.model.prices import hourly_prices
from toolkit.progress import Progress

if TYPE_CHECKING:
    from toolkit.snapshot import Snapshot

MOST_PODS_TO_REPLAY = 3000
"""On a larger cluster a fix is judged by the autoscaler's next loop alone."""
_REPLAYED_SECONDS = 3 * 3600
# Counted in pods, not seconds, so that the answer is the same on every machine.
_WORK, _FEWEST_FIXES, _MOST_FIXES = 40_000, 2, 12


@dataclass(frozen=True, kw_only=True)
class Cause:
    reason: str
    """Upstream's word, where it has one."""
    subject: str
    description: str
    nodes: tuple[str, ...]
    """The idle nodes that it keeps."""
    cost_per_month: float | None
    """Of those nodes. Another cause may keep them too."""
    fix: Fix | None
    """None if there is none, or if it was not simulated. Its `add` is negative, and its `caveat` is its risk."""
    saving_per_month: float | None
    """From the fix alone. None without a fix or without prices."""

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self) | {"fix": self.fix and self.fix.to_dict()}


class Outcome(NamedTuple):
    """Where a cluster settles if its pods stay as they are."""

    add: Counter[str]
    """By group, less the nodes that go."""
    at_price: Counter[tuple[str, float | None]]
    """The same, by group and hourly price."""
    evictions: int
    pending: int


def outcome_of(snapshot: "Snapshot", settings: Settings, seed: int, progress: Progress) -> Outcome:
    context, ordered, pending = compile_context(snapshot.cluster, snapshot.settings, settings, seed), {}, 0
    if len(snapshot.cluster.pods) <= MOST_PODS_TO_REPLAY:
        replay = run_replay(snapshot, None, settings, until=_REPLAYED_SECONDS, seed=seed, progress=progress)
        ordered, evictions, pending = replay.add, replay.evictions, replay.still_pending
        removed = replay.events.filter(event="removed").drop_nulls("group").select("group", "node").rows()
    else:
        going = [each for each in node_verdicts(context, progress)[1] if each.removal_seconds is not None]
        removed = [(each.node.node.group or "", each.node.name) for each in going]
        evictions = sum(len(each.unneeded.pods) for each in going if each.unneeded)
    new, running = {group.id: group.price_per_hour for group in context.groups}, hourly_prices(snapshot.cluster)
    add, at_price = Counter(ordered), Counter({(group, new.get(group)): nodes for group, nodes in ordered.items()})
    add.subtract(group for group, _ in removed)
    at_price.subtract((group, running.get(name, new.get(group))) for group, name in removed)
    return Outcome(add, at_price, evictions, pending)


def cost_of(prices: Mapping[str, float | None], nodes: Iterable[str]) -> float | None:
    """Of running nodes by the hour, from their `hourly_prices`. None if one has no price."""
    return _total((prices[name], 1) for name in nodes)


def _total(nodes_at: Iterable[tuple[float | None, int]]) -> float | None:
    costs = [(price, nodes) for price, nodes in nodes_at if nodes]
    known = [price * nodes for price, nodes in costs if price is not None]
    return round(sum(known), 9) if len(known) == len(costs) else None


def per_month(per_hour: float | None) -> float | None:
    return None if per_hour is None else round(per_hour * HOURS_PER_MONTH, 2) + 0.0


class Savings:
    def __init__(self, snapshot: "Snapshot", context: Context, progress: Progress) -> None:
        self._snapshot, self._context, self._progress = snapshot, context, progress
        self._before: Outcome | None = None
        self._prices = hourly_prices(context.cluster)

    def causes(self, blockers: Sequence[Blocker]) -> tuple[Cause, ...]:
        """The biggest saving first. Only the most expensive causes have their fixes simulated."""
        budget = max(_FEWEST_FIXES, min(_MOST_FIXES, _WORK // max(1, len(self._context.cluster.pods))))
        causes, tried = [], 0
        for blocker, nodes in sorted(map(_with_idle_nodes, blockers), key=lambda each: -self._weight(each[1])):
            is_threshold = not nodes and blocker.reason == Reason.NOT_UNDERUTILIZED
            if not nodes and not is_threshold:
                continue
            fix = None
            if tried < budget and (change := change_for(self._snapshot, self._context, blocker)):
                self._progress.update(tried, None, "fixes tried")
                fix, tried = self.fix((change,)), tried + 1
            saving = per_month(-fix.cost_per_hour) if fix and fix.cost_per_hour is not None else None
            if nodes or (fix and sum(fix.add.values()) < 0):
                cause = Cause(
                    reason=blocker.reason.value,
                    subject=blocker.subject,
                    description=blocker.description,
                    nodes=tuple(sorted(nodes)),
                    cost_per_month=per_month(cost_of(self._prices, nodes)),
                    fix=fix,
                    saving_per_month=saving,
                )
                causes.append(cause)
        return tuple(
            sorted(causes, key=lambda c: (-(c.saving_per_month or 0), sum(c.fix.add.values()) if c.fix else 0))
        )

    def _weight(self, nodes: list[str]) -> float:
        return cost_of(self._prices, nodes) or len(nodes) * 1e-6

    def fix(self, changes: tuple[Change, ...]) -> Fix | None:
        """None if an edit refuses a change."""
        context, quiet = self._context, Quiet(self._progress)
        try:
            edited = applied(changes, self._snapshot, context.settings)
        except InputError:
            return None
        before = self._before = self._before or outcome_of(self._snapshot, context.settings, context.seed, quiet)
        after = outcome_of(*edited, context.seed, quiet)
        add = Counter({group: after.add[group] - before.add[group] for group in sorted({*before.add, *after.add})})
        at_price = after.at_price.copy()
        at_price.subtract(before.at_price)
        risks = list(dict.fromkeys(change.gives_up or "" for change in changes))
        if (evictions := after.evictions - before.evictions) > 0:
            risks.append(f"It evicts {count(evictions, 'pod')} now.")
        if (pending := after.pending - before.pending) > 0:
            risks.append(f"In the simulation it left {count(pending, 'more pod')} pending.")
        return Fix(
            changes=changes,
            pods=0,
            add={group: nodes for group, nodes in add.items() if nodes},
            cost_per_hour=_total((price, nodes) for (_, price), nodes in at_price.items()),
            currency=context.cluster.currency,
            caveat=" ".join(risks),
        )


def _with_idle_nodes(blocker: Blocker) -> tuple[Blocker, list[str]]:
    kept = (each for each in blocker.nodes.values() if each.removal_seconds is None and not only_waits(each))
    return blocker, [each.node.name for each in kept if is_idle(each)]
