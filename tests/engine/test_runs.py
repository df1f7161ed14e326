"""Time, failures, events and verdicts."""

import polars as pl
import pytest

import toolkit as tk
from tests import builders as make
from toolkit.engine.simulation.requests import after_failure
from toolkit.errors import CancelledError

MINUTE = 60
BY_PRIORITY = tk.Settings(expander="priority", priorities={3: ["spot-a"], 2: ["spot-b"], 1: ["spot-c"], 0: ["steady"]})


def with_spot(*names):
    groups = [make.group(name, price=0.1) for name in names] + [make.group("steady", price=0.5)]
    snapshot = make.cluster(make.pods("web", 8), groups=groups)
    for name in names:
        snapshot = snapshot.with_node_group(name, out_of_stock=True)
    return snapshot


def test_a_group_out_of_stock_times_out_backs_off_and_gives_way():
    run = tk.simulate(with_spot("spot-a"), BY_PRIORITY)
    assert run.timeline.select("seconds", "event", "group", "nodes").rows() == [
        (0, "scale-up", "spot-a", 2),
        (10, "waiting", None, 0),
        (900, "timed out", "spot-a", 2),
        (900, "backoff", "spot-a", 0),
        (900, "scale-up", "steady", 2),
        (910, "settled", None, 0),
    ]
    assert (run.add, run.cost_per_hour, run.still_pending) == ({"steady": 2}, 1.0, 0)
    assert run.plans[2].skipped == {"spot-a": "in backoff after failed scale-up"}
    assert run.counters['failed_scale_ups_total{reason="timeout"}'] == 1
    timed_out = run.events.filter(reason="ScaleUpTimedOut")["message"].item()
    assert timed_out == "Nodes added to group spot-a failed to register within 15m"


def test_two_groups_out_of_stock_take_turns_until_their_backoffs_outlast_a_timeout():
    run = tk.simulate(with_spot("spot-a", "spot-b"), BY_PRIORITY)
    backoffs = run.timeline.filter(event="backoff", group="spot-a")["detail"].to_list()
    assert (backoffs, run.add) == (["for 5m", "for 10m", "for 20m"], {"steady": 2})


def test_enough_groups_out_of_stock_starve_the_pods_and_the_run_says_so():
    settings = BY_PRIORITY.replace(max_node_group_backoff_duration="10m")
    run = tk.simulate(with_spot("spot-a", "spot-b", "spot-c"), settings)
    assert (run.settled, run.add, run.still_pending) == (False, {}, 8)
    assert "still retrying" in run.warnings[-1]


def test_pods_bound_while_the_autoscaler_waits_keep_their_nodes_and_cause_no_further_order():
    sizes = {"small": "300m", "medium": "1100m", "large": "1700m"}
    mixed = [make.pods(name, 40, cpu=cpu, nodeSelector={make.ZONE: "b"}) for name, cpu in sizes.items()]
    groups = [make.group("lost", zone="a"), make.group("gone", zone="a"), make.group("steady", zone="b", max_size=99)]
    snapshot = make.cluster(*mixed, make.pods("pinned", 4, nodeSelector={make.ZONE: "a"}), groups=groups)
    outage = snapshot.with_node_group("lost", out_of_stock=True).with_node_group("gone", out_of_stock=True)
    for seed in range(5):
        run = tk.simulate(outage, seed=seed)
        first_wait = run.timeline.filter(event="waiting")["loop"][0]
        later = run.timeline.filter(pl.col("loop") > first_wait, event="scale-up")
        assert set(later["group"]) == {"lost", "gone"}
        assert run.pods.filter(outcome="pending")["workload"].to_list() == ["default/pinned"] * 4


def test_no_pod_is_bound_on_the_strength_of_a_node_that_never_arrives():
    groups = [make.group("lost", zone="a"), make.group("steady", zone="b")]
    full = [make.node("old", "lost", zone="a"), make.pod("filler", on="old", cpu="4")]
    web = make.pods("web", 6, cpu="500m", topologySpreadConstraints=[make.spread("web")])
    run = tk.simulate(make.cluster(full, web, groups=groups).with_node_group("lost", out_of_stock=True))
    assert (run.add, run.still_pending) == ({"steady": 1}, 5)


def test_backoff_doubles_to_its_cap_restarts_while_running_and_is_forgotten():
    timer, lengths = None, []
    for minute in (0, 3, 9, 20, 41, 72, 72 + 181):
        timer = after_failure(timer, minute * MINUTE, tk.Settings())
        lengths.append(timer.seconds / MINUTE)
    assert lengths == [5, 5, 10, 20, 30, 30, 5]


@pytest.mark.parametrize(("parallel", "first"), [(False, {}), (True, {"b": 1})])
def test_a_refused_order_stops_the_rest_unless_they_run_in_parallel(parallel, first):
    snapshot = make.cluster(make.pods("web", 8), groups=[make.group("a"), make.group("b")])
    settings = tk.Settings.from_flags(
        ["--expander=priority", "--balance-similar-node-groups", f"--balancing-label={make.ZONE}"]
    )
    settings = settings.replace(priorities={1: ["a"]}, parallel_scale_up=parallel)
    run = tk.simulate(snapshot.with_node_group("a", resize_error="quota"), settings)
    assert (run.plans[0].result, run.plans[0].add, run.add) == ("Error", first, {"b": 2})
    assert run.events.filter(type="Warning")["message"].to_list() == ["Scale-up failed for group a: quota"]


def test_a_scale_up_emits_upstreams_events_and_counters():
    snapshot = make.cluster(
        make.pod("p"), make.pod("huge", cpu="64"), groups=[make.group("a"), make.group("big", cpu=32)]
    )
    first, last = tk.simulate(snapshot, tk.Settings(cores_total=10, version="1.31")).plans
    assert first.events.select("reason", "message").rows() == [
        ("ScaledUpGroup", "Scale-up: setting group a size to 1 instead of 0 (max: 20)"),
        ("ScaledUpGroup", "Scale-up: group a size set to 1 instead of 0 (max: 20)"),
        ("TriggeredScaleUp", "pod triggered scale-up: [{a 0->1 (max: 20)}]"),
    ]
    assert last.events.select("object", "message").rows() == [
        ("Pod/default/huge", "pod didn't trigger scale-up: 1 Insufficient cpu, 1 max cluster cpu limit reached")
    ]
    assert first.rejections.select("name", "group", "skipped").rows() == [("huge", "a", False), ("huge", "big", True)]
    assert first.counters == {
        "scaled_up_nodes_total": 1,
        'skipped_scale_events_count{direction="up",reason="CpuResourceLimit"}': 1,
        'unschedulable_pods_count{type="unschedulable"}': 2,
        'unschedulable_pods_count{type="scheduler_unprocessed"}': 0,
    }


def test_an_empty_cluster_is_left_alone_when_scaling_from_zero_is_off():
    plan = tk.plan(make.cluster(make.pod("p"), groups=[make.group("a")]), tk.Settings(scale_up_from_zero=False))
    assert (plan.result, plan.events["message"].to_list()) == ("NotTried", ["Cluster has no nodes."])


@pytest.mark.parametrize(
    ("pod", "groups", "verdict", "words"),
    [
        ({}, [make.group("a")], "all placed", None),
        ({"cpu": "9"}, [make.group("a")], "pending", None),
        ({"cpu": "9"}, [make.group("a"), {"id": "mystery", "maxSize": 3}], "cannot tell", "mystery"),
        ({}, [make.group("a", max_size=None)], "cannot tell", "maximum size of node group a is assumed"),
        ({"schedulerName": "volcano"}, [make.group("a")], "cannot tell", "volcano"),
        ({"resourceClaims": [{"name": "gpu"}]}, [make.group("a")], "cannot tell", "dynamic resource allocation"),
        (
            {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]},
            [make.group("a")],
            "cannot tell",
            "Capture",
        ),
        ({"status": {"conditions": []}}, [make.group("a")], "cannot tell", "No scheduler has seen the pod"),
    ],
)
def test_an_unknown_that_decides_a_pods_fate_is_never_a_no(pod, groups, verdict, words):
    run = tk.simulate(make.cluster(make.pod("p", **pod), groups=groups))
    doubt = run.pods["doubt"].item()
    assert run.verdict == verdict
    assert words in doubt if words else doubt is None


def test_a_pod_that_the_scheduler_keeps_refusing_is_not_promised_its_running_node():
    refused = {
        "type": "PodScheduled",
        "status": "False",
        "reason": "Unschedulable",
        "message": "0/1 nodes are available",
    }
    snapshot = make.cluster(
        make.node("n", "a"), make.pod("p", status={"conditions": [refused]}), groups=[make.group("a")]
    )
    assert tk.simulate(snapshot).verdict == "cannot tell"


def test_no_price_means_no_cost():
    assert tk.simulate(make.cluster(make.pod("p"), groups=[make.group("a")])).to_dict()["costPerHour"] is None


def test_a_flag_that_we_do_not_model_is_warned_of():
    plan = tk.plan(make.cluster(groups=[make.group("a")]), tk.Settings.from_flags("--salvo-scale-up --v=4"))
    assert plan.warnings == ("--salvo-scale-up can change a scale-up, and is not modelled.",)


@pytest.mark.parametrize(("name", "warns"), [("digitalocen", True), ("AWS", True), ("aws", False), ("hetzner", False)])
def test_a_misspelt_cloud_provider_is_warned_of(name, warns):
    plan = tk.plan(make.cluster(groups=[make.group("a")]), tk.Settings(cloud_provider=name))
    assert any("Did you mean" in warning for warning in plan.warnings) == warns


def test_a_run_can_be_cancelled():
    progress = tk.Progress(lambda done, total, label: progress.cancel())
    with pytest.raises(CancelledError):
        tk.simulate(with_spot("spot-a"), progress=progress)


@pytest.mark.parametrize(
    ("arguments", "options"), [(["dump.json"], {}), ([None, {"expander": "price"}], {}), ([None], {"seed": -1})]
)
def test_wrong_arguments_get_a_clear_error(arguments, options):
    snapshot = arguments[0] or make.cluster(groups=[make.group("a")])
    with pytest.raises(tk.ToolkitError, match=r"Expected|seed"):
        tk.plan(snapshot, *arguments[1:], **options)


def test_a_node_that_is_being_removed_does_not_pass_a_gate_as_one_on_its_way():
    leaving = make.node("n", "a", taints=[make.taint("ToBeDeletedByClusterAutoscaler")])
    run = tk.simulate(make.cluster(leaving, make.pod("p"), groups=[make.group("a")]))
    assert (run.add, run.verdict) == ({}, "cannot tell")


def test_an_obstacle_that_will_pass_is_no_sure_no():
    pods = make.pods("web", 30)
    first_order = make.cluster(pods, groups=[make.group("a", target=2)])
    assert tk.simulate(first_order, tk.Settings(version="1.31")).verdict == "cannot tell"
    status = "nodeGroups: [{name: a, health: {minSize: 0, maxSize: 20}, scaleUp: {status: Backoff}}]"
    metadata = {"name": "cluster-autoscaler-status", "namespace": "kube-system"}
    report = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"status": status}}
    run = tk.simulate(make.cluster(pods, report, groups=[make.group("a")]))
    assert (run.verdict, run.plans[0].skipped) == ("cannot tell", {"a": "in backoff after failed scale-up"})


@pytest.mark.parametrize(
    ("limit", "verdict"),
    [
        ({"max_nodes_total": 2}, "cannot tell"),
        ({"max_nodes_total": 1}, "pending"),
        ({"cores_total": 5}, "pending"),
    ],
)
def test_a_backoff_leaves_no_doubt_where_a_limit_would_stop_the_group_anyway(limit, verdict):
    status = "nodeGroups: [{name: a, health: {minSize: 0, maxSize: 20}, scaleUp: {status: Backoff}}]"
    metadata = {"name": "cluster-autoscaler-status", "namespace": "kube-system"}
    report = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"status": status}}
    snapshot = make.cluster(make.node("n", "a"), make.pods("web", 30), report, groups=[make.group("a")])
    assert tk.simulate(snapshot, tk.Settings(**limit)).verdict == verdict


def test_the_newest_version_reports_pods_whose_only_group_refused():
    snapshot = make.cluster(make.pod("p"), groups=[make.group("a")]).with_node_group("a", resize_error="no quota")
    plan = tk.plan(snapshot, tk.Settings(version="1.36"))
    assert (plan.rejections["reasons"].to_list(), plan.packing.height) == ([["scale-up execution failed"]], 0)
    assert "The cloud refuses the order for a: no quota" in str(plan)
    assert tk.plan(snapshot, tk.Settings(version="1.35")).triggered.height == 1


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("nodes", [0, 2])
def test_a_pod_that_follows_another_pending_pod_is_tried_again(seed, nodes):
    chain = [
        make.pods("web", 3, cpu="100m"),
        make.pods("cache", 3, cpu="100m", affinity=make.beside("web")),
        make.pods("proxy", 2, cpu="100m", affinity=make.beside("cache")),
    ]
    machines = [make.node(f"n{number}", "main") for number in range(nodes)]

    run = tk.simulate(make.cluster(machines, *chain, groups=[make.group("main")]), seed=seed)

    assert (run.verdict, run.settled, sum(run.add.values())) == ("all placed", True, 0 if nodes else 1)
