"""Gathers Kubernetes objects, from files or from the API's pages, until a cluster is built from them."""

from collections.abc import Callable, Sequence

import msgspec
from msgspec import Raw

from toolkit.errors import InputError
from toolkit.model.cluster import Cluster
from toolkit.model.status import PRIORITY_CONFIG_MAP, STATUS_CONFIG_MAP
from toolkit.progress import Progress
from toolkit.sources.autoscaler.snapshotz import DebuggingSnapshot
from toolkit.sources.autoscaler.status import Status
from toolkit.sources.clouds.records import Records
from toolkit.sources.files import limits
from toolkit.sources.files.documents import FOR_PEOPLE, Document, UnrelatedError, json_document
from toolkit.sources.files.errors import FAULTS, located, object_name
from toolkit.sources.files.kinds import checked_namespace, qualified_kind
from toolkit.sources.kube import raw
from toolkit.sources.kube.objects import Objects, Stored
from toolkit.sources.kube.pod_outline import decode_outline
from toolkit.sources.kube.pod_rows import PodRows


class _Name(raw.Wire):
    name: str | None = None
    namespace: str | None = None
    creation_timestamp: raw.Time | None = None


class _Head(raw.Wire):
    kind: str | None = None
    api_version: str | None = None
    metadata: _Name | None = None


_decode_head = msgspec.json.Decoder(_Head).decode
_WORKLOADS = (
    *("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "Job", "CronJob"),
    *("Rollout.argoproj.io", "StatefulSet.apps.kruise.io"),
)
ADDS_NO_PODS = "are manifests, so loading them adds no pods."
"""Part of the warning about `Collector.manifests`."""
_NOT_OBJECTS = {
    "Config": "this is a kubeconfig. To read its cluster, give it to connect, or as --kubeconfig.",
    "Table": FOR_PEOPLE,
}


class Collector:
    """Add documents or items, then pass it to `build`. An object given twice counts once."""

    def __init__(self, progress: Progress | None = None) -> None:
        self.progress = progress or Progress()
        self.objects = Objects()
        self.pods = PodRows()
        self.warnings = self.objects.warnings
        self.covered: set[str] = set()
        self.newest = 0.0
        self.statuses: list[Status] = []
        """Read from bare text. The ConfigMap is among the objects."""
        self.debugging: list[DebuggingSnapshot] = []
        self.records = Records()
        """The clouds' descriptions of the node groups."""
        self.manifests: set[str] = set()
        """Files with workloads that no API server has seen."""
        self.fetch_config_map: Callable[[str, str | None], None] = lambda name, namespace: None
        """A live cluster adds a ConfigMap on request, because the autoscaler's flags give its name and namespace."""
        self.fetch_records: Callable[[Cluster], None] = lambda cluster: None
        """A live cluster's cloud is read on request, because the nodes tell which cloud and region it is."""
        self.is_live = False
        self._count = 0

    def cover(self, *kinds: str) -> None:
        """Record that these kinds were listed in full, so that an empty list means that the cluster has none."""
        self.covered.update(kinds)

    def add_document(self, document: Document, source: str) -> None:
        """Call it inside `reading(source)`."""
        if document.item_kind:
            self.cover(qualified_kind(document.item_kind, document.api_version))
        self.add_items(document.items, source, document.item_kind, document.api_version)

    def add_items(
        self, items: Sequence[Raw], source: str, kind: str = "", api_version: str = "", *, fallback: bool = False
    ) -> None:
        """`kind` is for items that state none. A `fallback` never replaces an object that is already here."""
        first, total = self._count + 1, self._count + len(items)
        limits.check_objects(total)
        add_pod, expect_pod = self.pods.add, kind in ("", "Pod")
        for item in items:
            self._count += 1
            if not self._count % 4096:
                self.progress.update(self._count, total, f"Reading {source}")
            try:
                # Most objects are pods, and they come together. So after a pod, try to decode a pod first.
                if expect_pod:
                    try:
                        pod = decode_outline(item)
                    except msgspec.ValidationError:
                        pass
                    else:
                        if (pod.kind or kind) == "Pod" and pod.api_version in ("v1", None):
                            add_pod(pod, item, source, fallback)
                            continue
                expect_pod = self._add(item, source, kind, api_version, fallback)
            except FAULTS as error:
                # Only a file with no objects so far may be skipped. Otherwise a part of it would stay loaded.
                if isinstance(error, UnrelatedError) and self._count == first:
                    raise
                raise located(_name_of(item, kind), error) from None

    def _add(self, item: Raw, source: str, kind: str, api_version: str, fallback: bool) -> bool:
        head = _decode_head(item)
        if not (head.kind or kind):
            if head.metadata and head.metadata.name:
                raise InputError("kind is missing.")
            raise UnrelatedError("holds an object with no `kind`.")
        kind = qualified_kind(head.kind or kind, head.api_version or api_version)
        metadata = head.metadata or _Name()
        if kind == "Pod":
            self.pods.add(decode_outline(item), item, source, fallback)
        elif kind.endswith("List") and (inner := json_document(item)).is_list:
            self.add_document(inner, source)
        elif kind in _NOT_OBJECTS and not metadata.name:
            raise UnrelatedError(_NOT_OBJECTS[kind])
        elif kind == "Status":
            raise InputError("this is an error from the API server, not a cluster's objects. Capture them again.")
        elif kind != "Secret" and (kind != "ConfigMap" or _may_be_autoscalers(metadata.name, item)):
            if not metadata.name and kind in ("Node", "DaemonSet", "PersistentVolume", "PersistentVolumeClaim"):
                raise InputError("metadata.name is missing.")
            self.newest = max(self.newest, raw.seconds(metadata.creation_timestamp))
            if kind in _WORKLOADS and not metadata.creation_timestamp and "autoscaler" not in (metadata.name or ""):
                self.manifests.add(source)
            name = metadata.name or f"#{self._count}"
            self.objects.add(
                kind, checked_namespace(metadata.namespace or ""), name, Stored(item, source), fallback=fallback
            )
        return kind == "Pod"


def _may_be_autoscalers(name: str | None, config_map: Raw) -> bool:
    """--status-config-map-name can give the status any name."""
    return name in (STATUS_CONFIG_MAP, PRIORITY_CONFIG_MAP) or b'"status"' in bytes(config_map)


def _name_of(item: Raw, kind: str) -> str:
    try:
        value = msgspec.json.decode(item)
        metadata = value.get("metadata") or {}
        names = (metadata.get("namespace"), metadata.get("name"))
        return object_name(value.get("kind") or kind or "an object", *(str(n or "")[:253] for n in names))
    except (*FAULTS, AttributeError):
        return kind or "an item"
