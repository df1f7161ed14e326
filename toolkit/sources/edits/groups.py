"""Changes to a node group, and new groups."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from typing import Any

from msgspec.structs import replace

from toolkit.common.duration import format_duration
from toolkit.common.text import listed
from toolkit.errors import InputError
from toolkit.model.autoscaler.setting_values import DURATION
from toolkit.model.cluster import Cluster
from toolkit.model.edits import EditKind
from toolkit.model.names import find_groups, group_hint, matching_groups
from toolkit.model.nodes import Node, NodeGroup, Template
from toolkit.model.prices import hourly_prices
from toolkit.model.quantity import to_readable
from toolkit.model.selectors import ZONE
from toolkit.sources.edits.node_pods import current_templates
from toolkit.sources.edits.result import EditResult, changed, most_serious, price, switch, whole_number
from toolkit.sources.edits.templates import Taints, edited_template
from toolkit.sources.files.errors import reading
from toolkit.sources.files.limits import MAX_GROUP_SIZE
from toolkit.sources.machines.pricing import TYPED_PRICE, with_catalog_price
from toolkit.sources.machines.sizing import is_same_size
from toolkit.sources.node_groups.file import read_zones
from toolkit.sources.node_groups.merge import new_group

# A label with one of these words in its key names the pool, so a copy of a group gets a value of its own.
_POOL_WORDS = ("pool", "group")

_SIZES = {"min_size": "minimum", "max_size": "maximum", "target_size": "target"}


@dataclass(frozen=True, kw_only=True)
class GroupChange:
    """None leaves a field as it is."""

    min_size: int | None = None
    max_size: int | None = None
    target_size: int | None = None
    price_per_hour: float | None = None
    out_of_stock: bool | None = None
    resize_error: str | None = None
    zero_or_max: bool | None = None
    autoscaled: bool | None = None
    template: Mapping[str, Any] | None = None
    labels: Mapping[str, str | None] | None = None
    taints: Taints | None = None
    like: str | None = None
    zones: str | list[str] | None = None
    boot_time: str | float | None = None
    spot: bool | None = None

    @property
    def stated(self) -> dict[str, Any]:
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name)) is not None}

    @property
    def shown(self) -> dict[str, Any]:
        """For the record of the edit, which is saved. A copied Node's annotations may hold secrets."""
        if not self.template or not isinstance(metadata := self.template.get("metadata"), Mapping):
            return self.stated
        return self.stated | {"template": {**self.template, "metadata": {"labels": metadata.get("labels") or {}}}}

    @property
    def names_a_zone(self) -> bool:
        template = self.template or {}
        labels = (self.labels, template.get("labels"))
        return bool(template.get("zone")) or any(isinstance(each, Mapping) and each.get(ZONE) for each in labels)

    @property
    def reshapes(self) -> bool:
        return bool(self.stated.keys() & {"template", "labels", "taints", "like"})


def with_node_group(cluster: Cluster, name: str, change: GroupChange, added: Collection[str]) -> EditResult:
    """`added` has the groups that earlier edits added. A pool's name stands for each of its groups."""
    if not name.strip():
        raise InputError(f"Name a node group by its id or its pool's name, not {name!r}.")
    found = matching_groups(cluster, name)
    if not found and change.template is None and change.like is None:
        raise InputError(
            f"There is no node group {name!r}.{group_hint(cluster, name)} To add it, give template or like."
        )
    if not change.stated:
        raise InputError(f"Say what to change about {name!r}, as in max_size=20.")
    model = None if change.like is None else find_groups(cluster, change.like)[0]
    olds = found or [_new_group(name, model)]
    templates = current_templates(cluster, [*found, *([model] if model else [])]) if change.reshapes else {}
    news, kinds, warnings = {}, [], []
    for old in olds:
        with reading(f"Node group {old.name}"):
            new = _with_values(old, change)
            if change.zones is None and change.names_a_zone:
                new = replace(new, zones=())
            if change.reshapes:
                new = _with_template(cluster, new, change, model, templates)
            if (new.spot, new.spot_mix) != (old.spot, old.spot_mix) and change.price_per_hour is None:
                template = new.template if change.reshapes else current_templates(cluster, [old])[old.id]
                new = replace(new, price_per_hour=None, price_source=None)
                new = with_catalog_price(new, template.node, cluster.catalog) if template else new
            zones = new.zones or ([new.template.node.zone] if new.template and change.reshapes else [])
            if zones and set(zones) <= set(cluster.lost_zones) and change.out_of_stock is None:
                new = replace(new, out_of_stock=True)
        news[old.id] = new
        kinds += _kinds(old, new, known=_is_known(templates.get(old.id)))
        if old.price_per_hour is not None and new.price_per_hour is None:
            what = "has a new machine size" if new.spot == old.spot else f"is {'now' if new.spot else 'no longer'} spot"
            warnings.append(f"The group {new.name} {what}, so its price is unknown. Give price_per_hour.")
        elif change.price_per_hour is None and _reprices_running_nodes(cluster, old, new):
            warnings.append(f"The running nodes of {new.name} stay as they are, but are counted at its new price.")
    groups = {group.id: group for group in cluster.groups} | news
    kind = "new group" if not found or all(id in added for id in news) else most_serious(kinds)
    what = _described(olds[0], news[olds[0].id], change, model)
    description = f"{'Node' if found else 'New node'} group {olds[0].name}: {what}"
    cluster = changed(cluster, groups=tuple(groups[id] for id in sorted(groups)))
    return EditResult(cluster, description, kind, tuple(news), tuple(warnings))


def _reprices_running_nodes(cluster: Cluster, old: NodeGroup, new: NodeGroup) -> bool:
    if old.price_per_hour in (None, new.price_per_hour):
        return False
    groups = tuple(new if group.id == old.id else group for group in cluster.groups)
    return hourly_prices(cluster) != hourly_prices(changed(cluster, groups=groups))


def _new_group(name: str, model: NodeGroup | None) -> NodeGroup:
    group = replace(new_group(name), name=name)
    if model is None or not model.autoscaled:
        return group
    shared = ("max_size", "max_assumed", "zero_or_max", "zones", "boot_seconds", "options", "spot", "spot_mix")
    return replace(group, **{name: getattr(model, name) for name in shared})


def _with_values(group: NodeGroup, change: GroupChange) -> NodeGroup:
    values: dict[str, Any] = {}
    for name, value in change.stated.items():
        if name.endswith("_size"):
            values[name] = whole_number(value, f"the {_SIZES[name]}", MAX_GROUP_SIZE)
        elif name == "price_per_hour":
            values |= {name: price(value, "the value"), "price_source": TYPED_PRICE}
        elif name in ("out_of_stock", "zero_or_max", "autoscaled", "spot"):
            values[name] = switch(value, name)
        elif name == "resize_error":
            values[name] = str(value or "")
        elif name == "zones":
            with reading(name):
                values[name] = read_zones(value)
        elif name == "boot_time":
            with reading(name):
                values["boot_seconds"] = DURATION.read(value).total_seconds()
    if "max_size" in values:
        values = {"max_assumed": False, "autoscaled": True} | values
    elif group.max_assumed:
        values["max_size"] = max(group.max_size, values.get("min_size", 0))
    if "spot" in values:
        values["spot_mix"] = None
    if values.get("out_of_stock") is False:
        values["backoff"] = None
    new = replace(group, **values)
    if new.min_size > new.max_size:
        raise InputError(f"the minimum {new.min_size} is above the maximum {new.max_size}. Change both.")
    return new


def _with_template(
    cluster: Cluster,
    group: NodeGroup,
    change: GroupChange,
    model: NodeGroup | None,
    templates: Mapping[str, Template | None],
) -> NodeGroup:
    base, priced = templates.get((model or group).id), model or group
    if model:
        if base is None:
            raise InputError(f"it cannot be like {model.name}, whose nodes are unknown. Give a template.")
        names = {model.id: group.id, model.name: group.name}
        pool_labels = {
            key: names[value]
            for key, value in base.node.labels.items()
            if value in names and (key in model.node_selector or any(word in key for word in _POOL_WORDS))
        }
        base = edited_template(cluster, group, base, None, pool_labels | group.node_selector, None)
    template = edited_template(cluster, group, base, change.template, change.labels, change.taints)
    group = replace(group, template=template)
    if base and base.node.machine_type != template.node.machine_type:
        group = replace(group, machine_types=())
    if change.price_per_hour is not None:
        return group
    if base and (model or _is_known(base)) and not _same_machine(base.node, template.node, change):
        priced = replace(priced, price_per_hour=None, price_source=None)
    group = replace(group, price_per_hour=priced.price_per_hour, price_source=priced.price_source)
    # A new size under the old type's label is not that type.
    is_named = base is None or "machineType" in (change.template or ())
    return with_catalog_price(group, template.node, cluster.catalog) if is_named else group


def _same_machine(old: Node, new: Node, change: GroupChange) -> bool:
    is_other_type = "machineType" in (change.template or ()) and old.machine_type not in (None, new.machine_type)
    return not is_other_type and is_same_size(old.capacity, new.capacity)


def _is_known(template: Template | None) -> bool:
    return template is not None and template.origin != "estimate"


def _machine(template: Template) -> dict[str, int]:
    return {
        name: amount for name, amount in template.node.capacity.items() if name in ("cpu", "memory") or "gpu" in name
    }


def _kinds(old: NodeGroup, new: NodeGroup, *, known: bool) -> list[EditKind]:
    def differs(*names: str) -> bool:
        return any(getattr(old, name) != getattr(new, name) for name in names)

    effects: list[tuple[bool, EditKind]] = [
        (differs("min_size", "autoscaled") or (differs("max_size") and not old.max_assumed), "limits"),
        (differs("max_assumed"), "knowledge"),
        (differs("template"), "fiction" if known else "knowledge"),
        (differs("target_size", "out_of_stock", "resize_error", "zero_or_max", "backoff"), "fiction"),
        (differs("zones"), "fiction" if old.zones else "knowledge"),
        (differs("boot_seconds"), "knowledge"),
    ]
    return [kind for happened, kind in effects if happened]


def _described(old: NodeGroup, new: NodeGroup, change: GroupChange, model: NodeGroup | None) -> str:
    parts = [f"like {model.name}"] if model else []
    for name, word in _SIZES.items():
        if name in change.stated:
            was = "" if name == "max_size" and old.max_assumed else f" (was {getattr(old, name)})"
            parts.append(f"{word} {getattr(new, name)}{was if getattr(old, name) != getattr(new, name) else ''}")
    if change.price_per_hour is not None:
        parts.append(f"{new.price_per_hour:g} an hour")
    for name, word in (("out_of_stock", "out of stock"), ("zero_or_max", "zero or max"), ("autoscaled", "autoscaled")):
        if name in change.stated or getattr(old, name) != getattr(new, name):
            parts.append(word if getattr(new, name) else f"not {word}")
    if change.spot is not None:
        parts.append("spot" if new.spot else "on-demand")
    if change.zones is not None:
        parts.append(f"zones {listed(new.zones)}" if new.zones else "the zones of its nodes")
    if change.boot_time is not None:
        parts.append(f"nodes boot in {format_duration(new.boot_seconds or 0)}")
    if change.resize_error is not None:
        parts.append(f"orders refused ({new.resize_error})" if new.resize_error else "orders accepted")
    if new.template and change.template is not None:
        sizes = _machine(new.template).items()
        parts.append("nodes of " + " and ".join(f"{to_readable(name, amount)} {name}" for name, amount in sizes))
    parts += [f"no label {k}" if value is None else f"label {k}={value}" for k, value in (change.labels or {}).items()]
    if new.template and change.taints is not None:
        parts.append(
            f"taints {' '.join(map(str, new.template.node.taints))}" if new.template.node.taints else "no taints"
        )
    return ", ".join(parts)
