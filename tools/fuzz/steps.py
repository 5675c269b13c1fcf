"""The steps of a check that touch MLIR. Each takes and returns plain data, to run in the sandbox."""

import itertools
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from torch_mlir import ir

from e2e.movement import Movement, measure
from torch_mlir_layout import lowering, optimize, runner
from torch_mlir_layout.importer.tensors import to_numpy
from torch_mlir_layout.mlir.modules import new_context

from .interpreter import Interpreter, to_tensor
from .oddities import Oddness, spoiled

Runs = list[list[np.ndarray]]
"""The arguments, or the results, of each run of a program."""

_PARSES_PER_CONTEXT = 500
_parses = itertools.count()


@dataclass(frozen=True)
class Optimized:
    text: str
    before: Movement
    after: Movement
    reported_bytes: tuple[int, int]
    settled: bool
    """Whether a second run changed nothing."""


@lru_cache(maxsize=1)
def _context(generation: int) -> ir.Context:
    """A context is slow to make but never frees a constant, so each serves for a while."""
    context = new_context()
    context.enable_multithreading(False)
    return context


def _parse(text: str) -> ir.Module:
    return ir.Module.parse(text, _context(next(_parses) // _PARSES_PER_CONTEXT))


def check_parses(text: str) -> None:
    """The dialect's verifiers refuse a few calls that eager PyTorch takes."""
    _parse(text)


def to_backend(text: str) -> str:
    return str(lowering.to_backend(_parse(text)))


def optimize_twice(text: str, target: str, absorb: str) -> Optimized:
    module = _parse(text)
    before = measure(module)
    report = optimize(module, target=target, absorb=absorb)
    module.operation.verify()
    once, after = str(module), measure(module)
    optimize(module, target=target, absorb=absorb)
    return Optimized(once, before, after, (report.bytes_before, report.bytes_after), str(module) == once)


def spoil(text: str, oddness: Oddness, seed: int) -> str:
    return str(spoiled(_parse(text), oddness, seed))


def optimize_or_refuse(text: str, target: str, absorb: str) -> str:
    """For odd IR. The result must verify, and a refusal must say where, and change nothing."""
    module = _parse(text)
    before = str(module)
    try:
        report = optimize(module, target=target, absorb=absorb)
    except ir.MLIRError as error:
        assert error.error_diagnostics, "a refusal names no place"
        assert str(module) == before, "a refusal changed the module"
        return before
    module.operation.verify()
    report.to_json()
    return str(module)


def interpret(text: str, inputs: Runs, function: str = "main") -> Runs:
    interpreter = Interpreter(_parse(text))
    return [list(map(to_numpy, interpreter.call(function, list(map(to_tensor, run))))) for run in inputs]


def compile_and_run(text: str, target: str, inputs: Runs) -> tuple[Runs, Movement]:
    """Return the results, and what the lowered module moves if the target has a transpose op to count."""
    module = _parse(text)
    if target != "linalg":
        lowering.lower(lowering.to_backend(module), target)
    function = runner.load(module)
    return [list(function(*run)) for run in inputs], measure(module)
