"""A running node is priced by its own machine type and spot label."""

import pytest

import toolkit as tk
from tests import builders as make
from tests.sources.clouds.test_aws import asg

PRICES = b"machine_type,price,spot_price\nm5.xlarge,0.2,0.05\nm5.4xlarge,0.8,0.25\n"
CAPACITY = "eks.amazonaws.com/capacityType"


def node(number, machine="m5.xlarge", **labels):
    made = make.node(f"n{number}", "work", labels={"node.kubernetes.io/instance-type": machine, **labels})
    made["spec"]["providerID"] = f"aws:///a/i-{number}"
    return made


def load(nodes, *more, mix=None, low=0, **options):
    policy = {"InstancesDistribution": mix or {}}
    group = asg(
        "work", "m5.xlarge", instances=[f"i-{n}" for n in range(len(nodes))], high=10, policy=policy, MinSize=low
    )
    given = {"catalog": PRICES, "now": make.NOW} | options
    return tk.load(*nodes, *more, make.NO_BUDGETS, {"AutoScalingGroups": [group]}, **given)


def two_types(**options):
    pods = [make.pod(f"web-{n}", on=f"n{n}", cpu="3", owner="web") for n in range(3)]
    return load([node(0), node(1), node(2), node(3, "m5.4xlarge")], *pods, **options)


def test_the_bill_scale_down_and_replay_agree_on_each_nodes_price():
    snapshot = two_types()
    down, replay = tk.scale_down(snapshot), tk.replay(snapshot, until="1h")
    hours = replay.events.filter(event="removed")["seconds"].item() / 3600

    assert (snapshot.bill.per_hour, down.bill_after.per_hour) == (1.4, 0.6)
    assert down.nodes.sort("name")["cost_per_month"].to_list() == [146, 146, 146, 584]
    assert replay.cost == pytest.approx(0.6 + 0.8 * hours)
    assert replay.cost_over_time["cost_per_hour"].unique(maintain_order=True).to_list() == [1.4, 0.6]


def test_a_fix_saves_the_price_of_the_nodes_that_it_frees():
    down = tk.scale_down(two_types(low=4))

    assert (down.idle_cost_per_month, down.causes[0].cost_per_month, down.causes[0].saving_per_month) == (584,) * 3


def test_new_nodes_are_of_the_groups_type_and_running_ones_of_their_own():
    run = tk.simulate(load([node(0, "m5.4xlarge")], *make.pods("web", 2, cpu="3")))

    assert (run.bill_before.per_hour, run.bill_after.per_hour) == (0.8, 1.0)


def test_a_price_typed_for_the_group_wins_and_one_typed_for_a_type_holds_for_that_type():
    assert two_types().with_node_group("work", price_per_hour=1).bill.per_hour == 4
    assert two_types(catalog=None).with_prices({"m5.xlarge": 1, "m5.4xlarge": 4}).bill.per_hour == 7


def test_a_type_that_the_catalogue_lacks_has_no_price():
    bill = load([node(0), node(1, "c5.xlarge")]).bill

    assert (bill.per_hour, bill.unpriced_nodes) == (0.2, 1)


@pytest.mark.parametrize(
    ("base", "percent", "on_demand", "next_price"),
    [(4, 0, 4, 0.05), (6, 0, 4, 0.2), (0, 50, 2, 0.125), (1, 50, 3, 0.125), (0, 0, 0, 0.05), (2, 100, 4, 0.2)],
)
def test_unlabelled_nodes_follow_the_groups_distribution(base, percent, on_demand, next_price):
    mix = {"OnDemandBaseCapacity": base, "OnDemandPercentageAboveBaseCapacity": percent}
    snapshot = load([node(n) for n in range(4)], mix=mix)
    bill = snapshot.bill

    assert (bill.on_demand_per_month, bill.spot_per_month) == (146 * on_demand, 36.5 * (4 - on_demand))
    assert snapshot.cluster.groups[0].price_per_hour == next_price


@pytest.mark.parametrize("other", [{}, {CAPACITY: "ON_DEMAND"}])
def test_a_nodes_own_spot_label_wins(other):
    nodes = [node(0, **{CAPACITY: "SPOT"}), node(1, **{CAPACITY: "SPOT"}), node(2, **other)]
    bill = load(nodes, mix={"OnDemandPercentageAboveBaseCapacity": 0}).bill

    assert (bill.spot_per_month, bill.on_demand_per_month) == (73, 146)


def test_a_typed_price_for_a_group_with_both_kinds_of_node_holds_for_its_own_kind():
    snapshot = load([node(n) for n in range(4)], mix={"OnDemandPercentageAboveBaseCapacity": 50})
    typed = [snapshot.with_prices({"m5.xlarge": 0.1}, spot=spot) for spot in (False, True)]

    assert [each.cluster.groups[0].price_per_hour for each in typed] == [0.075, 0.15]


@pytest.mark.parametrize("seed", range(6))
def test_a_new_node_has_the_price_of_the_node_whose_size_it_has(seed):
    def sized(number, machine, cpu):
        labels = {"node.kubernetes.io/instance-type": machine, "eks.amazonaws.com/nodegroup": "work"}
        return make.node(f"n{number}", "work", cpu=cpu, labels=labels)

    nodes = [sized(0, "m5.xlarge", 4), sized(1, "m5.xlarge", 4), sized(2, "m5.4xlarge", 16)]
    snapshot = tk.load(*nodes, *make.pods("web", 56), catalog=PRICES, now=make.NOW)

    assert tk.simulate(snapshot, seed=seed).cost_per_hour == pytest.approx(32 * 0.05)
    assert snapshot.node_groups["machine_type", "price_per_hour"].rows() == [("m5.xlarge", 0.2)]
