"""What an empty group really boots, whether it can boot at all, and advice in the platform's terms."""

import base64
import json

import pytest

import toolkit as tk
from tests import builders as make
from tests.sources.clouds.test_aws import MANAGED, NODEGROUP, TAG, asg, dump, load, words
from tests.sources.clouds.test_others import AKS, AKS_NODE, POOLS, gke_nodes, gke_pool
from toolkit.sources.clouds.user_data import read_user_data

TEAM = {"nodeSelector": {"team": "x"}}
TAINT = {"key": "t", "value": "u", "effect": "NoSchedule"}
AKS_TAG = "k8s.io_cluster-autoscaler_node-template"


def node_config(**config):
    return json.dumps(
        {"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": {"kubelet": {"config": config}}}
    )


def multipart(part):
    start = 'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="B"\n\n--B\n\n#!/bin/sh\necho a: b: c\n'
    return f"{start}--B\nContent-Type: application/node.eks.aws\n\n---\n{part}\n--B--\n"


def booting(script, pod, **more):
    data = {"UserData": base64.b64encode(script.encode()).decode()}
    versions = [{"LaunchTemplateName": "db", "DefaultVersion": True, "LaunchTemplateData": data}]
    group = asg("db", "m5.xlarge", LaunchTemplate={"LaunchTemplateName": "db"}, **more)
    return load(pod, group, more=[{"LaunchTemplateVersions": versions}])


def managed(pod, tags=None, **described):
    group = asg("eks-gpu", "g5.xlarge", tags=MANAGED | (tags or {}))
    return load(pod, group, more=[{"nodegroup": NODEGROUP | described}])


def on_gke(pod, status="RUNNING", **config):
    pool = gke_pool("p", {"a": "0"}, {"enabled": True, "maxNodeCount": 2}, machineType="n2-standard-8", **config)
    fixed = gke_pool("default-pool", {"a": "c1bb5d61"}, {}, machineType="e2-standard-4")
    description = {"name": "prod", "location": "us-central1", "nodePools": [fixed, pool | {"status": status}]}
    return tk.load(gke_nodes(), make.pod("job", **{"cpu": "5"} | pod), description)


def on_aks(pod, **pool):
    empty = {"name": "p", "vmSize": "Standard_D8s_v5", "count": 0, "enableAutoScaling": True, "maxCount": 2}
    return tk.load(
        AKS_NODE, make.pod("job", **{"cpu": "5"} | pod), AKS | {"agentPoolProfiles": [POOLS[0], empty | pool]}
    )


def verdict(snapshot):
    return tk.simulate(snapshot).verdict


def test_a_tag_gives_a_real_node_no_label():
    snapshot = managed(TEAM, {f"{TAG}/label/team": "x"})
    why = tk.explain(snapshot, "job")

    assert why.verdict == "pending" and "only a node-template tag claims" in words(why)
    assert "--nodegroup-name gpu --labels" in why.fixes[0].code
    assert "label-only-in-template" in tk.lint(snapshot)["check"]


def test_a_tag_may_announce_a_label_that_an_agent_sets():
    label = "nvidia.com/gpu.present"

    assert verdict(managed({"nodeSelector": {label: "true"}}, {f"{TAG}/label/{label}": "true"})) == "all placed"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("/etc/eks/bootstrap.sh prod", "pending"),
        ("/etc/eks/bootstrap.sh prod --kubelet-extra-args '--node-labels=team=x'", "all placed"),
        ('/etc/eks/bootstrap.sh prod --kubelet-extra-args "$ARGS"', "all placed"),
        ("/opt/join-the-cluster", "all placed"),
    ],
)
def test_a_tags_label_is_believed_unless_the_user_data_shows_all_labels(script, expected):
    assert verdict(booting(script, TEAM, tags={f"{TAG}/label/team": "x"})) == expected


@pytest.mark.parametrize("wrapped", [str, multipart, "#!/bin/sh\ncat > config <<'EOF'\n{}\nEOF\nnodeadm init".format])
def test_a_node_configs_taints_are_the_real_nodes(wrapped):
    kubelet = read_user_data(base64.b64encode(wrapped(node_config(registerWithTaints=[TAINT])).encode()).decode())

    assert (list(map(str, kubelet.taints)), kubelet.unread) == (["t=u:NoSchedule"], ())


@pytest.mark.parametrize(
    "script",
    [
        "bootstrap.sh c --kubelet-extra-args '--kube-reserved cpu=600m,memory=2Gi --system-reserved=cpu=400m'",
        multipart(node_config(kubeReserved={"cpu": "600m"}, systemReserved={"cpu": "400m"})),
        '[settings.kubernetes.kube-reserved]\ncpu = "600m"\n[settings.kubernetes.system-reserved]\ncpu = "400m"',
    ],
)
def test_user_datas_reservation_replaces_the_platforms(script):
    snapshot = booting(script, {"cpu": "3500m"})

    assert (snapshot.cluster.groups[0].template.real.allocatable["cpu"], verdict(snapshot)) == (3000, "pending")


def test_an_eviction_threshold_and_eksctls_kubelet_settings_count_too():
    usual, strict = (booting(script, {}) for script in ("", "--eviction-hard=memory.available<1124Mi"))
    group = {"name": "db", "instanceType": "m5.xlarge", "kubeletExtraConfig": {"kubeReserved": {"cpu": 1}}}
    config = {"apiVersion": "eksctl.io/v1alpha5", "kind": "ClusterConfig", "metadata": {"name": "prod"}}
    real = [
        each.cluster.groups[0].template.real
        for each in (usual, strict, tk.load(dump(), config | {"nodeGroups": [group]}))
    ]

    assert real[0].allocatable["memory"] - real[1].allocatable["memory"] == pytest.approx(2**30, rel=0.05)
    assert real[2].allocatable["cpu"] == 3000


@pytest.mark.parametrize(
    ("script", "what"),
    [("--register-with-taints=$TAINTS", "taints"), ("jq '.kubeReserved.cpu=\"1\"' config.json", "reservation")],
)
def test_user_data_that_we_cannot_read_is_a_warning(script, what):
    assert f"sets the kubelet's {what} in a way" in " ".join(booting(script, {}).warnings)


def test_a_pool_that_the_cloud_reports_as_faulty_is_in_doubt():
    def degraded(code):
        return managed({"cpu": "3"}, status="DEGRADED", health={"issues": [{"code": code}]})

    for snapshot in (
        degraded("Ec2LaunchTemplateNotFound"),
        on_gke({}, "ERROR"),
        on_aks({}, provisioningState="Failed"),
    ):
        assert tk.simulate(snapshot).pods["doubt_reason"].to_list() == ["cloud fault"]
        assert "cloud-fault" in tk.lint(snapshot)["check"]
    assert verdict(degraded("Ec2LaunchTemplateVersionMismatch")) == "all placed"


def test_a_paused_pool_starts_no_node_and_the_fix_resumes_it():
    suspended = load({"cpu": "3"}, asg("db", "m5.xlarge", SuspendedProcesses=[{"ProcessName": "Launch"}]))
    stopped = on_aks({}, powerState={"code": "Stopped"})

    for snapshot, command in ((suspended, "aws autoscaling resume-processes"), (stopped, "az aks nodepool start")):
        why = tk.explain(snapshot, "job")
        assert why.verdict == "pending" and why.fixes[0].code.startswith(command)
        assert "stock" not in words(why) + words(snapshot) and "group-paused" in tk.lint(snapshot)["check"]


def test_aks_reads_its_node_template_tags():
    tags = {
        f"{AKS_TAG}_resources_example.com_dongle": "2",
        f"{AKS_TAG}_autoscaling-options_scaledownunneededtime": "2m",
    }
    snapshot = on_aks({"requests": {"example.com/dongle": "1"}}, tags=tags)

    assert (verdict(snapshot), snapshot.cluster.groups[0].options.scale_down_unneeded_time) == ("all placed", 120)
    assert verdict(on_aks({}, tags={f"{AKS_TAG}_taint_t": "u:NoSchedule"})) == "pending"
    assert verdict(on_aks(TEAM, tags={f"{AKS_TAG}_label_team": "x"})) == "pending"


@pytest.mark.parametrize(
    ("label", "config"),
    [
        ("iam.gke.io/gke-metadata-server-enabled", {"workloadMetadataConfig": {"mode": "GKE_METADATA"}}),
        ("cloud.google.com/gke-ephemeral-storage-local-ssd", {"ephemeralStorageLocalSsdConfig": {"localSsdCount": 1}}),
        ("cloud.google.com/gke-local-nvme-ssd", {"localNvmeSsdBlockConfig": {"localSsdCount": 1}}),
        ("cloud.google.com/gke-spot", {"spot": True}),
    ],
)
def test_gke_sets_a_features_label_and_no_fix_does(label, config):
    pod = {"nodeSelector": {label: "true"}}
    without = tk.explain(on_gke(pod), "job")

    assert (verdict(on_gke(pod, **config)), without.verdict) == ("all placed", "pending")
    assert not any("--node-labels" in fix.code for fix in without.fixes)


def test_no_fix_claims_a_device_that_the_pool_lacks():
    why = tk.explain(on_gke({"nodeSelector": {"accelerator": "t4"}}), "job")

    assert not any("--node-labels" in fix.code for fix in why.fixes)


@pytest.mark.parametrize(
    ("key", "value", "cpu", "expected"),
    [
        ("os-sku", "AzureLinux", "5", "cannot tell"),
        ("cluster", "MC_rg_prod", "5", "cannot tell"),
        ("os-sku", "Ubuntu", "5", "pending"),
        ("os-sku", "AzureLinux", "50", "pending"),
        ("scalesetpriority", "spot", "5", "pending"),
    ],
)
def test_a_platform_label_is_in_doubt_only_where_it_decides(key, value, cpu, expected):
    pod = {"cpu": cpu, "nodeSelector": {f"kubernetes.azure.com/{key}": value}}

    assert verdict(on_aks(pod, osSku="AzureLinux")) == expected


@pytest.mark.parametrize(("wanted", "expected"), [("1Gi", "cannot tell"), ("3Gi", "pending")])
def test_gkes_huge_pages(wanted, expected):
    config = {"linuxNodeConfig": {"hugepages": {"hugepageSize2m": 1024}}}
    snapshot = on_gke({"requests": {"hugepages-2Mi": wanted}}, **config)
    plain, huge = (each.cluster.groups[-1].template.node.allocatable["memory"] for each in (on_gke({}), snapshot))

    assert (verdict(snapshot), plain - huge) == (expected, 2 * 2**30)


def test_a_new_pool_is_the_platforms_command():
    larger, tolerant = {"cpu": "12"}, {"tolerations": [{"operator": "Exists"}]}
    expected = {
        'az aks nodepool add --resource-group rg --cluster-name prod --name plarger --node-vm-size "$MACHINE_TYPE"': (
            on_aks(larger | TEAM, nodeLabels={"team": "x"})
        ),
        "--node-locations us-central1-b --node-labels team=x --node-taints t=u:NoSchedule --spot": on_gke(
            tolerant | {"nodeSelector": {make.ZONE: "us-central1-b"}}, labels={"team": "x"}, taints=[TAINT], spot=True
        ),
        "--nodegroup-name gpu-eu-west-1b --instance-types g5.xlarge": managed(
            {"cpu": "3", "nodeSelector": {make.ZONE: "eu-west-1b"}}
        ),
    }

    for part, snapshot in expected.items():
        codes = [fix.code for fix in tk.explain(snapshot, "job").fixes if fix.changes[0].kind == "new group"]
        assert part in codes[0]


def gke_total_minimum(minimum, *pods):
    labels = {"cloud.google.com/gke-nodepool": "p"}
    nodes = [make.node(f"{z}{n}", "p", zone=f"us-central1-{z}", labels=labels) for z in "ab" for n in range(2)]
    scaling = {"enabled": True, "totalMinNodeCount": minimum, "totalMaxNodeCount": 9}
    description = {
        "name": "prod",
        "nodePools": [gke_pool("p", {"a": "0", "b": "1"}, scaling, machineType="e2-standard-4")],
    }
    return tk.scale_down(tk.load(*nodes, *pods, make.NO_BUDGETS, description, now=make.NOW))


@pytest.mark.parametrize(("minimum", "going"), [(1, 2), (2, 2), (3, 1), (4, 0)])
def test_a_total_minimum_holds_for_the_whole_pool(minimum, going):
    down = gke_total_minimum(minimum, *(make.pod(f"web-{n}", on=f"b{n}", cpu="3", owner="web") for n in range(2)))

    assert (down.going.height, down.nodes["doubt"].count()) == (going, 0)


def test_a_node_that_only_its_zones_share_of_the_minimum_keeps_is_in_doubt():
    web = [make.pod(f"web-{n}", on=f"a{n}", cpu="500m", owner="web") for n in range(2)]
    down = gke_total_minimum(2, *web, make.pod("bare", on="b0", cpu="100m"))

    assert down.verdict == "cannot tell" and "one minimum for all its zones" in words(down)


def test_a_fix_for_a_pools_limits_holds_in_each_zone_as_its_command_does():
    labels, scaling = {"cloud.google.com/gke-nodepool": "p"}, {"enabled": True, "minNodeCount": 2, "maxNodeCount": 2}
    nodes = [make.node(f"{z}{n}", "p", zone=f"us-central1-{z}", labels=labels) for z in "ab" for n in range(2)]
    pool = gke_pool("p", {"a": "0", "b": "1"}, scaling, machineType="e2-standard-4")

    def load(*pods):
        return tk.load(*nodes, *pods, make.NO_BUDGETS, {"name": "prod", "nodePools": [pool]}, now=make.NOW)

    (cause,) = tk.scale_down(load()).causes
    fix = tk.explain(load(*make.pods("web", 10, cpu="3")), "web").fixes[0]

    assert sum(cause.fix.add.values()) == -4 and "--min-nodes 0" in cause.fix.code
    assert sorted(fix.add.values()) == [3, 3] and "--max-nodes 5" in fix.code


def test_a_system_pool_keeps_two_nodes():
    nodes = [make.node(f"n{n}", "p", labels={"kubernetes.azure.com/agentpool": "system"}) for n in range(3)]
    pool = POOLS[0] | {"mode": "System", "enableAutoScaling": True, "count": 3, "minCount": 3, "maxCount": 5}
    down = tk.scale_down(tk.load(*nodes, make.NO_BUDGETS, AKS | {"agentPoolProfiles": [pool]}, now=make.NOW))

    assert "--min-count 2 " in down.causes[0].fix.code
