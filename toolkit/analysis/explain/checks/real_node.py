"""Where the node that the autoscaler assumes for an empty group differs from the one that boots."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from toolkit.analysis.explain.checks.blockers import Blocker, Check
from toolkit.analysis.explain.checks.labels import Mismatch
from toolkit.analysis.explain.wording import amount, requirement_text
from toolkit.model.autoscaler.platforms import AWS_TEMPLATE_TAG, CAPACITY_ANNOTATION
from toolkit.model.nodes import NodeGroup
from toolkit.model.platform_labels import may_be_in_template
from toolkit.model.selectors import ZONE, Requirement

_ON_AWS = ("Auto Scaling group", "eksctl node group", "EKS managed node group")


def how_to_declare(group: NodeGroup, what: str, key: str) -> str:
    """A clause, or nothing. `what` is `label`, `taint` or `resources`."""
    kind = group.pool.kind if group.pool else ""
    if kind in _ON_AWS:
        return f"add the tag {AWS_TEMPLATE_TAG}/{what}/{key} to its Auto Scaling group"
    if "Machine" in kind:
        name = f"{what}s" if what != "resources" else "ephemeral-disk" if "storage" in key else "gpu-count"
        return f"add it to the annotation {CAPACITY_ANNOTATION}/{name}"
    return ""


def beside_real_node(group: NodeGroup, assumed: Sequence[Blocker], real: Sequence[Blocker]) -> Iterator[Blocker]:
    """From the pod's blockers on the autoscaler's template, and those on the real node."""
    short = {each.resource: each for each in real if each.check is Check.RESOURCES}
    for blocker in assumed:
        yield short.get(blocker.resource, blocker) if blocker.check is Check.RESOURCES else _hinted(group, blocker)
    known = {(each.check, each.resource, each.cause) if not isinstance(each.cause, dict) else None for each in assumed}
    for blocker in real:
        if (
            blocker.check in (Check.RESOURCES, Check.TAINT)
            and (blocker.check, blocker.resource, blocker.cause) not in known
        ):
            yield _unforeseen(group, blocker, is_added=not assumed)
        elif isinstance(blocker.cause, Mismatch) and not assumed:
            yield _only_assumed(group, blocker, blocker.cause.requirement)
        elif not assumed:
            yield blocker


def _hinted(group: NodeGroup, blocker: Blocker) -> Blocker:
    assert group.template
    if blocker.check is Check.UNDECLARED and (how := how_to_declare(group, "resources", blocker.resource or "")):
        return replace(blocker, text=f"{blocker.text}; {how}")
    if not isinstance(cause := blocker.cause, Mismatch):
        return blocker
    wanted, real = cause.requirement, group.template.real or group.template.node
    how, value = how_to_declare(group, "label", wanted.key), real.labels.get(wanted.key)
    if wanted.key == ZONE and any(map(wanted.accepts, group.zones)):
        return replace(
            blocker, text=f"{blocker.text}, as the autoscaler assumes one zone for a group that spans several"
        )
    if value is not None and wanted.accepts(value):
        sees = "may not see" if group.pool and may_be_in_template(group.pool.kind, wanted.key) else "cannot see"
        text = f"the autoscaler {sees} the label {wanted.key}={value}, which the pod requires and a new node will have"
        return Blocker(Check.UNSEEN_LABEL, f"{text}; {how}" if how else text, blocker.reason, Mismatch(wanted))
    if blocker.check is Check.MISSING_LABEL and how:
        return replace(blocker, text=f"{blocker.text}. If its nodes have that label, {how}")
    return blocker


def _only_assumed(group: NodeGroup, blocker: Blocker, wanted: Requirement) -> Blocker:
    assert group.template
    if (
        wanted.key not in group.template.node.labels
        or wanted.key in (group.template.real or group.template.node).labels
    ):
        return blocker
    text = (
        f"the pod requires {requirement_text(wanted)}, which only a node-template tag claims. The autoscaler adds a "
        "node, but a tag gives that node no label"
    )
    return Blocker(Check.MISSING_LABEL, text, blocker.reason, Mismatch(wanted))


def _unforeseen(group: NodeGroup, blocker: Blocker, *, is_added: bool) -> Blocker:
    assert group.template
    in_vain = ", and adds a node that the pod cannot use" * is_added
    if blocker.check is Check.TAINT:
        return replace(blocker, text=f"the autoscaler cannot see a taint of the real node{in_vain}: {blocker.text}")
    name = blocker.resource or ""
    assumes = amount(name, group.template.node.allocatable.get(name, 0))
    return replace(
        blocker, text=f"the autoscaler assumes {assumes}, which the node will not have{in_vain}: {blocker.text}"
    )
