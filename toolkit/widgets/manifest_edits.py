"""Which objects an edit of the pasted manifest changes, so that older fixes to them can be removed."""

from typing import Any

from toolkit.model.edits import Edit
from toolkit.sources.files.documents import read_objects
from toolkit.sources.files.inputs import Content


def _objects(text: str) -> dict[str, Any]:
    """By the name that a fix uses. Without `replicas`, which no fix sets."""
    found = {}
    for _, content in read_objects(Content(text)) if text else ():
        metadata, spec = content.get("metadata"), content.get("spec")
        if isinstance(metadata, dict) and isinstance(spec, dict):
            kind = "" if content["kind"] == "PodDisruptionBudget" else f"{content['kind']}/"
            found[f"{metadata.get('namespace') or 'default'}/{kind}{metadata.get('name')}"] = spec | {"replicas": None}
    return found


def redefined(old: str, new: str) -> set[str]:
    before = _objects(old)
    return {name for name, spec in _objects(new).items() if before.get(name) != spec}


def is_about(edit: Edit, names: set[str]) -> bool:
    """An edit's call names its workload or budget first."""
    return edit.call.partition("(")[2].startswith(tuple(map(repr, names)))
