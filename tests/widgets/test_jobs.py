import threading

import pytest

import toolkit as tk
from tests.widgets.screen import PATIENCE_SECONDS, Screen, headline_of
from toolkit.widgets.jobs import Jobs
from toolkit.widgets.scenario import Scenario


@pytest.fixture
def held(monkeypatch):
    """Runs under the expander `price` wait to be let go, deaf to Cancel unless `hears` is set."""

    class Held:
        started, go, ended, hears = threading.Event(), threading.Event(), threading.Event(), False

    gate = Scenario.gate

    def slow(scenario, progress=None):
        if scenario.settings.expander != "price":
            return gate(scenario, progress)
        Held.thread = threading.current_thread()
        Held.started.set()
        assert Held.go.wait(PATIENCE_SECONDS)
        return gate(scenario, progress if Held.hears else None)

    monkeypatch.setattr(Scenario, "gate", slow)
    return Held


def test_a_late_result_never_replaces_a_newer_one(shop, held):
    shop.enter("Expander", "price", wait=False)
    assert held.started.wait(PATIENCE_SECONDS)
    assert shop.texts("next")[0].startswith("Next loop: +")
    newer = shop.enter("Expander", "least-nodes").headline
    held.go.set()
    held.thread.join(PATIENCE_SECONDS)
    assert shop.headline == newer == headline_of(shop.view.run)
    assert shop.view.run.settings.expander == "least-nodes"


def test_cancel_stops_the_work_and_it_can_be_tried_again(shop, held):
    held.hears = True
    shop.enter("Expander", "price", wait=False)
    assert held.started.wait(PATIENCE_SECONDS)
    shop.buttons("Cancel")[0]()
    held.go.set()
    assert shop.wait().headline == "No answer" and "Cancelled." in shop.text
    assert shop.click("Try again").headline.startswith("+")


def test_a_fault_of_ours_reaches_the_banner():
    jobs = Jobs()
    jobs.start("slot", "Dividing", lambda _: 1 / 0, lambda _: None)
    assert jobs.wait(timeout=PATIENCE_SECONDS) and "ZeroDivisionError" in jobs.error
    jobs.guarded(lambda: {}["key"])()
    assert "KeyError" in jobs.error


def test_a_failing_expander_of_the_users_is_an_answer_in_words():
    def broken(options):
        return 7

    screen = Screen(tk.Workbench(tk.demo(), tk.demo().settings.replace(expander=[broken])))
    assert screen.headline == "No answer" and "broken" in screen.texts("verdicts")[0]
    assert screen.enter("Expander", "price").headline.startswith("+")
