"""What became of each choice, and the table that shows it."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..failures import plain

_WIDTH = 110


@dataclass(eq=False)
class Row:
    name: str
    flags: str = ""
    seconds: float | None = None
    """The time that one call takes."""
    remark: str = ""


def to_table(rows: Sequence[Row], baseline: Row) -> str:
    table = Table("Choice", "IREE's flags", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    table.add_column("ms", justify="right", no_wrap=True)
    table.add_column(f"Speed against {baseline.name}", justify="right")
    table.add_column("Remark", overflow="fold")
    for row in sorted(rows, key=lambda row: (row.seconds is None, row.seconds)):
        time = f"{1e3 * row.seconds:.3f}" if row.seconds else ""
        speed = f"{baseline.seconds / row.seconds:.2f}" if row.seconds and baseline.seconds else ""
        table.add_row(*(Text(plain(cell)) for cell in (row.name, row.flags, time, speed, row.remark)))
    Console(file=(output := io.StringIO()), width=_WIDTH, force_jupyter=False).print(table)
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())
