"""Lowers a module of any output type to what an engine takes."""

import math

import ml_dtypes
import numpy as np
from torch_mlir import ir

from ..lowering import lower, to_backend
from ..lowering.integers.ops import Ops, dtype_of, tensor_of
from ..lowering.linalg import guard_divisions
from ..mlir.builder import Builder
from ..mlir.constants import DTYPES, read_elements
from ..mlir.modules import defining_op, dialects_in, find_ops
from ..mlir.stages import run_pipeline

_TOSA_TO_LINALG = (
    "func.func(tosa-to-scf,tosa-optional-decompositions,canonicalize,tosa-make-broadcastable,"
    "tosa-to-linalg-named,tosa-to-linalg,tosa-to-tensor,tosa-to-arith{include-apply-rescale},canonicalize)"
)
_STABLEHLO_TO_LINALG = (
    "func.func(stablehlo-aggressive-simplification),stablehlo-legalize-to-linalg,"
    "stablehlo-convert-to-signless,convert-shape-to-std,canonicalize"
)


def to_tosa(module: ir.Module) -> ir.Module:
    dialects = dialects_in(module)
    if others := dialects & {"linalg", "stablehlo"}:
        raise ValueError(f"the tosa engine cannot run {min(others)}")
    return lower(to_backend(module, output_type="tosa"), "tosa") if "torch" in dialects else module


def to_linalg(module: ir.Module) -> ir.Module:
    """Lower torch IR of either form, TOSA or StableHLO to linalg-on-tensors."""
    dialects = dialects_in(module)
    if "torch" in dialects:
        lower(to_backend(module, output_type="linalg-on-tensors"), "linalg-on-tensors")
    elif "tosa" in dialects:
        _spread_images(module)
        run_pipeline(module, "lowering TOSA to linalg", _TOSA_TO_LINALG)
        _start_extremes_from_infinity(module)
        guard_divisions(module.operation)
    elif "stablehlo" in dialects:
        _add_up_halves_in_float32(module)
        run_pipeline(module, "lowering StableHLO to linalg", _STABLEHLO_TO_LINALG)
        guard_divisions(module.operation)
    return module


def _spread_images(module: ir.Module) -> None:
    """The lowering pads the weights of a transposed convolution with zeros, which an infinity makes NaNs."""
    for op in find_ops(module.operation, "tosa.transpose_conv2d"):
        build, image, steps = Ops.before(op), op.operands[0], list(op.attributes["stride"])
        if "f" not in dtype_of(image) or not image.type.has_static_shape or not _is_finite(op.operands[1]):
            continue
        (batch, rows, columns, channels), dtype = image.type.shape, dtype_of(image)
        cells = tensor_of([batch, rows, steps[0], columns, steps[1], channels], dtype)
        widths = build.shape([0, 0, 0, 0, 0, steps[0] - 1, 0, 0, 0, steps[1] - 1, 0, 0])
        zero = build(
            "tosa.const", kind := f"tensor<1x{image.type.element_type}>", values=f"dense<0.0> : {kind}"
        )
        spread = build(
            "tosa.pad", cells, build.reshape(image, [batch, rows, 1, columns, 1, channels]), widths, zero
        )
        whole = build.reshape(spread, [batch, rows * steps[0], columns * steps[1], channels])
        kept = [batch, (rows - 1) * steps[0] + 1, (columns - 1) * steps[1] + 1, channels]
        op.operands[0] = build(
            "tosa.slice", tensor_of(kept, dtype), whole, build.shape([0] * 4), build.shape(kept)
        )
        op.attributes["stride"] = ir.Attribute.parse("array<i64: 1, 1>", op.context)


def _is_finite(weight: ir.Value) -> bool:
    constant = defining_op(weight, "tosa.const")
    values = constant and read_elements(constant.attributes["values"])
    return values is None or bool(np.isfinite(values).all())


def _start_extremes_from_infinity(module: ir.Module) -> None:
    """TOSA does, and its lowering to linalg starts a maximum or a minimum from the farthest finite number."""
    for op in find_ops(module.operation, "linalg."):
        if op.name not in ("linalg.pooling_nhwc_max", "linalg.reduce"):
            continue
        fill = defining_op(op.operands[len(op.operands) - 1], "linalg.fill")
        pad = defining_op(op.operands[0], "tensor.pad") if "pooling" in op.name else None
        for user in filter(None, (fill, *(find_ops(pad, "tensor.yield") if pad else []))):
            constant = defining_op(user.operands[0], "arith.constant")
            if not (constant and isinstance(start := constant.attributes["value"], ir.FloatAttr)):
                continue
            if abs(start.value) == ml_dtypes.finfo(DTYPES[str(start.type)]).max:
                with constant.location:
                    infinity = ir.FloatAttr.get(start.type, math.copysign(math.inf, start.value))
                user.operands[0] = Builder.before(constant)("arith.constant", start.type, value=infinity)


def _add_up_halves_in_float32(module: ir.Module) -> None:
    """XLA does, and the lowering of StableHLO to linalg adds in the type of the result."""
    for op in find_ops(module.operation, "stablehlo."):
        if op.name.endswith(("dot", "dot_general", "convolution")) and str(op.result.type).endswith("f16>"):
            Builder.after(op).interpose("stablehlo.convert", op.result)
            with op.location:
                op.result.set_type(ir.RankedTensorType.get(op.result.type.shape, ir.F32Type.get()))
