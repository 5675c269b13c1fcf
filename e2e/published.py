"""Reads the tables of docs/benchmarks.md, so that a test's bound is the figure that the docs claim."""

import re
from collections import Counter, defaultdict
from pathlib import Path

_PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def published(heading: str, figure: str = r"^(\d+)") -> dict[str, Counter[str]]:
    """A count from each cell of the first table under `heading`, by row and column. It is 0 if absent."""
    table = re.search(rf"^#+ {heading}\n.*?((?:^\|[^\n]*\n)+)", _PAGE.read_text("utf-8"), re.M | re.S)[1]
    (_, *columns), _, *rows = (re.split(r" *\| *", line.strip("| ")) for line in table.splitlines())
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for name, *cells in rows:
        for column, cell in zip(columns, cells, strict=True):
            counts[name][column] = sum(map(int, re.findall(figure, cell)))
    return counts
