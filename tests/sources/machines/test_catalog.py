import os
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import toolkit as tk
from tests import builders as make
from tests.sources.clouds.test_others import GPU_POD, gke, gke_nodes
from toolkit.sources.machines import catalog_file

EKS = tk.demo_demand().parent / "eks"
AWS = """\
InstanceType,AcceleratorName,AcceleratorCount,vCPUs,MemoryGiB,GpuInfo,Arch,Price,SpotPrice,Region,AvailabilityZone
m6i.xlarge,,,4.0,16.0,,x86_64,0.2,0.08,eu-west-1,euw1-az1
m6i.xlarge,,,4.0,16.0,,x86_64,0.2,0.06,eu-west-1,euw1-az2
m6i.xlarge,,,4.0,16.0,,x86_64,0.9,0.9,us-east-1,use1-az1
g5.xlarge,A10G,1.0,4.0,16.0,"{'Gpus': [{'Name': 'A10G', 'Count': 1}]}",x86_64,1.0,,eu-west-1,euw1-az1
x9z.big,Inferentia,1.0,48.0,100.0,,arm64,3.0,,eu-west-1,euw1-az1
"""


def prices(snapshot):
    return dict(snapshot.node_groups.select("name", "price_per_hour").rows())


def test_the_public_columns_price_the_clusters_region_with_a_discount_and_a_source(tmp_path):
    (tmp_path / "vms.csv").write_text(AWS)
    os.utime(tmp_path / "vms.csv", (0, 86400 * 365))
    snapshot = tk.load(EKS, catalog=tmp_path / "vms.csv", discount=0.25)

    assert prices(snapshot) == {"demo-gpu": 0.75, "general": 0.15}
    assert "Prices: vms.csv of 1971-01-01, less 25%." in snapshot._repr_html_()
    assert prices(snapshot.with_node_group("general", spot=True))["general"] == 0.07


def test_a_machine_type_alone_is_a_template_with_the_platforms_reservation():
    snapshot = tk.load(EKS, catalog=AWS.encode()).with_node_group("new", template={"machineType": "x9z.big"})
    group = snapshot.cluster.groups[-1]
    node = group.template.node

    assert (node.capacity["cpu"], node.labels["kubernetes.io/arch"], group.price_per_hour) == (48000, "arm64", 3)
    assert node.allocatable["memory"] < node.capacity["memory"] and "nvidia.com/gpu" not in node.capacity


def test_gcp_prices_gpus_in_rows_of_their_own():
    table = """\
InstanceType,vCPUs,MemoryGiB,AcceleratorName,AcceleratorCount,GpuInfo,Region,AvailabilityZone,Price,SpotPrice
n1-standard-8,8.0,30.0,,,,us-central1,us-central1-a,0.4,0.1
,,,T4,2,,us-central1,us-central1-a,0.7,0.2
,,,T4,1,,us-central1,us-central1-a,0.35,0.1
"""
    snapshot = tk.load(gke_nodes(), GPU_POD, gke(maxNodeCount=1), catalog=table.encode())

    assert prices(snapshot) == {"default-pool": None, "gpu": 0.75}
    assert "has no price for the machines of node group default-pool" in " ".join(snapshot.warnings)


@pytest.mark.parametrize(
    "table", ["machine_type,price\nm6i.xlarge,0.2\n", "\ufeffOur prices\r\nMachine Type;Price\r\nM6I.xlarge ;$0,20\r\n"]
)
def test_a_plain_table_as_people_save_it(table):
    assert prices(tk.load(EKS, catalog=table.encode()))["general"] == 0.2


@pytest.mark.parametrize(
    ("table", "spot"),
    [
        ("Instance Type,Operating System,Price|@,Linux,0.2|@,Windows,0.4|@,RHEL,0.3", None),
        ("machine_type,tenancy,price|@,Shared,0.2|@,Dedicated,0.4", None),
        ("machine_type,capacity_type,price|@,ON_DEMAND,0.2|@,spot,0.07|@,reserved,0.1", 0.07),
        ("machine_type,spot,price|@,0,0.2|@,1,0.07", 0.07),
        ("machine_type,is_spot,price|@,False,0.2|@,True,0.07", 0.07),
        ("machine_type,location,region_code,price|@,Ireland,eu-west-1,0.2|@,Brazil,sa-east-1,0.3", None),
        ("machine_type,region,price|@,,0.9|@,eu-west-1,0.2", None),
        ("machine_type,zone,price|@,eu-west-1a,0.1|@,eu-west-1b,0.3|@,us-east-1a,0.9", None),
        ("machine_type,price,unit|@,146,month", None),
        ("machine_type,Monthly cost,spot_price|@,$146,73 USD/month", 0.1),
        ("machine_type,price per month,Price (USD/hr)|@,150,0.2", None),
        ("Instance name,On-Demand hourly rate,vCPU,Memory|@,$0.2,4,16 GiB", None),
        ("Name,API Name,vCPUs,On Demand,Linux Spot Minimum cost|Large,@,4 vCPUs,$0.20 hourly,$0.07 hourly", 0.07),
        ("armSkuName,armRegionName,retailPrice,unitOfMeasure|@,eu-west-1,0.2,1 Hour", None),
        ("name,type,Hourly Price,spot_price|@,general,0.2,N/A|other,general,-,unavailable", None),
    ],
)
def test_common_price_lists_give_the_hourly_linux_price(table, spot):
    catalog = tk.load(EKS, catalog=table.replace("|", "\n").replace("@", "m6i.xlarge").encode()).cluster.catalog

    assert (catalog.get("m6i.xlarge").price_per_hour, catalog.get("m6i.xlarge").spot_price_per_hour) == (0.2, spot)


@pytest.mark.parametrize(
    ("header", "cell"),
    [("memory", "16384"), ("memory", "16 GB"), ("memory", "16Gi"), ("Memory (GB)", "16"), ("RAM MiB", '"16,384"')],
)
def test_memory_in_any_usual_unit(header, cell):
    catalog = tk.load(EKS, catalog=f"machine_type,cpu,{header}\nx,4,{cell}".encode()).cluster.catalog

    assert catalog.get("x").memory_bytes == 16 * 2**30


def test_rows_and_columns_that_are_not_read_are_named():
    snapshot = tk.load(EKS, catalog=b"```csv\nmachine_type,cpu,tariff\nx,4,1\nTotal,4,1\n```")
    warnings = " ".join(snapshot.warnings)

    assert "line 4 (Total) and line 5 (```)" in warnings and "not read: tariff" in warnings
    assert snapshot.cluster.catalog.get("total") is None


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("machine_type,price\nm6i.xlarge,cheap", {}, "line 2, price: 'cheap' is not a number"),
        ("machine_type,colour\nm6i.xlarge,red", {}, "has the columns machine_type and price"),
        ("machine_type,price,region\nm6i.xlarge,1,us-east-1", {}, "no prices for the cluster's region, eu-west-1"),
        ("machine_type,price\nm6i.xlarge,¥30", {}, "'¥30' is not a number"),
        ("machine_type,tariff\nm6i.xlarge,1", {}, "These columns were not read: tariff"),
        (
            "machine_type,deal,price\nm6i.xlarge,a,1\nM6i.xlarge,b,2",
            {},
            "lines 2 and 3, which differ in the column deal",
        ),
        ("machine_type,price\nm6i.xlarge,1\nm6i.xlarge,2", {}, "m6i.xlarge has several prices"),
        ("machine_type,price,unit\nm6i.xlarge,1,fortnight", {}, "line 2, unit: 'fortnight' is not a time"),
        ("machine_type,os,price\nm6i.xlarge,Windows,1", {}, "by its column os, no row is for a shared Linux"),
        ("machine_type,cpu,memory\na,4,16\nb,4,16384", {}, "line 3, memory: that is too much to be GiB"),
        ("machine_type,price (€)\nm6i.xlarge,1", {"node_groups": {"currency": "USD"}}, "its prices are in EUR"),
        ("machine_type,price\nm6i.xlarge,1", {"discount": 20}, "such as 0.2 for 20%"),
        ("machine_type,price\nm6i.xlarge,€1", {"node_groups": {"currency": "USD"}}, "its prices are in EUR"),
    ],
)
def test_a_bad_catalogue_is_refused_with_its_cause(table, options, message):
    with pytest.raises(tk.InputError, match=message):
        tk.load(EKS, catalog=table.encode(), **options)


def test_the_public_catalogue_is_fetched_only_when_asked_for_and_then_cached(tmp_path, monkeypatch):
    (tmp_path / "aws.csv").write_text(AWS)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(catalog_file, "PUBLIC_URL", f"http://127.0.0.1:{server.server_port}/{{}}.csv")
        assert tk.load(EKS).bill is None and not (tmp_path / "cache").exists()
        fetched = tk.load(EKS, catalog="public")
        (tmp_path / "aws.csv").unlink()
        cached = tk.load(EKS, catalog="public")
        os.utime(next((tmp_path / "cache").rglob("*.csv")), (0, 1))
        stale = tk.load(EKS, catalog="public")
        server.shutdown()

    assert prices(fetched) == prices(cached) == prices(stale) == {"demo-gpu": 1, "general": 0.2}
    assert "HTTP 404. An older copy of the catalogue is used." in " ".join(stale.warnings)


def test_the_bill_is_the_whole_clusters_before_and_after():
    objects = [make.node("a", "main"), make.node("b", "cheap"), make.node("c", "other")]
    objects += [make.pod("half", on="a", cpu="2", memory="8Gi"), make.pod("full", on="b", cpu="4", memory="16Gi")]
    wanted = make.pod("new", cpu="4", memory="16Gi", nodeSelector={make.POOL: "main"})
    groups = [make.group("main", price=1), make.group("cheap", price=0.5, options={"spot": True})]
    run = tk.simulate(make.cluster(objects, wanted, groups=groups, currency="USD"))
    before, after = run.bill_before, run.bill_after

    assert (before.per_month, before.spot_per_month, before.unpriced_nodes) == (1095, 365, 1)
    assert (before.unrequested_share, after.unrequested_share) == (0.3333, 0.2)
    assert (after.per_hour, after.on_demand_per_month, run.to_dict()["billAfter"]["perMonth"]) == (2.5, 1460, 1825)
    assert "$1,825" in str(run)


def test_optimize_uses_offered_types_without_a_second_switch():
    snapshot = make.cluster(make.pods("web", 8), groups=[make.group("main", price=1)])
    offered = snapshot.with_machine_types({"bargain": {"cpu": 16, "memory": "64Gi", "price_per_hour": 0.3}})

    assert list(tk.optimize(offered).create.values()) == ["bargain"]
