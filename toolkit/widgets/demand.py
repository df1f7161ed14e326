"""The demand that the workbench replays, and the replays of a scenario under it."""

from typing import NamedTuple

from toolkit.api.demos import demo_demand
from toolkit.api.over_time import replay
from toolkit.engine import Replay
from toolkit.progress import Progress
from toolkit.sources.files.download import is_url, shown
from toolkit.sources.files.inputs import Content
from toolkit.widgets.scenario import Scenario

DEMO_WEEK = "the demo's week"


class Demand(NamedTuple):
    given: str | Content
    """A path, an address, a shape or an upload. Empty text keeps the pods as they are."""
    until: str

    @staticmethod
    def usual(scenario: Scenario) -> "Demand":
        if scenario.origin.demo == "idle":
            return Demand(DEMO_WEEK, "7d")
        return Demand("daily wave", "1d") if scenario.read.cluster.hpas else Demand("", "6h")

    @property
    def title(self) -> str:
        """Without an address's password."""
        if isinstance(self.given, Content):
            return self.given.name
        return shown(self.given) if is_url(self.given) else self.given

    @property
    def argument(self) -> str | Content | None:
        return str(demo_demand()) if self.given == DEMO_WEEK else self.given or None

    @property
    def python(self) -> str:
        given = "tk.demo_demand()" if self.given == DEMO_WEEK else repr(self.title or None)
        return f"{given}, settings, until={self.until!r}"


def replays_of(scenario: Scenario, demand: Demand, progress: Progress) -> dict[str, Replay]:
    """Under the settings on the screen and, first, under the cluster's own if those differ."""
    is_changed = scenario.settings.given != scenario.read.settings.given
    variants = {"today": scenario.read.settings} | ({"changed": scenario.settings} if is_changed else {})
    return {
        name: replay(
            scenario.snapshot, demand.argument, each, until=demand.until, seed=scenario.seed, progress=progress
        )
        for name, each in variants.items()
    }
