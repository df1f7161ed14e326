"""The fields of a workload that the API server lets no update change."""

from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

import msgspec

from toolkit.sources.kube import raw
from toolkit.sources.kube.shapes import label_selector
from toolkit.sources.kube.storage import RawClaim, read_claim

IMMUTABLE_KINDS = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job")


class _Container(raw.Wire):
    image: str | None = None


class _Pod(raw.Wire):
    containers: list[_Container] | None = None


class _Template(raw.Wire):
    spec: _Pod | None = None


class _Spec(raw.Wire):
    selector: raw.LabelSelector | None = None
    service_name: str | None = None
    pod_management_policy: str | None = None
    volume_claim_templates: list[RawClaim] | None = None
    template: _Template | None = None


class _Metadata(raw.Metadata):
    generate_name: str | None = None


class Controller(raw.Wire):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    spec: _Spec | None = None


def is_recreated(manifest: Mapping[str, Any]) -> bool:
    """Whether the tool that deploys it deletes the old object, if that cannot be updated."""
    notes, labels = (raw.strings(manifest["metadata"].get(key)) for key in ("annotations", "labels"))
    # Argo CD's Replace=true alone is still an update.
    options = {each.strip() for each in notes.get("argocd.argoproj.io/sync-options", "").split(",")}
    flux = {each.get("kustomize.toolkit.fluxcd.io/force", "").lower() for each in (notes, labels)}
    return (
        "Force=true" in options or "enabled" in flux or bool(notes.keys() & {"helm.sh/hook", "argocd.argoproj.io/hook"})
    )


def immutable_fields(kind: str, controller: Controller, *, stored: bool) -> dict[str, str]:
    """A hash by field. For a manifest, only of the fields that it states. Of a Job's template, only the images."""
    spec, metadata = controller.spec or _Spec(), controller.metadata
    values: dict[str, object] = {}
    if kind == "Job":
        images = [each.image for each in (spec.template and spec.template.spec and spec.template.spec.containers) or ()]
        if images and all(images) and not metadata.generate_name:
            values["spec.template"] = images
    elif spec.selector:
        values["spec.selector"] = label_selector(spec.selector)
    if kind == "StatefulSet":
        claims = [
            (each.metadata.name, raw.strings(each.metadata.labels), msgspec.structs.astuple(read_claim(each)))
            for each in spec.volume_claim_templates or ()
        ]
        for name, stated, value in (
            ("serviceName", spec.service_name, spec.service_name or ""),
            ("podManagementPolicy", spec.pod_management_policy, spec.pod_management_policy or "OrderedReady"),
            ("volumeClaimTemplates", spec.volume_claim_templates, claims),
        ):
            if stored or stated is not None:
                values[f"spec.{name}"] = value
    return {
        name: blake2b(msgspec.json.encode(value, order="sorted"), digest_size=4).hexdigest()
        for name, value in values.items()
    }
