"""Times other register tiles for the layers that take the most time, and keeps those that are faster.

Each binary is built, checked and first run in a child process, so that one which crashes or hangs is only a
row of the table.
"""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from .compiler import compile_model, for_output
from .cpu.compiler import compile_module
from .failures import VerificationError, first_line
from .importer.iree import check_weights_are_inside
from .importer.model import Model, Oracle
from .mlir.modules import public_functions
from .options import Options
from .profile import Stopwatch, as_taken, call_again, machine_of
from .report.table import columns_as_text
from .report.wording import count_of
from .runner import choose_function
from .runner.function import CompiledFunction
from .runner.vmfb import functions_in
from .system.limits import limit_memory
from .system.progress import Step
from .system.supervisor import Crash, OutOfTime, call_in_child
from .system.timing import take_turns
from .targets import Target
from .verification.checking import check
from .verification.trials import Checks, run_reference

if TYPE_CHECKING:
    from .cpu.program import Layer

T = TypeVar("T")
Tiles = dict[str, tuple[int, int]]
Built = tuple[bytes, Sequence["Layer"], str]
"""A binary, its layers, and its largest error in words."""

DEFAULT = "default"
_ROUNDS = 8
MOST_STEPS = _ROUNDS + 7
# The share of the budget that is kept for the last timing, and the most seconds that this takes.
_TIMING_SHARE, _LONGEST_TIMING = 0.15, 20
# A round takes turns for this part of that time.
_ROUND_SHARE, _FEWEST_TURNS = 0.15, 9
# Layers of one key are tuned if they have this share of the time of all nests.
_COSTLY = 0.005
# In three turns of four, a tile must take less than this share of the default's time.
_CLEARLY_FASTER = 0.97
_MEMORY_SHARE = 0.5
_FAILURES = (ImportError, MemoryError, OSError, RuntimeError, ValueError)


class Failed(ValueError):
    """A child process has no result. The message says why."""


class Tuner:
    def __init__(self, options: Options, checks: Checks, budget: float, threads: int) -> None:
        """The `budget`, in seconds, counts from now."""
        self._timing = min(_TIMING_SHARE * budget, _LONGEST_TIMING)
        self._deadline = time.monotonic() + budget - self._timing
        self._options, self._checks, self._threads = options, checks, threads
        self._remarks: dict[str, str] = {}
        if options.target.base != "linalg":
            raise ValueError(f"tune times linalg, and the target names {options.target.base}")
        machine_of(options.target)

    def tune(self, model: Model, function: str | None, step: Step, output: str) -> tuple[Target, str]:
        """The fastest target, and a table of the choices, which says that it is written to `output`."""
        check_weights_are_inside(model.module)
        self._name = choose_function(public_functions(model.module), function)
        # A child would wait for threads that only its parent has, and the references start such threads.
        model.module.context.enable_multithreading(False)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
        self._trials = in_child(partial(run_reference, model, self._checks, self._name, self._options))
        self._samples = self._trials[self._name].trials[0][1].arguments
        self._compiled = compile_model(model, for_output(model, self._options), step=step)

        step("compiling with IREE")
        start, targets = time.monotonic(), {DEFAULT: self._options.target}
        binary, layers, self._remarks[DEFAULT] = in_child(partial(self._build, targets[DEFAULT]))
        binaries, has_winograd = {DEFAULT: binary}, any(layer.nest == "winograd" for layer in layers)
        last = targets[DEFAULT]
        if tiles := self._find_tiles(
            step, self._deadline - (time.monotonic() - start) * (1.2 + has_winograd)
        ):
            last = targets[f"other tiles for {count_of(len(tiles), 'size')} of layer"] = self._with(tiles)
        if has_winograd:
            targets["without Winograd"] = last.merged(disable=["winograd"])
        step("compiling the choices")
        for name in list(targets)[1:]:
            if built := self._try(name, partial(self._build, targets[name]), self._deadline):
                binaries[name], _, self._remarks[name] = built
        step("timing them in turns")
        times = self._time_in_turns(binaries)
        winner = choose_winner({name: times[name] for name in binaries})
        self._remarks[winner] = f"written to {output}; {self._remarks[winner]}"
        return targets[winner], self._table(times)

    def _find_tiles(self, step: Step, deadline: float) -> Tiles:
        """Each round gives every costly layer its next tile, in one binary."""
        step("timing the layers")
        if not (found := self._try("other tiles", self._list_candidates, deadline)):
            return {}
        first, rounds = found
        best: dict[str, tuple[float, tuple[int, int]]] = {}
        for number, tiles in enumerate(rounds, 1):
            step(f"trying tiles, round {number} of {len(rounds)}")
            ratios = self._try(f"round {number} of tiles", partial(self._race, first, tiles), deadline) or {}
            for key, ratio in ratios.items():
                if ratio < best.get(key, (_CLEARLY_FASTER,))[0]:
                    best[key] = ratio, tiles[key]
            if time.monotonic() >= deadline:
                break
        return {key: tile for key, (_, tile) in best.items()}

    def _list_candidates(self) -> tuple[Built, list[Tiles]]:
        first = self._build(self._options.target, is_timed=True)
        watch = Stopwatch(*first[:2], self._name)
        seconds = watch.measure(self._arguments(watch.function), self._timing * _ROUND_SHARE)[1]
        costly = {
            layer.key: [(tile.rows, tile.vectors) for tile in layer.tiles[1 : _ROUNDS + 1]]
            for layer in watch.layers
            if layer.nest and _total(watch, seconds, layer.key) > _COSTLY * seconds.sum()
        }
        rounds = ({key: tiles[i] for key, tiles in costly.items() if tiles[i:]} for i in range(_ROUNDS))
        return first, list(filter(None, rounds))

    def _race(self, first: Built, tiles: Tiles) -> dict[str, float]:
        """For each key, the time with its new tile as a share of that with its first."""
        old, new = (Stopwatch(*one[:2], self._name) for one in (first, self._build(self._with(tiles), True)))
        arguments, end = self._arguments(old.function), time.monotonic() + self._timing * _ROUND_SHARE
        ticks: dict[Stopwatch, list[np.ndarray]] = {old: [], new: []}
        while len(ticks[old]) < _FEWEST_TURNS or time.monotonic() < end:
            for watch in (old, new):
                ticks[watch].append(watch.sample(arguments)[1])
        return {key: _upper_ratio(*(_total(w, np.array(ticks[w]), key) for w in (new, old))) for key in tiles}

    def _with(self, tiles: Tiles) -> Target:
        return replace(self._options.target, tiles={**(self._options.target.tiles or {}), **tiles})

    def _build(self, target: Target, is_timed: bool = False) -> Built:
        limit_memory(_MEMORY_SHARE)
        compiled = replace(self._compiled, options=replace(self._compiled.options, target=target))
        scheduled = compiled.schedule(is_timed)
        binary = compile_module(scheduled.module, target.iree_flags or ())
        functions = functions_in(binary, 1 if is_timed else self._threads)
        errors = check(functions, self._trials, compiled.model, compiled.boundary, self._checks.tolerance)
        return binary, scheduled.layers, str(errors[self._name])

    def _arguments(self, function: CompiledFunction) -> list[np.ndarray]:
        return as_taken(self._compiled, function, self._samples)

    def _try(self, name: str, job: Callable[[], T], deadline: float) -> T | None:
        try:
            return in_child(job, deadline)
        except Failed as failure:
            self._remarks[name] = str(failure)
            return None

    def _time_in_turns(self, binaries: Mapping[str, bytes]) -> dict[str, list[float]]:
        """The model's own runtime comes last."""
        rivals: dict[str, Callable[[], object]] = {}
        for name, binary in binaries.items():
            function = functions_in(binary, self._threads)[self._name]
            rivals[name] = partial(call_again, function, self._arguments(function))
        if isinstance(reference := self._compiled.model.reference, Oracle):
            with suppress(ValueError):  # ONNX Runtime cannot optimise every file that it can run.
                rivals[reference.name] = reference.at_full_speed(self._samples, self._threads)
        return take_turns(rivals, self._timing)

    def _table(self, times: Mapping[str, list[float]]) -> str:
        seconds = {name: statistics.median(each) for name, each in times.items()}
        baseline = next((name for name in times if name not in self._remarks), DEFAULT)
        rows = [
            [name, f"{1e3 * taken:.3f}", f"{seconds[baseline] / taken:.2f}", self._remarks.get(name, "")]
            for name, taken in sorted(seconds.items(), key=lambda item: item[1])
        ]
        rows += [[name, "", "", remark] for name, remark in self._remarks.items() if name not in times]
        return columns_as_text(("Choice", "ms", f"Speed against {baseline}", "Remark"), rows, figures=(1, 2))


def choose_winner(times: Mapping[str, Sequence[float]]) -> str:
    """The fastest of those that beat the default in three turns of four, or else the default."""
    faster = [name for name in times if _upper_ratio(times[name], times[DEFAULT]) < 1]
    return min(faster, key=lambda name: statistics.median(times[name]), default=DEFAULT)


def _upper_ratio(new: Sequence[float] | np.ndarray, old: Sequence[float] | np.ndarray) -> float:
    """The ratio that three turns of four stay below."""
    return float(np.quantile(np.divide(new, old), 0.75))


def _total(watch: Stopwatch, times: np.ndarray, key: str) -> np.ndarray:
    """Adds up those of the layers that have this key, along the last dim."""
    return times @ np.array([layer.key == key for layer in watch.layers])


def in_child(job: Callable[[], T], deadline: float | None = None) -> T:
    def run() -> T | Failed:
        try:
            return job()
        except VerificationError as error:
            return Failed(f"its values differ: {error}")
        except _FAILURES as error:
            return Failed(first_line(error))

    try:
        if deadline and (left := deadline - time.monotonic()) <= 0:
            raise OutOfTime
        result = call_in_child(run, min(left, 1e8) if deadline else 0)
    except OutOfTime:
        result = Failed("the budget ran out")
    except Crash as crash:
        result = Failed(f"a run of the model crashed ({crash})")
    if isinstance(result, Failed):
        raise result
    return result
