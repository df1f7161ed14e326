"""Finds the pod templates of a custom resource, and how many pods each one makes."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from toolkit.sources.files.errors import reading
from toolkit.sources.kube import raw
from toolkit.sources.manifests.spark import spark_templates

# In these API groups a count that is left out is 1, and nested counts multiply.
_KNOWN_GROUPS = (
    "jobset.x-k8s.io leaderworkerset.x-k8s.io ray.io kubeflow.org keda.sh batch.volcano.sh apps.openshift.io".split()
)
_COUNTED_OTHERWISE = {("kubeflow.org", "Experiment"), ("apps.kruise.io", "BroadcastJob")}
_COUNTS = ("replicas", "parallelism", "count", "instances", "maxReplicaCount", "minReplicas", "minReplicaCount")
_NAMELESS_KEYS = ("spec", "template", "podTemplate", "podSpec", "leaderWorkerTemplate", "rayClusterSpec")
_RAY_SUBMITTER = {"name": "submitter", "resources": {"requests": {"cpu": "500m", "memory": "200Mi"}}}
_SIZE_KEYS, _SIZE = ("resource", "resources"), re.compile("'(cpu|memory)':")
_PLACEMENT = re.compile(rb'"([a-z.-]{1,60}k8s\.io/[a-z-]{0,30}(?:exclusive|required)-topology)":')
KUEUE_LABEL = "kueue.x-k8s.io/queue-name"


class Part(NamedTuple):
    role: str
    template: dict[str, Any]
    path: str
    pods: int | None
    """None if the manifest does not plainly say what pods the template makes."""


def parts_of(content: Mapping[str, Any]) -> list[Part]:
    group, kind, spec = content["apiVersion"].rpartition("/")[0], content["kind"], content.get("spec")
    if not isinstance(spec, dict):
        return []
    if group == "sparkoperator.k8s.io" and kind.endswith("SparkApplication"):
        templates = spark_templates(spec.get("template") if kind.startswith("Scheduled") else spec)
        return [Part(role, template, f"spec.{role}.", pods) for role, template, pods in templates]
    if (group, kind) in _COUNTED_OTHERWISE:
        return []
    known = group in _KNOWN_GROUPS or (group, kind) == ("argoproj.io", "Rollout")
    if (group, kind) == ("ray.io", "RayJob") and spec.get("submissionMode", "K8sJobMode") == "K8sJobMode":
        spec = {"submitterPodTemplate": {"spec": {"containers": [_RAY_SUBMITTER]}}} | spec
    parts = _walk(spec, "spec.", "", 1, known=known)
    if group == "batch.volcano.sh":
        for part in parts:
            part.template["spec"].setdefault("schedulerName", spec.get("schedulerName") or "volcano")
    policy = spec.get("runPolicy")
    suspended = spec.get("suspend") or (isinstance(policy, dict) and policy.get("suspend"))
    if known and suspended is True and KUEUE_LABEL not in (content["metadata"].get("labels") or ()):
        return [part._replace(pods=0) for part in parts]
    return parts


def _walk(holder: dict[str, Any], path: str, role: str, outer: int, *, known: bool) -> list[Part]:
    parts = list(_parts_in(holder, path, role, outer, known=known))
    counts = any(type(holder.get(key)) is int and holder[key] > 0 for key in ("replicas", "count", "instances"))
    sized = any(isinstance(size := holder.get(key), dict) and _SIZE.search(str(size)) for key in _SIZE_KEYS)
    # A count with no template, or a size outside of one, means pods that only the operator knows.
    return [Part(role, {}, path, None)] if not known and (sized or (counts and not parts)) else parts


def _is_whole(template: dict[str, Any], holder: dict[str, Any]) -> bool:
    """A template without images or resources is a patch to a pod that only the operator knows.

    Beside a selector it needs no resources, as such kinds copy their template like a Deployment.
    """
    containers = template["spec"]["containers"]
    if not all(isinstance(each, dict) and each.get("image") for each in containers):
        return False
    return "selector" in holder or any(each.get("resources") for each in (template["spec"], *containers))


def is_autoscaled(content: Mapping[str, Any]) -> bool:
    """Whether Ray's own autoscaler resizes its worker groups."""
    spec = content["spec"]
    holders = (spec, spec.get("rayClusterSpec"), spec.get("rayClusterConfig"))
    return any(isinstance(each, dict) and each.get("enableInTreeAutoscaling") for each in holders)


def placement_rule(content: Mapping[str, Any]) -> str | None:
    """A rule that a controller adds to the pods: a topology domain for each group, or Argo's antiAffinity."""
    text = msgspec.json.encode(content)
    if content["kind"] == "Rollout" and b'"antiAffinity":{"required' in text:
        return "a required antiAffinity"
    found = _PLACEMENT.search(text)
    return f"the annotation {found[1].decode()}" if found else None


def _parts_in(holder: dict[str, Any], path: str, role: str, outer: int, *, known: bool) -> Iterator[Part]:
    own = _count(holder, path, known=known)
    pods = outer * (1 if own is None else own)
    for key, value in holder.items():
        name = role if key in _NAMELESS_KEYS else key.removesuffix("Template").removesuffix("GroupSpec")
        if template := _template(key, value):
            complete = _is_whole(template, holder)
            size = (_number(holder, "size", path) or 1) - bool(holder.get("leaderTemplate")) if known else 1
            number = pods * (size if key == "workerTemplate" else 1) if known else own if complete else None
            yield Part(name, template, f"{path}{key}.", number)
        elif isinstance(value, dict):
            yield from _walk(value, f"{path}{key}.", name, pods, known=known)
        for index, item in enumerate(value if isinstance(value, list) else ()):
            if isinstance(item, dict):
                named = str(item.get("name") or item.get("groupName") or f"{name}-{index}")
                yield from _walk(item, f"{path}{key}[{index}].", named, pods, known=known)


def _template(key: str, value: Any) -> dict[str, Any] | None:
    if isinstance(value, dict) and ("template" in key.lower() or key.lower().endswith("podspec")):
        template = {"spec": value} if "containers" in value else value
        if isinstance(spec := template.get("spec"), dict) and isinstance(spec.get("containers"), list):
            return template if spec["containers"] else None
    return None


def _count(holder: dict[str, Any], path: str, *, known: bool) -> int | None:
    stated = [key for key in _COUNTS if type(holder.get(key)) is int or (known and holder.get(key) is not None)]
    if not stated:
        return None
    pods = _number(holder, stated[0], path) or int(stated[0] == "minReplicaCount")
    if not known:
        return pods
    pods = max(pods, _number(holder, "minReplicas", path) or 0)
    most = [limit for key in ("maxReplicas", "completions") if (limit := _number(holder, key, path)) is not None]
    return min([pods, *most]) * (_number(holder, "numOfHosts", path) or 1)


def _number(holder: dict[str, Any], key: str, path: str) -> int | None:
    with reading(f"{path}{key}"):
        return None if holder.get(key) is None else int(msgspec.convert(holder[key], raw.Count))
