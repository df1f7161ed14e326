"""tests/control_plane applies `INVALID` and `UPDATES` to a real API server."""

import pytest

import toolkit as tk
from tests.analysis.test_gate import with_claims
from tests.control_plane.objects import pod, pod_spec, workload
from tests.sources.edits.clusters import new_warnings, storage_class, thing
from tests.sources.manifests.test_custom_resources import empty
from tests.sources.manifests.test_manifests import applied
from tests.sources.manifests.test_quotas import verdict

HIGH = thing("PriorityClass", "high", "scheduling.k8s.io/v1", None, value=7)
MAIN = {"name": "main", "image": "app"}


def changed(manifest, **spec):
    return manifest | {"spec": manifest["spec"] | spec}


def job(**spec):
    return thing("Job", "etl", "batch/v1", spec={"template": {"spec": pod_spec(**spec)}})


def gpus(**resources):
    amounts = {side: {"nvidia.com/gpu": amount} for side, amount in resources.items()}
    return workload("api", 0, containers=[MAIN | {"resources": amounts}])


def database(size="1Gi", labels=None, **spec):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    templates = [{"metadata": {"name": "data", "labels": labels}, "spec": claim}]
    return changed(workload("db", 0, kind="StatefulSet"), volumeClaimTemplates=templates, **spec)


INVALID = [
    (changed(workload("api"), selector={"matchLabels": {"app": "other"}}), "selector does not match"),
    (changed(workload("api", kind="DaemonSet"), selector={}), "selector is empty"),
    (job(), "restartPolicy Never or OnFailure"),
    (workload("api", restartPolicy="Never"), "restartPolicy Always"),
    (workload("api", activeDeadlineSeconds=9), "activeDeadlineSeconds"),
    (workload("Api"), "lower-case"),
    (workload("api", nodeSelector={"a": "b+c"}), "the label a needs"),
    (workload("api", containers=[MAIN, MAIN]), "two containers"),
    (workload("api", containers=[MAIN | {"volumeMounts": [{"name": "x", "mountPath": "/x"}]}]), "mounts 'x'"),
    (workload("api", tolerations=[{"key": "a", "operator": "Exists", "value": "b"}]), "cannot have a value"),
    (gpus(requests=1, limits=2), "must equal its limit"),
    (gpus(limits="500m"), "whole number"),
    (pod("api", priority=1000), "that must be 0"),
    (pod("api", priority=8, priorityClassName="high"), "that must be 7"),
    (pod("api", priority=8, priorityClassName="hihg"), "no PriorityClass"),
    (pod("api", preemptionPolicy="Never"), "preemptionPolicy"),
    (pod("api", overhead={"cpu": "1"}), "overhead"),
    (pod("api", resources={"requests": {"cpu": "50m"}}), "more cpu than the pod does"),
]
UPDATES = [
    (database(), database("1024Mi", podManagementPolicy="OrderedReady"), "all placed"),
    (database(), database("2Gi"), "pending"),
    (database(), database(labels={"chart": "2"}), "pending"),
    (database(), database(serviceName="db"), "pending"),
    (database(), database(podManagementPolicy="Parallel"), "pending"),
    (workload("db", 0, kind="StatefulSet"), database(), "pending"),
    (workload("api"), workload("api", cpu="200m"), "all placed"),
    (
        workload("api"),
        changed(workload("api"), selector={"matchExpressions": [{"key": "app", "operator": "Exists"}]}),
        "pending",
    ),
    (job(restartPolicy="Never"), job(restartPolicy="Never"), "all placed"),
    (job(restartPolicy="Never"), job(restartPolicy="Never", containers=[MAIN | {"image": "new"}]), "pending"),
]


@pytest.mark.parametrize(("manifest", "message"), INVALID)
def test_a_value_that_the_api_server_refuses_fails_the_gate(manifest, message):
    (obstacle,) = tk.gate(applied(empty(HIGH), manifest)).obstacles

    assert (obstacle.reason, obstacle.sure, message in obstacle.message) == ("refused", True, True)


@pytest.mark.parametrize(("live", "manifest", "expected"), UPDATES)
def test_an_immutable_field_cannot_change(live, manifest, expected):
    assert verdict(empty(live), manifest) == expected


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("argocd.argoproj.io/sync-options", "Force=true,Replace=true", "all placed"),
        ("argocd.argoproj.io/sync-options", "Replace=true", "pending"),
        ("argocd.argoproj.io/sync-options", "Prune=false", "pending"),
        ("kustomize.toolkit.fluxcd.io/force", "enabled", "all placed"),
        ("kustomize.toolkit.fluxcd.io/force", "disabled", "pending"),
    ],
)
def test_an_object_that_is_recreated_may_change_any_field(key, value, expected):
    for live, new, _ in (each for each in UPDATES if each[2] == "pending"):
        assert verdict(empty(live), new | {"metadata": new["metadata"] | {"annotations": {key: value}}}) == expected


def test_a_removed_api_version_is_refused():
    assert verdict(empty(), workload("api") | {"apiVersion": "extensions/v1beta1"}) == "pending"


def test_a_what_if_keeps_the_pods_of_a_loose_manifest():
    base = empty()
    sketches = [changed(workload("api", priority=5), selector=None), job(containers=[{"name": "main"}])]
    edited, wrong = applied(base, *sketches), applied(base, job())

    assert (edited.pods.height, tk.gate(edited).verdict, wrong.pods.height) == (2, "all placed", 1)
    assert "lacks spec.selector" in new_warnings(edited, base)
    assert verdict(empty(HIGH), pod("api", priority=7, priorityClassName="high")) == "all placed"


@pytest.mark.parametrize(
    ("limit", "expected"),
    [({"max": {"storage": "3Gi"}}, "pending"), ({"min": {"storage": "5Gi"}}, "pending"), ({}, "all placed")],
)
def test_a_limit_range_bounds_each_new_claim(limit, expected):
    entry = {"type": "PersistentVolumeClaim", "max": {"storage": "9Gi"}} | limit
    policies = thing("LimitRange", "r", spec={"limits": [entry]}), storage_class("disk")
    (template,) = with_claims(1)["spec"]["volumeClaimTemplates"]
    claim = thing("PersistentVolumeClaim", "data-db-0", spec=template["spec"])
    scratch = pod("tmp", volumes=[{"name": "data", "ephemeral": {"volumeClaimTemplate": template}}])

    assert {verdict(empty(*policies), each) for each in (with_claims(1), claim, scratch)} == {expected}
    assert verdict(empty(*policies, claim), with_claims(1), claim) == "all placed"


def test_a_namespace_that_nothing_creates_is_a_doubt():
    base, api = empty(thing("Namespace", "default", namespace=None)), workload("api", namespace="new")
    created, doubted = thing("Namespace", "new", namespace=None), applied(base, api)

    assert tk.simulate(doubted).verdict == tk.gate(doubted, baseline=doubted).verdict == "all placed"
    assert tk.gate(doubted).verdict == verdict(doubted, api) == "cannot tell"
    assert verdict(base, api, created) == verdict(doubted, created) == "all placed"
    assert verdict(base, api, ignore_kinds="Namespace") == verdict(empty(), api) == "all placed"
