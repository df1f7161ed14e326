"""Plans and runs, as people read them."""

import math
from collections.abc import Iterator

import polars as pl

from toolkit.analysis.explain.checks.group_limits import limit_flag
from toolkit.common.blocks import Block, Heading, Note, Table, blocks_of
from toolkit.common.duration import format_duration
from toolkit.common.text import count, hourly, listed
from toolkit.engine import Plan, PodStatus, Result, Run
from toolkit.model.autoscaler.setting_values import stage_name, stages_of
from toolkit.model.names import shown_names
from toolkit.model.pods import WORKLOAD
from toolkit.render.bills import bill_blocks


def group_names(result: Result) -> dict[str, str]:
    return shown_names(result.trace.context.groups)


def _named(result: Result) -> pl.Expr:
    return pl.col("group").replace(group_names(result))


def _growth(result: Result) -> str:
    if not result.add:
        return "No new nodes"
    where = group_names(result)[next(iter(result.add))] if len(result.add) == 1 else count(len(result.add), "group")
    return f"+{count(sum(result.add.values()), 'node')} in {where}"


def _cost(result: Result) -> list[str]:
    return (
        [f"+{hourly(result.cost_per_hour, result.currency)}"] if result.add and result.cost_per_hour is not None else []
    )


def run_headline(run: Run) -> str:
    """The answer in one line."""
    total = run.pods.height
    pods = f"{total - run.still_pending:,} of {count(total, 'pod')} get a node" if total else "no pod is pending"
    doubts = [f"cannot tell about {run.cannot_tell:,}"] if run.cannot_tell else []
    surge = [f"{count(run.surge_nodes, 'more node')} during the rollout"] if run.surge_nodes else []
    but = [f"but {listed((each.summary for each in run.obstacles), 2)}"] if run.obstacles else []
    return ", ".join([_growth(run), pods, *_cost(run), *surge, *doubts, *but])


def plan_headline(plan: Plan) -> str:
    if plan.stopped:
        return f"The autoscaler does nothing: {plan.stopped}"
    if not plan.add:
        need = f"though {count(plan.need_node, 'pod')} found no room" if plan.need_node else "no pod needs a node"
        return f"{_growth(plan)}, {need}"
    option, pods = plan.trace.loop.choice.best, ""
    if option and sum(plan.add.values()) >= option.nodes:
        pods = f" for {option.pods:,} of the {plan.need_node:,} pending pods without room"
    elif option:
        pods = f" of the {option.nodes:,} that {count(option.pods, 'pod')} need"
    return ", ".join([_growth(plan) + pods, *_cost(plan)])


def why_it_won(plan: Plan) -> str:
    names = group_names(plan)
    if plan.best is None:
        return "The expander dropped every option." if plan.options.height else "No group offers an option."
    if plan.tied:
        others = listed(names[group] for group in plan.tied if group != plan.best)
        return f"It is a tie: the autoscaler picks at random. This run picked {names[plan.best]} over {others}."
    if plan.options.height == 1:
        return f"{names[plan.best]} is the only option."
    stage = plan.trace.loop.choice.stages[-1][0]
    best = plan.options.row(by_predicate=pl.col("chosen"), named=True)
    merit = {
        "least-waste": f"it leaves the least cpu and memory unused ({best['waste']:.3f})",
        "most-pods": f"it holds the most pods ({best['pods']:,})",
        "least-nodes": f"it needs the fewest nodes ({best['nodes']:,})",
        "price": f"it has the lowest price score ({best['price_score'] or 0:.3f})",
        "priority": f"it has the highest priority ({best['priority']})",
    }
    return f"{names[plan.best]} wins by {stage}" + (f": {merit[stage]}." if stage in merit else ".")


def _without_empty_columns(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(column for column in frame if column.null_count() < len(column))


def increase_blocks(result: Result) -> Iterator[Block]:
    if result.add:
        sizes = result.increases.select(
            _named(result),
            "add",
            pl.col("from_size").alias("from"),
            pl.col("to_size").alias("to"),
            pl.when("max_assumed")
            .then(pl.lit("assumed"))
            .otherwise(pl.col("max_size").cast(pl.String))
            .alias("maximum"),
            pl.col("cost_per_hour").alias(f"{result.currency or 'cost'}/h"),
            pl.when("create").then(pl.lit("to be created")).alias("note"),
        )
        yield Table(_without_empty_columns(sizes))


def _held_back(plan: Plan) -> str:
    return "limited by " + listed(f"--{limit_flag(limit)}" for limit in plan.capped_by)


def _nearest_groups(plan: Plan) -> pl.DataFrame:
    """For each workload that remains: the groups that it fits, else those that pass most of the scheduler's filters."""
    context = plan.trace.context
    pods = context.pods.pending.select(WORKLOAD, profile=context.compiled.profile_of)
    remaining = pods[plan.trace.pod_sets.remain_unschedulable].unique(maintain_order=True)
    rows = []
    for workload, profile in remaining.rows():
        passes = context.compiled.profiles[profile].static.passes
        nearness = [
            int(passes[context.compiled.template_row(number)]) + int(fits) if template else -1
            for number, (template, fits) in enumerate(
                zip(context.templates, context.compiled.fits_template[profile], strict=True)
            )
        ]
        # A group without a template may be the one that fits.
        wanted = (-1, max(nearness, default=0))
        rows += [(workload, group.id) for group, near in zip(context.groups, nearness, strict=True) if near in wanted]
    return pl.DataFrame(rows, {"workload": pl.String, "group": pl.String}, orient="row")


def _remaining(plan: Plan) -> pl.DataFrame:
    """A row for each workload, with the nearest groups that gave each reason."""
    nearest = plan.rejections.join(_nearest_groups(plan), ["workload", "group"], "semi", maintain_order="left")
    reasons = nearest.select("workload", _named(plan), "reasons").explode("reasons").unique(maintain_order=True)
    by_reason = reasons.group_by("workload", "reasons", maintain_order=True).agg("group")
    texts: dict[str, list[str]] = {}
    for workload, reason, groups in by_reason.rows():
        texts.setdefault(workload, []).append(f"{reason} ({listed(groups, 3)})")
    why = {workload: "; ".join(parts) for workload, parts in texts.items()}
    pods = plan.remain_unschedulable.group_by("workload").len("pods").sort("workload")
    return pods.with_columns(
        why=pl.col("workload").replace_strict(
            why, default=_held_back(plan) if plan.capped_by else None, return_dtype=pl.String
        )
    )


def doubt_blocks(pods: pl.DataFrame) -> Iterator[Block]:
    doubts = pods.drop_nulls("doubt").group_by("doubt").agg(pl.len(), pl.col("workload").unique().sort())
    for doubt, number, workloads in doubts.sort("doubt").rows():
        yield Note(f"Cannot tell about {count(number, 'pod')} of {listed(workloads, 3)}. {doubt}")


@blocks_of.register
def plan_blocks(plan: Plan, *, caveats: bool = True) -> Iterator[Block]:
    expander = ",".join(map(stage_name, stages_of(plan.settings.expander)))
    yield Heading(f"Next loop: {plan_headline(plan)}")
    yield f"Autoscaler {plan.settings.version}, expander {expander}: {plan.result}."
    if plan.options.height:
        yield why_it_won(plan)
        verdict = pl.when("chosen").then(pl.lit("chosen")).when("tied").then(pl.lit("tied"))
        options = plan.options.sort("chosen", "tied", descending=True, maintain_order=True).select(
            _named(plan),
            "nodes",
            "pods",
            "waste",
            pl.col("price_score").alias("price score"),
            "priority",
            pl.col("cost_per_hour").alias(f"{plan.currency or 'cost'}/h"),
            verdict=verdict.otherwise(pl.format("dropped by {}", "dropped_by")),
        )
        yield Table(_without_empty_columns(options))
    if plan.capped_by:
        yield f"The scale-up is {_held_back(plan)}."
    if plan.best is None or plan.add != {plan.best: plan.options.filter("chosen")["nodes"].item()} or plan.create:
        yield from increase_blocks(plan)
    names = group_names(plan)
    for group in (plan.trace.groups[number] for number in plan.trace.loop.orders.failed):
        yield Note(f"The cloud refuses the order for {names[group.id]}: {group.resize_error}")
    for reason in dict.fromkeys(plan.skipped.values()):
        yield f"Skipped {listed(names[group] for group, why in plan.skipped.items() if why == reason)}: {reason}."
    if plan.wait_seconds:
        wait = format_duration(math.ceil(plan.wait_seconds))
        yield f"Some pods are new, so the autoscaler ignores them for up to {wait}."
    if caveats:
        yield from bill_blocks(plan.bill_before, plan.bill_after)
        if plan.remain_unschedulable.height:
            yield Table(_remaining(plan).rename({"workload": "fits no group"}))
        yield from doubt_blocks(plan.pods)
        yield from map(Note, plan.warnings)


def _quota_messages(run: Run) -> pl.Expr:
    refused = run.trace.context.pods.pending.filter(status=PodStatus.OVER_QUOTA)
    messages = dict(refused.select(WORKLOAD, "scheduler_message").iter_rows())
    return pl.col("workload").replace_strict(messages, default=None, return_dtype=pl.String)


def still_pending(run: Run) -> pl.DataFrame:
    """A row for each workload with pods that get no node, with a short reason."""
    last = run.plans[-1]
    pending = (
        run.pods.filter(outcome="pending").group_by("workload").agg(pods=pl.len(), standing=pl.col("standing").min())
    )
    whole = "no option holds every pod" if run.settings.all_or_nothing else "no option won"
    fallback = last.stopped or (_held_back(last) if last.capped_by else whole)
    quota = pl.when(pl.col("standing") == PodStatus.OVER_QUOTA).then(_quota_messages(run))
    why = quota.when(pl.col("standing") != "counted").then(pl.format("triggers no scale-up: {}", "standing"))
    reasons = pending.join(_remaining(last).drop("pods"), "workload", how="left").sort("workload")
    return reasons.select("workload", "pods", why=why.otherwise(pl.col("why").fill_null(fallback)))


def preemption_blocks(run: Run) -> Iterator[Block]:
    if not run.trace.context.preempted:
        return
    placed = run.pods.filter(pl.col("outcome") != "pending").select("namespace", "name", again=True)
    victims = run.preemptions.join(placed, ["namespace", "name"], how="left").group_by("workload")
    table = victims.agg(
        pl.len().alias("pods"),
        pl.col("by_workload").unique().sort().alias("by"),
        pl.col("replaced").sum(),
        pl.col("again").sum().alias("get a node again"),
    )
    yield Table(table.sort("workload").rename({"workload": "preempted"}))


def rollout_blocks(run: Run) -> Iterator[Block]:
    if run.rollouts.height:
        table = run.rollouts.sort(pl.col("outcome") == "finishes", maintain_order=True)
        names = {"workload": "rollout", "max_surge": "maxSurge", "max_unavailable": "maxUnavailable"}
        yield Table(_without_empty_columns(table.rename(names)))
    if run.surge_nodes:
        added = listed(f"{count(nodes, 'node')} in {group_names(run)[id]}" for id, nodes in run.rollout_add.items())
        yield f"While old and new pods both run, the autoscaler adds {added}: {run.surge_nodes:,} more than afterwards."


@blocks_of.register
def run_blocks(run: Run) -> Iterator[Block]:
    after = f" after {count(run.loops, 'scale-up')}" if run.loops else ""
    yield Heading(f"{'Settles' if run.settled else 'Cut short'}{after}: {run_headline(run)}")
    yield from increase_blocks(run)
    yield from bill_blocks(run.bill_before, run.bill_after)
    if run.loops > 1 or run.timeline["event"].is_in(["timed out", "refused"]).any():
        steps = run.timeline.filter(pl.col("event") != "settled")
        after_times = pl.Series("after", map(format_duration, steps["seconds"]), pl.String)
        nonzero = [pl.when(pl.col(name) > 0).then(name) for name in ("nodes", "pods")]
        yield Table(steps.select("loop", after_times, "event", _named(run), *nonzero, "detail"))
    if run.still_pending:
        yield Table(still_pending(run).rename({"workload": "stays pending"}))
    yield from preemption_blocks(run)
    yield from rollout_blocks(run)
    yield from (Note(each.message) for each in run.obstacles)
    yield from doubt_blocks(run.pods)
    yield from map(Note, run.warnings)
