"""What each controller makes of its manifest: how many pods, and with which labels and claims."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from toolkit.errors import InputError
from toolkit.model.cluster import Cluster
from toolkit.model.names import Subject
from toolkit.model.storage import Claim
from toolkit.model.workloads import Container, Workload
from toolkit.sources.edits.replicas import INDEX_LABELS, POD_NAME_LABEL, Blueprint, owner_columns
from toolkit.sources.kube import raw
from toolkit.sources.kube.controllers import daemon_set_tolerations
from toolkit.sources.kube.hashes import spec_hashes
from toolkit.sources.kube.pod_rows import scale_up_delay
from toolkit.sources.kube.shapes import pod_spec
from toolkit.sources.kube.storage import RawClaim, read_claim
from toolkit.sources.manifests import wire
from toolkit.sources.manifests.admission import Admitter, tolerate
from toolkit.sources.manifests.custom import KUEUE_LABEL, Part
from toolkit.sources.manifests.rollouts import template_hash
from toolkit.sources.manifests.vertical import set_requests

SCALED_KINDS = ("Deployment", "ReplicaSet", "StatefulSet", "ReplicationController")
WORKLOAD_KINDS = (*SCALED_KINDS, "Job", "CronJob", "DaemonSet", "Pod")
LEADER_WORKER_SET_LABEL = "leaderworkerset.sigs.k8s.io/name"
_ANNOTATIONS = "cluster-autoscaler.kubernetes.io/"


@dataclass(frozen=True)
class Manifest:
    subject: Subject
    spec: wire.ControllerSpec
    """For a CronJob, its Job's."""
    template: Mapping[str, Any]
    path: str
    """Where the template is in the object, as a prefix of field names."""
    replicas: int | None
    """None if the manifest omits the count."""
    parent: str | None = None
    """For one of the several pod templates of a custom resource, the resource's name."""

    @property
    def container_names(self) -> tuple[str, ...]:
        return tuple(each.name or "" for each in _typed(self.template)[1].all_containers)


@dataclass(frozen=True)
class Derived:
    blueprint: Blueprint
    workload: Workload
    node_name: str | None
    assumed: list[str]
    conflicts: list[str]
    """Stated values that admission refuses. The pod is derived with them all the same."""


def read_manifest(subject: Subject, content: Mapping[str, Any]) -> Manifest:
    """Call it inside `reading`, which adds the file and the object to errors."""
    if subject.kind == "Pod":
        spec, path = wire.ControllerSpec(template=msgspec.convert(content, wire.Template)), ""
    else:
        spec, path = msgspec.convert(content, wire.Controller).spec, "spec.template."
    suspended = spec.suspend
    queued = KUEUE_LABEL in (content["metadata"].get("labels") or ())  # Kueue resumes a suspended Job
    if subject.kind == "CronJob":
        spec, path = (spec.job_template or wire.Controller()).spec, "spec.jobTemplate.spec.template."
    pod = spec.template and spec.template.spec
    if not pod or not pod.containers:
        raise InputError(f"{path}spec.containers is missing.")
    for key in path.split(".")[:-1]:
        content = content[key]
    replicas = spec.replicas if subject.kind in SCALED_KINDS else 1
    if subject.kind in ("Job", "CronJob"):
        parallelism = 1 if spec.parallelism is None else spec.parallelism
        replicas = min(parallelism, parallelism if spec.completions is None else spec.completions)
        replicas = 0 if (suspended or spec.suspend) and not queued else replicas
    return Manifest(subject, spec, content, path, replicas)


def custom_manifests(subject: Subject, content: Mapping[str, Any], parts: list[Part]) -> list[Manifest]:
    """A manifest for each of the parts whose pods are known."""
    if [part.path for part in parts] == ["spec.template."] and parts[0].pods is not None:
        omitted = subject.kind == "Rollout" and content["spec"].get("replicas") is None
        claims = content["spec"].get("volumeClaimTemplates")
        spec = msgspec.convert({"volumeClaimTemplates": claims}, wire.ControllerSpec)
        return [Manifest(subject, spec, parts[0].template, parts[0].path, None if omitted else parts[0].pods)]
    roles = [re.sub(r"[^a-z0-9]+", "-", part.role.lower()) or "pods" for part in parts]
    names = [role if roles.count(role) == 1 else f"{role}-{number}" for number, role in enumerate(roles)]
    return [
        Manifest(
            Subject(subject.namespace, subject.kind, f"{subject.name}-{name}"),
            wire.ControllerSpec(),
            part.template,
            part.path,
            part.pods,
            parent=subject.name,
        )
        for name, part in zip(names, parts, strict=True)
        if part.pods is not None
    ]


def derive(manifest: Manifest, cluster: Cluster, admitter: Admitter, injected: tuple[Container, ...] = ()) -> Derived:
    """Its pod as the API server would store it. Raises `RefusedError` where it would not."""
    try:
        return _derive(manifest, cluster, admitter, injected)
    except InputError as error:
        raise InputError(f"{manifest.path if str(error).startswith('spec.') else ''}{error}") from None


def _derive(manifest: Manifest, cluster: Cluster, admitter: Admitter, injected: tuple[Container, ...]) -> Derived:
    subject = manifest.subject
    metadata, spec = _typed(manifest.template)
    wire.to_containers(spec.init_containers, spec.containers)  # so that a bad quantity is named as it was written
    spec_hash, env_hash = spec_hashes(manifest.template["spec"])
    spec.init_containers = [*(spec.init_containers or ()), *(wire.from_container(c) for c in injected if c.init)]
    spec.containers = [*(spec.containers or ()), *(wire.from_container(c) for c in injected if not c.init)]
    if subject.kind == "DaemonSet":
        tolerate(spec, daemon_set_tolerations(host_network=bool(spec.host_network)))
    claims = _add_claims(manifest, spec, cluster)
    conflicts = list(admitter.conflicts(spec))
    assumed = admitter.admit(spec, subject.namespace)
    assumed += set_requests(spec, subject, cluster.admission)

    revision = template_hash(manifest.template)
    labels = {**(metadata.labels or {}), **_controller_labels(manifest, revision[:10])}
    named = raw.Metadata(
        name=subject.name, namespace=subject.namespace, labels=labels, annotations=metadata.annotations
    )
    pod = pod_spec(raw.Pod(metadata=named, spec=spec), merge_label_keys=True)
    notes = raw.strings(metadata.annotations)
    columns = owner_columns(subject, pod) | {
        "workload_name": manifest.parent or subject.name,
        "spec_hash": spec_hash,
        "env_hash": env_hash,
        "daemon_set": subject.kind == "DaemonSet" or notes.get(f"{_ANNOTATIONS}daemonset-pod") == "true",
        "scale_up_delay": scale_up_delay(notes.get(f"{_ANNOTATIONS}pod-scale-up-delay")),
    }
    if spec.scheduling_gates:
        columns["pending_reason"] = "SchedulingGated"
    workload = Workload(
        first_ordinal=(manifest.spec.ordinals and manifest.spec.ordinals.start) or 0,
        declared=manifest.container_names,
        template_hash=revision,
    )
    return Derived(
        Blueprint(pod, columns, {**claims}), wire.with_pod(workload, spec), spec.node_name, assumed, conflicts
    )


def admitted_claim(claim: RawClaim, cluster: Cluster) -> Claim:
    """With the default StorageClass, where it names none. An empty name asks for none."""
    read = read_claim(claim)
    if read.storage_class or (claim.spec and claim.spec.storage_class_name is not None):
        return read
    defaults = [name for name, storage_class in cluster.storage.classes.items() if storage_class.default]
    return replace(read, storage_class=min(defaults, default=""))


def _typed(template: Mapping[str, Any]) -> tuple[raw.Metadata, wire.PodSpec]:
    typed = msgspec.convert(template, wire.Template)
    return typed.metadata or raw.Metadata(), typed.spec or wire.PodSpec()


def _add_claims(manifest: Manifest, spec: wire.PodSpec, cluster: Cluster) -> dict[str, Claim]:
    """Mounts a StatefulSet's claims, and returns the claims that are created for each pod."""
    name, claims = manifest.subject.name, {}
    volumes = {volume.name or index: volume for index, volume in enumerate(spec.volumes or ())}
    for template in manifest.spec.volume_claim_templates or ():
        claim_name = f"{template.metadata.name}-{name}"
        claims[claim_name] = admitted_claim(template, cluster)
        source = raw.VolumeSource(claim_name=claim_name)
        volumes[template.metadata.name or ""] = wire.Volume(name=template.metadata.name, persistent_volume_claim=source)
    spec.volumes = list(volumes.values())
    for volume in spec.volumes:
        if volume.ephemeral:
            claims[f"{name}-{volume.name}"] = admitted_claim(
                volume.ephemeral.volume_claim_template or RawClaim(), cluster
            )
    return claims


def _controller_labels(manifest: Manifest, revision: str) -> dict[str, str]:
    """Labels that differ from pod to pod get their values when the pods are made."""
    name = manifest.subject.name
    match manifest.subject.kind:
        case "Deployment":
            return {"pod-template-hash": revision}
        case "Rollout":
            return {"rollouts-pod-template-hash": revision}
        case "JobSet" | "LeaderWorkerSet":
            key = "jobset.sigs.k8s.io/jobset-name" if manifest.subject.kind == "JobSet" else LEADER_WORKER_SET_LABEL
            return {key: manifest.parent or name}
        case "StatefulSet":
            return {"controller-revision-hash": f"{name}-{revision}", POD_NAME_LABEL: "", INDEX_LABELS[0]: ""}
        case "DaemonSet":
            return {"controller-revision-hash": revision, "pod-template-generation": "1"}
        case "Job" | "CronJob":
            job = name if manifest.subject.kind == "Job" else f"{name}-next"
            own = {"job-name": job, "controller-uid": f"{job}-{revision}"}
            index = {INDEX_LABELS[1]: ""} if manifest.spec.completion_mode == "Indexed" else {}
            return own | {f"batch.kubernetes.io/{key}": value for key, value in own.items()} | index
    return {}
