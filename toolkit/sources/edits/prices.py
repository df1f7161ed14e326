"""Prices by machine type, and the machine types that autoprovisioning may use."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from toolkit.common.text import count, did_you_mean, listed
from toolkit.errors import InputError
from toolkit.model.catalog import Catalog, Machine
from toolkit.model.cluster import Cluster, sample_nodes
from toolkit.model.names import choices
from toolkit.model.nodes import MachineType, Node, NodeGroup
from toolkit.model.prices import catalog_price
from toolkit.sources.edits.node_pods import model_node
from toolkit.sources.edits.result import EditResult, changed, price
from toolkit.sources.files.errors import reading
from toolkit.sources.machines.pricing import TYPED_BY_TYPE
from toolkit.sources.machines.sizing import Sizer
from toolkit.sources.node_groups.file import parse_group_file
from toolkit.sources.node_groups.overrides import completed_types
from toolkit.sources.node_groups.templates import with_platform_pods

MachineTypes = Mapping[str, Mapping[str, Any]] | Iterable[MachineType]
_OWN_KEYS = {
    "price_per_hour": "pricePerHour",
    "pricePerHour": "pricePerHour",
    "max_size": "maxSize",
    "maxSize": "maxSize",
}


def with_prices(cluster: Cluster, prices: Mapping[str, float], currency: str | None, *, spot: bool) -> EditResult:
    if not prices:
        raise InputError('Give hourly prices by machine type, as in {"s-4vcpu-8gb": 0.071}.')
    if currency is not None and not currency.strip():
        raise InputError(f'currency must be a code such as "USD", not {currency!r}.')
    prices = {name: price(value, f"The price of {name}") for name, value in prices.items()}
    samples = sample_nodes(cluster)
    nodes = {group.id: model_node(group, samples.get(group.id)) for group in cluster.groups}
    types = {id: (node and node.machine_type) or "" for id, node in nodes.items()}
    running = {node.machine_type or "" for node in cluster.nodes}
    in_use = sorted({*types.values(), *running, *(each.name for each in cluster.machine_types)} - {""})
    if not prices.keys() & in_use:
        hint = did_you_mean(next(iter(prices)), in_use) or choices("The groups use", in_use)
        raise InputError(f"No group has the machine type {listed(map(str, prices))}.{hint}")

    # Prices in two currencies cannot be added up.
    converts = bool(currency and cluster.currency and currency.upper() != cluster.currency.upper())
    matching = [group for group in cluster.groups if types[group.id] in prices]
    catalog = _with_typed(cluster.catalog.without_prices() if converts else cluster.catalog, prices, spot=spot)
    mixed = {
        group.id: both.whole
        for group in matching
        if 0 < (share := group.new_spot_share) < 1
        and (both := catalog_price(catalog, nodes[group.id] or Node(name=""), share, group.machine_types))
    }
    priced = tuple(group.id for group in matching if group.spot == spot or group.id in mixed)

    def repriced(group: NodeGroup) -> NodeGroup:
        if group.id in priced:
            hourly = mixed.get(group.id, prices[types[group.id]])
            return replace(group, price_per_hour=hourly, price_source=TYPED_BY_TYPE)
        return replace(group, price_per_hour=None, price_source=None) if converts else group

    groups = tuple(map(repriced, cluster.groups))
    on_demand = {} if spot else prices
    machine_types = tuple(
        replace(each, price_per_hour=on_demand.get(each.name, None if converts else each.price_per_hour))
        for each in cluster.machine_types
    )
    unpriced = [
        f"{g.name} ({types[g.id] or 'type unknown'})" for g in groups if g.price_per_hour is None and g.autoscaled
    ]
    money = currency or cluster.currency
    warnings = []
    if unpriced:
        warnings.append(f"These groups have no price{f' in {money}' if converts else ''}: {listed(unpriced)}.")
    if not spot and (passed := [group.name for group in matching if group.spot]):
        warnings.append(
            f"On-demand prices do not apply to the spot groups {listed(passed)}. Give their prices with spot=True."
        )
    return EditResult(
        changed(
            cluster,
            groups=tuple(old if old == new else new for old, new in zip(cluster.groups, groups, strict=True)),
            machine_types=machine_types,
            currency=money,
            catalog=catalog,
            pod_pricing=None if converts else cluster.pod_pricing,
        ),
        f"{'Spot prices' if spot else 'Prices'} for {count(len(priced), 'group')}{f', in {money}' if money else ''}",
        "price",
        priced,
        tuple(warnings),
    )


def _with_typed(catalog: Catalog, prices: Mapping[str, float], *, spot: bool) -> Catalog:
    key, old = "spot_price_per_hour" if spot else "price_per_hour", catalog.typed
    new = {name: replace(old.get(name, Machine(name=name)), **{key: value}) for name, value in prices.items()}
    return replace(catalog, typed=old | new)


def with_machine_types(cluster: Cluster, machine_types: MachineTypes) -> EditResult:
    if isinstance(machine_types, Mapping):
        with reading("machine_types"):
            entries = [_entry(name, content) for name, content in machine_types.items()]
            read = parse_group_file({"machineTypes": entries}, "machine_types").cluster["machine_types"]
            read = completed_types(read, Sizer(cluster))
        given = [
            replace(each, template=with_platform_pods(replace(each.template, origin="edit"), cluster.platform))
            for each in read
        ]
    else:
        given = list(machine_types) if isinstance(machine_types, Iterable) else []
    if not given or not all(isinstance(each, MachineType) for each in given):
        raise InputError(
            'Give machine types by name, as in {"big": {"cpu": 16, "memory": "64Gi", "price_per_hour": 1}}.'
        )
    by_name = {each.name: each for each in (*cluster.machine_types, *given)}
    cluster = changed(cluster, machine_types=tuple(by_name[name] for name in sorted(by_name)))
    notes = tuple(f"Machine type {each.name}: {note}" for each in given for note in each.template.notes)
    return EditResult(cluster, f"Machine types: {listed(each.name for each in given)}", "knowledge", warnings=notes)


def _entry(name: str, content: Mapping[str, Any]) -> dict[str, Any]:
    """As the node-group file has it."""
    if not isinstance(content, Mapping):
        raise InputError(f'{name}: expected its size, as in {{"cpu": 16, "memory": "64Gi"}}.')
    template = {key: value for key, value in content.items() if key not in _OWN_KEYS}
    return {"name": name, "template": template} | {
        own: content[key] for key, own in _OWN_KEYS.items() if key in content
    }
