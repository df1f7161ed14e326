import json
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

import toolkit as tk
from tests import builders as make
from toolkit import cli

DAY = {"demand": tk.demo_demand(), "until": "1d"}


def one_pool(**group):
    pods = make.pod("web-0", on="n", owner="web", cpu="3")
    return make.cluster(make.node("n", "main"), pods, make.NO_BUDGETS, groups=[make.group("main", price=1, **group)])


def demand(*rows):
    return pl.DataFrame(rows, ["time", "workload", "replicas", "pods", "duration"], orient="row")


def test_a_pod_waits_for_its_node_to_boot_and_the_node_goes_once_the_pod_is_done():
    replay = tk.replay(one_pool(options={"bootTime": "5m"}), demand((600, "web", None, 1, 1200)), until="2h")

    assert (replay.add, replay.remove, replay.evictions) == ({"main": 1}, {"main": 1}, 0)
    assert 300 <= replay.longest_wait_seconds <= 315
    assert replay.cost == pytest.approx(2 + (300 + 1200 + 600) / 3600, abs=0.02)
    assert replay.loops < 40, "time in which nothing changes is skipped"


def test_a_group_out_of_stock_leaves_the_pod_waiting_and_says_why():
    replay = tk.replay(one_pool(options={"outOfStock": True}), demand((0, "web", 2, None, None)), until="1h")

    assert (replay.add, replay.still_pending, replay.failures[0][2]) == ({}, 1, "timed out")


def test_a_week_repeats_by_seed_and_its_frames_draw_themselves():
    first, again = (tk.replay(tk.demo("idle"), tk.demo_demand(), until="7d") for _ in range(2))

    assert first.to_dict() == again.to_dict()
    assert tk.replay(tk.demo("idle"), **DAY).warnings == ()
    assert first.groups["cost"].sum() == pytest.approx(first.cost)
    assert all("<svg" in each._repr_html_() for each in (first, first.nodes, first.load))


def test_variants_are_compared_on_one_demand_with_any_executor():
    idle = tk.demo("idle")
    variants = {"today": idle.settings, "eager": idle.settings.replace(scale_down_unneeded_time="1m")}
    variants["budget"] = idle.with_disruption_budget("shop/sessions", max_unavailable=1)
    serial = tk.compare(idle, variants, **DAY, runs=2)

    assert serial["cost"].arg_max() == 0
    assert serial["cost_min"][0] == min(tk.replay(idle, **DAY, seed=seed).cost for seed in range(2))
    with ThreadPoolExecutor(2) as executor:
        assert tk.compare(idle, variants, **DAY, runs=2, executor=executor).rows() == serial.rows()


def test_a_sweep_over_machine_types_replays_the_demand():
    swept = tk.sweep(tk.demo("idle"), ["m6i.xlarge", "m6i.4xlarge"], machine_type="general", **DAY, runs=1)

    assert swept["value"].to_list() == ["m6i.xlarge", "m6i.4xlarge"]
    assert swept["core_hours"][0] < swept["core_hours"][1]


def test_a_machine_type_is_not_judged_on_the_old_types_nodes():
    swept = tk.sweep(tk.demo("idle"), ["m6i.xlarge", "t3.micro"], machine_type="general", until="1h", runs=1)

    for name in swept["variant"]:
        assert "general" not in set(swept.variant(name)[0].nodes["node_group"])
    assert swept["core_hours"][0] != swept["core_hours"][1]


@pytest.mark.parametrize(
    ("demand", "said"),
    [
        ("daily wave shop/nothing=1..2", "no pod or workload"),
        (b"time,workload,replicas\n9999-12-31T23:59:59-23:00,shop/web,1\n", "line 2 has a time"),
    ],
)
def test_a_wrong_demand_is_refused_when_it_is_read(demand, said):
    with pytest.raises(tk.InputError, match=said):
        tk.read_demand(tk.demo("idle"), demand)


def test_the_tuned_settings_save_on_other_seeds_within_the_ceilings():
    idle = tk.demo("idle")
    tuned = tk.tune(idle, **DAY, time_budget=4, max_evictions=200, max_mean_wait_seconds=200)
    today, chosen = (tk.replay(idle, settings=each, **DAY, seed=77) for each in (idle.settings, tuned.settings))

    assert tuned.flags and tuned.meets_ceilings
    assert chosen.cost < today.cost and chosen.evictions <= 200
    assert all(flag in str(tuned.export()) for flag in tuned.flags)
    assert tuned.candidate(tuned.candidates["chosen"].arg_max()) == tuned.settings


def test_ceilings_that_nothing_meets_are_reported():
    tuned = tk.tune(tk.demo("idle"), **DAY, time_budget=0.1, max_mean_wait_seconds=0)

    assert not tuned.meets_ceilings and "No settings that were tried meet the ceilings" in str(tuned).replace(
        "\n  ", " "
    )


def test_only_what_the_platform_offers_is_tuned():
    tuned = tk.tune(tk.demo("shop"), "daily wave", until="2h", time_budget=1)
    tried = {word.partition("=")[0] for flags in tuned.candidates["flags"] for word in flags.split()}

    assert tried and tried <= {"--expander", "--scale-down-unneeded-time", "--scale-down-utilization-threshold"}


@pytest.mark.parametrize(
    ("command", "key"),
    [("scale-down", "causes"), ("replay", "costPerMonth"), ("tune --time-budget 0.5", "candidates")],
)
def test_the_commands_print_json(command, key, capsys):
    over_time = [] if command == "scale-down" else ["--demand", str(tk.demo_demand()), "--until", "6h"]
    with pytest.raises(SystemExit) as ended:
        cli.main([*command.split(), str(tk.demo_demand().parent / "idle"), *over_time, "-o", "json"])

    assert not ended.value.code
    assert json.loads(capsys.readouterr().out)[key]


def with_quota(**hard):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q", "namespace": "default"}}
    pods = [make.pod(f"{name}-0", on="n", owner=name) for name in ("web", "api")]
    objects = (make.node("n", "main"), pods, make.NO_BUDGETS, quota | {"spec": {"hard": hard}})
    return make.cluster(*objects, groups=[make.group("main", price=1)])


def test_a_quota_holds_pods_back_until_others_leave():
    rows = [(0, "api", 4, None, None), (60, "web", 30, None, None), (1800, "api", 0, None, None)]
    replay = tk.replay(with_quota(cpu="8"), demand(*rows), until="1h")

    assert (replay.load["pods"].max(), replay.add, replay.still_pending) == (8, {"main": 1}, 22)
    assert replay.verdict == "pending" and any("refuses up to 26 pods of web" in each for each in replay.warnings)


def test_jobs_over_a_quota_start_as_earlier_ones_finish():
    replay = tk.replay(with_quota(pods="4"), demand((0, "web", None, 6, 100)), until="1h")

    assert replay.waits["since"].to_list() == [0, 0, 100, 100, 200, 200] and replay.verdict == "all placed"


def test_a_replay_is_no_surer_than_a_plan():
    groups = [make.group("main", max_size=1), {"id": "unknown", "minSize": 0, "maxSize": 5}]
    snapshot = make.cluster(make.node("n", "main"), make.pod("web-0", on="n", owner="web", cpu="3"), groups=groups)

    replay = tk.replay(snapshot, demand((0, "web", 3, None, None)), until="1h")

    assert replay.verdict == tk.simulate(snapshot.with_replicas("web", 3)).verdict == "cannot tell"


def test_tune_keeps_an_expander_that_makes_no_difference():
    groups = [make.group("main", price=1), make.group("twin", price=1)]
    pod = make.pod("web-0", on="n", owner="web", cpu="3")
    snapshot = make.cluster(make.node("n", "main"), pod, make.NO_BUDGETS, groups=groups)
    settings = snapshot.settings.replace(expander="priority", priorities={10: ["main"], 1: ["twin"]})
    bursts = demand(*((hour * 3600, "web", None, 3, 600) for hour in range(3)))

    tuned = tk.tune(snapshot, bursts, settings, time_budget=2)

    assert tuned.flags and tuned.settings.expander == "priority"
