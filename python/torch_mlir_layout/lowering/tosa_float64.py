"""Takes the float64 arithmetic out of TOSA, which has none, or refuses the module.

Arithmetic on constants is done ahead. Other arithmetic becomes float32 where no difference can cancel the
digits that this loses: in products, in sums of squares, in a variance, and in the sines of positions.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from torch_mlir import ir

from ..failures import CompileError
from ..mlir.builder import Builder, replace_op
from ..mlir.constants import DTYPES, read_elements
from ..mlir.modules import defining_op, find_ops
from ..mlir.stages import run_pipeline
from .activations import float64_in_tosa
from .tosa_limits import keep_within_limits

_STAGE = "lowering to tosa"
_AS_IN_NUMPY = (
    "abs add ceil cos equal exp floor greater greater_equal log logical_and logical_not logical_or "
    "maximum minimum reciprocal sin"
)
_FORMULAS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
    "sub": np.subtract,
    "mul": lambda a, b, _shift: a * b,
    "negate": lambda x, *_zero_points: -x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "pow": np.power,
    "select": np.where,
}
_MOVES = ("reshape", "transpose", "slice", "concat", "reverse", "tile", "identity")
_SELECTIONS = ("maximum", "minimum", "reduce_max", "reduce_min")


class _Narrowed(NamedTuple):
    """A tensor of float64, as one of float32."""

    value: ir.Value
    is_exact: bool = False
    is_positive: bool = False
    """Whether no entry is below zero."""
    is_position: bool = False
    """Whether it is a product of integers and constants."""
    constant: np.ndarray | None = None


def narrow_or_refuse(module: ir.Operation) -> None:
    """Raises `CompileError` for arithmetic that needs its float64."""
    ops = find_ops(module, "tosa.")
    if not any(_is_wide(result) for op in ops for result in op.results):
        return
    narrowed: dict[ir.Value, _Narrowed] = {}
    for op in ops:
        with op.location:
            if any(map(_is_wide, (*op.operands, *op.results))):
                _narrow(_folded(op), narrowed)
            elif str(op.results[0].type).endswith("i1>"):
                _folded(op)
    run_pipeline(module, _STAGE, "func.func(canonicalize,cse)")
    keep_within_limits(module)
    if cause := float64_in_tosa(module):
        raise CompileError(_STAGE, f"{cause}; use float32 there, if the model can do with that")


def _is_wide(value: ir.Value) -> bool:
    return str(value.type).endswith("f64>")


def _constant(value: ir.Value) -> np.ndarray | None:
    op = defining_op(value, "tosa.const")
    return op and read_elements(op.attributes["values"])


def _new_constant(build: Builder, values: np.ndarray, kind: ir.Type) -> ir.Value:
    whole = np.ascontiguousarray(np.broadcast_to(values, kind.shape), DTYPES[str(kind.element_type)])
    return build("tosa.const", kind, values=ir.DenseElementsAttr.get(whole, type=kind))


def _folded(op: ir.Operation) -> ir.Operation:
    """The constant that takes the op's place, if its operands are constants; or else the op."""
    name, kind = op.name.removeprefix("tosa."), op.results[0].type
    operands = [_constant(value) for value in op.operands if isinstance(value.type, ir.RankedTensorType)]
    if not operands or any(values is None for values in operands) or not kind.has_static_shape:
        return op
    first: Any = operands[0]
    with np.errstate(all="ignore"):
        if name in _FORMULAS:
            values = _FORMULAS[name](*operands)
        elif name == "reshape":
            values = first.reshape(kind.shape)
        elif name == "cast" and str(kind.element_type) in ("f16", "f32", "f64", "i32", "i64"):
            values = first if isinstance(kind.element_type, ir.FloatType) else np.rint(first)
        else:
            return op
        constant = _new_constant(Builder.before(op), values, kind)
    replace_op(op, constant)
    return constant.owner.operation


def _single(shape: list[int]) -> ir.Type:
    return ir.RankedTensorType.get(shape, ir.F32Type.get())


def _narrow(op: ir.Operation, narrowed: dict[ir.Value, _Narrowed]) -> None:
    """Build the op's float32 beside it, if that is as good. The op is dead once nothing else reads it."""
    name, result, build = op.name.removeprefix("tosa."), op.results[0], Builder.before(op)
    operands = [narrowed.get(value) for value in op.operands if _is_wide(value)]
    known = [operand for operand in operands if operand]
    if name == "const":
        if (values := _constant(result)) is not None and _fits(values):
            single = _new_constant(build, values, _single(result.type.shape))
            is_exact = bool((values.astype(np.float32) == values).all())
            narrowed[result] = _Narrowed(single, is_exact, bool((values >= 0).all()), True, values)
    elif name == "cast" and not operands:
        is_float = isinstance(op.operands[0].type.element_type, ir.FloatType)
        single = build(op.name, _single(result.type.shape), *op.operands)
        narrowed[result] = _Narrowed(single, is_exact=is_float, is_position=not is_float)
    elif name == "sub" and operands[0] and (centred := _centred(op, operands[0])):
        narrowed[result] = _Narrowed(centred)
    elif len(known) < len(operands) or not known:
        return
    elif name == "cast":
        if known[0].is_exact or isinstance(result.type.element_type, ir.FloatType):
            op.operands[0] = known[0].value
    elif _is_wide(result) and (traits := _traits(name, known)) is not None:
        copy = build.copy(op, op.name, (narrowed[x].value if _is_wide(x) else x for x in op.operands))
        copy.result.set_type(_single(result.type.shape))
        narrowed[result] = _Narrowed(copy.result, *traits)


def _fits(values: np.ndarray) -> bool:
    sizes, limits = np.abs(values[np.isfinite(values) & (values != 0)]), np.finfo(np.float32)
    return bool(((limits.tiny <= sizes) & (sizes <= limits.max)).all())


def _traits(name: str, operands: list[_Narrowed]) -> tuple[bool, bool, bool] | None:
    """The flags of the result's `_Narrowed`. None if float32 might lose more than its last digits."""
    first = operands[0]
    is_exact, is_positive, is_position = map(all, zip(*(operand[1:4] for operand in operands), strict=True))
    if name in _MOVES or name in _SELECTIONS:
        return is_exact, is_positive, is_position
    if name in ("abs", "negate"):
        return is_exact, name == "abs", is_position
    if name in ("mul", "reciprocal", "rsqrt"):
        is_square = name == "mul" and first.value == operands[1].value
        return False, is_positive or is_square or name == "rsqrt", is_position
    if (name in ("add", "sub") and is_exact) or (name in ("add", "reduce_sum") and is_positive):
        return False, is_positive and name != "sub", False
    if name in ("sin", "cos") and (is_exact or is_position):
        return False, False, False
    return None


def _centred(difference: ir.Operation, x: _Narrowed) -> ir.Value | None:
    """For a tensor less its own mean, the same in float32. It centres twice, so an offset costs no digits."""
    whole, mean = difference.operands
    shape, factor, axes = list(whole.type.shape), 1.0, []
    while op := defining_op(mean, "tosa.tile"):
        mean = op.operands[0]
    kept = list(mean.type.shape)
    while op := defining_op(mean, "tosa.mul", "tosa.reshape"):
        if op.name == "tosa.mul":
            if (values := _constant(op.operands[1])) is None or np.unique(values).size != 1:
                return None
            factor *= float(values.flat[0])
        mean = op.operands[0]
    while op := defining_op(mean, "tosa.reduce_sum"):
        axes.append(op.attributes["axis"].value)
        mean = op.operands[0]
    if not (x.is_exact and mean == whole and whole.type.has_static_shape):
        return None
    reduced = [1 if axis in axes else size for axis, size in enumerate(shape)]
    if kept != reduced or not math.isclose(factor * math.prod(shape), math.prod(reduced), rel_tol=1e-7):
        return None
    build, centred = Builder.before(difference), x.value
    scale = _new_constant(build, np.array(factor), _single([1] * len(shape)))
    no_shift = build("tosa.const", "tensor<1xi8>", values="dense<0> : tensor<1xi8>")
    for _ in range(2):
        total = centred
        for axis in axes:
            summed = [1 if dim == axis else size for dim, size in enumerate(total.type.shape)]
            total = build("tosa.reduce_sum", _single(summed), total, axis=f"{axis} : i32")
        centred = build(
            "tosa.sub", centred.type, centred, build("tosa.mul", total.type, total, scale, no_shift)
        )
    return centred
