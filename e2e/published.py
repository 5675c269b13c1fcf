"""Reads the tables of docs/benchmarks.md, so that a test's bound is the figure that the docs claim."""

import re
from pathlib import Path

_PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def published(heading: str) -> dict[str, dict[str, int]]:
    """The count that opens each cell of the first table under `heading`, by row and then by column."""
    table = re.search(rf"^#+ {heading}\n.*?((?:^\|[^\n]*\n)+)", _PAGE.read_text("utf-8"), re.M | re.S)[1]
    (_, *columns), _, *rows = (re.split(r" *\| *", line.strip("| ")) for line in table.splitlines())
    return {
        name: {column: int(cell.split()[0]) for column, cell in zip(columns, cells, strict=True)}
        for name, *cells in rows
    }
