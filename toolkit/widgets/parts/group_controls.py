"""The controls of one node group at a time: its limits, price and stock, and the size of an unknown node."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from toolkit.common.text import count
from toolkit.errors import InputError
from toolkit.model.nodes import NodeGroup
from toolkit.widgets import catalog, what_ifs
from toolkit.widgets.fields import choice, price, switch, text, whole_number
from toolkit.widgets.markup import button, h, hint
from toolkit.widgets.part import Part, box, reveal
from toolkit.widgets.scenario import Scenario
from toolkit.widgets.state import State

_NODE_FIELDS = {
    "cpu": ("A node's cores", "unknown"),
    "memory": ("A node's GiB", "unknown"),
    "gpu": ("GPUs", "none"),
    "allocatable cpu": ("Allocatable cores", ""),
    "allocatable memory": ("Allocatable GiB", ""),
    "labels": ("Labels", "key=value, …"),
    "taints": ("Taints", "key=value:NoSchedule, …"),
}


def set_size(state: State, group: str, field: str, typed: str) -> None:
    size = whole_number(typed, "The minimum" if field == "min_size" else "The maximum")
    state.edit(state.scenario.with_sizes(group, **{field: size}), state.scenario.sizes_key(group))


def set_price(state: State, group: str, typed: str) -> None:
    value = price(typed)
    state.switch(value is not None, what_ifs.group_edit(group, "price_per_hour", value))


def _template(typed: Mapping[str, str]) -> dict[str, Any]:
    """A short template, as in the node-group file."""

    def amounts(prefix: str) -> dict[str, str]:
        found = {name: amount for name in ("cpu", "memory", "gpu") if (amount := typed.get(prefix + name))}
        return found | ({"memory": f"{found['memory']}Gi"} if found.get("memory", " ")[-1].isdigit() else {})

    labels, taints = (re.findall(r"[^\s,]+", typed.get(name, "")) for name in ("labels", "taints"))
    if wrong := [label for label in labels if "=" not in label]:
        raise InputError(f"Write a label as key=value, not {wrong[0]!r}.")
    rest = {"allocatable": amounts("allocatable "), "labels": dict(each.split("=", 1) for each in labels)}
    return amounts("") | {key: value for key, value in (rest | {"taints": taints}).items() if value}


class Groups:
    def __init__(self, part: Part) -> None:
        self._state, self._calls = part._state, 0
        self._title, self._about_node = part._panel(add=self.start_adding), part._panel(cancel=self._forget_draft)
        self._about_pool = part._panel()
        self._group = part._field(choice, "Group", self._choose)
        self._min = part._field(text, "Minimum", lambda typed: set_size(self._state, self._id, "min_size", typed))
        self._max = part._field(
            text, "Maximum", lambda typed: set_size(self._state, self._id, "max_size", typed), placeholder="unknown"
        )
        self._price = part._field(
            text, "Price/h", lambda typed: set_price(self._state, self._id, typed), placeholder="unknown"
        )
        self._stock = part._field(switch, "Out of stock", self._set_stock)
        self._name = part._field(text, "New group's name", partial(self._set_node, "name"))
        self._node = {
            key: part._field(text, label, partial(self._set_node, key), placeholder=placeholder)
            for key, (label, placeholder) in _NODE_FIELDS.items()
        }
        node = list(self._node.values())
        self.fields = [self._min, self._max, self._price, self._name, *node]
        self._limits = box(
            "stack",
            box("pair", self._group, self._stock),
            box("triple", self._min, self._max, self._price),
            self._about_pool,
        )
        self._details = box("stack", box("pair", *node[3:5]), *node[5:])
        self._node_box = box("stack", self._name, box("triple", *node[:3]), self._about_node, self._details)
        self.widget = box("set", self._title, self._limits, self._node_box)
        self._wanted: str | None = None
        self._forget_draft()

    @property
    def _id(self) -> str:
        return str(self._group.value)

    def _forget_draft(self) -> None:
        """The draft is a node that lacks its cores or memory, and so is not yet part of the scenario."""
        self._draft: dict[str, str] = {}
        self._adding, self._drafted_at = False, self._state.revision

    def _choose(self, _: object = None) -> None:
        self._forget_draft()
        for field in self.fields:
            field.settle()

    def point_out(self, group: str) -> None:
        self._choose()
        self._wanted, self._calls = group, self._calls + 1

    def start_adding(self) -> None:
        self._choose()
        self._adding, self._calls = True, self._calls + 1

    def _set_stock(self, out: bool) -> None:
        self._state.what_if(what_ifs.group_edit(self._id, "out_of_stock", out))

    def _typed(self) -> dict[str, str]:
        return self._draft or ({} if self._adding else dict(self._state.scenario.value(("template", self._id), {})))

    def _set_node(self, key: str, value: str) -> None:
        typed, snapshot = self._typed() | {key: value.strip()}, self._state.scenario.snapshot
        group = typed.get("name", "") if self._adding else self._id
        if self._adding and any(group in each for each in catalog.groups(snapshot).items()):
            raise InputError(f"The cluster already has a node group {group}. Choose another name.")
        if group and typed.get("cpu") and typed.get("memory"):
            self._state.what_if(what_ifs.node_template(group, _template(typed), typed))
            self._wanted = group
            self._forget_draft()
        elif not self._adding and self._state.scenario.step(("template", group)):
            self._state.drop(("template", group))
        else:
            self._draft = typed

    def draw(self, scenario: Scenario) -> None:
        if self._drafted_at != self._state.revision:
            self._forget_draft()
        names = catalog.groups(scenario.snapshot)
        chosen = next((each for each in (self._wanted, self._group.value, *names) if each in names), None)
        self._wanted = None
        self._group.show(chosen, options=[(name, key) for key, name in names.items()])
        group = None if self._adding else what_ifs.group_of(scenario.snapshot, self._id)
        reveal(self._limits, group is not None)
        self._draw_node(scenario, group)
        size = None
        if group:
            self._min.show(str(group.min_size))
            self._max.show("" if group.max_assumed else str(group.max_size))
            self._price.show("" if group.price_per_hour is None else f"{group.price_per_hour:.10g}")
            self._stock.show(group.out_of_stock)
            zones = len(what_ifs.pool_of(scenario.snapshot, group.id))
            self._about_pool.show(hint(f"The limits apply in each of the pool's {zones} zones.") if zones > 1 else None)
            size = h("span.faint", count(group.target_size, "node") if group.autoscaled else "not autoscaled")
        add = None if self._adding else button("Add a group", "add", look="link")
        self._title.show(h("h3", "Node groups", size, add, data_reveal=self._calls or None))

    def _draw_node(self, scenario: Scenario, group: NodeGroup | None) -> None:
        typed, is_set = self._typed(), group is not None and scenario.step(("template", group.id)) is not None
        reveal(self._node_box, self._adding or is_set or self._id in catalog.shapeless(scenario.snapshot))
        reveal(self._details, is_set)
        self._name.hide(not self._adding)
        self._name.show(typed.get("name", ""))
        for key, field in self._node.items():
            field.show(typed.get(key, ""))
        if is_set and group and group.template:
            room = group.template.node.allocatable
            self._node["allocatable cpu"].widget.placeholder = f"{room['cpu'] / 1000:g} (estimate)"
            self._node["allocatable memory"].widget.placeholder = f"{room['memory'] / 2**30:.1f} (estimate)"
            self._about_node.show(map(hint, group.template.notes))
        elif self._adding:
            needs = "The group is added once it has a name, cores and GiB. "
            self._about_node.show(hint(needs, button("Cancel", "cancel", look="link")))
        else:
            self._about_node.show(hint("The group is skipped until you give both cores and GiB."))
