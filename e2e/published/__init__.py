"""The counts that the docs publish. The tests take them as bounds, and `tools.docs` makes tables of them."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path


def _path(table: str) -> Path:
    return Path(__file__).with_name(f"{table}.csv")


def rows(table: str) -> list[dict[str, str]]:
    """One for each model and optimiser, or for each op and output."""
    return list(csv.DictReader(_path(table).read_text().splitlines()))


def published(table: str, figure: str) -> dict[str, Counter[str]]:
    """By model and optimiser. It is 0 if absent."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows(table):
        counts[row["model"]][row["optimiser"]] = int(row[figure])
    return counts


def publish(table: str, measured: Iterable[Sequence[object]]) -> None:
    """Replace the rows that have the same first two cells as these, and keep the others."""
    old = csv.reader(_path(table).read_text().splitlines())
    merged = {(row[0], row[1]): row for row in (*old, *measured)}
    with _path(table).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(merged.values())
