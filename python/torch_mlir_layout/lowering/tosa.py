"""Clears what the stock lowering leaves in TOSA that the specification does not define.

That is `arith` ops, powers and roots of negative numbers (in a squared error, an RMS norm or a GELU), and
needless i64. PyTorch counts and indexes in int64, and the lowering adds some of its own. An op becomes i32
only where the bounds of its values prove that no result changes. Signatures stay as they are.
"""

import ml_dtypes
import numpy as np
from torch_mlir import ir

from ..mlir.builder import Builder, replace_op
from ..mlir.constants import DTYPES, read_elements
from ..mlir.modules import defining_op, find_ops
from ..mlir.stages import run_pipeline
from .bounds import INT32, find_bounds

_MAX_EXPONENT = 64


def tidy_tosa(module: ir.Operation) -> None:
    if has_arith := bool(find_ops(module, "arith.")):
        run_pipeline(module, "lowering to tosa", "func.func(tosa-arith-const-to-tosa-const)")
    with module.context:
        for op in find_ops(module, "arith.extsi"):
            if isinstance(op.result.type, ir.RankedTensorType):
                op.result.replace_all_uses_with(Builder.before(op)("tosa.cast", op.result.type, *op.operands))
        for op in find_ops(module, "tosa.clamp"):
            _open_unbounded_ends(op)
        multiplied = [_multiply_out(op) for op in find_ops(module, "tosa.pow")]
        narrowed = _narrow_integers(find_ops(module))
    if has_arith or narrowed or any(multiplied):
        run_pipeline(module, "lowering to tosa", "func.func(canonicalize,cse)")


def _open_unbounded_ends(clamp: ir.Operation) -> None:
    """The lowering writes a missing bound as the largest finite number, so that relu(inf) would be finite."""
    element = clamp.result.type.element_type
    if not isinstance(element, ir.FloatType) or str(element) not in DTYPES:
        return
    largest = min(float(ml_dtypes.finfo(DTYPES[str(element)]).max), float(np.finfo(np.float32).max))
    for name, sign in (("min_val", -1), ("max_val", 1)):
        if sign * clamp.attributes[name].value >= largest:
            clamp.attributes[name] = ir.FloatAttr.get(element, sign * np.inf, loc=clamp.location)


def _multiply_out(power: ir.Operation) -> bool:
    """Decompose a constant whole power into products, by repeated squaring, and a root into reciprocals."""
    base, result = power.operands[0], power.result.type
    number, build = _number(power.operands[1]), Builder.before(power)
    if number is None or base.type != result or not (number or result.has_static_shape):
        return False
    if number == 0.5:
        replace_op(power, build("tosa.reciprocal", result, build("tosa.rsqrt", result, base)))
        return True
    # Products of more factors would not stay accurate.
    if not number.is_integer() or abs(exponent := int(number)) > _MAX_EXPONENT:
        return False
    no_shift = build("tosa.const", "tensor<1xi8>", values="dense<0> : tensor<1xi8>")
    if exponent < 0:
        # The product may overflow where its reciprocal does not.
        base = build("tosa.reciprocal", result, base)
    value = base if exponent else build("tosa.const", result, values=f"dense<1.0> : {result}")
    for bit in f"{abs(exponent):b}"[1:]:
        value = build("tosa.mul", result, value, value, no_shift)
        if bit == "1":
            value = build("tosa.mul", result, value, base, no_shift)
    replace_op(power, value)
    return True


def _number(value: ir.Value) -> float | None:
    """The value of a constant whose entries are all the same."""
    while move := defining_op(value, "tosa.cast", "tosa.reshape"):
        if move.name == "tosa.cast" and not isinstance(value.type.element_type, ir.FloatType):
            return None
        value = move.operands[0]
    constant = defining_op(value, "tosa.const")
    values = constant and read_elements(constant.attributes["values"])
    if values is None or np.unique(values).size != 1:
        return None
    return float(values.flat[0])


def _narrow_integers(ops: list[ir.Operation]) -> bool:
    wide = {result for op in ops for result in op.results if _is_i64(result)}
    if not wide:
        return False
    bounds = find_bounds(ops, wide)
    narrowed: set[ir.Value] = set()
    for op in ops:
        values = [value for value in (*op.operands, *op.results) if value in wide or _is_i64(value)]
        fits = op.name.startswith("tosa.") and all(
            value in bounds and bounds[value].within(INT32) for value in values
        )
        for index, operand in enumerate(op.operands):
            if operand in wide and (operand in narrowed) != fits:
                op.operands[index] = Builder.before(op)(
                    "tosa.cast", _with_width(operand, 32 if fits else 64), operand
                )
        if fits and not wide.isdisjoint(op.results):
            _narrow(op)
            narrowed.add(op.result)
    return bool(narrowed)


def _narrow(op: ir.Operation) -> None:
    narrow = _with_width(op.result, 32)
    if op.name == "tosa.const":
        values = np.full(narrow.shape, read_elements(op.attributes["values"]), np.int32)
        op.attributes["values"] = ir.DenseElementsAttr.get(values, type=narrow)
    elif op.name == "tosa.clamp":
        for name in ("min_val", "max_val"):
            limit = min(max(op.attributes[name].value, INT32.low), INT32.high)
            op.attributes[name] = ir.IntegerAttr.get(narrow.element_type, limit)
    op.result.set_type(narrow)


def _is_i64(value: ir.Value) -> bool:
    return isinstance(value.type, ir.RankedTensorType) and str(value.type.element_type) == "i64"


def _with_width(value: ir.Value, width: int) -> ir.RankedTensorType:
    return ir.RankedTensorType.get(value.type.shape, ir.IntegerType.get_signless(width), loc=value.location)
