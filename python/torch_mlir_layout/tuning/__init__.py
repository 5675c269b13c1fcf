"""Compiles a model in several ways, checks the values of each, and times them in turns.

Each choice is built and first run in a child process, so that one which crashes or hangs is only a row.
"""

import hashlib
import io
import math
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from .. import pipeline
from ..compiler import compile_model
from ..cpu.compiler import HOST_CPU, all_flags
from ..failures import VerificationError, first_line
from ..hosts import IREE, host_of
from ..importer.model import Model, Oracle
from ..mlir.modules import public_functions
from ..options import Options
from ..runner import choose_function, load
from ..runner.function import CompiledFunction
from ..runner.vmfb import functions_in, to_vmfb
from ..system.limits import limit_memory
from ..system.progress import Step
from ..system.supervisor import Crash, OutOfTime, call_in_child
from ..system.timing import take_turns
from ..targets import Target
from ..verification.boundary import Boundary
from ..verification.checking import check
from ..verification.trials import Checks, Trials, run_reference
from .choices import STOCK, Choice, choices_for
from .rows import Row, to_table

# The share of the budget that is kept for timing, and the most seconds that this takes.
_TIMING_SHARE, _LONGEST_TIMING = 0.15, 20
# A choice this many times slower than the best keeps its first time, and takes no turns.
_HOPELESS = 3
_MEMORY_SHARE = 0.5
# In seconds. Without our repairs the stock passes never end on some ops.
_LONGEST_STOCK_LOWERING = 60
_FAILURES = (ImportError, MemoryError, OSError, RuntimeError, ValueError)


@dataclass(frozen=True)
class _Built:
    key: str
    """The same for choices that give IREE the same module and flags."""
    seconds: float | None = None
    remark: str = ""


class Tuner:
    def __init__(self, options: Options, checks: Checks, budget: float, threads: int) -> None:
        """The `budget`, in seconds, counts from now."""
        for name in ("channels_last_io", "input_layouts", "output_layouts", "int32_inputs", "raw"):
            if getattr(options, name):
                flag = name.replace("_", "-").replace("layouts", "layout")
                raise ValueError(f"tune compares with stock, which has no --{flag}")
        if options.target.base != "linalg" or HOST_CPU not in all_flags(options.target.iree_flags or ()):
            raise ValueError(
                "tune times linalg on this machine's processor, and the target names something else"
            )
        self.choices = choices_for(options.target)
        self._options, self._checks, self._threads = options, checks, threads
        self._timing = min(_TIMING_SHARE * budget, _LONGEST_TIMING)
        self._deadline = time.monotonic() + budget - self._timing

    def tune(self, model: Model, function: str | None, step: Step, output: str) -> tuple[Target, str]:
        """The fastest choice, and a table of them all, which says that it is written to `output`."""
        if host_of(model.module) is IREE:
            raise ValueError("only IREE reads this model, so it cannot be tuned; give a .pt2 or .onnx file")
        function = choose_function(public_functions(model.module), function)
        # A child would wait for threads that only its parent has.
        model.module.context.enable_multithreading(False)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
        trials = self._reference_in_child(model, function)
        rows: dict[Choice, Row] = {}
        by_key: dict[str, Row] = {}
        with tempfile.TemporaryDirectory() as folder:
            for choice in self.choices:
                step(f"trying {choice.name} with the {choice.flags} flags")
                # Stock and one of ours are tried whatever the budget.
                is_owed = not any((other.plan == STOCK) == (choice.plan == STOCK) for other in rows)
                built = self._in_child(partial(self._build, model, trials, choice, Path(folder)), is_owed)
                row = Row(choice.name, choice.flags, built.seconds, built.remark)
                # A choice that gives the module of an earlier one shares its row.
                rows[choice] = by_key.setdefault(built.key, row) if built.key else row
            ours = [choice for choice, row in rows.items() if choice.plan != STOCK]
            if not any(rows[choice].seconds for choice in ours):
                raise ValueError(f"no choice works; {ours[0].name}: {rows[ours[0]].remark}")
            step("timing them in turns")
            timed = {Path(folder, key): row for key, row in by_key.items() if row.seconds}
            rival = self._time_in_turns(model, function, trials[function].trials[0][1].arguments, timed)
        winner = min(ours, key=lambda choice: rows[choice].seconds or math.inf)
        rows[winner].remark = f"the fastest of ours, and written to {output}; {rows[winner].remark}"
        stock = [row for choice, row in rows.items() if choice.plan == STOCK and row.seconds]
        baseline = rival or min(stock, key=lambda row: row.seconds or 0, default=rows[winner])
        return winner.target, to_table([*dict.fromkeys(rows.values()), *filter(None, [rival])], baseline)

    def _in_child(self, build: Callable[[], _Built], is_owed: bool) -> _Built:
        left = self._deadline - time.monotonic()
        try:
            if left <= 0 and not is_owed:
                raise OutOfTime
            return call_in_child(build, 0 if is_owed else min(left, 1e8))
        except OutOfTime:
            return _Built("", remark="the budget ran out")
        except Crash as crash:
            return _Built("", remark=f"it crashed ({crash})")

    def _reference_in_child(self, model: Model, function: str) -> Trials:
        """PyTorch and ONNX Runtime start threads, after which a process cannot safely fork."""

        def run() -> Trials | str:
            try:
                return run_reference(model, self._checks, function, self._options)
            except _FAILURES as error:
                return str(error)

        try:
            trials = call_in_child(run)
        except Crash as crash:
            trials = f"{model.reference.name} crashed ({crash})"
        if isinstance(trials, str):
            raise ValueError(trials)
        return trials

    def _build(self, model: Model, trials: Trials, choice: Choice, folder: Path) -> _Built:
        """It has neither a time nor a remark if an earlier choice was the same."""
        key, options, flags = "", replace(self._options, target=choice.target), choice.target.iree_flags or ()
        limit_memory(_MEMORY_SHARE)
        try:
            if choice.plan == STOCK:
                left, _ = signal.setitimer(signal.ITIMER_REAL, _LONGEST_STOCK_LOWERING)
                pipeline.run(model.module, *pipeline.as_stock(options))
                signal.setitimer(signal.ITIMER_REAL, left)
            else:
                compile_model(model, options)
            model.module.operation.write_bytecode(content := io.BytesIO())
            key = hashlib.sha256(content.getvalue() + repr(flags).encode()).hexdigest()
            if (path := folder / key).exists():
                return _Built(key)
            path.touch()
            path.write_bytes(binary := to_vmfb(model.module, flags))
            functions = functions_in(binary, self._threads)
            ((name, calls),) = trials.items()
            differences = check(functions, trials, model, Boundary(), self._checks.tolerance)
            start = time.perf_counter()
            _call(functions[name], calls.trials[0][1].arguments)
            remark = str(differences.get(name, "its results are random, and were not compared"))
            return _Built(key, time.perf_counter() - start, remark)
        except VerificationError as error:
            return _Built(key, remark=f"it differs: {error}")
        except _FAILURES as error:
            return _Built(key, remark=first_line(error))

    def _time_in_turns(
        self, model: Model, function: str, samples: Sequence[np.ndarray], rows: Mapping[Path, Row]
    ) -> Row | None:
        """Give each row a better time. Returns that of the model's own runtime."""
        best = min(row.seconds or 0 for row in rows.values())
        rivals: dict[Path | None, Callable[[], object]] = {
            path: partial(_call, load(path, function=function, threads=self._threads), samples)
            for path, row in rows.items()
            # One call of a small model says little.
            if (row.seconds or 0) <= _HOPELESS * best + 0.02
        }
        if isinstance(model.reference, Oracle):
            with suppress(ValueError):  # ONNX Runtime cannot optimise every file that it can run.
                rivals[None] = model.reference.at_full_speed(samples, self._threads)
        own = Row(model.reference.name)
        for path, times in take_turns(rivals, self._timing).items():
            (rows[path] if path else own).seconds = statistics.median(times)
        return own if own.seconds else None


def _call(function: CompiledFunction, samples: Sequence[np.ndarray]) -> None:
    function.reset()  # A cache would fill up.
    function(*samples)
