import copy

import pytest

import toolkit as tk
from tests import builders as b
from tests.analysis.test_gate import quota
from tests.control_plane.objects import pod_spec, workload
from tests.sources.edits.clusters import thing
from tests.sources.manifests.test_custom_resources import empty
from tests.sources.manifests.test_manifests import applied
from tests.sources.manifests.test_rollouts import running, web

KATA = thing("RuntimeClass", "kata", "node.k8s.io/v1", None, handler="kata", overhead={"podFixed": {"memory": "1Gi"}})


def verdict(base, *manifests, **options):
    return tk.gate(applied(base, *manifests, **options)).verdict


def limited(name, memory, **fields):
    resources = {"requests": {"memory": "1Mi"}, "limits": {"memory": memory}}
    return {"name": name, "image": "app", "resources": resources, **fields}


SIDECAR, SETUP = limited("sidecar", "2Gi", restartPolicy="Always"), limited("setup", "3Gi")
LIMITED_PODS = [
    ({"resources": {"limits": {"memory": "3Gi"}}}, 3),
    ({"resources": {"limits": {"memory": "3Gi"}}, "containers": [limited("main", "1Gi")]}, 3),
    ({"runtimeClassName": "kata", "containers": [limited("main", "1Gi")]}, 2),
    ({"initContainers": [SIDECAR, SETUP], "containers": [limited("main", "1Gi")]}, 5),
    ({"initContainers": [SETUP, SIDECAR], "containers": [limited("main", "1Gi")]}, 3),
]


@pytest.mark.parametrize(("spec", "gibibytes"), LIMITED_PODS)
def test_a_quota_counts_the_limit_of_the_whole_pod(spec, gibibytes):
    def both(hard):
        live = b.pod("old", on="n", owner="old", overhead={"memory": "1Gi"} if "runtimeClassName" in spec else None)
        live["spec"] |= pod_spec(**spec)
        return verdict(empty(KATA, live, quota({"limits.memory": f"{hard}Mi"})), workload("api", **spec))

    assert (both(2048 * gibibytes), both(2048 * gibibytes - 1)) == ("all placed", "pending")


def replica_set(name, deployment):
    made = copy.deepcopy(deployment) | {"kind": "ReplicaSet"}
    made["metadata"] |= {"name": name, "ownerReferences": [{"kind": "Deployment", "name": "web", "controller": True}]}
    made["spec"]["template"]["metadata"]["labels"] = {"app": "web", "pod-template-hash": name[-1]}
    return made


@pytest.mark.parametrize(
    ("hard", "used", "manifests", "expected"),
    [
        (2, 2, [web(cpu="1", image="new")], "pending"),
        (2, None, [web(cpu="1", image="new")], "pending"),
        (3, 3, [web(cpu="1", image="new")], "pending"),
        (3, 2, [web(cpu="1", image="new")], "all placed"),
        (3, 2, [web(cpu="1", image="new"), workload("api")], "pending"),
        (2, 2, [web(5, cpu="1")], "all placed"),
        (2, 2, [web(cpu="1", image="older")], "all placed"),
    ],
)
def test_a_new_revision_needs_room_for_its_replica_set(hard, used, manifests, expected):
    sets = [replica_set("web-0", web(0, cpu="1", image="older")), replica_set("web-1", web(cpu="1"))]
    limit = quota({"count/replicasets.apps": hard}, used and {"count/replicasets.apps": used})

    assert verdict(running(web(cpu="1"), sets, limit), *manifests) == expected


@pytest.mark.parametrize(
    ("hard", "suspend", "expected"), [(1, False, "pending"), (2, False, "all placed"), (1, True, "all placed")]
)
def test_a_cron_job_needs_room_for_its_job_beside_the_finished_ones(hard, suspend, expected):
    job = {"spec": {"template": {"spec": pod_spec(restartPolicy="Never")}}}
    done = thing("Job", "done", "batch/v1", status={"conditions": [{"type": "Complete"}]}, **job)
    nightly = thing("CronJob", "nightly", "batch/v1", spec={"suspend": suspend, "jobTemplate": job})

    assert verdict(empty(done, quota({"count/jobs.batch": hard})), nightly) == expected


@pytest.mark.parametrize(
    ("hard", "cpu", "surge", "expected"),
    [
        ({"pods": 2}, "200m", 1, "pending"),
        ({"pods": 3}, "200m", 1, "all placed"),
        ({"pods": 2}, "200m", 0, "all placed"),
        ({"cpu": "499m"}, "200m", 1, "pending"),
        ({"cpu": "500m"}, "200m", 1, "all placed"),
        ({"cpu": "249m"}, "50m", 1, "pending"),
        ({"limits.cpu": 9}, "200m", 0, "pending"),
        ({"limits.cpu": 9, "pods": 1}, "100m", 1, "all placed"),
    ],
)
def test_a_quota_must_admit_each_step_of_a_daemon_sets_rollout(hard, cpu, surge, expected):
    pods = [b.pod(f"agent-{on}", on=on, owner="agent", owner_kind="DaemonSet", **pod_spec()) for on in "nm"]
    new = workload("agent", kind="DaemonSet", cpu=cpu)
    new["spec"]["updateStrategy"] = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": 1 - surge}}

    assert verdict(empty(b.node("m", "a"), pods, workload("agent", kind="DaemonSet"), quota(hard)), new) == expected


@pytest.mark.parametrize(("history", "expected"), [(0, "cannot tell"), (3, "pending")])
def test_cron_jobs_that_keep_no_job_may_take_turns(history, expected):
    job = {"spec": {"template": {"spec": pod_spec(restartPolicy="Never")}}}
    spec = {"successfulJobsHistoryLimit": history, "jobTemplate": job}
    crons = [thing("CronJob", name, "batch/v1", spec=spec) for name in "ab"]

    assert verdict(empty(quota({"count/jobs.batch": 1})), *crons) == expected
