"""Doubts from the cluster's own record: its events, its scheduler's messages and the autoscaler's status."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from toolkit.common.arrays import Mask
from toolkit.common.duration import format_duration
from toolkit.common.text import count, node_groups, quoted
from toolkit.engine.compiled.context import Context
from toolkit.engine.compiled.pods import SCHEDULER_LAG_SECONDS
from toolkit.engine.results.doubts.reasons import Doubt, DoubtReason, Outcomes, has_room
from toolkit.engine.results.pod_sets import pod_sets
from toolkit.engine.scaleup.orchestrator import scale_up
from toolkit.engine.scaleup.pending import pending_pods
from toolkit.engine.simulation.first_try import build_context
from toolkit.model.cluster import Cluster
from toolkit.model.nodes import NodeGroup
from toolkit.progress import Progress

STALE_SECONDS = 600
"""The autoscaler writes its status in every loop, and a loop on a very large cluster takes minutes."""


def not_running(cluster: Cluster) -> str | None:
    """A sign that no autoscaler runs."""
    status, own = cluster.status, cluster.autoscaler
    if own and not own.replicas:
        return f"The autoscaler is stopped: {own.name} has 0 replicas."
    if status and status.time and (age := cluster.now - status.time) > STALE_SECONDS:
        return f"The autoscaler may be down: its status was last written {format_duration(age // 60 * 60)} ago."
    if status and status.initializing:
        return "The autoscaler's status says that it is still starting."
    if own and own.ready_replicas == 0:
        return f"The autoscaler may be down: {own.name} has no ready pod."
    if not status and "ConfigMap" in cluster.kinds and not (own and own.ready_replicas):
        return "The autoscaler may be stopped or not installed: its status ConfigMap is missing."
    return None


def overdue_order(context: Context, group: NodeGroup) -> str | None:
    if group.ordered_since is None or not (nodes := context.readiness.upcoming(group)):
        return None
    # A node that came later shows that orders arrive, and the rest may be as new.
    since = max([group.ordered_since, *(node.created for node in context.cluster.nodes if node.group == group.id)])
    limit = group.max_node_provision_time or context.settings.max_node_provision_time.total_seconds()
    if (age := context.cluster.now - since) <= limit:
        return None
    return (
        f"The order for {count(nodes, 'node')} of {node_groups([group.name])} seems overdue: the autoscaler's status "
        f"shows no change for {format_duration(age // 60 * 60)}, and --max-node-provision-time is "
        f"{format_duration(limit)}. The autoscaler counts on that order and adds no other node. "
        "Look at the group's activity in the cloud, and set its size to the nodes that it has."
    )


def never_registered(group: NodeGroup) -> str | None:
    if not group.long_unregistered:
        return None
    return (
        f"The orders of {node_groups([group.name])} have been failing: {count(group.long_unregistered, 'instance')} "
        "never registered as a node (longUnregistered in the autoscaler's status), and the next may not either. "
        "Check the group's quota, its stock and its instances' boot logs."
    )


def cloud_fault(group: NodeGroup) -> str | None:
    if not (group.pool and group.pool.fault):
        return None
    return (
        f"The cloud reports a fault of {node_groups([group.name])} ({group.pool.fault}), so it may start no node. "
        "Repair the group in the cloud, and capture its description again."
    )


def about_autoscaler(outcomes: Outcomes) -> Iterator[Doubt]:
    if stopped := not_running(outcomes.context.cluster):
        yield Doubt(DoubtReason.NO_AUTOSCALER, outcomes.on_new_node, f"{stopped} No node is added until it runs.")


def about_orders(outcomes: Outcomes) -> Iterator[Doubt]:
    context, readiness = outcomes.context, outcomes.context.readiness
    for number, (group, final) in enumerate(zip(context.groups, outcomes.final_groups, strict=True)):
        name = node_groups([group.name])
        if text := overdue_order(context, group):
            yield Doubt(DoubtReason.ORDER_OVERDUE, outcomes.on_upcoming_node & outcomes.in_group(group), text, group.id)
        failing = {DoubtReason.NEVER_REGISTERED: never_registered(group), DoubtReason.CLOUD_FAULT: cloud_fault(group)}
        for reason, text in ((reason, text) for reason, text in failing.items() if text):
            # Whether this run's expander picked the group must not decide the doubt.
            may_pick = outcomes.fitting(number) & (not group.backoff and has_room(context, context.groups, number))
            pods = (outcomes.awaits_node & outcomes.in_group(group)) | (outcomes.on_new_node & may_pick)
            yield Doubt(reason, pods, text, group.id)
        if readiness.count(group, "Deleted"):
            text = f"A node of {name} is being removed, and the autoscaler counts it as upcoming until it is gone."
            pods = outcomes.on_upcoming_node & outcomes.in_group(group)
            yield Doubt(DoubtReason.NODE_BEING_REMOVED, pods, f"{text} Take a later snapshot.", group.id)
        if group.backoff and final.backoff and not (group.out_of_stock or group.resize_error):
            reason = DoubtReason.BACKOFF
            text = f"The autoscaler is backing off from {name}. Whether its next try works depends on the cloud."
        elif readiness.lacks_first_node(group) and not readiness.is_healthy(group, context.settings):
            reason = DoubtReason.FIRST_NODE_ORDERED
            text = f"No ordered node of {name} has arrived yet. Add the status ConfigMap, which shows its health."
        else:
            continue
        if has_room(context, outcomes.final_groups, number, withdrawn=readiness.unarrived(group)):
            yield Doubt(reason, outcomes.blocked & outcomes.fitting(number), text, group.id)


def about_scheduler(outcomes: Outcomes) -> Iterator[Doubt]:
    """The scheduler has refused the pod for a long time, though by our filters a running node has room for it."""
    context, compiled = outcomes.context, outcomes.context.compiled
    old = pl.col("created") < context.cluster.now - SCHEDULER_LAG_SECONDS
    reasons = outcomes.snapshot.cluster.pods.frame["pending_reason"].gather(outcomes.pods["row"])
    text = "No scheduler has looked at the pod in over five minutes. Check that its scheduler runs."
    yield Doubt(DoubtReason.NOT_YET_SEEN, outcomes.where(old & (pl.lit(reasons) == "") & ~pl.col("bypassed")), text)
    refused = outcomes.where(old & (pl.col("pending_reason") == "Unschedulable"))
    first = pending_pods(context, context.groups)
    if (first.state.rows >= compiled.real_nodes).any():
        return
    refused = refused & (first.assigned_rows >= 0) & ~np.isin(first.assigned_rows, compiled.pods.expendable_hosts)
    for message in outcomes.pods["scheduler_message"].filter(refused).drop_nulls().unique(maintain_order=True):
        text = (
            f"The scheduler refuses the pod for a reason that the autoscaler does not see: {quoted(message)}. "
            "While that lasts, nothing will happen: no node is added, and the pod stays pending."
        )
        pods = refused & outcomes.where(pl.col("scheduler_message") == message)
        yield Doubt(DoubtReason.SCHEDULER_DISAGREES, pods, text)


def about_events(outcomes: Outcomes) -> Iterator[Doubt]:
    """The autoscaler's latest event on one pod counts for all pods of its profile."""
    context, snapshot = outcomes.context, outcomes.snapshot
    events = {(event.namespace, event.pod): event for event in context.cluster.events if event.source == "autoscaler"}
    if not events:
        return
    pods = outcomes.pods.select("namespace", "name", "profile").rows()
    own = [(profile, events[namespace, name]) for namespace, name, profile in pods if (namespace, name) in events]
    # An event says nothing about a group that a what-if has changed.
    changed = [group for each in snapshot.edits if each.kind not in ("price", "knowledge") for group in each.groups]
    triggering = outcomes.on_new_node & outcomes.counted & ~outcomes.where(pl.col("node_group").is_in(changed))
    triggering &= ~_helped_by_other_flags(outcomes)
    for profile, event in dict(sorted(own, key=lambda each: each[1].time)).items():
        if event.reason == "NotTriggerScaleUp":
            text = (
                f"We predict a scale-up, but the autoscaler's own event on {event.pod} says {quoted(event.message)}. "
                f"Its cached template may be stale{', or it may run with other flags' * context.settings.assumed}. "
                "Its /snapshotz shows the templates that it uses, and a restart clears the cache."
            )
            yield Doubt(DoubtReason.AUTOSCALER_DISAGREES, triggering & (outcomes.profile == profile), text)
        elif event.reason == "FailedScaleUp":
            text = f"The last scale-up for {event.pod} failed, and the next may too: {quoted(event.message)}."
            yield Doubt(DoubtReason.AUTOSCALER_DISAGREES, triggering & (outcomes.profile == profile), text)


def _helped_by_other_flags(outcomes: Outcomes) -> Mask:
    """With the cluster's own flags we predict no scale-up for these pods either, so their events agree with us."""
    helped = np.zeros(outcomes.pods.height, np.bool_)
    if outcomes.context.settings != outcomes.snapshot.settings:
        own = build_context(outcomes.snapshot, seed=outcomes.context.seed)
        loop = scale_up(own, own.groups, pending_pods(own, own.groups), {}, Progress())
        helped[pod_sets(loop).remain_unschedulable] = True
    return helped
