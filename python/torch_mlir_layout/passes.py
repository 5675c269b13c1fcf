"""The optimiser for those who hold the IR themselves: on a module, or in a pass manager."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from . import pipeline
from ._extension import native
from .mlir.names import Names
from .mlir.passes import native_steps
from .options import OptimizerKeywords, Options
from .pass_names import JOBS
from .report import Report
from .targets import LOWERINGS, Preset, Target, choose

if TYPE_CHECKING:
    from torch_mlir import ir
    from torch_mlir.passmanager import PassManager


def optimize(
    module: ir.Module,
    *,
    target: Target | Preset = "linalg",
    legal_ops: Sequence[str] = (),
    **keywords: Unpack[OptimizerKeywords],
) -> Report:
    """Decompose channel shuffles and fold permutes in torch-dialect IR, in place.

    Args:
        module: Raw or backend torch-dialect IR, of torch-mlir or of IREE. In IREE's, ONNX ops are
            first converted to torch ops.
        target: The back end to plan for: a `Target`, or the name of a preset, which is the lowering
            that will follow.
        legal_ops: Ops to leave whole, named as in torch-mlir's `backend_legal_ops`: "aten.layer_norm".

    Raises:
        ValueError: An option has an unknown value, or cannot apply to this module.
        MLIRError: The module holds an invalid channel shuffle.

    Either error leaves the module unchanged.
    """
    options = _options("raw", target, legal_ops, keywords)
    stages, _ = pipeline.route(module, options)
    native.check_options_apply(module.operation, options.to_native(Names.in_module(module)))
    # Only the last step can tell that the module will not keep to the chip's limits.
    report: Report = native.undone_on_error(
        module.operation, lambda: pipeline.run_bare(module, options, stages)
    )
    return report


def add_passes(
    pass_manager: PassManager,
    *,
    only: str | None = None,
    output_type: str = "torch",
    target: Target | Preset | None = None,
    legal_ops: Sequence[str] = (),
    **keywords: Unpack[OptimizerKeywords],
) -> None:
    """Append the passes that `optimize` runs to a pass manager on modules or on functions.

    Args:
        only: The one pass to append in their place, such as "torch-plan-layouts".
        output_type: "linalg-on-tensors", "tosa" or "stablehlo" also appends that lowering, as `compile` runs
            it, to a pass manager on modules of backend torch IR. Its preset is the default `target`.
    """
    choose("output_type", output_type, ["torch", *LOWERINGS.values()])
    options = _options(output_type, target, legal_ops, keywords)
    alone = only and native_steps(choose("pass", only, JOBS), options.to_native())
    before, after = (pipeline.named("repair-for-output"), pipeline.LOWER) if options.lowers else ((), ())
    optimiser = alone or pipeline.steps_of(pipeline.OPTIMIZE, options)
    for step in (*pipeline.steps_of(before, options), *optimiser, *pipeline.steps_of(after, options)):
        step.add_to(pass_manager)


def _options(
    output_type: str, target: Target | Preset | None, legal_ops: Sequence[str], keywords: Mapping[str, Any]
) -> Options:
    if unknown := keywords.keys() - OptimizerKeywords.__annotations__.keys():
        raise TypeError(f"unknown keyword: {', '.join(sorted(unknown))}")
    return Options.of(output_type, target, backend_legal_ops=legal_ops, **keywords)
