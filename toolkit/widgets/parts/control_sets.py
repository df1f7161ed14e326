"""The four sets of controls. Each field shows the scenario, and a change of it makes a new one."""

from functools import partial

import yaml

from toolkit.analysis.compare.priorities import exact_pattern
from toolkit.errors import InputError
from toolkit.model.autoscaler.setting_values import EXPANDERS, stage_name, stages_of
from toolkit.model.autoscaler.settings import FLAGS, Settings
from toolkit.model.autoscaler.versions import BEHAVIOURS
from toolkit.sources.autoscaler.priorities import _patterns
from toolkit.sources.files.yaml_text import parse_yaml
from toolkit.widgets import catalog, what_ifs
from toolkit.widgets.fields import Field, choice, lines, switch, text, whole_number
from toolkit.widgets.markup import button, h, hint, note, tag
from toolkit.widgets.part import Part, box, reveal
from toolkit.widgets.parts.group_controls import Groups as Groups
from toolkit.widgets.scenario import Scenario

_OFFERED = tuple(name for name in EXPANDERS if name != "grpc")
_MEANINGS = {
    "random": "Picks any group that fits, at random.",
    "most-pods": "The group that takes the most pods.",
    "least-waste": "The group that leaves the least cpu and memory unused.",
    "least-nodes": "The group that needs the fewest nodes.",
    "price": "The best value for money, favouring a size that suits the cluster.",
    "priority": "The highest number whose pattern matches a group's id.",
}


def _number(value: int | None) -> str:
    return "" if value is None else str(value)


def _table_in(typed: str) -> str:
    """People paste the whole ConfigMap, or its data, as well as the table."""
    found = next(parse_yaml(typed, as_text=True), None)
    for key in ("data", "priorities"):
        found = found.get(key, found) if isinstance(found, dict) else None
    return found if isinstance(found, str) else typed


class Autoscaler:
    def __init__(self, part: Part) -> None:
        self._state, self._title, self._meaning = part._state, part._panel(), part._panel(fill=self._fill)
        labels = ["Expander", *["If tied, then"] * (len(EXPANDERS) - 1)]
        self._chain = [part._field(choice, label, partial(self._set_stage, n)) for n, label in enumerate(labels)]
        example = "20:\n  - .*spot.*\n10:\n  - .*"
        self._table = part._field(lines, "Priority table", self._set_table, rows=6, placeholder=example)
        self._version = part._field(choice, "Version", lambda value: self._state.set(version=value))
        self._balance = part._field(
            switch, "Balance similar groups", lambda on: self._state.set(balance_similar_node_groups=on)
        )
        rest, self.fields = box("pair.narrow", self._version, self._balance), list[Field]()
        self.widget = box("set", self._title, box("chain", *self._chain), self._meaning, self._table, rest)

    def _set_stage(self, position: int, name: str) -> None:
        old = stages_of(self._state.scenario.settings.expander)
        later = [] if name == "random" else [stage for stage in old[position + 1 :] if stage != name]
        chosen = next((stage for stage in old if stage_name(stage) == name), name)
        self._state.set(expander=[*old[:position], *([chosen] if name else []), *later])

    def _set_table(self, typed: str) -> None:
        try:
            table = _patterns({"priorities": _table_in(typed)}) if typed.strip() else None
        except InputError as error:
            raise InputError(f"That is no priority table: {error}") from None
        self._state.set(priorities=table)

    def _fill(self) -> None:
        groups = [group for group in self._state.scenario.snapshot.cluster.groups if group.autoscaled]
        groups.sort(key=lambda group: (group.price_per_hour is not None, -(group.price_per_hour or 0)))
        self._state.set(priorities={10 * rank: [exact_pattern(each.id)] for rank, each in enumerate(groups, 1)})

    def draw(self, scenario: Scenario) -> None:
        settings, cluster = scenario.settings, scenario.snapshot.cluster
        chain = [stage_name(stage) for stage in stages_of(settings.expander)]
        for position, field in enumerate(self._chain):
            shown = position < len(chain) or (position == len(chain) and "random" not in chain)
            field.hide(not shown)
            if shown:
                own = chain[position : position + 1]
                names = [name for name in dict.fromkeys([*_OFFERED, *own]) if name not in chain[:position]]
                options = [*([("random", "")] if position else []), *((name, name) for name in names)]
                field.show(own[0] if own else "", options=options)
        table = settings.priorities
        if table is None:
            table = cluster.priorities.patterns if cluster.priorities else {}
        ranks = {rank: list(table[rank]) for rank in sorted(table, reverse=True)}
        self._table.show(self._named(yaml.safe_dump(ranks, sort_keys=False), scenario) if ranks else "")
        self._table.hide("priority" not in chain)
        start = "priority" in chain and not ranks and cluster.groups
        fill = button("Start a table, cheapest node first", "fill", look="link") if start else None
        self._meaning.show(hint(_MEANINGS.get(chain[0], "Your own.")), fill)
        self._version.show(settings.version, options=sorted({*BEHAVIOURS, settings.version}))
        self._balance.show(settings.balance_similar_node_groups)
        why = "The cluster does not show its autoscaler's flags. Paste them under Source."
        self._title.show(h("h3", "Autoscaler", h("span", tag("assumed"), title=why) if settings.assumed else None))

    @staticmethod
    def _named(table: str, scenario: Scenario) -> str:
        """Patterns match ids, which on most clouds say nothing to a reader."""
        names = {key: name for key, name in catalog.groups(scenario.snapshot).items() if key != name}
        rows = [(row, names.get(row.replace("\\", "").removeprefix("- ").strip("^$"))) for row in table.splitlines()]
        return "".join(f"# {' '.join(name.split())}\n{row}\n" if name else f"{row}\n" for row, name in rows)


class Limits:
    def __init__(self, part: Part) -> None:
        self._state, self._title, self._now = part._state, part._panel(), part._panel()
        self._nodes = part._field(text, "Nodes", self._set_nodes, placeholder="no limit")
        self._cores = part._field(text, "Cores", partial(self._set_range, "cores_total"), placeholder="no limit")
        self._memory = part._field(text, "GiB", partial(self._set_range, "memory_total"), placeholder="no limit")
        self._gpus = part._field(text, "GPUs, as type:min:max", self._set_gpus, placeholder="no limit")
        self._title.show(h("h3", "Cluster limits"))
        self.fields = [self._nodes, self._cores, self._memory, self._gpus]
        self.widget = box(
            "set", self._title, box("triple", self._nodes, self._cores, self._memory), self._now, self._gpus
        )

    def _set_nodes(self, typed: str) -> None:
        self._state.set(max_nodes_total=whole_number(typed, "The limit on nodes"))

    def _set_range(self, name: str, typed: str) -> None:
        """An empty field is no limit. 0 is not: from 1.35 it allows nothing."""
        most = whole_number(typed, f"The limit on {name.removesuffix('_total')}")
        least = getattr(self._state.scenario.settings, name)[0]
        self._state.set(**{name: None if most is None else (min(least, max(most, 0)), most)})

    def _set_gpus(self, typed: str) -> None:
        self._state.set(gpu_total=[each.strip() for each in typed.split(",") if each.strip()] or None)

    def draw(self, scenario: Scenario) -> None:
        settings, defaults = scenario.settings, Settings()
        self._nodes.show(_number(settings.max_nodes_total or None))
        for field, name in ((self._cores, "cores_total"), (self._memory, "memory_total")):
            most = getattr(settings, name)[1]
            field.show("" if most == getattr(defaults, name)[1] else str(most))
        self._gpus.show(", ".join(FLAGS["gpu_total"].kind.write(settings.gpu_total)))
        self._gpus.hide(not settings.gpu_total and not catalog.has_gpus(scenario.read))
        self._now.show(h(".triple", (hint(f"has {amount:,}") for amount in catalog.in_use(scenario.read))))


class Demand:
    def __init__(self, part: Part) -> None:
        state = self._state = part._state
        title, self._warnings = part._panel(), part._panel()
        title.show(h("h3", "What if"))
        self._workload = part._field(choice, "Workload", lambda _: self._replicas.settle())
        self._replicas = part._field(text, "Replicas", self._set_replicas)
        self._zone = part._field(choice, "Lost zone", lambda zone: state.switch(zone, what_ifs.lost_zone(zone)))
        self._hpas = part._field(
            switch, "Every HPA at its maximum", lambda on: state.switch(on, what_ifs.hpas_at_max())
        )
        self._manifest = part._field(
            lines,
            "Extra manifest",
            state.set_manifest,
            rows=1,
            placeholder="Paste YAML, then leave the field",
        )
        self._scale, self.fields = box("pair.wide", self._workload, self._replicas), [self._replicas]
        rest = box("pair.narrow", self._zone, self._hpas), self._manifest, self._warnings
        self.widget = box("set", title, self._scale, *rest)

    def _set_replicas(self, typed: str) -> None:
        count = whole_number(typed, "Replicas")
        self._state.switch(count is not None, what_ifs.replicas(self._workload.value, count or 0))

    def draw(self, scenario: Scenario) -> None:
        # A workload that was scaled to zero stays in the list, and the order does not change.
        earlier = (scenario.read, *(step.after for step in scenario.steps))
        known = {name: each._replace(replicas=0) for old in earlier for name, each in catalog.workloads(old).items()}
        known |= catalog.workloads(scenario.snapshot)
        chosen = self._workload.value if self._workload.value in known else next(iter(known), None)
        self._workload.show(chosen, options=[(each.label, name) for name, each in known.items()])
        self._replicas.show(str(known[chosen].replicas) if chosen else "")
        reveal(self._scale, bool(known))
        zones = catalog.zones(scenario.read)
        options = [("none", ""), *((zone, zone) for zone in zones)]
        self._zone.show(scenario.value("zone", ""), options=options, disabled=not zones)
        self._hpas.show(scenario.value("hpas", False))
        self._hpas.hide(not scenario.snapshot.cluster.hpas)
        self._manifest.show(scenario.value("manifest", ""), rows=5 if scenario.step("manifest") else 1)
        self._warnings.show(map(note, scenario.manifest_warnings))
