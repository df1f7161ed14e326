"""HPAs, KEDA and VerticalPodAutoscalers. Nodes have 4 cores."""

import json

import pytest

import toolkit as tk
from tests import builders as b
from tests.control_plane.objects import pod_spec, workload
from tests.sources.edits.clusters import hpa, thing
from tests.sources.manifests.test_custom_resources import POD, empty, resource
from tests.sources.manifests.test_manifests import applied
from tests.sources.manifests.test_quotas import verdict
from tests.sources.manifests.test_rollouts import running, web
from toolkit import cli


def keda(target="web", annotations=None, **spec):
    made = thing("ScaledObject", target, "keda.sh/v1alpha1", spec={"scaleTargetRef": {"name": target}, **spec})
    made["metadata"]["annotations"] = {f"autoscaling.keda.sh/{key}": text for key, text in (annotations or {}).items()}
    return made


@pytest.mark.parametrize(("notes", "pods"), [({"paused-replicas": "10"}, 10), ({"paused": "true"}, 1), ({}, 3)])
def test_a_paused_scaled_object_holds_its_count(notes, pods):
    assert applied(empty(), web(1), keda(annotations=notes, minReplicaCount=3, maxReplicaCount=5)).pods.height == pods


@pytest.mark.parametrize(("max_size", "expected"), [(2, "cannot tell"), (3, "all placed")])
def test_the_count_that_an_hpa_holds_must_fit_too(max_size, expected):
    pods = b.pods("web-1", 3, on="n", labels={"app": "web", "pod-template-hash": "1"})
    base = b.cluster(b.node("n", "a"), pods, hpa("web", 9, kind="Deployment"), groups=[b.group("a", max_size=max_size)])
    edited = applied(base, web(1))

    assert (edited.pods.height, tk.gate(edited).verdict, tk.gate(edited, baseline=base).verdict) == (1, *[expected] * 2)
    assert "its HPA holds 3" in " ".join(edited.warnings)


def test_a_workload_that_scales_from_zero_must_fit_some_group():
    base, cron = running(web(0), nodes=1, max_size=1), {"type": "cron", "metadata": {"desiredReplicas": "2"}}
    idle = {"replicas": 0, "maxReplicas": 3, "template": {"spec": pod_spec(cpu=9)}}
    ray = {"enableInTreeAutoscaling": True, "headGroupSpec": {"template": POD}, "workerGroupSpecs": [idle]}

    assert verdict(base, web(0, cpu="9"), keda()) == verdict(base, web(0), keda(triggers=[cron])) == "cannot tell"
    assert verdict(base, resource("RayCluster.ray.io", ray)) == "cannot tell"
    assert verdict(base, web(0), keda(), workload("api", 0, cpu="3"), keda("api")) == "all placed"


def test_a_workload_that_nothing_scales_from_zero_is_only_warned_of():
    judged = tk.gate(applied(empty(), web(0, cpu="9"), workload("api", 0)))

    assert (judged.verdict, len(judged.warnings)) == ("all placed", 1)
    assert "web has no replicas" in judged.to_markdown()


def test_the_command_says_why_a_later_count_is_in_doubt(tmp_path, capsys):
    dump, file = b.write_cluster(tmp_path, b.node("n", "a"), groups=[b.group("a")])
    (tmp_path / "app.json").write_text(json.dumps([web(0, cpu="9"), keda()]))

    with pytest.raises(SystemExit, match="3"):
        cli.main(["plan", str(dump), "--node-groups", str(file), "-f", str(tmp_path / "app.json")])
    assert "If its autoscaler takes default/Deployment/web to 1 replica" in capsys.readouterr().out


def vpa(cpu, mode=None, **policy):
    spec = {"targetRef": {"kind": "Deployment", "name": "web"}, "updatePolicy": {"updateMode": mode}}
    spec["resourcePolicy"] = {"containerPolicies": [{"containerName": "*", "minAllowed": {"cpu": cpu}, **policy}]}
    return thing("VerticalPodAutoscaler", "web", "autoscaling.k8s.io/v1", spec=spec)


@pytest.mark.parametrize(
    ("autoscaler", "cpu", "expected"),
    [
        (vpa("6"), 6000, "pending"),
        (vpa("2"), 2000, "all placed"),
        (vpa("10m"), 1000, "all placed"),
        (vpa("6", "Off"), 1000, "all placed"),
        (vpa("6", containerName="other"), 1000, "all placed"),
        (vpa("6", controlledResources=["memory"]), 1000, "all placed"),
        (vpa("6", controlledValues="RequestsOnly"), 3000, "all placed"),
    ],
)
def test_a_vertical_autoscaler_raises_requests_to_its_minimum(autoscaler, cpu, expected):
    manifest = web(1, cpu="1")
    manifest["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = {"cpu": "3"}

    for edited in (applied(empty(), manifest, autoscaler), applied(empty(autoscaler), manifest)):
        assert (edited.pods["cpu_milli"].item(), tk.gate(edited).verdict) == (cpu, expected)


def test_a_vertical_autoscaler_alone_that_raises_running_pods_cannot_be_told():
    assert [verdict(running(web()), vpa(cpu)) for cpu in ("6", "1")] == ["cannot tell", "all placed"]


def recommending(cpu, mode=None):
    targets = [{"containerName": "main", "target": {"cpu": cpu}}]
    return vpa("10m", mode) | {"status": {"recommendation": {"containerRecommendations": targets}}}


def test_a_vertical_autoscaler_that_is_applied_again_keeps_its_recommendation():
    base, new = running(web(1), recommending("6")), web(1, image="new")

    assert verdict(base, new) == verdict(base, new, vpa("10m")) == "pending"
    assert applied(base, new, vpa("10m", maxAllowed={"cpu": "2"})).pods["cpu_milli"].item() == 2000


@pytest.mark.parametrize("mode", ["Initial", "Auto"])
@pytest.mark.parametrize(("replicas", "expected"), [(1, [1000]), (2, [1000, 1000]), (3, [1000, 1000, 2000])])
def test_an_unchanged_template_resizes_no_running_pod(mode, replicas, expected):
    edited = applied(running(web(2, cpu="1"), recommending("2", mode)), web(replicas, cpu="1"))

    assert sorted(edited.pods["cpu_milli"]) == expected


def test_only_a_new_vertical_autoscaler_that_evicts_resizes_running_pods():
    assert [verdict(running(web()), web(), vpa("6", mode)) for mode in ("Auto", "Initial")] == ["pending", "all placed"]


@pytest.mark.parametrize("kind", ["Container", "Pod"])
def test_a_vertical_autoscaler_keeps_within_the_limit_range(kind):
    manifest, limits = web(1, cpu="500m"), [{"type": kind, "max": {"cpu": "3"}}]
    manifest["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = {"cpu": "1"}
    edited = applied(empty(thing("LimitRange", "r", spec={"limits": limits})), manifest, vpa("6"))

    assert (edited.pods["cpu_milli"].item(), tk.gate(edited).verdict) == (1500, "all placed")
