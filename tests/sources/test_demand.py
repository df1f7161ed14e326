import io
import json
import shutil
import socket
import subprocess
import time
from datetime import UTC, datetime

import polars as pl
import pytest
import requests

import toolkit as tk

IDLE = tk.demo("idle")
CLEAN = "time,workload,replicas\n0,shop/web,12\n5400,shop/web,1200\n"
ROWS = [(0, "shop/Deployment/web", 12, None, None), (5400, "shop/Deployment/web", 1200, None, None)]


def read(text):
    return tk.read_demand(IDLE, text.encode()).rows()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Demand, last week\n\n Time ;Workload;Replicas\n0;web;12\n;;\n1h30m; deploy/web ;1 200\n",
        'replicas,time,workload\n"1,200",1:30:00,shop/web\n12.0,0s,shop/web\n',
        "time,workload,replicas\n2020-01-01 00:00,shop/web,12\n2020-01-01T02:30:00+01:00,shop/web,1200\n",
        "timestamp,namespace,workload,replicas\n202001010000,shop,web,12\n202001010130,shop,shop/web,1200\n",
        "time,workload,replicas\n0 days 00:00:00,shop/web,12\n0 days 01:30:00,shop/web,1200\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_same_rows(text):
    assert read(text) == ROWS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,namespace,workload,replicas\n0,staging,web,3\n", "no pod or workload 'staging/web'"),
        ("time,workload,replicas\n46083,shop/web,2\n46083.375,shop/web,30\n", "spreadsheet's numbers for dates"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(text, cause):
    with pytest.raises(tk.ToolkitError, match=cause):
        read(text)


def test_a_frame_and_a_parquet_file_give_the_same_rows(tmp_path):
    frame = pl.read_csv(io.StringIO(CLEAN))
    frame.write_parquet(tmp_path / "demand.parquet")

    assert tk.read_demand(IDLE, frame).rows() == tk.read_demand(IDLE, tmp_path / "demand.parquet").rows() == ROWS


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("60,shop/wbe,3", "line 4, workload: There is no pod or workload 'shop/wbe'. Did you mean shop/web"),
        ("noon,shop/web,3", "line 4, time: 'noon' is not a time"),
        ("60,shop/web,-3", "line 4, replicas: -3 is negative"),
        ("60,shop/web,1.5", "line 4, replicas: '1.5' is not a whole number"),
        ("60,shop/web,", "line 4 must have either replicas, or pods and a duration"),
        ("0,shop/web,5", "line 4 gives a workload other replicas"),
        ("400d,shop/web,5", "line 4 is more than 366d"),
    ],
)
def test_a_bad_row_is_named(row, message):
    with pytest.raises(tk.InputError, match=message):
        read(f"{CLEAN}{row}\n")


def test_a_daily_wave_runs_between_each_hpas_limits():
    rows = tk.read_demand(IDLE, "a daily wave between each HPA's minimum and maximum", until="1d")
    ranges = rows.group_by("workload").agg(low=pl.min("replicas"), high=pl.max("replicas"))

    assert set(ranges.drop("workload").rows()) == {(hpa.min_replicas, hpa.max_replicas) for hpa in IDLE.cluster.hpas}


@pytest.fixture
def prometheus(tmp_path):
    """Its address, and the time of its last sample. shop/web has 10 replicas for an hour, and then 40."""
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        pytest.skip("needs prometheus and promtool")
    end = int(time.time()) // 60 * 60 - 4 * 3600
    samples = [
        f'kube_deployment_spec_replicas{{namespace="shop",deployment="{name}"}} {10 if ago >= 60 else 40} '
        f"{end - ago * 60}"
        for name in ("web", "retired")
        for ago in range(120, -1, -1)
    ]
    (tmp_path / "metrics").write_text("\n".join([*samples, "# EOF\n"]))
    (tmp_path / "config").write_text("{}")
    subprocess.run(["promtool", "tsdb", "create-blocks-from", "openmetrics", "metrics", "db"], cwd=tmp_path, check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = ["prometheus", "--config.file=config", "--storage.tsdb.path=db", f"--web.listen-address={address}"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        assert any("ready to receive" in line for line in server.stderr)
        yield f"http://{address}", end
        server.terminate()


def test_a_real_prometheus_and_its_saved_reply_give_the_replica_counts(prometheus):
    url, end = prometheus
    snapshot = tk.load(tk.demo_demand().parent / "idle", now=datetime.fromtimestamp(end, UTC))
    query = {"query": "kube_deployment_spec_replicas", "start": end - 7200, "end": end, "step": 60}
    saved = requests.get(f"{url}/api/v1/query_range", query, timeout=30).content

    for source in (url, saved, json.dumps(json.loads(saved)["data"]["result"]).encode()):
        rows = tk.read_demand(snapshot, source, until="2h").select("time", "replicas").rows()
        assert rows == [(0, 10), (3660, 40), (7200, 40)]
    assert "does not have shop/Deployment/retired" in " ".join(tk.replay(snapshot, url, until="2h").warnings)
    with pytest.raises(tk.InputError, match="HTTP 404") as refused:
        tk.replay(snapshot, url.replace("//", "//me:planted@") + "/elsewhere")
    assert "planted" not in str(refused.value)
