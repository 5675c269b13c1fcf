"""`--mlir-timing`: one report for parsing, the passes and the output, in the stock tool's forms."""

from __future__ import annotations

import json
import os
import re
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

# With threads there are two columns of times. The last is wall time.
_MLIR_ROW = re.compile(r"([\d.]+) \( *[\d.]+%\)  ( *)([^\s\d].*)")
_RULE = "===" + "-" * 73 + "==="


@dataclass
class _Row:
    name: str
    seconds: float
    children: list[_Row] = field(default_factory=list)


class Stopwatch:
    def __init__(self) -> None:
        self._start = time.perf_counter()
        self._rows: list[_Row] = []

    @contextmanager
    def measuring(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self._rows.append(_Row(name, time.perf_counter() - start))

    def run_passes(self, managers: list[PassManager], module: ir.Module, *, timed: bool) -> None:
        """Run the managers, and use them up."""
        while managers:
            if timed:
                managers[0].enable_timing()
            try:
                managers[0].run(module.operation)
            finally:
                if timed:
                    self._destroy_first(managers)
                else:
                    del managers[0]

    def _destroy_first(self, managers: list[PassManager]) -> None:
        """Take in the report that it prints then. The C API offers pass times in no other way."""
        with tempfile.TemporaryFile("w+") as report:
            stderr = os.dup(2)
            os.dup2(report.fileno(), 2)
            del managers[0]
            os.dup2(stderr, 2)
            os.close(stderr)
            report.seek(0)
            levels = [self._rows]
            for seconds, indent, name in _MLIR_ROW.findall(report.read()):
                if name not in ("Rest", "Total"):
                    row = _Row(name, float(seconds))
                    del levels[len(indent) // 2 + 1 :]
                    levels[-1].append(row)
                    levels.append(row.children)

    def print_report(self, display: str, form: str) -> None:
        total = time.perf_counter() - self._start
        rest = max(0.0, total - sum(row.seconds for row in self._rows))
        rows = self._rows if display == "tree" else _summed_by_name(self._rows)
        rows = [*rows, _Row("Rest", rest), _Row("Total", total)]
        if form == "json":
            print(json.dumps([_as_json(row, total) for row in rows], indent=2), file=sys.stderr)
            return
        lines = [_RULE, " " * 25 + "... Execution time report ...", _RULE]
        lines += [f"  Total Execution Time: {total:.4f} seconds", "", "  ----Wall Time----  ----Name----"]
        for depth, row in _walk(rows):
            lines.append(f"{row.seconds:10.4f} ({row.seconds / total:6.1%})  {'  ' * depth}{row.name}")
        print(*lines, sep="\n", file=sys.stderr)


def _walk(rows: Sequence[_Row], depth: int = 0) -> Iterator[tuple[int, _Row]]:
    for row in rows:
        yield depth, row
        yield from _walk(row.children, depth + 1)


def _summed_by_name(rows: Sequence[_Row]) -> list[_Row]:
    sums: dict[str, float] = defaultdict(float)
    for _, row in _walk(rows):
        sums[row.name] += row.seconds
    return sorted((_Row(*item) for item in sums.items()), key=lambda row: -row.seconds)


def _as_json(row: _Row, total: float) -> dict[str, Any]:
    wall = {"duration": round(row.seconds, 4), "percentage": round(100 * row.seconds / total, 1)}
    return {"wall": wall, "name": row.name, "passes": [_as_json(child, total) for child in row.children]}
