"""What a cluster's nodes cost, and how much of that no pod requests."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from toolkit.common.duration import HOURS_PER_MONTH
from toolkit.common.json_keys import json_fields
from toolkit.model.cluster import Cluster
from toolkit.model.nodes import NodeGroup
from toolkit.model.prices import new_node_price, running_prices

AMOUNTS = ("cpu_milli", "memory_bytes", "gpus")


@dataclass(frozen=True, kw_only=True)
class Bill:
    """Of the nodes that have a price. Disks, traffic and the control plane are not in it."""

    per_hour: float
    per_month: float
    spot_per_month: float
    on_demand_per_month: float
    unrequested_share: float
    """Of the cost. A node's used share is the mean of its cpu's and its memory's; on a GPU node, its GPUs'."""
    nodes: int
    unpriced_nodes: int
    currency: str | None

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self)


class Growth(NamedTuple):
    """In one group. The amounts are of `AMOUNTS`."""

    group: str
    nodes: int = 0
    allocatable: Any = 0
    requested: Any = 0


def bill_of(
    cluster: Cluster,
    nodes: pl.DataFrame,
    growth: Iterable[Growth] = (),
    *,
    groups: Iterable[NodeGroup] = (),
    without: Collection[str] = (),
) -> Bill | None:
    """`nodes` is the cluster's `node_frame`, and `groups` are those that grow. None if no node has a price.

    The pods of the nodes that it is `without` are taken to stay in their groups.
    """
    running, new = running_prices(cluster), {group.id: new_node_price(cluster.catalog, group) for group in groups}
    counts = Counter(
        (node.group or node.name, running[node.name]) for node in cluster.nodes if node.name not in without
    )
    stays = ~pl.col("name").is_in(list(without))
    sums = nodes.group_by(key=pl.coalesce("node_group", "name")).agg(
        *(pl.col(f"allocatable_{name}").filter(stays).cast(pl.Float64).sum() for name in AMOUNTS),
        *(pl.col(f"requested_{name}").cast(pl.Float64).sum() for name in AMOUNTS),
    )
    amounts = defaultdict[str, Any](lambda: np.zeros((2, len(AMOUNTS))))
    for each in (*(Growth(key, 0, row[:3], row[3:]) for key, *row in sums.rows()), *growth):
        counts[each.group, new.get(each.group)] += each.nodes
        amounts[each.group][0] += each.allocatable
        amounts[each.group][1] += each.requested
    priced = [(key, price, number) for (key, price), number in counts.items() if price and number]
    if not (total := sum(price.whole * number for _, price, number in priced)):
        return None
    on_spot = sum(price.on_spot * number for _, price, number in priced)
    used = sum(price.whole * number * _used_share(*amounts[key]) for key, price, number in priced)
    return Bill(
        per_hour=round(total, 6),
        per_month=round(total * HOURS_PER_MONTH, 2),
        spot_per_month=round(on_spot * HOURS_PER_MONTH, 2),
        on_demand_per_month=round((total - on_spot) * HOURS_PER_MONTH, 2),
        unrequested_share=round(1 - used / total, 4),
        nodes=counts.total(),
        unpriced_nodes=counts.total() - sum(number for _, _, number in priced),
        currency=cluster.currency,
    )


def _used_share(allocatable: Any, requested: Any) -> float:
    shares = np.clip(requested / np.maximum(allocatable, 1), 0, 1)
    return float(shares[2] if allocatable[2] > 0 else shares[:2].mean())
