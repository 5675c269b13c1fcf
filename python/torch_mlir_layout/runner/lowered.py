"""Lowers a module of any output type to what an engine takes."""

import math

import ml_dtypes
from torch_mlir import ir

from ..lowering import lower, to_backend
from ..lowering.linalg import guard_divisions
from ..mlir.builder import Builder
from ..mlir.constants import DTYPES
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
        run_pipeline(module, "lowering TOSA to linalg", _TOSA_TO_LINALG)
        _start_extremes_from_infinity(module)
        guard_divisions(module.operation)
    elif "stablehlo" in dialects:
        _add_up_halves_in_float32(module)
        run_pipeline(module, "lowering StableHLO to linalg", _STABLEHLO_TO_LINALG)
        guard_divisions(module.operation)
    return module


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
