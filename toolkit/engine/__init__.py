"""What the autoscaler and the scheduler do. Other layers import from here alone.

Read in this order: `compiled`, `scheduling`, `scaleup`, `scaledown`, `simulation`, `results`.
"""

from toolkit.engine.compiled.compiled_cluster import CompiledCluster
from toolkit.engine.compiled.constraints import AttachLimit, Conflict, Constraint, PodAffinity, TopologySpread
from toolkit.engine.compiled.context import Context, compile_context
from toolkit.engine.compiled.node_set import NodeSet
from toolkit.engine.compiled.pod_counts import HoldingPort, Mounting, Selected, WithAntiAffinity
from toolkit.engine.compiled.pods import PodStatus
from toolkit.engine.compiled.profiles import PodProfile
from toolkit.engine.compiled.readiness import node_states
from toolkit.engine.compiled.static_filters import Failure, Filter
from toolkit.engine.compiled.templates import GroupTemplate
from toolkit.engine.compiled.volumes import VolumeBinder, VolumeNeeds
from toolkit.engine.results import frames
from toolkit.engine.results.doubts import DOUBT_COLUMNS, verdict_of, with_doubts
from toolkit.engine.results.doubts.evidence import cloud_fault, never_registered, not_running, overdue_order
from toolkit.engine.results.doubts.managed import unsure_labels
from toolkit.engine.results.doubts.reasons import DoubtReason
from toolkit.engine.results.doubts.templates import Samples, overstated, same_machine
from toolkit.engine.results.plan import Plan, plan
from toolkit.engine.results.replay import LoadOverTime, NodesOverTime, Replay, run_replay
from toolkit.engine.results.result import Result
from toolkit.engine.results.run import Run, contrary_events, simulate
from toolkit.engine.results.trace import Trace
from toolkit.engine.results.warnings import over_time_warnings, stuck_starting, wait_seconds, warnings_of
from toolkit.engine.scaledown.reasons import Reason
from toolkit.engine.scaleup.balancing import Difference, differences
from toolkit.engine.scaleup.limits import MAX_NODES_TOTAL, Limits
from toolkit.engine.scaleup.options import Option
from toolkit.engine.scaleup.pending import initial_state, pending_pods
from toolkit.engine.scaleup.screening import SkipReason
from toolkit.engine.scheduling.budgets import Budget, has_scale
from toolkit.engine.scheduling.cluster_state import NO_NODE, ClusterState, upstream_reasons
from toolkit.engine.scheduling.live_cluster import NO_GROUP, LiveCluster, LiveNode, LivePod
from toolkit.engine.simulation.arrivals import Arrivals, Bindings
from toolkit.engine.simulation.first_try import build_context
from toolkit.engine.simulation.verdicts import Keeper, NodeVerdict, node_verdicts

__all__ = [
    "DOUBT_COLUMNS",
    "MAX_NODES_TOTAL",
    "NO_GROUP",
    "NO_NODE",
    "Arrivals",
    "AttachLimit",
    "Bindings",
    "Budget",
    "ClusterState",
    "CompiledCluster",
    "Conflict",
    "Constraint",
    "Context",
    "Difference",
    "DoubtReason",
    "Failure",
    "Filter",
    "GroupTemplate",
    "HoldingPort",
    "Keeper",
    "Limits",
    "LiveCluster",
    "LiveNode",
    "LivePod",
    "LoadOverTime",
    "Mounting",
    "NodeSet",
    "NodeVerdict",
    "NodesOverTime",
    "Option",
    "Plan",
    "PodAffinity",
    "PodProfile",
    "PodStatus",
    "Reason",
    "Replay",
    "Result",
    "Run",
    "Samples",
    "Selected",
    "SkipReason",
    "TopologySpread",
    "Trace",
    "VolumeBinder",
    "VolumeNeeds",
    "WithAntiAffinity",
    "build_context",
    "cloud_fault",
    "compile_context",
    "contrary_events",
    "differences",
    "frames",
    "has_scale",
    "initial_state",
    "never_registered",
    "node_states",
    "node_verdicts",
    "not_running",
    "over_time_warnings",
    "overdue_order",
    "overstated",
    "pending_pods",
    "plan",
    "run_replay",
    "same_machine",
    "simulate",
    "stuck_starting",
    "unsure_labels",
    "upstream_reasons",
    "verdict_of",
    "wait_seconds",
    "warnings_of",
    "with_doubts",
]
