"""Compiles a PyTorch model with the layout passes between the stock steps."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any

import torch_mlir
from torch_mlir import ir

from . import lowering
from .lowering.activations import float64_in_tosa
from .mlir.stages import stage
from .options import Absorb, Layouts, native_options
from .passes import run_passes
from .report.wording import layouts_in_words
from .targets import LOWERINGS, Preset, Target, target_for
from .verification.boundary import Boundary

if TYPE_CHECKING:
    from .importer.pytorch import ExampleArgs, Model
    from .runner import Engine


def compile(
    model: Model,
    example_args: ExampleArgs = (),
    output_type: str | Enum = "torch",
    *,
    fold_permutes: bool = True,
    layout_target: Target | Preset | None = None,
    absorb: Absorb = "auto",
    fast_math: bool = False,
    verify: bool | Engine = False,
    verify_tolerance: float | None = None,
    pointwise_ops: Sequence[str] = (),
    channels_last_io: bool = False,
    input_layouts: Layouts | None = None,
    output_layouts: Layouts | None = None,
    int32_inputs: bool = False,
    backend_legal_ops: Sequence[str] | None = None,
    allow_non_finites: bool = True,
    verbose: bool = False,
    enable_ir_printing: bool = False,
    **import_options: Any,
) -> ir.Module:
    """Import `model`, take out needless data movement, and lower it to `output_type`.

    Args:
        model: An `nn.Module` or an `ExportedProgram`. It is not changed.
        example_args: A tensor or a sequence of arguments. An `ExportedProgram` has its own.
        output_type: "raw", "torch", "linalg-on-tensors", "tosa" or "stablehlo".
        fold_permutes: Whether to run the layout optimiser. Channel shuffles are decomposed either way.
        layout_target: The back end to plan for. The default is the preset that goes with `output_type`.
        absorb: See `optimize`, as for `fast_math`, `pointwise_ops`, `channels_last_io`,
            `input_layouts`, `output_layouts` and `int32_inputs`. An order that "auto" picks is printed to
            standard error.
        verify: Run the result, compare it with eager PyTorch, and print the largest error to standard
            error. True uses torch-mlir's own JIT; "iree" uses IREE, and "tosa" the TOSA reference model.
        verify_tolerance: The relative error that `verify` allows. The default goes by dtype.

    The other keywords are those of `torch_mlir.fx.export_and_import`.

    Raises:
        ValueError: An option has an unknown value.
        CompileError: A stage failed; the message names it and the op.
        VerificationError: With `verify`, the results differ from eager PyTorch's.
    """
    # Importing torch takes seconds, which users of the passes alone should not pay.
    from .importer.pytorch import example_inputs, import_model

    output_type = lowering.output_type_name(output_type)
    target = target_for(output_type, layout_target)
    changes_of_signature: dict[str, Any] = {
        "channels_last_io": channels_last_io,
        "input_layouts": input_layouts,
        "output_layouts": output_layouts,
        "int32_inputs": int32_inputs,
    }
    legal_ops = backend_legal_ops or ()
    # Refuse bad options before the slow part.
    options = native_options(
        target,
        absorb,
        pointwise_ops,
        legal_ops=legal_ops,
        fast_math=fast_math,
        lowered_to=output_type,
        **changes_of_signature,
    )
    options.explains = False
    for name, value in {**changes_of_signature, "layout_target": layout_target}.items():
        if value and not fold_permutes:
            raise ValueError(f"{name} needs fold_permutes=True")
    if verify not in (False, True, "jit", "iree", "tosa"):
        raise ValueError(f"unknown verify {verify!r}; expected True, False, jit, iree or tosa")
    if verify == "tosa" and target.base != "tosa":
        raise ValueError(f'verify="tosa" cannot run {output_type}')

    def show(title: str) -> None:
        if verbose:
            print(f"// {title}\n{module}")

    module = import_model(model, example_args, output_type=LOWERINGS[target.base], **import_options)
    show("imported IR")
    if output_type == "raw":
        lowering.decompose_shuffles(module, legal_ops)
    else:
        lowering.to_backend(
            module,
            output_type=LOWERINGS[target.base],
            backend_legal_ops=backend_legal_ops,
            enable_ir_printing=enable_ir_printing,
        )
        show("backend torch IR")
    boundary = Boundary()
    if fold_permutes:
        with stage("folding permutes", module.context):
            report = run_passes(module, target, options, legal_ops)
        boundary = Boundary(channels_last_io, report.input_layouts, report.output_layouts)
        if "auto" in (*(input_layouts or {}).values(), *(output_layouts or {}).values()):
            print(layouts_in_words(report), file=sys.stderr)
    lowering.lower(module, output_type, allow_non_finites=allow_non_finites, max_rank=target.max_rank)
    if output_type == "tosa" and fold_permutes and (caveat := float64_in_tosa(module.operation)):
        warnings.warn(caveat, stacklevel=2)
    show(f"{output_type} output")
    if verify:
        from .verification.eager import verify_against_eager
        from .verification.trials import load_checked

        name, engine = import_options.get("func_name", "main"), "jit" if verify is True else verify
        inputs = example_inputs(model, example_args, import_options)
        difference = verify_against_eager(
            lambda: load_checked(module, engine)[name], model, inputs, boundary, verify_tolerance
        )
        print(f"results match eager PyTorch, {difference}", file=sys.stderr)
    return module


def install() -> None:
    """Define `torch_mlir.compile` as this package's `compile`, for this process."""
    torch_mlir.compile = compile
