"""A cluster as it was read, with the user's changes on top. Each change gives a new scenario."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from toolkit.analysis.compare.comparison import Comparison
from toolkit.analysis.explain import Fix
from toolkit.analysis.gate import Gate, gate
from toolkit.api.over_time import compare
from toolkit.engine import Plan, Run, plan, simulate
from toolkit.errors import InputError, ToolkitError
from toolkit.model.autoscaler.flags import split_nodes_flag
from toolkit.model.autoscaler.setting_values import stage_name, stages_of
from toolkit.model.autoscaler.settings import FLAGS, Settings
from toolkit.model.cluster import Cluster
from toolkit.model.edits import Edit
from toolkit.model.names import matching_groups
from toolkit.progress import Progress
from toolkit.snapshot import Snapshot
from toolkit.sources.collector import ADDS_NO_PODS
from toolkit.sources.warnings import cluster_warnings
from toolkit.widgets.manifest_edits import is_about, redefined
from toolkit.widgets.origin import Origin
from toolkit.widgets.what_ifs import WhatIf as WhatIf
from toolkit.widgets.what_ifs import group_edit as group_edit
from toolkit.widgets.what_ifs import group_sizes, known_value, manifest, pool_of, shared_value


class Step(NamedTuple):
    what_if: WhatIf
    before: Snapshot
    after: Snapshot

    @property
    def edits(self) -> tuple[Edit, ...]:
        return self.after.edits[len(self.before.edits) :]

    @property
    def words(self) -> str:
        return "; ".join(dict.fromkeys(map(str, self.edits)))  # a pool's zones have the same words

    @property
    def warnings(self) -> list[str]:
        return [warning for warning in self.after.warnings if warning not in self.before.warnings]


@dataclass(frozen=True, eq=False, kw_only=True)
class Scenario:
    origin: Origin
    read: Snapshot
    settings: Settings
    seed: int = 0
    steps: tuple[Step, ...] = ()

    @property
    def snapshot(self) -> Snapshot:
        return self.steps[-1].after if self.steps else self.read

    def step(self, key: Hashable) -> Step | None:
        return next((step for step in self.steps if step.what_if.key == key), None)

    def value(self, key: Hashable, default: Any = None) -> Any:
        return step.what_if.value if (step := self.step(key)) else default

    @cached_property
    def changed_settings(self) -> dict[str, Any]:
        """Against the cluster's, or those in the autoscaler's pasted manifest. None for one set back to its default."""
        old, new = self.snapshot.settings.given, self.settings.given
        return {name: new.get(name) for name in sorted(old.keys() | new.keys()) if old.get(name) != new.get(name)}

    @cached_property
    def warnings(self) -> list[str]:
        """The snapshot's warnings, without the one about unknown flags once flags are pasted."""
        about_flags = () if self.settings.assumed else cluster_warnings(Cluster(), self.read.settings)
        settled = {*about_flags} - {*cluster_warnings(Cluster(), self.settings)}
        return [warning for warning in self.snapshot.warnings if warning not in settled]

    @property
    def has_manifest(self) -> bool:
        """One that was pasted, or applied in Python."""
        return any(edit.call.startswith("with_manifests(") for edit in self.snapshot.edits)

    @property
    def manifest_warnings(self) -> list[str]:
        """Of the pasted manifest. Without any, the warning that a manifest among the files is not simulated."""
        if pasted := self.step("manifest"):
            return pasted.warnings
        return [] if self.has_manifest else [each for each in self.read.warnings if ADDS_NO_PODS in each]

    def with_settings(self, **changes: Any) -> Self:
        """A setting that is set back to the cluster's own value no longer counts as changed."""
        changed = replace(self, settings=Settings(**self.settings.given | changes))
        for name in changes:
            if getattr((reverted := changed.without_setting(name)).settings, name) == getattr(changed.settings, name):
                changed = reverted
        return changed

    def without_setting(self, name: str) -> Self:
        return replace(self, settings=Settings(**self.settings.given | {name: self.snapshot.settings.given.get(name)}))

    def with_all_settings(self, settings: Settings) -> Self:
        """`--nodes` flags become edits of their groups, so that a group's limits are kept in one place."""
        own = self.snapshot.settings
        changed = replace(self, settings=Settings(**settings.given | {"nodes": own.given.get("nodes")}))
        for low, high, name in (split_nodes_flag(flag) for flag in settings.nodes if flag not in own.nodes):
            if not (groups := matching_groups(self.snapshot.cluster, name)):
                raise InputError(f"--nodes names {name}, but the snapshot has no such node group.")
            for group in groups:
                sizes = {"min_size": low, "max_size": high}
                changed = changed.with_what_if(group_sizes([group.id], sizes, is_flag=True))
        return changed

    def sizes_key(self, group: str) -> tuple[str, ...]:
        """A pool's zones share one what-if, unless `--nodes` flags were pasted, which name one zone each."""
        pool = pool_of(self.snapshot, group)
        has_flag = any(step.what_if.is_flag for each in pool if (step := self.step(("sizes", each))))
        return ("sizes", group) if has_flag else ("sizes", *pool)

    def with_sizes(self, group: str, **changes: int | None) -> Self:
        """`min_size` and `max_size`, in each zone of the group's pool. None goes back to the value that was read."""
        pool = pool_of(self.snapshot, group)
        if self.sizes_key(group) == ("sizes", *pool):
            old = self.step(("sizes", *pool))
            return self._resized(pool, changes, is_flag=bool(old and old.what_if.is_flag))
        changed = self
        for each in pool:
            changed = changed._resized([each], changes, is_flag=True)
        return changed

    def _resized(self, groups: Sequence[str], changes: Mapping[str, int | None], *, is_flag: bool) -> Self:
        old = self.step(key := ("sizes", *groups))
        base, sizes = (old.before, {**old.what_if.value, **changes}) if old else (self.snapshot, changes)
        sizes = {field: size for field, size in sizes.items() if size not in (None, shared_value(base, groups, field))}
        return self.with_what_if(group_sizes(groups, sizes, is_flag=is_flag)) if sizes else self.without(key)

    def with_manifest(self, text: str) -> Self:
        """The last change wins, so older fixes to the objects that the text now changes are removed."""
        if not text.strip():
            return self.without("manifest")
        changed = self.with_what_if(manifest(text))
        names = redefined(self.value("manifest", ""), text)
        # A what-if with `read`, such as a replica count, is removed only when its own value changes.
        fixes = (step for step in changed.steps if not step.what_if.read)
        return changed._replayed({fix.what_if.key: None for fix in fixes if any(is_about(e, names) for e in fix.edits)})

    def with_fix(self, fix: Fix) -> Self:
        """Each change of the fix becomes a what-if of its own."""
        changed = self
        for change in fix.changes:
            if change.kind in ("max size", "autoscaling") and change.group and change.max_size is not None:
                changed = changed.with_sizes(change.group, max_size=change.max_size)
                continue
            alone = replace(fix, changes=(change,))

            if change.kind == "min size" and change.group:
                low = known_value(alone.apply(changed.snapshot, changed.settings)[0], change.group, "min_size")
                changed = changed.with_sizes(change.group, min_size=low)
                continue

            def apply(snapshot: Snapshot, alone: Fix = alone) -> Snapshot:
                return alone.apply(snapshot, self.settings)[0]

            snapshot, settings = alone.apply(changed.snapshot, changed.settings)
            if snapshot.edits != changed.snapshot.edits:
                changed = changed.with_what_if(WhatIf(object(), apply, code=change.code))
            changed = changed.with_all_settings(settings)
        return changed

    def with_what_if(self, what_if: WhatIf) -> Self:
        """It replaces the what-if with the same key, in place. Where two set the same value, the newer one wins."""
        if self.step(what_if.key):
            changed = self._replayed({what_if.key: what_if})
            step, read = changed.step(what_if.key), what_if.read
            if read and read(changed.snapshot) != (read(step.after) if step else what_if.value):
                changed = changed.without(what_if.key)._appended(what_if)
        else:
            changed = self._appended(what_if)
        overridden = (
            step.what_if.key
            for step in changed.steps
            if (read := step.what_if.read) and read(step.after) != read(changed.snapshot)
        )
        return changed._replayed(dict.fromkeys(overridden))._with_settings_changed_in(self)

    def without(self, key: Hashable) -> Self:
        return self._replayed({key: None})._with_settings_changed_in(self)

    def _with_settings_changed_in(self, old: "Scenario") -> Self:
        """The autoscaler's own manifest replaces the snapshot's settings, and the user's changes go on top."""
        if self.snapshot.settings is old.snapshot.settings:
            return self
        return replace(self, settings=Settings(**self.snapshot.settings.given | old.changed_settings))

    def _appended(self, what_if: WhatIf) -> Self:
        if what_if.read and what_if.read(self.snapshot) == what_if.value:
            return self
        return replace(self, steps=(*self.steps, Step(what_if, self.snapshot, what_if.apply(self.snapshot))))

    def _replayed(self, replaced: Mapping[Hashable, WhatIf | None]) -> Self:
        """None removes a step. Later steps that no longer apply are removed too."""
        # The earlier steps keep their snapshots, and so the engine's caches stay valid.
        first = next((n for n, step in enumerate(self.steps) if step.what_if.key in replaced), len(self.steps))
        changed = replace(self, steps=self.steps[:first])
        for what_if, before, _ in self.steps[first:]:
            if what_if.key in replaced:
                changed = changed._appended(new) if (new := replaced[what_if.key]) else changed
                continue
            # An edited manifest's new replica count wins over a count that was typed earlier.
            if any(replaced.values()) and what_if.read and what_if.read(before) != what_if.read(changed.snapshot):
                continue
            try:
                changed = changed._appended(what_if)
            except ToolkitError:
                continue
        return changed

    def carried_to(self, origin: Origin, read: Snapshot) -> tuple[Self, list[str]]:
        """The same changes on a newer reading, and why any of them no longer applies."""
        moved, lost = replace(self, origin=origin, read=read, steps=()), []
        for step in self.steps:
            try:
                moved = moved._appended(step.what_if)
            except ToolkitError as error:
                lost.append(f"Dropped the change “{step.words}”. {error}")
        return moved._with_settings_changed_in(self), lost

    def plan(self, progress: Progress | None = None) -> Plan:
        return plan(self.snapshot, self.settings, seed=self.seed, progress=progress)

    def simulate(self, progress: Progress | None = None) -> Run:
        return simulate(self.snapshot, self.settings, seed=self.seed, progress=progress)

    def gate(self, progress: Progress | None = None) -> Gate:
        return gate(self.snapshot, self.settings, seed=self.seed, progress=progress)

    def compare_expanders(self, progress: Progress) -> Comparison:
        return compare(self.snapshot, self.settings, runs=self.runs, seed=self.seed, progress=progress)

    def changes(self) -> list[tuple[str | int, str]]:
        """Each change in words, after its handle: a setting's name or a step's number."""
        settings = [(name, setting_in_words(self.settings, name)) for name in self.changed_settings]
        return [*settings, *enumerate(step.words for step in self.steps)]

    @property
    def runs(self) -> int:
        """How many seeds a comparison can use while someone waits for it."""
        waiting = self.snapshot.cluster.pods.frame["node"].null_count()
        return 20 if waiting <= 500 else 7 if waiting <= 2000 else 3 if waiting <= 5000 else 2

    def steps_missing_from(self, other: Self) -> Iterator[Step]:
        return (step for step in self.steps if not other.step(step.what_if.key))


def setting_in_words(settings: Settings, name: str) -> str:
    value = getattr(settings, name)
    if name == "expander":
        return f"--expander={','.join(map(stage_name, stages_of(value)))}"
    if flag := FLAGS.get(name):
        return " ".join(flag.words(value)) or f"no --{flag.flag}"
    words = {
        "version": f"autoscaler {value}",
        "priorities": "the cluster's priority table" if value is None else "own priority table",
        "assumed": "flags assumed" if value else "flags given",
        "other_flags": " ".join(settings.given.get("other_flags", ())) or "no other flags",
    }
    return words.get(name, f"{name}={value}")
