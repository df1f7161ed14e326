"""What makes `kubectl apply` refuse a built-in workload.

What-ifs often leave out fields that play no part in scheduling, so a missing field is only a warning.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from toolkit.common.text import listed
from toolkit.model.names import Subject
from toolkit.model.rollouts import ObstacleReason
from toolkit.model.selectors import selects
from toolkit.model.shape import ClaimRef
from toolkit.sources.edits.draft import Draft
from toolkit.sources.kube import raw
from toolkit.sources.kube.shapes import label_selector, millis
from toolkit.sources.manifests import wire
from toolkit.sources.manifests.admission import Admitter
from toolkit.sources.manifests.controllers import Derived, Manifest
from toolkit.sources.manifests.immutable import Controller, immutable_fields, is_recreated

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_VALUE = re.compile(r"([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?")
_SELECTING = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")


class _Mount(raw.Wire):
    name: str | None = None


class _Mounts(raw.Wire):
    volume_mounts: list[_Mount] | None = None


def validate(draft: Draft, manifest: Manifest, content: Mapping[str, Any]) -> None:
    subject, clauses = manifest.subject, list(dict.fromkeys(_invalid_values(manifest)))
    if "beta" in content["apiVersion"]:
        clauses.append(f"it no longer serves {content['apiVersion'][:60]}")
    if (changed := changed_immutable_fields(draft, subject, content)) and not is_recreated(content):
        clauses.append(f"{listed(changed)} cannot change, unless you delete the {subject.kind} first")
    for clause in clauses:
        draft.obstruct(subject, ObstacleReason.REFUSED, f"The API server would refuse {subject}: {clause}.")
    if missing := _missing_fields(manifest):
        draft.warnings.append(f"{subject} lacks {listed(missing)}, which the API server needs.")


def changed_immutable_fields(draft: Draft, subject: Subject, content: Mapping[str, Any]) -> list[str]:
    live = draft.cluster.immutable.get(str(subject), {})
    new = immutable_fields(subject.kind, msgspec.convert(content, Controller), stored=False) if live else {}
    return [name for name in new if live.get(name, new[name]) != new[name]]


def check_new_claims(draft: Draft, admitter: Admitter, derived: Derived, added: range) -> None:
    """Raises `RefusedError`. A StatefulSet creates a claim only for an `added` pod that has none yet."""
    pod, first, known = derived.blueprint.pod, derived.workload.first_ordinal, draft.cluster.storage.claims
    for name, claim in derived.blueprint.claims.items():
        keys = (f"{pod.namespace}/{name}-{first + number}" for number in added)
        if claim and (ClaimRef(name, ephemeral=True) in pod.volumes or any(key not in known for key in keys)):
            admitter.check_claim(claim, name, pod.namespace)


def _missing_fields(manifest: Manifest) -> list[str]:
    missing = ["spec.selector"] if manifest.subject.kind in _SELECTING and not manifest.spec.selector else []
    for each in _pod(manifest).all_containers:
        resources = each.resources or wire.Resources()
        devices = (name for name in resources.requests or () if _is_device(name))
        missing += [f"a container's {name}" for name in ("name", "image") if not getattr(each, name)]
        missing += [f"a limit for {name}" for name in devices if name not in (resources.limits or ())]
    return list(dict.fromkeys(missing))


def _invalid_values(manifest: Manifest) -> Iterator[str]:
    """Yields clauses."""
    subject, spec, pod = manifest.subject, manifest.spec, _pod(manifest)
    labels = raw.strings(spec.template and spec.template.metadata and spec.template.metadata.labels)
    if len(subject.name) > (52 if subject.kind == "CronJob" else 63 if subject.kind == "Job" else 253):
        yield "its name is too long"
    elif not all(re.fullmatch(_LABEL, part) for part in subject.name.split(".")):
        yield "its name may hold only lower-case letters, digits, dashes and dots"
    if subject.kind in _SELECTING and spec.selector:
        if not (selector := label_selector(spec.selector)):
            yield "its selector is empty"
        elif not selects(selector, labels):
            yield "its selector does not match the labels of its pod template"
    for key, value in (labels | raw.strings(pod.node_selector)).items():
        if not _VALUE.fullmatch(value):
            yield f"the label {key[:80]} needs a value of at most 63 letters, digits, dashes, dots and underscores"
    if subject.kind in ("Job", "CronJob"):
        # The default, Always, is wrong for a Job. One that lacks other fields too was not written to be applied.
        if pod.restart_policy not in ("Never", "OnFailure") and (pod.restart_policy or not _missing_fields(manifest)):
            yield "a Job's pods need the restartPolicy Never or OnFailure"
    elif subject.kind != "Pod":
        if (pod.restart_policy or "Always") != "Always":
            yield f"a {subject.kind}'s pods need the restartPolicy Always"
        if pod.active_deadline_seconds is not None:
            yield f"a {subject.kind}'s pods cannot have activeDeadlineSeconds"
    if any(each.operator == "Exists" and each.value for each in pod.tolerations or ()):
        yield "a toleration with the operator Exists cannot have a value"
    if any(each.max_skew < 1 for each in pod.topology_spread_constraints or ()):
        yield "maxSkew must be at least 1"
    yield from _invalid_containers(manifest, pod)


def _invalid_containers(manifest: Manifest, pod: wire.PodSpec) -> Iterator[str]:
    for name, uses in Counter(each.name for each in pod.all_containers if each.name).items():
        if uses > 1:
            yield f"two containers have the name {name[:80]!r}"
        if len(name) > 63 or not re.fullmatch(_LABEL, name):
            yield f"the container name {name[:80]!r} may hold only up to 63 lower-case letters, digits and dashes"
    for each in pod.all_containers:
        resources = each.resources or wire.Resources()
        requests, limits = millis(resources.requests, "requests"), millis(resources.limits, "limits")
        for name in filter(_is_device, limits):
            if requests.get(name, limits[name]) != limits[name]:
                yield f"the request for {name} must equal its limit"
            elif limits[name] % 1000:
                yield f"the limit for {name} must be a whole number"
    volumes = {each.name for each in pod.volumes or ()}
    volumes |= {each.metadata.name for each in manifest.spec.volume_claim_templates or ()}
    for mount in _mounts(manifest.template["spec"]):
        if mount not in volumes:
            yield f"a container mounts {mount[:80]!r}, which is none of its volumes"


def _mounts(pod: Mapping[str, Any]) -> list[str]:
    containers = msgspec.convert([*(pod.get("initContainers") or ()), *pod["containers"]], list[_Mounts])
    return [mount.name for each in containers for mount in each.volume_mounts or () if mount.name]


def _pod(manifest: Manifest) -> wire.PodSpec:
    return (manifest.spec.template and manifest.spec.template.spec) or wire.PodSpec()


def _is_device(resource: str) -> bool:
    return resource.startswith("hugepages-") or ("/" in resource and "kubernetes.io/" not in resource)
