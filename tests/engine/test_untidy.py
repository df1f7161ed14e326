"""Where each pod has requests of its own, the estimator takes another path, which must give the same answers."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import toolkit as tk
from toolkit.common import kernels
from toolkit.engine.scaleup import pending as pending_module
from toolkit.engine.scaleup.estimator import estimate, estimate_pod_by_pod


@pytest.fixture(scope="module")
def untidy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("untidy")
    subprocess.run([sys.executable, Path(__file__).parents[1] / "reference/make_untidy.py", "1", folder], check=True)
    return tk.load(folder / "cluster.json", node_groups=folder / "groups.json")


def test_the_first_loop_is_the_real_autoscalers(untidy):
    plan = tk.plan(untidy, untidy.settings.replace(expander="least-waste", version="1.36"))

    assert plan.add in ({"p1-eu-c": 10}, {"p8-eu-c": 10}) and 104 <= plan.triggered.height <= 107


@pytest.mark.parametrize("version", ["1.31", "1.36"])
def test_both_packers_need_as_many_nodes_on_average(untidy, version):
    run = tk.simulate(untidy, untidy.settings.replace(expander="least-waste", version=version))
    rng, by_arrays, by_pods = np.random.default_rng(0), [], []
    for loop in run.trace.loops[:3]:
        pending = loop.pending
        for group in list(loop.loop.expansion.estimates)[:12] * 8:
            row = pending.state.compiled.copy_row(group)
            given, passed = (pending.state, row, pending.classes), pending.passed(group)
            by_arrays.append(estimate(*given, passed, 10, 0, rng))
            order, room = pending._in_packing_order(row, passed), pending._spread_room.at(row)[0]
            by_pods += [estimate_pod_by_pod(*given, order, 10, room, rng) for _ in range(4)]

    for figure in (lambda each: each.nodes, lambda each: each.placed.sum()):
        assert sum(map(figure, by_pods)) / 4 == pytest.approx(sum(map(figure, by_arrays)), rel=0.02)


def test_a_loop_that_was_shrunk_gives_its_counters_again(untidy, monkeypatch):
    def counters(snapshot):
        state = tk.simulate(snapshot).trace.loops[1].pending.state
        return np.array([state.counter(number) for number in range(len(state.compiled.constraints.counters))])

    kept = counters(untidy)
    monkeypatch.setattr(pending_module, "_MANY_COUNTERS", 0)

    assert (counters(pickle.loads(pickle.dumps(untidy))) == kept).all()


@pytest.mark.parametrize("version", ["1.31", "1.36"])
def test_compiled_kernels_give_the_same_run(untidy, monkeypatch, version):
    def run(seconds):
        monkeypatch.setattr(kernels, "_SECONDS_BEFORE_COMPILING", seconds)
        uncached = pickle.loads(pickle.dumps(untidy)).with_replicas("w1", 150)
        result = tk.simulate(uncached, untidy.settings.replace(version=version))
        return result.pods.rows(), [plan.options.rows() for plan in result.plans]

    assert run(float("inf")) == run(0)


def test_nothing_is_compiled_when_memory_is_short(monkeypatch):
    monkeypatch.setattr(kernels, "_SECONDS_BEFORE_COMPILING", 0)
    monkeypatch.setattr(kernels, "bytes_left", lambda: 200 * 2**20)

    call = kernels.Kernel(lambda number: number + 1).bind()

    assert not call.is_compiled and call(1) == 2
