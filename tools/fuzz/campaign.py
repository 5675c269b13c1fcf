"""A seeded run of the fuzzer: draws programs and their settings, counts verdicts, saves reproducers."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

from ..tables import print_table
from . import table
from .check import ABSORB_LEVELS, FAILURES, FORMS, ODDNESSES, TARGETS, Checker, Fault, Settings
from .generate import random_program
from .generate_layers import random_layers, random_quantized_layers
from .generate_onnx import random_onnx_program
from .generate_onnx_forms import random_onnx_forms
from .generate_writes import random_writes
from .hardships import NONE, Hardships
from .program import Program, Unsuitable
from .shrink import shrink

SOURCES = {
    "table": random_program,
    "layers": random_layers,
    "quantized": random_quantized_layers,
    "onnx": random_onnx_program,
    "onnx-forms": random_onnx_forms,
    "writes": random_writes,
}

_RECORDED = ("form", "target", "absorb", "any_size", "iree_flags")
_ROWS = {
    "programs": "Drawn",
    "rewritten": "Changed by the optimiser",
    "interpreted": "Matched when interpreted",
    "exported": "Matched when given back to PyTorch",
    "lowered": "Lowered",
    "rescued": "Lowered only with the passes",
    "integer": "Lowered to an integer kernel",
    "compiled": "Compiled and matched",
    "on_iree": "Of those, on IREE",
    "unsupported": "Refused, unoptimised too",
    "stock": "Misread by the interpreter, unoptimised too",
    "crash": "Crashing or hanging on IREE, or unoptimised too",
    "wrong": "Wrong on IREE, or unoptimised too",
    "plugin": "Faults of the passes",
}


@dataclass(frozen=True)
class Mix:
    """What a seed chooses among."""

    sources: Sequence[str] = tuple(SOURCES)
    forms: Sequence[str] = FORMS
    targets: Sequence[str] = TARGETS
    absorb_levels: Sequence[str] = ABSORB_LEVELS
    compile_share: float = 1
    odd_share: float = 0
    hard_share: float = 0.4
    export_share: float = 0
    iree_share: float = 0

    def draw(self, seed: int) -> tuple[str, Program, Settings]:
        random = Random(f"settings {seed}")
        source = self.sources[seed % len(self.sources)]
        choices = [random.choice(options) for options in (self.forms, self.targets, self.absorb_levels)]
        compiled, any_size = random.random() < self.compile_share, random.random() < 0.75
        oddness = random.choice(ODDNESSES) if random.random() < self.odd_share else None
        hardships = Hardships.draw(random) if random.random() < self.hard_share else NONE
        exported, draws = random.random() < self.export_share, Random(seed)
        flags = random.choice(("default", "default", "O3")) if random.random() < self.iree_share else None
        settings = Settings(*choices, compiled, oddness, seed, any_size, exported, flags)
        while True:
            with suppress(Unsuitable):  # The first argument may come out too large.
                return source, SOURCES[source](draws, hardships), settings


class Campaign:
    def __init__(self, checker: Checker, folder: Path, shrinks_per_kind: int, shrink_stock: bool) -> None:
        self._checker, self._folder = checker, folder
        self._shrinks_per_kind, self._shrink_stock = shrinks_per_kind, shrink_stock
        self._saved: dict[tuple[object, ...], str] = {}
        self._seeds: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
        self._ops: set[str] = set()
        self._totals: defaultdict[str, Counter[str]] = defaultdict(Counter)

    @property
    def failures(self) -> int:
        return sum(totals[blame] for totals in self._totals.values() for blame in FAILURES)

    def run(self, source: str, program: Program, settings: Settings) -> None:
        verdict = self._checker.check(program, settings)
        self._totals[source].update(
            programs=1,
            rewritten=verdict.rewritten,
            interpreted=verdict.interpreted,
            exported=verdict.exported,
            lowered=verdict.lowered is not None,
            rescued=verdict.rescued,
            integer=bool(verdict.lowered and verdict.lowered.integer_kernels),
            compiled=verdict.compiled,
            on_iree=verdict.on_iree,
        )
        if verdict.interpreted:
            self._ops.update(re.findall(r"torch\.([\w.]+)", verdict.source))
        if fault := verdict.fault:
            self._totals[source][fault.blame] += 1
            self._seeds[fault.kind].append(settings.seed)
            wanted = fault.blame in FAILURES or (fault.blame != "unsupported" and self._shrink_stock)
            if wanted and len(self._seeds[fault.kind]) <= self._shrinks_per_kind:
                self._save(program, settings, fault)

    def _save(self, program: Program, settings: Settings, fault: Fault) -> None:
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
        path = self._folder / f"{fault.blame}-{settings.seed}.mlir"
        options = " ".join(f"{name}={getattr(settings, name)}" for name in _RECORDED)
        path.write_text(f"// {fault}\n// {options}\n{verdict.source}")
        self._saved[key] = f"{path} {settings.form} {settings.target} [{', '.join(ops)}] {fault}"

    def print_summary(self) -> None:
        columns = {**self._totals, "all": sum(self._totals.values(), Counter())}
        rows = ([label, *(int(totals[key]) for totals in columns.values())] for key, label in _ROWS.items())
        print_table(["Programs", *columns], rows)
        rows_seen = len(self._ops & set(table.rows()))
        print(f"\nRows of the op table in those that matched: {rows_seen} of {len(table.rows())}")
        for (blame, step, detail), seeds in sorted(self._seeds.items()):
            if blame in FAILURES:
                print(f"{blame}, {step}: {detail}: seeds", *seeds)
        for line in sorted(self._saved.values()):
            print(" ", line)
