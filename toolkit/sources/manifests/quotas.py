"""What controllers need of a quota beyond their final pods: objects of their own, and a DaemonSet's surge."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import polars as pl

from toolkit.model.names import Subject
from toolkit.model.quotas import Quota
from toolkit.model.rollouts import ObstacleReason
from toolkit.sources.edits.draft import Draft
from toolkit.sources.edits.quotas import quotas_in_use
from toolkit.sources.manifests.bundle import Entry
from toolkit.sources.manifests.rollouts import same_template

_CREATES = {"Deployment": "replicasets.apps", "Rollout": "replicasets.apps", "CronJob": "jobs.batch"}


def check_objects(draft: Draft, workloads: Mapping[Subject, Entry]) -> None:
    """A Deployment creates a ReplicaSet for each revision, and a CronJob a Job for each run."""
    counted = {entry for quota in draft.cluster.admission.quotas.values() for entry in quota.hard}
    quotas: dict[str, list[Quota]] = {}
    passing: Counter[str] = Counter()  # by namespace, the Jobs that are deleted when they end
    for subject in workloads:
        entry = f"count/{_CREATES.get(subject.kind)}"
        if entry not in counted or (sure := _creates_object(draft, subject)) is None:
            continue
        if subject.namespace not in quotas:
            quotas[subject.namespace] = quotas_in_use(draft, subject.namespace)
        own, charge = quotas[subject.namespace], Counter([entry])
        cause = next((cause for quota in own for cause in quota.excess(charge)), None)
        if not cause and subject.kind == "CronJob":
            # Such Jobs are in the way only if the runs overlap.
            together = Counter({entry: 1 + passing[subject.namespace]})
            cause, sure = next((cause for quota in own for cause in quota.excess(together)), None), False
        if cause:
            what = "next Job" if subject.kind == "CronJob" else "new ReplicaSet"
            message = f"The API server {'would' if sure else 'may'} refuse the {what} of {subject}. The {cause}."
            draft.obstruct(subject, ObstacleReason.REFUSED, message, sure=sure)
        elif subject.kind == "CronJob" and _keeps_no_job(workloads[subject].content["spec"]):
            passing[subject.namespace] += 1
        else:
            for quota in own:
                quota.used.update(charge)


def _keeps_no_job(cron: Mapping[str, Any]) -> bool:
    expires = cron["jobTemplate"]["spec"].get("ttlSecondsAfterFinished") is not None
    return expires or cron.get("successfulJobsHistoryLimit") == 0


def _creates_object(draft: Draft, subject: Subject) -> bool | None:
    """None if it creates none. Otherwise, whether that is sure."""
    live, new = draft.original.workloads.get(str(subject)), draft.workload(subject).template_hash
    if str(subject) not in draft.recorded or draft.frame.filter(subject.pods).is_empty():
        return None
    if subject.kind == "CronJob":
        # A run that ends makes room for the next, as its CronJob then deletes the oldest Job.
        return True if draft.original.pods.frame.filter(subject.pods).is_empty() else None
    if live is None:
        return True
    if any(same_template(each, new) for each in (live.template_hash, *live.revisions)):
        return None
    rollout = draft.cluster.rollouts.get(str(subject))
    return not (rollout and rollout.assumed)


def check_surge(draft: Draft, subject: Subject) -> None:
    """With maxSurge, a DaemonSet deletes an old pod only once the new pod on its node is ready."""
    original = draft.original
    old, new = (frame.filter(subject.pods, ~pl.col("terminating")) for frame in (original.pods.frame, draft.frame))
    for quota in quotas_in_use(draft, subject.namespace) if old.height and new.height else ():
        pod = quota.of_pods(new.head(1), draft.shapes, draft.cluster.workloads)
        quota.used.subtract(quota.of_pods(new, draft.shapes, draft.cluster.workloads))
        # The usage is highest at the first step or at the last.
        at_first = quota.of_pods(old, draft.shapes, original.workloads)
        at_last = quota.of_pods(old.head(1), draft.shapes, original.workloads)
        at_last += quota.of_pods(new.slice(1), draft.shapes, draft.cluster.workloads)
        quota.used.update(at_first | at_last)
        if cause := next(quota.excess(pod), None):
            message = (
                f"The rollout of {subject} would hang: its maxSurge starts a new pod beside the old one. "
                f"The {cause}. Use maxUnavailable instead."
            )
            draft.obstruct(subject, ObstacleReason.ROLLOUT_HANGS, message)
            return
