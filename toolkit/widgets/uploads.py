"""Decides whether uploaded files open a cluster or add to the one that is open."""

import re
from dataclasses import replace
from pathlib import Path

from toolkit.common.text import listed
from toolkit.errors import InputError
from toolkit.progress import Progress
from toolkit.snapshot import Snapshot
from toolkit.sources.classify import classify_files
from toolkit.sources.collector import Collector
from toolkit.sources.files.inputs import Content, read_files
from toolkit.sources.machines.catalog_file import CatalogRequest
from toolkit.widgets.origin import Origin, Reading
from toolkit.widgets.scenario import Scenario

_DUMP = frozenset({"Node", "Pod"})
_GROUP_FILE = frozenset({"node-group file"})
_DESCRIPTION = frozenset({"description"})
_MANIFEST = frozenset({"manifest"})
_TABLE = re.compile(r"\.(csv|tsv|parquet|xlsx)(\.gz)?$", re.IGNORECASE)
_LARGEST_INSPECTED_BYTES = 4_000_000
"""A larger file is taken to be a dump, so that it is parsed only once."""
_WHAT_TO_UPLOAD = (
    "Upload the JSON or YAML that kubectl wrote (gzip is fine), a node-group file, a cloud's description of its "
    "node groups, a manifest, a price table or a saved snapshot. Unpack a zip or tar archive first."
)


def _holds(file: Content | Path) -> frozenset[str]:
    """Nodes, pods, both or neither; or it is a node-group file, a description or a manifest."""
    if isinstance(file, Path) or not isinstance(file.data, bytes) or len(file.data) > _LARGEST_INSPECTED_BYTES:
        return _DUMP
    if not file.data.strip():
        return frozenset()
    collector = Collector(None)
    found = classify_files([file], collector)
    if found.descriptions and not found.read:
        return _DESCRIPTION
    if found.saved or found.group_files:
        return _DUMP if found.saved else _GROUP_FILE
    held = _DUMP & (collector.objects.kinds() | ({"Pod"} if len(collector.pods) else set()))
    return held or (_MANIFEST if collector.manifests and not collector.newest else held)


def _with_files(origin: Origin, files: list[Content]) -> Origin:
    """A file replaces an earlier one of the same name, and a node-group file replaces any earlier one."""
    # A cluster that was not read from files takes a cloud's description in the node-group file's place.
    kinds = (_GROUP_FILE, _DESCRIPTION) if origin.demo or origin.connection or origin.given else (_GROUP_FILE,)
    groups = [file for file in files if _holds(file) in kinds]
    if len(groups) == 1:
        origin, files = replace(origin, node_groups=groups[0]), [file for file in files if file is not groups[0]]
    if files and (origin.demo or origin.connection or origin.given):
        raise InputError(f"{listed(file.name for file in files)} can only be added to a dump. Upload them together.")
    names = {file.name for file in files}
    return replace(origin, files=(*(old for old in origin.files if old.name not in names), *files))


def _is_same_cluster(old: Snapshot, new: Snapshot) -> bool:
    return bool({node.name for node in old.cluster.nodes} & {node.name for node in new.cluster.nodes})


def read_uploads(files: list[Content], scenario: Scenario | None, progress: Progress) -> Reading:
    tables = [file for file in files if _TABLE.search(file.name)]
    if len(tables) > 1:
        raise InputError(f"Upload one price table, not {listed(file.name for file in tables)}.")
    if len(tables) == len(files) and scenario is None:
        raise InputError(f"{listed(file.name for file in tables)} is a table. Open a cluster first, then add prices.")
    try:
        reading = _with_manifests([file for file in files if file not in tables], scenario, progress)
    except InputError as error:
        raise InputError(f"{error} {_WHAT_TO_UPLOAD}") from None
    return _with_prices(reading, tables[0], progress) if tables else reading


def _with_prices(reading: Reading, table: Content, progress: Progress) -> Reading:
    old = reading.origin.catalog
    origin = replace(reading.origin, catalog=CatalogRequest(table, old.discount if old else 0.0))
    try:
        return reading._replace(origin=origin, snapshot=origin.read(progress))
    except InputError as error:
        raise InputError(f"{error} A table is read as prices here. Upload a demand under Cost, Over time.") from None


def _with_manifests(files: list[Content], scenario: Scenario | None, progress: Progress) -> Reading:
    """Loading a manifest adds no pods, so it is set aside to be applied to the cluster."""
    kinds = [_holds(file) for file in files]
    held = _DUMP & frozenset().union(*kinds)
    manifests = [file for file, kind in zip(files, kinds, strict=True) if kind == _MANIFEST and (held or scenario)]
    text = "\n---\n".join(file.data.decode(errors="replace") for file in read_files(manifests, []))
    rest = [file for file in files if file not in manifests]
    if scenario and not rest:
        return Reading(scenario.origin, scenario.read, True, text)
    return _read(rest, held, scenario, progress)._replace(manifest=text)


def _read(files: list[Content], held: frozenset[str], scenario: Scenario | None, progress: Progress) -> Reading:
    if scenario and (not held or (scenario.origin.files and not held & scenario.read.cluster.kinds)):
        origin = _with_files(scenario.origin, files)
        return Reading(origin, origin.read(progress), True)
    origin = _with_files(Origin(), files) if held else Origin(files=tuple(files))
    snapshot = origin.read(progress)
    if scenario is None or not _is_same_cluster(scenario.read, snapshot):
        return Reading(origin, snapshot, False)
    # A newer dump of the open cluster keeps the files that were added to the older one.
    old = scenario.origin
    added = tuple(file for file in old.files if not _holds(file) & _DUMP)
    if old.files and (added or old.node_groups or old.provider):
        origin = _with_files(replace(old, files=added), files)
        snapshot = origin.read(progress)
    return Reading(origin, snapshot, True)
