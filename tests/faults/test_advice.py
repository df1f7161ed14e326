"""Inputs that once got advice that does harm, or a cause that was false or left out."""

import pytest

import toolkit as tk
from tests import builders as make
from tests.faults import INPUTS

ARCH = "kubernetes.io/arch"


def words(result):
    return " ".join(str(result).split())


def explained(folder, target):
    return tk.explain(tk.load(INPUTS / folder), target)


def kinds(why):
    return {change.kind for fix in why.fixes for change in fix.changes}


def beside_a_full_group(other, **pod):
    """The pod's own group is at its maximum. `other` describes a second group."""
    own = {"labels": {ARCH: "amd64"}}
    objects = [
        make.node("n", "main", **own),
        make.pod("web-0", on="n", cpu="4", owner="web"),
        make.pod("web-1", owner="web", **pod),
    ]
    return tk.explain(
        make.cluster(objects, groups=[make.group("main", max_size=1, **own), make.group("other", **other)]), "web"
    )


def test_another_architecture_is_no_typo():
    why = explained("arm64-near-miss", "app/build")

    assert "nearly" not in words(why) and not why.fixes
    assert "may fit node group ciarm" in why.prose.splitlines()[1]
    assert "selector-near-miss" not in tk.lint(tk.load(INPUTS / "arm64-near-miss"))["check"]


@pytest.mark.parametrize(
    ("other", "pod"),
    [
        ({"taints": [make.taint("CriticalAddonsOnly", "true")]}, {}),
        ({"taints": [make.taint("node-role.kubernetes.io/control-plane")]}, {}),
        ({"taints": [make.taint("graviton")], "labels": {ARCH: "arm64"}}, {}),
        ({"labels": {ARCH: "arm64"}}, {"nodeSelector": {make.POOL: "main"}}),
    ],
)
def test_no_fix_sends_a_pod_to_system_nodes_or_to_another_architecture(other, pod):
    assert kinds(beside_a_full_group(other, **pod)) == {"max size"}


def test_a_toleration_says_what_isolation_it_gives_up():
    fix = beside_a_full_group({"taints": [make.taint("team", "ml")]}).fixes[-1]

    assert fix.changes[0].kind == "toleration" and "reserves node group other for other pods" in fix.caveat


def test_no_fix_builds_in_a_lost_zone():
    outage = tk.demo("zones").without_nodes(zone="100003")

    why = tk.explain(outage, "pay/kafka")
    assert "new group" not in {change.kind for fix in why.fixes for change in fix.changes}
    assert "zone 100003 is lost" in " ".join(str(why).split())
    rebuilt = outage.with_node_group("again", template={"cpu": 64, "memory": "256Gi", "zone": "100003"}, max_size=9)
    assert "again" not in tk.simulate(rebuilt).add


def test_a_resource_that_an_extender_keeps_is_not_invented():
    why = explained("extender-resource-fix", "app/infer")

    assert "a scheduler extender keeps count of that resource" in words(why) and not why.fixes


def test_a_second_node_for_a_startup_taint_has_its_cause_and_its_flag():
    why = explained("startup-taint-second-node", "app/job")

    assert "takes the taint as permanent" in words(why)
    assert (why.fixes[0].code, sum(why.fixes[0].add.values())) == ("--startup-taint=node.cilium.io/agent-not-ready", -1)
    assert "startup-taint" in tk.lint(tk.load(INPUTS / "startup-taint-second-node"))["check"]


@pytest.mark.parametrize(
    ("folder", "target", "cause"),
    [
        ("preferred-affinity-unmentioned", "app/etl", "ignores a preferred node affinity"),
        ("priority-table-hidden-expander", "app/web", "counts only under --expander=priority"),
        ("long-unregistered-silent", "app/web", "have been failing: 2 instances never registered"),
    ],
)
def test_the_cause_is_given(folder, target, cause):
    assert cause in words(explained(folder, target))


def test_an_affinity_to_an_expendable_pod_is_told_as_that():
    objects = [
        make.node("n", "main"),
        make.pod("cache", on="n", priority=-100),
        make.pod("web", affinity=make.beside("cache")),
    ]

    why = words(tk.explain(make.cluster(objects, groups=[make.group("main")]), "web"))

    assert "default/cache runs, but its priority is below" in why and "no node has one" not in why


def test_another_expander_is_offered_where_it_alone_places_the_pods():
    ci = tk.demo("ci")
    fix = next(each for each in tk.explain(ci, "ci/runner").fixes if each.description.startswith("Use the expander"))

    assert tk.simulate(*fix.apply(ci)).still_pending == 0


def test_without_a_workload_all_that_are_stuck_are_explained():
    stuck = tk.explain(tk.demo())

    assert {each.target for each in stuck} == {"shop/StatefulSet/search", "shop/Deployment/recommender"}
    assert stuck.to_dict()["verdict"] == "pending" and "Every failing check" not in str(stuck)


def test_a_plan_gives_the_nearest_groups_alone():
    line = next(each for each in str(tk.simulate(tk.demo())).splitlines() if each.strip().startswith("shop/search"))

    assert line.endswith("max node group size reached (memory)")


@pytest.mark.parametrize(
    ("key", "has", "wants", "caveat"),
    [("eks.amazonaws.com/capacityType", "SPOT", "ON_DEMAND", "take back"), ("tenant", "c-12", "c-13", "kept it from")],
)
def test_dropping_a_selector_says_what_it_gives_up(key, has, wants, caveat):
    pod = make.pod("db-0", owner="db", nodeSelector={key: wants})

    fixes = tk.explain(make.cluster(pod, groups=[make.group("main", labels={key: has})]), "db").fixes

    assert caveat in next(fix for fix in fixes if fix.changes[0].kind == "selector").caveat


@pytest.mark.parametrize(
    ("limit", "flags"),
    [
        ({"maxLimitRequestRatio": {"cpu": "1"}}, "--requests=cpu=3600m --limits=cpu=3600m"),
        ({"min": {"cpu": "5"}}, None),
    ],
)
def test_a_lower_request_stays_within_the_limit_range(limit, flags):
    container = {"name": "main", "resources": {"requests": {"cpu": "6"}, "limits": {"cpu": "6"}}}
    template = {"metadata": {"labels": {"app": "w"}}, "spec": {"containers": [container]}}
    metadata = {"name": "w", "namespace": "default"}
    spec = {"selector": {"matchLabels": {"app": "w"}}, "template": template}
    ranges = {"limits": [{"type": "Container", **limit}]}
    limit_range = {"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": ranges}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}
    snapshot = make.cluster(limit_range, groups=[make.group("main")]).with_manifests(deployment)

    codes = [fix.changes[0].code for fix in tk.explain(snapshot, "w").fixes if fix.changes[0].kind == "request"]

    assert [code.partition("-c main ")[2] for code in codes] == ([flags] if flags else [])
