"""Collects MLIR's diagnostics and prints them as the stock tool does."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from torch_mlir import ir

from ..mlir.locations import parts_of
from ..mlir.stages import message_of
from ..system.files import Source
from .flags import Values

_SEVERITIES = ("error", "warning", "remark")
# A line that holds a weight can be gigabytes long.
_LONGEST_QUOTED_LINE = 4096


class Place(NamedTuple):
    file: str
    line: int
    column: int


@dataclass(frozen=True)
class Diagnostic:
    severity: str
    message: str
    place: Place | None
    notes: tuple[Diagnostic, ...] = ()


@contextmanager
def collecting(context: ir.Context, source: Source, values: Values) -> Iterator[list[Diagnostic]]:
    """Yield a list that grows by each diagnostic that the flags let through."""
    collected: list[Diagnostic] = []

    shown = _SEVERITIES[: _SEVERITIES.index(values["mlir-diagnostic-verbosity-level"][:-1]) + 1]
    current_op = values["mlir-print-op-on-diagnostic"] and not values["verify-diagnostics"]

    def copy(diagnostic: ir.Diagnostic) -> Diagnostic:
        notes = tuple(
            note
            for note in map(copy, () if values["mlir-disable-diagnostic-notes"] else diagnostic.notes)
            if current_op or not note.message.startswith("see current operation: ")
        )
        severity = diagnostic.severity.name.lower()
        return Diagnostic(severity, message_of(diagnostic), _place(diagnostic.location, source), notes)

    def handle(diagnostic: ir.Diagnostic) -> bool:
        if diagnostic.severity.name.lower() in shown:
            collected.append(copy(diagnostic))
        return True

    # Otherwise the bindings keep errors for their exception, and the handler never sees them.
    context.emit_error_diagnostics = True
    with context.attach_diagnostic_handler(handle):
        yield collected


def unexplained_failure(source: Source) -> Diagnostic:
    """An error to show when the parser or a pass has failed without one."""
    return Diagnostic("error", "reading or a pass failed, and MLIR gave no reason", Place(source.name, 0, 0))


def show(diagnostic: Diagnostic, source: Source) -> None:
    place = diagnostic.place
    where = f"{place.file}:{place.line}:{place.column}" if place else "<unknown>:0"
    print(f"{where}: {diagnostic.severity}: {diagnostic.message}", file=sys.stderr)
    if place and (line := _source_line(place, source)):
        print(line, "^".rjust(place.column), sep="\n", file=sys.stderr)
    for note in diagnostic.notes:
        show(note, source)


def _place(location: ir.Location, source: Source) -> Place | None:
    """The first position in a file that a location holds."""
    for name, line, column in parts_of(str(location)):
        if column:
            # MLIR calls text that it parses from memory "-".
            return Place(source.name if name in ("-", source.path) else name, int(line), int(column))
    return None


def _source_line(place: Place, source: Source) -> str | None:
    if place.file != source.name or source.is_bytecode or place.line < 1:
        return None
    start = 0
    for _ in range(place.line - 1):
        start = source.content.find(b"\n", start) + 1
        if start == 0:
            return None
    line = source.content[start : start + _LONGEST_QUOTED_LINE].partition(b"\n")[0]
    return line.decode(errors="replace").rstrip() if len(line) < _LONGEST_QUOTED_LINE else None
