"""Hooks that Helm or Argo CD runs to their end, one at a time, before it applies the other manifests."""

import polars as pl

from toolkit.model.names import Subject
from toolkit.sources.edits.draft import Draft
from toolkit.sources.edits.quotas import apply_quotas
from toolkit.sources.manifests.bundle import Bundle
from toolkit.sources.manifests.shared_claims import check_shared_claims


def early_hooks(draft: Draft, bundle: Bundle) -> list[Subject]:
    """A manifest that is alone has nothing to wait for it, so its pods stay in the table."""
    is_upgrade = any(str(each) in draft.cluster.workloads for each in bundle.workloads if each.kind != "Job")
    found = []
    for subject, entry in bundle.workloads.items():
        notes = entry.content["metadata"].get("annotations") or {}
        helm, argo = notes.get("helm.sh/hook") or "", notes.get("argocd.argoproj.io/hook") or ""
        in_helm = ("pre-install" in helm or "pre-upgrade" in helm) and (
            f"post-{'upgrade' if is_upgrade else 'install'}" not in helm
        )
        if subject.kind in ("Job", "Pod") and not entry.custom and (in_helm or argo == "PreSync"):
            found.append(subject)
    return found if len(bundle.workloads) > 1 else []


def end_hook(draft: Draft, subject: Subject) -> None:
    """Records the pods as they are while the hook runs, and then removes the hook's."""
    if not draft.frame.filter(subject.pods, pl.col("node").is_null()).is_empty():
        check_shared_claims(draft, [subject])
        apply_quotas(draft)
        draft.change(hooks=draft.cluster.hooks | {str(subject): draft.finish().pods})
    draft.remove(subject.pods)
