"""Sorts the objects of manifests into workloads, their surroundings, and what cannot be used."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from toolkit.common.advice import Advice, Message
from toolkit.common.text import listed
from toolkit.errors import InputError
from toolkit.model.names import Subject
from toolkit.model.status import PRIORITY_CONFIG_MAP
from toolkit.sources.files import limits
from toolkit.sources.files.documents import read_objects
from toolkit.sources.files.errors import reading
from toolkit.sources.files.inputs import Input
from toolkit.sources.kube import raw
from toolkit.sources.kube.objects import Objects, Stored, describe
from toolkit.sources.manifests.controllers import WORKLOAD_KINDS
from toolkit.sources.manifests.kinds import gateway_controllers, is_built_in, makes_no_pods
from toolkit.sources.manifests.policies import SCALED_OBJECT

_CLUSTER_SCOPED = ("Namespace", "PriorityClass", "RuntimeClass", "StorageClass", "PersistentVolume")
_SURROUNDINGS = (
    *_CLUSTER_SCOPED,
    "LimitRange",
    "ResourceQuota",
    "HorizontalPodAutoscaler",
    "VerticalPodAutoscaler",
    "PersistentVolumeClaim",
    "PodDisruptionBudget",
    "ConfigMap",
    SCALED_OBJECT,
)


class _Metadata(raw.Metadata):
    generate_name: str | None = None


class _Head(raw.Wire):
    api_version: str = ""
    metadata: _Metadata | None = None


class Entry(NamedTuple):
    source: str
    content: dict[str, Any]
    owner: Subject | None
    custom: bool


@dataclass
class Bundle:
    sources: list[str] = field(default_factory=list)
    workloads: dict[Subject, Entry] = field(default_factory=dict)
    surroundings: Objects = field(default_factory=Objects)
    warnings: list[str] = field(default_factory=list)


def read_bundle(
    inputs: Iterable[Input], namespace: str, ignored_kinds: Collection[str], gateways: Mapping[str, str]
) -> Bundle:
    """Of two objects with one name the later counts, as with `kubectl apply`."""
    entries: dict[Subject, Entry] = {}
    skipped: list[str] = []
    sources: dict[str, None] = {}
    hooks, ignored = [], {kind.lower() for kind in ignored_kinds}
    objects = list(read_objects(*inputs, skipped=skipped))
    gateways = {**gateways, **gateway_controllers(content for _, content in objects)}
    for number, (source, content) in enumerate(objects):
        kind, group, sources[source] = content["kind"], str(content["apiVersion"]).rpartition("/")[0], None
        kind = SCALED_OBJECT if f"{kind}.{group}" == SCALED_OBJECT else kind
        # OpenKruise's StatefulSet and DaemonSet extend the built-in ones.
        built_in = is_built_in(group) or kind == SCALED_OBJECT or (group == "apps.kruise.io" and kind in WORKLOAD_KINDS)
        read = (
            built_in
            and kind in (*WORKLOAD_KINDS, *_SURROUNDINGS)
            and (kind != "ConfigMap" or _is_priority_table(content))
        )
        if content["kind"].lower() in ignored or (not read and makes_no_pods(group, content, gateways)):
            continue
        with reading(f"{source}: {kind[:60]}"):
            metadata = msgspec.convert(content, _Head).metadata or _Metadata()
            name = metadata.name or (metadata.generate_name and f"{metadata.generate_name}{number}")
            if not name:
                raise InputError("metadata.name is missing.")
            subject = Subject("" if read and kind in _CLUSTER_SCOPED else metadata.namespace or namespace, kind, name)
            if _is_idle_hook(metadata):
                hooks.append(str(subject))
                continue
            owner = raw.controller(metadata.owner_references)
            content["metadata"] |= {"name": name, "namespace": subject.namespace}
            controller = owner and Subject(subject.namespace, owner.kind, owner.name)
            entries[subject] = Entry(source, _whole_numbers(content), controller, custom=not read)
    if not sources:
        raise InputError(Message("The manifests hold no Kubernetes objects.", Advice.GIVE_MANIFESTS))

    bundle = Bundle(list(sources))
    for subject, entry in entries.items():
        if subject.kind in _SURROUNDINGS and not entry.custom:
            stored = Stored(msgspec.Raw(msgspec.json.encode(entry.content)), entry.source)
            bundle.surroundings.add(subject.kind, subject.namespace, subject.name, stored)
        elif entry.owner not in entries:  # `kubectl get all` prints a workload's ReplicaSets and pods too
            bundle.workloads[subject] = entry
    if len(bundle.workloads) > limits.MAX_WORKLOADS:
        raise InputError(
            f"{listed(sources)}: more than {limits.MAX_WORKLOADS:,} workloads, which is the limit for one edit. "
            "If this is a dump, load it."
        )
    if hooks:
        bundle.warnings.append(f"Left out Helm hooks that no install or upgrade runs: {listed(hooks)}.")
    if skipped:
        bundle.warnings.append(f"Skipped files that hold no manifests: {listed(skipped)}.")
    return bundle


def where(subject: Subject, entry: Entry) -> str:
    return describe(entry.source, subject.kind, subject.namespace, subject.name)


def _whole_numbers(value: Any) -> Any:
    """kubectl sends `replicas: 3.0`, as a template's arithmetic may print it, as 3."""
    if isinstance(value, dict):
        return {key: _whole_numbers(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(each) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value


def _is_priority_table(content: dict[str, Any]) -> bool:
    metadata = content.get("metadata")
    return isinstance(metadata, dict) and metadata.get("name") == PRIORITY_CONFIG_MAP


def _is_idle_hook(metadata: raw.Metadata) -> bool:
    hook = (metadata.annotations or {}).get("helm.sh/hook")
    return hook is not None and "install" not in hook and "upgrade" not in hook
