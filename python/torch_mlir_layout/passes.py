"""Runs the passes on a module, or adds them to a pass manager."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ._extension import native
from .hosts import IREE, host_of
from .hosts.iree import convert_onnx
from .mlir.locations import place_of
from .options import Absorb, Layouts, native_options
from .report import Report, report_from_native
from .targets import Preset, Target, as_target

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

    Raises:
        ValueError: An option has an unknown value, or cannot apply to this module.
        MLIRError: The module holds an invalid channel shuffle.

    Either error leaves the module unchanged.
    """
    options = native_options(
        target,
        absorb,
        pointwise_ops,
        channels_last_io,
        int32_inputs,
        legal_ops,
        input_layouts,
        output_layouts,
    )
    host, dtypes = host_of(module), as_target(target).transpose_dtypes
    native.check_options_apply(module.operation, options)

    def run() -> Report:
        if host is IREE:
            convert_onnx(module, legal_ops)
        decompose = host.PassManager("any", module.context)
        native.add_decompose_channel_shuffle(decompose, [], legal_ops)
        decompose.run(module.operation)
        report = report_from_native(native.fold_permutes(module.operation, options))
        for permute in report.permutes:
            if dtypes is not None and permute.bytes and permute.dtype not in dtypes:
                place = str(place_of(permute.location)) or "an unknown place"
                raise ValueError(
                    f"the target cannot transpose {permute.dtype}, but a permute has to stay between "
                    f"{permute.before.op} and {permute.after.op}, at {place}"
                )
        return report

    # Only the last step can tell that the module will not keep to the target's limits.
    return (
        run()
        if options.max_rank is None and dtypes is None
        else native.undone_on_error(module.operation, run)
    )


def add_passes(
    pass_manager: PassManager,
    *,
    target: Target | Preset = "linalg",
    absorb: Absorb = "auto",
    pointwise_ops: Sequence[str] = (),
    channels_last_io: bool = False,
    input_layouts: Layouts | None = None,
    output_layouts: Layouts | None = None,
    int32_inputs: bool = False,
    legal_ops: Sequence[str] = (),
) -> None:
    """Append the passes that `optimize` runs to a pass manager on modules or on functions."""
    options = native_options(
        target,
        absorb,
        pointwise_ops,
        channels_last_io,
        int32_inputs,
        legal_ops,
        input_layouts,
        output_layouts,
    )
    native.add_decompose_channel_shuffle(pass_manager, [], legal_ops)
    native.add_fold_permutes(pass_manager, [], options)
