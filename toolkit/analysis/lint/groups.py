"""Findings about node groups and their templates."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import polars as pl
from msgspec.structs import replace as edit

from toolkit.analysis import pitfalls
from toolkit.analysis.commands import flag, resume
from toolkit.analysis.explain.checks.blockers import Check
from toolkit.analysis.explain.checks.group_limits import why_paused
from toolkit.analysis.explain.checks.inspector import Inspector
from toolkit.analysis.explain.checks.labels import clears_at_startup
from toolkit.analysis.explain.checks.real_node import how_to_declare
from toolkit.analysis.explain.checks.resources import STORAGE, daemon_shares
from toolkit.analysis.explain.wording import amount, origin_of
from toolkit.analysis.lint.finding import Finding, Severity
from toolkit.common.text import count, listed
from toolkit.engine import (
    Context,
    GroupTemplate,
    cloud_fault,
    never_registered,
    overdue_order,
    overstated,
    same_machine,
)
from toolkit.model.nodes import Node, NodeGroup
from toolkit.model.platform_labels import may_be_in_template
from toolkit.model.selectors import BETA_LABELS, HOSTNAME, ZONE

_GROWTH: dict[Check, tuple[Severity, str]] = {
    Check.UNHEALTHY: ("error", "group-unhealthy"),
    Check.LIMIT: ("warning", "at-limit"),
    Check.MAX_SIZE: ("note", "at-maximum"),
}
_PER_NODE_LABELS = (HOSTNAME, *BETA_LABELS, *BETA_LABELS.values())


def findings(context: Context) -> Iterator[Finding]:
    inspector, members = Inspector(context), defaultdict(list)
    for node in context.cluster.nodes:
        members[node.group].append(node)
    wants_storage = any(STORAGE in dict(shape.requests) for shape in context.cluster.pods.shapes)
    for number, (group, name) in enumerate(zip(context.groups, inspector.names, strict=True)):
        if not group.exists:
            continue
        yield from _about_growth(inspector, number)
        yield from _about_nodes(context, name, members[group.id])
        if not (template := context.templates[number]):
            message = f"Node group {name} was not checked: the snapshot has no node or template of it."
            yield Finding("note", "no-template", name, message)
            continue
        yield from _about_daemon_sets(context, name, template)
        if described := _described(context, group, template):
            yield from _about_description(
                context, group, name, described, members[group.id], wants_storage=wants_storage
            )


def _about_growth(inspector: Inspector, number: int) -> Iterator[Finding]:
    context, group, name = inspector.context, inspector.groups[number], inspector.names[number]
    if below := pitfalls.below_minimum(context, group, name):
        yield Finding("warning", "below-minimum", name, below)
    if overdue := overdue_order(context, group):
        yield Finding("error", "order-overdue", name, overdue)
    if failing := never_registered(group):
        yield Finding("error", "never-registered", name, failing)
    if fault := cloud_fault(group):
        yield Finding("error", "cloud-fault", name, fault)
    if paused := why_paused(group):
        yield Finding(
            "error", "group-paused", name, f"Node group {name} {paused}. Run: {resume(context.cluster, group)}"
        )
    for blocker in inspector.growth(number):
        if blocker.check is Check.BACKOFF:
            yield Finding("error", "backoff", name, pitfalls.backing_off(context, group, name))
        elif blocker.check in _GROWTH and (blocker.check is not Check.MAX_SIZE or group.min_size < group.max_size):
            yield Finding(*_GROWTH[blocker.check], name, f"Node group {name} cannot grow: {blocker.text}.")


def _about_nodes(context: Context, name: str, nodes: list[Node]) -> Iterator[Finding]:
    ready = [node for node in nodes if node.ready and not node.cordoned]
    taints = Counter(taint for node in ready for taint in context.lasting_taints(node) if taint.blocks)
    for taint, number in taints.items():
        if number < len(ready) and not clears_at_startup(taint):
            having = listed((node.name for node in ready if taint in node.taints), 3)
            message = (
                f"The taint {taint} is on {number:,} of the {count(len(ready), 'node')} of {name} ({having}). "
                "The autoscaler copies any one node as its template, so results vary."
            )
            yield Finding("warning", "nodes-differ", name, message)
    if len(zones := sorted({node.zone for node in nodes if node.zone})) > 1:
        volumes = context.cluster.storage.volumes.values()
        zonal = any(volume.node_affinity or volume.labels.keys() & {ZONE, BETA_LABELS[ZONE]} for volume in volumes)
        message = (
            f"Node group {name} spans zones {listed(zones)}, and the cloud picks each new node's zone. A pod whose "
            "volume is in one zone may wait while nodes are added in others. Use a group per zone."
        )
        yield Finding("warning" if zonal else "note", "spans-zones", name, message)


def _about_daemon_sets(context: Context, name: str, template: GroupTemplate) -> Iterator[Finding]:
    for resource, taken in template.reserved(context.settings.behaviour).items():
        if resource in ("cpu", "memory") and taken >= (whole := template.node.allocatable.get(resource, 0)):
            message = (
                f"A new node of node group {name} has no room for any pod: {amount(resource, whole)} allocatable, "
                f"less {daemon_shares(context, template, resource)}."
            )
            yield Finding("error", "daemon-sets-fill-node", name, message)


def _described(context: Context, group: NodeGroup, template: GroupTemplate) -> GroupTemplate | None:
    """The template that counts while the group has no node."""
    if not template.sampled:
        return template if template.origin != "running node" else None
    given = group.template
    if not given or group.min_size or given.origin in ("running node", "estimate"):
        return None
    node = edit(given.node, group=group.id, taints=context.lasting_taints(given.node))
    return GroupTemplate(node=node, pods=given.pods, origin=given.origin)


def _about_description(
    context: Context, group: NodeGroup, name: str, template: GroupTemplate, nodes: list[Node], *, wants_storage: bool
) -> Iterator[Finding]:
    lead, node = f"The template of node group {name}, which {origin_of(template)},", template.node
    for taint in filter(clears_at_startup, node.taints):
        message = (
            f"{lead} has the taint {taint}, so the group cannot grow from zero. "
            f"Declare it a startup taint: {flag('startup-taint', taint.key)}"
        )
        yield Finding("warning" if nodes else "error", "startup-taint", name, message)
    if wants_storage and not node.allocatable.get(STORAGE):
        message = (
            f"{lead} declares no {STORAGE}. That counts as zero, so pods that request any cannot grow it from zero."
        )
        yield Finding("warning", "undeclared-storage", name, message)
    boots = group.template.real if group.template else None
    # On AWS and Azure every template is like that, and the pods to which it matters have their own finding.
    if not boots and (kept := overstated(context, template)):
        real = same_machine(context, node)
        less = listed(amount(resource, value) for resource, value in kept.items())
        seen = f"node {real.name} has {less} less" if real else "a real node has less"
        message = (
            f"{lead} has allocatable equal to capacity, but {seen}. A node may be added that the pod does not fit."
        )
        yield Finding("warning" if real else "note", "allocatable-equals-capacity", name, message)
    for taint in (each for each in (boots.taints if boots else ()) if each.blocks and each not in node.taints):
        if taint in context.lasting_taints(boots or node) and not clears_at_startup(taint):
            how = how_to_declare(group, "taint", taint.key)
            message = f"{lead} lacks its nodes' taint {taint}, so it may grow for pods that cannot run there"
            yield Finding(
                "warning", "taint-missing-from-template", name, f"{message}; {how}." if how else f"{message}."
            )
    unreal = node.labels.keys() - boots.labels.keys() if boots else set()
    if claimed := sorted(f"{key}={node.labels[key]}" for key in (unreal and unreal & _selected_keys(context))):
        message = (
            f"{lead} has {listed(claimed)} from a tag, which gives a real node no label. The group may grow for pods "
            "that cannot run there. Add the label to the group itself."
        )
        yield Finding("warning", "label-only-in-template", name, message)
    shared = set.intersection(*(set(each.labels.items()) for each in nodes or [boots or node])) - set(
        node.labels.items()
    )
    kind = group.pool.kind if group.pool else ""
    selected = {key for key in (_selected_keys(context) if shared else ()) if not may_be_in_template(kind, key)}
    if missing := sorted(f"{k}={v}" for k, v in shared if k in selected and node.labels.get(k) != v):
        how = how_to_declare(group, "label", missing[0].partition("=")[0])
        message = (
            f"{lead} lacks {listed(missing)}, which its nodes have and pods select. "
            f"While the group has no node, those pods cannot grow it{'; ' + how if how else ''}."
        )
        yield Finding("warning", "label-missing-from-template", name, message)


def _selected_keys(context: Context) -> set[str]:
    table = context.cluster.pods
    shapes = [table.shapes[each] for each in table.frame.filter(~pl.col("daemon_set"))["shape"].unique()]
    selectors = [shape.node_selector for shape in shapes]
    selectors += [term.expressions for shape in shapes for term in shape.node_affinity or ()]
    wanted = (each for selector in selectors for each in selector if each.operator not in ("NotIn", "DoesNotExist"))
    return {each.key for each in wanted}.difference(_PER_NODE_LABELS)
