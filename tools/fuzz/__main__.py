"""Fuzzes the passes against eager PyTorch and ONNX Runtime, and saves each failure, shrunk, as MLIR.

Every program is optimised and interpreted. A share is also lowered, compared with the stock output, and
compiled. A seed fixes the program and its settings. The exit status is 1 if the passes are at fault, or if a
compiled program crashes, hangs or is wrong, on NaNs and infinities too, whoever is at fault.
"""

import argparse
import sys
import warnings
from pathlib import Path

import torch
from rich.console import Console
from rich.progress import track

from .campaign import SOURCES, Campaign, Mix
from .check import ABSORB_LEVELS, FORMS, TARGETS, Checker
from .sandbox import DEADLINE
from .steps import warm_up


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.fuzz", description=__doc__)
    parser.add_argument("--programs", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0, help="the first program's seed; the next has the next")
    parser.add_argument("--only", nargs="+", type=int, metavar="SEED", help="run these seeds and no others")
    parser.add_argument("--source", nargs="+", choices=SOURCES, default=tuple(SOURCES))
    parser.add_argument("--target", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--absorb", nargs="+", choices=ABSORB_LEVELS, default=ABSORB_LEVELS)
    parser.add_argument("--form", nargs="+", choices=FORMS, default=FORMS)
    parser.add_argument("--compile-share", type=float, default=0.1, help="from 0 to 1")
    parser.add_argument("--iree-share", type=float, default=0, help="of compiled programs to run on IREE")
    parser.add_argument("--export-share", type=float, default=0.1, help="of programs to give back to PyTorch")
    parser.add_argument("--odd-share", type=float, default=0, help="of programs to spoil, from 0 to 1")
    parser.add_argument("--hard-share", type=float, default=Mix.hard_share, help="of programs with hardships")
    parser.add_argument("--shrinks", type=int, default=10, help="failures of each kind to shrink and save")
    parser.add_argument("--shrink-stock", action="store_true", help="shrink and save stock faults too")
    parser.add_argument("--deadline", type=float, default=DEADLINE, help="seconds after which a step hangs")
    parser.add_argument("--out", type=Path, default=Path("build/fuzz"), help="the folder for reproducers")
    options = parser.parse_args()

    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    mix = Mix(
        options.source,
        options.form,
        options.target,
        options.absorb,
        options.compile_share,
        options.odd_share,
        options.hard_share,
        options.export_share,
        options.iree_share,
    )
    seeds = options.only or range(options.seed, options.seed + options.programs)
    if options.compile_share:
        warm_up()
    with Checker(options.deadline) as checker:
        campaign = Campaign(checker, options.out, options.shrinks, options.shrink_stock)
        # Without a thread to refresh the bar; see `sandbox`.
        for seed in track(seeds, "Fuzzing", auto_refresh=False, console=Console(stderr=True), transient=True):
            campaign.run(*mix.draw(seed))
    campaign.print_summary()
    sys.exit(1 if campaign.failures else 0)


if __name__ == "__main__":
    main()
