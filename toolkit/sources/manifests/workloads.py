"""Replaces the pods of each workload with those of its manifest."""

import dataclasses
from typing import Any

import msgspec
import polars as pl
from msgspec.structs import replace

from toolkit.common.text import count, listed
from toolkit.model.names import Subject
from toolkit.model.pods import ORDINAL
from toolkit.model.rollouts import ObstacleReason, Rollout
from toolkit.model.workloads import Container, Workload
from toolkit.sources.edits.daemon_sets import put_daemon_set
from toolkit.sources.edits.draft import Draft
from toolkit.sources.edits.replicas import Blueprint, add_pods, blueprint_of, count_pods, resize, target_of
from toolkit.sources.edits.room import check_room
from toolkit.sources.kube import raw
from toolkit.sources.kube.controllers import RawDaemonSet, read_daemon_set
from toolkit.sources.manifests.admission import Admitter, RefusedError
from toolkit.sources.manifests.bundle import Bundle, Entry, where
from toolkit.sources.manifests.controllers import (
    LEADER_WORKER_SET_LABEL,
    Derived,
    Manifest,
    custom_manifests,
    derive,
    read_manifest,
)
from toolkit.sources.manifests.custom import is_autoscaled, parts_of, placement_rule
from toolkit.sources.manifests.field_checks import unknown_fields
from toolkit.sources.manifests.hooks import early_hook_pods, mark_hooks
from toolkit.sources.manifests.immutable import is_recreated
from toolkit.sources.manifests.pod_security import check_pod_security
from toolkit.sources.manifests.policies import KEDA_PREFIX
from toolkit.sources.manifests.quotas import check_objects, check_surge
from toolkit.sources.manifests.rollouts import REVISION_LABELS, read_rollout, same_template, scheduling_spec
from toolkit.sources.manifests.shared_claims import check_shared_claims
from toolkit.sources.manifests.validation import changed_immutable_fields, check_new_claims, validate
from toolkit.sources.manifests.vertical import check_raised_requests, leaves_running_pods

# These kinds own their pods through other objects, so only a label leads back to them.
_NAME_LABELS = {"LeaderWorkerSet": LEADER_WORKER_SET_LABEL, "SparkApplication": "sparkoperator.k8s.io/app-name"}


class Applier:
    def __init__(self, draft: Draft, bundle: Bundle) -> None:
        self._draft, self._bundle, self._admitter = draft, bundle, Admitter(draft.cluster)
        self._hpas = {target_of(hpa): hpa for hpa in draft.cluster.hpas}
        self._kept_counts: list[str] = []
        self._surging: list[Subject] = []
        self._refusals: list[str] = []
        """Of the current workload. Its pods are added all the same, so that a what-if still shows their nodes."""
        self.replaced = 0

    def apply(self, subject: Subject, entry: Entry) -> int:
        """Returns the number of pods that the workload then has."""
        draft, content = self._draft, entry.content
        draft.clear_obstacles(subject)
        self._refusals = []
        if entry.custom:
            manifests = self._custom(subject, content)
        else:
            manifests = [read_manifest(subject, content)]
            draft.warnings += [f"{where(subject, entry)}: {note}" for note in unknown_fields(manifests[0], content)]
        stepwise = content["apiVersion"].startswith(("apps/", "argoproj.io/")) and manifests
        rollout = read_rollout(subject.kind, content) if stepwise else None
        if (
            rollout
            and subject.kind != "StatefulSet"
            and changed_immutable_fields(draft, subject, content)
            and is_recreated(content)
        ):
            rollout = Rollout(strategy="Recreate")
        pods = sum(self._apply(manifest, content, rollout) for manifest in manifests)
        if not entry.custom and "." not in content["apiVersion"]:
            validate(draft, manifests[0], content)
        if pods and (rule := placement_rule(content)):
            message = f"{subject} has {rule}, which limits where its pods may go and is not modelled."
            draft.obstruct(subject, ObstacleReason.UNKNOWN_PODS, message, sure=False)
        for message in self._refusals:
            draft.obstruct(subject, ObstacleReason.REFUSED, message)
        return pods

    def finish(self) -> None:
        """A new or changed HPA also resizes a workload that the manifests do not hold."""
        draft = self._draft
        for subject, hpa in self._hpas.items():
            if (
                hpa not in draft.original.hpas
                and subject not in self._bundle.workloads
                and blueprint_of(draft, subject)
            ):
                resize(draft, subject, self._within_hpa(subject, count_pods(draft, subject)))
        mark_hooks(draft, self._bundle)
        frame = draft.frame
        draft.frame = frame.filter(~early_hook_pods(draft.cluster))  # they have ended before any of this matters
        check_objects(draft, self._bundle.workloads)
        check_shared_claims(draft, self._bundle.workloads)
        check_raised_requests(draft, self._bundle.workloads)
        for subject in self._surging:
            check_surge(draft, subject)
        draft.frame = frame
        if self._kept_counts:
            draft.warnings.append(
                f"These manifests omit replicas, so the live count is kept: {listed(self._kept_counts, 20)}."
            )

    def _custom(self, subject: Subject, content: dict[str, Any]) -> list[Manifest]:
        draft, spec = self._draft, content.get("spec")
        if subject.kind == "Rollout" and isinstance(spec, dict) and spec.get("workloadRef"):
            target = msgspec.convert(spec["workloadRef"], raw.Owner)
            if source := self._bundle.workloads.get(Subject(subject.namespace, target.kind, target.name)):
                content = content | {"spec": spec | {"template": (source.content.get("spec") or {}).get("template")}}
        parts = parts_of(content)
        manifests = custom_manifests(subject, content, parts)
        if not manifests or len(manifests) < len(parts):
            message = (
                f"The kind {subject.kind} ({subject.namespace}/{subject.name}) may make pods that we cannot derive, as "
                "only its operator knows them. Add the workloads that it creates, if any, and ignore this kind."
            )
            draft.obstruct(subject, ObstacleReason.UNKNOWN_PODS, message, sure=False)
        if manifests and manifests[0].parent:
            self.replaced += bool(draft.remove(subject.pods | self._indirect_pods(subject)))
        return manifests

    def _indirect_pods(self, subject: Subject) -> pl.Expr:
        label = _NAME_LABELS.get(subject.kind, "")
        labelled = [n for n, labels in enumerate(self._draft.label_sets) if labels.get(label) == subject.name]
        found = pl.col("label_set").is_in(labelled)
        if subject.kind in ("RayJob", "RayService"):
            own = pl.col("workload_name").str.replace(r"(-raycluster)?-[a-z0-9]{5}$", "") == subject.name
            found = own & (pl.col("workload_kind") == "RayCluster")
        return found & (pl.col("namespace") == subject.namespace)

    def _apply(self, manifest: Manifest, content: dict[str, Any], rollout: Rollout | None) -> int:
        draft, subject = self._draft, manifest.subject
        live, running = draft.workload(subject), count_pods(draft, subject)
        injected, replicas = _injected(live, manifest), self._replicas(manifest, live, running)
        later = self._later_replicas(manifest, content, running, replicas)
        if subject.kind == "Deployment" and manifest.spec.paused:
            return self._pause(subject, replicas)
        try:
            derived = derive(manifest, draft.cluster, self._admitter, injected)
            unchanged = same_template(live.template_hash, derived.workload.template_hash)
            if not unchanged or replicas > running:
                check_pod_security(manifest.template["spec"], draft.cluster.namespaces.get(subject.namespace, {}))
                check_new_claims(draft, self._admitter, derived, range(running, replicas))
                for clause in derived.conflicts if replicas else ():
                    self._refusals.append(f"The API server would refuse the pods of {subject}: {clause}.")
        except RefusedError as reason:
            message = f"The API server would refuse the pods of {subject}: {reason}."
            # A CronJob that is suspended, or a workload without replicas, creates none.
            if replicas or later:
                owner = Subject(subject.namespace, subject.kind, manifest.parent or subject.name)
                draft.obstruct(owner, ObstacleReason.REFUSED, message, sure=bool(replicas), pods=replicas)
            else:
                draft.warnings.append(message)
            return running
        draft.warnings += [f"{subject}: {clause}." for clause in derived.assumed]
        if injected:
            draft.warnings.append(
                f"{subject} keeps {listed(each.name for each in injected)}, which its running pods have and "
                "its manifest lacks, as injected sidecars."
            )
        self.replaced += bool(running)
        old = blueprint_of(draft, subject) if unchanged and running and leaves_running_pods(draft, subject) else None
        if old and (subject.kind == "DaemonSet" or replicas <= running):
            # No pod is created, so none gets the recommended requests.
            blueprint = _with_requests_of(old, derived.blueprint)
            derived = dataclasses.replace(
                derived, blueprint=blueprint, workload=replace(derived.workload, containers=live.containers)
            )
        draft.record(subject, replace(derived.workload, revisions=live.revisions, later_replicas=later))
        if subject.kind == "DaemonSet":
            surges = rollout is not None and not unchanged and rollout.limits(1)[0] > 0
            if surges:
                self._surging.append(subject)
            if unchanged:
                draft.unchanged |= {f"{subject}/{node}" for node in draft.frame.filter(subject.pods)["node"]}
            daemon_set = read_daemon_set(msgspec.convert(content, RawDaemonSet))
            return put_daemon_set(draft, subject, daemon_set, derived.blueprint, surges=surges)
        if derived.node_name:
            return self._bind(subject, derived, replicas)
        if old and replicas > running and old.pod.shape.requests != derived.blueprint.pod.shape.requests:
            resize(draft, subject, replicas, _with_requests_of(derived.blueprint, old))
        elif old and replicas <= running:
            resize(draft, subject, replicas)
        else:
            self._roll_out(manifest, derived, replicas, rollout and replace(rollout, old=live))
        return replicas

    def _pause(self, subject: Subject, replicas: int) -> int:
        """A paused Deployment only resizes the ReplicaSet that it has."""
        draft = self._draft
        draft.warnings.append(f"{subject} is paused, so its pod template is not judged. Judge it when you resume it.")
        if blueprint_of(draft, subject):
            resize(draft, subject, replicas)
        return count_pods(draft, subject)

    def _replicas(self, manifest: Manifest, live: Workload, running: int) -> int:
        subject, replicas = manifest.subject, manifest.replicas
        if replicas is None and (running or live.replicas is not None):
            replicas = running if live.replicas is None else live.replicas
            self._kept_counts.append(f"{subject.namespace}/{subject.name} {replicas:,}")
        return self._within_hpa(subject, 1 if replicas is None else replicas)

    def _later_replicas(self, manifest: Manifest, content: dict[str, Any], running: int, replicas: int) -> int | None:
        """Applying `replicas` overrides an HPA only until its next look at the load."""
        subject, later = manifest.subject, 0
        if (hpa := self._hpas.get(subject)) and (replicas or hpa.name.startswith(KEDA_PREFIX)):
            later = self._within_hpa(subject, max(1, running, hpa.scheduled_replicas))
            if replicas < min(running, later):
                self._draft.warnings.append(
                    f"The manifest sets {subject} to {count(replicas, 'replica')}, and its HPA holds {running:,}. "
                    "Omit replicas, to keep the live count."
                )
        elif manifest.parent and is_autoscaled(content):
            later = 1
        return later if later > replicas else None if replicas else 0

    def _within_hpa(self, subject: Subject, replicas: int) -> int:
        """An HPA leaves a workload with no replicas alone, but KEDA does not."""
        hpa = self._hpas.get(subject)
        if not hpa or not (replicas or hpa.name.startswith(KEDA_PREFIX)):
            return replicas
        return max(hpa.min_replicas, min(replicas, hpa.max_replicas))

    def _bind(self, subject: Subject, derived: Derived, replicas: int) -> int:
        draft = self._draft
        if not any(node.name == derived.node_name for node in draft.cluster.nodes):
            message = f"{subject} cannot run: its nodeName, {derived.node_name}, is no node here."
            draft.obstruct(subject, ObstacleReason.NO_ROOM, message, pods=replicas)
            return 0
        draft.remove(subject.pods)
        add_pods(draft, subject, derived.blueprint, replicas, node=derived.node_name, pending_reason=None)
        check_room(draft, subject, preempts=False)
        return replicas

    def _roll_out(self, manifest: Manifest, derived: Derived, replicas: int, rollout: Rollout | None) -> None:
        """Leaves the state after the rollout in the pod table, and records the way there."""
        draft, subject, new = self._draft, manifest.subject, derived.blueprint
        running = count_pods(draft, subject)
        old = blueprint_of(draft, subject) if running else None
        stated = raw.strings(manifest.template.get("metadata") and manifest.template["metadata"].get("labels"))
        alike = (
            old and stated.items() <= old.pod.labels.items() and scheduling_spec(old.pod) == scheduling_spec(new.pod)
        )
        changes = rollout and old and _changes(rollout.old, derived.workload, alike=bool(alike))
        replaced = subject.pods
        if rollout and subject.kind == "StatefulSet":
            replaced &= ORDINAL.fill_null(0) >= rollout.partition
        if rollout and old and changes is not False and replicas:
            # A Deployment first resizes its old ReplicaSet. A StatefulSet adds only pods of the new revision.
            if subject.kind != "StatefulSet" or replicas < running:
                resize(draft, subject, replicas, old)
            draft.start_rollout(subject, replace(rollout, assumed=changes is None), replaced)
        elif rollout and rollout.strategy == "OrderedReady" and replicas > running + 1:
            first_new = derived.workload.first_ordinal + running
            draft.start_rollout(subject, replace(rollout, partition=first_new), pl.lit(False))
        if old and alike:
            self._keep(subject, old, new, replicas, replaced if changes is not False and rollout else None)
        else:
            draft.remove(replaced)
            resize(draft, subject, replicas, new)

    def _keep(self, subject: Subject, old: Blueprint, new: Blueprint, replicas: int, revised: pl.Expr | None) -> None:
        """The new pods would fit where the old ones are, so the rows stay. Those of an older revision do not."""
        draft, spec = self._draft, scheduling_spec(old.pod)
        numbers = draft.frame.filter(subject.pods)["shape"].unique()
        older = [n for n in numbers if scheduling_spec(replace(old.pod, shape=draft.shapes[n])) != spec]
        draft.remove(subject.pods & pl.col("shape").is_in(older))
        resize(draft, subject, replicas, old)
        draft.reshape(subject.pods, lambda shape: shape.with_soft_fields_of(new.pod.shape))
        if revised is not None:
            # matchLabelKeys tells the revisions apart while both run.
            rules = {name: getattr(new.pod.shape, name) for name in ("spread", "affinity", "anti_affinity")}
            draft.reshape(revised, lambda shape: replace(shape, **rules))
            draft.relabel(revised, {key: new.pod.labels[key] for key in REVISION_LABELS if key in new.pod.labels})


def _with_requests_of(source: Blueprint, blueprint: Blueprint) -> Blueprint:
    requests = {name: getattr(source.pod.shape, name) for name in ("requests", "container_requests")}
    return dataclasses.replace(blueprint, pod=replace(blueprint.pod, shape=replace(blueprint.pod.shape, **requests)))


def _changes(live: Workload, new: Workload, *, alike: bool) -> bool | None:
    """Whether the pod template changes. None if the snapshot does not show it."""
    if live.template_hash:
        return not same_template(live.template_hash, new.template_hash)
    old, now = ({each.name: each.image_hash for each in w.containers if each.image_hash} for w in (live, new))
    return True if not alike or any(old[name] != now[name] for name in old.keys() & now.keys()) else None


def _injected(live: Workload, manifest: Manifest) -> tuple[Container, ...]:
    own = set(manifest.container_names)
    if live.declared is None and own.isdisjoint(each.name for each in live.containers):
        return ()  # without the live template, a renamed container would pass for a sidecar
    return tuple(each for each in live.containers if each.name not in own.union(live.declared or ()))
