"""Nodes have 4 cores. tests/control_plane compares some of these with the real controllers."""

import copy

import pytest

import toolkit as tk
from tests import builders as b
from tests.control_plane.objects import workload
from tests.sources.edits.clusters import thing
from tests.sources.manifests.test_manifests import applied

ROLLING = "RollingUpdate"


def web(replicas=3, *, kind="Deployment", image="app", cpu="3", spec=None, **pod):
    made = workload("web", replicas, kind=kind, cpu=cpu, **pod)
    made["spec"]["template"]["spec"]["containers"][0]["image"] = image
    made["spec"] |= spec or {}
    return made


def limits(surge, unavailable):
    return {"strategy": {"type": ROLLING, "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}}


def running(live, *more, nodes=3, max_size=3, with_controller=True):
    """A pod of `live` on each node. Any other replica is pending."""
    stateful = live["kind"] == "StatefulSet"
    owner = {"owner": "web", "owner_kind": "StatefulSet"} if stateful else {"owner": "web-1"}
    labels = {"app": "web", "controller-revision-hash" if stateful else "pod-template-hash": "1"}
    spec = live["spec"]["template"]["spec"]
    pods = [
        b.pod(f"web-{n}", on=f"n{n}" if n < nodes else None, labels=labels, **owner, **copy.deepcopy(spec))
        for n in range(live["spec"]["replicas"])
    ]
    objects = [b.node(f"n{n}", "a") for n in range(nodes)] + pods + [live] * with_controller
    return b.cluster(objects, *more, groups=[b.group("a", max_size=max_size)])


def outcome(base, *manifests):
    run = tk.simulate(applied(base, *manifests))
    return run.verdict, *run.rollouts["outcome"], run.surge_nodes


@pytest.mark.parametrize(
    ("spec", "max_size", "expected"),
    [
        (None, 3, ("pending", "hangs", 0)),
        (None, 9, ("all placed", "finishes", 1)),
        (limits("100%", 0), 9, ("all placed", "finishes", 3)),
        (limits("100%", 0), 4, ("all placed", "finishes", 1)),
        (limits(1, 1), 3, ("all placed", "finishes", 0)),
        (limits(0, "10%"), 9, ("all placed", "finishes", 0)),
        ({"strategy": {"type": "Recreate"}}, 9, ("all placed", "finishes", 0)),
    ],
)
def test_a_new_image_needs_room_for_the_surge(spec, max_size, expected):
    assert outcome(running(web(), max_size=max_size), web(image="new", spec=spec)) == expected


def test_an_unchanged_template_starts_no_rollout_whatever_defaults_the_server_added():
    stored = web(dnsPolicy="ClusterFirst", securityContext={}, terminationGracePeriodSeconds=30)
    stored["spec"]["template"]["spec"]["containers"][0] |= {"imagePullPolicy": "Always"}

    assert outcome(running(stored), web(cpu="3000m")) == ("all placed", 0)


def test_without_the_live_controller_only_a_new_image_surely_starts_a_rollout():
    base = running(web(), with_controller=False)

    assert outcome(base, web(image="new")) == ("pending", "hangs", 0)
    assert outcome(base, web()) == ("cannot tell", "cannot tell", 0)


@pytest.mark.parametrize(("keys", "verdict"), [([], "pending"), (["pod-template-hash"], "all placed")])
def test_anti_affinity_to_the_old_pods_hangs_a_rollout_unless_it_is_by_revision(keys, verdict):
    def apart(own_revision=None):
        affinity = b.apart_from("web")
        (term,) = affinity["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        term["matchLabelKeys"] = keys
        if keys and own_revision:
            term["labelSelector"]["matchExpressions"] = [{"key": keys[0], "operator": "In", "values": [own_revision]}]
        return affinity

    base = running(web(cpu="1", affinity=apart("1")))

    assert outcome(base, web(cpu="1", image="new", affinity=apart()))[0] == verdict


@pytest.mark.parametrize(
    ("hard", "spec", "verdict"), [(3, None, "pending"), (4, None, "all placed"), (3, limits(1, 1), "all placed")]
)
def test_a_quota_must_admit_the_surge(hard, spec, verdict):
    base = running(web(cpu="1"), thing("ResourceQuota", "team", spec={"hard": {"pods": hard}}))
    run = tk.simulate(applied(base, web(cpu="1", image="new", spec=spec)))

    assert run.verdict == verdict
    assert ("ResourceQuota default/team allows pods 3" in str(run.obstacles)) == (verdict == "pending")


def test_a_higher_limit_can_exceed_a_quota_though_the_requests_stay():
    def limited(memory):
        made = web(cpu="1", spec=limits(0, 1))
        made["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = {"memory": memory}
        return made

    base = running(limited("1Gi"), thing("ResourceQuota", "team", spec={"hard": {"limits.memory": "5Gi"}}))

    assert tk.simulate(applied(base, limited("2Gi"))).rollouts.select("updated", "outcome").row(0) == (2, "hangs")


def test_a_surge_pod_may_preempt():
    placeholders = [b.pod(f"spare-{n}", owner="spare", on=f"n{n}", cpu="2", priority=-1) for n in range(3)]
    run = tk.simulate(applied(running(web(cpu="2"), placeholders), web(cpu="2", image="new")))

    assert run.rollouts["outcome"].to_list() == ["finishes"]


def test_a_surge_that_needs_a_group_with_an_assumed_maximum_is_in_doubt():
    node = b.node("n0", "a", labels={"eks.amazonaws.com/nodegroup": "a"})
    pod = b.pod("web-0", on="n0", cpu="3", owner="web-1", labels={"app": "web", "pod-template-hash": "1"})
    run = tk.simulate(applied(b.cluster(node, pod), web(1)))

    assert (run.verdict, run.surge_nodes) == ("cannot tell", 1)


def test_a_read_write_once_volume_may_hang_a_rolling_update():
    spec = {"volumeName": "disk", "accessModes": ["ReadWriteOnce"]}
    claim = thing("PersistentVolumeClaim", "data", spec=spec, status={"phase": "Bound"})
    claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    base = running(web(1, volumes=volumes), claim, thing("PersistentVolume", "disk", namespace=None, spec={}))

    (obstacle,) = tk.simulate(applied(base, web(1, image="new", volumes=volumes))).obstacles
    assert (obstacle.sure, "ReadWriteOnce claim default/data" in obstacle.message) == (False, True)
    assert (
        outcome(base, web(1, image="new", volumes=volumes, spec={"strategy": {"type": "Recreate"}}))[0] == "all placed"
    )


def test_a_stateful_set_replaces_its_pods_in_place():
    assert outcome(running(web(kind="StatefulSet")), web(kind="StatefulSet", image="new")) == (
        "all placed",
        "finishes",
        0,
    )


@pytest.mark.parametrize(("policy", "verdict"), [("OrderedReady", "pending"), ("Parallel", "all placed")])
def test_a_pending_pod_blocks_an_ordered_stateful_set_even_if_the_change_would_fix_it(policy, verdict):
    spec = {"podManagementPolicy": policy}
    base = running(web(4, kind="StatefulSet", spec=spec))

    assert outcome(base, web(4, kind="StatefulSet", cpu="1", spec=spec))[0] == verdict


def test_a_partition_keeps_the_lower_ordinals():
    spec = {"updateStrategy": {"rollingUpdate": {"partition": 2}}}
    edited = applied(running(web(kind="StatefulSet")), web(kind="StatefulSet", cpu="2", spec=spec))

    assert edited.pods["cpu_milli"].to_list() == [3000, 3000, 2000]
    assert tk.simulate(edited).rollouts.select("replicas", "outcome").row(0) == (1, "finishes")


def test_an_ordered_stateful_set_stops_at_its_first_pod_without_a_node():
    run = tk.simulate(applied(running(web(0), max_size=4), web(9, kind="StatefulSet")))

    assert run.rollouts.select("updated", "outcome").row(0) == (4, "hangs")


def routed(*weights, **canary):
    return {"canary": {"trafficRouting": {}, "steps": [{"setWeight": each} for each in weights], **canary}}


@pytest.mark.parametrize(
    ("strategy", "max_size", "max_pods", "expected"),
    [
        ({"blueGreen": {}}, 6, 6, ("all placed", "finishes", 3)),
        ({"blueGreen": {}}, 5, 6, ("pending", "hangs", 2)),
        ({"blueGreen": {}}, 6, 5, ("pending", "hangs", 2)),
        (routed(20), 5, 6, ("pending", "hangs", 2)),
        (routed(50, dynamicStableScale=True), 5, 6, ("all placed", "finishes", 2)),
        (routed(50, dynamicStableScale=True, maxUnavailable=1), 4, 6, ("pending", "hangs", 1)),
        ({"canary": {}}, 4, 4, ("all placed", "finishes", 1)),
    ],
)
def test_argo_keeps_the_old_pods_until_their_traffic_has_moved(strategy, max_size, max_pods, expected):
    argo = web(cpu="2500m", kind="Rollout", spec={"strategy": strategy}) | {"apiVersion": "argoproj.io/v1alpha1"}
    quota = thing("ResourceQuota", "team", spec={"hard": {"pods": max_pods}})
    labels = {"app": "web", "rollouts-pod-template-hash": "1"}
    pods = [
        [b.node(f"n{n}", "a"), b.pod(f"web-1-{n}", on=f"n{n}", cpu="3", owner="web-1", labels=labels)] for n in range(3)
    ]

    assert outcome(b.cluster(*pods, quota, groups=[b.group("a", max_size=max_size)]), argo) == expected


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_a_quota_that_needs_limits_refuses_the_pods_that_replace_older_ones(kind):
    quota, live = thing("ResourceQuota", "team", spec={"hard": {"limits.memory": "40Gi"}}), web(kind=kind, cpu="1")
    defaults = thing("LimitRange", "usual", spec={"limits": [{"default": {"memory": "1Gi"}}]})
    new = web(kind=kind, cpu="1", image="new")

    assert outcome(running(live, quota), new) == outcome(running(live), quota, new) == ("pending", "hangs", 0)
    assert outcome(running(live, quota), live)[0] == outcome(running(live, quota), defaults, new)[0] == "all placed"


def test_a_rollout_follows_later_edits_and_is_saved(tmp_path):
    edited = applied(running(web(), max_size=4), web(image="new", spec=limits(1, 0)))
    edited.with_replicas("web", 5).save(tmp_path / "s.snapshot")

    assert tk.simulate(edited.without_nodes("n0")).rollouts["outcome"].item() == "finishes"
    assert tk.simulate(tk.load(tmp_path / "s.snapshot")).rollouts["outcome"].item() == "hangs"


def test_explain_and_optimize_share_the_verdict():
    edited = applied(running(web()), web(image="new"))
    why = tk.explain(edited, "web")

    assert why.verdict == tk.optimize(edited, time_budget=1).verdict == "pending"
    assert "maxUnavailable comes to 0" in " ".join(str(why).split())


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (limits("1", 0), "maxSurge: '1' is not a count"),
        (limits(0, "0%"), "both 0"),
        ({"strategy": {"type": "x"}}, "type 'x'"),
    ],
)
def test_a_bad_strategy_is_an_error(spec, message):
    with pytest.raises(tk.ToolkitError, match=f"Deployment default/web: .*{message}"):
        applied(running(web()), web(spec=spec))


def test_a_paused_deployment_resizes_its_old_revision_and_rolls_out_when_it_resumes():
    paused = {"paused": True}

    assert outcome(running(web()), web(cpu="9", spec=paused)) == ("all placed", 0)
    assert outcome(running(web()), web(4, cpu="1m", spec=paused)) == ("pending", 0)
    assert applied(b.cluster(b.node("n", "a")), web(spec=paused)).pods.is_empty()
    stored = running(web(), web(image="new", spec=paused), with_controller=False)
    assert outcome(stored, web(image="new")) == ("pending", "hangs", 0)


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [(["n0"], ["n0"], "all placed"), (["n0"], ["n1"], "cannot tell"), (["n0"], ["n0", "n1"], "cannot tell")],
)
def test_pods_may_share_a_disk_if_node_affinity_keeps_them_on_one_host(first, second, verdict):
    def pinned(name, hosts):
        terms = [{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": hosts}]}]
        affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
        return workload(name, affinity=affinity, volumes=[{"name": "d", "persistentVolumeClaim": {"claimName": "d"}}])

    claim = thing("PersistentVolumeClaim", "d", spec={"accessModes": ["ReadWriteOnce"]})

    assert outcome(running(web()), claim, pinned("a", first), pinned("b", second))[0] == verdict
