"""Gives torch-mlir's library the passes and dialects that the stock executable has."""

import re

from torch_mlir import ir

# These register passes. The public modules that wrap them take long to import, or import torch.
from torch_mlir._mlir_libs import _stablehlo, _torchMlir
from torch_mlir.passmanager import PassManager

from .pipeline import OUR_PASSES

_stablehlo.register_stablehlo_passes()


def new_context() -> ir.Context:
    context = ir.Context()
    _torchMlir.register_dialect(context)
    # CHLO has no binding, but a pass loads the dialects that it may produce, even with nothing to do.
    loader = PassManager.parse("builtin.module(func.func(convert-torch-to-stablehlo))", context)
    loader.run(ir.Module.parse("", context).operation)
    return context


def is_pass(name: str) -> bool:
    """Whether a pass or a pipeline has this name."""
    if name in OUR_PASSES:
        return True
    if not re.fullmatch(r"[\w-]+", name):
        return False
    try:
        PassManager("any", ir.Context(load_on_create_dialects=[])).add(name)
    except ValueError as error:
        return "does not refer to a registered pass" not in str(error)
    return True
