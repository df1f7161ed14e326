"""A scenario as the autoscaler's flags, and pasted flags as a scenario."""

import re
import shlex

from toolkit.errors import InputError
from toolkit.model.autoscaler.flags import split_nodes_flag
from toolkit.model.autoscaler.settings import FLAGS, Settings
from toolkit.model.names import matching_groups
from toolkit.model.nodes import NodeGroup
from toolkit.sources.redaction import redacted
from toolkit.widgets.scenario import Scenario
from toolkit.widgets.what_ifs import group_of, pool_of


def nodes_flags(scenario: Scenario) -> dict[str, str]:
    """`--nodes` values with the limits that are on the screen, by group id.

    A group has one if the cluster's autoscaler has one for it, or if one was pasted.
    """
    snapshot, values = scenario.snapshot, {}
    for value in scenario.settings.nodes:
        name = value.split(":", 2)[2]
        groups = matching_groups(snapshot.cluster, split_nodes_flag(value)[2])
        for group in groups:
            values[group.id] = f"{group.min_size}:{group.max_size}:{name if len(groups) == 1 else group.id}"
        if not groups:
            values[name] = value
    return _pasted_nodes(scenario) | values


def _pasted_nodes(scenario: Scenario) -> dict[str, str]:
    ids = [group for step in scenario.steps if step.what_if.is_flag for edit in step.edits for group in edit.groups]
    groups = filter(None, (group_of(scenario.snapshot, each) for each in ids))
    return {group.id: _nodes_value(group) for group in groups}


def _nodes_value(group: NodeGroup) -> str:
    return f"{group.min_size}:{group.max_size}:{group.id}"


def groups_to_keep(scenario: Scenario) -> list[NodeGroup]:
    """The autoscaled groups that `nodes_flags` leaves out. Without a flag of their own they would stop scaling."""
    named = nodes_flags(scenario)
    if not named or any(flag.startswith("--node-group-auto-discovery") for flag in scenario.settings.other_flags):
        return []
    return [group for group in scenario.snapshot.cluster.groups if group.autoscaled and group.id not in named]


def settings_to_export(scenario: Scenario) -> Settings:
    """The expander is always named, because the cluster's may only be assumed."""
    nodes = [*nodes_flags(scenario).values(), *map(_nodes_value, groups_to_keep(scenario))] or None
    return scenario.settings.replace(expander=scenario.settings.expander, nodes=nodes)


def _in_box(scenario: Scenario) -> dict[str, list[str]]:
    """The flags of each changed setting that has any. A Python expander has none."""
    flags = {}
    for name, value in scenario.changed_settings.items():
        if name == "other_flags":
            flags[name] = [flag for flag in value or () if flag not in scenario.snapshot.settings.other_flags]
        elif name in FLAGS and value is not None and (name != "expander" or isinstance(value, str)):
            flags[name] = FLAGS[name].words(value)
    return {name: words for name, words in flags.items() if words}


def changed_flags(scenario: Scenario) -> str:
    """The text of the flags box: every flag that differs from the cluster's, wherever it was changed."""
    flags = [flag for words in _in_box(scenario).values() for flag in words]
    flags += [f"--nodes={value}" for value in _pasted_nodes(scenario).values()]
    return "\n".join(map(shlex.quote, flags))


def with_typed_flags(scenario: Scenario, typed: str) -> Scenario:
    """`typed` replaces `changed_flags`, so a flag that was deleted from the text is taken back."""
    if typed.strip() and "-" not in typed:
        raise InputError("That text has no flag. Paste the autoscaler's command line, or its container's args.")
    typed = re.sub(r"\S+", lambda word: redacted(word[0]), typed)  # the report shows these flags
    for name in _in_box(scenario):
        scenario = scenario.without_setting(name)
    for step in scenario.steps:
        if step.what_if.is_flag:
            scenario = scenario.without(step.what_if.key)
    if not typed.strip():
        return scenario.without_setting("assumed")
    # A pasted flag that equals the cluster's own still wins over a size that was typed before.
    for value in set(Settings.from_flags(typed).nodes) & set(scenario.snapshot.settings.nodes):
        for group in matching_groups(scenario.snapshot.cluster, split_nodes_flag(value)[2]):
            scenario = scenario.without(("sizes", *pool_of(scenario.snapshot, group.id)))
    return scenario.with_all_settings(scenario.settings.with_flags(typed).replace(assumed=None))
