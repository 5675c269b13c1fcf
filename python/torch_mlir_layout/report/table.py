"""A report as text for a terminal."""

import io
from collections.abc import Container, Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table
from rich.text import Text

from ..failures import plain
from .facts import Facts, Pin
from .groups import Group, group_permutes
from .wording import nest_lines, order, shape_of, short_op, summary

_WIDTH_OF_COLUMNS = 130


def to_table(report: Facts, *, width: int, color: bool = False) -> str:
    output = io.StringIO()
    # Everything is printed as Text, in which rich looks for no markup.
    console = Console(file=output, width=width, force_terminal=color, force_jupyter=False)
    console.print(Text("\n".join(map(plain, summary(report)))))
    if report.permutes:
        console.print(_table(report))
    if lines := nest_lines(report):
        console.print(Text("\n".join(["", *map(plain, lines)])))
    return _stripped(output)


def columns_as_text(names: Sequence[str], rows: Iterable[Sequence[str]], figures: Container[int]) -> str:
    """The columns whose indices are among `figures` are set flush right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, name in enumerate(names):
        side: Any = "right" if index in figures else "left"
        table.add_column(Text(name), justify=side, no_wrap=index in figures, overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    Console(file=(output := io.StringIO()), width=_WIDTH_OF_COLUMNS, force_jupyter=False).print(table)
    return _stripped(output)


def _stripped(output: io.StringIO) -> str:
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())


def _table(report: Facts) -> Table:
    table = Table(box=box.HORIZONTALS, show_lines=True, pad_edge=False)
    table.add_column("Bytes", justify="right", no_wrap=True)
    table.add_column("Count", justify="right", no_wrap=True)
    table.add_column("Permute", overflow="fold")
    table.add_column("Why it stays", overflow="fold")
    several_functions = len({node.function for node in report.nodes}) > 1
    for group in group_permutes(report):
        permute = group.permute
        table.add_row(
            decimal(group.total_bytes),
            str(len(group.places)),
            Text(f"{shape_of(permute)}\nby {order(permute.dims)}"),
            Text("\n").join(
                [
                    _pin("from", permute.before),
                    _pin("to", permute.after),
                    *_where(group, several_functions),
                    *([Text(f"try: {plain(permute.remedy)}", style="green")] if permute.remedy else []),
                ]
            ),
        )
    return table


def _pin(side: str, pin: Pin) -> Text:
    style = "bold yellow" if pin.kind == "no_rule" else "bold"
    return Text.assemble(f"{side} ", (plain(short_op(pin.op)), style), f": {plain(pin.reason)}")


def _where(group: Group, name_function: bool) -> list[Text]:
    places = {
        "in function": group.permute.function if name_function else "",
        "in": group.place.label,
        "at": group.place.source,
    }
    return [Text(f"{word} {plain(name)}", style="dim") for word, name in places.items() if name]
