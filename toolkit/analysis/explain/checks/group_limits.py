"""Why a group cannot grow, whatever the pod."""

from collections.abc import Iterator, Sequence

from toolkit.analysis.explain.checks.blockers import Blocker, Check
from toolkit.common.text import count, quoted
from toolkit.engine import MAX_NODES_TOTAL, Context, Limits, SkipReason
from toolkit.model.nodes import NodeGroup
from toolkit.model.quantity import GIB, to_readable


def limit_flag(resource: str) -> str:
    return {MAX_NODES_TOTAL: "max-nodes-total", "cpu": "cores-total", "memory": "memory-total"}.get(
        resource, "gpu-total"
    )


def limit_unit(resource: str) -> int:
    """How much of what `Limits` counts is one of what the flag counts."""
    return GIB if resource == "memory" else 1


def limit_amount(resource: str, value: int) -> str:
    if resource == "memory":
        return to_readable(resource, value)
    return count(value, {MAX_NODES_TOTAL: "node", "cpu": "core"}.get(resource, f"{resource} GPU"))


def cloud_error(group: NodeGroup) -> str:
    backoff = group.backoff
    return ": ".join(filter(None, [backoff.code, backoff.message])) if backoff else ""


def why_paused(group: NodeGroup) -> str | None:
    if not (group.pool and group.pool.paused and (group.out_of_stock or group.resize_error)):
        return None
    state = "is stopped" if group.pool.kind == "AKS node pool" else "has its Launch process suspended"
    return f"{state}, so it starts no node"


def growth_blockers(context: Context, groups: Sequence[NodeGroup], limits: Limits, number: int) -> Iterator[Blocker]:
    """`groups` are the context's, at the sizes that they have by then."""
    group, start, readiness = groups[number], context.groups[number], context.readiness
    if not readiness.is_healthy(start, context.settings):
        ready = readiness.count(start, "Ready")
        text = f"the autoscaler finds the group unhealthy, with {ready:,} of {count(start.target_size, 'node')} ready"
        yield Blocker(Check.UNHEALTHY, text, SkipReason.NOT_READY, needed=start.target_size, available=ready)
    if paused := why_paused(group):
        yield Blocker(Check.OUT_OF_STOCK, f"the group {paused}", SkipReason.IN_BACKOFF)
    elif start.backoff:
        error = f" ({quoted(cloud_error(start))})" if cloud_error(start) else ""
        yield Blocker(Check.BACKOFF, f"the group is backing off after a failed scale-up{error}", SkipReason.IN_BACKOFF)
    elif group.resize_error:
        yield Blocker(
            Check.OUT_OF_STOCK,
            f"the cloud refuses the group's orders ({quoted(group.resize_error)})",
            SkipReason.IN_BACKOFF,
        )
    elif group.out_of_stock:
        zone = group.template and group.template.node.zone
        what = f"zone {zone} is lost" if zone in context.cluster.lost_zones else "the group is out of stock"
        whose = "the group's" if zone in context.cluster.lost_zones else "its"
        yield Blocker(Check.OUT_OF_STOCK, f"{what}, so {whose} orders time out", SkipReason.IN_BACKOFF)
    if group.target_size >= group.max_size:
        maximum = f"its {'assumed ' * group.max_assumed}maximum size of {count(group.max_size, 'node')}"
        if group.target_size > start.target_size:
            text = f"the group grows from {start.target_size:,} to {maximum}, and that is not enough"
        else:
            text = f"the group is at {maximum}" + (
                f" (it has {group.target_size:,})" * (group.target_size > group.max_size)
            )
        yield Blocker(
            Check.MAX_SIZE, text, SkipReason.AT_MAX_SIZE, None, "nodes", group.target_size + 1, group.max_size
        )
    nodes = max(1, group.max_size - group.target_size) if group.zero_or_max else 1
    grown = any(new.target_size > old.target_size for old, new in zip(context.groups, groups, strict=True))
    has = f"the cluster {'grows to' if grown else 'has'}"
    step = f"its {nodes:,} nodes, which are added together," if nodes > 1 else "one more node"
    if limits.nodes_left < nodes:
        most = context.settings.max_nodes_total
        text = f"--max-nodes-total allows {count(most, 'node')}, and {has} {limits.node_count:,}"
        text += f"; {step} would exceed that" * (nodes > 1)
        reason = "max total nodes in cluster reached"
        yield Blocker(Check.LIMIT, text, reason, None, MAX_NODES_TOTAL, limits.node_count + nodes, most)
    for name in limits.exceeded(number, nodes):
        most, used, more = limits.maximum[name], limits.used[name], limits.per_node[number][name] * nodes
        held = limit_amount(name, used) if used else "none"
        text = (
            f"--{limit_flag(name)} allows {limit_amount(name, most)}, {has} {held}, "
            f"and {step} would add {limit_amount(name, more)}"
        )
        reason = context.settings.behaviour.limit_reason.format(name)
        yield Blocker(Check.LIMIT, text, reason, None, name, used + more, most)
