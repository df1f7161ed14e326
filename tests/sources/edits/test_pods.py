import pickle
from dataclasses import fields

import pytest

import toolkit as tk
from tests import builders as b
from tests.sources.edits.clusters import growth, hpa, new_warnings, pending, pods_of, shop, storage_class, thing
from toolkit.model.names import find_subject


def test_more_replicas_are_pending_and_in_their_siblings_class():
    base = shop()
    edited = base.with_replicas("default/web", 13)

    waiting = edited.cluster.pods.frame.filter(pending_reason="Unschedulable")
    assert waiting.height == 7
    assert waiting.select("owner_uid", "shape", "label_set", "spec_hash", "env_hash").n_unique() == 1
    assert growth(edited) == (3, 0)
    assert pods_of(base, "web").height == 7


@pytest.mark.parametrize("waiting", [True, False])
@pytest.mark.parametrize(
    ("volume", "shared"),
    [
        (lambda name: {"emptyDir": {}}, True),
        (lambda name: {"ephemeral": {"volumeClaimTemplate": {}}}, True),
        (lambda name: {"persistentVolumeClaim": {"claimName": "common"}}, True),
        (lambda name: {"persistentVolumeClaim": {"claimName": name}}, False),
    ],
)
def test_displaced_pods_share_a_class_where_their_specs_would_be_equal(volume, shared, waiting):
    seats = {"db-x": "a-1", "db-y": "a-1", "db-z": None if waiting else "a-1"}
    pods = [b.pod(name, owner="db", on=on, volumes=[{"name": "v", **volume(name)}]) for name, on in seats.items()]

    displaced = shop(pods).without_nodes("a-1").cluster.pods.frame.filter(owner_name="db")

    assert displaced["node"].null_count() == 3
    assert displaced.select("spec_hash", "env_hash").n_unique() == (1 if shared else 3)


def test_scaling_twice_gives_distinct_sorted_names():
    names = shop().with_replicas("web", 10).with_replicas("web", 100_000).pods["name"]

    assert names.n_unique() == len(names) == 100_002
    assert names.is_sorted()


def test_fewer_replicas_give_up_pending_pods_first():
    edited = shop().with_replicas("web", 5)

    assert (pods_of(edited, "web").height, pending(edited, "web")) == (5, 0)


def test_a_workload_comes_back_from_zero_with_later_changes():
    edited = shop().with_replicas("web", 0).with_requests("web", cpu=2).with_replicas("web", 2)

    assert pods_of(edited, "web")["cpu_milli"].to_list() == [2000, 2000]


def test_a_deployment_that_was_at_zero_is_scaled_from_its_template():
    template = {"spec": {"containers": [{"name": "main", "resources": {"limits": {"cpu": "3"}}}]}}
    base = shop(thing("Deployment", "idle", "apps/v1", spec={"replicas": 0, "template": template}))

    assert pods_of(base.with_replicas("default/idle", 2), "idle")["cpu_milli"].to_list() == [3000, 3000]


def stateful():
    def claim(index, zone):
        terms = [{"matchExpressions": [{"key": b.ZONE, "operator": "In", "values": [zone]}]}]
        volume = thing(
            "PersistentVolume", f"pv-{index}", spec={"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}
        )
        bound = thing(
            "PersistentVolumeClaim", f"data-db-{index}", spec={"storageClassName": "disk", "volumeName": f"pv-{index}"}
        )
        bound["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        return [volume, bound]

    pod = b.pod(
        "db-0",
        owner="db",
        owner_kind="StatefulSet",
        on="a-1",
        cpu="100m",
        labels={"statefulset.kubernetes.io/pod-name": "db-0"},
        volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data-db-0"}}],
    )
    return shop(pod, claim(0, "a"), claim(1, "b"), storage_class("disk"))


def test_a_stateful_set_grows_by_ordinal_and_reuses_a_retained_claim():
    edited = stateful().with_replicas("db", 12)

    claims = edited.cluster.storage.claims
    assert set(pods_of(edited, "db")["name"]) == {f"db-{index}" for index in range(12)}
    assert (
        edited.cluster.pods.spec(edited.cluster.pods.frame["name"].index_of("db-7")).labels[
            "statefulset.kubernetes.io/pod-name"
        ]
        == "db-7"
    )
    assert (claims["default/data-db-1"].volume_name, claims["default/data-db-2"].volume_name) == ("pv-1", "")
    assert pods_of(edited.with_replicas("db", 3), "db")["name"].to_list() == ["db-0", "db-1", "db-2"]


def test_a_pod_whose_volume_is_in_a_lost_zone_stays_pending():
    assert growth(stateful().without_nodes(zone="a"))[1] == 1


def test_hpas_go_to_their_maximum_and_one_without_a_target_is_named():
    base = shop(hpa("web", 20), hpa("gone", 5))
    edited = base.with_hpas_at_max()

    assert pods_of(edited, "web").height == 20
    assert "default/ReplicaSet/gone" in new_warnings(edited, base)
    assert "between 1 and 20" in new_warnings(base.with_replicas("web", 21), base)


def test_larger_requests_reschedule_running_pods_and_smaller_ones_do_not():
    larger, smaller = shop().with_requests("web", cpu="1500m"), shop().with_requests("web", cpu=0.5)

    assert (pending(larger, "web"), growth(larger)) == (7, (2, 0))
    assert (pending(smaller, "web"), growth(smaller)) == (1, (0, 0))


def test_a_daemon_sets_requests_take_room_on_new_nodes():
    base = shop().with_replicas("web", 12)
    edited = base.with_requests("logs", cpu=2)

    assert (growth(base), growth(edited)) == ((2, 0), (3, 0))
    assert "lacks room on 2 nodes" in new_warnings(edited, base)


def test_a_daemon_set_follows_its_selector():
    edited = shop().with_node_selector("logs", {b.POOL: "a"})

    assert pods_of(edited, "logs")["node"].to_list() == ["a-1"]
    assert pods_of(edited.with_node_selector("logs", {b.POOL: None}), "logs").height == 2


@pytest.mark.parametrize(
    ("taint", "schedules"),
    [("team=ml:NoExecute", True), ("team", True), ("team=web", False), ("team:NoSchedule", False)],
)
def test_a_toleration_opens_a_tainted_group(taint, schedules):
    base = b.cluster(b.pod("job"), groups=[b.group("ml", taints=[b.taint("team", "ml", "NoExecute")])])

    assert growth(base.with_toleration("job", taint)) == ((1, 0) if schedules else (0, 1))


@pytest.mark.parametrize("labels", [{"pol": None}, {"pol": None, b.POOL: "a"}, {"pol": None, b.POOL: ["x", "a"]}])
def test_a_key_is_dropped_from_selector_and_affinity_alike(labels):
    terms = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "pol", "operator": "Exists"}]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    base = b.cluster(b.pod("job", nodeSelector={"pol": "a"}, affinity=affinity), groups=[b.group("a")])

    assert (growth(base), growth(base.with_node_selector("job", labels))) == ((0, 1), (1, 0))


def test_a_new_selector_moves_only_the_pods_that_break_it():
    assert pending(shop().with_node_selector("web", {b.ZONE: "a"}), "web") == 4


def test_what_was_said_of_a_pod_is_dropped_when_its_spec_changes():
    refused = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no"}]}
    about = {"kind": "Pod", "namespace": "default", "name": "job"}
    event = thing("Event", "e", reason="NotTriggerScaleUp", involvedObject=about, lastTimestamp=b.NOW)
    base = shop(b.pod("job", status=refused), event)

    def said(snapshot):
        return pods_of(snapshot, "job")["scheduler_message"].item(), len(snapshot.cluster.events)

    assert said(base.with_replicas("web", 9)) == ("no", 1)
    assert said(base.with_toleration("job", "any")) == (None, 0)


def test_a_quota_is_named_only_once_it_would_stop_pods():
    base = shop(thing("ResourceQuota", "team", spec={"hard": {"cpu": "10"}}))
    strict = shop(thing("ResourceQuota", "team", spec={"hard": {"limits.memory": "1Ti"}}))

    assert "allows cpu" not in new_warnings(base.with_replicas("web", 9), base)
    assert "default/team allows cpu 10, and the namespace would need 10200m" in new_warnings(
        base.with_replicas("web", 10), base
    )
    assert "needs limits.memory on every container" in new_warnings(strict.with_replicas("web", 8), strict)


@pytest.mark.parametrize(
    "name", ["web", "default/web", "default/ReplicaSet/web", "rs/web", " default/replicasets/web "]
)
def test_a_workload_has_several_spellings(name):
    assert str(find_subject(shop().cluster, name)) == "default/ReplicaSet/web"


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda s: s.with_replicas("default/wbe", 2), "Did you mean default/web"),
        (lambda s: s.with_replicas("shop/web", 2), "Did you mean default/ReplicaSet/web"),
        (lambda s: s.with_replicas("default/twin", 2), "ambiguous; write one of default/Job/twin, default/Pod/twin"),
        (lambda s: s.with_replicas("logs", 2), "no replica count"),
        (lambda s: s.with_replicas("web", -1), "whole number"),
        (lambda s: s.with_replicas("web", 2.5), "whole number"),
        (lambda s: s.with_replicas("web", 10**12), "from 0 to 1,000,000"),
        (lambda s: s.with_replicas("web", 1_000_000), "past the limit"),
        (lambda s: s.with_requests("web"), "at least one request"),
        (lambda s: s.with_requests("web", memory="2GB"), "memory: '2GB' is not a Kubernetes quantity"),
        (lambda s: s.with_requests("web", memory=512), "Give it a unit"),
        (lambda s: s.with_requests("web", resources={"memroy": "1Gi"}), "Did you mean memory"),
        (lambda s: s.with_toleration("web", "a=b:NoShedule"), "not an effect"),
        (lambda s: s.with_node_selector("web", {"cores": 4}), "needs text"),
    ],
)
def test_a_bad_argument_is_named(edit, message):
    with pytest.raises(tk.ToolkitError, match=message):
        edit(shop(b.pod("twin"), b.pod("twin-1", owner="twin", owner_kind="Job")))


@pytest.mark.parametrize(
    ("call", "kind", "parts"),
    [
        ("with_replicas('web', 9)", "demand", {"pods", "workloads", "controllers"}),
        ("with_requests('web', cpu='2', resources={'x.io/y': 1})", "demand", {"pods"}),
        ("with_toleration('web', 'a=b')", "demand", {"pods"}),
        ("with_node_selector('web', {'a': ['b', 'c'], 'd': None})", "demand", {"pods"}),
        ("with_hpas_at_max()", "demand", set()),
        ("with_node_group('a', max_size=3)", "limits", {"groups"}),
        ("with_node_group('a', price_per_hour=0.5)", "price", {"groups"}),
        ("with_node_group('a', max_size=3, out_of_stock=True)", "fiction", {"groups"}),
        ("with_node_group('a', resize_error='no')", "fiction", {"groups"}),
        ("with_node_group('a', target_size=2)", "fiction", {"groups"}),
        ("with_node_group('a', labels={'x': 'y'})", "fiction", {"groups"}),
        ("with_node_group('c', like='a')", "new group", {"groups"}),
        ("with_prices({'m4': 1}, currency='EUR')", "price", {"groups", "currency", "catalog"}),
        ("with_machine_types({'m8': {'cpu': 8, 'memory': '8Gi'}})", "knowledge", {"machine_types"}),
        ("without_nodes('a-1')", "fiction", {"nodes", "pods", "groups"}),
        ("from_minimum_sizes()", "fiction", {"nodes", "pods", "groups"}),
    ],
)
def test_an_edit_is_listed_changes_only_its_parts_and_is_saved(call, kind, parts, tmp_path):
    base = shop()
    edited = eval(f"base.{call}")

    assert [(edit.call, edit.kind) for edit in edited.edits] == [(call, kind)]
    names = [each.name for each in fields(base.cluster)]
    assert {name for name in names if getattr(base.cluster, name) is not getattr(edited.cluster, name)} == parts
    edited.save(tmp_path / "edited.snapshot")
    for copy in (tk.load(tmp_path / "edited.snapshot"), pickle.loads(pickle.dumps(edited))):
        assert copy.edits == edited.edits
        assert tk.plan(copy).to_dict() == tk.plan(edited).to_dict()


def test_a_traffic_factor_scales_stateless_workloads_within_their_hpas():
    others = b.pods("api", 50), b.pods("db", 2, owner_kind="StatefulSet"), b.pods("dns", 2, namespace="kube-system")
    base = shop(hpa("web", 7), *others)
    edited = base.with_scale(1.1)

    assert [pods_of(edited, name).height for name in ("api", "web", "db", "logs")] == [55, 7, 2, 2]
    assert edited.pods.height == base.pods.height + 5
    assert "default/web (7 of 8)" in new_warnings(edited, base)


@pytest.mark.parametrize("factor", [0, -1, float("nan"), float("inf"), True, "3"])
def test_a_traffic_factor_is_a_positive_number(factor):
    with pytest.raises(tk.ToolkitError, match="factor"):
        shop().with_scale(factor)
