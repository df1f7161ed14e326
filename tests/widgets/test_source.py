import pytest

import toolkit as tk
from tests import builders as b
from tests.widgets.screen import Screen

PATH = "Or a file or folder where Jupyter runs"


@pytest.fixture
def screen():
    return Screen(tk.Workbench())


def write(folder, pods):
    return b.write_cluster(folder, b.node("n", "a"), b.pods("web", pods, cpu="4"), groups=[b.group("a", price=1)])


def test_a_demo_opens_on_its_plan(screen):
    assert screen.click("Demo: gpu").view.snapshot is tk.demo("gpu")
    assert "Where it settles" in screen.text


def test_files_are_uploaded_together_or_one_after_the_other(screen, tmp_path):
    dump, groups = write(tmp_path, 3)
    both = screen.upload("upload", dump, groups).headline
    assert both == "+2 nodes in a, 3 of 3 pending pods get a node, +2.00/h"
    alone = Screen(tk.Workbench()).upload("upload", dump)
    assert alone.headline != both
    assert alone.enter("Nodes", "9").tab("Source").upload("upload", groups).headline == both
    assert alone.tab("Source").upload("upload", dump).headline == both and alone.chips == ["--max-nodes-total=9"]


def test_a_bad_file_leaves_the_cluster_that_was_there(shop, tmp_path):
    (broken := tmp_path / "cut.json").write_text('{"kind": "List", "items": [{"kind": "No')
    assert "cut.json" in shop.tab("Source").upload("upload", broken).error
    assert "nowhere" in shop.enter(PATH, str(tmp_path / "nowhere")).error
    assert shop.view.snapshot is tk.demo() and not shop.click("Dismiss").error


def test_a_path_in_nobodys_home_is_not_found(shop):
    assert "Cannot read ~nobody-here/dump.json" in shop.tab("Source").enter(PATH, "~nobody-here/dump.json").error


def test_a_picture_is_refused_with_what_to_upload(screen, tmp_path):
    (picture := tmp_path / "shot.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    assert "Upload the JSON or YAML that kubectl wrote" in screen.upload("upload", picture).error


def test_refresh_reads_the_path_again_and_keeps_the_changes(screen, tmp_path):
    write(tmp_path, 3)
    screen.enter(PATH, f' "{tmp_path}" ').enter("Maximum", "4").enter("Expander", "price")
    write(tmp_path, 9)
    assert screen.tab("Source").click("Refresh").headline.startswith("+3 nodes in a, 4 of 9")
    assert screen.view.settings.expander == "price"


def test_a_change_that_no_longer_applies_is_reported(screen, tmp_path):
    write(tmp_path, 3)
    screen.enter(PATH, str(tmp_path)).enter("Replicas", "5")
    write(tmp_path, 0)
    assert "Dropped the change" in screen.tab("Source").click("Refresh").error


def test_pasted_flags_replace_the_assumed_ones(shop):
    label = "The autoscaler's flags, if you know them"
    assert "expandr" in shop.tab("Source").enter(label, "--expandr=price").error
    shop.enter(label, "- --expander=least-waste\n- --max-nodes-total=20")
    assert (shop.field("Expander").value, shop.field("Nodes").value) == ("least-waste", "20")
    assert not shop.view.settings.assumed and "does not show its autoscaler's flags" not in shop.text


def test_the_node_group_file_to_fill_in_loads_again(shop, downloads, tmp_path):
    before = shop.headline
    shop.tab("Source").click("Download one")
    (file := tmp_path / "node-groups.yaml").write_text(
        downloads["node-groups.yaml"].replace("maxSize: 4", "maxSize: 6")
    )
    assert "69 of 73" in before and "71 of 73" in shop.upload("groups", file).headline


def test_the_groups_are_read_from_the_cloud_on_request(screen, stage, monkeypatch):
    screen.upload("upload", stage.dump()).tab("Source")
    assert "? maximum" in screen.text
    assert "no credentials" in screen.click("Read the groups from digitalocean").error
    for name, value in stage.emulator.environment().items():
        monkeypatch.setenv(name, value)
    assert "? maximum" not in screen.click("Read the groups from").text
    assert screen.view.snapshot.node_groups["max_size"].to_list() == [6, 6] and not stage.writes


def test_a_price_table_is_uploaded_like_any_other_file(screen, tmp_path):
    node = b.node("n", "a", labels={"node.kubernetes.io/instance-type": "big", "hcloud/node-group": "a"})
    dump, _ = b.write_cluster(tmp_path, node)
    (prices := tmp_path / "p.csv").write_text("machine_type,price\nbig,0.5\n")
    (demand := tmp_path / "d.csv").write_text("time,workload,replicas\n0,web,2\n")

    assert "Open a cluster first" in screen.upload("upload", prices).error
    assert screen.upload("upload", dump, prices).view.snapshot.node_groups["price_per_hour"].to_list() == [0.5]
    assert "Over time" in screen.tab("Source").upload("upload", demand).error and "kubectl" not in screen.error
