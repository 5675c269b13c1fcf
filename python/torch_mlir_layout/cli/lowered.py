"""Lowers a module only to count what is left in it."""

from collections.abc import Callable

from torch_mlir import ir

from ..failures import CompileError
from ..importer.iree import in_torch_mlir
from ..lowering.copies import count_copies
from ..report.facts import Outcome
from ..system.supervisor import Crash, call_in_child


def outcome_of(module: ir.Module, lowered: Callable[[ir.Module], ir.Module]) -> Outcome:
    """The module stays as it is. A lowering that crashes is one more that fails."""

    def lower() -> Outcome:
        try:
            return Outcome(count_copies(lowered(in_torch_mlir(module))))
        except CompileError as error:
            return Outcome({}, str(error))

    # The child would wait for threads that only the parent has.
    module.context.enable_multithreading(False)
    try:
        return call_in_child(lower)
    except Crash as crash:
        return Outcome({}, f"torch-mlir crashed ({crash})")
