"""The pods that come with a node, and the template that an edit takes from a running node."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import polars as pl
from msgspec.structs import replace

from toolkit.model.cluster import Cluster, sample_nodes
from toolkit.model.names import Subject
from toolkit.model.nodes import Node, NodeGroup, Template
from toolkit.model.selectors import selects, untolerated
from toolkit.model.shape import PodShape, PodSpec
from toolkit.sources.edits.draft import Draft

NODE_POD = pl.col("daemon_set") | pl.col("mirror")


def selects_node(shape: PodShape, node: Node) -> bool:
    """By nodeSelector and required node affinity."""
    return selects(shape.node_selector, node.labels) and (
        shape.node_affinity is None
        or any(
            (term.expressions or term.fields)
            and selects(term.expressions, node.labels)
            and selects(term.fields, {"metadata.name": node.name})
            for term in shape.node_affinity
        )
    )


def should_run(shape: PodShape, node: Node) -> bool:
    """Whether the DaemonSet controller puts a pod on the node."""
    return selects_node(shape, node) and not untolerated(node.taints, shape.tolerations)


def model_node(group: NodeGroup, sample: Node | None) -> Node | None:
    """The node that the group's new nodes will copy."""
    template = group.template
    return template.node if template and (template.pinned or not sample or not sample.ready) else sample


def current_templates(cluster: Cluster, groups: Iterable[NodeGroup]) -> dict[str, Template | None]:
    samples = sample_nodes(cluster)
    nodes = {group.id: (group, model_node(group, samples.get(group.id))) for group in groups}
    table, pods = cluster.pods, defaultdict(list)
    sampled = (
        pl.col("node").is_in([node.name for _, node in nodes.values() if node]) & NODE_POD & ~pl.col("terminating")
    )
    for row, node_name, kind, owner in (
        table.frame.with_row_index().filter(sampled).select("index", "node", "owner_kind", "owner_name").iter_rows()
    ):
        pod = table.spec(row)
        pods[node_name].append(replace(pod, name=owner) if kind == "DaemonSet" else pod)

    def template(group: NodeGroup, node: Node | None) -> Template | None:
        if node is None or (group.template and node is group.template.node):
            return group.template
        copy = Node(
            name=group.id, labels=node.labels, taints=node.taints, capacity=node.capacity, allocatable=node.allocatable
        )
        return Template(node=copy, origin="running node", pods=tuple(pods[node.name]), complete=True)

    return {name: template(*pair) for name, pair in nodes.items()}


def pods_after_change(cluster: Cluster, template: Template, node: Node) -> tuple[PodSpec, ...]:
    """The template's pods, once its node is replaced by one with other labels or taints."""
    if not template.complete:
        return template.pods
    daemons = {(each.pod.namespace, each.pod.name): each.pod for each in cluster.daemon_sets if not each.node_name}

    def moves(pod: PodSpec, start: Node, end: Node) -> bool:
        return should_run(pod.shape, end) and not should_run(pod.shape, start)

    kept = [pod for pod in template.pods if not moves(daemons.get((pod.namespace, pod.name), pod), node, template.node)]
    present = {(pod.namespace, pod.name) for pod in kept}
    return (*kept, *(pod for key, pod in daemons.items() if key not in present and moves(pod, template.node, node)))


def change_template_pods(
    draft: Draft, daemon_set: Subject, change: Callable[[PodSpec | None, Node], PodSpec | None]
) -> None:
    """Sets the DaemonSet's pod in each template that lists its pods. `change` gets the one that is there, if any."""

    def updated(group: NodeGroup) -> NodeGroup:
        template = group.template
        if template is None or not template.complete:
            return group
        own = [pod for pod in template.pods if (pod.namespace, pod.name) == (daemon_set.namespace, daemon_set.name)]
        new = change(own[0] if own else None, template.node)
        if own == ([new] if new else []):
            return group
        others = tuple(pod for pod in template.pods if pod not in own)
        return replace(group, template=replace(template, pods=(*others, new) if new else others))

    draft.change(groups=tuple(map(updated, draft.cluster.groups)))
