"""What must hold on any cluster. The checks count from the input objects, not from the engine's arrays."""

import random
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import toolkit as tk
from tests import builders as make
from tests.builders import HOST, POOL, ZONE
from toolkit.common import kernels
from toolkit.engine import build_context, initial_state
from toolkit.engine.scheduling import cluster_state, one_by_one
from toolkit.engine.scheduling.scan import scatter
from toolkit.model.autoscaler.versions import VERSIONS

seeded = settings(
    max_examples=120, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
AGENT_MILLI, SLOTS = 150, 8
EXPANDERS = ["random", "most-pods", "least-waste", "least-nodes", "price", "priority,least-nodes"]


@dataclass
class Case:
    objects: list = field(repr=False)
    groups: dict
    """By id: cores, GiB, size, maximum, zone."""
    entries: list = field(repr=False)
    workloads: dict
    """By name: millicores, MiB, constraint."""
    settings: tk.Settings
    seed: int
    out_of_stock: list

    def snapshot(self):
        snapshot = make.cluster(self.objects, groups=self.entries)
        for name in self.out_of_stock:
            snapshot = snapshot.with_node_group(name, out_of_stock=True)
        return snapshot


def constraint(kind, app):
    return {
        "none": {},
        "zone a": {"nodeSelector": {ZONE: "a"}},
        "host anti-affinity": {"affinity": make.apart_from(app)},
        "zone anti-affinity": {"affinity": make.apart_from(app, ZONE)},
        "zone affinity": {"affinity": make.beside("app0", ZONE)},
        "zone spread": {"topologySpreadConstraints": [make.spread(app)]},
        "host spread": {"topologySpreadConstraints": [make.spread(app, HOST, max_skew=2)]},
        "both spreads": {"topologySpreadConstraints": [make.spread(app, max_skew=2), make.spread(app, HOST)]},
    }[kind]


@st.composite
def cases(draw):
    def one_of(values):
        return draw(st.sampled_from(values))

    def between(low, high):
        return draw(st.integers(low, high))

    def one_in(times):
        return between(1, times) == times

    objects, groups, entries, workloads = [make.daemon_set("agent", cpu=f"{AGENT_MILLI}m", memory="0")], {}, [], {}
    for name in (f"pool{index}" for index in range(between(1, 5))):
        cores, size, zone = one_of([2, 4, 8]), between(0, 2), one_of("abc")
        # Memory differs a little, so that balancing shares an increase among groups that use a limit differently.
        gib, maximum = cores * 100 + between(0, 2), size + one_of([0, 2, 15])
        shape = {"cpu": cores, "memory": f"{gib}Gi", "zone": zone, "resources": {"pods": str(SLOTS)}}
        options = {"zeroOrMax": one_in(10)}
        minimum = between(0, min(maximum, 4))
        entries.append(make.group(name, min_size=minimum, max_size=maximum, price=cores / 10, options=options, **shape))
        groups[name] = cores, gib, size, maximum, zone
        for node in (f"{name}-{index}" for index in range(size)):
            agent = make.pod(
                f"agent-{node}", on=node, cpu=f"{AGENT_MILLI}m", memory="0", owner="agent", owner_kind="DaemonSet"
            )
            objects += [make.node(node, name, **shape), agent]
    kinds = ["none"] * 3 + ["zone a", "host anti-affinity", "zone anti-affinity", "zone affinity"]
    for app in (f"app{index}" for index in range(between(1, 5))):
        milli, mib = one_of([100, 700, 1500, 3000, 9000]), one_of([100, 50_000, 150_000])
        kind = one_of([*kinds, "zone spread", "host spread", "both spreads"])
        workloads[app] = milli, mib, kind
        objects += make.pods(app, one_of([1, 4, 25]), cpu=f"{milli}m", memory=f"{mib}Mi", **constraint(kind, app))
    chosen = tk.Settings(
        version=one_of(VERSIONS),
        expander=one_of(EXPANDERS),
        priorities={10: ["pool1"]},
        max_nodes_total=one_of([0, 0, 6, 12]),
        cores_total=one_of([None, None, 30, 60]),
        memory_total=one_of([None, None, 2405, 6010]),
        max_nodes_per_scaleup=one_of([3, 1000]),
        balance_similar_node_groups=one_in(2),
        balancing_ignore_label=[POOL],
        enforce_node_group_min_size=one_in(3),
        all_or_nothing=one_in(10),
    )
    return Case(objects, groups, entries, workloads, chosen, between(0, 99), [*groups][: one_of([0, 0, 1, 2])])


@seeded
@given(cases())
def test_no_increase_passes_a_limit(case):
    add = tk.simulate(case.snapshot(), case.settings, seed=case.seed).add
    sizes = {name: group[2] + add.get(name, 0) for name, group in case.groups.items()}
    assert all(sizes[name] <= case.groups[name][3] for name in sizes)
    if add:
        assert sum(sizes.values()) <= (case.settings.max_nodes_total or 1000)
        assert sum(size * case.groups[name][0] for name, size in sizes.items()) <= case.settings.cores_total[1]
        assert sum(size * case.groups[name][1] for name, size in sizes.items()) <= case.settings.memory_total[1]


def assert_within_nodes(case, placed):
    """`placed` holds each pod's workload, group and node."""
    on_node = {}
    for workload, group, node in placed:
        on_node.setdefault((group, node), []).append(workload.removeprefix("default/"))
    in_zone = Counter()
    for (group, _), apps in on_node.items():
        cores, gib, _, _, zone = case.groups[group]
        assert len(apps) + 1 <= SLOTS
        assert sum(case.workloads[app][0] for app in apps) + AGENT_MILLI <= cores * 1000
        assert sum(case.workloads[app][1] for app in apps) <= gib * 1024
        for app, count in Counter(apps).items():
            in_zone[app, zone] += count
            kind = case.workloads[app][2]
            assert kind != "host anti-affinity" or count == 1
            assert kind != "zone anti-affinity" or in_zone[app, zone] == 1
            assert kind != "zone a" or zone == "a"


@seeded
@given(cases())
def test_no_placed_pod_overfills_a_node_or_breaks_its_constraint(case):
    run = tk.simulate(case.snapshot(), case.settings, seed=case.seed)
    seated = run.pods.filter(run.pods["outcome"] != "pending").select("workload", "node_group", "node", "new_node")
    assert_within_nodes(case, [(workload, group, node or new) for workload, group, node, new in seated.rows()])
    spills_to_real_nodes = case.settings.behaviour.spread_tries_every_node and any(
        kind == "both spreads" for _, _, kind in case.workloads.values()
    )
    for plan in [] if spills_to_real_nodes else run.plans:
        assert_within_nodes(case, plan.packing.select("workload", "node_group", "new_node").rows())


@seeded
@given(cases())
def test_no_pod_is_in_two_sets(case):
    plan = tk.plan(case.snapshot(), case.settings, seed=case.seed)
    sets = plan.trace.pod_sets
    pods = [*sets.triggered, *sets.await_evaluation, *sets.remain_unschedulable]
    assert len(pods) == len(set(pods)) <= plan.need_node
    assert set(pods) <= set(plan.trace.pending.pods)


def answer(snapshot, case):
    run = tk.simulate(snapshot, case.settings, seed=case.seed)
    return run.to_dict(), run.pods.rows(), [plan.to_dict() for plan in run.plans], run.plans[0].packing.rows()


@seeded
@given(cases())
def test_neither_input_order_nor_a_second_run_nor_the_cache_changes_a_result(case):
    snapshot = case.snapshot()
    first = answer(snapshot, case)
    assert answer(snapshot, case) == first

    shuffle = random.Random(case.seed).shuffle
    shuffle(case.objects)
    shuffle(case.entries)
    reordered = case.snapshot()
    for other in ({"expander": "most-pods", "max_nodes_total": 9}, {"cores_total": 45, "max_nodes_per_scaleup": 2}):
        tk.simulate(reordered, case.settings.replace(**other), seed=case.seed)
    assert answer(reordered, case) == first


@seeded
@given(cases(), st.sampled_from([0, float("inf")]), st.sampled_from([0, 24]))
def test_each_pod_takes_the_first_node_that_passes_every_filter(case, seconds_before_compiling, few):
    context, rng = build_context(case.snapshot(), case.settings), np.random.default_rng(case.seed)
    compiled = context.compiled
    state = initial_state(context, context.groups).fork(
        compiled.copy_row(0) + rng.integers(len(context.groups), size=6)
    )
    pods, ring = rng.permutation(len(compiled.profile_of)), rng.permutation(state.size)
    starts, profiles = rng.integers(state.size, size=len(pods)), np.unique(compiled.profile_of)
    possible = np.array([compiled.profiles[each].static.passes[state.rows[ring]] for each in profiles])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernels, "_SECONDS_BEFORE_COMPILING", seconds_before_compiling)
        patch.setattr(one_by_one, "_MOST_MISSES", few)
        patch.setattr(cluster_state, "_FEW_COUNTERS", few)
        nodes = one_by_one.OneByOne(state, ring, profiles, possible).place(pods, np.full(len(pods), -1), starts)

    given_up = set()
    for pod, start, node in zip(pods, starts, nodes, strict=True):
        profile = compiled.profiles[compiled.profile_of[pod]]
        fitting = [each for each in np.roll(ring, -start) if not state.failures(profile, each)]
        if node == -1:
            assert not fitting or compiled.keys.shape[pod] in given_up
            given_up.add(compiled.keys.shape[pod])
        else:
            assert node == fitting[0]
            state.add_pod(profile, node)


@pytest.mark.parametrize("seed", range(40))
def test_the_closed_form_of_the_scan_equals_placing_pods_one_by_one(seed):
    rng = np.random.default_rng(seed)
    room, ring, pods = rng.integers(-1, 4, size=30), rng.permutation(30), int(rng.integers(0, 45))
    expected = Counter()
    for start in (np.random.default_rng(seed).random(pods) * 30).astype(int):
        fitting = [node for node in np.roll(ring, -start) if expected[node] < room[node]]
        expected.update(fitting[:1])
    assert scatter(room, ring, pods, np.random.default_rng(seed)).tolist() == [expected[node] for node in range(30)]
