"""Times each model on IREE, compiled by stock torch-mlir and with the plugin.

The two binaries run in turn, swapping order each round, so that drift in the machine's speed hits
both alike. The speed-up is the median of the rounds' ratios; the spread is their quartiles.
"""

import argparse
import json
import math
import statistics
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from iree.compiler import CompilerToolError
from torch_mlir import ir

from e2e.models import Model
from e2e.values import relative_error
from torch_mlir_layout import lowering, optimize
from torch_mlir_layout.mlir.stages import run_pipeline

from ..tables import add_models_option, each_model, print_table
from .chart import draw_speedups
from .iree_artifacts import CACHE, PRESETS, LoadedModel, compile_cached

_SHORTEST_SAMPLE = 0.02
_FEWEST_ROUNDS = 7


@dataclass(frozen=True)
class Timing:
    model: str
    stock_ms: float
    plugin_ms: float
    speedup: float
    low: float
    high: float
    error: float
    """The larger of the two binaries' errors against eager."""
    same_binary: bool
    """If so the ratio is the noise of the measurement."""


def binary(module: ir.Module, preset: str) -> Path:
    lowering.lower(module, "linalg-on-tensors")
    # Locations name source lines, which would change the cache key with every edit.
    run_pipeline(module, "stripping locations", "strip-debuginfo")
    return compile_cached(module, preset)


def time_model(model: Model, absorb: str, preset: str, seconds: float) -> Timing:
    optimized = model.imported()
    optimize(optimized, absorb=absorb)
    paths = binary(model.imported(), preset), binary(optimized, preset)
    stock, plugin = (LoadedModel(path, model.arrays) for path in paths)
    error = max(relative_error([loaded.result()], model.expected) for loaded in (stock, plugin))

    one_call = stock.seconds(1)
    calls = math.ceil(_SHORTEST_SAMPLE / one_call)
    samples: dict[LoadedModel, list[float]] = {stock: [], plugin: []}
    for index in range(max(_FEWEST_ROUNDS, int(seconds / (2 * calls * one_call)))):
        for loaded in (stock, plugin) if index % 2 else (plugin, stock):
            samples[loaded].append(loaded.seconds(calls))
    ratios = [before / after for before, after in zip(samples[stock], samples[plugin], strict=True)]
    low, median, high = statistics.quantiles(ratios, n=4)
    stock_ms, plugin_ms = (1e3 * statistics.median(samples[loaded]) for loaded in (stock, plugin))
    return Timing(model.name, stock_ms, plugin_ms, median, low, high, error, paths[0] == paths[1])


def print_timings(preset: str, timings: list[Timing]) -> None:
    print(f"\nIREE flags: {preset}\n")
    print_table(
        ["Model", "Stock, ms", "Plugin, ms", "Speed-up", "Quartiles", "Error against eager"],
        [
            [
                timing.model + (" (same binary)" if timing.same_binary else ""),
                f"{timing.stock_ms:.2f}",
                f"{timing.plugin_ms:.2f}",
                f"{timing.speedup:.2f}x",
                f"{timing.low:.2f} to {timing.high:.2f}",
                f"{timing.error:.0e}",
            ]
            for timing in timings
        ],
    )
    mean = statistics.geometric_mean(timing.speedup for timing in timings)
    print(f"\nGeometric mean: {mean:.2f}x over {len(timings)} models")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_models_option(parser)
    parser.add_argument("--absorb", choices=["none", "auto", "all"], default="auto")
    parser.add_argument(
        "--iree",
        nargs="+",
        choices=PRESETS,
        default=["default"],
        help="flag presets; O3 includes data tiling",
    )
    parser.add_argument("--seconds", type=float, default=3, help="time spent on each model's rounds")
    parser.add_argument("--chart", type=Path, default=CACHE.parent / "speed.svg", help="an .svg or .png file")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    options = parser.parse_args()

    timings: dict[str, list[Timing]] = {}
    problems = []
    for model in each_model(options.models):
        for preset in options.iree:
            try:
                timing = time_model(model, options.absorb, preset, options.seconds)
            except CompilerToolError as error:
                problems.append(f"{model.name} ({preset}): {str(error)[:400]}")
                continue
            timings.setdefault(preset, []).append(timing)
            if timing.error > model.tolerance:
                problems.append(f"{model.name} ({preset}): differs from eager by {timing.error:.1e}")

    for preset, measured in timings.items():
        print_timings(preset, measured)
    if timings:
        bars = {
            f"IREE {preset}": {t.model: (t.low, t.speedup, t.high) for t in measured}
            for preset, measured in timings.items()
        }
        draw_speedups(bars, options.chart)
        print(f"\nChart: {options.chart}")
    if options.json:
        options.json.write_text(json.dumps(timings, default=asdict, indent=1))
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
