"""The flag, YAML or command that applies a change. Names from the cluster are quoted wherever they go."""

import json
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from toolkit.analysis import commands
from toolkit.analysis.commands import comment
from toolkit.engine import Context
from toolkit.model.autoscaler.platforms import AWS_TEMPLATE_TAG, CAPACITY_ANNOTATION
from toolkit.model.names import Subject
from toolkit.model.nodes import NodeGroup
from toolkit.model.platform_labels import is_platform_label
from toolkit.model.quantity import parse_amount, parse_milli, to_quantity
from toolkit.model.selectors import Selector, Taint
from toolkit.model.shape import AffinityTerm
from toolkit.model.workloads import Workload

_PATCHABLE = ("Deployment", "StatefulSet", "DaemonSet")
_KNOWN_KINDS = (*_PATCHABLE, "ReplicaSet", "Job", "CronJob", "Pod")
_REVISION_LABELS = ("pod-template-hash", "controller-revision-hash")


def _snippet(where: str, content: Any) -> str:
    import yaml

    return f"{comment(where)}\n{yaml.safe_dump(content, sort_keys=False).rstrip()}"


def together(codes: Iterable[str]) -> str:
    """YAML for the same place becomes one block: pasted apart, its second key would replace the first."""
    import yaml

    merged: dict[str, str] = {}
    for code in codes:
        where = code.partition("\n")[0] if code.startswith("# ") else code
        if merged.setdefault(where, code) != code:
            merged[where] = _snippet(where[2:], _merged(yaml.safe_load(merged[where]), yaml.safe_load(code)))
    return "\n".join(merged.values())


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    if not isinstance(old, list):
        return new
    same_container = old[-1].get("name") and old[-1]["name"] == new[0].get("name")
    return [*old[:-1], _merged(old[-1], new[0])] if same_container else old + new


def _named(workload: Subject) -> str:
    return f"{workload.kind} {workload.namespace}/{workload.name}"


def _platform(context: Context) -> str | None:
    return context.settings.cloud_provider or context.cluster.platform


def _in_pod_spec(workload: Subject, content: Mapping[str, Any], how: str = "Add") -> str:
    path = {"Pod": "spec", "CronJob": "spec.jobTemplate.spec.template.spec"}.get(workload.kind, "spec.template.spec")
    where = f"under {path} of" if workload.kind in _KNOWN_KINDS else "in the pod template of"
    # Such a change reaches no pod that exists already.
    again = ", and create its pods again" * (workload.kind not in _PATCHABLE)
    again = ", and create it again" if workload.kind in ("Pod", "Job") else again
    return _snippet(f"{how} {where} {_named(workload)}{again}", content)


def _kubectl(workload: Subject, verb: str, *arguments: str) -> str:
    target = f"{workload.kind.lower()}/{workload.name}"
    return shlex.join(["kubectl", "-n", workload.namespace, *verb.split(), target, *arguments])


def toleration(workload: Subject, taint: Taint) -> str:
    match = {"operator": "Equal", "value": taint.value} if taint.value else {"operator": "Exists"}
    return _in_pod_spec(workload, {"tolerations": [{"key": taint.key, **match, "effect": taint.effect}]})


def selector(workload: Subject, labels: Mapping[str, list[str] | None], *, in_affinity: bool) -> str:
    if in_affinity:
        kept = [{"key": key, "operator": "In", "values": values} for key, values in labels.items() if values]
        where = f"the expression on {next(iter(labels))} in the node affinity of {_named(workload)}"
        return _snippet(f"In place of {where}", kept) if kept else comment(f"Delete {where}")
    content = {"nodeSelector": {key: values[0] if values else None for key, values in labels.items()}}
    if workload.kind not in _PATCHABLE:
        return _in_pod_spec(workload, content, "Merge (null removes a key)")
    return _patch(workload, {"template": {"spec": content}})


def safe_to_evict(workload: Subject) -> str:
    annotations = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
    if workload.kind == "Pod":
        return _kubectl(workload, "annotate --overwrite", *(f"{key}={value}" for key, value in annotations.items()))
    if workload.kind not in _PATCHABLE:
        return _snippet(f"In the pod template of {_named(workload)}", {"metadata": {"annotations": annotations}})
    return _patch(workload, {"template": {"metadata": {"annotations": annotations}}})


def new_budget(workload: Subject, labels: Mapping[str, str], limit: str) -> str:
    selector = ",".join(f"{key}={value}" for key, value in labels.items())
    words = ["-n", workload.namespace, "create", "pdb", workload.name, f"--selector={selector}", limit]
    return shlex.join(["kubectl", *words])


def looser_budget(namespace: str, name: str, field: str, pods: int) -> str:
    return _patch(Subject(namespace, "pdb", name), {"minAvailable": None, "maxUnavailable": None, field: pods})


def _patch(target: Subject, spec: Mapping[str, Any]) -> str:
    return _kubectl(target, "patch", "--type=merge", "-p", json.dumps({"spec": spec}, separators=(",", ":")))


def spread(workload: Subject, key: str, fields: Mapping[str, Any]) -> str:
    """Not a patch: one that merges by topologyKey could hit a ScheduleAnyway constraint, which no snapshot holds."""
    how = f"Merge (null removes a key) into the DoNotSchedule item on {key} of topologySpreadConstraints"
    return _in_pod_spec(workload, fields, how)


def preferred(workload: Subject, field: str, terms: Sequence[AffinityTerm]) -> str:
    items = [{"weight": 100, "podAffinityTerm": _term(term)} for term in terms]
    content = {"affinity": {field: {"preferredDuringSchedulingIgnoredDuringExecution": items}}}
    return _in_pod_spec(workload, content, f"Delete each required {field} term on {terms[0].key}, and add this,")


def _term(term: AffinityTerm) -> dict[str, Any]:
    # A pod's selector has the values of its matchLabelKeys merged in, and the next revision has others.
    revisions = [each for each in term.selector or () if each.key in _REVISION_LABELS]
    lasting = term.selector and tuple(each for each in term.selector if each not in revisions)
    fields = {
        "topologyKey": term.key,
        "labelSelector": _label_selector(lasting),
        "matchLabelKeys": sorted({each.key for each in revisions if each.operator == "In"}),
        "mismatchLabelKeys": sorted({each.key for each in revisions if each.operator == "NotIn"}),
        "namespaces": list(term.namespaces),
        "namespaceSelector": _label_selector(term.namespace_selector),
    }
    return {name: value for name, value in fields.items() if value not in (None, [])}


def _label_selector(selector: Selector | None) -> dict[str, Any] | None:
    if selector is None:
        return None
    items = [
        {"key": each.key, "operator": each.operator} | ({"values": list(each.values)} if each.values else {})
        for each in dict.fromkeys(selector)
    ]
    return {"matchExpressions": items} if items else {}


def request(context: Context, workload: Subject, resource: str, total: int, cut: int) -> str:
    """The pod's `total` is `cut` less than it was. The largest container takes the cut, where that is enough."""
    known = context.cluster.workloads.get(str(workload))
    # Kubernetes wants the limit of a device or of huge pages to equal the request.
    fields = ["requests", *["limits"] * (resource not in ("cpu", "memory", "ephemeral-storage"))]
    if known and (found := _container_to_cut(known, resource, total, cut)):
        name, sizes = found[0], dict.fromkeys(fields, to_quantity(resource, found[1]))
        limit = next(each.limits.get(resource) for each in known.containers if each.name == name)
        ranges = context.cluster.admission.ranges_in(workload.namespace)
        highest = [found[1] * parse_milli(r.max_ratio[resource]) // 1000 for r in ranges if resource in r.max_ratio]
        if limit and highest and parse_amount(resource, limit) > min(highest):
            sizes["limits"] = to_quantity(resource, min(highest))
        if workload.kind in _PATCHABLE:
            flags = (f"--{field}={resource}={size}" for field, size in sizes.items())
            return _kubectl(workload, "set resources", "-c", name, *flags)
        container = {"name": name, "resources": {field: {resource: size} for field, size in sizes.items()}}
        return _in_pod_spec(workload, {"containers": [container]}, "Merge")
    content = {"resources": {each: {resource: to_quantity(resource, total)} for each in fields}}
    return _snippet(f"In {_named(workload)}, the most for all containers together, and for any init container", content)


def _container_to_cut(workload: Workload, resource: str, total: int, cut: int) -> tuple[str, int] | None:
    sizes = [
        (parse_amount(resource, each.requests.get(resource) or each.limits.get(resource, "0")), each)
        for each in workload.containers
    ]
    lasting = sum(size for size, each in sizes if not each.init or each.restarts)
    at_start = sum(size for size, each in sizes if each.restarts) + max(
        (size for size, each in sizes if each.init and not each.restarts), default=0
    )
    own = [
        (size, each.name) for size, each in sizes if not each.init and each.name in (workload.declared or [each.name])
    ]
    size, name = max(own, default=(0, ""))
    # Otherwise an init container, overhead or a pod-level request sets the total.
    return (name, size - cut) if lasting == total + cut and at_start <= total and size > cut else None


def template_tag(group: NodeGroup, path: str, value: str) -> str:
    tag = {"ResourceId": "ASG-NAME" if group.id_assumed else group.id, "ResourceType": "auto-scaling-group"}
    tag["Key"] = f"{AWS_TEMPLATE_TAG}/{path}"
    tags = json.dumps([tag | {"Value": value, "PropagateAtLaunch": False}], separators=(",", ":"))
    return shlex.join(["aws", "autoscaling", "create-or-update-tags", "--tags", tags])


def template_label(context: Context, group: NodeGroup, key: str, value: str) -> str:
    if _platform(context) == "aws":
        return template_tag(group, f"label/{key}", value)
    return comment(f"Add {key}={value} to the annotation {CAPACITY_ANNOTATION}/labels of {group.name}")


def group_label(context: Context, group: NodeGroup, key: str, value: str) -> str:
    nodes = [node for node in context.cluster.nodes if node.group == group.id]
    where = f"Add to the node labels of the pool {group.name}" + ", and to its running nodes" * bool(nodes)
    labels = nodes[0].labels if nodes else group.template.node.labels if group.template else {}
    own = {name: text for name, text in labels.items() if not is_platform_label(name)}
    if command := commands.add_label(context.cluster, group, own, key, value):
        return command
    if _platform(context) == "aws":
        return f"{template_tag(group, f'label/{key}', value)}  {comment(f'{where}: {key}={value}')}"
    return _snippet(where, {"labels": {key: value}})


def group_resource(context: Context, group: NodeGroup, resource: str, quantity: str) -> str:
    if _platform(context) == "aws":
        return template_tag(group, f"resources/{resource}", quantity)
    how = f"Declare in the template of {group.name}; where the cloud has no place for it, keep one node running"
    return _snippet(how, {"resources": {resource: quantity}})


def untaint(nodes: Iterable[str], taint: Taint) -> str:
    return shlex.join(["kubectl", "taint", "nodes", *nodes, f"{taint.key}:{taint.effect}-"])


def new_group(name: str, like: str, size: int, template: Mapping[str, Any], price: float | None) -> str:
    group = {"id": name, "minSize": 0, "maxSize": size, "pricePerHour": price, "template": dict(template)}
    content = {"nodeGroups": [{key: value for key, value in group.items() if value is not None}]}
    return _snippet(f"Create an autoscaled pool, otherwise like {like}. As a node-group file:", content)
