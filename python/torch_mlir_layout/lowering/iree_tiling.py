"""Decides which matmuls IREE's data tiling takes, and keeps it from those that it would get wrong."""

import itertools

from torch_mlir import ir

from ..mlir.modules import defining_op, find_ops
from .iree_fusion import add_barrier_after, add_barrier_before, count_free_dims

TILES_THIS_OP = "iree.opt.data_tiling"
"""A matmul that needs data tiling has this attribute. The flag then leaves its function's other ops alone."""
NO_DATA_TILING = "torch_layout.no_data_tiling"
"""A function that data tiling could get wrong has this attribute."""
_LARGEST_TILE = 32


def choose_tiled_matmuls(function: ir.Operation) -> None:
    """To pack a tensor, IREE takes its first dynamic size for all, and so can leave a part unwritten."""
    operations = find_ops(function, "linalg.")
    matmuls = [op for op in operations if op.name in ("linalg.matmul", "linalg.batch_matmul")]
    needed = [op for op in matmuls if TILES_THIS_OP in op.attributes or _weighs_values(op)]
    if any(count_free_dims(value) > 1 for op in operations for value in op.operands):
        matmuls = needed = [
            op for op in needed if _keeps_its_attribute(op) and all(map(_has_one_free_size, _factors(op)))
        ]
        if not needed:
            function.attributes[NO_DATA_TILING] = ir.UnitAttr.get()
    for matmul in needed:
        matmul.attributes[TILES_THIS_OP] = ir.UnitAttr.get()
    for matmul in needed if any(map(_keeps_its_attribute, needed)) else matmuls:
        _add_barriers_around(matmul)


def _keeps_its_attribute(matmul: ir.Operation) -> bool:
    """IREE rewrites a matmul that has a dim of 1. If no attribute is left then, it tiles them all."""
    return all(1 not in factor.type.shape for factor in _factors(matmul))


def _factors(matmul: ir.Operation) -> list[ir.Value]:
    return list(matmul.operands)[:2]


def _has_one_free_size(factor: ir.Value) -> bool:
    """The weights of self-attention have that size twice."""
    count = count_free_dims(factor)
    if count != 2 or max(factor.type.shape[-2:]) >= 0:
        return count < 2
    while collapse := defining_op(factor, "tensor.collapse_shape"):
        if [len(group) for group in collapse.attributes["reassociation"]][-2:] != [1, 1]:
            return False
        factor = collapse.operands[0]
    producer = defining_op(factor, "tensor.reshape", "linalg.generic")
    sizes = producer and defining_op(producer.operands[-1], "tensor.from_elements", "tensor.empty")
    return sizes is not None and len(set(list(sizes.operands)[-2:])) == 1


def _free_dims(matmul: ir.Operation) -> tuple[bool, bool, bool]:
    """Whether its rows, depth and columns are dynamic."""
    left, right = (factor.type.shape for factor in _factors(matmul))
    return left[-2] < 0, left[-1] < 0, right[-1] < 0


def _weighs_values(matmul: ir.Operation) -> bool:
    """Untiled, attention's product of weights and values runs at half the speed at a dynamic length."""
    return _free_dims(matmul) == (True, True, False) and str(matmul.result.type.element_type) == "f32"


def _add_barriers_around(matmul: ir.Operation) -> None:
    """IREE packs an operand in the kernel that computes it.

    That fails in a softmax of a dynamic length, goes entry by entry in a quantize, and is wrong for some
    shapes that need padding.
    """
    left, right = (factor.type for factor in _factors(matmul))
    free_rows, free_depth, free_columns = _free_dims(matmul)
    # With the transposes of the heads folded into it, tiling attention would take all the compiler's memory.
    is_attention = free_depth and free_rows != free_columns
    if free_depth or TILES_THIS_OP in matmul.attributes or _would_be_padded_wrongly(left):
        add_barrier_before(matmul, 0)
    if is_attention or _would_be_padded_wrongly(right):
        add_barrier_before(matmul, 1)
    if is_attention:
        add_barrier_after(matmul.result, list(matmul.result.uses))


def _would_be_padded_wrongly(factor: ir.RankedTensorType) -> bool:
    """IREE pads 3 batches of 3 rows as it would 9 rows, unless it can see that those make fewer tiles."""
    if not factor.has_static_shape:
        return factor.rank > 2
    for count, size in itertools.permutations(factor.shape, 2):
        tile = 1 << (size - 1).bit_length()
        if count > 1 and 0 < count * (tile - size) < tile <= _LARGEST_TILE:
            return True
    return False
