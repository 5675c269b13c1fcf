"""Times each layer of a model within its calls, and sets that against the processor's peak."""

from __future__ import annotations

import json
import time
import timeit
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from .compiler import Compiled, compile_model, for_output
from .cpu.compiler import all_flags, compile_module, compiler_path
from .failures import ExecutionError
from .importer.iree import check_weights_are_inside
from .importer.model import Model
from .mlir.modules import public_functions
from .mlir.signature import Signature
from .options import Options
from .report.table import columns_as_text
from .report.wording import count_of
from .runner import choose_function
from .runner.function import CompiledFunction
from .runner.vmfb import functions_in
from .system.progress import Step
from .targets import Target
from .verification.dataflow import Dataflow
from .verification.samples import Sampler, Wishes

if TYPE_CHECKING:
    from .cpu.machine import Machine
    from .cpu.program import Layer

_SECONDS = 1.0
_FEWEST_CALLS, _MOST_CALLS = 7, 300
_CALLS_OF_THE_PEAK = 30


@dataclass(frozen=True)
class Row:
    layer: str
    source: str
    nest: str
    key: str
    seconds: float
    multiplications: int


@dataclass(frozen=True)
class Profile:
    shapes: Sequence[tuple[int, ...]]
    seconds: float
    peak: float
    """The multiplications of float32 that one core can do in a second, each with an addition."""
    layers: Sequence[Row]
    """Those that have a nest, with the slowest first."""
    layers_without_a_nest: int

    @property
    def rest(self) -> float:
        return self.seconds - sum(row.seconds for row in self.layers)

    def share_of_peak(self, multiplications: int, seconds: float) -> float | None:
        return multiplications / seconds / self.peak if multiplications and seconds else None

    def to_json(self) -> str:
        layers = [
            {**asdict(row), "share_of_peak": self.share_of_peak(row.multiplications, row.seconds)}
            for row in self.layers
        ]
        return json.dumps({**asdict(self), "layers": layers, "rest_seconds": self.rest}, indent=2)

    def to_table(self) -> str:
        def figures(seconds: float, multiplications: int = 0) -> list[str]:
            share = self.share_of_peak(multiplications, seconds)
            return [f"{1e3 * seconds:.3f}", f"{seconds / self.seconds:.1%}", f"{share:.0%}" if share else ""]

        rest = "IREE's own ops and the runtime"
        if self.layers_without_a_nest:
            rest += f", with {count_of(self.layers_without_a_nest, 'layer')} without a nest"
        rows = [
            *(
                [*figures(r.seconds, r.multiplications), r.nest, r.key, r.layer or r.source]
                for r in self.layers
            ),
            [*figures(self.rest), "", "", rest],
            [
                *figures(self.seconds, sum(row.multiplications for row in self.layers)),
                "",
                "",
                "the whole call",
            ],
        ]
        shapes = ", ".join(str(list(shape)) for shape in self.shapes) or "no arguments"
        heading = (
            f"A call with {shapes} on one thread, whose peak is {2e-9 * self.peak:.0f} GFLOPS in float32:"
        )
        columns = ("ms", "Of the call", "Of the peak", "Nest", "Sizes", "Layer")
        return f"{heading}\n\n{columns_as_text(columns, rows, figures=range(3))}"


class Stopwatch:
    """Calls one function of a binary whose nests count their ticks."""

    def __init__(self, binary: bytes, layers: Sequence[Layer], name: str) -> None:
        from .cpu.clock import READ_CLOCK

        functions = functions_in(binary)
        self.function, self._read_clock = functions[choose_function(functions, name)], functions[READ_CLOCK]
        self.layers = layers

    def sample(self, arguments: Sequence[np.ndarray]) -> tuple[float, np.ndarray, np.ndarray]:
        """The seconds of one call, and the ticks and the multiplications of each layer in it."""
        before, start = self._read_clock(), time.perf_counter()
        call_again(self.function, arguments)
        seconds = time.perf_counter() - start
        ticks, work = (np.subtract(*pair)[1:] for pair in zip(self._read_clock(), before, strict=True))
        return seconds, ticks[: len(self.layers)], work[: len(self.layers)]

    def measure(
        self, arguments: Sequence[np.ndarray], seconds: float
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The same in seconds, as the mean of the faster half of several calls."""
        self.sample(arguments)
        start, first = time.perf_counter(), self._read_clock()[0][0]
        samples = [self.sample(arguments) for _ in range(_FEWEST_CALLS)]
        while time.perf_counter() < start + seconds and len(samples) < _MOST_CALLS:
            samples.append(self.sample(arguments))
        tick = (time.perf_counter() - start) / max(self._read_clock()[0][0] - first, 1)
        times, ticks, work = zip(*sorted(samples, key=lambda one: one[0])[: len(samples) // 2], strict=True)
        return float(np.mean(times)), np.mean(ticks, 0) * tick, work[0]


def call_again(function: CompiledFunction, arguments: Sequence[np.ndarray]) -> None:
    try:
        function(*arguments)
    except ExecutionError:  # A cache may have filled up.
        function.reset()
        function(*arguments)


def as_taken(compiled: Compiled, function: CompiledFunction, given: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The model's own arguments, in the layouts and the dtypes that the compiled function takes."""
    return [
        array.transpose(compiled.boundary.order_of_input(index, array.ndim)).astype(kind.dtype, order="C")
        for index, (array, kind) in enumerate(zip(given, function.signature.arguments, strict=True))
    ]


def machine_of(target: Target) -> Machine:
    compiler_path()  # It says how to install IREE.
    from .cpu.machine import machine_for

    if not (machine := machine_for(all_flags(target.iree_flags or ()))):
        raise ValueError("only layers on a CPU can be timed, and the target names another device")
    return machine


def profile(model: Model, options: Options, wishes: Wishes, name: str | None, step: Step) -> Profile:
    machine, flags = machine_of(options.target), options.target.iree_flags or ()
    check_weights_are_inside(model.module)
    functions = public_functions(model.module)
    original = functions[name := choose_function(functions, name)]
    sampler = Sampler(model, Signature.without_state(original), wishes, Dataflow.of(original).indices)
    compiled = compile_model(model, for_output(model, options), step=step)
    step("compiling with IREE")
    scheduled = compiled.schedule(is_timed=True)
    watch = Stopwatch(compile_module(scheduled.module, flags), scheduled.layers, name)
    step("timing the layers")
    given, arguments = _arguments_that_run(compiled, watch.function, sampler)
    seconds, each, work = watch.measure(arguments, _SECONDS)
    rows = [
        Row(layer.place.label, layer.place.source, layer.nest, layer.key, float(taken), int(count))
        for layer, taken, count in zip(watch.layers, each, work, strict=True)
        if layer.nest and taken  # It may be of another function, or in a branch that is not taken.
    ]
    rows.sort(key=lambda row: -row.seconds)
    others = sum(not layer.nest for layer in watch.layers)
    return Profile([array.shape for array in given], seconds, _measure_peak(machine, flags), rows, others)


def _arguments_that_run(
    compiled: Compiled, function: CompiledFunction, sampler: Sampler
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """As the model takes them, and as the function does."""
    refusals = []
    for shapes, ones in product(sampler.first_shapes(), sampler.guesses()):
        given = sampler.examples() or sampler.seeded(shapes, ones)
        try:
            call_again(function, arguments := as_taken(compiled, function, given))
            return given, arguments
        except ExecutionError as refusal:
            refusals.append(refusal)
    raise ValueError(f"{refusals[0]}; give arguments that the model takes, with --shape or --input")


def _measure_peak(machine: Machine, flags: Sequence[str]) -> float:
    from .cpu.peak import STEPS, peak_module

    (function,) = functions_in(compile_module(peak_module(machine), flags)).values()
    # A change of sign at each step keeps the numbers normal.
    values = function.signature.arguments[0].zeros(0) - 2
    # The time of this thread leaves out what other processes take.
    times = timeit.repeat(
        partial(function, values), timer=time.thread_time, repeat=_CALLS_OF_THE_PEAK, number=1
    )
    return values.size * STEPS / min(times)
