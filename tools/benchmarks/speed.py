"""Measures the plugin beside ONNX Runtime, OpenVINO and stock torch-mlir, and checks the targets.

Each result is saved as it comes and replaces the one before it, so runs add up. A speed is the median of the
rounds' ratios, with their quartiles.
"""

import argparse
import json
import os
import statistics
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

import torch

from torch_mlir_layout.system.files import atomic_output
from torch_mlir_layout.system.limits import limit_memory

from ..tables import print_table
from .chart import draw_speedups
from .contest import ONNX_RUNTIME, STOCK, Contest, Result
from .groups import AGAINST_PEERS, GROUPS, Group
from .iree_artifacts import CACHE, processor
from .speedups import with_spread

_AVX2 = "x86-64-v3"
_WORKLOADS = {workload.name: workload for group in GROUPS.values() for workload in group.workloads}
_UNITS_AND_FIGURES = {
    Contest.speed: ("ms", "Speed"),
    Contest.memory: ("MB", "Ratio"),
    Contest.build_time: ("s", "Seconds"),
}
_CHARTED = ("headline", "fast_math", "two_threads")


def _held_to_avx2(groups: dict[str, Group]) -> dict[str, Group]:
    """ONNX Runtime has no such setting, so it is left out."""
    os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    return {
        name: replace(group, rivals=[rival for rival in group.rivals if rival != ONNX_RUNTIME])
        for name, group in groups.items()
        if group.rivals != (ONNX_RUNTIME,)
    }


def _saved(path: Path) -> dict:
    return json.loads(path.read_text()) if path.exists() else {}


def _save(path: Path, machine: str, group: str, case: str, result: Result) -> None:
    saved = _saved(path)
    saved.setdefault(machine, {}).setdefault(group, {})[case] = asdict(result)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_output(path) as file:
        file.write(json.dumps(saved, indent=1).encode())


def _measure(
    groups: dict[str, Group], models: Sequence[str], cpu: str, seconds: float
) -> Iterator[tuple[str, str, Result]]:
    for workload in map(_WORKLOADS.get, models):
        with closing(Contest(workload, cpu, seconds)) as contest:
            for name, group in groups.items():
                for case, shape in workload.cases.items() if workload in group.workloads else ():
                    yield (
                        name,
                        case,
                        group.measure(contest, (group.side, *group.rivals), shape, group.threads),
                    )


def _figure(result: Result) -> str:
    if not result.figure:
        return "none"
    low, median, high = result.figure
    return f"{median:.2f}" if low == high else with_spread(result.figure)


def _mean(results: dict[str, Result]) -> float | None:
    figures = [result.figure[1] for result in results.values() if result.figure]
    return statistics.geometric_mean(figures) if figures else None


def _print_group(group: Group, results: dict[str, Result]) -> None:
    sides, (unit, figure) = (group.side, *group.rivals), _UNITS_AND_FIGURES[group.measure]
    rows = [
        [case, *(f"{r.costs[side]:.3g}" if side in r.costs else "none" for side in sides), _figure(r)]
        for case, r in results.items()
    ]
    if group.mean and (mean := _mean(results)):
        count = sum(bool(result.figure) for result in results.values())
        share = "" if count == len(group.cases) else f" of {count} of {len(group.cases)}"
        rows.append([f"Geometric mean{share}", *[""] * len(sides), f"{mean:.2f}"])
    print_table(["Model", *(f"{side}, {unit}" for side in sides), figure], rows)
    for case, result in results.items():
        if STOCK in result.faults:
            print(f"\nOn {case}, stock {result.faults[STOCK]}")


def _misses(group: Group, results: dict[str, Result], is_avx2: bool) -> Iterator[str]:
    """Stock may fail. A peer may not, since the speed would then be against the other one alone."""
    for case, result in results.items():
        yield from (f"{case}: {side} {fault}" for side, fault in result.faults.items() if side != STOCK)
        if result.figure and result.figure[1] < group.least:
            yield f"{case}: {result.figure[1]:.3f} is below {group.least}"
        if result.figure and result.figure[1] > group.most:
            yield f"{case}: {result.figure[1]:.3f} is above {group.most}"
    least = (is_avx2 and group.mean_on_avx2) or group.mean
    if len(results) == len(group.cases) and (mean := _mean(results)) and mean < least:
        yield f"the geometric mean, {mean:.3f}, is below {least}"


def _report(groups: dict[str, Group], saved: dict, is_avx2: bool, chart: Path) -> list[str]:
    """Print the tables, draw the chart, and return the targets that are missed."""
    misses, series = [], {}
    for name, group in groups.items():
        results = {case: Result(**saved[name][case]) for case in group.cases if case in saved.get(name, {})}
        print(f"\n{name}: {len(results)} of {len(group.cases)} measured\n")
        if results:
            _print_group(group, results)
        misses += [f"{name}: {miss}" for miss in _misses(group, results, is_avx2)]
        if name in _CHARTED and _mean(results):
            series[name] = {case: result.figure for case, result in results.items() if result.figure}
    if series:
        draw_speedups(series, chart)
    return misses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--groups",
        nargs="+",
        choices=[*GROUPS, "all"],
        help="default: those against ONNX Runtime and OpenVINO, or all with --report",
    )
    parser.add_argument("--models", nargs="+", choices=_WORKLOADS, metavar="NAME", help=", ".join(_WORKLOADS))
    parser.add_argument("--report", action="store_true", help="measure nothing, and report what is saved")
    parser.add_argument("--cpu", choices=["host", _AVX2], default="host", help=f"{_AVX2} holds all to AVX2")
    parser.add_argument("--seconds", type=float, default=1.5, help="time spent on each model's rounds")
    parser.add_argument("--json", type=Path, default=CACHE.parent / "speed.json", help="the saved results")
    parser.add_argument("--chart", type=Path, default=CACHE.parent / "speed.svg", help="an .svg or .png file")
    options = parser.parse_args()

    names = options.groups or (GROUPS if options.report else AGAINST_PEERS)
    groups = {name: group for name, group in GROUPS.items() if name in names or "all" in names}
    machine = processor()
    if options.cpu == _AVX2:
        groups, machine = _held_to_avx2(groups), f"{machine}, held to AVX2"
    for model in options.models or ():
        if not any(_WORKLOADS[model] in group.workloads for group in groups.values()):
            parser.error(f"{model} is in none of these groups: {', '.join(groups)}")
    if not options.report:
        limit_memory(0.7)
        for name, case, result in _measure(
            groups, options.models or _WORKLOADS, options.cpu, options.seconds
        ):
            _save(options.json, machine, name, case, result)
            print(name, case, _figure(result), *result.faults.items(), file=sys.stderr, flush=True)
    if not (saved := _saved(options.json).get(machine)):
        sys.exit(f"{options.json} has no results for {machine}")
    print(machine)
    is_avx2 = options.cpu == _AVX2 or torch.backends.cpu.get_cpu_capability() == "AVX2"
    sys.exit("\n".join(_report(groups, saved, is_avx2, options.chart)) or None)


if __name__ == "__main__":
    main()
