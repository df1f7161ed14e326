"""With a manifest, the workbench says what `tk.gate` says."""

import html
import json

import pytest

import toolkit as tk
from tests import builders as b
from tests.control_plane import objects
from tests.widgets.screen import Screen
from tests.widgets.test_take_away import reproduced


def cluster(max_size=1):
    return b.cluster(b.node("n", "a"), groups=[b.group("a", max_size=max_size)])


def text(*documents):
    return "\n---\n".join(map(json.dumps, documents))


def pasted(snapshot, *documents):
    return Screen(tk.Workbench(snapshot)).enter("Extra manifest", text(*documents))


def scaled_object(**spec):
    spec["scaleTargetRef"] = {"name": "w"}
    return {"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "metadata": {"name": "w"}, "spec": spec}


def rolling(max_size):
    """The new pod needs a second node while the old one runs."""
    pods = b.pods("w", 1, cpu="3", on="n", owner_kind="Deployment")
    live = objects.workload("w", 1, cpu="3")
    live["metadata"]["creationTimestamp"] = b.BORN
    snapshot = b.cluster(b.node("n", "a"), live, pods, groups=[b.group("a", max_size=max_size)])
    return pasted(snapshot, objects.workload("w", 1, cpu="3100m"))


def test_a_doubt_that_only_the_gate_has_is_shown_everywhere():
    hours = {"timezone": "UTC", "start": "0 6 * * *", "end": "0 20 * * *", "desiredReplicas": "5"}
    daily = scaled_object(triggers=[{"type": "cron", "metadata": hours}])
    screen = pasted(cluster(), objects.workload("w", 1, cpu="3"), daily)
    (obstacle,) = tk.gate(screen.view.snapshot).obstacles

    assert screen.view.run.verdict == "all placed"
    assert screen.texts("verdicts")[0].startswith("? Not certain: default/w may lack room")
    assert obstacle.message in screen.text and "may lack room" in repr(screen.view)
    assert obstacle.message in screen.tab("Why").click("default/w").text and "✓ all" not in screen.text
    page = html.unescape(screen.view.report())
    assert obstacle.message in page and "Every pod gets a node" not in page


def test_the_gates_warning_is_in_the_answer_and_the_report():
    screen = pasted(cluster(), objects.workload("w", 0, cpu="9"), scaled_object())
    judged = tk.gate(screen.view.snapshot)
    (words,) = [*judged.warnings, *(each.message for each in judged.obstacles)]

    assert words in screen.text and words in html.unescape(screen.view.report())


def test_the_nodes_of_a_rollout_are_in_the_headline_plan_and_report():
    screen = rolling(5)

    assert screen.headline.endswith("1 more node during the rollout")
    assert "adds 1 node in a" in screen.text and "adds 1 node in a" in screen.view.report()


def test_a_rollout_that_hangs_is_no_assumption_and_has_a_row_in_why():
    screen = rolling(1)
    (obstacle,) = screen.view.run.obstacles

    assert obstacle.message in screen.text and obstacle.message not in "".join(screen.texts("assumptions"))
    assert "✕ rollout hangs" in screen.tab("Why").text
    assert obstacle.message in screen.click("default/w").text


def test_an_edit_of_a_workload_removes_the_earlier_fix_to_that_workload_only():
    def edit(cpu, replicas, other):
        manifest = text(objects.workload("w", replicas, cpu=cpu), objects.workload("other", 1, cpu=other))
        return screen.enter("Extra manifest", manifest).view.snapshot.pods.filter(workload="default/w")["cpu_milli"][0]

    screen = Screen(tk.Workbench(cluster(9)))
    edit("4100m", 1, "1")
    screen.tab("Why").click("default/w").click("Try it: Lower")

    assert edit("4100m", 2, "2") <= 4000
    assert edit("1", 2, "2") == 1000
    assert len(screen.chips) == 1 and "Also removed" in screen.text


def test_the_flags_in_the_autoscalers_own_manifest_count():
    autoscaler = objects.workload("cluster-autoscaler", 1, namespace="kube-system")
    autoscaler["spec"]["template"]["spec"]["containers"][0] |= {
        "image": "registry.k8s.io/autoscaling/cluster-autoscaler:v1.35.0",
        "command": ["./cluster-autoscaler", "--max-nodes-total=2"],
    }
    snapshot = cluster(9)
    screen = Screen(tk.Workbench(snapshot)).enter("Expander", "most-pods")
    screen.enter("Extra manifest", text(autoscaler, objects.workload("w", 4, cpu="3")))

    assert screen.view.run.verdict == tk.gate(screen.view.snapshot).verdict == "pending"
    assert (screen.field("Nodes").value, screen.view.settings.expander, len(screen.chips)) == ("2", "most-pods", 2)
    assert reproduced(screen, snapshot=snapshot) == screen.view.run.to_dict()
    assert screen.enter("Extra manifest", "").view.settings == snapshot.settings.replace(expander="most-pods")


@pytest.fixture(params=[{}, {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}], ids=["Deployment", "Rollout"])
def files(request, tmp_path):
    (manifest := tmp_path / "app.yaml").write_text(text(objects.workload("w", 3, cpu="9") | request.param))
    return *b.write_cluster(tmp_path, b.node("n", "a"), groups=[b.group("a")]), manifest


def test_an_uploaded_manifest_is_simulated(files):
    together = Screen(tk.Workbench()).upload("upload", *files)
    later = Screen(tk.Workbench()).upload("upload", *files[:2]).tab("Source").upload("upload", files[2])

    assert together.headline == later.headline == "No new nodes, 0 of 3 pending pods get a node"
    assert later.field("Extra manifest").value == files[2].read_text()


def test_the_answer_says_that_a_loaded_manifest_is_not_simulated(files):
    screen = Screen(tk.Workbench(tk.load(files[0], files[2])))

    assert "loading them adds no pods" in screen.texts("verdicts")[0]
