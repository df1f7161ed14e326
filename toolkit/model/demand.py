"""How many pods each workload wants over time."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from toolkit.model.cluster import Cluster

MAX_SECONDS = 366 * 86_400
DEMAND_SCHEMA = pl.Schema(
    {
        "time": pl.Float64,  # seconds from the snapshot
        "workload": pl.String,
        # Either the replicas from then on, or more pods that each run for `duration` seconds.
        "replicas": pl.Int64,
        "pods": pl.Int64,
        "duration": pl.Float64,
    }
)


@dataclass(frozen=True)
class QuotaRoom:
    """What a ResourceQuota leaves for a demand's new pods. Amounts are by its entries."""

    key: str
    left: Mapping[str, int]
    charges: Mapping[str, Mapping[str, int]]
    """Of one pod, by workload."""
    refuses: frozenset[str]
    """The workloads whose pods lack a request or a limit that it needs."""


@dataclass(frozen=True, eq=False)
class Demand:
    """A demand, made ready for one cluster."""

    rows: pl.DataFrame
    """In the order of time, with each workload as `namespace/Kind/name`."""
    cluster: Cluster
    """With one more pod for each workload, which stands for its new pods."""
    patterns: Mapping[str, int]
    """That pod's row, by workload."""
    quotas: tuple[QuotaRoom, ...] = ()
    notes: tuple[str, ...] = ()
    """What reading the demand had to assume."""
