"""The autoscaler's loop on a snapshot's pending pods, repeated until nothing more happens."""

from dataclasses import replace

from toolkit.common.clock import Clock
from toolkit.engine.compiled.context import Context
from toolkit.engine.scaleup.orchestrator import ScaleUpStatus, scale_up
from toolkit.engine.scaleup.pending import FilteredPods, after_retries, pending_pods, without_out_of_stock_orders
from toolkit.engine.simulation.cloud import Cloud
from toolkit.engine.simulation.deliveries import Deliveries
from toolkit.engine.simulation.requests import ScaleUpRequests
from toolkit.progress import Progress

MOST_LOOPS = 1000
MOST_RETRY_SECONDS = 6 * 3600
"""With enough groups out of stock, upstream retries them for ever: each backoff ends before the others time out."""


class Simulation:
    """Nodes that will arrive count as upcoming throughout, unless their zone or real size matters to a pod."""

    def __init__(self, context: Context, progress: Progress) -> None:
        self._context, self._progress = context, progress
        self.clock, self.cloud = Clock(), Cloud(context)
        self.requests = ScaleUpRequests(context, self.cloud, self.clock)
        self._deliveries = Deliveries(context, self.cloud)
        self.loops: list[tuple[ScaleUpStatus, FilteredPods]] = []
        self.settled = False
        self._previous: FilteredPods | None = None

    def run_until_stable(self) -> FilteredPods:
        """Returns where the pending pods are at the end."""
        self.clock.at(0, self._loop)
        self.clock.run()
        if self.settled:
            return self.loops[-1][1]
        for number in self.requests.deadlines:
            self.requests.withdraw(number, self._context.readiness)
        self._deliveries.deliver()
        return pending_pods(self._context, self.cloud.groups, self._previous, self._deliveries.known)

    def _loop(self) -> None:
        requests, deliveries = self.requests, self._deliveries
        self._progress.update(len(self.loops), None, "autoscaler loops")
        requests.start_loop(self._context.readiness)
        status, pending = self._scale_up()
        requests.send(status)
        self.loops.append((status, pending))
        self._previous = pending

        next_loop = self.clock.now + self._context.settings.scan_interval.total_seconds()
        if not status.orders.sent:
            arrived = deliveries.deliver()
            samples_left = len(self.loops) == 1 and len(pending.pods) > 0 and deliveries.has_other_samples
            waits = bool(requests.deadlines or arrived or samples_left)
            if waits:
                # While the autoscaler waits, the nodes that it will get arrive, and the scheduler binds pods to them.
                groups = without_out_of_stock_orders(self.cloud.groups)
                self._previous = pending_pods(self._context, groups, pending, deliveries.known, binds=True)
                boots = [self.clock.now + self.cloud.boot_seconds(number) for number in arrived]
                next_loop = max([next_loop, *(boots if boots or samples_left else [min(requests.deadlines.values())])])
            self._previous = after_retries(self._context, self._previous)
            self.settled = self._previous is pending
            requests.note("settled" if self.settled else "waiting", detail=status.stopped or status.result)
            if self.settled:
                return
        if len(self.loops) < MOST_LOOPS and not (requests.failures and next_loop > MOST_RETRY_SECONDS):
            self.clock.at(next_loop, self._loop)

    def _scale_up(self) -> tuple[ScaleUpStatus, FilteredPods]:
        """Upstream samples its templates anew in each loop. This skips to the first sample that gives an order."""
        groups, first = self.cloud.groups, None
        for rows in self._deliveries.samples():
            known = replace(self._deliveries.known, template_rows=rows)
            pending = pending_pods(self._context, groups, self._previous, known)
            context = self._context.with_template_rows(rows) if rows else self._context
            status = scale_up(context, groups, pending, self.requests.requested, self._progress)
            first = first or (status, pending)
            if status.orders.sent:
                return status, pending
            # A plan shows the first loop as it is, so that one takes no other sample.
            if not len(pending.pods) or not self.loops:
                break
        assert first
        return first
