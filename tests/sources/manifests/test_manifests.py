"""tests/control_plane compares defaults and admission with a real API server's. These cover the rest."""

import gzip
import json

import pytest

import toolkit as tk
from tests import builders as b
from tests.control_plane.objects import pod, workload
from tests.sources.dumps import autoscaler
from tests.sources.edits.clusters import growth, hpa, new_warnings, pending, pods_of, shop, storage_class, thing

SECRET = "planted-0451"


def applied(base, *objects, **options):
    return base.with_manifests(text="\n".join(map(json.dumps, objects)), **options)


def running(*containers, declared=None):
    """The Deployment `api`, with two pods."""
    labels = {"app": "api", "pod-template-hash": "1"}
    pods = b.pods("api-1", 2, on="a-1", cpu="100m", memory="64Mi", labels=labels)
    for each in pods:
        each["spec"]["containers"] += [{"name": name, "resources": {"requests": {"cpu": "50m"}}} for name in containers]
    if declared is None:
        return shop(pods)
    live = workload("api", 2)
    live["spec"]["template"]["spec"]["containers"] += [{"name": name} for name in declared]
    return shop(pods, live)


def test_new_pods_fill_free_room_before_they_need_nodes():
    base = shop().with_replicas("web", 6)

    assert growth(applied(base, workload("api", 4, cpu="450m"))) == (0, 0)
    assert growth(applied(base, workload("api", 5, cpu="450m"))) == (1, 0)


def test_a_whole_number_may_have_a_point():
    assert pods_of(applied(shop(), workload("api", 3.0)), "api").height == 3


def test_the_namespace_is_for_objects_that_name_none():
    edited = applied(shop(), workload("one", namespace=None), workload("two", namespace="own"), namespace="given")

    assert {"given/one", "own/two"} <= set(edited.pods["workload"])


def test_a_changed_workload_is_replaced_and_keeps_its_live_count():
    base = running()
    edited = applied(base, workload("api", cpu="300m"))

    assert pods_of(edited, "api").select("cpu_milli", "node").rows() == [(300, None)] * 2
    assert "live count is kept: default/api 2" in new_warnings(edited, base)


def test_an_unchanged_workload_stays_where_it_runs():
    edited = applied(running(), workload("api", 3))

    assert pods_of(edited, "api")["node"].to_list() == ["a-1", "a-1", None]


@pytest.mark.parametrize(("declared", "kept", "cpu"), [(None, "mesh and old", 400), (["old"], "mesh,", 350)])
def test_injected_sidecars_are_kept_and_a_removed_container_is_not(declared, kept, cpu):
    base = running("mesh", "old", declared=declared)
    edited = applied(base, workload("api", 1, cpu="300m"))

    assert pods_of(edited, "api")["cpu_milli"].to_list() == [cpu]
    assert f"keeps {kept}" in new_warnings(edited, base)
    assert pods_of(applied(edited, workload("api", 1, cpu="300m")), "api")["cpu_milli"].to_list() == [cpu]


def test_a_new_workload_without_replicas_starts_at_its_hpas_minimum():
    edited = applied(shop(), workload("api"), hpa("api", 9, low=3, kind="Deployment"))

    assert [pods_of(each, "api").height for each in (edited, edited.with_hpas_at_max())] == [3, 9]


@pytest.mark.parametrize(
    ("spec", "count"),
    [({}, 1), ({"completions": 9}, 1), ({"parallelism": 4}, 4), ({"parallelism": 4, "suspend": True}, 0)],
)
def test_a_job_has_the_pods_that_run_at_once(spec, count):
    job = thing("Job", "etl", "batch/v1", spec=spec | {"template": {"spec": pod("etl")["spec"]}})

    assert pods_of(applied(shop(), job), "etl").height == count


def test_a_daemon_set_takes_room_on_old_and_new_nodes():
    base = shop().with_replicas("web", 12).without_nodes("b-1")
    edited = applied(base, workload("agent", kind="DaemonSet", cpu="1"))

    assert pods_of(edited, "agent")["node"].to_list() == ["a-1"]
    assert (growth(base), growth(edited)) == ((3, 0), (5, 0))


def test_gated_pods_trigger_nothing_and_a_node_name_binds():
    base = shop().with_replicas("web", 6)
    edited = applied(base, pod("gated", cpu=3, schedulingGates=[{"name": "x"}]), pod("pinned", nodeName="b-1"))

    assert growth(edited)[0] == 0
    assert pods_of(edited, "pinned")["node"].item() == "b-1"


def with_claims(class_name):
    stateful = workload("db", 2, kind="StatefulSet", cpu=3)
    stateful["spec"]["volumeClaimTemplates"] = [
        {"metadata": {"name": "data"}, "spec": {"storageClassName": class_name}}
    ]
    return stateful


@pytest.mark.parametrize("mode", ["WaitForFirstConsumer", "Immediate"])
def test_new_claims_are_provisioned_where_their_class_allows(mode):
    topologies = [{"matchLabelExpressions": [{"key": b.ZONE, "values": ["b"]}]}]
    base = shop(storage_class("disk", mode, allowedTopologies=topologies)).with_replicas("web", 6)

    assert tk.simulate(applied(base, with_claims("disk"))).to_dict()["add"] == {"b": 2}


def test_claims_of_a_missing_class_keep_their_pods_pending():
    base = shop(storage_class("disk")).with_replicas("web", 6)
    edited = applied(base, with_claims("dsik"))

    assert growth(edited) == (0, 2)
    assert "StorageClass 'dsik' is missing" in new_warnings(edited, base)


def test_a_charts_own_claim_binds_to_its_own_volume():
    volume = thing("PersistentVolume", "nfs", spec={"storageClassName": "manual", "capacity": {"storage": "1Gi"}})
    claim = thing("PersistentVolumeClaim", "files", spec={"storageClassName": "manual"})
    user = pod("user", volumes=[{"name": "files", "persistentVolumeClaim": {"claimName": "files"}}])

    assert growth(applied(shop(storage_class("disk")), user, claim, volume))[1] == 0


def test_a_charts_own_policies_apply_to_its_pods():
    limits = thing("LimitRange", "usual", spec={"limits": [{"type": "Container", "default": {"cpu": "2"}}]})
    priority = thing("PriorityClass", "high", "scheduling.k8s.io/v1", value=7)
    bare = pod("bare", containers=[{"name": "main"}], priorityClassName="high")

    assert pods_of(applied(shop(), bare, limits, priority), "bare").select("cpu_milli", "priority").rows() == [
        (2000, 7)
    ]


@pytest.mark.parametrize(("labels", "left_pending"), [({"eks.amazonaws.com/nodegroup": "web"}, 0), ({}, 1)])
def test_a_device_taint_is_tolerated_on_platforms_that_add_the_toleration(labels, left_pending):
    gpus = b.group("gpu", resources={"nvidia.com/gpu": "1"}, taints=[b.taint("nvidia.com/gpu")])
    base = b.cluster(b.node("n", "web", labels=labels), groups=[gpus])
    edited = applied(base, pod("train", containers=[{"name": "main", "resources": {"limits": {"nvidia.com/gpu": 1}}}]))

    assert growth(edited)[1] == left_pending
    assert ("ExtendedResourceToleration" in new_warnings(edited, base)) == bool(left_pending)


def test_only_kinds_that_may_make_pods_are_warned_of():
    base = shop()
    quiet = [
        thing("Service", "a"),
        thing("Role", "a", "rbac.authorization.k8s.io/v1"),
        thing("Issuer", "a", "cert-manager.io/v1"),
    ]
    operated = [thing("Kafka", "bus", "kafka.strimzi.io/v1"), thing("Job", "train", "batch.volcano.sh/v1alpha1")]

    assert new_warnings(applied(base, workload("api"), *quiet), base) == ""
    warned = new_warnings(applied(base, *operated), base)
    assert "Kafka (default/bus)" in warned
    assert "Job (default/train)" in warned


def test_helm_tests_and_the_pods_of_a_listed_controller_are_left_out():
    test = pod("check") | {"metadata": {"name": "check", "annotations": {"helm.sh/hook": "test"}}}
    owned = b.pod("api-x", owner="api")
    base = shop()

    assert applied(base, test, owned, workload("api", 2, kind="ReplicaSet")).pods.height == base.pods.height + 2


def test_a_misspelt_field_is_named():
    base, manifest = shop(), workload("api", nodeSelectors={"a": "b"})
    manifest["spec"]["replica"] = 5

    warned = new_warnings(applied(base, manifest), base)

    assert "spec.replica is no field that we know, and is ignored. Did you mean replicas?" in warned
    assert "spec.template.spec.nodeSelectors" in warned


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (workload("api", "3"), r"Deployment default/api: spec.replicas: expected int, got str"),
        (workload("api", -1), r"spec.replicas: expected int >= 0"),
        (workload("api", 2_000_000), "past the limit of 1,000,000"),
        (workload("api", memory="1GB"), r"spec.template.spec.containers\[0\].resources.requests.memory: '1GB' is not"),
        (workload("api", containers=[]), "spec.template.spec.containers is missing"),
        (workload("api", containers=[{"resources": {"limits": {"CPU": 1}}}]), "no resource 'CPU'. Did you mean cpu"),
        (workload("api", tolerations=[{"operator": "exists"}]), r"tolerations\[0\].operator: 'exists' is not one of"),
        (workload(None), "metadata.name is missing"),
    ],
)
def test_a_bad_manifest_names_file_object_and_field(manifest, message, tmp_path):
    (tmp_path / "app.json").write_text(json.dumps(manifest))

    with pytest.raises(tk.ToolkitError, match=f"app.json: .*{message}"):
        shop().with_manifests(tmp_path / "app.json")


def test_no_manifest_at_all_is_an_error():
    with pytest.raises(tk.ToolkitError, match="no Kubernetes objects"):
        shop().with_manifests(text="# nothing was rendered\n---\n")


def test_a_manifests_secrets_are_not_kept(tmp_path):
    manifest = workload("api", containers=[{"name": "main", "env": [{"name": "KEY", "value": SECRET}]}])
    text = json.dumps([manifest, thing("Secret", "key", stringData={"key": SECRET})], indent=1)

    edited = shop().with_manifests(text).with_manifests(text=text)

    edited.save(tmp_path / "edited.snapshot")
    assert pending(edited, "api") == 1
    assert SECRET.encode() not in gzip.decompress((tmp_path / "edited.snapshot").read_bytes())


def test_the_sample_application_makes_twelve_pods_quietly(shared):
    base = tk.load(shared / "samples/shop/dump.json", node_groups=shared / "samples/shop/groups.yaml")
    manifests = shared / "samples/app-microservices-demo.yaml"

    beside, over = base.with_manifests(manifests), base.with_manifests(manifests, namespace="shop")

    assert (beside.pods.height - base.pods.height, beside.warnings) == (12, base.warnings)
    assert over.pods.equals(base.pods)


def test_the_sample_operator_resource_is_warned_of(shared):
    base = shop()

    warned = new_warnings(base.with_manifests(shared / "samples/app-prometheus-cr.yaml"), base)

    assert "Prometheus (monitoring/k8s) may make pods that we cannot derive" in warned


def test_the_priority_config_map_replaces_the_table_only_in_the_autoscalers_namespace():
    def table(group, namespace="kube-system"):
        data = {"priorities": f"10: [{group}]"}
        return thing("ConfigMap", "cluster-autoscaler-priority-expander", namespace=namespace, data=data)

    base = shop(table("a"), autoscaler("--expander=priority")).with_replicas("web", 10)
    edited, misplaced = applied(base, table("b")), applied(base, table("b", "shop"))

    assert [list(tk.plan(each).add) for each in (base, edited, misplaced)] == [["a"], ["b"], ["a"]]
    assert edited.edits[-1].description.endswith(": the priority table")
    assert "not in the autoscaler's namespace" in new_warnings(misplaced, base)


@pytest.mark.parametrize(
    ("replicas", "mode", "provisioner", "spec", "verdict"),
    [
        (2, "ReadWriteOnce", "ebs.csi.aws.com", {}, "cannot tell"),
        (1, "ReadWriteOnce", "ebs.csi.aws.com", {}, "all placed"),
        (2, "ReadWriteOnce", "ebs.csi.aws.com", {"affinity": b.beside("api")}, "all placed"),
        (2, "ReadWriteOnce", "efs.csi.aws.com", {}, "all placed"),
        (2, "ReadWriteMany", "ebs.csi.aws.com", {}, "all placed"),
    ],
)
def test_pods_that_share_a_read_write_once_disk_may_not_start(replicas, mode, provisioner, spec, verdict):
    base = shop(storage_class("disk") | {"provisioner": provisioner}).with_replicas("web", 6)
    claim = thing("PersistentVolumeClaim", "data", spec={"storageClassName": "disk", "accessModes": [mode]})
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]

    assert tk.gate(applied(base, claim, workload("api", replicas, volumes=volumes, **spec))).verdict == verdict
