import html

import pytest

import toolkit as tk
from tests import builders as b
from tests.widgets.screen import Screen
from tests.widgets.test_take_away import reproduced
from toolkit.common.text import money
from toolkit.widgets.parts import over_time


@pytest.fixture
def idle():
    return Screen(tk.Workbench(tk.demo("idle"))).tab("Cost")


def test_a_cause_has_its_cost_and_its_fix_can_be_tried_and_taken_away(idle):
    down = tk.scale_down(tk.demo("idle"))
    cause = down.causes[0]
    assert f"{down.staying.height} idle nodes will stay" in idle.text and cause.description in idle.texts("fix")[0]

    idle.click("Try it")

    assert cause.description not in idle.text and "Your real cluster is unchanged" in idle.text
    assert cause.fix.code in idle.tab("Take away").texts_as_written("pre")


def test_all_fixes_together_leave_chips_that_the_python_reproduces(idle):
    idle.click("Try them all")

    assert len(idle.chips) == len(tk.scale_down(tk.demo("idle")).all_fixes.changes)
    assert reproduced(idle) == idle.view.run.to_dict()
    assert not idle.click("Reset").chips


def test_two_settings_are_replayed_side_by_side(idle):
    idle.click("Over time").enter("Length", "1d").enter("Unneeded time", "2m")
    snapshot, rows = tk.demo("idle"), idle.texts("table")[0]

    for settings in (snapshot.settings, snapshot.settings.replace(scale_down_unneeded_time="2m")):
        assert money(tk.replay(snapshot, tk.demo_demand(), settings, until="1d").cost_per_month, "USD") in rows
    assert idle.chips == ["--scale-down-unneeded-time=2m"]
    assert "soon" in idle.enter("Unneeded time", "soon").error
    assert not idle.enter("Unneeded time", "").chips


def test_a_demand_can_be_uploaded_and_a_bad_one_is_named(idle, tmp_path):
    (file := tmp_path / "mine.csv").write_text("time,workload,replicas\n0,shop/web,-1\n")

    assert "mine.csv: line 2, replicas: -1 is negative" in idle.click("Over time").upload("upload", file).text
    assert "Mean wait" in idle.enter("Demand", "daily wave shop/web=1..9").text


def test_a_point_of_the_trade_off_can_be_applied(idle, monkeypatch):
    monkeypatch.setattr(over_time, "TUNING_SECONDS", 1)
    idle.click("Over time").enter("Length", "6h").click("Tune the flags").click("Apply --")

    assert idle.chips and all(chip.startswith("--") for chip in idle.chips)
    assert not idle.click("Apply today").chips


def test_the_report_opens_with_the_monthly_figures_and_has_both_views(idle):
    page = idle.click("Over time").enter("Length", "6h").view.report()
    bill = money(tk.demo("idle").bill.per_month, "USD")

    assert (
        page.index(f"{bill} a month")
        < page.index("<h1")
        < page.index("Nodes by utilisation")
        < page.index("Pods waiting")
    )


def test_a_price_table_and_a_discount_reach_the_answer_and_the_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (file := tmp_path / "prices.csv").write_text("machine_type,price\nm6i.xlarge,0.2\ng5.xlarge,1\n")
    screen = Screen(tk.Workbench(tk.demo("eks")))
    assert screen.buttons("Fetch public prices")

    screen.tab("Source").upload("prices", file).fill("Discount", "50%")

    assert screen.headline.endswith("+$0.100/h")
    assert reproduced(screen)["costPerHour"] == 0.1


def test_a_node_in_doubt_is_not_drawn_as_going(tmp_path):
    dump, _ = b.write_cluster(tmp_path, [b.node(name, "a", labels={"hcloud/node-group": "a"}) for name in "nm"])
    screen = Screen(tk.Workbench(tk.load(dump))).tab("Cost")

    assert tk.scale_down(screen.view.snapshot).nodes["doubt"].count() == 2
    assert "■ cannot tell" in screen.text and "■ goes" not in screen.text


def test_the_report_has_a_replays_warnings_and_python_and_names_its_upload(tmp_path):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q", "namespace": "default"}}
    quota["spec"] = {"hard": {"pods": "3"}}
    snapshot = b.cluster(b.node("n", "a"), b.pods("web", 2, on="n"), quota, groups=[b.group("a")])
    (demand := tmp_path / "d.csv").write_text("time,workload,replicas\n0,web,2\n10m,web,12\n")
    screen = Screen(tk.Workbench(snapshot)).tab("Cost").click("Over time").upload("upload", demand)
    warnings, page = tk.replay(snapshot, demand, until="6h").warnings, html.unescape(screen.view.report())

    assert warnings and all(each in page for each in warnings) and "tk.replay(snapshot, 'd.csv'" in page
    assert "First put 'd.csv' beside the notebook" in screen.tab("Take away").text
