"""Gives an optimised model back to PyTorch."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch.export import ExportedProgram
from torch_mlir import ir

from .. import lowering
from ..faults import Step
from ..importer import pytorch as importer
from ..importer.pytorch import ExampleArgs, Model, example_inputs, export_model
from ..importer.pytorch.origin import Origin
from ..mlir.modules import public_functions
from ..mlir.stages import has_onnx_ops, stage
from ..options import PYTORCH, Absorb, Layouts, native_options
from ..passes import run_passes
from ..report import Report
from ..report.wording import layouts_in_words
from ..runner import choose_function
from ..runner.function import CompiledFunction
from ..targets import Preset, Target, as_target
from ..verification.boundary import Boundary
from ..verification.eager import verify_against_eager
from .interface import Interface
from .program import trace
from .running import as_function

# Quantizers and delegates match these, so the conversion of ONNX may not decompose them.
_WHOLE_OPS = (
    "adaptive_avg_pool1d adaptive_avg_pool2d batch_norm celu elu flatten.using_ints group_norm hardsigmoid "
    "hardswish hardtanh instance_norm layer_norm leaky_relu linear log_softmax.int matmul mean mean.dim mish "
    "native_layer_norm pad pixel_shuffle pixel_unshuffle relu6 selu silu softmax.int softplus unflatten.int"
)


def export(
    model: Model,
    example_args: ExampleArgs = (),
    *,
    fold_permutes: bool = True,
    layout_target: Target | Preset | None = None,
    absorb: Absorb = "auto",
    fast_math: bool = False,
    verify: bool = False,
    verify_tolerance: float | None = None,
    pointwise_ops: Sequence[str] = (),
    channels_last_io: bool = False,
    input_layouts: Layouts | None = None,
    output_layouts: Layouts | None = None,
    int32_inputs: bool = False,
    backend_legal_ops: Sequence[str] | None = None,
    decomposition_table: Mapping[Any, Any] | None = None,
    dynamic_shapes: Any = None,
    strict: bool = False,
    **model_kwargs: Any,
) -> ExportedProgram:
    """Take needless data movement out of `model`, and return it as a program that needs only PyTorch.

    The arguments and the errors are those of `compile`. `verify` runs the program in eager PyTorch.
    """
    target, legal_ops = as_target(layout_target or "linalg"), backend_legal_ops or ()
    signature = channels_last_io, input_layouts, output_layouts, int32_inputs
    options = native_options(
        target, absorb, pointwise_ops, *signature, legal_ops, fast_math=fast_math, lowered_to=PYTORCH
    )
    options.fold_permutes = fold_permutes and target.fold_permutes is not False
    if not fold_permutes and (any(signature) or layout_target):
        raise ValueError("a target, and any change of the arguments or results, needs fold_permutes=True")
    if verify not in (False, True):
        raise ValueError(f"unknown verify {verify!r}; expected True or False")

    written = export_model(model, example_args, model_kwargs, dynamic_shapes=dynamic_shapes, strict=strict)
    if decomposition_table:
        with importer.stage("running PyTorch's decompositions"):
            written = written.run_decompositions(dict(decomposition_table))
    origin = Origin.of(written)
    module = origin.imported()
    with stage("folding permutes", module.context):
        report = run_passes(module, target, options, legal_ops)
    if "auto" in (*(input_layouts or {}).values(), *(output_layouts or {}).values()):
        print(layouts_in_words(report), file=sys.stderr)
    boundary = Boundary(channels_last_io, report.input_layouts, report.output_layouts)
    exported = give_back(module, report, target, boundary, origin)
    if verify:
        inputs = example_inputs(model, example_args, model_kwargs)
        difference = verify_against_eager(exported.as_function, model, inputs, boundary, verify_tolerance)
        print(f"results match eager PyTorch, {difference}", file=sys.stderr)
    return exported.program


def convert_foreign_ops(module: ir.Module) -> None:
    if has_onnx_ops(module):
        whole = [f"aten.{name}" for name in _WHOLE_OPS.split()]
        lowering.repair(module.operation, Step.TO_BACKEND, PYTORCH, whole)
        lowering.to_backend(module, backend_legal_ops=whole)


@dataclass(frozen=True)
class Exported:
    program: ExportedProgram
    function: ir.OpView
    interface: Interface
    is_as_written: bool = False

    def as_function(self) -> CompiledFunction:
        return as_function(self.program, self.function, self.interface)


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
        return Exported(origin.program, function, interface, is_as_written=True)
    return Exported(trace(module, name, interface, origin), function, interface)
