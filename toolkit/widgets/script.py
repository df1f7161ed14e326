"""The Python that reproduces a scenario."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

import yaml

from toolkit.common.duration import format_duration
from toolkit.errors import ToolkitError
from toolkit.model.autoscaler.setting_values import stage_name
from toolkit.sources.files.yaml_text import parse_yaml
from toolkit.widgets import what_ifs
from toolkit.widgets.demand import Demand
from toolkit.widgets.scenario import Scenario

_KEPT_WHOLE = {
    *("apiVersion", "kind", "name", "namespace", "labels", "selector", "replicas", "parallelism", "completions"),
    *("suspend", "strategy", "updateStrategy", "podManagementPolicy", "scaleTargetRef", "minReplicas", "maxReplicas"),
    *("minAvailable", "maxUnavailable", "resources", "overhead", "ports", "restartPolicy", "hostNetwork", "nodeName"),
    *("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "priorityClassName", "schedulerName"),
    *("runtimeClassName", "persistentVolumeClaim", "emptyDir", "storageClassName", "accessModes", "hard", "limits"),
}
_KEPT_IN_PART = {"items", "metadata", "spec", "template", "jobTemplate", "containers", "initContainers", "volumes"}
_KEPT_IN_PART |= {"volumeClaimTemplates"}
_MANIFEST_FILE = "pasted-manifest.yaml"


def python(scenario: Scenario, demand: Demand | None = None) -> str:
    lines = ["import toolkit as tk", "", *scenario.origin.python(demand.given if demand else None)]
    for step in scenario.steps:
        calls = [step.what_if.call] if step.what_if.call else [edit.call for edit in step.edits]
        lines += [f"snapshot = snapshot.{call}" for call in calls]
    changed = dict(scenario.changed_settings)
    if "other_flags" in changed:  # `replace` takes the scale-down flags among these
        changed["other_flags"] = scenario.settings.other_flags or None
    changes = ", ".join(f"{name}={_literal(value)}" for name, value in changed.items())
    seed = f", seed={scenario.seed}" if scenario.seed else ""
    lines.append("settings = snapshot.settings" + (f".replace({changes})" if changes else ""))
    lines += [f"plan = tk.plan(snapshot, settings{seed})", f"run = tk.simulate(snapshot, settings{seed})"]
    if demand:
        lines.append(f"replay = tk.replay(snapshot, {demand.python}{seed})")
    lines += [f"gate = tk.gate(snapshot, settings{seed})", "gate"] if scenario.has_manifest else ["run"]
    return "\n".join(lines)


def python_to_share(scenario: Scenario, demand: Demand | None = None) -> str:
    """A pasted manifest may hold secrets, so only its scheduling fields are written.

    If those alone give another answer, the script reads the manifest from a file.
    """
    if (pasted := scenario.step("manifest")) is None:
        return python(scenario, demand)
    try:
        text = yaml.safe_dump_all(map(_scheduling_fields, filter(None, parse_yaml(pasted.what_if.value))))
        shortened = scenario.with_what_if(what_ifs.manifest(text))
        if _outcome(shortened) == _outcome(scenario):
            return (
                f"# The pasted manifest is cut down to the fields that affect scheduling.\n{python(shortened, demand)}"
            )
    except ToolkitError:
        pass
    from_file = pasted._replace(what_if=replace(pasted.what_if, call=f"with_manifests({_MANIFEST_FILE!r})"))
    steps = tuple(from_file if step is pasted else step for step in scenario.steps)
    return f"# First save the pasted manifest as {_MANIFEST_FILE}.\n{python(replace(scenario, steps=steps), demand)}"


def _outcome(scenario: Scenario) -> object:
    """With the HPAs, which a replay follows."""
    gate = scenario.gate()
    return gate.to_dict(), gate.run.to_dict(), scenario.snapshot.cluster.hpas


def _scheduling_fields(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_scheduling_fields, value))
    if not isinstance(value, dict):
        return None
    parts = {key: _scheduling_fields(each) for key, each in value.items() if key in _KEPT_IN_PART}
    return {key: each for key, each in value.items() if key in _KEPT_WHOLE} | parts


def _literal(value: Any) -> str:
    if isinstance(value, timedelta):
        return repr(format_duration(value.total_seconds()))
    if isinstance(value, tuple) and any(map(callable, value)):
        return f"[{', '.join(stage_name(each) if callable(each) else repr(each) for each in value)}]"
    return repr(value)
