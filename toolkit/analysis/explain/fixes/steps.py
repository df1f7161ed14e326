"""The changes that a fix can be made of, each with its edit, its description and its snippet."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial
from typing import TYPE_CHECKING, Any

from toolkit.analysis import commands
from toolkit.analysis.explain.checks.group_limits import limit_amount, limit_flag, limit_unit
from toolkit.analysis.explain.fixes import snippets
from toolkit.analysis.explain.fixes.fix import Change
from toolkit.analysis.explain.wording import amount, requirement_text, told_apart
from toolkit.analysis.pool_commands import NewPool, create_pool
from toolkit.common.text import listed
from toolkit.engine import MAX_NODES_TOTAL, Context, Limits, Run
from toolkit.model.autoscaler.settings import Settings
from toolkit.model.names import Subject, pool_groups
from toolkit.model.nodes import NodeGroup
from toolkit.model.quantity import to_quantity
from toolkit.model.selectors import Requirement, Taint

if TYPE_CHECKING:
    from toolkit.snapshot import Snapshot

    Edited = tuple[Snapshot, Settings]

_LARGEST_GROUP = 100_000


@dataclass(frozen=True)
class Parameter:
    """A number that a step raises. The search starts at `upper_bound`, and lowers it to the least that works."""

    now: int
    guess: int
    upper_bound: int
    set_to: Callable[[int], Change]
    used: Callable[[Run], int] | None = None
    """How much of it a run took, if it limits nodes."""
    per_node: int = 1
    """How much of it the largest node takes."""


@dataclass(frozen=True)
class FixStep:
    key: tuple[object, ...]
    """What it changes. A fix changes nothing twice."""
    weight: float
    """How much it asks of the user. The lightest fix ranks first."""
    change: Change
    parameter: Parameter | None = None
    value: int | None = None
    """Of the parameter, once the search has lowered it."""

    @property
    def makes_room(self) -> bool:
        return self.parameter is not None and self.change.kind in ("max size", "flag")


def _edit(method: str, arguments: tuple[Any, ...], keywords: Any, snapshot: "Snapshot", settings: Settings) -> "Edited":
    return getattr(snapshot, method)(*arguments, **keywords), settings


def calling(method: str, *arguments: Any, **keywords: Any) -> "partial[Edited]":
    return partial(_edit, method, arguments, keywords)


def with_settings(values: Mapping[str, Any], snapshot: "Snapshot", settings: Settings) -> "Edited":
    def merged(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(dict.fromkeys([*getattr(settings, name), *value]))
        return {**settings.gpu_total, **value} if name == "gpu_total" else value

    return snapshot, settings.replace(**{name: merged(name, value) for name, value in values.items()})


def _resize(group: NodeGroup, size: int, snapshot: "Snapshot", settings: Settings) -> "Edited":
    """A `--nodes` that is not the snapshot's own overrides the group's bounds, so it must change too."""
    flags = [
        each if each in snapshot.settings.nodes else commands.nodes_flag(each, group, None, size) or each
        for each in settings.nodes
    ]
    changed = settings if flags == list(settings.nodes) else settings.replace(nodes=flags)
    name = group.name if len(pool_groups(snapshot.cluster, group)) > 1 else group.id
    return snapshot.with_node_group(name, max_size=size), changed


def _final_size(group: str, run: Run) -> int:
    """Of a pool's zones, the largest."""
    groups = run.trace.loops[-1].groups
    own = {each.id for each in pool_groups(run.snapshot.cluster, next(each for each in groups if each.id == group))}
    return max(each.target_size for each in groups if each.id in own)


def _max_size_parameter(group: str, now: int, guess: int, waiting: int, set_to: Callable[[int], Change]) -> Parameter:
    return Parameter(now, guess, min(_LARGEST_GROUP, guess + waiting), set_to, partial(_final_size, group))


def raise_max_size(context: Context, group: NodeGroup, name: str, nodes: int, waiting: int) -> FixStep:
    """`nodes` is a guess at how many more are needed, and `waiting` is an upper bound."""
    zones = pool_groups(context.cluster, group)
    name = f"{group.name}, in each of its {len(zones)} zones," if len(zones) > 1 else name

    def set_to(size: int) -> Change:
        raised = f"Raise the maximum size of node group {name} from {group.max_size:,} to {size:,}"
        return Change(
            kind="max size" if group.autoscaled else "autoscaling",
            description=raised
            if group.autoscaled
            else f"Turn on autoscaling for {name}, with a maximum size of {size:,}",
            code=commands.set_limits(context.cluster, context.settings, group, high=size),
            group=group.id,
            max_size=size,
            _edit=partial(_resize, group, size),
        )

    now = max(group.max_size, group.target_size) if group.autoscaled else group.target_size
    parameter = _max_size_parameter(group.id, now, now + nodes, waiting, set_to)
    return FixStep(("max size", zones[0].id), 1 if group.autoscaled else 2, set_to(parameter.upper_bound), parameter)


def resume(context: Context, group: NodeGroup, name: str) -> FixStep:
    change = Change(
        kind="autoscaling",
        description=f"Start node group {name}" if group.resize_error else f"Resume the launches of node group {name}",
        code=commands.resume(context.cluster, group),
        group=group.id,
        gives_up="Someone may have stopped the group on purpose. Ask why first.",
        _edit=calling("with_node_group", group.id, out_of_stock=False, resize_error=""),
    )
    return FixStep(("resume", group.id), 0.9, change)


def _final_use(resource: str, run: Run) -> int:
    limits = Limits(run.trace.context, run.trace.loops[-1].groups)
    return limits.node_count if resource == MAX_NODES_TOTAL else -(-limits.used[resource] // limit_unit(resource))


def raise_limit(settings: Settings, resource: str, now: int, guess: int, upper_bound: int, node: int) -> FixStep:
    """The amounts are as `Limits` counts them."""
    flag, unit = limit_flag(resource), limit_unit(resource)
    name = flag.replace("-", "_")

    def set_to(most: int) -> Change:
        value: object = most
        text = str(most)
        if name == "gpu_total":
            value = {resource: (low := settings.gpu_total[resource][0], most)}
            text = f"{resource}:{low}:{most}"
        elif resource != MAX_NODES_TOTAL:
            value = text = f"{getattr(settings, name)[0]}:{most}"
        description = f"Raise --{flag} from {now // unit:,}{'Gi' * (unit > 1)} to {limit_amount(resource, most * unit)}"
        return Change(
            kind="flag",
            description=description,
            code=commands.flag(flag, text),
            _edit=partial(with_settings, {name: value}),
        )

    used = partial(_final_use, resource)
    parameter = Parameter(now // unit, -(-guess // unit), -(-upper_bound // unit), set_to, used, -(-node // unit))
    return FixStep(("limit", resource), 1.1, set_to(parameter.upper_bound), parameter)


def set_flag(name: str, value: object, description: str, weight: float) -> FixStep:
    """A list is added to what the flag holds."""
    text = ",".join(value) if isinstance(value, list) else str(value).lower() if isinstance(value, bool) else value
    code, edit = commands.flag(name.replace("_", "-"), text), partial(with_settings, {name: value})
    return FixStep(("flag", name, text), weight, Change(kind="flag", description=description, code=code, _edit=edit))


def lower_request(context: Context, workload: Subject, resource: str, needed: int, most: int) -> FixStep:
    quantity, ranges = to_quantity(resource, most), context.cluster.admission.ranges_in(workload.namespace)
    is_tied = any(resource in each.max_ratio for each in ranges)
    change = Change(
        kind="request",
        gives_up=f"A LimitRange ties the {resource} limit to the request, so the limit may fall too."
        if is_tied
        else None,
        description=f"Lower the pod's {resource} request from {told_apart(resource, needed, most)} to {quantity}",
        code=snippets.request(context, workload, resource, most, needed - most),
        _edit=calling("with_requests", str(workload), resources={resource: quantity}),
    )
    return FixStep(("request", resource), 1.5 + 8 * (1 - most / needed), change)


def tolerate(workload: Subject, taint: Taint, name: str, weight: float) -> FixStep:
    gives_up = f"The taint reserves {name} for other pods. This pod may then share those nodes and use their room."
    if re.search("spot|preemptible", str(taint), re.I):
        gives_up = (
            f"The taint keeps pods off the spot nodes of {name}. The cloud may take such a node back at any time."
        )
    change = Change(
        kind="toleration",
        gives_up=gives_up,
        description=f"Tolerate the taint {taint} of {name}",
        code=snippets.toleration(workload, taint),
        _edit=calling("with_toleration", str(workload), str(taint)),
    )
    return FixStep(("toleration", taint), weight, change)


def reselect(workload: Subject, old: Requirement, near: tuple[str, str] | None, *, in_affinity: bool) -> FixStep:
    """Without a `near` label, the requirement is dropped."""
    labels: dict[str, list[str] | None] = {old.key: None}
    was, description = requirement_text(old), f"Drop the pod's requirement of {requirement_text(old)}"
    if near:
        # The other values that the pod accepts stay.
        typo = max(
            old.values, key=lambda value: SequenceMatcher(None, value.lower(), near[1].lower()).ratio(), default=""
        )
        labels[near[0]] = values = [near[1] if value == typo else value for value in old.values] or [near[1]]
        description = f"Select {requirement_text(Requirement(near[0], 'In', tuple(values)))} instead of {was}"
    gives_up = "The pod may then run on nodes that this requirement kept it from. Check why it was set."
    if re.search("spot|preemptible|capacity.?type|lifecycle|scalesetpriority|provisioning", old.key, re.I):
        gives_up = "The pod may then run on either kind of node: on-demand, or spot, which the cloud may take back."
    change = Change(
        kind="selector",
        gives_up=None if near else gives_up,
        description=description,
        code=snippets.selector(workload, labels, in_affinity=in_affinity),
        _edit=calling("with_node_selector", str(workload), labels),
    )
    return FixStep(("selector", old.key), 1.2 if near else 5, change)


def _on_template(group: NodeGroup, key: object, weight: float, description: str, code: str, **edit: Any) -> FixStep:
    call = calling("with_node_group", group.id, **edit)
    change = Change(kind="template", description=description, code=code, group=group.id, _edit=call)
    return FixStep(("template", key, group.id), weight, change)


def add_label(context: Context, group: NodeGroup, name: str, key: str, value: str, weight: float) -> FixStep:
    code = snippets.group_label(context, group, key, value)
    return _on_template(
        group, key, weight, f"Add the label {key}={value} to node group {name}", code, labels={key: value}
    )


def declare_label(context: Context, group: NodeGroup, name: str, key: str, value: str) -> FixStep:
    description = f"Tell the autoscaler that the nodes of node group {name} have the label {key}={value}"
    code = snippets.template_label(context, group, key, value)
    return _on_template(group, key, 1, description, code, labels={key: value})


def declare(context: Context, group: NodeGroup, name: str, resource: str, value: int) -> FixStep:
    quantity = to_quantity(resource, value)
    description = (
        f"Declare {amount(resource, value)}, or what its nodes really have, in the template of node group {name}"
    )
    code, template = snippets.group_resource(context, group, resource, quantity), {"resources": {resource: quantity}}
    return _on_template(group, resource, 1.3, description, code, template=template, price_per_hour=group.price_per_hour)


def untaint(group: NodeGroup, nodes: Sequence[str], taint: Taint, kept: Sequence[Taint]) -> FixStep:
    description = f"Remove the taint {taint} from {listed(nodes, 3)}"
    return _on_template(group, taint, 1.4, description, snippets.untaint(nodes, taint), taints=list(kept))


def new_group(
    context: Context,
    pool: NewPool,
    what: str,
    template: Mapping[str, Any],
    inherited: Mapping[str, Any],
    price: float | None,
    nodes: int,
    waiting: int,
) -> FixStep:
    """`template` is a short one of what differs, and `what` says it in words. `inherited` completes it."""
    name, like = pool.name, pool.like
    labels = {key: value for key, value in (inherited["labels"] | template.get("labels", {})).items() if value}
    merged = {key: inherited[key] | template.get(key, {}) for key in ("resources", "allocatable")}
    whole = {key: value for key, value in {**inherited, **template, **merged, "labels": labels}.items() if value}

    def set_to(size: int) -> Change:
        values = {"like": like.id, "max_size": size, "template": template, "price_per_hour": price}
        return Change(
            kind="new group",
            description=f"Add a node group like {like.name} {what}",
            code=create_pool(context.cluster, pool, size) or snippets.new_group(name, like.name, size, whole, price),
            group=name,
            max_size=size,
            _edit=calling("with_node_group", name, **values),
        )

    parameter = _max_size_parameter(name, 0, nodes, waiting, set_to)
    return FixStep(("new group", name), 4.5, set_to(parameter.upper_bound), parameter)
