"""Gives an optimised model back to PyTorch."""

import io
from dataclasses import dataclass

import numpy as np
import torch
from torch.export import ExportedProgram
from torch_mlir import ir

from ..importer.pytorch import tracing
from ..importer.pytorch.origin import Origin
from ..importer.pytorch.tensors import from_numpy, is_passed, to_arrays
from ..mlir.modules import public_functions
from ..mlir.signature import Signature
from ..mlir.state import state_names
from ..report import Report
from ..runner import choose_function
from ..runner.declaration import Declaration
from ..runner.function import CompiledFunction
from ..targets import Target
from ..verification.boundary import Boundary
from .interface import Interface
from .program import trace


@dataclass(frozen=True)
class Exported:
    program: ExportedProgram
    module: ir.Module
    """It owns `function`, which would be freed with it."""
    function: ir.OpView
    interface: Interface
    is_as_written: bool = False

    def as_function(self) -> CompiledFunction:
        """Calls the program as a compiled function is called, so that the same code verifies both."""
        model, names, interface = self.program.module(), state_names(self.function), self.interface

        @torch.no_grad()
        def call(signature: Signature, arrays: list[np.ndarray]) -> tuple[np.ndarray, ...]:
            pairs = zip(signature.arguments, arrays, strict=True)
            values = iter([from_numpy(array) if kind.is_tensor else array.item() for kind, array in pairs])
            leaves = [next(values) if is_passed(example) else example for example, _ in interface.arguments]
            state = dict(zip(names, values, strict=True))
            results = torch.func.functional_call(model, state, *interface.in_spec.unflatten(leaves))
            written = [leaves[index] for index in interface.written]
            return tuple(to_arrays([written, results, [*state.values()]]))

        return CompiledFunction("forward", Declaration.of(self.function), call)

    def to_bytes(self) -> memoryview:
        """The content of a .pt2 file."""
        with tracing.stage("torch.export.save"):
            torch.export.save(self.program, archive := io.BytesIO())
        return archive.getbuffer()


def give_back(
    module: ir.Module,
    report: Report,
    target: Target,
    boundary: Boundary,
    origin: Origin | None,
    name: str | None = None,
) -> Exported:
    """If by `report` the passes gained nothing, `origin` goes back as it came."""
    name = choose_function(public_functions(module), name)
    function = public_functions(module)[name]
    interface = (
        Interface.of_model(origin).changed_by(boundary, function)
        if origin
        else Interface.of_function(function)
    )
    # A delegate that moves permutes cancels them too, and may do worse with a program that is merely tidied.
    same_copies = target.delegate_moves_permutes or report.copies_after == report.copies_before
    if origin and same_copies and {*report.rewrites} <= {"normalise-permutes"}:
        return Exported(origin.program, module, function, interface, is_as_written=True)
    return Exported(trace(module, name, interface, origin), module, function, interface)
