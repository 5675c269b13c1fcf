"""What a run of the layout optimiser did, and why each remaining permute stayed."""

from dataclasses import replace
from typing import Any

from frozendict import frozendict
from msgspec import convert

from . import document, picture, table
from .facts import Edge, Facts, Layer, Node, Permute, Pin

__all__ = ["Edge", "Layer", "Node", "Permute", "Pin", "Report"]


class Report(Facts):
    """The facts of a run, and the forms in which `torch-layout explain` writes them."""

    def to_table(self, *, width: int = 110) -> str:
        """The totals, then each permute left with the reason."""
        return table.to_table(self, width=width)

    def to_json(self) -> str:
        """What the table says, as JSON."""
        return document.to_json(self)

    def to_dot(self) -> str:
        """The graph, coloured by layout, as Graphviz source."""
        return picture.to_dot(self)

    def to_svg(self) -> str:
        """The same graph as SVG."""
        return picture.to_svg(self)

    def __str__(self) -> str:
        return self.to_table()


def report_from_native(raw: dict[str, Any]) -> Report:
    """Build a `Report` from the dictionary that the extension returns."""
    report = convert(raw, Report)
    tables = {name: frozendict(table) for name, table in vars(report).items() if isinstance(table, dict)}
    return replace(report, **tables)  # type: ignore[arg-type]
