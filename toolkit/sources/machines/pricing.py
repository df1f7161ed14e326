"""Gives node groups the prices of a catalogue."""

import dataclasses

from msgspec.structs import replace

from toolkit.common.text import node_groups
from toolkit.model.catalog import Catalog
from toolkit.model.cluster import Cluster, sample_nodes
from toolkit.model.nodes import Node, NodeGroup, PriceSource
from toolkit.model.prices import catalog_price

TYPED_PRICE = PriceSource(name="typed")
TYPED_BY_TYPE = PriceSource(name="typed", by_type=True)


def with_catalog_price(group: NodeGroup, node: Node, catalog: Catalog) -> NodeGroup:
    """A price that the group already has stays. `node` is a model of its nodes."""
    if group.price_per_hour is not None:
        return group
    if not (price := catalog_price(catalog, node, group.new_spot_share, group.machine_types)):
        return group
    source = catalog.source and replace(catalog.source, discount=0.0 if group.spot else catalog.source.discount)
    is_typed = (group.machine_types or (node.machine_type,))[0] in catalog.typed
    return replace(group, price_per_hour=round(price.whole, 6), price_source=TYPED_BY_TYPE if is_typed else source)


def with_catalog_prices(cluster: Cluster, warnings: list[str]) -> Cluster:
    if not (source := cluster.catalog.source):
        return cluster
    samples = sample_nodes(cluster)
    nodes = {
        group.id: samples.get(group.id) or (group.template and (group.template.real or group.template.node))
        for group in cluster.groups
    }
    groups = tuple(
        with_catalog_price(group, nodes[group.id] or Node(name=""), cluster.catalog) for group in cluster.groups
    )
    if unpriced := [g.name + " (spot)" * bool(g.new_spot_share) for g in groups if g.price_per_hour is None]:
        warnings.append(f"{source.name} has no price for the machines of {node_groups(unpriced)}.")
    return dataclasses.replace(cluster, groups=groups)
