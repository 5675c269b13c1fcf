"""Keeps TOSA within what a chip can hold: short lists, and no constant the size of an activation."""

import math

import numpy as np
from torch_mlir import ir

from ..mlir.constants import read_elements
from ..mlir.modules import find_ops

# MAX_TENSOR_LIST_SIZE, at the level 8K.
_LONGEST_LIST = 64
_FEW_ELEMENTS = 1024
_BROADCAST = {
    *(
        "add",
        "sub",
        "mul",
        "intdiv",
        "pow",
        "maximum",
        "minimum",
        "select",
        "equal",
        "greater",
        "greater_equal",
    ),
    *(f"{kind}_{word}" for kind in ("bitwise", "logical") for word in ("and", "or", "xor")),
}
# A chip encodes their weights ahead of time.
_TAKE_WEIGHTS = {"conv2d", "conv3d", "depthwise_conv2d", "transpose_conv2d", "matmul", "table", "rescale"}


def keep_within_limits(module: ir.Operation) -> None:
    """It comes last, since the canonicalizer would undo some of it."""
    for op in find_ops(module, "tosa.const"):
        if op.name == "tosa.const" and math.prod(op.result.type.shape) > _FEW_ELEMENTS:
            with op.location, ir.InsertionPoint(op):
                _store_once(op)
    for op in find_ops(module, "tosa.concat"):
        if op.name == "tosa.concat" and len(op.operands) > _LONGEST_LIST and op.result.type.has_static_shape:
            with op.location, ir.InsertionPoint(op):
                op.result.replace_all_uses_with(_joined(list(op.operands), op.attributes["axis"].value))
            op.erase()


def _store_once(constant: ir.Operation) -> None:
    """Drop the dims along which it repeats. A file would spell out even a splat."""
    whole = constant.result
    uses = [
        (use.owner.operation, use.operand_number)
        for use in whole.uses
        if use.operand_number == 0 or use.owner.name.removeprefix("tosa.") not in _TAKE_WEIGHTS
    ]
    if (
        len(uses) < len(list(whole.uses))
        or (elements := _without_repeats(constant.attributes["values"])) is None
    ):
        return
    small = ir.Operation.create("tosa.const", [elements.type], attributes={"values": elements}).result
    repeats = [size // kept for size, kept in zip(whole.type.shape, small.type.shape, strict=True)]
    tiled = None
    for user, position in uses:
        user.operands[position] = small
        if not _still_fills_its_result(user):
            tiled = tiled or ir.Operation.create("tosa.tile", [whole.type], [small, _shape(repeats)]).result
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


def _joined(parts: list[ir.Value], axis: int) -> ir.Value:
    shape = list(parts[0].type.shape)
    shape[axis] = sum(part.type.shape[axis] for part in parts)
    if len(parts) > _LONGEST_LIST:
        # Arm's converter would merge concats along one axis again, so the outer one has another rank.
        lead = [math.prod(shape[:axis])] + [1] * (len(shape) == 2)
        groups = [_joined(parts[i : i + _LONGEST_LIST], axis) for i in range(0, len(parts), _LONGEST_LIST)]
        rows = [_reshaped(group, [*lead, math.prod(group.type.shape[axis:])]) for group in groups]
        return _reshaped(_joined(rows, len(lead)), shape)
    kind = ir.RankedTensorType.get(shape, parts[0].type.element_type)
    along = ir.IntegerAttr.get(ir.IntegerType.get_signless(32), axis)
    return (
        parts[0]
        if len(parts) == 1
        else ir.Operation.create("tosa.concat", [kind], parts, {"axis": along}).result
    )


def _reshaped(tensor: ir.Value, shape: list[int]) -> ir.Value:
    kind = ir.RankedTensorType.get(shape, tensor.type.element_type)
    return ir.Operation.create("tosa.reshape", [kind], [tensor, _shape(shape)]).result


def _shape(sizes: list[int]) -> ir.Value:
    values = ir.Attribute.parse(f"dense<{sizes}> : tensor<{len(sizes)}xindex>")
    kind = ir.Type.parse(f"!tosa.shape<{len(sizes)}>")
    return ir.Operation.create("tosa.const_shape", [kind], attributes={"values": values}).result
