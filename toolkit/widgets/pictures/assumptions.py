"""One list of what the answer had to assume, with a field or a button to settle each item."""

from collections.abc import Iterator

import polars as pl

from toolkit.analysis.gate import Gate
from toolkit.common.text import count, listed, node_groups
from toolkit.engine import DoubtReason
from toolkit.sources.machines.catalog_file import public_cloud
from toolkit.widgets import catalog
from toolkit.widgets.markup import Child, Element, button, entry, folded, h, hint
from toolkit.widgets.panel import upload
from toolkit.widgets.scenario import Scenario
from toolkit.widgets.what_ifs import known_value

_MOST_FIELDS, _MOST_ITEMS = 8, 6
_WITH_OWN_ITEM = (DoubtReason.MAXIMUM_ASSUMED, DoubtReason.NO_TEMPLATE, DoubtReason.GROUPS_NOT_LISTED)


def assumptions(scenario: Scenario, gate: Gate, *, revision: int | None = None, leads: bool = False) -> Element | None:
    """Without a `revision` it has no fields, as in the report. `leads` adds buttons that go to the controls."""
    items = list(_Items(scenario, gate, revision, leads=leads))
    if not items:
        return None
    first, rest = items[:_MOST_ITEMS], items[_MOST_ITEMS:]
    more = folded(f"{len(rest):,} more", h("ul", rest), opened=revision is None) if rest else None
    add = None if revision is None else upload("Add files…", "upload", look="small")
    heading = h(".heading", h("h3", "What we had to assume"), add)
    return h("section.assumptions", heading, h("ul", first), more, aria_label="What we had to assume")


def public_prices_button(scenario: Scenario, look: str = "") -> Element | None:
    about = "Downloads skypilot-org/skypilot-catalog from GitHub, and keeps it for a week"
    return (
        button("Fetch public prices", "public", look=look, title=about) if public_cloud(scenario.read.cluster) else None
    )


class _Items:
    def __init__(self, scenario: Scenario, gate: Gate, revision: int | None, *, leads: bool) -> None:
        self._scenario, self._run, self._revision, self._leads = scenario, gate.run, revision, leads
        self._told = {*gate.warnings, *(each.message for each in gate.obstacles)}
        self._names = catalog.groups(scenario.snapshot)

    def __iter__(self) -> Iterator[Element]:
        scenario, run = self._scenario, self._run
        cluster = scenario.snapshot.cluster
        yield from (h("li", warning) for warning in scenario.manifest_warnings if warning not in self._told)
        if missing := [f"{kind.lower()}s" for kind in ("Node", "Pod") if kind not in cluster.kinds]:
            yield self._item(f"The files have no {listed(missing)}.", "Add the rest of the dump.")
        if fields := self._fields("max_size", "maximum", "Maximum of"):
            yield self._item("No group reaches its maximum size.", self._decides(DoubtReason.MAXIMUM_ASSUMED), fields)
        if unknown := sorted(catalog.shapeless(scenario.snapshot) & self._autoscaled()):
            ways = (self._lead(f"Describe {self._names[group]}", group) for group in unknown[:_MOST_FIELDS])
            names = node_groups(self._names[group] for group in unknown)
            yield self._item(f"The nodes of {names} are unknown.", self._decides(DoubtReason.NO_TEMPLATE), ways)
        if not cluster.groups_listed:
            decides = self._decides(DoubtReason.GROUPS_NOT_LISTED) or "A dump does not show such a group."
            yield self._item("No group is at zero nodes.", decides, self._lead("Add a group"))
        doubts = run.pods.drop_nulls("doubt").filter(~pl.col("doubt_reason").is_in(_WITH_OWN_ITEM))
        by_doubt = doubts.group_by("doubt").agg(pl.len(), pl.col("workload").unique().sort()).sort("doubt")
        for doubt, pods, workloads in by_doubt.rows():
            yield self._item(f"Cannot tell about {count(pods, 'pod')} of {listed(workloads, 3)}.", doubt)
        if scenario.settings.assumed:
            field = self._entry("The autoscaler's flags", "flags", placeholder="paste its flags", look="long")
            yield self._item("Flags that you do not set have their defaults.", field)
        if fields := self._fields("price_per_hour", "price", "Hourly price of"):
            public = None if scenario.origin.catalog else public_prices_button(scenario, "small")
            yield self._item("No cost is shown without prices.", public, "For one node an hour:", fields)
        yield from (h("li", warning) for warning in run.warnings)

    def _autoscaled(self) -> set[str]:
        return {group.id for group in self._scenario.snapshot.cluster.groups if group.autoscaled}

    @staticmethod
    def _item(title: str, *rest: Child) -> Element:
        return h("li", h("strong", title), [(" ", each) for each in rest if each])

    def _decides(self, reason: DoubtReason) -> str | None:
        pods = self._run.pods.filter(doubt_reason=reason).height
        return f"This decides {count(pods, 'pod')}." if pods else None

    def _lead(self, label: str, *group: str) -> Element | None:
        return button(label, "go", "Controls", *(group or [None]), look="small") if self._leads else None

    def _entry(self, label: str, *call: str, value: str = "", placeholder: str = "", look: str = "") -> Element | None:
        if self._revision is None:
            return None
        return entry(label, *call, value=value, revision=self._revision, placeholder=placeholder, look=look)

    def _fields(self, field: str, handler: str, label: str) -> Child:
        """A field stays after it is filled in, until all are, so that Tab goes on to the next one."""
        scenario, autoscaled = self._scenario, self._autoscaled()
        groups = [each for each in self._names if each in autoscaled]
        values = {each: known_value(scenario.snapshot, each, field) for each in groups}
        if not (unknown := [each for each in groups if values[each] is None]):
            return None
        if self._revision is None:
            return f"Unknown for {node_groups(self._names[each] for each in unknown)}."
        shown = [each for each in groups if known_value(scenario.read, each, field) is None]
        rest = None
        if len(shown) > _MOST_FIELDS:
            shown = sorted(unknown, key=lambda each: each not in self._run.add)[:_MOST_FIELDS]
            rest = hint(f"and {len(unknown) - len(shown):,} more") if len(unknown) > len(shown) else None
        labelled = (
            h("label", name, self._entry(f"{label} {name}", handler, each, value=text, placeholder="?"))
            for each in shown
            for name, text in [(self._names[each], "" if values[each] is None else f"{values[each]:.10g}")]
        )
        return h(".row.entries", labelled, rest)
