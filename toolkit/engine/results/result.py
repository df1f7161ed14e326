"""What a plan and a run have in common: an increase of some groups, and its inputs."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import polars as pl

from toolkit.common.blocks import Drawable
from toolkit.engine.compiled.readiness import State
from toolkit.engine.results import frames
from toolkit.engine.results.rollouts import Rollouts, simulate_rollouts
from toolkit.engine.results.trace import Trace
from toolkit.engine.results.warnings import warnings_of
from toolkit.model.bill import AMOUNTS, Bill, Growth, bill_of
from toolkit.model.frames import amounts_of
from toolkit.model.rollouts import Obstacle

if TYPE_CHECKING:
    from toolkit.snapshot import Snapshot


class Result(Drawable):
    def __init__(self, snapshot: "Snapshot", trace: Trace) -> None:
        context, groups, add = trace.context, trace.groups, trace.add
        self.trace = trace
        self.snapshot, self.settings, self.seed = snapshot, context.settings, context.seed
        self.add = {groups[number].id: nodes for number, nodes in add.items()}
        """Nodes added, by group id."""
        self.create = {groups[number].id: self._machine_type(number) for number in add if not groups[number].exists}
        """The groups of `add` that must be created first, with their machine types."""
        self.cost_per_hour = frames.cost_per_hour(context, add)
        """Of the added nodes. None if one has no price."""
        self.currency = context.cluster.currency

    def _machine_type(self, number: int) -> str:
        template = self.trace.groups[number].template
        return next(each.name for each in self.trace.context.cluster.machine_types if each.template is template)

    @cached_property
    def increases(self) -> pl.DataFrame:
        """Each group that grows: its size before and after, its maximum and the cost."""
        return frames.increases(self.trace.context, self.trace.groups, self.trace.add)

    @property
    def bill_before(self) -> Bill | None:
        """The whole cluster's, as the snapshot has it. None without prices."""
        return self.snapshot.bill

    @cached_property
    def bill_after(self) -> Bill | None:
        """With the added nodes and those that were on their way, and with the pods that get a node."""
        context = self.trace.context
        if all(group.price_per_hour is None for group in context.groups) and not self.bill_before:
            return None
        requests = frames.pending_frame(context).select(AMOUNTS).with_columns(self.pods["node_group"])
        sums = requests.drop_nulls("node_group").group_by("node_group").sum().sort("node_group")
        growth = [Growth(group, requested=amounts) for group, *amounts in sums.rows()]
        for number, (group, template) in enumerate(zip(context.groups, context.templates, strict=True)):
            absent = max(
                0, group.target_size - context.readiness.count(group, *get_args(State)) - group.long_unregistered
            )
            coming = 0 if group.backoff or group.out_of_stock else absent
            if template and (nodes := self.trace.add.get(number, 0) + coming):
                sizes = map(amounts_of, (template.node.allocatable, template.reserved(context.compiled.behaviour)))
                growth.append(Growth(group.id, nodes, *(nodes * np.array(each, np.float64) for each in sizes)))
        return bill_of(context.cluster, self.snapshot.nodes, growth, groups=context.groups)

    @cached_property
    def pods(self) -> pl.DataFrame:
        """Each pod that had no node, with its outcome."""
        raise NotImplementedError

    @cached_property
    def preemptions(self) -> pl.DataFrame:
        """Each victim of a pod that the scheduler had not yet tried. A `replaced` one is in `pods`, by its old name."""
        return frames.preemptions(self.trace.context)

    @cached_property
    def templates(self) -> pl.DataFrame:
        """Each group's model of a new node, and where it came from."""
        return frames.templates(self.trace.context)

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """About these settings on this cluster. The snapshot has its own."""
        return tuple(warnings_of(self.trace.context))

    @cached_property
    def obstacles(self) -> tuple[Obstacle, ...]:
        """What keeps a manifest's workload from running, or may, though none of its pods stays pending."""
        return (*self.snapshot.cluster.obstacles, *self._rollouts.obstacles)

    @cached_property
    def _rollouts(self) -> Rollouts:
        return simulate_rollouts(self.snapshot, self.settings, self.seed)

    def to_dict(self) -> dict[str, Any]:
        return {
            "add": dict(self.add),
            "create": dict(self.create),
            "costPerHour": self.cost_per_hour,
            "currency": self.currency,
            "billBefore": self.bill_before and self.bill_before.to_dict(),
            "billAfter": self.bill_after and self.bill_after.to_dict(),
            "groupNames": {group.id: group.name for group in self.trace.groups},
            "preemptions": [
                {"pod": f"{each['namespace']}/{each['name']}", "node": each["node"], "by": each["preempted_by"]}
                for each in (self.preemptions.to_dicts() if self.trace.context.preempted else ())
            ],
            "version": self.settings.version,
            "seed": self.seed,
            "warnings": list(self.warnings),
        }
