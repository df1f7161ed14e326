"""A cluster's nodes, pods and groups as the frames that users see."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import polars as pl

from toolkit.model.autoscaler.versions import BEHAVIOURS, NEWEST
from toolkit.model.cluster import Cluster, sample_nodes
from toolkit.model.nodes import Node
from toolkit.model.pods import OWNER, WORKLOAD
from toolkit.model.quantity import Resources
from toolkit.model.selectors import TO_BE_DELETED

_AMOUNTS = {"cpu_milli": pl.Int64, "memory_bytes": pl.Int64, "gpus": pl.Int64}
_LABELS = pl.Map(pl.String, pl.String)


def amounts_of(resources: Resources) -> tuple[int, int, int]:
    gpus = sum(resources.get(name, 0) for name in BEHAVIOURS[NEWEST].gpu_resources)
    return resources.get("cpu", 0), resources.get("memory", 0), gpus


def _time(column: str) -> pl.Expr:
    micros = (pl.col(column) * 1e6).cast(pl.Int64)
    return pl.when(pl.col(column) != 0).then(micros.cast(pl.Datetime("us", "UTC"))).alias(column)


def _labels(label_sets: Sequence[Mapping[str, str]]) -> pl.Series:
    """Through JSON, which polars reads many times as fast as Python's dicts."""
    pairs = [[{"key": key, "value": value} for key, value in labels.items()] for labels in label_sets]
    texts = pl.Series("labels", [msgspec.json.encode(each).decode() for each in pairs], pl.String)
    return texts.str.json_decode(pl.List(pl.Struct({"key": pl.String, "value": pl.String}))).cast(_LABELS)


def _frame(rows: list[tuple[Any, ...]], schema: dict[str, Any]) -> pl.DataFrame:
    return pl.DataFrame({name: [row[i] for row in rows] for i, name in enumerate(schema)}, schema=schema)


def pod_frame(cluster: Cluster) -> pl.DataFrame:
    pods = cluster.pods
    requests = [dict(s.pod_level_requests or s.resized_requests or s.requests) for s in pods.shapes]
    by_shape = _frame(
        [(*amounts_of(each), shape.priority) for each, shape in zip(requests, pods.shapes, strict=True)],
        {**_AMOUNTS, "priority": pl.Int64},
    )
    unmodelled = [bool(shape.unmodelled) for shape in pods.shapes]
    group_of = {node.name: node.group for node in cluster.nodes}
    return pods.frame.select(
        "namespace",
        "name",
        OWNER,
        WORKLOAD,
        "workload_kind",
        "node",
        pl.col("node").replace_strict(group_of, default=None, return_dtype=pl.String).alias("node_group"),
        *(column.gather(pods.frame["shape"]) for column in by_shape.get_columns()),
        "phase",
        "pending_reason",
        "scheduler_message",
        "daemon_set",
        "terminating",
        pl.Series("unmodelled", unmodelled, pl.Boolean).gather(pods.frame["shape"]),
        _time("created"),
        _labels(pods.label_sets).gather(pods.frame["label_set"]),
    )


def _state(node: Node) -> str:
    if node.terminating or any(taint.key == TO_BE_DELETED for taint in node.taints):
        return "draining"
    if not node.ready:
        return "not ready"
    return "cordoned" if node.cordoned else "ready"


def node_frame(cluster: Cluster, pods: pl.DataFrame) -> pl.DataFrame:
    """`pods` is the cluster's `pod_frame`."""
    pools = {group.id: group.name for group in cluster.groups}
    rows = [
        (
            *(node.name, node.group, pools.get(node.group or ""), node.machine_type, node.zone, _state(node)),
            *(node.ready, node.cordoned, *amounts_of(node.allocatable), node.allocatable.get("pods", 0)),
            *(node.managed_by, node.created, [str(taint) for taint in node.taints], node.labels),
        )
        for node in cluster.nodes
    ]
    schema: dict[str, Any] = dict.fromkeys(("name", "node_group", "pool", "machine_type", "zone", "state"), pl.String)
    schema |= {"ready": pl.Boolean, "cordoned": pl.Boolean}
    schema |= {f"allocatable_{name}": pl.Int64 for name in (*_AMOUNTS, "pods")}
    rest = {"managed_by": pl.String, "created": pl.Float64, "taints": pl.List(pl.String), "labels": _LABELS}
    used = pods.group_by("node").agg(pl.col(*_AMOUNTS).sum().name.prefix("requested_"), pods=pl.len().cast(pl.Int64))
    nodes = _frame(rows, schema | rest).join(used, left_on="name", right_on="node", how="left", maintain_order="left")
    return nodes.with_columns(_time("created")).select(*schema, pl.col(used.columns[1:]).fill_null(0), *rest)


def group_frame(cluster: Cluster) -> pl.DataFrame:
    counts = Counter(node.group for node in cluster.nodes)
    samples = sample_nodes(cluster)
    rows = []
    for group in cluster.groups:
        node, origin = samples.get(group.id), "running node" if group.id in samples else None
        if group.template and (node is None or not node.ready or group.template.pinned):
            node, origin = group.template.node, group.template.origin
        rows.append(
            (
                *(group.id, group.name, group.min_size, group.max_size, group.target_size, counts[group.id]),
                *((node.machine_type, node.zone, *amounts_of(node.capacity)) if node else [None] * 5),
                *(group.price_per_hour, origin, group.max_assumed, group.autoscaled, group.backoff is not None),
                *(group.out_of_stock, group.spot),
                *((source.name, source.date or None) if (source := group.price_source) else (None, None)),
            )
        )
    schema: dict[str, Any] = {"id": pl.String, "name": pl.String}
    schema |= dict.fromkeys(("min_size", "max_size", "target_size", "nodes"), pl.Int64)
    schema |= {"machine_type": pl.String, "zone": pl.String, **_AMOUNTS}
    schema |= {"price_per_hour": pl.Float64, "template_origin": pl.String}
    schema |= dict.fromkeys(("max_assumed", "autoscaled", "backed_off", "out_of_stock", "spot"), pl.Boolean)
    return _frame(rows, schema | dict.fromkeys(("price_source", "price_date"), pl.String))
