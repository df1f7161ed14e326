"""Applies manifests to a cluster."""

import dataclasses
import re
from collections.abc import Collection, Sequence
from pathlib import PurePath

from msgspec.structs import replace

from toolkit.common.text import count, listed
from toolkit.errors import InputError
from toolkit.model.autoscaler.flag_history import startup_errors
from toolkit.model.autoscaler.settings import Settings, is_flag
from toolkit.model.cluster import Cluster
from toolkit.model.names import Subject
from toolkit.model.rollouts import ObstacleReason
from toolkit.model.storage import Claim
from toolkit.sources.autoscaler.groups import with_new_settings
from toolkit.sources.autoscaler.priorities import read_priority_table
from toolkit.sources.autoscaler.settings import Autoscaler, autoscaler_in, find_version, settings_of
from toolkit.sources.edits.draft import Draft
from toolkit.sources.edits.quotas import demand_result
from toolkit.sources.edits.result import EditResult, changed
from toolkit.sources.files.errors import reading
from toolkit.sources.files.inputs import Input
from toolkit.sources.kube import raw
from toolkit.sources.kube.budgets import read_budgets
from toolkit.sources.kube.storage import RawClaim, read_storage
from toolkit.sources.manifests.admission import Admitter, RefusedError
from toolkit.sources.manifests.bundle import Bundle, read_bundle, where
from toolkit.sources.manifests.controllers import admitted_claim
from toolkit.sources.manifests.policies import read_policies
from toolkit.sources.manifests.workloads import Applier


def with_manifests(
    cluster: Cluster, settings: Settings, inputs: Sequence[Input], namespace: str, ignored_kinds: Collection[str] = ()
) -> EditResult:
    if not isinstance(namespace, str) or not re.fullmatch(r"[a-z0-9-]+", namespace.strip()):
        raise InputError(f"{namespace!r} is not a namespace's name: lower-case letters, digits and dashes.")
    bundle = read_bundle(inputs, namespace.strip(), ignored_kinds, cluster.admission.gateway_controllers)
    draft = Draft(_with_surroundings(cluster, bundle))
    draft.original = cluster
    draft.warnings += bundle.warnings
    _add_claims(draft, bundle)
    applier, pods, new_settings = Applier(draft, bundle), 0, None
    for subject, entry in bundle.workloads.items():
        with reading(where(subject, entry)):
            pods += applier.apply(subject, entry)
            if subject.kind == "Deployment" and (autoscaler := autoscaler_in(entry.content)):
                settings = new_settings = _with_autoscaler(draft, subject, autoscaler, settings)
    applier.finish()
    _note_namespaces(draft, bundle, ignored="namespace" in map(str.lower, ignored_kinds))
    if priorities := read_priority_table(bundle.surroundings, None if settings.assumed else settings.namespace):
        draft.change(priorities=priorities)
    draft.warnings += bundle.surroundings.warnings
    if not bundle.workloads and not draft.warnings and not bundle.surroundings.kinds():
        draft.warnings.append(f"There is no workload in {listed(bundle.sources)}, so nothing changed.")
    replacing = f", replacing {applier.replaced:,} that already ran" if applier.replaced else ""
    what = f"{count(pods, 'pod')} in {count(len(bundle.workloads), 'workload')}{replacing}"
    if new_settings:
        what += ", and the autoscaler's flags"
    if priorities:
        what = f"{what}, and the priority table" if bundle.workloads else "the priority table"
    result = demand_result(
        draft, f"Manifests in {listed((PurePath(source).name for source in bundle.sources), 3)}: {what}"
    )
    sizes = {group.id: (group.min_size, group.max_size, group.autoscaled) for group in cluster.groups}
    resized = tuple(g.id for g in result.cluster.groups if sizes.get(g.id) != (g.min_size, g.max_size, g.autoscaled))
    return dataclasses.replace(result, settings=new_settings, groups=resized, kind="limits" if resized else "demand")


def _with_autoscaler(draft: Draft, subject: Subject, autoscaler: Autoscaler, old: Settings) -> Settings:
    """The manifest's flags replace the cluster's."""
    running, deployment = draft.cluster.autoscaler, autoscaler.deployment
    if running and running.name != deployment.name:
        draft.warnings.append(f"The flags of {deployment.name} are used in place of those of {running.name}.")
    refused: list[str] = []
    settings = settings_of(autoscaler, draft.warnings, refused).replace(
        version=find_version(autoscaler, draft.cluster.nodes, draft.warnings), priorities=old.priorities
    )
    unknown = [
        flag for flag in deployment.flags if not is_flag(f"--{flag}") and not (running and flag in running.flags)
    ]
    same = running and running.ready_replicas and running.version == deployment.version
    unproven = [flag for flag in deployment.flags if not (running and same and flag in running.flags)]
    problems = {message: bool(deployment.version) for _, message in startup_errors(settings, unproven)}
    for flag in refused:
        problems[f"The autoscaler would not start with that value of --{flag}."] = bool(deployment.version)
    if unknown:
        problems[f"Upstream's autoscaler has no --{unknown[0]}, and would not start. A vendor's build may."] = False
    for message, sure in problems.items():
        draft.obstruct(subject, ObstacleReason.AUTOSCALER_FAILS, message, sure=sure)
    if not deployment.replicas:
        draft.warnings.append(f"The autoscaler {deployment.name} has 0 replicas, so nothing scales up until it runs.")
    if draft.cluster.machine_types and old.node_autoprovisioning_enabled:
        settings = settings.replace(node_autoprovisioning_enabled=True)
    draft.cluster = with_new_settings(draft.cluster, old, settings, draft.warnings)
    draft.change(autoscaler=replace(deployment, version=running.version if running else old.version))
    return settings


def _with_surroundings(cluster: Cluster, bundle: Bundle) -> Cluster:
    objects, storage = bundle.surroundings, cluster.storage
    given = read_storage(objects)
    volumes = {name: replace(volume, available=True) for name, volume in given.volumes.items()}
    namespaces: dict[str, dict[str, str]]
    namespaces = {subject.namespace: {} for subject in bundle.workloads if "Namespace" in cluster.kinds}
    namespaces |= objects.read(
        "Namespace", raw.Object, lambda n: (n.metadata.name or "", raw.strings(n.metadata.labels))
    )
    labelled = {
        name: {"kubernetes.io/metadata.name": name, **cluster.namespaces.get(name, {}), **labels}
        for name, labels in namespaces.items()
    }
    budgets = {(each.namespace, each.name): each for each in (*cluster.budgets, *read_budgets(objects))}
    return changed(
        read_policies(objects, cluster),
        namespaces=cluster.namespaces | labelled,
        budgets=tuple(budgets[key] for key in sorted(budgets)),
        storage=replace(storage, classes=storage.classes | given.classes, volumes=volumes | storage.volumes),
    )


def _add_claims(draft: Draft, bundle: Bundle) -> None:
    admitter = Admitter(draft.cluster)
    for claim in bundle.surroundings.read("PersistentVolumeClaim", RawClaim, lambda claim: claim):
        subject = Subject(claim.metadata.namespace or "", "PersistentVolumeClaim", claim.metadata.name or "")
        key, admitted = f"{subject.namespace}/{subject.name}", admitted_claim(claim, draft.cluster)
        draft.clear_obstacles(subject)
        try:
            if draft.cluster.storage.claims.get(key, Claim()).size != admitted.size:
                admitter.check_claim(admitted, subject.name, subject.namespace)
            draft.claims.add([key], admitted, key, volume_name=admitted.volume_name)
        except RefusedError as reason:
            draft.obstruct(subject, ObstacleReason.REFUSED, f"The API server would refuse {subject}: {reason}.")


def _note_namespaces(draft: Draft, bundle: Bundle, *, ignored: bool) -> None:
    cluster = draft.original
    created = set(bundle.surroundings.read("Namespace", raw.Object, lambda each: each.metadata.name or ""))
    known = {"default", *cluster.namespaces, *cluster.pods.frame["namespace"].unique()}
    first = {subject.namespace: str(subject) for subject in reversed(bundle.workloads)}
    if ignored or not cluster.namespaces or "Namespace" not in cluster.kinds:
        created |= first.keys()
    absent = {name: first[name] for name in first.keys() - known} | cluster.absent_namespaces
    draft.change(absent_namespaces={name: absent[name] for name in sorted(absent.keys() - created)})
