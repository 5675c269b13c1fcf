"""Compares plans for an Ethos-U by Vela's estimates, and keeps the one with the fewest cycles."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from . import vela
from .compiler import compile_model
from .importer.model import Model
from .options import PYTORCH, Options
from .quantized.reading import quantized_functions
from .report.table import columns_as_text
from .system.progress import Step
from .targets import Target
from .tuning import Failed, in_child
from .verification.trials import Checks, run_reference

AS_WRITTEN, OUR_PLAN = "as written", "our plan"


class VelaTuner:
    """A quantized model goes to Vela as a .tosa file. Any other goes through `export` and ExecuTorch."""

    def __init__(self, options: Options, checks: Checks, budget: float, max_sram: float | None) -> None:
        self._deadline = time.monotonic() + budget
        self._options = replace(options, output_type="tosa", schedules=False, quantized_io=True)
        self._checks, self._max_sram = checks, max_sram
        self._estimates: dict[str, vela.Estimate] = {}
        self._remarks: dict[str, str] = {}
        vela.vela_path()  # It says how to install Vela.

    def tune(
        self, read: Callable[[str], Model], function: str | None, step: Step, output: str
    ) -> tuple[Target, str]:
        """`read` gives the model for an output type. Returns the best target, and a table of the choices."""
        self._model, self._function = read("tosa"), function
        if not quantized_functions(self._model.module.operation):
            vela.compile_spec(self._options.target)  # It needs ExecuTorch, which each child then has.
            self._model = read(PYTORCH)
            self._options = replace(self._options, output_type=PYTORCH, quantized_io=False)
        # A child would wait for threads that only its parent has.
        self._model.module.context.enable_multithreading(False)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
        target = self._options.target
        targets = {AS_WRITTEN: replace(target, fold_permutes=False), OUR_PLAN: target}
        step("estimating our plan")
        for name in self._try(OUR_PLAN, target):
            with suppress(ValueError):  # Some rewrites cannot be disabled.
                targets[f"without {name}"] = target.merged(disable=[name])
        step("estimating the other plans")
        for name, other in targets.items():
            if name != OUR_PLAN:
                self._try(name, other)
        winner = self._choose()
        self._remarks[winner] = f"written to {output}"
        return targets[winner], self._table()

    def _try(self, name: str, target: Target) -> Sequence[str]:
        """Returns the rewrites that have fired."""
        try:
            self._estimates[name], rewrites = in_child(partial(self._estimate, target), self._deadline)
        except Failed as failure:
            self._remarks[name] = str(failure)
            return ()
        return rewrites

    def _estimate(self, target: Target) -> tuple[vela.Estimate, Sequence[str]]:
        options = replace(self._options, target=target)
        if options.output_type != PYTORCH:
            compiled = compile_model(self._model, options, function=self._function)
            return vela.estimate_file(compiled.flatbuffer, target), compiled.report.rewrites
        from .importer.pytorch.tensors import from_numpy

        (calls,) = run_reference(self._model, self._checks, self._function, options).values()
        compiled = compile_model(self._model, options, function=self._function)
        arrays = calls.trials[0][1].arguments
        turned = (
            x.transpose(compiled.boundary.order_of_input(i, x.ndim)).copy() for i, x in enumerate(arrays)
        )
        quantized = vela.quantize(compiled.exported.program, target, [tuple(map(from_numpy, turned))])
        return vela.estimate_program(quantized, target), compiled.report.rewrites

    def _choose(self) -> str:
        """The cycles of ops on the CPU are not known, so the fewest of those come first."""
        if not self._estimates:
            raise ValueError(f"no plan has an estimate: {self._remarks[OUR_PLAN]}")
        fitting = {}
        for name, estimate in self._estimates.items():
            if self._max_sram is None or estimate.sram_kib <= self._max_sram:
                fitting[name] = estimate.on_cpu, estimate.cycles, estimate.sram_kib
            else:
                self._remarks[name] = "over --max-sram"
        if not fitting:
            least = min(estimate.sram_kib for estimate in self._estimates.values())
            raise ValueError(
                f"--max-sram is {self._max_sram:g} KiB, but the smallest plan takes {least:g} KiB"
            )
        return min(fitting, key=fitting.__getitem__)

    def _table(self) -> str:
        rows = [
            [name, f"{one.cycles:,}", f"{one.sram_kib:.1f}", str(one.on_cpu), self._remarks.get(name, "")]
            for name, one in sorted(self._estimates.items(), key=lambda item: item[1].cycles)
        ]
        rows += [
            [name, "", "", "", text] for name, text in self._remarks.items() if name not in self._estimates
        ]
        heads = ("Choice", "Cycles, by Vela's estimate", "SRAM, KiB", "Ops on the CPU", "Remark")
        return columns_as_text(heads, rows, figures=(1, 2, 3))
