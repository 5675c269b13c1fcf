"""Fuzzes the passes against eager PyTorch, shrinks each failure and saves it as an .mlir file.

Every program is optimised and interpreted, and a share of them also lowered and compiled. A seed
fixes the program and its settings. The exit status is 1 if the plugin is at fault.
"""

import argparse
import itertools
import re
import sys
import time
import warnings
from collections import Counter
from pathlib import Path
from random import Random

import torch
from rich.console import Console
from rich.progress import track

from . import table
from .check import ABSORB_LEVELS, FORMS, ODDNESSES, TARGETS, Checker, Fault, Settings
from .generate import random_program
from .program import Program
from .sandbox import DEADLINE
from .shrink import shrink


class Campaign:
    def __init__(self, checker: Checker, folder: Path, shrinks_per_kind: int, shrink_stock: bool) -> None:
        self._checker, self._folder = checker, folder
        self._shrinks_per_kind, self._shrink_stock = shrinks_per_kind, shrink_stock
        self._kinds: Counter[tuple[str, ...]] = Counter()
        self._saved: dict[tuple[object, ...], str] = {}
        self._ops: set[str] = set()
        self.totals: Counter[str] = Counter()

    def run(self, seed: int, settings: Settings) -> None:
        program = random_program(Random(seed))
        verdict = self._checker.check(program, settings)
        fault = verdict.fault
        self.totals.update(
            programs=1,
            rewritten=verdict.rewritten,
            interpreted=verdict.interpreted,
            compiled=verdict.compiled,
        )
        if verdict.interpreted:
            self._ops.update(re.findall(r"torch\.([\w.]+)", verdict.source))
        if fault:
            self.totals[fault.blame] += 1
            self._kinds[fault.kind] += 1
            wanted = fault.blame == "plugin" or (fault.blame == "stock" and self._shrink_stock)
            if wanted and self._kinds[fault.kind] <= self._shrinks_per_kind:
                self._save(seed, program, settings, fault)

    def _save(self, seed: int, program: Program, settings: Settings, fault: Fault) -> None:
        def still_fails(candidate: Program) -> bool:
            found = self._checker.check(candidate, settings).fault
            return found is not None and found.kind == fault.kind

        program = shrink(program, still_fails)
        ops = sorted({node.op for node in program.nodes if not node.is_source})
        if (key := (fault.kind, *ops)) in self._saved:
            return
        verdict = self._checker.check(program, settings)
        fault = verdict.fault or fault
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._folder / f"{fault.blame}-{seed}.mlir"
        options = f'--torch-fold-permutes="target={settings.target} absorb={settings.absorb}"'
        path.write_text(f"// {fault}\n// torch-layout-opt {options}\n{verdict.source}")
        self._saved[key] = f"{path} [{', '.join(ops)}] {fault}"

    def print_summary(self, seconds: float) -> None:
        totals = self.totals
        print(
            f"{totals['programs']} programs in {seconds:.0f} s; the optimiser changed {totals['rewritten']}"
        )
        print(
            f"matched eager: {totals['interpreted']} interpreted, of which {totals['compiled']} also compiled"
        )
        print(f"rows of the op table in those: {len(self._ops & set(table.rows()))} of {len(table.rows())}")
        print(f"refused by a stock pass or by eager PyTorch, optimised or not: {totals['unsupported']}")
        print(f"stock faults, where the unoptimised program is wrong or crashes too: {totals['stock']}")
        print(f"plugin faults: {totals['plugin']}")
        for line in sorted(self._saved.values()):
            print(" ", line)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.fuzz", description=__doc__)
    parser.add_argument("--programs", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0, help="the first program's seed; the next has the next")
    parser.add_argument("--target", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--absorb", nargs="+", choices=ABSORB_LEVELS, default=ABSORB_LEVELS)
    parser.add_argument("--form", nargs="+", choices=FORMS, default=FORMS)
    parser.add_argument("--compile-share", type=float, default=0.1, help="from 0 to 1")
    parser.add_argument("--odd-share", type=float, default=0, help="of programs to spoil, from 0 to 1")
    parser.add_argument("--shrinks", type=int, default=10, help="failures of each kind to shrink and save")
    parser.add_argument("--shrink-stock", action="store_true", help="shrink and save stock faults too")
    parser.add_argument("--deadline", type=float, default=DEADLINE, help="seconds after which a step hangs")
    parser.add_argument("--out", type=Path, default=Path("build/fuzz"), help="the folder for reproducers")
    options = parser.parse_args()

    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    combinations = list(itertools.product(options.form, options.target, options.absorb))
    seeds = range(options.seed, options.seed + options.programs)
    start = time.perf_counter()
    with Checker(options.deadline) as checker:
        campaign = Campaign(checker, options.out, options.shrinks, options.shrink_stock)
        # Without a thread to refresh the bar; see `sandbox`.
        for seed in track(seeds, "Fuzzing", auto_refresh=False, console=Console(stderr=True), transient=True):
            random = Random(f"compile {seed}")
            compiled = random.random() < options.compile_share
            oddness = random.choice(ODDNESSES) if random.random() < options.odd_share else None
            campaign.run(seed, Settings(*combinations[seed % len(combinations)], compiled, oddness, seed))
    campaign.print_summary(time.perf_counter() - start)
    sys.exit(1 if campaign.totals["plugin"] else 0)


if __name__ == "__main__":
    main()
