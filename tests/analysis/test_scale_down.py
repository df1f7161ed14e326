import json

import pytest

import toolkit as tk
from tests import builders as make
from tests.sources.test_saved import FIXTURES

SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
MONTH = 0.1 * 730


def cluster(*objects, budgets=True, nodes=3, **group):
    """Node `n0` is busy, with room for one more core."""
    busy = make.pod("busy", on="n0", cpu="3", owner="busy")
    machines = [make.node(f"n{number}", "main") for number in range(nodes)]
    listed = [make.NO_BUDGETS] if budgets else []
    return make.cluster(machines, busy, listed, *objects, groups=[make.group("main", price=0.1, **group)])


def small(name, on, **more):
    return make.pod(f"{name}-{on}", on=on, cpu="200m", owner=name, **more)


def test_an_empty_node_and_a_quiet_one_go_after_the_unneeded_time():
    down = tk.scale_down(cluster(small("web", "n1")))

    assert down.nodes.select("name", "verdict").rows() == [
        ("n0", "NotUnderutilized"),
        ("n1", "Unneeded"),
        ("n2", "Unneeded"),
    ]
    assert all(600 <= seconds < 660 for seconds in down.going["removal_seconds"])
    assert (down.verdict, down.nodes["cost_per_month"][0]) == ("no idle node stays", MONTH)


def test_everything_that_keeps_a_node_is_named_and_only_all_the_fixes_free_it():
    keepers = [small("cache", "n1", annotations={SAFE: "false"}), small("db", "n1"), make.budget("db", minAvailable=1)]
    down = tk.scale_down(cluster(keepers))

    assert set(down.keepers.filter(node="n1")["subject"]) == {"default/cache", "default/db"}
    assert [cause.saving_per_month for cause in down.causes if cause.nodes] == [0, 0]
    assert (down.idle_cost_per_month, down.all_fixes.add) == (MONTH, {"main": -1})
    assert tk.scale_down(*down.all_fixes.apply(down.snapshot)).staying.is_empty()


def test_a_node_that_only_waits_for_another_drain_is_not_said_to_stay():
    snapshot = cluster(small("db", "n1"), small("db", "n2"), make.budget("db", maxUnavailable=1))
    down = tk.scale_down(snapshot)

    assert (down.going.height, down.nodes["waits"].sum(), down.staying.height) == (1, 1, 0)
    assert tk.replay(snapshot).remove == {"main": 2}


def test_without_budgets_in_the_dump_it_cannot_tell_about_a_drain_but_can_about_an_empty_node():
    down = tk.scale_down(cluster(small("web", "n1"), budgets=False))

    assert down.verdict == "cannot tell"
    assert down.nodes.drop_nulls("doubt")["name"].to_list() == ["n1"]
    assert "Capture the cluster again" in down.nodes["doubt"][1]


def test_a_snapshot_of_format_1_says_what_it_lacks():
    assert "lacks PodDisruptionBudgets" in " ".join(tk.scale_down(tk.load(FIXTURES / "format-1.snapshot")).warnings)


def test_each_fix_of_the_demo_saves_what_it_says_and_the_biggest_comes_first():
    idle = tk.demo("idle")
    down, before = tk.scale_down(idle), tk.replay(idle, until="3h")
    savings = [cause.saving_per_month or 0 for cause in down.causes]

    assert savings == sorted(savings, reverse=True)
    assert savings[0] > 400
    for cause in (each for each in down.causes if each.fix):
        fixed, settings = cause.fix.apply(idle)
        rates = [
            each.cost_over_time["cost_per_hour"][-1] for each in (before, tk.replay(fixed, None, settings, until="3h"))
        ]
        assert (rates[0] - rates[1]) * 730 == pytest.approx(cause.saving_per_month, abs=0.01)
        assert cause.fix.caveat and cause.fix.code
    assert json.loads(json.dumps(down.to_dict()))["verdict"] == "idle nodes stay"


def checks(snapshot):
    return set(tk.lint(snapshot)["check"])


def test_lint_finds_the_traps():
    agents = [make.pod(f"agent-{n}", on=f"n{n}", cpu="2100m", owner="agent", owner_kind="DaemonSet") for n in (1, 2)]
    zones = [make.node(f"z{zone}", "main", zone=zone) for zone in "bc"]
    rule = {"topologySpreadConstraints": [make.spread("api", minDomains=3)]}
    spread = [small("api", node, **rule) for node in ("n0", "zb", "zc")]

    assert checks(cluster(small("web", "n1"))) == set()
    assert "budget-never-allows" in checks(cluster(small("db", "n1"), make.budget("db", maxUnavailable=0)))
    assert "daemon-sets-above-threshold" in checks(cluster(agents))
    assert "spread-pins-nodes" in checks(cluster(zones, spread, nodes=1))


def test_lint_finds_a_drain_after_which_the_scheduler_leaves_a_pod_no_room():
    """The autoscaler finds both pods a place. The scheduler gives the small one the gap that the other needs."""
    hosts = [make.pod("one", on="n1", cpu="2900m", owner="one"), make.pod("more", on="n0", cpu="500m", owner="more")]
    moving = [make.pod("a", on="n2", cpu="400m", owner="a"), make.pod("b", on="n2", cpu="1", owner="b")]

    found = [tk.lint(cluster(hosts, moving), seed=seed) for seed in range(6)]

    assert any("drain-triggers-scale-up" in each["check"] for each in found)


@pytest.mark.parametrize("limit", [{"maxUnavailable": 1}, {"minAvailable": "10%"}, {"minAvailable": 2}])
@pytest.mark.parametrize("owner", [{"owner": "etl", "owner_kind": "Job"}, {}])
def test_only_a_whole_min_available_works_for_pods_without_a_replica_count(limit, owner):
    shared = {"cpu": "200m", "labels": {"app": "etl"}, "annotations": {SAFE: "true"}, **owner}
    pods = [make.pod(f"etl-{node}", on=node, **shared) for node in ("n0", "n1")]
    snapshot = cluster(pods, make.budget("etl", **limit), nodes=2)
    down = tk.scale_down(snapshot)

    assert down.staying["name"].to_list() == ["n1"] and "budget-never-allows" in tk.lint(snapshot)["check"]
    assert '{"minAvailable":1,"maxUnavailable":null}' in down.causes[0].fix.changes[0].code
    assert tk.scale_down(*down.causes[0].fix.apply(snapshot)).staying.is_empty()


@pytest.mark.parametrize(("expected", "stays"), [(0, True), (2, False)])
def test_the_status_tells_whether_a_custom_controller_has_a_replica_count(expected, stays):
    pods = [small("kafka", node, owner_kind="PodSet", annotations={SAFE: "true"}) for node in ("n0", "n1")]
    status = {"expectedPods": expected, "currentHealthy": expected, "disruptionsAllowed": expected // 2}

    down = tk.scale_down(cluster(pods, make.budget("kafka", maxUnavailable=1) | {"status": status}, nodes=2))

    assert down.staying.height == stays
