"""The edits that the controls make to a snapshot."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from toolkit.model.names import pool_groups
from toolkit.model.nodes import NodeGroup
from toolkit.snapshot import Snapshot
from toolkit.widgets import catalog


@dataclass(frozen=True)
class WhatIf:
    key: Hashable
    """A later what-if with the same key replaces this one."""
    apply: Callable[[Snapshot], Snapshot]
    call: str = ""
    """The Python call, where the snapshot's own record of the edit is incomplete."""
    value: Any = None
    """What was typed or chosen."""
    read: Callable[[Snapshot], Any] | None = None
    """Reads the same value from a snapshot, to see whether another what-if has changed it."""
    code: str = ""
    """The command or patch that makes it real."""
    is_flag: bool = False
    """It came from a pasted `--nodes` flag."""


def group_of(snapshot: Snapshot, group_id: str) -> NodeGroup | None:
    return next((group for group in snapshot.cluster.groups if group.id == group_id), None)


def known_value(snapshot: Snapshot, group_id: str, field: str) -> Any:
    """None for a maximum that is only assumed, or that belongs to a group that is not autoscaled."""
    group = group_of(snapshot, group_id)
    if group is None or (field == "max_size" and (group.max_assumed or not group.autoscaled)):
        return None
    return getattr(group, field)


def group_edit(group: str, field: str, value: Any) -> WhatIf:
    return WhatIf(
        (field, group),
        lambda snapshot: snapshot.with_node_group(group, **{field: value}),
        value=value,
        read=lambda snapshot: known_value(snapshot, group, field),
    )


def pool_of(snapshot: Snapshot, group_id: str) -> tuple[str, ...]:
    """The ids of the groups whose limits the cloud sets together with this one's."""
    group = group_of(snapshot, group_id)
    return tuple(each.id for each in pool_groups(snapshot.cluster, group)) if group else (group_id,)


def shared_value(snapshot: Snapshot, groups: Sequence[str], field: str) -> Any:
    """As `known_value`, and None where the groups differ."""
    first, *others = (known_value(snapshot, group, field) for group in groups)
    return first if all(each == first for each in others) else None


def group_sizes(groups: Sequence[str], sizes: Mapping[str, Any], *, is_flag: bool = False) -> WhatIf:
    """The minimum and maximum are one edit, because each is valid only beside the other."""

    def apply(snapshot: Snapshot) -> Snapshot:
        for group in groups:
            snapshot = snapshot.with_node_group(group, **sizes)
        return snapshot

    return WhatIf(
        ("sizes", *groups),
        apply,
        value=sizes,
        read=lambda snapshot: {field: shared_value(snapshot, groups, field) for field in sizes},
        is_flag=is_flag,
    )


def node_template(group: str, template: Mapping[str, Any], typed: Mapping[str, str]) -> WhatIf:
    """Adds the group if the snapshot does not have it."""
    return WhatIf(("template", group), lambda snapshot: snapshot.with_node_group(group, template=template), value=typed)


def replicas(workload: str, count: int) -> WhatIf:
    def read(snapshot: Snapshot) -> int:
        found = catalog.workloads(snapshot).get(workload)
        return found.replicas if found else 0

    return WhatIf(("replicas", workload), lambda old: old.with_replicas(workload, count), value=count, read=read)


def lost_zone(zone: str) -> WhatIf:
    return WhatIf("zone", lambda snapshot: snapshot.without_nodes(zone=zone), value=zone)


def hpas_at_max() -> WhatIf:
    return WhatIf("hpas", lambda snapshot: snapshot.with_hpas_at_max(), value=True)


def manifest(text: str) -> WhatIf:
    return WhatIf("manifest", lambda old: old.with_manifests(text=text), f"with_manifests(text={text!r})", text)
