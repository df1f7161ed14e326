"""Marks the new pods that a ResourceQuota refuses. They stay in the table, but get no node and trigger nothing."""

from collections import Counter, defaultdict

import polars as pl
from msgspec.structs import replace

from toolkit.common.text import count, listed
from toolkit.model.cluster import Cluster
from toolkit.model.pods import OVER_QUOTA
from toolkit.model.quotas import POD_KEY, Charge, Quota, amounts, times, workload_of
from toolkit.model.shape import ClaimRef
from toolkit.sources.edits.draft import Draft
from toolkit.sources.edits.result import EditResult

_REFUSED = pl.col("pending_reason").eq_missing(OVER_QUOTA)


def demand_result(draft: Draft, description: str) -> EditResult:
    """Finishes an edit that changes only the demand."""
    apply_quotas(draft)
    return EditResult(draft.finish(), description, "demand", (), tuple(draft.warnings))


def apply_quotas(draft: Draft) -> None:
    """Pods that an earlier edit left refused are tried again, as this one may have made room."""
    keys = defaultdict(list)
    for key in draft.cluster.admission.quotas:
        keys[key.partition("/")[0]].append(key)
    if not keys:
        return
    before, name = draft.original.pods.frame, ["namespace", "name"]
    pods = draft.frame.with_row_index().filter(pl.col("namespace").is_in(list(keys)), ~pl.col("terminating"))
    pods = pods.join(before.select(*name, old_shape="shape"), name, how="left", maintain_order="left")
    replaced = (pl.col("shape") != pl.col("old_shape")) & (pl.col("node").is_null() | pl.col("daemon_set"))
    kept = pl.concat_str(*POD_KEY[:3], "node", separator="/").is_in(list(draft.unchanged)).fill_null(False)
    pods = pods.with_columns(new=((pl.col("old_shape").is_null() | replaced) & ~kept) | _REFUSED)
    touched = {*pods.filter("new")["namespace"].unique(), *(key.partition("/")[0] for key in draft.recorded)}
    refusals: dict[int, str] = {}
    for namespace in sorted(touched & keys.keys()):
        quotas = [_opened(draft, key) for key in keys[namespace]]
        refusals |= _refusals(draft, quotas, pods.filter(namespace=namespace))
    row = pl.int_range(pl.len())
    draft.update(_REFUSED, {"pending_reason": "Unschedulable", "scheduler_message": None})
    if refusals:
        message = row.replace_strict(refusals, default=None, return_dtype=pl.String)
        refused = {"node": None, "phase": "Pending", "ready": False, "pending_reason": OVER_QUOTA}
        draft.update(row.is_in(list(refusals)), refused | {"scheduler_message": message})


def quotas_in_use(draft: Draft, namespace: str) -> list[Quota]:
    """The namespace's quotas, with all that it holds once the edit is done."""
    quotas = [_opened(draft, key) for key in draft.cluster.admission.quotas if key.startswith(f"{namespace}/")]
    for quota in quotas:
        pods = draft.frame.filter(~pl.col("terminating"), namespace=namespace)
        quota.used.update(quota.of_pods(pods, draft.shapes, draft.cluster.workloads))
        for charge in quota.of_objects(draft.claims.storage().claims, _controllers(draft.cluster)).values():
            quota.used.update(charge)
    return quotas


def _controllers(cluster: Cluster) -> set[str]:
    """Old ReplicaSets and finished Jobs count too."""
    return {*cluster.workloads, *cluster.controllers}


def _opened(draft: Draft, key: str) -> Quota:
    """Where the quota's status counts more than the snapshot shows, the difference stays in use."""
    admission, old = draft.cluster.admission, draft.original.admission.quotas.get(key)
    quota = admission.quotas[key]
    if old and (old.used or old.unseen):
        unseen = Counter(amounts(old.used)) - _usage(draft.original, Quota(key, old)) + Counter(old.unseen)
        quota = replace(quota, used={}, unseen=dict(unseen))
        draft.change(admission=replace(admission, quotas=admission.quotas | {key: quota}))
    return Quota(key, quota)


def _usage(cluster: Cluster, quota: Quota) -> Charge:
    pods = cluster.pods.frame.filter(namespace=quota.namespace)
    objects = quota.of_objects(cluster.storage.claims, _controllers(cluster))
    return sum(objects.values(), quota.of_pods(pods, cluster.pods.shapes, cluster.workloads))


def _refusals(draft: Draft, quotas: list[Quota], pods: pl.DataFrame) -> dict[int, str]:
    """Admits one namespace's new pods in order. Returns why not, by row."""
    workloads, claims = draft.cluster.workloads, draft.claims.storage().claims
    objects = [quota.of_objects(claims, _controllers(draft.cluster)) for quota in quotas]

    def needs(namespace: str, kind: str, name: str, volume_set: int) -> set[str]:
        mounted = (f"{namespace}/{ref.name}" for ref in draft.volume_sets[volume_set] if isinstance(ref, ClaimRef))
        return {f"{namespace}/{kind}/{name}", *mounted}

    def needed_by(rows: pl.DataFrame) -> set[str]:
        return {key for row in rows.select(*POD_KEY[:3], "volume_set").unique().iter_rows() for key in needs(*row)}

    # A new claim or workload is charged with the first pod that needs it.
    new, kept = pods.filter("new"), pods.filter(~pl.col("new"))
    existed = {*draft.original.storage.claims, *_controllers(draft.original)} if any(objects) else set()
    uncharged = needed_by(new) - needed_by(kept) - (existed - needed_by(new.filter(_REFUSED)))
    for quota, charges in zip(quotas, objects, strict=True):
        quota.used.update(quota.of_pods(kept, draft.shapes, workloads))
        for key in charges.keys() - uncharged:
            quota.used.update(charges[key])

    refusals: dict[int, str] = {}
    told: dict[str, Counter[str]] = defaultdict(Counter)
    batches = new.group_by(*POD_KEY, "volume_set", maintain_order=True).agg("index")
    for namespace, kind, name, owner, number, volume_set, rows in batches.iter_rows():
        shape, workload = draft.shapes[number], workload_of(workloads, namespace, kind, name, owner)
        first = needs(namespace, kind, name, volume_set) & uncharged
        once = [sum((charges.get(key, Counter()) for key in first), Counter[str]()) for charges in objects]
        each = [quota.of_pod(shape, workload) for quota in quotas]
        charged = list(zip(quotas, once, each, strict=True))
        causes = [cause for quota in quotas for cause in quota.unstated(shape, workload)]
        admitted = 0 if causes else min(q.room(pod, len(rows)) * q.room(extra, 1) for q, extra, pod in charged)
        causes += [cause for quota, extra, pod in charged for cause in quota.excess(extra + times(pod, len(rows)))]
        if admitted:
            uncharged -= first
            for quota, extra, pod in charged:
                quota.used.update(extra + times(pod, admitted))
        if admitted < len(rows):
            refusals |= dict.fromkeys(rows[admitted:], f"The {causes[0]}.")
            told[causes[0]][f"{namespace}/{name}"] += len(rows) - admitted
    draft.warnings += [
        f"The {cause}. The API server would refuse {count(refused.total(), 'pod')} of {listed(refused)}."
        for cause, refused in told.items()
    ]
    return refusals
