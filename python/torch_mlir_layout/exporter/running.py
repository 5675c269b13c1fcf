"""Calls an `ExportedProgram` as a compiled function is called, so that the same code verifies both."""

import numpy as np
import torch
from torch.export import ExportedProgram
from torch_mlir import ir

from ..importer.pytorch.tensors import from_numpy, is_passed, to_arrays
from ..mlir.signature import Signature
from ..mlir.state import state_names
from ..runner.function import CompiledFunction
from .interface import Interface


def as_function(program: ExportedProgram, function: ir.OpView, interface: Interface) -> CompiledFunction:
    model, names = program.module(), state_names(function)

    @torch.no_grad()
    def call(signature: Signature, arrays: list[np.ndarray]) -> tuple[np.ndarray, ...]:
        pairs = zip(signature.arguments, arrays, strict=True)
        values = iter([from_numpy(array) if kind.is_tensor else array.item() for kind, array in pairs])
        leaves = [next(values) if is_passed(example) else example for example, _ in interface.arguments]
        state = dict(zip(names, values, strict=True))
        results = torch.func.functional_call(model, state, *interface.in_spec.unflatten(leaves))
        return tuple(to_arrays([[leaves[index] for index in interface.written], results, [*state.values()]]))

    return CompiledFunction(function, call)
