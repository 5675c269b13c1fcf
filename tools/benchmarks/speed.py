"""Times each model on IREE, compiled by stock torch-mlir and with the plugin, and in eager PyTorch.

A speed-up is the median of the rounds' ratios; the spread is their quartiles.
"""

import argparse
import io
import json
import math
import os
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from iree.compiler import CompilerToolError
from torch_mlir import ir

from e2e.models import Model
from e2e.values import relative_error
from torch_mlir_layout import lowering, optimize
from torch_mlir_layout.mlir.stages import run_pipeline

from ..tables import add_models_option, each_model, print_table
from .chart import draw_speedups
from .iree_artifacts import CACHE, PRESETS, LoadedModel, compile_cached
from .timing import Quartiles, speedup, take_turns, with_spread

_BEST = "its best flags"

Runner = tuple[str, str]
"""Who made it (stock, plugin or eager), and with which of IREE's flags."""


@dataclass(frozen=True)
class Timing:
    model: str
    milliseconds: dict[str, float]
    megabytes: dict[str, float]
    """The most that a binary has allocated at a time. Weights count only if IREE packs them on loading."""
    speedups: dict[str, Quartiles]
    """By IREE's flags, the same on both sides; and with each side at its best."""
    error: float
    """The largest error of a binary against eager."""
    is_unchanged: bool
    """If so the ratios are the noise of the measurement."""


def bytecode(module: ir.Module) -> bytes:
    lowering.lower(module, "linalg-on-tensors")
    # Locations name source lines, which would change the cache key with every edit.
    run_pipeline(module, "stripping locations", "strip-debuginfo")
    stream = io.BytesIO()
    module.operation.write_bytecode(stream)
    return stream.getvalue()


def binaries(name: str, modules: dict[str, bytes], presets: list[str]) -> dict[Runner, Path]:
    """Those that IREE can compile."""
    runners = [(side, flags) for flags in presets for side in modules]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        keys = dict.fromkeys((modules[side], flags) for side, flags in runners)
        jobs = {key: pool.submit(compile_cached, *key) for key in keys}
    paths = {}
    for side, flags in runners:
        try:
            paths[side, flags] = jobs[modules[side], flags].result()
        except CompilerToolError as error:
            print(f"{name}, {side}, {flags}: {str(error)[:400]}", file=sys.stderr)
    return paths


def time_model(model: Model, absorb: str, presets: list[str], seconds: float) -> Timing:
    optimized = model.imported()
    optimize(optimized, absorb=absorb)
    modules = {"stock": bytecode(model.imported()), "plugin": bytecode(optimized)}
    paths = binaries(model.name, modules, presets)
    loaded = {runner: LoadedModel(path, model.arrays) for runner, path in paths.items()}
    error = max(relative_error([binary.result()], model.expected) for binary in loaded.values())
    megabytes = {", ".join(runner): binary.peak_bytes() / 1e6 for runner, binary in loaded.items()}
    rivals = {runner: binary.run for runner, binary in loaded.items()}
    with torch.no_grad():
        samples = take_turns({**rivals, ("eager", "PyTorch"): lambda: model.network(*model.inputs)}, seconds)
    medians = {runner: statistics.median(times) for runner, times in samples.items()}
    speedups = {
        flags: speedup(samples["stock", flags], samples["plugin", flags])
        for flags in presets
        if all((side, flags) in paths for side in modules)
    }
    milliseconds = {", ".join(runner): 1e3 * median for runner, median in medians.items()}
    if speedups and len(presets) > 1:
        stock, plugin = (min((r for r in paths if r[0] == side), key=medians.__getitem__) for side in modules)
        speedups[_BEST] = speedup(samples[stock], samples[plugin])
        milliseconds[f"stock, {_BEST}"] = 1e3 * medians[stock]
    return Timing(model.name, milliseconds, megabytes, speedups, error, modules["stock"] == modules["plugin"])


def print_timings(timings: list[Timing]) -> None:
    times = list(dict.fromkeys(name for timing in timings for name in timing.milliseconds))
    ratios = list(dict.fromkeys(name for timing in timings for name in timing.speedups))
    rows = [
        [
            timing.model + " *" * timing.is_unchanged,
            *(f"{timing.milliseconds.get(name, math.nan):.1f}" for name in times),
            *(with_spread(timing.speedups.get(name, (math.nan,) * 3)) for name in ratios),
            f"{timing.error:.0e}",
        ]
        for timing in timings
    ]
    means = (
        statistics.geometric_mean(timing.speedups[name][1] for timing in timings if name in timing.speedups)
        for name in ratios
    )
    rows.append(["Geometric mean", *[""] * len(times), *(f"{mean:.2f}" for mean in means), ""])
    print_table(
        ["Model", *(f"{name}, ms" for name in times), *(f"Speed-up, {name}" for name in ratios), "Error"],
        rows,
    )


def print_memory(timings: list[Timing]) -> None:
    names = list(dict.fromkeys(name for timing in timings for name in timing.megabytes))
    rows = [[t.model, *(f"{t.megabytes.get(name, math.nan):.1f}" for name in names)] for t in timings]
    print_table(["Model", *(f"{name}, peak MB" for name in names)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_models_option(parser)
    parser.add_argument("--absorb", choices=["none", "auto", "all"], default="auto")
    parser.add_argument(
        "--iree",
        nargs="+",
        choices=PRESETS,
        default=list(PRESETS),
        help="flag presets; O3 includes data tiling, and im2col adds IREE's own to O3",
    )
    parser.add_argument("--seconds", type=float, default=6, help="time spent on each model's rounds")
    parser.add_argument("--chart", type=Path, default=CACHE.parent / "speed.svg", help="an .svg or .png file")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    options = parser.parse_args()

    torch.set_num_threads(1)
    timings: list[Timing] = []
    problems = []
    for model in each_model(options.models):
        timings.append(timing := time_model(model, options.absorb, options.iree, options.seconds))
        if timing.error > model.tolerance:
            problems.append(f"{model.name}: differs from eager by {timing.error:.1e}")
        if any(f"stock, {flags}" in timing.milliseconds for flags in options.iree - timing.speedups.keys()):
            problems.append(f"{model.name}: IREE compiles stock's module and not ours")
        if options.json:
            options.json.write_text(json.dumps(timings, default=asdict, indent=1))

    print_timings(timings)
    print()
    print_memory(timings)
    bars = {
        f"against stock at {name}": {t.model: t.speedups[key] for t in timings if key in t.speedups}
        for name, key in (("the same flags", options.iree[0]), (_BEST, _BEST))
    }
    draw_speedups({name: bar for name, bar in bars.items() if bar}, options.chart)
    print(f"\nChart: {options.chart}")
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
