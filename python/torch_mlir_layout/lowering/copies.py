"""Counts the copies of activations in linalg, TOSA and StableHLO IR. Core/Copies.h defines their kinds."""

import math

from torch_mlir import ir

from .._extension import native
from ..report.facts import Copies

_KIND_OF = {
    **dict.fromkeys(("linalg.transpose", "tosa.transpose", "stablehlo.transpose"), "transpose"),
    **dict.fromkeys(("tosa.gather", "stablehlo.gather", "stablehlo.dynamic_gather"), "gather"),
    **dict.fromkeys(
        ("tosa.scatter", "stablehlo.scatter", "tm_tensor.scatter", "tensor.insert_slice"), "scatter"
    ),
    **dict.fromkeys(("tensor.concat", "tosa.concat", "stablehlo.concatenate"), "cat"),
    **dict.fromkeys(("tensor.pad", "tosa.pad", "stablehlo.pad", "stablehlo.dynamic_pad"), "pad"),
    **dict.fromkeys(
        ("tensor.extract_slice", "stablehlo.slice", "tosa.reverse", "stablehlo.reverse"), "strided_slice"
    ),
    **dict.fromkeys(("linalg.broadcast", "tosa.tile"), "broadcast"),
    **dict.fromkeys(("stablehlo.broadcast_in_dim", "stablehlo.dynamic_broadcast_in_dim"), "broadcast"),
}
_READ_ONLY_SIZES = ("tensor.dim", "shape.shape_of", "stablehlo.get_dimension_size", "tosa.dim")
_BODY_OF_A_FLIP = {"linalg.index", "arith.subi", "tensor.extract", "linalg.yield"}
_WINDOWED = ("linalg.conv", "linalg.depthwise_conv", "linalg.pooling")


def count_copies(module: ir.Module) -> dict[str, Copies]:
    """The number of copies of each kind, and the bytes that they write."""
    totals = dict.fromkeys(native.COPY_KINDS, Copies(0, 0))
    activations: set[ir.Value] = set()

    def visit(op: ir.Operation) -> bool:
        """Returns whether the op, or one within it, reads an activation."""
        reads = any(operand in activations for operand in op.operands)
        for block in (block for region in op.regions for block in region):
            # The arguments of other blocks are elements or positions.
            activations.update(value for value in block.arguments if isinstance(value.type, ir.ShapedType))
            reads |= sum(visit(inner.operation) for inner in block) > 0
        if not reads or op.name in _READ_ONLY_SIZES:
            return False
        activations.update(op.results)
        if kind := _kind(op, activations):
            totals[kind] = Copies(totals[kind].count + 1, totals[kind].bytes + _bytes(op.results[0].type))
        return True

    visit(module.operation)
    return totals


def _kind(op: ir.Operation, activations: set[ir.Value]) -> str | None:
    if op.name == "linalg.generic":
        return _kind_of_generic(op, activations)
    if (kind := _KIND_OF.get(op.name)) is None:
        return None
    if kind not in ("cat", "scatter") and op.operands[0] not in activations:
        return None
    users = [use.owner for use in op.results[0].uses]
    match kind:
        case "transpose":
            order = op.attributes["perms" if "perms" in op.attributes else "permutation"]
            is_copy = _reorders(op.operands[0].type.shape, list(order))
        case "strided_slice" if not op.name.endswith(".reverse"):
            steps = op.attributes["strides" if "strides" in op.attributes else "static_strides"]
            is_copy = any(step != 1 for step in steps)
        case "pad":
            # In linalg this is how a convolution or a pool gets its own padding.
            views = [user for user in users if user.name == "tensor.collapse_shape"]
            users = [use.owner for view in views for use in view.result.uses] or users
            is_copy = not all(user.name.startswith(_WINDOWED) for user in users)
        case "broadcast":
            grows = _bytes(op.results[0].type) > _bytes(op.operands[0].type)
            is_copy = grows and not all(_is_elementwise_stablehlo(user) for user in users)
        case _:
            is_copy = True
    return kind if is_copy else None


def _kind_of_generic(op: ir.Operation, activations: set[ir.Value]) -> str | None:
    body = list(op.regions[0].blocks[0])
    if any(inner.name == "tensor.extract" and inner.operands[0] in activations for inner in body):
        flips = {inner.name for inner in body} == _BODY_OF_A_FLIP
        return "strided_slice" if flips else "gather"
    if len(body) > 1 or len(op.operands) != 2 or body[0].operands[0] != op.regions[0].blocks[0].arguments[0]:
        return None
    source, result = (operand.type for operand in op.operands)
    if op.operands[0] not in activations or not isinstance(source, ir.RankedTensorType):
        return None
    if _bytes(result) > _bytes(source):
        return "broadcast"
    read, written = ([str(index) for index in item.value.results] for item in op.attributes["indexing_maps"])
    order = [read.index(index) for index in written if index in read]
    return "transpose" if _reorders(source.shape, order) else None


def _reorders(shape: list[int], order: list[int]) -> bool:
    moved = [dim for dim in order if shape[dim] != 1]
    return moved != sorted(moved)


def _is_elementwise_stablehlo(op: ir.Operation) -> bool:
    """StableHLO has no implicit broadcast, so one into such an op copies nothing."""
    shapes = {
        tuple(value.type.shape)
        for value in (*op.operands, *op.results)
        if isinstance(value.type, ir.RankedTensorType)
    }
    return op.name.startswith(("stablehlo.", "chlo.")) and "dot" not in op.name and len(shapes) == 1


def _bytes(tensor: ir.RankedTensorType) -> int:
    element, parts = tensor.element_type, 1
    if isinstance(element, ir.ComplexType):
        element, parts = element.element_type, 2
    width = getattr(element, "width", 64)
    return (
        math.prod(native.ASSUMED_SIZE if size < 0 else size for size in tensor.shape) * parts * -(-width // 8)
    )
