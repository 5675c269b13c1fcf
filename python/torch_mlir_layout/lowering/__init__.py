"""Lowers raw torch IR to backend torch IR, and that to linalg, TOSA or StableHLO.

The two functions here are slices of the pipeline, whose stages are the other files of this folder. Each
changes its module in place, returns it, and raises `CompileError` on failure.
"""

from collections.abc import Sequence
from enum import Enum

from torch_mlir import ir

from .. import pipeline
from ..options import Options, output_type_name


def to_backend(
    module: ir.Module,
    *,
    output_type: str | None = None,
    backend_legal_ops: Sequence[str] | None = None,
    enable_ir_printing: bool = False,
) -> ir.Module:
    """Lower raw torch IR, from the FX or the ONNX importer, to backend torch IR.

    Given the `output_type` that will follow, it also repairs what that lowering gets wrong, so that a plan
    sees the ops that will be lowered.
    """
    name = output_type and output_type_name(output_type)
    options = Options.of(name, backend_legal_ops=backend_legal_ops, enable_ir_printing=enable_ir_printing)
    pipeline.run(module, options, pipeline.TO_BACKEND)
    return module


def lower(
    module: ir.Module, output_type: str | Enum, *, allow_non_finites: bool = True, max_rank: int | None = None
) -> ir.Module:
    """Lower backend torch IR to `output_type`. For "raw" and "torch" there is nothing to do.

    Raises `ValueError` if the lowering makes an activation of a rank above `max_rank`.
    """
    options = Options.of(
        output_type_name(output_type),
        allow_non_finites=allow_non_finites,
        max_rank=max_rank,
        fold_permutes=False,
    )
    pipeline.run(module, options, pipeline.LOWER if options.lowers else ())
    return module
