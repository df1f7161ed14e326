"""Notes, as a cluster is loaded, what later edits need to know of its workloads."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import polars as pl
from msgspec import Raw, field
from msgspec.structs import replace as edit

from toolkit.model.cluster import Cluster
from toolkit.model.names import Subject
from toolkit.model.workloads import Workload
from toolkit.sources.files.errors import reading
from toolkit.sources.kube import raw
from toolkit.sources.kube.objects import Objects, describe
from toolkit.sources.kube.pod_rows import PodRows
from toolkit.sources.manifests import wire
from toolkit.sources.manifests.admission import Admitter, RefusedError
from toolkit.sources.manifests.controllers import SCALED_KINDS, derive, read_manifest
from toolkit.sources.manifests.immutable import IMMUTABLE_KINDS, Controller, immutable_fields
from toolkit.sources.manifests.rollouts import REVISION_LABELS, template_hash


class _Name(raw.Wire):
    name: str = ""


class _Names(raw.Wire):
    containers: list[_Name] | None = None
    init_containers: list[_Name] | None = None


class _Template(raw.Wire):
    spec: _Names | None = None


class _WholeTemplate(raw.Wire):
    template: Any = None


class _WithTemplate(raw.Wire):
    spec: _WholeTemplate


class _Spec(raw.Wire):
    replicas: raw.Count | None = None
    ordinals: wire.Ordinals | None = None
    paused: bool | None = None
    template: _Template | None = None
    job_template: "_Outline | None" = None


class _Condition(raw.Wire):
    type: str = ""


class _Status(raw.Wire):
    conditions: list[_Condition] | None = None


class _Outline(raw.Object):
    """Small enough to decode for every controller of a large cluster."""

    spec: _Spec = field(default_factory=_Spec)
    status: _Status | None = None


_decode_outline = msgspec.json.Decoder(_Outline).decode
_decode_template = msgspec.json.Decoder(_WithTemplate).decode
_decode_pod = msgspec.json.Decoder(wire.Template).decode


def _has_ended(job: _Outline) -> bool:
    return any(each.type in ("Complete", "Failed") for each in (job.status and job.status.conditions) or ())


def read_workloads(objects: Objects, cluster: Cluster) -> Cluster:
    """Run it after `read_policies`: a workload without pods gets the pod that admission would make of its template."""
    with_pods = set(cluster.pods.frame.select("namespace", "workload_kind", "workload_name").unique().iter_rows())
    admitter, workloads = Admitter(cluster), {}

    def read(kind: str, data: Raw) -> tuple[Subject, Workload] | None:
        outline = _decode_outline(data)
        spec, metadata = outline.spec, outline.metadata
        subject = Subject(metadata.namespace or "default", kind, metadata.name or "")
        has_pods = (subject.namespace, kind, subject.name) in with_pods
        template = (spec.job_template.spec if spec.job_template else spec).template
        names = template and template.spec
        if not names or not names.containers or (kind == "ReplicaSet" and raw.controller(metadata.owner_references)):
            return None
        # A batch cluster has about as many Jobs as pods, so keep only the template of one that has yet to run.
        if kind == "Job" and (has_pods or raw.controller(metadata.owner_references) or _has_ended(outline)):
            return None
        workload = Workload(
            replicas=spec.replicas,
            first_ordinal=(spec.ordinals and spec.ordinals.start) or 0,
            declared=tuple(each.name for each in (*(names.init_containers or ()), *names.containers)),
            # A paused Deployment's pods may be older than its template.
            template_hash=""
            if kind == "CronJob" or spec.paused
            else template_hash(_decode_template(data).spec.template),
        )
        if has_pods:
            return subject, workload
        try:
            derived = derive(read_manifest(subject, msgspec.json.decode(data)), cluster, admitter)
        except RefusedError:
            return subject, workload
        claims = {name: claim for name, claim in derived.blueprint.claims.items() if claim}
        return subject, edit(derived.workload, replicas=spec.replicas, pod=derived.blueprint.pod, claims=claims)

    for kind in (*SCALED_KINDS, "DaemonSet", "CronJob", "Job"):
        for subject, workload in filter(None, objects.read(kind, Raw, lambda data, kind=kind: read(kind, data))):  # type: ignore[misc]
            workloads[str(subject)] = workload
    quotas = cluster.admission.quotas
    if counted := {key.partition("/")[0] for key in quotas if "count/replicasets.apps" in quotas[key].hard}:
        for key, revision in filter(None, objects.read("ReplicaSet", Raw, lambda data: _revision(data, counted))):
            workload = workloads.get(key) or Workload()
            workloads[key] = edit(workload, revisions=(*workload.revisions, revision))
    return replace(cluster, workloads=workloads, immutable=dict(_immutable(objects)))


def _immutable(objects: Objects) -> Iterator[tuple[str, dict[str, str]]]:
    for kind in IMMUTABLE_KINDS:
        for key, fields in objects.read(kind, Controller, partial(_immutable_of, kind)):
            if fields:
                yield key, fields


def _immutable_of(kind: str, controller: Controller) -> tuple[str, dict[str, str]]:
    metadata = controller.metadata
    fields = {} if metadata.owner_references else immutable_fields(kind, controller, stored=True)
    return f"{metadata.namespace or 'default'}/{kind}/{metadata.name}", fields


def _revision(replica_set: Raw, namespaces: set[str]) -> tuple[str, str] | None:
    """Its owner, and the hash of the owner's template that it was made from."""
    outline = _decode_outline(replica_set)
    namespace, owner = outline.metadata.namespace or "default", raw.controller(outline.metadata.owner_references)
    if not owner or namespace not in namespaces or not outline.spec.template:
        return None
    template = _decode_template(replica_set).spec.template
    labels = raw.strings(msgspec.convert(template, raw.Object).metadata.labels)
    own = {key: value for key, value in labels.items() if key not in REVISION_LABELS}
    template["metadata"] = template.get("metadata", {}) | {"labels": own}
    return f"{namespace}/{owner.kind}/{owner.name}", template_hash(template)


def with_running_containers(pods: PodRows, cluster: Cluster) -> Cluster:
    """Adds the containers of each workload's newest pod: they show sidecars, and the limits that quotas count."""
    under_quota = pl.col("namespace").is_in([key.partition("/")[0] for key in cluster.admission.quotas])
    # A batch cluster has about as many Jobs as pods, and a Job is never replaced.
    wanted = (pl.col("workload_kind") != "Pod") & (under_quota | (pl.col("workload_kind") != "Job"))
    newest = (
        cluster.pods.frame.filter(wanted)
        .group_by("namespace", "workload_kind", "workload_name")
        .agg(pl.col("name").sort_by("created", "name").last())
    )
    workloads = dict(cluster.workloads)
    for namespace, kind, name, pod_name in newest.iter_rows():
        source, data = pods.data(namespace, pod_name)
        key = f"{namespace}/{kind}/{name}"
        with reading(describe(source, "Pod", namespace, pod_name)):
            workloads[key] = wire.with_pod(workloads.get(key) or Workload(), _decode_pod(data).spec or wire.PodSpec())
    return replace(cluster, workloads=dict(sorted(workloads.items())))
