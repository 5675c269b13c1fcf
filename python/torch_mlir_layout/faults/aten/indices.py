"""Reads and repairs the indices of `index` and `index_put`. These repairs need no trace."""

from __future__ import annotations

import math
from itertools import zip_longest
from typing import TYPE_CHECKING

from ...guards.bounds import MOVES
from ...guards.operands import CLAMPED, Guard
from ...guards.scalars import Scalars
from ...mlir.builder import Builder, replace_op
from ...mlir.torch_ops import Op, RunTime, Tensor, read_value, tensor_type
from ..fault import CannotRepair
from ..widening import cast

if TYPE_CHECKING:
    from torch_mlir import ir

_MOST_FOLLOWED = 12
_MAY_FOLD_AWAY = (
    *MOVES,
    "transpose.int",
    "clone",
    "constant_pad_nd",
    "slice.Tensor",
    "static_info_cast",
    "quantized_tensor",
    "dequantize",
)


def may_be_negative_in(op: Op) -> bool:
    return all(index.is_index for index in op[1]) and any(map(_may_be_negative, op[1]))


def _may_be_negative(index: Tensor, depth: int = _MOST_FOLLOWED) -> bool:
    if index.is_constant:
        return index.constant is None or bool((index.constant < 0).any())
    if not depth or (op := index.producer) is None:
        return True
    if op.family in ("clamp", "clamp_min") and isinstance(op[1], int | float) and op[1] >= 0:
        return False
    if op.family in MOVES or op.name == "aten.to.dtype":
        numbers = [op[0]]
    elif op.name == "aten.arange.start_step":
        numbers = [op[0], op[2]]
    elif op.family in ("add", "mul", "minimum", "clamp"):
        numbers = [operand for operand in op.operands if operand is not None]
    else:
        return True
    return any(
        _may_be_negative(one, depth - 1) if isinstance(one, Tensor) else isinstance(one, RunTime) or one < 0
        for one in numbers
    )


def counting_from_the_start(op: Op) -> list[ir.Operation]:
    """Add the size of its dim to each negative index."""
    build, indices = Scalars.before(op.operation), []
    for dim, index in enumerate(op[1]):
        value = index.value
        if _may_be_negative(index):
            size = build.value(build.size(op[0].value, dim, op[0].shape[dim]))
            negative = build(
                "torch.aten.lt.Scalar", tensor_type(index.shape, "i1"), value, build.torch_constant(0)
            )
            wrapped = build("torch.aten.add.Scalar", value.type, value, size, build.torch_constant(1))
            value = build("torch.aten.where.self", value.type, negative, wrapped, value)
        indices.append(value)
    op.operation.operands[1] = build.torch_list("vtensor", indices)
    return [op.operation]


def as_a_slice(op: Op) -> list[ir.Operation]:
    """Check the position here, since a slice would be clamped to the tensor."""
    along = one_position_along(op) or 0
    counting_from_the_start(op)
    guard = Guard(Op(op.operation))
    position = guard.index(guard.op[1][along], guard.size(op[0], along))
    build, number = guard.build, guard.build.torch_constant
    start = build("torch.aten.item", "!torch.int", position)
    end = build("torch.aten.add.int", "!torch.int", start, number(1))
    operands = op[0].value, op[2].value, number(along), start, end, number(1)
    replace_op(op.operation, build("torch.aten.slice_scatter", op.result.value.type, *operands))
    return []


def with_checked_classes(op: Op) -> list[ir.Operation]:
    op.operation.operands[0] = Guard(op).index(op[0], getattr(op[1], "value", op[1]))
    return []


def with_a_checked_index(op: Op) -> list[ir.Operation]:
    guard = Guard(op)
    op.operation.operands[2] = guard.index(op[2], guard.size(op[0], op[1]))
    return []


def in_int64(op: Op) -> list[ir.Operation]:
    build = Builder.before(op.operation)
    op.operation.operands[1] = build.torch_list("vtensor", (cast(build, index, "si64") for index in op[1]))
    return [op.operation]


def with_listed_indices(op: Op) -> list[ir.Operation]:
    build = Builder.before(op.operation)
    listed = [
        build("torch.aten.unsqueeze", tensor_type([1], index.dtype), index.value, build.torch_constant(0))
        for index in op[1]
    ]
    op.operation.operands[1] = build.torch_list("vtensor", listed)
    return [op.operation]


def share_a_dynamic_dim(indices: list[Tensor]) -> bool:
    return any(sizes.count(None) > 1 for sizes in _sizes_by_dim(*indices))


def _sizes_by_dim(*tensors: Tensor) -> list[tuple[int | None, ...]]:
    return [*zip_longest(*(tensor.shape[::-1] for tensor in tensors), fillvalue=1)][::-1]


def as_one_index(op: Op) -> list[ir.Operation]:
    """Read the flattened dims. Each index is checked here, since their sum may hide one out of range."""
    counting_from_the_start(op)
    guard = Guard(Op(op.operation))
    build, (x, indices) = guard.build, guard.op.operands
    flat, *others = (read_value(guard.index(index, guard.size(x, dim))) for dim, index in enumerate(indices))
    for dim, index in enumerate(others, 1):
        shape = [next((size for size in sizes if size != 1), 1) for sizes in _sizes_by_dim(flat, index)]
        rows = build("torch.aten.mul.Scalar", flat.value.type, flat.value, build.value(guard.size(x, dim)))
        operands = rows, index.value, build.value(1)
        flat = read_value(
            build("torch.aten.add.Tensor", tensor_type(shape, "si64"), *operands, **{CLAMPED: "unit"})
        )
    merged, rest = x.shape[: len(indices)], x.shape[len(indices) :]
    kind = tensor_type([None if None in merged else math.prod(merged), *rest], x.dtype)
    dims = map(build.value, (0, len(others)))
    op.operation.operands[0] = build("torch.aten.flatten.using_ints", kind, x.value, *dims)
    op.operation.operands[1] = build.torch_list("vtensor", [flat.value])
    return []


def written_range(op: Op) -> range | None:
    """The positions that a `slice_scatter` writes. None if only a run can tell them."""
    x, values, dim, start, end, step = op.operands
    size, count = x.shape[dim], values.shape[dim]
    if RunTime in map(type, (start, end, step)):
        return None
    if size is not None:
        return range(size)[start:end:step]
    return None if count is None or (start or 0) < 0 else range(start or 0, (start or 0) + count * step, step)


def is_written_with_steps(tensor: ir.Value) -> bool:
    """Whether the lowering writes it so, if the ops that only move, pad or retype it fold away."""

    def writes(reader: Op, place: int) -> bool:
        if reader.name == "aten.convolution":
            return place == 0 and reader[6] is True and set(reader[3]) != {1}
        if reader.name == "aten.slice_scatter":
            return place == 1 and reader[5] != 1
        passes_it_on = place == 0 and any(word in reader.name for word in _MAY_FOLD_AWAY)
        return passes_it_on and is_written_with_steps(reader.operation.result)

    return any(writes(Op(use.owner.operation), use.operand_number) for use in tensor.uses)


def within_its_dim(op: Op) -> list[ir.Operation]:
    if (written := written_range(op)) is None:
        raise CannotRepair("only a run can tell what it writes")
    build = Builder.before(op.operation)
    op.operation.operands[3], op.operation.operands[4] = map(
        build.torch_constant, (written.start, written.stop)
    )
    return []


def up_to_the_end(op: Op) -> list[ir.Operation]:
    build = Scalars.before(op.operation)
    op.operation.operands[4] = build.value(build.size(op[0].value, op[2] % op[0].rank, op[0].shape[op[2]]))
    return []


def writing_rows(op: Op) -> list[ir.Operation]:
    """List the position of each row that is written. A row spans the last dims that are written whole."""
    build, (x, indices, values) = Builder.before(op.operation), op.operands[:3]
    rank = max(index.rank for index in indices)
    shapes = [[1] * (rank - index.rank) + list(index.shape) for index in indices]
    picked, row = [max(sizes) for sizes in zip(*shapes, strict=True)], list(x.shape[len(indices) :])
    while (
        len(shapes) > 1
        and _counts_up_to(indices[len(shapes) - 1], size := x.shape[len(shapes) - 1])
        and [shape[-1:] for shape in shapes] == [[1]] * (len(shapes) - 1) + [[size]]
    ):
        row.insert(0, picked.pop())
        shapes = [shape[:-1] for shape in shapes[:-1]]

    def resized(name: str, value: ir.Value, shape: list[int]) -> ir.Value:
        sizes = build.torch_ints(shape)
        return build(f"torch.aten.{name}", tensor_type(shape, read_value(value).dtype), value, sizes)

    def listed(value: ir.Value, row: list[int]) -> ir.Value:
        return resized("view", resized("broadcast_to", value, picked + row), [math.prod(picked), *row])

    positions = [listed(resized("view", i.value, s), []) for i, s in zip(indices, shapes, strict=False)]
    op.operation.operands[1] = build.torch_list("vtensor", positions)
    op.operation.operands[2] = listed(values.value, row)
    return [op.operation]


def _counts_up_to(index: Tensor, size: int) -> bool:
    """Whether it is `arange(size)`, but for dims of size 1."""
    producer = index.producer
    while producer and producer.family in ("unsqueeze", "view"):
        producer = producer[0].producer
    return bool(
        producer and producer.name == "aten.arange.start_step" and producer.operands[:3] == [0, size, 1]
    )


def one_position_along(write: Op) -> int | None:
    """The dim of which an `index_put` overwrites one position, with all of every other dim."""
    x, indices, values, accumulates = write.operands
    if accumulates is not False or len(indices) != x.rank or not x.is_static:
        return None
    others = [
        dim
        for dim, (index, size) in enumerate(zip(indices, x.shape, strict=True))
        if not (_counts_up_to(index, size) and index.shape == (size, *[1] * (x.rank - 1 - dim)))
    ]
    if len(others) != 1 or not set(indices[dim := others[0]].shape) <= {1}:
        return None
    return dim if values.shape == (*x.shape[:dim], 1, *x.shape[dim + 1 :]) else None
