"""A group's limits on the screen are those that Take away puts into effect."""

import shlex

import pytest

import toolkit as tk
from tests import builders as b
from tests.sources.clouds.test_others import gke, gke_nodes
from tests.widgets.screen import Screen
from tests.widgets.test_agreement import FLAGS
from tests.widgets.test_take_away import reproduced


def maxima(screen):
    return screen.view.snapshot.node_groups.filter(name="default-pool")["max_size"].to_list()


def regional(**scaling):
    snapshot = tk.load(gke_nodes(), *b.pods("web", 9, cpu="3"), gke(**scaling))
    return snapshot, Screen(tk.Workbench(snapshot))


def test_pasted_nodes_flags_are_exported_with_every_autoscaled_group(shop):
    shop.tab("Source").enter(FLAGS, "--nodes=1:9:memory").tab("Take away")
    flags = tk.Settings.from_flags(shlex.split(shop.texts_as_written("pre")[0]))
    groups = shop.view.snapshot.node_groups.filter("autoscaled")["min_size", "max_size", "id"]

    assert set(flags.nodes) == {f"{low}:{high}:{name}" for low, high, name in groups.rows()}


def test_a_limit_changes_every_zone_of_a_pool_with_one_chip_and_one_command():
    snapshot, screen = regional(maxNodeCount=3)
    screen.enter("Maximum", "9").enter("Group", "default-pool/us-central1-b").enter("Maximum", "6")

    assert (maxima(screen), screen.chips) == ([6, 6], ["Node group default-pool: maximum 6 (was 3)"])
    assert reproduced(screen, snapshot=snapshot) == screen.view.run.to_dict()
    (command,) = [each for each in screen.texts_as_written("pre") if each.startswith("gcloud")]
    assert "--max-nodes 6" in command
    assert (maxima(screen.enter("Maximum", "")), screen.chips) == ([3, 3], [])


def test_a_limit_typed_after_one_zones_flag_changes_every_zone():
    snapshot, screen = regional(maxNodeCount=3)
    screen.tab("Source").enter(FLAGS, f"--nodes=0:5:{snapshot.cluster.groups[0].id}")

    assert maxima(screen) == [5, 3]
    assert maxima(screen.enter("Maximum", "7")) == [7, 7]


def test_a_pool_with_total_limits_changes_one_zone():
    _, screen = regional(totalMaxNodeCount=4)
    other = maxima(screen)[1]

    assert maxima(screen.enter("Maximum", "7")) == [7, other]


@pytest.mark.parametrize("typed", ["", "9"])
def test_the_fix_for_a_stopped_pool_starts_it_and_keeps_a_typed_maximum(typed):
    pool = {"name": "p", "vmSize": "Standard_D4s_v5", "count": 0, "powerState": {"code": "Stopped"}}
    pool |= {"enableAutoScaling": True, "minCount": 0, "maxCount": 5}
    snapshot = tk.load(b.pod("w", cpu="1"), {"name": "c", "agentPoolProfiles": [pool]})
    screen = Screen(tk.Workbench(snapshot)).enter("Maximum", typed)
    screen.tab("Why").click("default/w").click("Try it: Start")

    assert (screen.view.run.still_pending, screen.field("Maximum").value) == (0, typed or "5")
    assert "az aks nodepool start" in screen.tab("Take away").text
