"""Doubts about GKE's and AKS's pools, whose autoscalers know more than a description shows."""

from collections.abc import Iterator

import numpy as np

from toolkit.common.text import listed, node_groups
from toolkit.engine.compiled.context import Context
from toolkit.engine.results.doubts.reasons import Doubt, DoubtReason, Outcomes, has_room
from toolkit.model.nodes import NodeGroup
from toolkit.model.platform_labels import may_be_in_template
from toolkit.model.selectors import Selector, untolerated

_TO_BE_SURE = "To be sure, keep one node in the pool."


def _described(context: Context, number: int) -> NodeGroup | None:
    """The group, if it is a managed pool whose template is built from its description."""
    group, template = context.groups[number], context.templates[number]
    is_managed = group.pool and group.pool.kind in ("GKE node pool", "AKS node pool")
    is_built = template and not template.sampled and template.origin == "cloud description"
    return group if is_managed and is_built else None


def unsure_labels(context: Context, profile: int, number: int) -> list[str]:
    """The platform's labels that the group's template lacks, if nothing else keeps the pod from its nodes."""
    group, template, compiled = _described(context, number), context.templates[number], context.compiled
    if not (group and group.pool and group.template and template):
        return []
    shape, node, kind = compiled.profiles[profile].example.shape, template.node, group.pool.kind
    real = (group.template.real or node).labels

    def missing(selector: Selector) -> set[str] | None:
        unmet = [each for each in selector if not each.accepts(node.labels.get(each.key))]
        unsure = [each for each in unmet if each.key not in node.labels and may_be_in_template(kind, each.key)]
        may_pass = unsure == unmet and all(each.accepts(real[each.key]) for each in unmet if each.key in real)
        return {each.key for each in unmet} if may_pass else None

    terms = [term.expressions for term in shape.node_affinity or () if term.expressions and not term.fields]
    choices = (missing((*shape.node_selector, *term)) for term in (terms if shape.node_affinity else [()]))
    keys = min((each for each in choices if each is not None), key=len, default=set[str]())
    has_size = np.all(compiled.requests[profile] <= np.maximum(compiled.free[:, compiled.template_row(number)], 0))
    return sorted(keys) if has_size and not untolerated(node.taints, shape.tolerations) else []


def about_empty_pools(outcomes: Outcomes) -> Iterator[Doubt]:
    context, compiled = outcomes.context, outcomes.context.compiled
    huge_pages = [index for index, name in enumerate(compiled.resources) if name.startswith("hugepages-")]
    blocked = outcomes.profiles(outcomes.blocked)
    for number in range(len(context.groups)):
        if not (group := _described(context, number)) or not group.pool:
            continue
        name, service = node_groups([group.name]), group.pool.kind.split()[0]
        for profile in blocked if has_room(context, outcomes.final_groups, number) else ():
            if keys := unsure_labels(context, profile, number):
                text = (
                    f"The pod selects {listed(keys)}, which {service} sets itself. The description does not show "
                    f"whether the autoscaler expects that on the nodes of {name}, which is empty. {_TO_BE_SURE}"
                )
                pods = outcomes.blocked & (outcomes.profile == profile)
                yield Doubt(DoubtReason.TEMPLATE_INCOMPLETE, pods, text, group.id)
        if service == "GKE" and huge_pages:
            text = (
                f"The nodes of {name} have the huge pages that the pod requests, but the pool is empty, and upstream's "
                f"template for an empty pool has none. GKE does not publish whether its own does. {_TO_BE_SURE}"
            )
            wants = np.any(compiled.requests[:, huge_pages] > 0, axis=1)[outcomes.profile]
            pods = wants & outcomes.on_new_node & outcomes.in_group(group)
            yield Doubt(DoubtReason.TEMPLATE_INCOMPLETE, pods, text, group.id)
