"""How a pod gets its node."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from toolkit.analysis import pitfalls
from toolkit.analysis.explain.case import Case
from toolkit.analysis.explain.checks.blockers import joined
from toolkit.analysis.explain.prose.expander_choice import about_choice, deciding_plan, orders_for
from toolkit.analysis.explain.wording import domain_word, requirement_text, verb
from toolkit.common.duration import format_duration
from toolkit.common.text import count, hourly, listed, node_groups, quoted
from toolkit.engine import DoubtReason, Plan, PodStatus, wait_seconds
from toolkit.model.names import shown_names
from toolkit.model.quantity import NVIDIA_GPU
from toolkit.model.selectors import HOSTNAME, Taint, selects

_MOST_ENDS = 9


def destinations(case: Case) -> str:
    """Completes "get a node: ..."."""
    names, parts = shown_names(case.context.groups), []
    for (outcome,), pods in sorted(case.placed.group_by("outcome"), key=lambda each: each[0] == ("new node",)):
        nodes = pods.select("node", "node_group", "new_node").n_unique()
        groups = node_groups(sorted(names.get(group, "") for group in pods["node_group"].drop_nulls().unique()))
        where = {
            "running node": f"the running node {pods['node'][0]}" if nodes == 1 else "running nodes",
            "upcoming node": f"{verb(pods.height, 'a node on its', 'nodes on their')} way in {groups}",
            "new node": f"{'a new node' if nodes == 1 else f'{nodes:,} new nodes'} in {groups}",
        }[outcome]
        parts.append((pods.height, where))
    return parts[0][1] if len(parts) == 1 else listed(f"{pods:,} on {where}" for pods, where in parts)


def about_placed(case: Case) -> Iterator[str]:
    placed = case.placed
    if placed.is_empty():
        return
    if case.stuck.height:
        others = "The other pod gets" if placed.height == 1 else f"The other {placed.height:,} pods get"
        yield f"{others} a node: {destinations(case)}."
    yield from _about_preemption(case)
    yield from _without_scale_up(case)
    yield from _with_other_sample(case)
    if not (plan := deciding_plan(case)):
        if placed.filter(outcome="new node", standing=PodStatus.COUNTED).height:
            yield "The autoscaler adds those nodes for other pods, and they have room to spare."
        return
    requests = [dict(similar.spec.shape.requests) for similar in case.placed_sets]
    only_gpus = all(NVIDIA_GPU in each and not each.keys() & {"cpu", "memory"} for each in requests)
    yield " ".join(_about_loops(case, plan))
    yield from (pitfalls.starts_with_taint(node, taint) for node, taint in starting_nodes(case)[:1])
    if case.stuck.height:
        return
    yield from _about_preference(case, plan)
    if choice := " ".join(about_choice(plan, only_gpus=only_gpus)):
        yield choice
    if idle := pitfalls.idle_priorities(case.context):
        yield idle
    if (best := plan.trace.loop.best) is not None:
        yield from [text for _, text in pitfalls.kept_apart(case.context, best, plan.trace.loop.expansion.options)][:2]


def _about_preemption(case: Case) -> Iterator[str]:
    if not case.context.preempted:
        return
    victims, own = case.run.preemptions, f"{case.workload.namespace}/{case.workload.name}"
    if (theirs := victims.filter(by_workload=own)).height:
        yield f"To make room, the scheduler preempts {count(theirs.height, 'pod')} of {listed(theirs['workload'], 3)}."
    if (ours := victims.filter(workload=own)).height:
        yield f"The scheduler preempts {ours.height:,} of these pods for {listed(ours['by_workload'], 3)}."


def starting_nodes(case: Case) -> list[tuple[str, Taint]]:
    """The nodes that refuse the pod only for an undeclared startup taint, each with that taint."""
    found = []
    for row, taints in pitfalls.undeclared_startup_taints(case.context).items():
        for similar in case.placed_sets[:1]:
            blockers = similar.inspector.on_node(similar.pod, row)
            if blockers and all(each.cause in taints for each in blockers):
                found.append((case.context.cluster.nodes[row].name, taints[0]))
    return found


def _about_preference(case: Case, plan: Plan) -> Iterator[str]:
    loop, names = plan.trace.loop, list(shown_names(case.context.groups).values())
    if loop.best is None or not case.placed_sets:
        return
    for wish in sorted(case.placed_sets[0].spec.shape.preferred_nodes, key=lambda each: -each.weight):
        templates = ((number, case.context.templates[number]) for number in loop.expansion.options)
        having = [n for n, each in templates if each and selects(wish.term.expressions, each.node.labels)]
        if having and (loop.best not in having or (plan.tied and len(having) < len(plan.tied))):
            yield (
                f"The pod prefers {listed(map(requirement_text, wish.term.expressions))}, which "
                f"{node_groups(names[number] for number in having)} would give it. The autoscaler ignores a preferred "
                "node affinity when it picks a group. Make it required, or rank the groups with the priority expander."
            )
            return


def _with_other_sample(case: Case) -> Iterator[str]:
    numbers = {group.id: number for number, group in enumerate(case.context.groups)}
    for pod, group in case.placed.filter(doubt_reason=DoubtReason.NODES_DIFFER).select("pod", "doubt_group")[:1].rows():
        if (found := case.at_end.on_other_sample(pod, numbers[group])) and found[1]:
            yield f"If the autoscaler copies node {found[0].name} instead, {joined(found[1])}"


def _scheduler_said(case: Case, pods: pl.DataFrame) -> str | None:
    messages = case.context.pods.pending["scheduler_message"].gather(pods["pod"]).drop_nulls().to_list()
    names = set(pods.select("namespace", "name").rows())
    events = (e for e in case.context.cluster.events if e.source == "scheduler" and (e.namespace, e.pod) in names)
    return next(map(quoted, [*messages, *(event.message for event in events)]), None)


def _without_scale_up(case: Case) -> Iterator[str]:
    placed, context = case.placed, case.context

    def these(pods: pl.DataFrame, singular: str, plural: str = "") -> str:
        whom = "The pod" if case.pods.height == 1 else count(pods.height, "pod")
        return f"{whom} {verb(pods.height, singular, plural)}"

    if (nominated := placed.filter(standing=PodStatus.NOMINATED)).height:
        yield (
            f"{these(nominated, 'is', 'are')} nominated to {listed(nominated['node'], 3)}: the scheduler is making "
            "room there by preempting other pods, so the autoscaler adds no node."
        )
    if (upcoming := placed.filter(outcome="upcoming node")).height:
        yield f"{these(upcoming, 'fits')} a node that is on its way, so the autoscaler orders no other node."
    if (running := placed.filter(pl.col("standing") != PodStatus.NOMINATED, outcome="running node")).height:
        hosts = {context.cluster.nodes[host].name for host in context.pods.expendable_hosts}
        evicting = " once expendable pods are preempted" * bool(hosts.intersection(running["node"]))
        yield f"{these(running, 'fits')} a running node{evicting}, so the autoscaler adds no node."
        if running["doubt"].is_null().all() and (said := _scheduler_said(case, running)):
            yield f"The scheduler last said {said}. If it keeps refusing, nothing will happen."
        if unready := {node.name for node in context.cluster.nodes if not node.ready}.intersection(running["node"]):
            yield f"The autoscaler counts the room on {listed(sorted(unready), 3)}, though the node is not ready."
    for standing in (PodStatus.EXPENDABLE, PodStatus.NOT_YET_SEEN, PodStatus.SCHEDULER_ERROR):
        if (non_triggering := placed.filter(standing=standing)).height:
            why = "held by a scheduler error" if standing == PodStatus.SCHEDULER_ERROR else standing
            yield f"{these(non_triggering, 'triggers')} no scale-up ({why}), but there is room left over."


def _about_loops(case: Case, plan: Plan) -> Iterator[str]:
    run, names, own = case.run, shown_names(case.context.groups), case.pods["pod"].to_numpy()
    first = run.plans.index(plan)
    waiting = case.context.pods.pending[np.intersect1d(own, plan.trace.loop.pending.pods)]
    if wait := wait_seconds(case.context, waiting):
        young = "The pod is" if len(own) == 1 else "Some pods are"
        yield f"{young} too new to count yet: the autoscaler waits another {format_duration(math.ceil(wait))}."
    sizes = plan.increases.select("group", "from_size", "to_size").rows()
    grown = listed(f"{names[group]} from {before:,} to {count(after, 'node')}" for group, before, after in sizes)
    others = int((~np.isin(plan.trace.pod_sets.triggered, own)).sum())
    when = "The next loop" if not first else f"Loop {first + 1} from now"
    cost = "" if plan.cost_per_hour is None else f" (+{hourly(plan.cost_per_hour, plan.currency)})"
    yield (
        f"{when} grows node group{'s' * (len(sizes) > 1)} {grown}{cost}"
        + f", also for {count(others, 'other pod')}" * bool(others)
        + "."
    )
    if late := [step for step in run.trace.timeouts if step.group in plan.trace.add]:
        yield f"That order times out after {format_duration(late[0].seconds)}, and the autoscaler tries again."
    # Up to the last loop after which fewer of these pods need a node.
    needing = [int(np.isin(each.trace.loop.pending.pods, own).sum()) for each in run.plans]
    last = max((n for n in range(len(needing) - 1) if needing[n + 1] < needing[n]), default=first)
    if sum(orders_for(each, own) for each in run.plans[: last + 1]) > 1:
        loops, total = run.plans[: last + 1], Counter[str]()
        for each in loops:
            total.update(each.add)
        # Groups that grow meanwhile for other pods are left out.
        homes = {*case.placed["node_group"], *(group for each in loops if orders_for(each, own) for group in each.add)}
        starts = {group.id: group.target_size for group in case.context.groups}
        grew = sorted((names[group], starts[group] + n, n) for group, n in total.items() if group in homes)
        ends = listed((f"{name} at {size:,} (+{nodes:,})" for name, size, nodes in grew), _MOST_ENDS)
        if not run.trace.failures:
            yield f"The scale-up for these pods takes {len(loops):,} loops, and ends with {ends}."
        keys = [each.key for similar in case.placed_sets for each in similar.spec.shape.spread if each.key != HOSTNAME]
        if keys:
            word = domain_word(keys[0])
            yield f"Each estimate tries only one {word}, so topology spread lets a loop add just a few nodes."
