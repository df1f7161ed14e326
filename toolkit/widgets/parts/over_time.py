"""Over time: a demand replayed under the cluster's settings and the screen's, and the tuner."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from toolkit.analysis.compare.targets import target_of
from toolkit.analysis.tuning.result import Tuning
from toolkit.api.over_time import tune
from toolkit.engine import Replay
from toolkit.model.autoscaler.settings import FLAGS
from toolkit.render.replays import replay_tables, trade_offs, tuning_figures, tuning_headline
from toolkit.sources.files.inputs import Content
from toolkit.widgets.demand import Demand, replays_of
from toolkit.widgets.fields import choice, text
from toolkit.widgets.jobs import Task
from toolkit.widgets.markup import Child, action, button, folded, from_blocks, h, hint, note, section
from toolkit.widgets.panel import upload
from toolkit.widgets.part import Part, box
from toolkit.widgets.pictures.cost import side_by_side

TUNING_SECONDS = 20
_LENGTHS = ("6h", "1d", "7d", "30d")
_CONTROLS = {
    "scale_down_utilization_threshold": "Utilisation threshold",
    "scale_down_unneeded_time": "Unneeded time",
    "scale_down_delay_after_add": "Delay after add",
    "max_drain_parallelism": "Drains at a time",
}


class OverTimeView(Part):
    """Demand, nodes, waiting pods and cost on one time axis, with the scale-down flags and a search for better ones."""

    def _build(self) -> list[Any]:
        self._replays: Task[dict[str, Replay]] = self._task("Replaying")
        self._tuning: Task[Tuning] = self._task("Tuning")
        self._tuned_for: object = None
        about = "a CSV or Parquet file, a Prometheus URL, or “daily wave”; empty keeps today's pods"
        self._demand = self._field(text, "Demand", self._set_demand, placeholder=about)
        self._until = self._field(choice, "Length", lambda until: self._choose(until=until), options=_LENGTHS)
        self._file = self._panel(upload=self._upload)
        self._file.show(upload("Upload…", "upload", multiple=False))
        self._flags = {name: self._field(text, title, partial(self._set, name)) for name, title in _CONTROLS.items()}
        self._view, self._tuner = self._panel(), self._panel(tune=self._tune, apply=self._apply)
        return [
            box("form.demand", self._demand, self._until, self._file),
            box("form", *self._flags.values()),
            self._view,
            self._tuner,
        ]

    @property
    def _chosen(self) -> Demand:
        return self._state.demand or Demand.usual(self._state.scenario)

    def _choose(self, **changes: Any) -> None:
        self._state.demand = self._chosen._replace(**changes)

    def _set_demand(self, typed: str) -> None:
        self._choose(given=typed.strip().strip("\"'"))

    def _upload(self, files: list[Content]) -> None:
        self._choose(given=files[0])

    def _set(self, name: str, typed: str) -> None:
        settings = self._state.scenario.settings
        flagged = (
            settings.with_flags([f"--{FLAGS[name].flag}={typed.strip()}"])
            if typed.strip()
            else self._state.scenario.snapshot.settings
        )
        self._state.set(**{name: getattr(flagged, name)})

    def _tune(self) -> None:
        scenario, demand = self._state.scenario, self._chosen
        self._tuning.forget()
        self._tuned_for = scenario.snapshot, demand
        options: dict[str, Any] = {"until": demand.until, "time_budget": TUNING_SECONDS, "seed": scenario.seed}
        self._tuning.want(
            object(), lambda p: tune(scenario.snapshot, demand.argument, scenario.settings, progress=p, **options)
        )

    def _apply(self, row: int) -> None:
        if (tuning := self._tuning.value) and self._tuned_for == (self._state.scenario.snapshot, self._chosen):
            self._state.change(replace(self._state.scenario, settings=tuning.candidate(row)), "choosing tuned flags")

    def _draw(self) -> None:
        scenario, demand = self._state.scenario, self._chosen
        self._state.demand, target = demand, target_of(scenario.snapshot)
        self._demand.show(demand.title)
        self._until.show(demand.until)
        for name, field in self._flags.items():
            field.show(
                FLAGS[name].kind.write(getattr(scenario.settings, name))[0], disabled=name not in target.settings
            )
        if self._state.current.run:
            self._replays.want((scenario, demand), lambda progress: replays_of(scenario, demand, progress))
        if (replays := self._replays.value) is None:
            self._view.show(self._meanwhile(self._replays))
        else:
            last = replays[next(reversed(replays))]
            more = folded("By group and by workload", from_blocks(replay_tables(last, notes=False)))
            is_stale = self._replays.ready((scenario, demand)) is None
            self._view.show(h("", side_by_side(replays), more, aria_busy=str(is_stale).lower()))
        if self._tuned_for != (scenario.snapshot, demand):
            self._tuning.forget()
        self._tuner.show(section("Cheaper flags", self._tuned()))

    def _tuned(self) -> Iterator[Child]:
        if self._tuning in self._state.jobs.running:
            yield self._meanwhile(self._tuning)
        elif (tuning := self._tuning.value) is None:
            yield note(self._tuning.problem) if self._tuning.problem else None
            about = hint(f"Tries expanders, thresholds and delays on this demand for {TUNING_SECONDS} s.")
            yield h(".row", button("Tune the flags", "tune", look="primary"), about)
        else:
            chosen = (
                button("Apply", "apply", tuning.candidates["chosen"].arg_max(), look="primary")
                if tuning.flags
                else None
            )
            yield h(".row.top", h("strong.grow", tuning_headline(tuning)), chosen)
            yield trade_offs(tuning, [action("apply", row) for row in range(tuning.candidates.height)])
            yield hint("Each point is one set of flags. Click it to apply them. The dashed lines are the ceilings.")
            yield from_blocks(tuning_figures(tuning))
