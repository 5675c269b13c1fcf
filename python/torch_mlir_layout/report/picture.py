"""A report as a Graphviz picture, coloured by layout.

A network has hundreds of ops, so a box stands for a run of ops in one layout with no permute
between them, and the runs that repeated layers have in common are drawn once.
"""

import textwrap
from collections import Counter, defaultdict
from itertools import cycle

from pygraphviz import AGraph
from rich.filesize import decimal

from ..failures import plain
from ..mlir.locations import place_of
from .facts import Facts, Node, Permute
from .wording import any_index, order, short_op, summary

_UNCHANGED = "#eeeeee"
# Light tints of the Okabe-Ito palette, which stay distinct under colour blindness.
_COLORS = ("#a9d8f4", "#f7d387", "#8fd9c2", "#e6bcd3", "#f7f1a0", "#8fb5dc", "#efb08a")
_PERMUTE = "#c1121f"
_OPS_SHOWN = 6
_LINE_WIDTH = 44

Run = list[Node]


def to_dot(report: Facts) -> str:
    runs, run_of_node = _split_into_runs(report)
    repeats: dict[object, list[Run]] = defaultdict(list)
    for run in runs:
        repeats[_likeness(run)].append(run)
    numbers = {likeness: number for number, likeness in enumerate(repeats)}
    box_of_run = [numbers[_likeness(run)] for run in runs]

    arrows: dict[tuple[int, int], set[int]] = defaultdict(set)
    for edge in report.edges:
        source, target = run_of_node[edge.source], run_of_node[edge.target]
        if source != target or edge.permute is not None:
            permutes = arrows[box_of_run[source], box_of_run[target]]
            permutes.update(() if edge.permute is None else (edge.permute,))

    layouts = dict.fromkeys(node.layout for node in report.nodes if node.layout)
    colors = {(): _UNCHANGED, **dict(zip(layouts, cycle(_COLORS)))}
    lines = [
        f"graph [label={_label(summary(report))} labelloc=t fontname=Helvetica ranksep=0.3]",
        'node [shape=box style="rounded,filled" color="#777777" fontname=Helvetica fontsize=11]',
        'edge [color="#888888" fontname=Helvetica fontsize=10]',
        *(_box(number, same, colors[same[0][0].layout]) for number, same in enumerate(repeats.values())),
        *(_arrow(*ends, [report.permutes[i] for i in sorted(permutes)]) for ends, permutes in arrows.items()),
    ]
    return "digraph layouts {\n" + "".join(f"  {line}\n" for line in lines) + "}"


def to_svg(report: Facts) -> str:
    return AGraph(string=to_dot(report)).draw(format="svg", prog="dot").decode().rstrip()


def _split_into_runs(report: Facts) -> tuple[list[Run], list[int]]:
    """Cut the nodes, which are in program order, where the layout changes or a permute arrives."""
    after_permute = {edge.target for edge in report.edges if edge.permute is not None}
    runs: list[Run] = []
    run_of_node = []
    for index, node in enumerate(report.nodes):
        last = runs[-1][-1] if runs else None
        if (
            last is None
            or index in after_permute
            or (last.function, last.layout) != (node.function, node.layout)
        ):
            runs.append([])
        runs[-1].append(node)
        run_of_node.append(len(runs) - 1)
    return runs, run_of_node


def _likeness(run: Run) -> object:
    first = run[0]
    return first.function, first.layout, any_index(place_of(first.location).layer), tuple(n.op for n in run)


def _box(number: int, repeats: list[Run], color: str) -> str:
    run = repeats[0]
    layers = [layer for node in run if (layer := place_of(node.location).layer)]
    title = layers[0] if layers else run[0].function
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


def _arrow(source: int, target: int, permutes: list[Permute]) -> str:
    # An arrow back to an earlier box enters the next repeat, and should not reorder the page.
    attributes = ["style=dashed constraint=false"] if target <= source else []
    if permutes:
        count = "permute" if len(permutes) == 1 else f"{len(permutes)} permutes"
        label = _label([f" {count}, {decimal(sum(permute.bytes for permute in permutes))}"])
        attributes.append(f'label={label} color="{_PERMUTE}" fontcolor="{_PERMUTE}" penwidth=2')
    return f"box{source} -> box{target} [{' '.join(attributes)}]"


def _label(lines: list[str]) -> str:
    """Quote lines so that Graphviz reads no escape and no entity in them."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(plain(line).translate(escapes) for line in lines) + '"'
