"""What one node costs. Every figure about running nodes takes its prices from here."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from toolkit.model.catalog import Catalog
from toolkit.model.cluster import Cluster
from toolkit.model.nodes import Node, NodeGroup


class Price(NamedTuple):
    """By the hour."""

    whole: float
    on_spot: float
    """A part of it, where only the share of a group's spot nodes is known."""


def catalog_price(catalog: Catalog, node: Node, spot_share: float, types: Sequence[str] = ()) -> Price | None:
    """The cloud spreads spot orders over a group's `types`, and takes the first for on-demand ones."""
    names = types or (node.machine_type or "",)
    spot = [price for name in names if (price := catalog.price_of(node, spot=True, machine_type=name)) is not None]
    on_demand = catalog.price_of(node, spot=False, machine_type=names[0])
    if (spot_share > 0 and not spot) or (spot_share < 1 and on_demand is None):
        return None
    on_spot = spot_share * fmean(spot or [0])
    return Price(round(on_spot + (1 - spot_share) * (on_demand or 0), 9), on_spot)


def new_node_price(catalog: Catalog, group: NodeGroup) -> Price | None:
    if group.price_per_hour is None:
        return None
    share = group.new_spot_share
    if 0 < share < 1 and _is_by_type(catalog, group):
        listed = catalog_price(catalog, Node(name=""), share, group.machine_types)
        share = listed.on_spot / listed.whole if listed and listed.whole else share
    return Price(group.price_per_hour, group.price_per_hour * share)


def priced_as(catalog: Catalog, group: NodeGroup, node: Node) -> NodeGroup:
    """Where nothing names a group's types, a new node has the price of the `node` whose size it has."""
    if group.machine_types or not (node.machine_type and _is_by_type(catalog, group)):
        return group
    price = catalog_price(catalog, node, group.new_spot_share)
    hourly = round(price.whole, 6) if price else group.price_per_hour
    return group if hourly == group.price_per_hour else replace(group, price_per_hour=hourly)


def running_prices(cluster: Cluster) -> dict[str, Price | None]:
    """By node name. A node is priced by its own type and spot label, unless its group was given one price."""
    groups, sizes = {group.id: group for group in cluster.groups}, Counter(node.group for node in cluster.nodes)
    labelled = {node.group for node in cluster.nodes if node.spot}
    catalog = cluster.catalog

    def price(node: Node) -> Price | None:
        group, share = groups.get(node.group or ""), float(node.spot)
        # Where some of a group's nodes are labelled as spot, the others are not spot.
        if group and group.id not in labelled and not node.on_demand:
            share = group.spot_share(sizes[group.id])
        if group and group.price_per_hour is not None and not (node.machine_type and _is_by_type(catalog, group)):
            return Price(group.price_per_hour, group.price_per_hour * share)
        return catalog_price(catalog, node, share) if catalog.source or catalog.typed else None

    return {node.name: price(node) for node in cluster.nodes}


def hourly_prices(cluster: Cluster) -> dict[str, float | None]:
    """The `running_prices`, without their spot parts."""
    return {name: price.whole if price else None for name, price in running_prices(cluster).items()}


def _is_by_type(catalog: Catalog, group: NodeGroup) -> bool:
    source = group.price_source
    return bool(source and (source.by_type or (catalog.source and source.name == catalog.source.name)))
