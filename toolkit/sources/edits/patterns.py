"""For a replay: the pod that each workload of a demand would make next."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl

from toolkit.errors import InputError
from toolkit.model.cluster import Cluster
from toolkit.model.demand import Demand, QuotaRoom
from toolkit.model.names import find_subject
from toolkit.model.pods import PodTable
from toolkit.model.quotas import POD_KEY, workload_of
from toolkit.sources.edits.draft import Draft
from toolkit.sources.edits.quotas import quotas_in_use
from toolkit.sources.edits.replicas import add_pods, blueprint_of, scalable
from toolkit.sources.edits.result import changed

_MARK = "pattern"


def demand_for(cluster: Cluster, rows: pl.DataFrame, notes: tuple[str, ...] = ()) -> Demand:
    """`rows` follow `DEMAND_SCHEMA` in the order of time, and name their workloads in any way that an edit takes."""
    subjects = {name: scalable(cluster, find_subject(cluster, name)) for name in rows["workload"].unique().sort()}
    draft = Draft(cluster)
    for subject in dict.fromkeys(subjects.values()):
        if not (blueprint := blueprint_of(draft, subject)):
            raise InputError(f"The snapshot has no pod of {subject} to copy. Add its manifest with with_manifests.")
        add_pods(draft, subject, blueprint, 1, scheduler_message=_MARK)
    with_patterns = draft.finish()
    workload = pl.concat_str("namespace", "workload_kind", "workload_name", separator="/")
    marked = with_patterns.pods.frame.with_row_index().filter(scheduler_message=_MARK).select(workload, "index")
    patterns, table = dict(marked.iter_rows()), with_patterns.pods
    table = replace(table, frame=table.frame.with_columns(pl.col("scheduler_message").replace(_MARK, None)))
    return Demand(
        rows=rows.with_columns(pl.col("workload").replace({name: str(each) for name, each in subjects.items()})),
        cluster=changed(with_patterns, pods=table, controllers=with_patterns.controllers | cluster.controllers),
        patterns=patterns,
        quotas=tuple(_quota_room(cluster, table, patterns)),
        notes=notes,
    )


def _quota_room(cluster: Cluster, table: PodTable, patterns: Mapping[str, int]) -> Iterator[QuotaRoom]:
    limited = {key.partition("/")[0] for key in cluster.admission.quotas}
    for namespace in sorted(limited & {name.partition("/")[0] for name in patterns}):
        keys = {n: table.frame.select(POD_KEY).row(row) for n, row in patterns.items() if n.startswith(f"{namespace}/")}
        pods = {name: (table.shapes[key[-1]], workload_of(cluster.workloads, *key[:-1])) for name, key in keys.items()}
        for quota in quotas_in_use(Draft(cluster), namespace):
            yield QuotaRoom(
                key=quota.key,
                left={entry: hard - quota.used[entry] for entry, hard in quota.hard.items()},
                charges={name: dict(quota.of_pod(*pod)) for name, pod in pods.items()},
                refuses=frozenset(name for name, pod in pods.items() if any(quota.unstated(*pod))),
            )
