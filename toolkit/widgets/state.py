"""What the parts of one workbench share: the scenario, its history and its answer."""

import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from providers.base import Provider
from toolkit.actions.clouds import JournalPath
from toolkit.analysis.compare.comparison import Comparison
from toolkit.analysis.compare.trials import seeds_of
from toolkit.analysis.gate import Gate
from toolkit.analysis.optimum import Optimum
from toolkit.common.arguments import checked
from toolkit.engine import Plan, Run
from toolkit.errors import InputError
from toolkit.model.autoscaler.settings import Settings
from toolkit.progress import Progress
from toolkit.render.plans import plan_headline
from toolkit.snapshot import Snapshot
from toolkit.sources.files.inputs import Content
from toolkit.sources.machines.catalog_file import CatalogRequest
from toolkit.widgets.demand import Demand
from toolkit.widgets.flags import with_typed_flags
from toolkit.widgets.jobs import Jobs
from toolkit.widgets.origin import Origin, Reading
from toolkit.widgets.pictures.headline import plain_sentence
from toolkit.widgets.scenario import Scenario, WhatIf, setting_in_words
from toolkit.widgets.uploads import read_uploads

MOST_UNDOS = 100
_MOST_PODS_TO_WAIT_FOR = 2000
_SENDING_SECONDS = 0.03
"""The kernel's sending thread needs the GIL for each frame of a message, so let it send the next loop first."""


@dataclass(eq=False)
class Answer:
    """Filled in as it is worked out: first the next loop, then the settled run."""

    scenario: Scenario
    cause: str = ""
    """The change that led here."""
    before: Run | None = None
    plan: Plan | None = None
    gate: Gate | None = None
    """The settled run, judged as `scaleup plan` judges it."""
    problem: str = ""
    comparison: Comparison | None = None
    optimum: Optimum | None = None
    """The comparison and the optimum are set once Compare has shown them."""
    removed: Sequence[str] = ()
    """Earlier changes that no longer apply after this one."""

    @property
    def run(self) -> Run | None:
        return self.gate.run if self.gate else None


class State:
    @checked
    def __init__(
        self,
        snapshot: Snapshot | None = None,
        settings: Settings | None = None,
        *,
        provider: Provider | None = None,
        journal: JournalPath = None,
        seed: int = 0,
    ) -> None:
        if snapshot is None and settings is not None:
            raise InputError("Settings need a snapshot to go with.")
        self.provider, self.journal, self.seed = provider, journal, seeds_of(1, seed)[0]
        self.jobs = Jobs()
        self.answer: Answer | None = None
        self.last_run: Run | None = None
        """The answer's run or, while that is worked out, the one before."""
        self.revision = 0
        """Counts the changes. A button names the one it was drawn for, so that a late click does nothing."""
        self.history: list[Answer] = []
        self.demand: Demand | None = None
        """Set once Over time has been shown."""
        self.listeners: list[Callable[[], None]] = []
        self.places: dict[str, Callable[..., None]] = {}
        """How one part leads on to another."""
        if snapshot is not None:
            given = snapshot.settings if settings is None else settings
            first = Scenario(origin=Origin.of(snapshot), read=snapshot, settings=given, seed=seed)
            self._move(Answer(first.with_all_settings(given)))

    @property
    def current(self) -> Answer:
        if self.answer is None:
            raise InputError("No cluster is loaded yet. Choose one under Source, or pass a snapshot.")
        return self.answer

    @property
    def scenario(self) -> Scenario:
        return self.current.scenario

    @property
    def can_reset(self) -> bool:
        return self.answer is not None and (bool(self.scenario.changes()) or self.scenario.seed != self.seed)

    def settled(self) -> Answer:
        """For the next cell: waits for what is under way."""
        self.jobs.wait("source", "answer")
        return self.current

    def plan(self) -> Plan:
        answer = self.settled()
        return answer.plan or answer.scenario.plan()

    def run(self) -> Run:
        answer = self.settled()
        return answer.run or answer.scenario.simulate()

    def summary(self) -> str:
        """The same at every run of a notebook. A large cluster's view must appear before its answer is known."""
        if self.answer is None:
            return "no cluster loaded"
        if (waiting := self.scenario.snapshot.cluster.pods.frame["node"].null_count()) > _MOST_PODS_TO_WAIT_FOR:
            return f"{waiting:,} pods without a node"
        answer = self.settled()
        return plain_sentence(answer.gate) if answer.gate else answer.problem

    def change(self, scenario: Scenario, cause: str, key: Hashable = None) -> None:
        """`key` is that of the what-if that the user changed. Other what-ifs that this removes are reported."""
        with self.jobs.lock:
            missing = () if key is None else self.scenario.steps_missing_from(scenario)
            removed = [step.words for step in missing if step.what_if.key != key]
            if self.answer:
                # Without its results: on a large cluster a hundred runs would fill the memory.
                self.history = [*self.history[1 - MOST_UNDOS :], Answer(self.scenario, self.answer.cause)]
            same_cluster = self.answer is not None and scenario.read is self.scenario.read
            if self.answer and not same_cluster:  # nor are all earlier readings kept
                self.history = [each for each in self.history if each.scenario.read is self.scenario.read]
            self._move(Answer(scenario, cause, self.last_run if same_cluster else None, removed=removed))

    def edit(self, scenario: Scenario, key: Hashable) -> None:
        """Moves to a scenario in which the what-if with this key was added, changed or removed."""
        old, new = self.scenario.step(key), scenario.step(key)
        if step := new or old:
            self.change(scenario, step.words if new else f"removing “{step.words}”", key)

    def set(self, **changes: Any) -> None:
        changed = self.scenario.with_settings(**changes)
        if changed.settings != self.scenario.settings:
            self.change(changed, ", ".join(setting_in_words(changed.settings, name) for name in changes))

    def draw_again(self) -> None:
        self.change(replace(self.scenario, seed=self.scenario.seed + 1), "running again")

    def what_if(self, what_if: WhatIf) -> None:
        self.edit(self.scenario.with_what_if(what_if), what_if.key)

    def set_manifest(self, text: str) -> None:
        self.edit(self.scenario.with_manifest(text), "manifest")

    def drop(self, key: Hashable) -> None:
        self.edit(self.scenario.without(key), key)

    def switch(self, on: object, what_if: WhatIf) -> None:
        if on:
            self.what_if(what_if)
        else:
            self.drop(what_if.key)

    def take_back(self, handle: str | int) -> None:
        """Removes one of `Scenario.changes`."""
        scenario = self.scenario
        if isinstance(handle, str):
            self.change(scenario.without_setting(handle), f"removing “{dict(scenario.changes())[handle]}”")
        else:
            self.drop(scenario.steps[handle].what_if.key)

    def undo(self) -> None:
        if self.history:
            scenario = self.history.pop().scenario
            self._move(Answer(scenario, "the undo", self.last_run if scenario.read is self.scenario.read else None))

    def reset(self) -> None:
        if self.can_reset:
            scenario = self.scenario
            self.change(replace(scenario, steps=(), settings=scenario.read.settings, seed=self.seed), "the reset")

    def open(self, origin: Origin, *, keep_changes: bool = False, then: str | None = None) -> None:
        self.open_with(lambda progress: Reading(origin, origin.read(progress), keep_changes), then)

    def open_with(self, work: Callable[[Progress], Reading], then: str | None = None) -> None:
        """If reading fails, the open cluster stays."""

        def opened(reading: Reading) -> None:
            origin, read, keep_changes, manifest = reading
            fresh = Scenario(origin=origin, read=read, settings=read.settings, seed=self.seed)
            scenario, lost = self.scenario.carried_to(origin, read) if keep_changes else (fresh, [])
            if keep_changes and origin.given is None:
                lost += self.scenario.origin.lost_by_reading_again()
            self.change(scenario.with_manifest(manifest) if manifest else scenario, "")
            self.jobs.complain(" ".join(lost))
            if then:
                self.go(then)

        self.jobs.complain("")
        self.jobs.start("source", "Reading the cluster", work, opened)

    def upload(self, files: list[Content], then: str | None = None) -> None:
        scenario = self.scenario if self.answer else None
        self.open_with(lambda progress: read_uploads(files, scenario, progress), then)

    def use_catalog(self, given: str | Content) -> None:
        old = self.scenario.origin.catalog
        request = CatalogRequest(given, old.discount if old else 0.0)
        self.open(replace(self.scenario.origin, catalog=request), keep_changes=True)

    def set_flags(self, typed: str) -> None:
        self.change(with_typed_flags(self.scenario, typed), "the pasted flags")

    def go(self, place: str, *arguments: Any) -> None:
        if place in self.places:
            self.places[place](*arguments)

    def notify(self) -> None:
        for listener in self.listeners:
            self.jobs.guarded(listener)()

    def _move(self, answer: Answer) -> None:
        if self.answer and answer.scenario.read is not self.scenario.read:
            self.last_run = None
            self.demand = self.demand if answer.scenario.origin.title == self.scenario.origin.title else None
        self.answer, self.jobs.error = answer, ""
        self.revision += 1
        self.work_out()

    def work_out(self) -> None:
        answer = self.current

        def next_loop(progress: Progress) -> Plan:
            plan = answer.scenario.plan(progress)
            plan_headline(plan)  # fills its tables here, so that drawing holds up nothing
            return plan

        def all_loops(progress: Progress) -> Gate:
            time.sleep(_SENDING_SECONDS)
            gate = answer.scenario.gate(progress)
            plain_sentence(gate)
            return gate

        def planned(plan: Plan) -> None:
            answer.plan = plan
            self.notify()
            self.jobs.start("answer", "Simulating until it settles", all_loops, settled, failed)

        def settled(gate: Gate) -> None:
            answer.gate, self.last_run = gate, gate.run
            self.notify()

        def failed(problem: str) -> None:
            answer.problem, self.last_run = problem, None
            self.notify()

        with self.jobs.lock:
            answer.problem = ""
            self.jobs.start("answer", "Planning the next loop", next_loop, planned, failed)
            self.notify()
