"""Reads a file of torch-dialect MLIR, with torch-mlir or with IREE."""

import re

from torch_mlir import ir

from ..failures import CompileError
from ..hosts import IREE, TORCH_MLIR, Host
from ..mlir.modules import clone, dialects_in
from ..mlir.names import Names
from ..mlir.sources import needs_iree, parse
from ..mlir.stages import stage
from ..system.files import Source, open_source
from .model import Model, Original
from .sizes import Sizes, fix_sizes

# This command has no such flag.
_ADVICE_FOR_MLIR_TOOLS = re.compile(r"\. If this is intended, please .*?(MLIR tool used|opt tool used)\.?")


def read_mlir(path: str, sizes: Sizes) -> Model:
    with open_source(path) as source:
        try:
            module = _parse(source, TORCH_MLIR)
        except CompileError as error:
            if not needs_iree(source, error.cause):
                raise
            module = _parse(source, IREE)
    return read_module(module, source.name, sizes)


def read_module(module: ir.Module, name: str, sizes: Sizes) -> Model:
    if "torch" not in dialects_in(module):
        raise ValueError(f"{name} holds no torch-dialect IR; give the model as it is before lowering")
    if sizes:
        fix_sizes(module, sizes)
    return Model(module, Original(clone(module)), *Names.in_module(module)[:2])


def _parse(source: Source, host: Host) -> ir.Module:
    context = host.new_context()
    try:
        with stage(f"reading {source.name}", context):
            return parse(source, context)
    except CompileError as error:
        raise CompileError(error.stage, _ADVICE_FOR_MLIR_TOOLS.sub("", error.cause)) from None
