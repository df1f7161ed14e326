"""Take away: the flags, the ConfigMap, the Python and the report."""

import shlex
from collections.abc import Iterator
from typing import Any

from toolkit.analysis.commands import set_limits
from toolkit.analysis.compare.export import Export, export
from toolkit.analysis.compare.priorities import config_map
from toolkit.analysis.compare.targets import target_of
from toolkit.analysis.explain.fixes.snippets import together
from toolkit.common.text import node_groups
from toolkit.model.autoscaler.setting_values import stages_of
from toolkit.render.comparisons import export_blocks
from toolkit.widgets.flags import groups_to_keep, nodes_flags, settings_to_export
from toolkit.widgets.jobs import Task
from toolkit.widgets.markup import Child, Element, button, code, from_blocks, h, hint, note, section
from toolkit.widgets.part import Part
from toolkit.widgets.report import report
from toolkit.widgets.scenario import Scenario
from toolkit.widgets.script import python
from toolkit.widgets.what_ifs import group_of, pool_of


def _config_map(scenario: Scenario) -> str | None:
    settings, own = scenario.settings, scenario.snapshot.cluster.priorities
    table = own.patterns if own and settings.priorities is None else settings.priorities
    return config_map(table, settings.namespace) if table and "priority" in stages_of(settings.expander) else None


def _codes(scenario: Scenario) -> Iterator[str]:
    """What makes the fixes and the groups' new limits real, where no flag does."""
    if patches := together(step.what_if.code for step in scenario.steps if step.what_if.code):
        yield patches
    # The zones of a pool give the same command.
    yield from dict.fromkeys(_limit_commands(scenario))


def _limit_commands(scenario: Scenario) -> Iterator[str]:
    in_flags = nodes_flags(scenario)
    for group in scenario.snapshot.cluster.groups:
        step = scenario.step(("sizes", *pool_of(scenario.snapshot, group.id)))
        if step and group.id not in in_flags and any(edit.kind != "knowledge" for edit in step.edits):
            before, low, high = group_of(step.before, group.id), *map(step.what_if.value.get, ("min_size", "max_size"))
            yield set_limits(scenario.snapshot.cluster, scenario.settings, before or group, low=low, high=high)


def _about_kept_groups(scenario: Scenario) -> Iterator[Element]:
    if kept := groups_to_keep(scenario):
        yield hint("A node group that --nodes leaves out is not autoscaled, so every autoscaled group is listed.")
    if guessed := [group.name for group in kept if group.max_assumed or group.id_assumed]:
        yield note(
            f"The id or the limits of {node_groups(guessed)} are assumed. Correct them before you use these flags."
        )


class TakeAwayView(Part):
    """What puts the screen into effect, what reproduces it, and a report to pass on."""

    def _build(self) -> list[Any]:
        self._export: Task[Export] = self._task("Working out what the platform takes")
        self._view = self._panel(report=self._report, config_map=self._save_config_map)
        return [self._view]

    def _report(self) -> None:
        answer = self._state.current
        self._state.jobs.start(
            (self, "report"),
            "Writing the report",
            lambda progress: report(answer, progress, self._state.demand),
            lambda page: self._view.download("scale-up-report.html", page),
        )

    def _save_config_map(self) -> None:
        if manifest := _config_map(self._state.scenario):
            self._view.download("priority-expander.yaml", manifest)

    def _draw(self) -> None:
        scenario = self._state.scenario
        about = hint("One HTML file, which opens offline.")
        in_cell = hint("A workbench also has .snapshot, .settings, .plan and .run for the next cell.")
        self._view.show(
            section("Report", h(".row.nowrap", button("Download the report", "report", look="primary"), about)),
            section("Flags", self._flags(scenario)),
            section("Commands and patches", map(code, codes)) if (codes := list(_codes(scenario))) else None,
            self._priorities(scenario),
            self._for_platform(scenario),
            section("Python that reproduces this screen", code(python(scenario, self._state.demand)), in_cell),
        )

    def _flags(self, scenario: Scenario) -> Child:
        if not isinstance(scenario.settings.expander, str):
            return hint("A Python expander has no flag. Choose a built-in one in the controls.")
        flags, target = settings_to_export(scenario).to_flags(), target_of(scenario.snapshot)
        about = f"{target.title} runs the autoscaler and takes no flags. These only show the settings of this screen."
        return (
            code("\n".join(map(shlex.quote, flags))),
            _about_kept_groups(scenario),
            hint(about) if target.managed else None,
        )

    def _priorities(self, scenario: Scenario) -> Element | None:
        if (manifest := _config_map(scenario)) is None:
            return None
        return section("Priority ConfigMap", code(manifest), button("Download the ConfigMap", "config_map"))

    def _for_platform(self, scenario: Scenario) -> Element | None:
        if not scenario.changed_settings or not isinstance(scenario.settings.expander, str):
            return None
        if self._state.current.run:
            snapshot, settings, seed = scenario.snapshot, scenario.settings, scenario.seed
            self._export.want(scenario, lambda p: export(snapshot, settings, runs=scenario.runs, seed=seed, progress=p))
        found = self._export.ready(scenario)
        return section(
            "Putting it into effect", from_blocks(export_blocks(found)) if found else self._meanwhile(self._export)
        )
