"""Hooks, which Helm and Argo CD run to their end, one at a time, before or after the other manifests.

Their pods are in the pod table like any others. They get a mark, from which the gate makes a cluster for each step.
"""

import dataclasses
from collections import Counter
from collections.abc import Collection

import polars as pl
from msgspec.structs import replace

from toolkit.model.cluster import Cluster
from toolkit.model.names import Subject
from toolkit.model.pods import OVER_QUOTA, PodTable
from toolkit.model.workloads import Hook, RunningPods
from toolkit.sources.edits.draft import Draft
from toolkit.sources.edits.quotas import apply_quotas
from toolkit.sources.edits.replicas import WORKLOAD_KEY, Blueprint, add_pods, blueprint_of, owner_columns
from toolkit.sources.kube import raw
from toolkit.sources.manifests.bundle import Bundle
from toolkit.sources.manifests.shared_claims import check_shared_claims

_WORKLOAD = pl.concat_str(WORKLOAD_KEY, separator="/")
_UNREFUSED = {"pending_reason": "Unschedulable", "scheduler_message": None}


def mark_hooks(draft: Draft, bundle: Bundle) -> None:
    notes = {
        each: raw.strings(entry.content["metadata"].get("annotations")) for each, entry in bundle.workloads.items()
    }
    hooks = [each for each in notes if each.kind in ("Job", "Pod") and _phases(notes[each])]
    hooks = [each for each in hooks if not bundle.workloads[each].custom]
    if not hooks:
        return
    old, app = Draft(draft.original), [each for each in notes if each not in hooks]
    running = {str(each): _running(old, each) for each in app}
    lasting = [str(each) for each in app if each.kind != "Job"]
    action = "upgrade" if any(key in old.cluster.workloads or running[key].nodes for key in lasting) else "install"
    for subject in hooks:
        own = notes[subject]
        phases, doubt = _phases(own, action if lasting else None), ""
        if not phases:
            phases, doubt = _phases(own), f"This looks like an {action}, where Helm skips the hook but Argo CD runs it."
        elif "pre" in phases and len({str(d.cluster.admission.ranges_in(subject.namespace)) for d in (old, draft)}) > 1:
            doubt = "It was given the LimitRange of the manifests, which may not exist yet when it runs."
        policy = own.get("helm.sh/hook-delete-policy", "") + own.get("argocd.argoproj.io/hook-delete-policy", "")
        expires = (bundle.workloads[subject].content.get("spec") or {}).get("ttlSecondsAfterFinished") is not None
        hook = Hook(phases=phases, doubt=doubt, deleted=expires or "succeeded" in policy.lower())
        if "pre" in phases:
            hook = replace(hook, precedes=running, quotas=_early_quotas(draft, bundle, subject.namespace))
        draft.record(subject, replace(draft.workload(subject), hook=hook))


def _phases(notes: dict[str, str], action: str | None = None) -> tuple[str, ...]:
    """Without an `action`, those of an install or an upgrade."""
    events = {
        each.strip() for key in ("helm.sh/hook", "argocd.argoproj.io/hook") for each in notes.get(key, "").split(",")
    }
    actions = [action] if action else ["install", "upgrade"]
    return tuple(
        phase
        for phase in ("pre", "post")
        if events & {f"{phase.title()}Sync", *(f"{phase}-{each}" for each in actions)}
    )


def _running(draft: Draft, subject: Subject) -> RunningPods:
    nodes = draft.frame.filter(subject.pods, ~pl.col("terminating"))["node"].drop_nulls()
    blueprint = blueprint_of(draft, subject) if len(nodes) else None
    return RunningPods(nodes=tuple(nodes), pod=blueprint.pod if blueprint else None)


def _early_quotas(draft: Draft, bundle: Bundle, namespace: str) -> dict[str, dict[str, str]]:
    """A quota of the manifests applies to an early hook only if the quota is an early hook too."""
    quotas = dict(draft.original.admission.quotas)
    for each in bundle.surroundings.read("ResourceQuota", raw.Object, lambda quota: quota.metadata):
        if "pre" in _phases(raw.strings(each.annotations)):
            key = f"{each.namespace}/{each.name}"
            quotas[key] = draft.cluster.admission.quotas[key]
    return {key: quota.hard for key, quota in quotas.items() if key.startswith(f"{namespace}/")}


def early_hook_pods(cluster: Cluster) -> pl.Expr:
    return _WORKLOAD.is_in([key for key, hook in cluster.hooks.items() if "post" not in hook.phases])


def without_hooks(cluster: Cluster) -> Cluster:
    """While the other manifests apply. A Job that has ended counts against a quota until it is deleted."""
    draft, hooks = Draft(cluster), cluster.hooks
    draft.remove(_WORKLOAD.is_in(list(hooks)))
    draft.change(obstacles=tuple(each for each in cluster.obstacles if each.workload not in hooks))
    return _admitted(draft, [key for key, hook in hooks.items() if not hook.stays or "pre" not in hook.phases])


def during_hook(cluster: Cluster, key: str, phase: str) -> Cluster:
    hooks, subject = cluster.hooks, Subject(*key.split("/", 2))
    order = sorted(hooks, key=lambda each: "pre" not in hooks[each].phases)
    absent = order[order.index(key) + 1 :]
    if phase == "pre":
        draft = _before_manifests(cluster, hooks[key])
        absent += [each for each, running in hooks[key].precedes.items() if not running.nodes]
    else:
        draft = Draft(dataclasses.replace(cluster, rollouts={}, old_pods=None))
    draft.remove(_WORKLOAD.is_in(list(hooks.keys() - {key})))
    if phase == "pre":
        check_shared_claims(draft, [subject])
    draft.update(subject.pods & (pl.col("pending_reason") == OVER_QUOTA), _UNREFUSED)
    if any(each.startswith(f"{subject.namespace}/") for each in draft.cluster.admission.quotas):
        # Only a refused pod is tried again.
        draft.update(subject.pods & (pl.col("pending_reason") == "Unschedulable"), {"pending_reason": OVER_QUOTA})
    return _admitted(draft, absent)


def _before_manifests(cluster: Cluster, hook: Hook) -> Draft:
    """The workloads that the hook precedes get their old pods back, and the quotas their old limits."""
    table = cluster.pods.joined(cluster.old_pods or PodTable.empty())
    nodes = {node.name for node in cluster.nodes}
    is_old, is_app = pl.int_range(pl.len()) >= len(cluster.pods), _WORKLOAD.is_in(list(hook.precedes))
    stays = is_old | ~(_WORKLOAD.is_in(list(cluster.rollouts)) | pl.col("daemon_set"))
    frame = table.frame.filter(pl.when(is_app).then(stays & pl.col("node").is_in(nodes)).otherwise(~is_old))
    quotas = {key: replace(cluster.admission.quotas[key], hard=hard) for key, hard in hook.quotas.items()}
    draft = Draft(
        dataclasses.replace(
            cluster,
            pods=dataclasses.replace(table, frame=frame),
            workloads=cluster.workloads
            | {key: each.old for key, each in cluster.rollouts.items() if key in hook.precedes},
            rollouts={},
            old_pods=None,
            admission=replace(cluster.admission, quotas=quotas),
        )
    )
    draft.frame = frame.clone()  # so that `finish` sorts the rows
    for key, running in hook.precedes.items():
        if running.pod is None:
            continue
        subject = Subject(*key.split("/", 2))
        blueprint = Blueprint(
            running.pod, owner_columns(subject, running.pod) | {"daemon_set": subject.kind == "DaemonSet"}
        )
        missing = list((Counter(running.nodes) - Counter(frame.filter(subject.pods)["node"])).elements())
        if kept := [node for node in missing if node in nodes]:
            add_pods(draft, subject, blueprint, len(kept), node=pl.Series(kept), pending_reason=None, phase="Running")
        if subject.kind != "DaemonSet" and len(kept) < len(missing):  # a what-if removed their nodes
            add_pods(draft, subject, blueprint, len(missing) - len(kept))
    return draft


def _admitted(draft: Draft, absent: Collection[str]) -> Cluster:
    """Asks the quotas again, without the `absent` workloads."""
    cluster, gone = draft.finish(), set(absent)
    workloads = {key: each for key, each in cluster.workloads.items() if key not in gone}
    controllers = {key: each for key, each in cluster.controllers.items() if key not in gone}
    draft = Draft(dataclasses.replace(cluster, workloads=workloads, controllers=controllers))
    apply_quotas(draft)
    return draft.finish()
