"""Nodes have 4 cores."""

import pytest

import toolkit as tk
from tests.analysis.test_gate import quota
from tests.control_plane.objects import pod_spec
from tests.sources.edits.clusters import thing
from tests.sources.manifests.test_manifests import applied
from tests.sources.manifests.test_quotas import verdict
from tests.sources.manifests.test_rollouts import running, web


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
    (obstacle,) = tk.simulate(tk.load(tmp_path / "s.snapshot")).obstacles

    assert (obstacle.sure, obstacle.message.startswith("The hook default/migrate would hang")) == (True, True)
    assert [verdict(running(web(), quota({"pods": n})), web(1), hook(cpu="1")) for n in (3, 4)] == [
        "pending",
        "all placed",
    ]
