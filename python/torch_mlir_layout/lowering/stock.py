"""torch-mlir's own pipelines."""

from collections.abc import Sequence

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from ..faults import custom_ops_hidden
from ..mlir.passes import Step, as_pipeline, native_steps, parse_pipeline
from ..mlir.stages import has_onnx_ops, run_pipeline
from ..options import Options
from ..pass_names import FROM_ONNX, FROM_PYTORCH, LOWERING

# The first lowers our own ops, and the second saves the stock conversion to linalg much of its time.
_SPLICED = ("torch-lower-direct-ops", "torch-lower-static-slices")


def to_backend(module: ir.Module, legal_ops: Sequence[str], print_ir: bool) -> None:
    name = "lowering to backend torch IR"
    options = f"{{backend-legal-ops={','.join(legal_ops)}}}" if legal_ops else ""
    if has_onnx_ops(module):
        run_pipeline(module, name, FROM_ONNX + options, print_ir=print_ir)
        return
    run_pipeline(module, name, "func.func(torch-match-quantized-custom-ops)", print_ir=print_ir)
    with custom_ops_hidden(module):
        run_pipeline(module, name, FROM_PYTORCH + options, print_ir=print_ir)


def lowering(options: Options) -> list[Step]:
    """The passes of the stock lowering to the output type, with ours among them."""
    whole = Step(LOWERING.format(options.output_type), options.lowering_options)
    if options.target.base != "linalg":
        return [whole]
    manager = PassManager.parse(f"builtin.module({whole})", ir.Context(load_on_create_dialects=[]))
    steps = list(parse_pipeline(str(manager)).steps)
    at = [step.name for step in steps].index("convert-torch-to-linalg")
    steps[at:at] = (
        one for name in _SPLICED for one in native_steps(name, options.to_native(), steps[at].anchors)
    )
    return as_pipeline(whole.name, steps)
