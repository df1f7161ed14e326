"""The situations that people report, each by what its explanation reads."""

import pytest
import yaml

import toolkit as tk
from tests import builders as make
from tests.analysis.explain import reading as given
from tests.analysis.explain.reading import described, explained, full_node, read


def test_the_only_suitable_group_is_named_with_the_smallest_maximum_and_the_rest_are_folded():
    groups = [make.group("db", max_size=2, price=0.5), make.group("tiny", cpu=1), make.group("micro", cpu=1)]
    snapshot = make.cluster(
        full_node("db-1", "db"), full_node("db-2", "db"), make.pods("web", 5, cpu="2"), groups=groups, currency="USD"
    )
    why, text = explained(snapshot)
    assert "Only node group db suits the pod, but the group is at its maximum size of 2 nodes." in text
    assert "The pod does not fit 2 other node groups, because of too few resources." in text
    assert "tiny" not in why.prose
    assert "1. Raise the maximum size of node group db from 2 to 5. (+3 nodes, +$1.50/h)" in text
    assert tk.simulate(snapshot.with_node_group("db", max_size=4)).still_pending == 1


@pytest.mark.parametrize(
    ("wanted", "shown"),
    [({"nodeSelector": {"disk": "ssd"}}, "disk=ssd"), ({"affinity": given.requiring(("disk", "Exists"))}, "disk")],
)
def test_a_label_that_an_empty_groups_template_lacks(wanted, shown):
    why, text = explained(make.cluster(make.pods("web", 1, **wanted), groups=[make.group("fast")]))
    assert (
        f"requires {shown}, and that label is missing from the template, which comes from the node-group file" in text
    )
    assert described(why)[0].startswith("Add the label disk=")


@pytest.mark.parametrize(
    ("asked", "there"),
    [
        ("tier=Batch", "tier=batch"),
        ("tier=bacth", "tier=batch"),
        ("teir=batch", "tier=batch"),
        ("Tier=batch", "tier=batch"),
        ("workload_class=batch", "workload-class=batch"),
        ("beta.kubernetes.io/arch=arm64", "kubernetes.io/arch=arm64"),
        ("agentpool=batch", "kubernetes.azure.com/agentpool=batch"),
    ],
)
def test_a_near_miss_stands_beside_what_was_asked_for(asked, there):
    pods = make.pods("web", 1, nodeSelector=dict([asked.split("=")]))
    groups = [make.group("other"), make.group("work", labels=dict([there.split("=")]))]
    why, _ = explained(make.cluster(pods, groups=groups))
    assert "nearly right" in why.headline
    assert asked in read(why.prose) and there in read(why.prose)
    assert described(why)[0] == f"Select {there} instead of {asked}."


@pytest.mark.parametrize(("asked", "there"), [("eu-west-1a", "eu-west-1b"), ("workers-1", "workers-2"), ("ssd", "hdd")])
def test_values_that_differ_on_purpose_are_no_near_miss(asked, there):
    snapshot = make.cluster(
        make.pods("web", 1, nodeSelector={"k": asked}), groups=[make.group("g", labels={"k": there})]
    )
    assert tk.explain(snapshot, "web").checks["check"].to_list() == ["label"]


def test_undeclared_storage_counts_as_zero_and_the_disk_is_not_called_small():
    pods = make.pods("web", 1, requests={"ephemeral-storage": "10Gi"})
    why, text = explained(make.cluster(pods, groups=[make.group("work")]))
    assert "requests 10Gi of ephemeral-storage, and the template" in text
    assert "declares none. Undeclared counts as zero, whatever the size of the disk" in text
    assert [fix.changes[0].kind for fix in why.fixes] == ["template"]


def test_a_disk_that_is_declared_and_small_is_called_small():
    pods = make.pods("web", 1, requests={"ephemeral-storage": "10Gi"})
    _, text = explained(make.cluster(pods, groups=[make.group("work", resources={"ephemeral-storage": "8Gi"})]))
    assert "but at most 8Gi fits" in text


@pytest.mark.parametrize("size", [{"memory": "15Gi"}, {"cpu": "3950m"}])
def test_a_pod_that_fits_only_because_allocatable_equals_capacity(size):
    why, text = explained(make.cluster(make.pods("web", 1, **size), groups=[make.group("work")]))
    assert why.verdict == "cannot tell"
    assert "A node will be added, and the pod may still not fit." in text
    assert f"allocatable {next(iter(size))} equal to capacity" in text


def test_a_running_node_of_the_same_machine_shows_what_is_really_allocatable():
    kind = {"node.kubernetes.io/instance-type": "m4"}
    real = given.with_allocatable(make.node("old-1", "old", labels=kind), memory="14Gi")
    groups = [make.group("old", max_size=1), make.group("work", labels=kind)]
    _, text = explained(make.cluster(real, make.pods("web", 1, memory="15Gi"), groups=groups))
    assert "node old-1 has only 14Gi" in text
    filled = [real, make.pod("filler", on="old-1", cpu="4")]
    assert explained(make.cluster(filled, make.pods("web", 1, memory="13Gi"), groups=groups))[0].verdict == "all placed"


def test_daemon_sets_are_summed_against_the_request():
    daemons = [make.daemon_set("logs", cpu="500m"), make.daemon_set("cni", cpu="200m")]
    why, text = explained(make.cluster(daemons, make.pods("web", 1, cpu="3500m"), groups=[given.reserving("work")]))
    assert "requests 3500m cpu, but at most 3300m fits (4 allocatable, less DaemonSets: logs 500m, cni 200m)" in text
    assert described(why)[0] == "Lower the pod's cpu request from 3500m to 3300m."
    assert why.checks.select("resource", "needed", "available").rows() == [("cpu", 3500, 3300)]


@pytest.mark.parametrize("seed", range(4))
def test_a_group_that_spans_zones_is_followed_from_claim_to_zone_whichever_node_is_sampled(seed):
    nodes = [*full_node("n-a", "work", zone="a"), *full_node("n-b", "work", zone="b")]
    pods = make.pods("web", 1, volumes=given.mounting("data"))
    snapshot = make.cluster(nodes, pods, given.zonal_volume("data", "b"), groups=[make.group("work")])
    text = read(tk.explain(snapshot, "web", seed=seed))
    assert "the claim data is bound to volume pv-data in zone b, and a new node is in zone a" in text
    assert "spans zones a and b but has only one template, so use a group per zone" in text


def test_a_volume_in_a_zone_without_a_group_gets_a_group_there():
    pods = make.pods("web", 1, volumes=given.mounting("data"))
    why, _ = explained(make.cluster(pods, given.zonal_volume("data", "b"), groups=[make.group("work", price=1)]))
    assert "A group has one template, in one zone, so use a group per zone." in why.prose
    assert (described(why), why.fixes[0].cost_per_hour) == (["Add a node group like work in zone b."], 1)


def test_nodes_tainted_by_hand_make_the_result_depend_on_the_sample():
    tainted = [make.taint("debug", "true")]
    nodes = [each for n in range(5) for each in full_node(f"n-{n}", "work", taints=tainted if n < 2 else [])]
    snapshot = make.cluster(nodes, make.pods("web", 1), groups=[make.group("work")])
    answers = {(why := tk.explain(snapshot, "web", seed=seed)).still_pending: why for seed in range(8)}
    assert set(answers) == {0, 1}
    for why in answers.values():
        assert why.verdict == "cannot tell"
        assert "depends on which node of node group work the autoscaler copies" in read(why)
        assert "a copy of 2 of its 5 nodes (n-0 and n-1)" in read(why) and "debug=true:NoSchedule" in read(why)
    assert answers[1].fixes[0].code == "kubectl taint nodes n-0 n-1 debug:NoSchedule-"


def test_the_autoscalers_own_no_is_shown_beside_our_yes():
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": "e", "namespace": "default"},
        "involvedObject": {"kind": "Pod", "namespace": "default", "name": "web-0"},
        "reason": "NotTriggerScaleUp",
        "message": "pod didn't trigger scale-up: 1 Insufficient memory",
        "lastTimestamp": make.NOW,
    }
    why, text = explained(make.cluster(make.pods("web", 1), event, groups=[make.group("work")]))
    assert why.verdict == "cannot tell"
    assert 'own event on web-0 says "pod didn\'t trigger scale-up: 1 Insufficient memory"' in text
    assert "Its cached template may be stale" in text
    assert "The next loop grows node group work from 0 to 1 node" in text


@pytest.mark.parametrize(
    "key", ["node.cilium.io/agent-not-ready", "ebs.csi.aws.com/agent-not-ready", "cni.istio.io/NotReady"]
)
def test_a_not_ready_taint_is_to_be_declared_and_never_tolerated(key):
    groups = [make.group("work", taints=[make.taint(key, "true", "NoExecute")])]
    why, text = explained(make.cluster(make.pods("web", 1), groups=groups))
    assert [fix.code for fix in why.fixes] == [f"--startup-taint={key}"]
    assert "tolerat" not in text.lower()


def test_a_daemon_set_pod_on_a_full_node_needs_room_there():
    pinned = given.requiring(("metadata.name", "In", "n-1"), field="matchFields")
    pod = make.pod("agent-x", owner="agent", owner_kind="DaemonSet", cpu="300m", affinity=pinned)
    why, text = explained(make.cluster(full_node("n-1", "work"), pod, groups=[make.group("work")]), "default/agent")
    assert "no new node can help" in why.headline
    assert "Free 300m cpu on that node. The largest pods there are default/filler-n-1 (4)." in text
    assert "On node n-1" in text and not why.fixes


@pytest.mark.parametrize("created", [make.BORN, make.NOW])
def test_a_reason_that_only_the_scheduler_sees_is_quoted(created):
    message = "0/1 nodes are available: 1 rejected by the extender."
    refused = {
        "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}]
    }
    pods = make.pods("web", 1, status=refused, created=created)
    _, text = explained(make.cluster(make.node("n-1", "work"), pods, groups=[make.group("work")]))
    assert '"0/1 nodes are available: 1 rejected by the extender"' in text
    assert "nothing will happen" in text


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"priorities": "10: ['.*spot.*']"}, "no pattern (.*spot.*) matches"),
        ({"priorites": "10: [a]"}, "only priorites"),
    ],
)
@pytest.mark.parametrize("ids", [["asg-1"], ["asg-1", "asg-2"]])
def test_a_priority_table_without_effect_shows_the_ids(data, cause, ids):
    snapshot = make.cluster(make.pods("web", 1), given.priorities(**data), groups=[make.group(each) for each in ids])
    _, text = explained(snapshot, expander="priority")
    assert "The priority table has no effect" in text and cause in text
    assert f"The ids are {' and '.join(ids)}. Higher numbers win." in text


def test_a_pod_that_asks_only_for_a_gpu_ties_and_both_prices_show():
    groups = [make.group(f"gpu{n}", cpu=4 * n, price=n, resources={"nvidia.com/gpu": str(n)}) for n in (1, 8)]
    pods = make.pods("web", 1, cpu="0", memory="0", requests={"nvidia.com/gpu": "1"})
    why, text = explained(make.cluster(pods, groups=groups, currency="USD"), expander="least-waste")
    assert "It is a tie on least-waste" in text and "counts only cpu and memory" in text
    assert "gpu1 (1 node for 1 pod, $1.00/h)" in text and "gpu8 (1 node for 1 pod, $8.00/h)" in text
    assert described(why) == ["Prefer node group gpu1 with a priority ConfigMap."]


def test_a_costlier_winner_shows_its_scores_and_a_config_map_that_ends_it():
    groups = [make.group("snug", price=0.9), make.group("spot.v2", cpu=8, price=0.3)]
    objects = make.pods("web", 4, memory="4Gi")
    why, text = explained(make.cluster(objects, groups=groups, currency="USD"), expander="least-waste")
    assert "snug wins by least-waste: waste 0.000, against waste 0.500 for spot.v2." in text
    assert "costs $0.600/h more than spot.v2" in text
    assert why.fixes[0].cost_per_hour == -0.6 and "--expander=priority,least-waste" in why.fixes[0].code
    for_real = make.cluster(objects, yaml.safe_load(why.fixes[0].code), groups=groups)
    assert tk.simulate(for_real, tk.Settings(expander="priority,least-waste")).add == {"spot.v2": 1}


@pytest.mark.parametrize(
    ("second", "apart", "flag"),
    [
        ({"labels": {"team": "x"}}, "the label team", "--balancing-ignore-label=team"),
        ({"memory": "15700Mi"}, "memory capacity", "--memory-difference-ratio=0.042"),
    ],
)
def test_groups_that_balancing_keeps_apart(second, apart, flag):
    snapshot = make.cluster(make.pods("web", 16), groups=[make.group("a"), make.group("b", zone="b", **second)])
    settings = {"balance_similar_node_groups": True, "balancing_ignore_label": make.POOL}
    _, text = explained(snapshot, **settings)
    assert f"are not balanced: they differ in {apart}" in text and f"{flag} would balance them" in text
    flags = ["--balance-similar-node-groups", f"--balancing-ignore-label={make.POOL}", flag]
    assert tk.plan(snapshot, tk.Settings.from_flags(flags)).add == {"a": 2, "b": 2}


def test_zone_spread_tells_this_loop_the_number_of_loops_and_the_end():
    nodes = [each for zone in "abc" for each in full_node(f"n-{zone}", zone, zone=zone)]
    pods = make.pods("web", 6, cpu="3", topologySpreadConstraints=[make.spread("web")])
    snapshot = make.cluster(nodes, pods, groups=[make.group(zone, zone=zone) for zone in "abc"])
    text, loops = explained(snapshot)[1], tk.simulate(snapshot).loops
    assert loops > 3 and f"from 1 to 2 nodes. The scale-up for these pods takes {loops} loops" in text
    assert "ends with a at 3 (+2), b at 3 (+2) and c at 3 (+2)." in text
    assert "tries only one zone" in text


def test_a_group_below_its_minimum_names_the_flag():
    snapshot = make.cluster(
        make.node("n", "work"), make.pods("web", 1, on="n"), groups=[make.group("work", min_size=3)]
    )
    expected = (
        "work has 1 node, below its minimum of 3. The minimum is enforced only with --enforce-node-group-min-size."
    )
    assert expected in read(tk.explain(snapshot, "web"))
    assert "minimum" not in read(tk.explain(snapshot, "web", tk.Settings(enforce_node_group_min_size=True)))


GATED = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"}]}
DELAYED = {"cluster-autoscaler.kubernetes.io/pod-scale-up-delay": "10m"}


@pytest.mark.parametrize(
    ("pod", "target", "says"),
    [
        ({"status": GATED}, 1, "does not count the pod: it is gated"),
        ({"priority": -20}, 1, "it is expendable. Its priority -20 is below the cutoff of -10"),
        ({"created": make.NOW, "annotations": DELAYED}, 1, "too new to count yet: the autoscaler waits another 10m"),
        ({"status": {"nominatedNodeName": "n"}}, 1, "The pod is nominated to n"),
        ({}, 2, "The pod fits a node that is on its way"),
        ({"status": {"conditions": []}}, 1, "default-scheduler has not yet marked it unschedulable"),
    ],
)
def test_a_pod_that_is_not_counted_is_told_why(pod, target, says):
    snapshot = make.cluster(
        full_node("n", "work"), make.pods("web", 1, **pod), groups=[make.group("work", target=target)]
    )
    assert says in explained(snapshot)[1]
