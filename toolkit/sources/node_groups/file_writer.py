"""Writes a node-group file that is filled in from a cluster, for its owner to complete."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict

from toolkit.common.duration import format_duration
from toolkit.model.cluster import Cluster
from toolkit.model.nodes import Node, NodeGroup
from toolkit.model.quantity import to_quantity
from toolkit.model.selectors import HOSTNAME
from toolkit.sources.node_groups.file import FORMAT_VERSION, GROUP_KEYS, without_none
from toolkit.sources.node_groups.matching import members
from toolkit.sources.node_groups.templates import SIZE_KEYS

_HEADER = "# Node groups for scaleup-toolkit. What is stated here wins over the dump; a commented key is unknown.\n"
_TRANSIENT_TAINTS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "ToBeDeletedBy", "DeletionCandidateOf")
_EXAMPLE_GROUP = """\
# - id: workers
#   minSize: 0
#   maxSize: 10
#   nodeSelector: {example.com/pool: workers}
"""


def group_file_text(cluster: Cluster) -> str:
    """YAML that gives the same groups when it is loaded with the same dump."""
    top: dict[str, Any] = {"version": FORMAT_VERSION, "currency": cluster.currency, "gpuLabel": cluster.gpu_label}
    if pricing := cluster.pod_pricing:
        top["podPricing"] = {"cpuHour": pricing.cpu_hour, "gibHour": pricing.gib_hour, "gpuHour": pricing.gpu_hour}
    nodes = members(cluster)
    groups = "".join(_group(group, nodes[group.id], cluster.nodes) for group in cluster.groups if group.exists)
    machines = [
        _stated(name=k.name, maxSize=k.max_size, pricePerHour=k.price_per_hour, template=_template(k.template.node, []))
        for k in cluster.machine_types
    ]
    machine_types = _yaml({"machineTypes": machines}) if machines else ""
    return f"{_HEADER}{_yaml(_stated(**top))}nodeGroups:\n{groups or _EXAMPLE_GROUP}{machine_types}"


def _group(group: NodeGroup, own: Sequence[Node], all_nodes: Sequence[Node]) -> str:
    selected = [node.name for node in all_nodes if group.node_selector.items() <= node.labels.items()]
    times = {"max_node_provision_time": group.max_node_provision_time, "boot_seconds": group.boot_seconds}
    options = {
        GROUP_KEYS[name]: format_duration(value) if name.endswith(("_time", "_seconds")) else value
        for name, value in without_none(times | asdict(group.options)).items()
    }
    text = _yaml(
        [
            _stated(
                id=group.id,
                name=group.name if group.name != group.id else None,
                minSize=group.min_size,
                maxSize=None if group.max_assumed else group.max_size,
                # A saved target gets out of date, and would then count as upcoming nodes.
                targetSize=group.target_size if group.target_size != len(own) else None,
                pricePerHour=group.price_per_hour,
                spot=group.spot or None,
                zeroOrMax=group.zero_or_max or None,
                autoscaled=None if group.autoscaled else False,
                # A stock-out that the cloud reports will pass, and the file would keep it.
                outOfStock=True
                if group.out_of_stock and not (group.backoff or (group.pool and group.pool.paused))
                else None,
                zones=list(group.zones) or None,
                **options,
                # With a selector, an id that we only assumed would count as the autoscaler's.
                nodeSelector=group.node_selector
                if group.node_selector and not group.id_assumed and selected == [node.name for node in own]
                else None,
            )
        ]
    )
    text += "  # maxSize: 10\n" if group.max_assumed else ""
    text += "  # pricePerHour: 0.10\n" if group.price_per_hour is None else ""
    sample = group.template.node if group.template else max(own, key=lambda node: node.ready, default=None)
    if sample is None or not (sample.allocatable.get("cpu") and sample.allocatable.get("memory")):
        return text + "  # template: {cpu: 4, memory: 16Gi}\n"
    template = _yaml({"template": _template(sample, [] if group.template else own)})
    return text + "".join(f"  {line}\n" for line in template.splitlines())


def _template(node: Node, siblings: Sequence[Node]) -> dict[str, Any]:
    capacity = {name: to_quantity(name, amount) for name, amount in node.capacity.items()}
    allocatable = {name: to_quantity(name, node.allocatable.get(name, 0)) for name in (*capacity, *node.allocatable)}
    labels = {
        key: value for key, value in node.labels.items() if key != HOSTNAME and all(key in s.labels for s in siblings)
    }
    return _stated(
        **{short: capacity.get(name) for short, name in SIZE_KEYS.items()},
        resources={name: text for name, text in capacity.items() if name not in SIZE_KEYS.values()} or None,
        allocatable={
            name: text for name, text in allocatable.items() if text != capacity.get(name) or name in ("cpu", "memory")
        },
        labels=labels or None,
        taints=[str(taint) for taint in node.taints if not taint.key.startswith(_TRANSIENT_TAINTS)] or None,
    )


def _stated(**values: Any) -> dict[str, Any]:
    return without_none(values)


def _yaml(value: Any) -> str:
    import yaml

    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=1000)
