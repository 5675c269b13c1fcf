"""Checks what ONNX Runtime checks before an op, where the op's conversion leaves no trace of it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..mlir.torch_ops import Tensor, read_value, tensor_type
from .operands import Guard, by_op, guard_ops, hides_its_index
from .scalars import Int

if TYPE_CHECKING:
    from torch_mlir import ir

_SIZES_DIFFER = "has operands whose sizes differ"


def _column(guard: Guard, x: Tensor, place: int) -> Tensor:
    numbers = map(guard.build.value, (x.rank - 1, place))
    kind = tensor_type(x.shape[:-1], x.dtype)
    return read_value(guard.build("torch.aten.select.int", kind, x.value, *numbers))


def _entries(guard: Guard, vector: Tensor) -> list[Int]:
    if vector.constant is not None:
        return vector.constant.ravel().tolist()
    columns = (_column(guard, vector, place) for place in range(vector.shape[0]))  # type: ignore[arg-type]
    return [guard.build("torch.aten.item", "!torch.int", column.value) for column in columns]


def _coordinates(guard: Guard) -> None:
    """The conversion makes one index of them, which may be within the tensor though one of them is not."""
    build, (x, indices) = guard.build, guard.op.operands[:2]
    for dim in range(guard.op.get("batch_dims", 0)):
        guard.same_size(x, dim, indices, dim, _SIZES_DIFFER)
    updates = guard.op[2]
    for dim in range(updates.rank if updates else 0):
        is_indexed = dim < indices.rank - 1
        other, other_dim = (indices, dim) if is_indexed else (x, dim - updates.rank)
        guard.same_size(updates, dim, other, other_dim, _SIZES_DIFFER)
    for place in range(indices.shape[-1]):
        size = guard.size(x, guard.op.get("batch_dims", 0) + place)
        if indices.constant is None:
            guard.index(_column(guard, indices, place), size, counts_from_the_end=True)
        elif (values := indices.constant[..., place]).size:
            reach = max(int(values.max()) + 1, -int(values.min()))
            guard.require(build.compare(size, "ge", reach), "has an index out of bounds")


def _folded_gather(guard: Guard) -> None:
    (x, index), axis = guard.op.operands, guard.op.get("axis", 0)
    if hides_its_index(x, axis):
        guard.index(index, guard.size(x, axis), counts_from_the_end=True)


def _split(guard: Guard) -> None:
    build, op = guard.build, guard.op
    if op[1] is not None:
        sizes = _entries(guard, op[1])
        guard.require(build.compare(build.compute("prim.min", *sizes), "ge", 0), "has a negative size")
        fits = build.compare(build.compute("aten.add", *sizes), "eq", guard.size(op[0], op.get("axis", 0)))
        guard.require(fits, "has sizes that do not add up to that of its input")
    elif op.get("num_outputs") is None:
        size, count = guard.size(op[0], op.get("axis", 0)), len(op.results)
        whole = build.compute("aten.mul", build.compute("aten.floordiv", size, count), count)
        guard.require(build.compare(whole, "eq", size), f"cannot make {count} equal parts")


def _repeats(guard: Guard) -> None:
    for count in _entries(guard, guard.op[1]):
        guard.require(guard.build.compare(count, "ge", 0), "has a negative count")


def _top_k(guard: Guard) -> None:
    (k,), size = _entries(guard, guard.op[1]), guard.size(guard.op[0], guard.op.get("axis", -1))
    guard.require(guard.build.compare(k, "ge", 0), "has a negative k")
    guard.require(guard.build.compare(k, "le", size), "has a k above the size of its input")


def _lengths(guard: Guard) -> None:
    op = guard.op
    lengths, dim = (
        (op[1], op.get("time_axis", 0)) if op.family == "ReverseSequence" else (op[4], op.get("layout", 0))
    )
    if lengths is not None:
        guard.index(lengths, guard.build.compute("aten.add", guard.size(op[0], dim), 1))


_CHECKS = by_op(
    "onnx",
    {
        "Gather": _folded_gather,
        "GatherND ScatterND": _coordinates,
        "GridSample": lambda guard: guard.same_size(guard.op[0], 0, guard.op[1], 0, _SIZES_DIFFER),
        "Split": _split,
        "Tile": _repeats,
        "TopK": _top_k,
        "GRU LSTM RNN ReverseSequence": _lengths,
    },
)


def guard_onnx_ops(module: ir.Operation) -> None:
    guard_ops(module, _CHECKS, "torch.operator")
