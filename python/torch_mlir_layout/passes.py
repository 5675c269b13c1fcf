"""Runs the passes on a module, or adds them to a pass manager."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ._extension import native
from .faults import Step
from .hosts import IREE, host_of
from .mlir.locations import place_of
from .mlir.stages import convert_onnx, has_onnx_ops
from .options import Absorb, Layouts, decomposition, native_options
from .pass_names import FOLD_PERMUTES, JOBS
from .report import Report, report_from_native
from .targets import LOWERINGS, Preset, Target, as_target, choose, target_for

if TYPE_CHECKING:
    from torch_mlir import ir
    from torch_mlir.passmanager import PassManager


def optimize(
    module: ir.Module,
    *,
    target: Target | Preset = "linalg",
    absorb: Absorb = "auto",
    pointwise_ops: Sequence[str] = (),
    channels_last_io: bool = False,
    input_layouts: Layouts | None = None,
    output_layouts: Layouts | None = None,
    int32_inputs: bool = False,
    legal_ops: Sequence[str] = (),
    fast_math: bool = False,
) -> Report:
    """Decompose channel shuffles and fold permutes in torch-dialect IR, in place.

    Args:
        module: Raw or backend torch-dialect IR, of torch-mlir or of IREE. In IREE's, ONNX ops are
            first converted to torch ops.
        target: The back end to plan for: a `Target`, or the name of a preset, which is the lowering
            that will follow.
        absorb: How far matmuls and convolutions take in permutes: "none", "auto" (what is measured
            to run no slower) or "all" (fewest bytes moved).
        pointwise_ops: Further ops to treat as pointwise, by op name or `torch.operator` name.
        channels_last_io: Change rank-4 arguments and results of public functions to NHWC.
        input_layouts: `{i: order}` makes public functions take `argument.permute(order)` as argument i.
            With "auto" for an order the planner picks one, which the report gives.
        output_layouts: The same for results: they return `result.permute(order)`.
        int32_inputs: Take int64 arguments, such as token ids, as int32.
        legal_ops: Ops to leave whole, named as in torch-mlir's `backend_legal_ops`: "aten.layer_norm".
        fast_math: Allow spellings that round more, or spread a NaN or an infinity to its neighbours.

    Raises:
        ValueError: An option has an unknown value, or cannot apply to this module.
        MLIRError: The module holds an invalid channel shuffle.

    Either error leaves the module unchanged.
    """
    signature = channels_last_io, input_layouts, output_layouts, int32_inputs
    options = native_options(target, absorb, pointwise_ops, *signature, legal_ops, fast_math=fast_math)
    return run_passes(module, as_target(target), options, legal_ops)


def run_passes(
    module: ir.Module, target: Target, options: native.Options, legal_ops: Sequence[str]
) -> Report:
    host = host_of(module)
    native.check_options_apply(module.operation, options)

    def run() -> Report:
        if host is IREE and has_onnx_ops(module):
            from . import lowering

            lowering.repair(module.operation, Step.TO_BACKEND, LOWERINGS[target.base], legal_ops)
            convert_onnx(module, "converting ONNX ops", legal_ops)
        decompose = host.PassManager("any", module.context)
        decomposition(legal_ops).add_to(decompose, [])
        decompose.run(module.operation)
        try:
            return report_from_native(native.fold_permutes(module.operation, options))
        except ValueError as error:
            if len(error.args) != 3:
                raise
            subject, location, rest = error.args
            raise ValueError(subject + place_of(location).clause + rest) from None

    # Only the last step can tell that the module will not keep to the chip's limits.
    return run() if target == Target(target.base) else native.undone_on_error(module.operation, run)


def add_passes(
    pass_manager: PassManager,
    *,
    only: str | None = None,
    output_type: str = "torch",
    target: Target | Preset | None = None,
    absorb: Absorb = "auto",
    pointwise_ops: Sequence[str] = (),
    channels_last_io: bool = False,
    input_layouts: Layouts | None = None,
    output_layouts: Layouts | None = None,
    int32_inputs: bool = False,
    legal_ops: Sequence[str] = (),
    fast_math: bool = False,
) -> None:
    """Append the passes that `optimize` runs to a pass manager on modules or on functions.

    Args:
        only: The one pass to append in their place, such as "torch-plan-layouts".
        output_type: "linalg-on-tensors", "tosa" or "stablehlo" also appends that lowering, as `compile` runs
            it, to a pass manager on modules of backend torch IR. Its preset is the default `target`.
    """
    choose("output_type", output_type, ["torch", *LOWERINGS.values()])
    signature = channels_last_io, input_layouts, output_layouts, int32_inputs
    target = target_for(output_type, target)
    options = native_options(
        target, absorb, pointwise_ops, *signature, legal_ops, fast_math=fast_math, lowered_to=output_type
    )
    passes = native.passes_named(choose("pass", only, JOBS) if only else FOLD_PERMUTES, options)
    if output_type != "torch":
        from . import lowering  # It loads torch-mlir, which IREE's users need not wait for.

        lowering.add_repairs(Step.LOWERING, output_type, legal_ops, pass_manager)
    for one in passes if only else [decomposition(legal_ops), *passes]:
        one.add_to(pass_manager, [])
    if output_type != "torch":
        lowering.add_repairs(Step.LOWERING, output_type, (), pass_manager)
        lowering.add_lowering(output_type, "", pass_manager)
        lowering.add_tidying(output_type, target.max_rank, pass_manager)
