import dataclasses

import numpy as np

import toolkit as tk
from toolkit.engine import build_context, initial_state


def whole(snapshot):
    context = build_context(snapshot).with_running_pods()
    return context.compiled, initial_state(context, context.groups)


def rooms(state):
    return np.array([state.room(profile) for profile in state.compiled.profiles])


def test_a_later_time_compiles_nothing_again():
    snapshot = tk.demo("zones")
    later = dataclasses.replace(snapshot.cluster, now=snapshot.cluster.now + 10)
    assert build_context(dataclasses.replace(snapshot, cluster=later)).compiled is build_context(snapshot).compiled


def test_every_pod_has_a_profile_that_is_compiled_once():
    snapshot = tk.demo("zones")
    assert whole(snapshot)[0] is whole(snapshot)[0]
    assert len(whole(snapshot)[0].profile_of) == snapshot.pods.height


def test_removing_every_pod_frees_all_that_is_allocatable():
    compiled, state = whole(tk.demo("zones"))
    for profile, host in zip(compiled.profile_of, compiled.numbered["host"], strict=True):
        if host is not None:
            state.add_pod(compiled.profiles[profile], host, -1)
    real = slice(0, compiled.real_nodes)
    assert (state.free[:, real] == compiled.allocatable[:, real]).all()
    assert not any(state.counter(number)[real].any() for number in range(len(compiled.constraints.counters)))


def test_revert_undoes_changes_to_pods_and_nodes_and_a_fork_leaves_its_parent_alone():
    compiled, parent = whole(tk.demo("zones"))
    before, state = rooms(parent), parent.fork()
    state.begin()
    for profile in compiled.profiles:
        state.add_pod(profile, 1)
    state.remove_node(1)
    state.remove_node(2)
    assert not rooms(state)[:, 1:3].any()
    assert state.add_node(compiled.copy_row(0)) == 1
    assert (rooms(state) != before).any()
    assert (rooms(parent) == before).all()
    state.revert()
    assert (rooms(state) == before).all()


def test_pods_placed_together_are_counted_as_those_placed_singly():
    compiled, root = whole(tk.demo("zones"))
    rng, numbers = np.random.default_rng(0), np.arange(len(compiled.constraints.counters))
    profiles, nodes = rng.integers(len(compiled.profiles), size=60), rng.integers(root.size, size=60)
    singly, together = root.fork(), root.fork()
    for profile, node in zip(profiles, nodes, strict=True):
        singly.add_pod(compiled.profiles[profile], node)
    together.counter(0)
    together.place_all(profiles, nodes)
    child = together.fork()
    child.remove_node(0)
    singly.remove_node(0)

    assert len(numbers) > 1 and all((child.counter(each) == singly.counter(each)).all() for each in numbers)
