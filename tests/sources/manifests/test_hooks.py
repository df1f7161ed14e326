"""Nodes have 4 cores."""

import pytest

import toolkit as tk
from tests.analysis.test_gate import quota
from tests.control_plane.objects import pod_spec
from tests.sources.edits.clusters import thing
from tests.sources.manifests.test_custom_resources import empty
from tests.sources.manifests.test_manifests import applied
from tests.sources.manifests.test_quotas import verdict
from tests.sources.manifests.test_rollouts import running, web
from toolkit.widgets.pictures.headline import verdicts


def hook(when="pre-upgrade", name="migrate", key="helm.sh/hook", cpu="3", **spec):
    template = {"spec": pod_spec(cpu=cpu, restartPolicy="Never", **spec)}
    made = thing("Job", name, "batch/v1", spec={"template": template})
    made["metadata"]["annotations"] = {key: when}
    return made


@pytest.mark.parametrize(
    ("hooks", "expected"),
    [
        ([hook()], "all placed"),
        ([hook(), hook(name="second")], "all placed"),
        ([hook("post-install,pre-upgrade")], "all placed"),
        ([hook("PreSync", key="argocd.argoproj.io/hook")], "all placed"),
        ([hook("pre-upgrade,post-upgrade")], "pending"),
        ([hook(cpu="9")], "pending"),
        ([hook(schedulerName="other")], "cannot tell"),
    ],
)
def test_an_early_hook_ends_before_the_other_pods_start(hooks, expected):
    assert verdict(running(web(2), nodes=2), web(3), *hooks) == expected


def test_an_early_hook_needs_room_and_quota_beside_the_old_pods(tmp_path):
    applied(running(web(3)), web(1), hook()).save(tmp_path / "s.snapshot")
    (obstacle,) = tk.gate(tk.load(tmp_path / "s.snapshot")).obstacles

    assert (obstacle.sure, obstacle.message.startswith("The hook default/migrate would hang")) == (True, True)
    assert [verdict(running(web(), quota({"pods": n})), web(1), hook(cpu="1")) for n in (3, 4)] == [
        "pending",
        "all placed",
    ]


def test_a_hook_is_in_the_pod_table_and_takes_later_edits():
    edited = applied(running(web(2), nodes=2), web(2), hook(cpu="9"))
    smaller = edited.with_requests("default/migrate", cpu="3")

    assert (edited.pods.height, tk.simulate(edited).still_pending, tk.gate(edited).verdict) == (3, 1, "pending")
    assert (tk.plan(smaller).add, tk.gate(smaller).verdict) == ({"a": 1}, "all placed")
    assert tk.gate(edited, baseline=edited).verdict == "all placed"


def test_the_gate_and_the_headline_say_why_they_differ():
    judged = tk.gate(applied(running(web(2), nodes=2), web(3), hook()))

    assert (judged.run.verdict, judged.verdict) == ("pending", "all placed")
    assert "runs each hook on its own" in judged.to_markdown()
    assert "runs each hook on its own" in "".join(map(str, verdicts(judged)))


@pytest.mark.parametrize("new", [web(3, cpu="1"), web(0, cpu="1"), web(1), web(3, image="new")])
def test_an_early_hook_meets_the_old_pods_whatever_replaces_them(new):
    def hangs(cpu):
        return "hook hangs" in [each.reason for each in tk.gate(applied(running(web()), new, hook(cpu=cpu))).obstacles]

    assert (hangs("2"), hangs("500m")) == (True, False)


def test_late_hooks_take_turns_beside_the_new_pods():
    hooks = hook("post-upgrade"), hook("post-upgrade", "second")

    assert [verdict(running(web(1)), web(n), *hooks) for n in (2, 3)] == ["all placed", "pending"]


@pytest.mark.parametrize("phase", ["pre", "post"])
def test_a_hook_that_helm_would_skip_is_no_sure_failure(phase):
    install, upgrade = (hook(f"{phase}-{action}", cpu="9") for action in ("install", "upgrade"))

    assert [verdict(empty(), web(1), each) for each in (install, upgrade)] == ["pending", "cannot tell"]
    assert [verdict(running(web()), web(), each) for each in (install, upgrade)] == ["cannot tell", "pending"]


def test_a_quota_of_the_manifests_does_not_exist_for_an_early_hook():
    base, limit = running(web(1)), quota({"cpu": 3})
    early = limit | {"metadata": limit["metadata"] | {"annotations": {"helm.sh/hook": "pre-upgrade"}}}

    assert [verdict(base, web(1), hook(), each) for each in (limit, early)] == ["all placed", "pending"]
    assert verdict(running(web(1), limit), web(1), hook(), quota({"cpu": 9})) == "pending"


@pytest.mark.parametrize(("policy", "expected"), [("hook-succeeded", "cannot tell"), ("hook-failed", "pending")])
def test_the_job_of_a_hook_counts_against_a_quota_until_it_is_deleted(policy, expected):
    base, hooks = running(web(1), quota({"count/jobs.batch": 1})), [hook(), hook(name="second")]
    for each in hooks:
        each["metadata"]["annotations"]["helm.sh/hook-delete-policy"] = policy

    assert (verdict(base, web(1), *hooks), verdict(base, web(1), hooks[0])) == (expected, "all placed")
