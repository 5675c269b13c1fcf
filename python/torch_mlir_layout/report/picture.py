"""A report as a Graphviz picture, coloured by layout.

A network has hundreds of ops, so a box stands for a run of connected ops in one layout with no permute
between them, and layers that repeat one after another are drawn once. Every arrow leads forward.
"""

import textwrap
from collections import Counter, defaultdict
from itertools import cycle
from typing import NamedTuple

from pygraphviz import AGraph
from rich.filesize import decimal

from ..failures import plain
from ..mlir.locations import place_of
from .facts import Facts, Node, Permute
from .groups import any_index
from .wording import order, short_op, summary

_UNCHANGED = "#eeeeee"
# Light tints of the Okabe-Ito palette, which stay distinct under colour blindness.
_COLORS = ("#a9d8f4", "#f7d387", "#8fd9c2", "#e6bcd3", "#f7f1a0", "#8fb5dc", "#efb08a")
_PERMUTE = "#c1121f"
_OPS_SHOWN = 6
_LINE_WIDTH = 44
_TITLE_WIDTH = 120

Run = list[Node]


class _Spot(NamedTuple):
    """Where a run is drawn."""

    box: int
    first: int
    """The first box of the layers that repeat with it."""
    repeat: int


def to_dot(report: Facts) -> str:
    runs, run_of_node = _split_into_runs(report)
    boxes, box_of_run = _fold_repeats(runs)

    arrows: dict[tuple[str, str], set[int]] = defaultdict(set)
    onward = {}
    for edge in report.edges:
        if run_of_node[edge.source] == run_of_node[edge.target]:
            continue
        source, target = box_of_run[run_of_node[edge.source]], box_of_run[run_of_node[edge.target]]
        end = f"box{target.box}"
        if source.first == target.first and source.repeat != target.repeat:
            end = f"next{source.first}"
            onward[end] = f'{end} [label="next repeat" shape=plain style=""]'
        arrows[f"box{source.box}", end].update(() if edge.permute is None else (edge.permute,))

    layouts = dict.fromkeys(node.layout for node in report.nodes if node.layout)
    colors = {(): _UNCHANGED, **dict(zip(layouts, cycle(_COLORS)))}
    title = [textwrap.shorten(line, _TITLE_WIDTH) for line in summary(report)]
    lines = [
        f"graph [label={_label(title)} labelloc=t fontname=Helvetica ranksep=0.3]",
        'node [shape=box style="rounded,filled" color="#777777" fontname=Helvetica fontsize=11]',
        'edge [color="#888888" fontname=Helvetica fontsize=10]',
        *(_box(number, same, colors[same[0][0].layout]) for number, same in enumerate(boxes)),
        *onward.values(),
        *(_arrow(*ends, [report.permutes[i] for i in sorted(permutes)]) for ends, permutes in arrows.items()),
    ]
    return "digraph layouts {\n" + "".join(f"  {line}\n" for line in lines) + "}"


def to_svg(report: Facts) -> str:
    return AGraph(string=to_dot(report)).draw(format="svg", prog="dot").decode().rstrip()


def _split_into_runs(report: Facts) -> tuple[list[Run], list[int]]:
    """A node joins the latest run that feeds it, unless the layout changes or a permute arrives."""
    arriving = defaultdict(list)
    for edge in report.edges:
        arriving[edge.target].append(edge)
    runs: list[Run] = []
    run_of_node: list[int] = []
    for index, node in enumerate(report.nodes):
        edges = arriving[index]
        latest = max((run_of_node[edge.source] for edge in edges if edge.source < index), default=None)
        if (
            latest is None
            or runs[latest][0].layout != node.layout
            or any(e.permute is not None for e in edges)
        ):
            latest = len(runs)
            runs.append([])
        runs[latest].append(node)
        run_of_node.append(latest)
    return runs, run_of_node


def _fold_repeats(runs: list[Run]) -> tuple[list[list[Run]], list[_Spot]]:
    """Return the runs that each box stands for, and the spot of each run."""
    layers = [tuple(place_of(node.location).layer for node in run) for run in runs]
    likeness = [
        hash((run[0].function, run[0].layout, *(node.op for node in run), *map(any_index, names)))
        for run, names in zip(runs, layers, strict=True)
    ]

    def repeats(start: int, period: int) -> int:
        """How often the stretch comes in a row, each time in layers of another index."""
        end = start + period
        while (
            likeness[end : end + 1] == likeness[start : start + 1]
            and likeness[end : end + period] == likeness[start : start + period]
            and layers[end : end + period] != layers[end - period : end]
        ):
            end += period
        return (end - start) // period

    boxes: list[list[Run]] = []
    spots: list[_Spot] = []
    while (start := len(spots)) < len(runs):
        options = [(period, repeats(start, period)) for period in range(1, (len(runs) - start) // 2 + 1)]
        period, count = max((o for o in options if o[1] > 1), key=lambda o: o[0] * o[1], default=(1, 1))
        spots += [_Spot(len(boxes) + i, len(boxes), repeat) for repeat in range(count) for i in range(period)]
        boxes += [runs[start + i : start + period * count : period] for i in range(period)]
    return boxes, spots


def _box(number: int, repeats: list[Run], color: str) -> str:
    run = repeats[0]
    title = next(filter(None, (place_of(node.location).label for node in run)), run[0].function)
    if len(repeats) > 1:
        title = f"{any_index(title)}  ({len(repeats)} times)"
    counts = Counter(short_op(node.op) for node in run)
    # Pinned ops come first, since they are why the run has its layout.
    names = list(dict.fromkeys(short_op(node.op) for node in sorted(run, key=lambda node: not node.pinned)))
    ops = [name if counts[name] == 1 else f"{name}*{counts[name]}" for name in names[:_OPS_SHOWN]]
    if hidden := sum(counts[name] for name in names[_OPS_SHOWN:]):
        ops.append(f"{hidden} more")
    layout = f"now in order {order(run[0].layout)}" if run[0].layout else "layout as written"
    if run[0].layout and list(run[0].layout) == sorted(run[0].layout):
        layout = "entries reordered within dims"
    lines = [title, *textwrap.wrap(", ".join(ops), _LINE_WIDTH), layout]
    return f'box{number} [label={_label(lines)} fillcolor="{color}"]'


def _arrow(source: str, target: str, permutes: list[Permute]) -> str:
    attributes = ["style=dashed"] if target.startswith("next") else []
    if permutes:
        count = "permute" if len(permutes) == 1 else f"{len(permutes)} permutes"
        label = _label([f" {count}, {decimal(sum(permute.bytes for permute in permutes))}"])
        attributes.append(f'label={label} color="{_PERMUTE}" fontcolor="{_PERMUTE}" penwidth=2')
    return f"{source} -> {target} [{' '.join(attributes)}]"


def _label(lines: list[str]) -> str:
    """Quote lines so that Graphviz reads no escape and no entity in them."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(plain(line).translate(escapes) for line in lines) + '"'
