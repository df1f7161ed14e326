"""The pods that we derive from manifests against those of the real controllers and admission."""

import json
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path

import pytest
import requests
from msgspec.structs import replace

import toolkit as tk
from tests.control_plane import objects
from tests.sources.manifests.test_quotas import KATA, LIMITED_PODS
from tests.sources.manifests.test_refusals import HIGH, INVALID, UPDATES

WORKLOADS = Path(__file__).with_name("workloads.yaml")
POLICIES = """
apiVersion: v1
kind: LimitRange
metadata: {name: defaults, namespace: shop}
spec:
  limits:
  - {type: Container, default: {memory: 256Mi}, defaultRequest: {cpu: 70m}, max: {cpu: 2}, min: {memory: 10Mi}}
  - {type: Pod, max: {memory: 4Gi}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 10, globalDefault: true}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 99, preemptionPolicy: Never}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandboxed}
handler: sandboxed
overhead: {podFixed: {cpu: 250m, memory: 120Mi}}
scheduling:
  nodeSelector: {sandbox: "true"}
  tolerations: [{key: sandbox, operator: Exists, effect: NoSchedule}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: disk.example.com
volumeBindingMode: WaitForFirstConsumer
"""


@pytest.fixture
def governed(control_plane):
    for name, taints in (("a", []), ("b", []), ("reserved", [{"key": "team", "effect": "NoSchedule"}])):
        control_plane.add_node(name, taints=taints)
    control_plane.apply(POLICIES)

    def admission_has_caught_up():
        response = dry_run(control_plane, objects.pod("probe", namespace="shop", runtimeClassName="sandboxed"))
        spec = response.json().get("spec", {})
        return response.ok and spec["priority"] == 10 and "limits" in spec["containers"][0]["resources"]

    control_plane.wait(admission_has_caught_up)
    return control_plane


def dry_run(plane, pod):
    path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods?dryRun=All"
    return plane.request("POST", path, pod, tolerate=(403, 422))


def by_workload(snapshot):
    table, found = snapshot.cluster.pods, defaultdict(list)
    for row, workload in enumerate(snapshot.pods["workload"]):
        pod = table.spec(row)
        shape = replace(pod.shape, tolerations=frozenset(pod.shape.tolerations))
        found[workload].append((shape, sorted(pod.labels), sorted(volume.name for volume in pod.volumes)))
    return dict(found)


def test_derived_pods_equal_the_real_ones(governed):
    derived = tk.connect(kubeconfig=governed.kubeconfig).with_manifests(WORKLOADS, namespace="shop")

    governed.apply(WORKLOADS.read_text(), namespace="shop")
    governed.kubectl("create", "job", "report-now", "--from=cronjob/report", "--namespace=shop")
    governed.wait(lambda: len(governed.list("Pod")) == 13 and len(governed.list("PersistentVolumeClaim")) == 4)
    governed.wait(
        lambda: sum("agent" in p["metadata"]["name"] and "nodeName" in p["spec"] for p in governed.list("Pod")) == 2
    )
    real = tk.connect(kubeconfig=governed.kubeconfig)

    assert by_workload(derived) == by_workload(real)
    assert {key: replace(claim, selected_node="") for key, claim in real.cluster.storage.claims.items()} == (
        derived.cluster.storage.claims
    )
    again = real.with_manifests(WORKLOADS, namespace="shop")
    not_daemons = [snapshot.pods.filter(daemon_set=False).select("name", "node") for snapshot in (real, again)]
    assert not_daemons[0].equals(not_daemons[1])


def test_we_refuse_the_pods_that_admission_refuses(governed):
    def sized(*resources):
        containers = [{"name": f"c{i}", "image": "app", "resources": each} for i, each in enumerate(resources)]
        return {"containers": containers}

    specs = {
        "ordinary": {},
        "at-the-maximum": sized({"limits": {"cpu": "2"}}),
        "over-the-maximum": sized({"limits": {"cpu": "2001m"}}),
        "under-the-minimum": sized({"requests": {"memory": "9Mi"}}),
        "over-the-default-limit": sized({"requests": {"memory": "257Mi"}}),
        "over-the-pod-maximum": sized({"limits": {"memory": "3Gi"}}, {"limits": {"memory": "2Gi"}}),
        "unknown-priority": {"priorityClassName": "urgnet"},
        "unknown-runtime": {"runtimeClassName": "kata"},
        "conflicting-runtime": {"runtimeClassName": "sandboxed", "nodeSelector": {"sandbox": "false"}},
    }
    pods = [objects.pod(name, namespace="shop", **spec) for name, spec in specs.items()]

    derived = tk.connect(kubeconfig=governed.kubeconfig).with_manifests(text=json.dumps(pods))

    admitted = {pod["metadata"]["name"] for pod in pods if dry_run(governed, pod).ok}
    assert set(derived.pods["name"]) == admitted == {"ordinary", "at-the-maximum"}
    assert sum("would refuse" in warning for warning in derived.warnings) == len(specs) - 2


def test_a_quota_warning_comes_exactly_when_the_api_server_stops_pods(control_plane):
    quota = {"kind": "ResourceQuota", "metadata": {"name": "small"}, "spec": {"hard": {"requests.cpu": "300m"}}}
    control_plane.apply(quota)
    control_plane.wait(lambda: control_plane.list("ResourceQuota")[0]["status"].get("used"))
    snapshot = tk.connect(kubeconfig=control_plane.kubeconfig)
    pods = [objects.pod(f"pod-{index}", cpu="100m") for index in range(4)]

    control_plane.apply(*pods[:3])
    with pytest.raises(requests.HTTPError, match="exceeded quota"):
        control_plane.apply(pods[3])

    warned = [
        any("ResourceQuota" in w for w in snapshot.with_manifests(text=json.dumps(pods[:n])).warnings) for n in (3, 4)
    ]
    assert warned == [False, True]


def test_the_api_server_refuses_what_we_call_invalid(control_plane):
    control_plane.apply(HIGH)
    for manifest, _ in INVALID:
        with pytest.raises(requests.HTTPError, match=r"Invalid|Forbidden"):
            control_plane.apply(manifest)


@pytest.mark.parametrize(("live", "manifest", "verdict"), UPDATES)
def test_we_refuse_the_updates_that_the_api_server_refuses(control_plane, live, manifest, verdict):
    control_plane.apply(live)
    edited = tk.connect(kubeconfig=control_plane.kubeconfig).with_manifests(text=json.dumps(manifest))

    with pytest.raises(requests.HTTPError, match="Invalid") if verdict == "pending" else nullcontext():
        control_plane.apply(manifest)
    assert bool(edited.cluster.obstacles) == (verdict == "pending")


@pytest.mark.parametrize(("spec", "gibibytes"), LIMITED_PODS)
def test_a_real_quota_counts_the_same_limits(control_plane, spec, gibibytes):
    quota = {"kind": "ResourceQuota", "metadata": {"name": "all"}, "spec": {"hard": {"limits.memory": "9Gi"}}}
    control_plane.apply(KATA, quota)
    control_plane.wait(lambda: control_plane.list("ResourceQuota")[0]["status"].get("used"))
    control_plane.wait(lambda: dry_run(control_plane, objects.pod("api", **spec)).ok)

    control_plane.apply(objects.pod("api", **spec))

    assert control_plane.list("ResourceQuota")[0]["status"]["used"] == {"limits.memory": f"{gibibytes}Gi"}
