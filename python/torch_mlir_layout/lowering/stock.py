"""torch-mlir's own pipelines."""

from collections.abc import Sequence

from torch_mlir import ir

from ..faults import custom_ops_hidden
from ..mlir.modules import find_ops
from ..mlir.passes import Step
from ..mlir.stages import has_onnx_ops, run_pipeline
from ..options import Options
from ..pass_names import FROM_ONNX, FROM_PYTORCH, LOWERING
from ..quantized import FAKE_QUANTIZE, ROUNDING


def to_backend(module: ir.Module, legal_ops: Sequence[str], print_ir: bool) -> None:
    name = "lowering to backend torch IR"
    if any(ROUNDING in function.attributes for function in find_ops(module.operation, "func.func")):
        legal_ops = [*legal_ops, FAKE_QUANTIZE]
    options = f"{{backend-legal-ops={','.join(legal_ops)}}}" if legal_ops else ""
    if has_onnx_ops(module):
        run_pipeline(module, name, FROM_ONNX + options, print_ir=print_ir)
        return
    run_pipeline(module, name, "func.func(torch-match-quantized-custom-ops)", print_ir=print_ir)
    with custom_ops_hidden(module):
        run_pipeline(module, name, FROM_PYTORCH + options, print_ir=print_ir)


def lowering(options: Options) -> list[Step]:
    """The stock lowering to the output type."""
    return [Step(LOWERING.format(options.output_type), options.lowering_options)]
