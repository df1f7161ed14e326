"""A snapshot at a glance."""

import polars as pl

from toolkit.common.blocks import Block, Heading, Note, Table, blocks_of
from toolkit.common.text import count, hourly
from toolkit.model.quantity import to_readable
from toolkit.render.bills import bill_sentence, price_sources
from toolkit.snapshot import Snapshot

_MOST_WARNINGS = 10


@blocks_of.register
def snapshot_blocks(snapshot: Snapshot) -> list[Block]:
    cluster, settings, warnings = snapshot.cluster, snapshot.settings, snapshot.warnings
    unbound = cluster.pods.frame["node"].null_count()
    expander = f", --expander={settings.expander}" if isinstance(settings.expander, str) else ""
    blocks: list[Block] = [
        Heading(
            f"{count(len(cluster.nodes), 'node')}, {count(len(cluster.groups), 'node group')} and "
            f"{count(len(cluster.pods), 'pod')}, {unbound:,} without a node"
        ),
        f"Cluster Autoscaler {settings.version}{expander}{' (assumed)' if settings.assumed else ''}",
    ]
    if cluster.groups:
        blocks.append(Table(_groups(snapshot)))
    if snapshot.bill:
        blocks.append(f"{bill_sentence(snapshot.bill)} {price_sources(cluster)}".strip())
    blocks += [f"What if: {edit.description}" for edit in snapshot.edits]
    blocks += map(Note, warnings[:_MOST_WARNINGS])
    if len(warnings) > _MOST_WARNINGS:
        blocks.append(f"{len(warnings) - _MOST_WARNINGS:,} more in .warnings")
    return blocks


def _groups(snapshot: Snapshot) -> pl.DataFrame:
    states = {
        "max_assumed": "maximum assumed",
        "backed_off": "backed off",
        "out_of_stock": "out of stock",
        "spot": "spot",
    }
    paused = {each.id for each in snapshot.cluster.groups if each.pool and each.pool.paused}
    rows = [
        {
            "group": group["name"],
            "machine type": group["machine_type"] or "",
            "zone": group["zone"] or "",
            "cpu": to_readable("cpu", group["cpu_milli"]) if group["cpu_milli"] else "",
            "memory": to_readable("memory", group["memory_bytes"]) if group["memory_bytes"] else "",
            "GPUs": str(group["gpus"] or ""),
            "nodes": group["nodes"],
            "min": group["min_size"],
            "target": group["target_size"],
            "max": group["max_size"],
            "price": "" if (price := group["price_per_hour"]) is None else hourly(price, snapshot.cluster.currency),
            "note": ", ".join(
                "suspended" if key == "out_of_stock" and group["id"] in paused else text
                for key, text in states.items()
                if group[key]
            )
            if group["autoscaled"]
            else "fixed size",
        }
        for group in snapshot.node_groups.sort("name", "id").iter_rows(named=True)
    ]
    frame = pl.DataFrame(rows)
    return frame.select(column for column in frame.get_columns() if column.dtype != pl.String or (column != "").any())
