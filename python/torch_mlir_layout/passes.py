"""Runs the passes on a module, or adds them to a pass manager."""

from collections.abc import Sequence
from typing import Literal

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from ._extension import native
from .report import Report, report_from_native

Target = Literal["linalg", "tosa", "stablehlo"]
Absorb = Literal["none", "auto", "all"]

LOWERINGS: dict[Target, str] = {"linalg": "linalg-on-tensors", "tosa": "tosa", "stablehlo": "stablehlo"}


def target_for(output_type: str, target: Target | None) -> Target:
    """The target to plan for, given the output type and the user's wish, if any."""
    implied = next((name for name, lowering in LOWERINGS.items() if lowering == output_type), None)
    if target and implied and target != implied:
        raise ValueError(f"a plan for {target} cannot be lowered to {output_type}")
    return target or implied or "linalg"


def optimize(
    module: ir.Module,
    *,
    target: Target = "linalg",
    absorb: Absorb = "auto",
    pointwise_ops: Sequence[str] = (),
    channels_last_io: bool = False,
    legal_ops: Sequence[str] = (),
) -> Report:
    """Decompose channel shuffles and fold permutes in torch-dialect IR, in place.

    Args:
        module: Raw or backend torch-dialect IR.
        target: The lowering that will follow; it decides which layout convolutions and pools want.
        absorb: How far matmuls and convolutions take in permutes: "none", "auto" (what is measured
            to run no slower) or "all" (fewest bytes moved).
        pointwise_ops: Further ops to treat as pointwise, by op name or `torch.operator` name.
        channels_last_io: Change rank-4 arguments and results of public functions to NHWC.
        legal_ops: Ops to leave whole, named as in torch-mlir's `backend_legal_ops`: "aten.layer_norm".

    Raises:
        ValueError: An option has an unknown value, or cannot apply to this module.
        torch_mlir.ir.MLIRError: The module holds an invalid channel shuffle.

    Either error leaves the module unchanged.
    """
    options = native.Options(target, absorb, pointwise_ops, channels_last_io, legal_ops=legal_ops)
    native.check_options_apply(module.operation, options)
    decompose = PassManager("any", module.context)
    native.add_decompose_channel_shuffle(decompose, [], legal_ops)
    decompose.run(module.operation)
    return report_from_native(native.fold_permutes(module.operation, options))


def add_passes(
    pass_manager: PassManager,
    *,
    target: Target = "linalg",
    absorb: Absorb = "auto",
    pointwise_ops: Sequence[str] = (),
    channels_last_io: bool = False,
    legal_ops: Sequence[str] = (),
) -> None:
    """Append the passes that `optimize` runs to a pass manager on modules or on functions."""
    options = native.Options(target, absorb, pointwise_ops, channels_last_io, legal_ops=legal_ops)
    native.add_decompose_channel_shuffle(pass_manager, [], legal_ops)
    native.add_fold_permutes(pass_manager, [], options)
