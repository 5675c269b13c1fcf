"""`--mlir-timing`. MLIR's C API prints its report only as a tree in text, so the other forms start there."""

import json
import os
import re
import sys
import tempfile
from collections import defaultdict
from typing import Any

# With threads there are two columns of times. The last is wall time.
_ROW = re.compile(r"([\d.]+) \( *([\d.]+)%\)  ( *)([^\s\d].*)")


def run_timed(managers: list[Any], module: Any, display: str, form: str) -> None:
    """Run the pass managers and use them up, since each prints its report as it is destroyed."""
    while managers:
        managers[0].enable_timing()
        try:
            managers[0].run(module.operation)
        finally:
            with tempfile.TemporaryFile("w+") as file, open(os.dup(2)) as stderr:
                os.dup2(file.fileno(), 2)
                del managers[0]
                os.dup2(stderr.fileno(), 2)
                file.seek(0)
                print(_converted(file.read(), display, form), file=sys.stderr)


def _converted(report: str, display: str, form: str) -> str:
    if (display, form) == ("tree", "text"):
        return report.rstrip()
    rows = [(float(row[1]), float(row[2]), len(row[3]) // 2, row[4]) for row in _ROW.finditer(report)]
    if display == "list":
        sums: dict[str, tuple[float, float]] = defaultdict(lambda: (0, 0))
        for time, share, _, name in rows[:-1]:
            sums[name] = round(sums[name][0] + time, 4), round(sums[name][1] + share, 1)
        rows[:-1] = sorted(((*total, 0, name) for name, total in sums.items()), reverse=True)
    if form == "text":
        heading = report.partition("\n\n")[0] + "\n\n  ----Wall Time----  ----Name----"
        return heading + "".join(f"\n{time:10.4f} ({share:5.1f}%)  {name}" for time, share, _, name in rows)
    levels: list[list[Any]] = [[]]
    for time, share, depth, name in rows:
        levels[depth + 1 :] = [[]]
        wall = {"duration": time, "percentage": share}
        levels[depth].append({"wall": wall, "name": name, "passes": levels[-1]})
    return json.dumps(levels[0], indent=2)
