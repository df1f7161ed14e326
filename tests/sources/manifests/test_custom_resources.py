from collections import Counter

import pytest

import toolkit as tk
from tests import builders as b
from tests.control_plane.objects import pod_spec, workload
from tests.sources.edits.clusters import hpa, pods_of, thing
from tests.sources.manifests.test_manifests import applied

POD = {"spec": pod_spec()}
RAY = {
    "headGroupSpec": {"template": POD},
    "workerGroupSpecs": [
        {"groupName": "gpu", "replicas": 9, "maxReplicas": 3, "numOfHosts": 2, "template": POD},
        {"groupName": "idle", "minReplicas": 0, "maxReplicas": 9, "template": POD},
    ],
}
UNSIZED, SIZED = {"spec": {"containers": [{"name": "main", "image": "app"}]}}, {"resource": {"cpu": 8}}
JOB = {"spec": {"parallelism": 4, "completions": 3, "template": POD}}


def empty(*objects):
    return b.cluster(b.node("n", "a"), *objects, groups=[b.group("a")])


def resource(kind, spec):
    kind, _, group = kind.partition(".")
    return thing(kind, "x", f"{group}/v1", spec=spec)


@pytest.mark.parametrize(
    ("kind", "spec", "pods"),
    [
        ("JobSet.jobset.x-k8s.io", {"replicatedJobs": [{"name": "a", "replicas": 2, "template": JOB}]}, {"x-a": 6}),
        ("JobSet.jobset.x-k8s.io", {"suspend": True, "replicatedJobs": [{"name": "a", "template": JOB}]}, {}),
        (
            "LeaderWorkerSet.leaderworkerset.x-k8s.io",
            {"replicas": 2, "leaderWorkerTemplate": {"size": 4, "leaderTemplate": POD, "workerTemplate": POD}},
            {"x-leader": 2, "x-worker": 6},
        ),
        (
            "LeaderWorkerSet.leaderworkerset.x-k8s.io",
            {"leaderWorkerTemplate": {"size": 4, "workerTemplate": POD}},
            {"x-worker": 4},
        ),
        ("RayCluster.ray.io", RAY, {"x-head": 1, "x-gpu": 6}),
        ("RayJob.ray.io", {"rayClusterSpec": RAY}, {"x-head": 1, "x-gpu": 6, "x-submitterpod": 1}),
        (
            "PyTorchJob.kubeflow.org",
            {"pytorchReplicaSpecs": {"Master": {"template": POD}, "Worker": {"replicas": 5, "template": POD}}},
            {"x-master": 1, "x-worker": 5},
        ),
        ("ScaledJob.keda.sh", {"maxReplicaCount": 5, "jobTargetRef": JOB["spec"]}, {"x-jobtargetref": 15}),
        ("CloneSet.apps.kruise.io", {"replicas": 4, "template": POD}, {"x": 4}),
        ("CloneSet.apps.kruise.io", {"replicas": 4, "selector": {}, "template": UNSIZED}, {"x": 4}),
        ("Bucket.s3.services.k8s.aws", {}, {}),
        ("Gateway.gateway.networking.k8s.io", {"gatewayClassName": "gke-l7-rilb"}, {}),
        ("Fleet.example.com", {"pools": [{"name": "p", "count": 2, "podSpec": POD["spec"]}]}, {"x-p": 2}),
    ],
)
def test_pod_templates_with_counts_make_pods(kind, spec, pods):
    edited = applied(empty(), resource(kind, spec))

    assert Counter(edited.pods["owner"]) == {f"default/{owner}": number for owner, number in pods.items()}
    assert set(edited.pods["workload"]) <= {"default/x"}
    assert tk.simulate(edited).verdict == "all placed"


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("Kafka.kafka.strimzi.io", {"kafka": {"replicas": 3}}),
        ("Service.serving.knative.dev", {"template": POD}),
        ("Prometheus.monitoring.coreos.com", {"replicas": 2, "containers": POD["spec"]["containers"]}),
        (
            "Elasticsearch.elasticsearch.k8s.elastic.co",
            {"nodeSets": [{"count": 3, "podTemplate": {"spec": {"containers": [{"name": "e"}]}}}]},
        ),
        ("Rollout.argoproj.io", {"replicas": 3, "workloadRef": {"kind": "Deployment", "name": "elsewhere"}}),
        ("FlinkCluster.flinkoperator.k8s.io", None),
        ("HelmRelease.helm.toolkit.fluxcd.io", {}),
        ("Gateway.gateway.networking.k8s.io", {"gatewayClassName": "istio"}),
        ("Gateway.gateway.networking.k8s.io", {"gatewayClassName": "public"}),
        ("EnvoyProxy.gateway.envoyproxy.io", {}),
        ("JobRun.emrcontainers.services.k8s.aws", {}),
        ("DataPlane.gateway-operator.konghq.com", {}),
        ("FlinkDeployment.flink.apache.org", {"taskManager": {"replicas": 1, "podTemplate": UNSIZED}}),
        ("FlinkDeployment.flink.apache.org", {"taskManager": {"replicas": 1, "podTemplate": POD, **SIZED}}),
    ],
)
def test_any_other_kind_that_may_make_pods_cannot_be_told_unless_it_is_ignored(kind, spec):
    edited = applied(empty(), resource(kind, spec))
    ignored = applied(empty(), resource(kind, spec), ignore_kinds=[kind.partition(".")[0]])

    assert (edited.pods.height, tk.simulate(edited).verdict, tk.explain(edited, "x").verdict) == (
        0,
        *["cannot tell"] * 2,
    )
    assert tk.simulate(ignored).verdict == "all placed"


def test_a_rollout_takes_the_template_of_the_deployment_that_it_names():
    rollout = resource("Rollout.argoproj.io", {"replicas": 3, "workloadRef": {"kind": "Deployment", "name": "web"}})

    assert pods_of(applied(empty(), rollout, workload("web", 0)), "x").height == 3


def test_a_custom_resource_replaces_the_pods_that_it_runs():
    base = empty(b.pods("x", 7, owner_kind="RayCluster", on="n", cpu="10m"))
    edited = applied(base, resource("RayCluster.ray.io", RAY))

    assert edited.pods.height == applied(edited, resource("RayCluster.ray.io", RAY)).pods.height == 7
    assert edited.with_replicas("x-gpu", 10).pods.height == 11


@pytest.mark.parametrize(
    ("spec", "executors", "cpu", "mebibytes"),
    [
        ({"type": "Scala", "executor": {"instances": 2, "memory": "512m"}}, 2, 1000, 896),
        ({"type": "Python", "executor": {"cores": 4, "memory": "10g"}}, 1, 4000, 14336),
        ({"executor": {"cores": 4, "coreRequest": "500m", "memory": "1g", "memoryOverhead": "1g"}}, 1, 500, 2048),
        ({"sparkConf": {"spark.executor.instances": "3", "spark.executor.memory": "10g"}}, 3, 1000, 11264),
        ({"dynamicAllocation": {"enabled": True, "minExecutors": 4}, "memoryOverheadFactor": "0.5"}, 4, 1000, 1536),
    ],
)
def test_spark_pods_ask_for_their_heap_and_its_overhead(spec, executors, cpu, mebibytes):
    pods = applied(empty(), resource("SparkApplication.sparkoperator.k8s.io", spec)).pods

    rows = pods.filter(owner="default/x-executor").select("cpu_milli", "memory_bytes").rows()
    assert (pods.height, rows) == (executors + 1, [(cpu, mebibytes * 2**20)] * executors)


@pytest.mark.parametrize(
    ("kind", "spec", "message"),
    [
        ("SparkApplication.sparkoperator.k8s.io", {"driver": {"memory": "lots"}}, "spec.driver: 'lots' is not a size"),
        ("RayCluster.ray.io", {"workerGroupSpecs": [{"replicas": "3", "template": POD}]}, r"\[0\].replicas"),
        ("CloneSet.apps.kruise.io", {"replicas": -1, "template": POD}, "spec.replicas"),
    ],
)
def test_a_bad_count_or_size_is_named(kind, spec, message):
    with pytest.raises(tk.ToolkitError, match=message):
        applied(empty(), resource(kind, spec))


def test_a_scaled_object_is_an_hpa():
    spec = {"scaleTargetRef": {"name": "web"}, "minReplicaCount": 2, "maxReplicaCount": 7}
    edited = applied(empty(), workload("web", 0), resource("ScaledObject.keda.sh", spec))

    assert [each.pods.height for each in (edited, edited.with_hpas_at_max())] == [2, 7]


def test_an_hpa_raises_the_replicas_to_its_minimum():
    assert applied(empty(), workload("web", 1), hpa("web", 9, low=5, kind="Deployment")).pods.height == 5
    assert applied(empty(b.pods("web", 2, on="n")), hpa("web", 9, low=5)).pods.height == 5


@pytest.mark.parametrize(
    ("controller", "verdict"), [("gateway.k8s.aws/alb", "all placed"), ("istio.io/gateway-controller", "cannot tell")]
)
def test_a_gateways_class_tells_whether_it_gets_pods(controller, verdict):
    manifests = [
        resource("Gateway.gateway.networking.k8s.io", {"gatewayClassName": "x"}),
        resource("GatewayClass.gateway.networking.k8s.io", {"controllerName": controller}),
    ]

    assert tk.gate(applied(empty(), *manifests)).verdict == verdict
    assert tk.gate(applied(empty(manifests[1]), manifests[0])).verdict == verdict


def test_a_placement_rule_that_a_controller_adds_cannot_be_told():
    exclusive = JOB | {"metadata": {"annotations": {"alpha.jobset.sigs.k8s.io/exclusive-topology": "pool"}}}
    apart = {"blueGreen": {"antiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {}}}}

    for manifest in (
        resource("JobSet.jobset.x-k8s.io", {"replicatedJobs": [{"name": "a", "template": exclusive}]}),
        resource("Rollout.argoproj.io", {"template": POD, "strategy": apart}),
    ):
        assert tk.gate(applied(empty(), manifest)).verdict == "cannot tell"
