"""Times each model beside stock torch-mlir, ONNX Runtime and eager PyTorch, and checks the targets for speed.

A speed is the median of the rounds' ratios; the spread is their quartiles.
"""

import argparse
import json
import statistics
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from e2e.models import MODELS
from e2e.models.races import RACES
from e2e.models.suite import HEADLINE
from torch_mlir_layout.runner.iree_compiler import FLAG_SETS
from torch_mlir_layout.system.limits import limit_memory

from ..tables import add_models_option, each_model, print_table
from .chart import draw_speedups
from .contest import EAGER, FAST_MATH, ONNX_RUNTIME, PLUGIN, STOCK, Contest, Rules, Timing
from .iree_artifacts import CACHE
from .speedups import Quartiles, with_spread

_ALL = {**HEADLINE, **MODELS, **{name: race.model for name, race in RACES.items()}}
_RATIOS = {
    "Plugin against stock": (PLUGIN, STOCK),
    "Plugin against ONNX Runtime": (PLUGIN, ONNX_RUNTIME),
    "fast_math against ONNX Runtime": (FAST_MATH, ONNX_RUNTIME),
}
_LEAST_AGAINST_STOCK = 0.95
_LEAST_HEADLINE, _LEAST_HEADLINE_MEAN = 0.7, 0.9
_MOST_MEMORY = 2
# What a candidate may take however small the model is.
_FREE_MEGABYTES = 2 * 2**20 / 1e6


def speeds(timings: list[Timing], side: str, rival: str) -> dict[str, Quartiles]:
    return {t.model: t.speed(side, rival) for t in timings if {side, rival} <= t.samples.keys()}


def mean_speed(timings: list[Timing], side: str, rival: str) -> float:
    return statistics.geometric_mean(
        [median for _, median, _ in speeds(timings, side, rival).values()] or [1]
    )


def race_speed(timing: Timing) -> Quartiles:
    rival = RACES[timing.model].rival
    return timing.speed(FAST_MATH if rival == ONNX_RUNTIME else PLUGIN, rival)


def print_speeds(timings: list[Timing]) -> None:
    sides = (STOCK, PLUGIN, FAST_MATH, ONNX_RUNTIME, EAGER)
    ratios = [speeds(timings, *pair) for pair in _RATIOS.values()]
    rows = [
        [
            t.model,
            *(f"{t.milliseconds(side):.3g}" if side in t.samples else "not run" for side in sides),
            *(with_spread(ratio[t.model]) if t.model in ratio else "not run" for ratio in ratios),
        ]
        for t in timings
    ]
    means = (f"{mean_speed(timings, *pair):.2f}" for pair in _RATIOS.values())
    rows.append(["Geometric mean", *[""] * len(sides), *means])
    print_table(["Model", *(f"{side}, ms" for side in sides), *_RATIOS], rows)


def print_races(timings: list[Timing]) -> None:
    rows = [
        [t.model, f"{t.milliseconds(PLUGIN):.3g}", race.rival, with_spread(race_speed(t)), race.least_speed]
        for t in timings
        for race in [RACES[t.model]]
    ]
    print_table(["Network", "Plugin, ms", "Its rival", "Speed against that", "Target"], rows)


def print_memory(timings: list[Timing]) -> None:
    sides = (STOCK, PLUGIN, FAST_MATH)
    rows = [[t.model, *(f"{_megabytes(t, side):.1f}" for side in sides)] for t in timings]
    print_table(["Model", *(f"{side}, MB" for side in sides)], rows)


def _megabytes(timing: Timing, side: str) -> float:
    """At the first set of flags."""
    return next(iter(timing.megabytes[side].values()))


def faults(timing: Timing) -> Iterator[str]:
    for side, error in timing.errors.items():
        if error > _ALL[timing.model].tolerance:
            yield f"{side} differs from eager by {error:.1e}"
    for side in (PLUGIN, FAST_MATH):
        for flags in timing.samples[STOCK].keys() - timing.samples[side].keys() - {"im2col"}:
            yield f"at the {flags} flags, IREE compiles stock's module and not that of {side}"


def missed_targets(timing: Timing) -> Iterator[str]:
    if (speed := timing.speed(PLUGIN, STOCK)[1]) < _LEAST_AGAINST_STOCK:
        yield f"{speed:.2f} times stock's speed"
    if timing.model in HEADLINE and (speed := timing.speed(FAST_MATH, ONNX_RUNTIME)[1]) < _LEAST_HEADLINE:
        yield f"{speed:.2f} times ONNX Runtime's speed"
    if (race := RACES.get(timing.model)) and (speed := race_speed(timing)[1]) < race.least_speed:
        yield f"{speed:.2f} times the speed of {race.rival}"
    for side in (PLUGIN, FAST_MATH):
        ours, stock = _megabytes(timing, side), _megabytes(timing, STOCK)
        if ours > max(_MOST_MEMORY * stock, stock + _FREE_MEGABYTES):
            yield f"{side} takes {ours / stock:.1f} times stock's memory"


def report(timings: list[Timing], chart: Path | None) -> None:
    networks = [t for t in timings if t.model not in RACES]
    headline = [t for t in networks if t.model in HEADLINE]
    for table, rows in (
        (print_speeds, headline),
        (print_speeds, [t for t in networks if t.model not in HEADLINE]),
        (print_races, [t for t in timings if t.model in RACES]),
        (print_memory, timings if chart else []),
    ):
        if rows:
            table(rows)
            print()
    if chart and networks:
        draw_speedups({name: speeds(networks, *pair) for name, pair in _RATIOS.items()}, chart)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_models_option(parser, models=_ALL)
    parser.add_argument("--absorb", choices=["none", "auto", "all"], default="auto")
    parser.add_argument("--iree", nargs="+", choices=FLAG_SETS, default=list(FLAG_SETS), help="sets of flags")
    parser.add_argument("--cpu", default="host", help="as LLVM names it; x86-64-v3 has AVX2 and no AVX-512")
    parser.add_argument("--threads", type=int, default=2, help="for one more run of the headline models")
    parser.add_argument("--seconds", type=float, default=4, help="time spent on each model's rounds")
    parser.add_argument("--chart", type=Path, default=CACHE.parent / "speed.svg", help="an .svg or .png file")
    parser.add_argument("--json", type=Path, help="also write the figures on one thread to this file")
    options = parser.parse_args()

    limit_memory(0.4)
    rules = Rules(options.absorb, options.iree, options.cpu, options.seconds)
    timings, threaded = [], []
    for model in each_model(options.models, _ALL):
        contest = Contest(model, rules)
        timings.append(contest.run(threads=1))
        if options.threads > 1 and model.name in HEADLINE:
            threaded.append(contest.run(options.threads))
        if options.json:
            options.json.write_text(json.dumps(timings, default=asdict))

    report(timings, options.chart)
    if threaded:
        print(f"On {options.threads} threads:\n")
        report(threaded, None)
    problems = [f"{t.model}: {fault}" for t in (*timings, *threaded) for fault in faults(t)]
    problems += [f"{t.model}: {miss}" for t in timings for miss in missed_targets(t)]
    headline = [t for t in timings if t.model in HEADLINE]
    mean = mean_speed(headline, FAST_MATH, ONNX_RUNTIME)
    if len(headline) == len(HEADLINE) and mean < _LEAST_HEADLINE_MEAN:
        problems.append(f"the headline models: {mean:.2f} times ONNX Runtime's speed")
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
