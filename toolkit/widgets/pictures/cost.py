"""Nodes by utilisation, the causes that keep them, and replays side by side."""

from collections.abc import Iterator, Mapping, Sequence

from toolkit.analysis.idle.result import ScaleDown
from toolkit.analysis.idle.savings import Cause
from toolkit.common.duration import format_span
from toolkit.common.text import count, listed, money, monthly
from toolkit.engine import Replay
from toolkit.render.charts import COLOURS, figure, label, rule
from toolkit.render.idle_nodes import saving_of
from toolkit.render.replays import replay_charts
from toolkit.widgets.markup import Child, Element, code, folded, h, hint, note, table

_WIDTH, _HEIGHT, _LEFT, _FLOOR = 640, 96, 36, 90
_MOST_BARS = 300
_GOES, _BUSY, _OTHER, _DOUBT = COLOURS[2], "#999", "#7a6a58", "#e8d43a"
_CAUSE_COLOURS = tuple(colour for colour in COLOURS if colour != _GOES)


def colour_of(number: int) -> str:
    return _CAUSE_COLOURS[number] if number < len(_CAUSE_COLOURS) else _OTHER


def utilization_bars(down: ScaleDown, causes: Sequence[Cause]) -> Element:
    """A bar a node, the emptiest first. A node with several causes has the colour of the first."""
    cause_of = {node: number for number, cause in reversed(list(enumerate(causes))) for node in cause.nodes}
    nodes = down.nodes.sort("utilization", "name").head(_MOST_BARS)
    step = min(40.0, (_WIDTH - _LEFT) / max(1, nodes.height))

    def y(share: float) -> float:
        return round(_FLOOR - (_FLOOR - 6) * min(share, 1), 1)

    marks: list[Child] = [
        (rule(_LEFT, y(v), _WIDTH, y(v)), label(f"{v:.0%}", _LEFT - 4, y(v) + 4, "end")) for v in (0, 0.5, 1)
    ]
    keys: dict[str, str] = {}
    for place, node in enumerate(nodes.iter_rows(named=True)):
        if node["doubt"]:
            kind, colour = "cannot tell", _DOUBT
        elif (number := cause_of.get(node["name"])) is not None:
            kind, colour = f"cause {number + 1}" if colour_of(number) != _OTHER else "other causes", colour_of(number)
        elif node["removal_seconds"] is not None or node["waits"]:
            kind, colour = "goes", _GOES
        else:
            kind, colour = "stays", _BUSY
        keys[kind], x, top = colour, _LEFT + place * step, min(y(node["utilization"]), _FLOOR - 2)
        verdict = f"cannot tell. {node['doubt']}" if node["doubt"] else node["verdict"]
        about = h("title", f"{node['name']}: {node['utilization']:.0%} of its {node['resource']}, {verdict}")
        marks.append(
            h(
                "rect",
                about,
                x=round(x, 1),
                y=top,
                width=round(step * 0.85, 1),
                height=round(_FLOOR - top, 1),
                fill=colour,
            )
        )
        line = {"x1": round(x, 1), "x2": round(x + step, 1), "y1": y(node["threshold"]), "y2": y(node["threshold"])}
        marks.append(h("line", stroke="currentColor", stroke_dasharray="3 3", **line))
    title = f"The {nodes.height:,} emptiest nodes" if nodes.height < down.nodes.height else "Nodes by utilisation"
    return figure(f"{title} (dashed: the threshold)", dict(sorted(keys.items())), marks, _WIDTH, _HEIGHT, title)


def cause_card(number: int, cause: Cause, currency: str | None, attempt: Child = None) -> Element:
    cost = "" if cause.cost_per_month is None else f", {monthly(cause.cost_per_month, currency)}"
    keeps = h("span", f"Keeps {count(len(cause.nodes), 'idle node')}{cost}.", title=listed(cause.nodes, 20))
    lead = h("span", "■ ", style=f"color:{colour_of(number)}"), h("strong", f"{number + 1}. {cause.description} ")
    words: list[Child] = [h("", lead, keeps if cause.nodes else None)]
    if fix := cause.fix:
        words += [h("p", f"{fix.description} ", h("strong", f"{saving_of(fix)}.")), hint(f"Risk: {fix.caveat}")]
    how = folded("How to make it real", code(fix.code)) if fix else None
    return h(".card.fix", h(".row.top", h(".grow", words), attempt), how)


def side_by_side(replays: Mapping[str, Replay]) -> Iterator[Element]:
    first = next(iter(replays.values()))
    is_priced = all(each.cost is not None for each in replays.values())

    def row(name: str, each: Replay) -> Element:
        cost = money(each.cost_per_month or 0, each.currency) if is_priced else f"{each.core_hours:,.0f}"
        if each is not first and first.cost and each.cost is not None:
            cost += f" ({each.cost / first.cost - 1:+.1%})"
        waits = map(format_span, (each.mean_wait_seconds, each.p95_wait_seconds))
        figures = (cost, *waits, f"{each.evictions:,}", f"{each.still_pending:,}")
        return h("tr", h("td", name), (h("td.number", text) for text in figures))

    head = [
        "Settings",
        ">A month" if is_priced else ">Core-hours",
        ">Mean wait",
        ">95% wait",
        ">Evictions",
        ">Left pending",
    ]
    yield table(head, (row(*each) for each in replays.items()))
    yield from replay_charts(replays)
    yield from map(note, dict.fromkeys(warning for each in replays.values() for warning in each.warnings))
