"""Findings about workloads: those that no group fits, and those that could not be rescheduled."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl
from msgspec.structs import replace as edit

from toolkit.analysis.explain.checks.blockers import Check, distance, joined
from toolkit.analysis.explain.checks.inspector import Inspector
from toolkit.analysis.explain.wording import domain_word
from toolkit.analysis.lint.finding import Finding
from toolkit.common.text import listed, node_groups
from toolkit.engine import Context, PodStatus, build_context, stuck_starting, unsure_labels
from toolkit.model.nodes import NodeGroup
from toolkit.model.pods import WORKLOAD
from toolkit.model.selectors import HOSTNAME
from toolkit.model.shape import PodShape
from toolkit.progress import Progress

_IDENTITY = ["namespace", "workload_name", "shape", "volume_set"]


def findings(context: Context, progress: Progress) -> Iterator[Finding]:
    yield from _pending(context, progress)
    yield from _running(context, progress)
    for workload, message in stuck_starting(context.cluster).items():
        yield Finding("warning", "stuck-starting", workload, message)


def _pending(context: Context, progress: Progress) -> Iterator[Finding]:
    compiled, inspector = context.compiled, Inspector(context)
    pods = compiled.pods.pending.with_row_index("pod").with_columns(WORKLOAD, profile=compiled.profile_of)
    distinct = pods.unique(["workload", "profile", "status"], keep="first", maintain_order=True)
    known = [number for number, template in enumerate(context.templates) if template]
    for pod, workload, profile, standing in distinct.select("pod", "workload", "profile", "status").rows():
        progress.check()
        if standing == PodStatus.DAEMON_SET:
            message = f"A pod of the DaemonSet {workload} is pending. No new node can help; free room on its node."
            yield Finding("warning", "daemon-set-pending", workload, message)
        elif standing == PodStatus.EXPENDABLE:
            cutoff = context.settings.expendable_pods_priority_cutoff
            message = f"{workload} is expendable: its priority is below {cutoff}, so its pods trigger no scale-up."
            yield Finding("note", "expendable", workload, message)
        elif compiled.fits_template[profile].any():
            yield from _not_on_real_node(inspector, pod, workload)
        elif known and not compiled.profiles[profile].static.blocked_by_claims:
            blockers, number = min(((inspector.fit(pod, n), n) for n in known), key=lambda each: distance(each[0]))
            check = "selector-near-miss" if any(b.check is Check.NEAR_MISS for b in blockers) else "fits-no-group"
            doubt = _why_unsure(context, inspector.spec(pod).shape, profile)
            message = f"{workload} is pending, and fits no {'known ' if doubt else ''}node group. "
            message += f"In the nearest group, {inspector.names[number]}, {joined(blockers)} {doubt}"
            yield Finding("warning" if doubt else "error", check, workload, message.strip())
        if standing == PodStatus.COUNTED:
            yield from _spread_slowly(context, pod, workload)


def _not_on_real_node(inspector: Inspector, pod: int, workload: str) -> Iterator[Finding]:
    context = inspector.context
    for number in context.compiled.fits_template[context.compiled.profile_of[pod]].nonzero()[0].tolist():
        given, template = context.groups[number].template, context.templates[number]
        if given and given.real and template and not template.sampled:
            blockers = [each for each in inspector.fit(pod, number) if each.check in (Check.RESOURCES, Check.TAINT)]
            if blockers:
                message = f"{workload} is pending. For node group {inspector.names[number]}, {joined(blockers)}"
                yield Finding("warning", "real-node-differs", workload, message)


def _why_unsure(context: Context, shape: PodShape, profile: int) -> str:
    """Why a pod that fits none of the templates may get a node all the same. Empty if it cannot."""
    cluster = context.cluster
    if unknown := [group.name for group, each in zip(context.groups, context.templates, strict=True) if not each]:
        return f"It may fit {node_groups(unknown)}, whose nodes are unknown."
    if not cluster.groups_listed:
        return "It may fit a group that has no nodes, which a dump does not show."
    for number, group in enumerate(context.groups):
        if keys := unsure_labels(context, profile, number):
            return f"It fits {node_groups([group.name])} if the platform tells its autoscaler about {listed(keys)}."
    if partial := [group.name for group in context.groups if group.template and group.template.lacks]:
        return f"The snapshot has only a part of the template of {node_groups(partial)}."
    for number, rows in context.compiled.delivered_rows.items() if context.platform.template_zone_is_random else ():
        if len(rows) > 1 and context.compiled.fits(slice(rows.start, rows.stop))[profile].any():
            return f"It fits {node_groups([context.groups[number].name])} if the autoscaler assumes another zone."
    if cluster.other_provisioners:
        return f"{listed(cluster.other_provisioners)} may give it a node."
    return shape.unmodelled or ""


def _spread_slowly(context: Context, pod: int, workload: str) -> Iterator[Finding]:
    shape = context.compiled.profiles[context.compiled.profile_of[pod]].example.shape
    words = [domain_word(each.key) for each in shape.spread if each.key != HOSTNAME]
    if words and not context.settings.balance_similar_node_groups:
        message = (
            f"{workload} is spread by {words[0]}, and each estimate tries one {words[0]} only, so each loop adds "
            "few nodes. --balance-similar-node-groups at least shares each increase among similar groups."
        )
        yield Finding("note", "slow-spread", workload, message)


def _at_zero(group: NodeGroup) -> NodeGroup:
    """With no node to copy, the autoscaler goes by the group's own template."""
    template = group.template
    return edit(group, template=edit(template, pinned=True)) if template and template.origin != "estimate" else group


def _running(context: Context, progress: Progress) -> Iterator[Finding]:
    """Rules about other pods are left out: which pods would be where by then is unknown."""
    cluster, numbers = context.cluster, {group.id: number for number, group in enumerate(context.groups)}
    home = {node.name: numbers[node.group] for node in cluster.nodes if node.group in numbers}
    pods = cluster.pods.frame.with_row_index("row").filter(
        pl.col("node").is_in(list(home)), pl.col("owner_kind").is_not_null(), ~pl.col("daemon_set"), ~pl.col("mirror")
    )
    homes = pl.col("node").replace_strict(home, default=None, return_dtype=pl.Int64)
    sets = pods.group_by(_IDENTITY).agg(pl.col("row").min(), homes=homes.unique().sort()).sort("row")
    if sets.is_empty():
        return
    emptied = replace(context, cluster=replace(cluster, groups=tuple(map(_at_zero, cluster.groups))))
    now = build_context(context, seed=context.seed).with_running_pods()
    progress.check()
    then = build_context(emptied, seed=context.seed).with_running_pods()
    number_of = {row: pod for pod, row in enumerate(now.compiled.numbered["row"])}
    inspector, reported = Inspector(then), set[str]()
    for workload, row, own in sets.select(WORKLOAD, "row", "homes").rows():
        pod = number_of[row]
        fits = now.compiled.fits_template[now.compiled.profile_of[pod]].copy()
        fits_today = fits.any()
        fits[own] = then.compiled.fits_template[then.compiled.profile_of[pod], own]
        # A claim that the snapshot does not hold is no evidence of a problem.
        unknown = now.compiled.profiles[now.compiled.profile_of[pod]].static.blocked_by_claims
        if fits.any() or unknown or workload in reported or not all(then.templates[group] for group in own):
            continue
        progress.check()
        reported.add(workload)
        blockers = [each for each in inspector.fit(pod, own[0]) if each.check not in (Check.NEIGHBOURS, Check.SPREAD)]
        names = node_groups(inspector.names[group] for group in own)
        when = f"if {names} had no nodes" if fits_today else f"if it lost its node in {names}"
        can_empty = not fits_today or any(context.groups[group].min_size == 0 for group in own)
        message = f"{workload} could not be rescheduled {when}: {joined(blockers)} "
        message += (
            _why_unsure(then, inspector.spec(pod).shape, then.compiled.profile_of[pod])
            or "No other node group fits it."
        )
        yield Finding("warning" if can_empty else "note", "cannot-come-back", workload, message)
