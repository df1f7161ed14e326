"""Small Kubernetes objects, and ways to load and compare them."""

import dataclasses
import json
from pathlib import Path

import toolkit as tk
from toolkit.sources.files.inputs import Content

FIXTURES = Path(__file__).parents[1] / "fixtures"
BORN = "2026-06-01T08:00:00Z"
UNSCHEDULABLE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}


def thing(kind, name, namespace=None, *, metadata=None, **rest):
    place = {"namespace": namespace} if namespace else {}
    metadata = {"name": name, **place, "creationTimestamp": BORN, **(metadata or {})}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **rest}


def node(name, labels=None, *, annotations=None, kubelet="v1.34.1", conditions=None, **spec):
    status = {
        "capacity": {"cpu": "4", "memory": "16Gi", "pods": "110"},
        "conditions": conditions or [{"type": "Ready", "status": "True", "lastTransitionTime": BORN}],
        "nodeInfo": {"kubeletVersion": kubelet},
    }
    return thing("Node", name, metadata={"labels": labels, "annotations": annotations}, spec=spec, status=status)


def container(name="main", **requests):
    return {"name": name, "image": "example.com/app:1", "resources": {"requests": requests}}


def owned_by(kind, name):
    return {"ownerReferences": [{"kind": kind, "name": name, "uid": f"{name}-uid", "controller": True}]}


def pod(name, *, metadata=None, status=None, **spec):
    if status is None:
        status = {"phase": "Running"} if "nodeName" in spec else {"phase": "Pending", "conditions": [UNSCHEDULABLE]}
    return thing(
        "Pod", name, "shop", metadata=metadata, spec={"containers": [container(cpu="1")], **spec}, status=status
    )


def autoscaler(*flags, image="example.com/cluster-autoscaler:v1.33.1", namespace="kube-system", replicas=1, **more):
    main = {"name": "main", "image": image, "command": ["./cluster-autoscaler", *flags], **more}
    spec = {"replicas": replicas, "template": {"spec": {"containers": [main]}}}
    return thing("Deployment", "cluster-autoscaler", namespace, spec=spec)


def status_group(name, *, low=0, high=9, target=1, registered=None, **more):
    counts = {"registered": {"total": target if registered is None else registered}}
    health = {"minSize": low, "maxSize": high, "cloudProviderTarget": target, "nodeCounts": counts}
    return {"name": name, "health": health, **more}


def status(*groups):
    text = (
        groups[0] if isinstance(groups[0], str) else json.dumps({"autoscalerStatus": "Running", "nodeGroups": groups})
    )
    return thing("ConfigMap", "cluster-autoscaler-status", "kube-system", data={"status": text})


def listed(*items):
    return {"apiVersion": "v1", "items": list(items), "kind": "List"}


def load(*items, **options):
    return tk.load(Content(json.dumps(listed(*items)), "dump.json"), **options)


def groups(snapshot):
    return {group.id: group for group in snapshot.cluster.groups}


def warned(snapshot, *words):
    return any(all(word in warning for word in words) for warning in snapshot.warnings)


def content(value):
    """Comparable with ==, which snapshots, clusters and frames are not."""
    if dataclasses.is_dataclass(value):
        return {field.name: content(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return (value.schema, value.rows()) if hasattr(value, "rows") else value
