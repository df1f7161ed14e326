import io
import json

import pytest

from tests import builders as b
from tests.actions.stage import pending
from tests.emulators.server import Response
from toolkit.cli import main


@pytest.fixture
def scaleup(stage, monkeypatch, capsys):
    for name, value in stage.emulator.environment().items():
        monkeypatch.setenv(name, value)

    def run(*words, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, words)))
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def execute(stage, scaleup):
    def run(*words, pods=None, **options):
        return scaleup("execute", stage.dump(pods), "--provider", "digitalocean", *words, **options)

    return run


@pytest.mark.parametrize(("typed", "code", "sizes"), [("y\n", 0, (3, 2)), ("n\n", 2, (1, 1)), ("", 2, (1, 1))])
def test_execute_shows_the_preview_and_asks(stage, execute, typed, code, sizes):
    exit_code, _, told = execute(typed=typed)
    assert (exit_code, stage.sizes) == (code, sizes)
    assert told.index("Preview, +3 nodes") < told.index("Order these nodes?")


def test_yes_does_not_ask_and_a_dry_run_never_writes(stage, execute):
    assert (execute("--yes", "--dry-run")[0], stage.writes) == (0, [])
    stage.emulator.auto_finish = True
    code, printed, _ = execute("--yes", "--wait", "-o", "json")
    assert (code, json.loads(printed)["state"], stage.sizes) == (0, "done", (3, 2))


def test_the_exit_code_tells_pending_pods_a_deadline_and_a_failure_apart(stage, execute):
    assert execute("--dry-run", pods=pending("shop", 9, "web"))[0] == 1
    assert execute("--yes", "--wait", "--timeout", 0)[0] == 3
    stage.emulator.inject(Response(422, {"message": "This would exceed your droplet limit"}))
    code, printed, _ = execute("--yes", pods=pending("shop", 4, "web"))
    assert (code, "droplet limit" in printed) == (2, True)


@pytest.mark.parametrize(
    ("words", "typed", "code", "ordered"), [((), "y\ny\n", 0, 2), ((), "y\nn\n", 2, 0), (("--yes",), "", 2, 0)]
)
def test_a_failed_order_brings_the_offer_of_a_new_plan(stage, execute, words, typed, code, ordered):
    stage.emulator.add_pool("spare", labels={"role": "web"})
    stage.emulator.inject(Response(422, {"message": "This would exceed your droplet limit"}))
    exit_code, printed, told = execute(*words, pods=pending("shop", 2, "web"), typed=typed)
    assert (exit_code, sum(write.after - write.before for write in stage.writes)) == (code, ordered)
    assert "what is still needed" in told and "droplet limit" in printed + told


@pytest.mark.parametrize("slip", ["-dry-run", "--dryrun", "--sandbx"])
def test_a_misspelt_safeguard_orders_nothing(stage, execute, slip):
    assert (execute("--yes", slip)[0], stage.writes) == (2, [])


def test_a_maximum_is_raised_only_with_its_own_flag_and_answer(stage, execute):
    more = {"pods": pending("shop", 8, "web")}
    code, _, told = execute("--yes", "--max-size", "web=20", **more)
    assert (code, "--raise-maximum" in told, stage.writes) == (2, True, [])
    assert (execute("--max-size", "web=20", "--raise-maximum", typed="n\n", **more)[0], stage.writes) == (2, [])
    assert execute("--max-size", "web=20", "--raise-maximum", typed="y\ny\n", **more)[0] == 0
    assert (stage.web.size, stage.web.max_size) == (9, 9)


def test_a_rehearsal_of_the_cheapest_mix_touches_nothing(scaleup, tmp_path, journal_path):
    dump, groups = b.write_cluster(tmp_path, b.pods("shop", 6), groups=[b.group("web", price=0.1)])
    code, printed, _ = scaleup("execute", dump, "--node-groups", groups, "--sandbox", "--optimize", "--yes")
    assert (code, printed.startswith("Sandbox: done, +2 nodes"), journal_path.exists()) == (0, True, False)


def test_the_journal_shows_what_is_unsettled_and_reconciles_it(stage, scaleup):
    stage.lose_track()
    code, printed, _ = scaleup("journal")
    assert (code, "1 unsettled" in printed) == (3, True)
    code, printed, _ = scaleup("journal", "--reconcile", "-o", "json")
    assert (code, [entry["state"] for entry in json.loads(printed)["entries"]]) == (0, ["done"])


def test_the_journal_releases_and_cancels_an_earlier_execution(stage, execute, scaleup):
    execution = json.loads(execute("--yes", "--hold", "-o", "json")[1])["id"]
    assert (scaleup("journal", "--release", execution, typed="n\n")[0], stage.web.min_size) == (2, 3)
    assert (scaleup("journal", "--release", execution, typed="y\n")[0], stage.web.min_size) == (0, 0)
    assert (scaleup("journal", "--cancel", execution, "--yes")[0], stage.sizes) == (0, (1, 1))
    code, _, told = scaleup("journal", "--cancel", "nonesuch", "--yes")
    assert (code, execution in told) == (2, True)


def test_a_second_run_watches_the_order_that_is_still_under_way(stage, execute):
    execute("--yes")
    code, _, told = execute("--yes", "--wait", "--timeout", 0)
    assert (code, "has not finished" in told, len(stage.writes)) == (3, True, 2)


def test_nothing_to_order_is_no_success_while_a_write_is_unsettled(stage, execute):
    def deny_reads():
        stage.emulator.inject(Response(401, {"message": "no"}), on="read", times=float("inf"))

    stage.emulator.inject("lost", nth=2, after=deny_reads)
    execute("--yes")
    stage.emulator.clear_faults()
    code, _, told = execute("--yes")
    assert (code, "--reconcile" in told, stage.sizes) == (2, True, (3, 2))


def test_a_hold_leaves_out_the_machines_that_failed(stage, execute, scaleup):
    stage.emulator.stock_out("web", available=0)
    stage.emulator.auto_finish = True
    execution = json.loads(execute("--yes", "--wait", "--timeout", 5, "-o", "json")[1])["id"]
    held = json.loads(scaleup("journal", "--hold", execution, "--yes", "-o", "json")[1])
    assert "batch" in str(held["steps"]) and "web" not in str(held["steps"])
