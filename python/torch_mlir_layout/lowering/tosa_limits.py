"""Keeps TOSA within what a chip can hold: short lists, and no constant the size of an activation."""

import math

import numpy as np
from torch_mlir import ir

from ..mlir.builder import Builder, replace_op
from ..mlir.constants import read_elements
from ..mlir.modules import find_ops

# MAX_RANK and MAX_TENSOR_LIST_SIZE, at the level 8K.
HIGHEST_RANK = 6
_LONGEST_LIST = 64
_FEW_ELEMENTS = 1024
_BROADCAST = {
    *("add", "sub", "mul", "intdiv", "pow", "maximum", "minimum"),
    *("select", "equal", "greater", "greater_equal"),
    *(f"{kind}_{word}" for kind in ("bitwise", "logical") for word in ("and", "or", "xor")),
}
# A chip encodes their weights ahead of time.
_TAKE_WEIGHTS = {"conv2d", "conv3d", "depthwise_conv2d", "transpose_conv2d", "matmul", "table", "rescale"}


def keep_within_limits(module: ir.Operation) -> None:
    """It comes last, since the canonicalizer would undo some of it."""
    for op in find_ops(module, "tosa.const"):
        if op.name == "tosa.const" and math.prod(op.result.type.shape) > _FEW_ELEMENTS:
            with op.location:
                _store_once(op)
    for op in find_ops(module, "tosa.concat"):
        if op.name == "tosa.concat" and len(op.operands) > _LONGEST_LIST and op.result.type.has_static_shape:
            replace_op(op, _joined(Builder.before(op), list(op.operands), op.attributes["axis"].value))


def _store_once(constant: ir.Operation) -> None:
    """Drop the dims along which it repeats. A file would hold every entry even of a splat."""
    whole, build = constant.result, Builder.before(constant)
    uses = [(use.owner.operation, use.operand_number) for use in whole.uses]
    is_a_weight = any(
        position and user.name.removeprefix("tosa.") in _TAKE_WEIGHTS for user, position in uses
    )
    if is_a_weight or (elements := _without_repeats(constant.attributes["values"])) is None:
        return
    small = build("tosa.const", elements.type, values=elements)
    repeats = [size // kept for size, kept in zip(whole.type.shape, small.type.shape, strict=True)]
    tiled = None
    for user, position in uses:
        user.operands[position] = small
        if not _still_fills_its_result(user):
            tiled = tiled or build("tosa.tile", whole.type, small, _shape(build, repeats))
            user.operands[position] = tiled
    constant.erase()


def _without_repeats(elements: ir.Attribute) -> ir.Attribute | None:
    dtype = elements.type.element_type
    if isinstance(elements, ir.DenseElementsAttr) and elements.is_splat:
        kind = ir.RankedTensorType.get([1] * elements.type.rank, dtype)
        return ir.DenseElementsAttr.get_splat(kind, elements.get_splat_value())
    # A resource is a weight, and slow to read.
    values = read_elements(elements) if isinstance(elements, ir.DenseElementsAttr) else None
    if values is None:
        return None
    bits = values.view(f"u{values.itemsize}")
    for dim in range(bits.ndim):
        if (bits == (first := bits.take([0], dim))).all():
            bits = first
    if bits.size == values.size:
        return None
    return ir.DenseElementsAttr.get(np.ascontiguousarray(bits).view(values.dtype), type=dtype)


def _still_fills_its_result(op: ir.Operation) -> bool:
    if op.name.removeprefix("tosa.") not in _BROADCAST:
        return False
    shapes = [value.type.shape for value in op.operands if value.type.rank == op.result.type.rank]
    return all(size in sizes for size, *sizes in zip(op.result.type.shape, *shapes, strict=True))


def _joined(build: Builder, parts: list[ir.Value], axis: int) -> ir.Value:
    def kind(shape: list[int]) -> ir.Type:
        return ir.RankedTensorType.get(shape, parts[0].type.element_type, loc=parts[0].location)

    def reshaped(tensor: ir.Value, shape: list[int]) -> ir.Value:
        return build("tosa.reshape", kind(shape), tensor, _shape(build, shape))

    shape = list(parts[0].type.shape)
    shape[axis] = sum(part.type.shape[axis] for part in parts)
    if len(parts) <= _LONGEST_LIST:
        return build("tosa.concat", kind(shape), *parts, axis=f"{axis} : i32") if parts[1:] else parts[0]
    # Arm's converter would merge concats along one axis again, so the outer one has another rank.
    lead = [math.prod(shape[:axis])] + [1] * (len(shape) == 2)
    groups = [_joined(build, parts[i : i + _LONGEST_LIST], axis) for i in range(0, len(parts), _LONGEST_LIST)]
    rows = [reshaped(group, [*lead, math.prod(group.type.shape[axis:])]) for group in groups]
    return reshaped(_joined(build, rows, len(lead)), shape)


def _shape(build: Builder, sizes: list[int]) -> ir.Value:
    values = f"dense<{sizes}> : tensor<{len(sizes)}xindex>"
    return build("tosa.const_shape", f"!tosa.shape<{len(sizes)}>", values=values)
