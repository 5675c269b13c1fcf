"""Checks, before each op of backend torch IR, what its lowering to linalg takes on trust.

The stock lowering has some assertions within its loops, but IREE removes those.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..mlir.builder import replace_op
from ..mlir.locations import place_of
from ..mlir.modules import find_ops, name_of
from ..mlir.torch_ops import DTYPE_CODES, Op, RunTime, Tensor, Unreadable, read_value, tensor_type
from .bounds import before, ends_of, integer, is_picked_within
from .reads import join_reads
from .scalars import TRACED, Bool, Int, Scalars

if TYPE_CHECKING:
    from torch_mlir import ir

CLAMPED = "torch_layout.checked_index"
"""The attribute of the op that gives an index which has been checked."""


class Guard:
    """The checks before one op."""

    def __init__(self, op: Op) -> None:
        self.op, self.build = op, Scalars.before(op.operation)

    def require(self, condition: Bool, failure: str) -> None:
        place = place_of(str(self.op.operation.location)).layer
        self.build.require(condition, f"{self.op.name}{f' in layer {place}' if place else ''} {failure}")

    def everywhere(self, flags: ir.Value) -> Bool:
        all_of_them = self.build("torch.aten.all", tensor_type([], "i1"), flags)
        return self.build("torch.aten.Bool.Tensor", "!torch.bool", all_of_them)

    def size(self, x: Tensor, dim: int) -> Int:
        return self.build.size(x.value, dim % x.rank, x.shape[dim]) if x.rank else 1

    def same_size(self, x: Tensor, dim: int, other: Tensor, other_dim: int, failure: str) -> None:
        self.require(self.build.compare(self.size(x, dim), "eq", self.size(other, other_dim)), failure)

    def index(self, index: Tensor, size: Int, *, counts_from_the_end: bool = False) -> ir.Value:
        """Returns what to read in its place. That is clamped, since IREE may stop only after the access."""
        build, source = self.build, before(index)
        if not index.is_index or (source.producer and CLAMPED in source.producer.operation.attributes):
            return index.value
        least = build.compute("aten.sub", 0, size) if counts_from_the_end else 0
        failure = "has an index out of bounds" + f" for a size of {size}" * isinstance(size, int)
        if self.op.family.startswith(("index_put", "scatter")) and self.op[0].producer is None:
            failure += "; if it is to a cache, that is full"
        if is_picked_within(source, least, size):
            return index.value
        if ends := ends_of(build, source):
            self.require(build.compare(ends[0], "ge", least), failure)
            self.require(build.compare(ends[1], "lt", size), failure)
            return index.value
        limits = build.value(least), build.value(build.compute("aten.sub", size, 1))
        flags = tensor_type(source.shape, "i1")
        sides = (
            build(f"torch.aten.{name}.Scalar", flags, source.value, limit)
            for name, limit in zip(("ge", "le"), limits, strict=True)
        )
        self.require(self.everywhere(build("torch.aten.logical_and", flags, *sides)), failure)
        return build("torch.aten.clamp", index.value.type, index.value, *limits, **{CLAMPED: "unit"})

    def slice_length(self, x: Tensor, dim: int, start: Any, end: Any, step: int) -> Int:
        compute, size = self.build.compute, self.size(x, dim)

        def position(given: Any, default: Int) -> Int:
            if (number := integer(given)) is None:
                return default
            sign = compute("prim.max", compute("prim.min", number, 0), -1)  # 0 unless it is negative.
            wrapped = compute("aten.sub", number, compute("aten.mul", sign, size))
            return compute("prim.min", compute("prim.max", wrapped, 0), size)

        span = compute("prim.max", compute("aten.sub", position(end, size), position(start, 0)), 0)
        return compute("aten.floordiv", compute("aten.add", span, step - 1), step)


def hides_its_index(x: Tensor, dim: int) -> bool:
    """Whether torch-mlir folds a selection along this dim, since every index within it gives the same."""
    return not x.rank or x.shape[dim] == 1 or x.is_splat


def _along_a_dim(guard: Guard) -> None:
    x, dim, index = guard.op.operands[:3]
    if isinstance(dim, int):
        guard.op.operation.operands[2] = guard.index(index, guard.size(x, dim))


def _rows(guard: Guard) -> None:
    guard.op.operation.operands[1] = guard.index(guard.op[1], guard.size(guard.op[0], 0))


def _each_dim(guard: Guard) -> None:
    op, reads = guard.op, guard.op.family == "index"
    # The lowering of a write does not count from the end, so a repair has done that.
    indices = [
        guard.index(index, guard.size(op[0], dim), counts_from_the_end=reads)
        for dim, index in enumerate(op[1])
    ]
    op.operation.operands[1] = guard.build.torch_list("vtensor", indices)


def _counted(guard: Guard) -> None:
    guard.op.operation.operands[0] = guard.index(guard.op[0], 2**31)


def _slice(guard: Guard) -> None:
    """A slice is clamped to its tensor, so one that is out of range has fewer entries than its type says."""
    op, writes = guard.op, guard.op.family == "slice_scatter"
    dim, start, end, step = op.operands[1 + writes :]
    may_be_clamped = RunTime in (type(start), type(end)) or op[0].shape[dim] is None
    if isinstance(step, int) and (writes or (may_be_clamped and op.result.shape[dim] is not None)):
        wanted = guard.size(op[1] if writes else op.result, dim)
        length = guard.slice_length(op[0], dim, start, end, step)
        guard.require(guard.build.compare(length, "eq", wanted), "has an index out of bounds")


def _divisor(guard: Guard) -> None:
    """A division of integers by 0 would end the process, and so would that of the least integer by -1."""
    op, build, divisor, dtype = guard.op, guard.build, guard.op[1], guard.op.result.dtype
    if not dtype.startswith(("si", "ui")):
        return
    least, number = -(2 ** (int(dtype[2:]) - 1)), integer(divisor)
    if number is None:
        known = divisor.constant
        if known is not None and all(0 < abs(n) < -least and n != -1 for n in set(known.ravel().tolist())):
            return
    elif isinstance(number, int) and 0 < abs(number) < -least and number != -1:
        return

    def cast(x: Tensor) -> Tensor:
        if x.dtype == dtype or dtype not in ("si32", "si64"):
            return x
        options = map(build.torch_constant, (DTYPE_CODES[dtype], False, False, None))
        return read_value(build("torch.aten.to.dtype", tensor_type(x.shape, dtype), x.value, *options))

    def compared(x: Tensor, name: str, number: int) -> ir.Value:
        return build(f"torch.aten.{name}.Scalar", tensor_type(x.shape, "i1"), x.value, build.value(number))

    x, by = cast(op[0]), cast(divisor if number is None else read_value(build.tensor(number, "si64")))
    if number is None or dtype != "si64":
        holds = guard.everywhere(compared(by, "ne", 0))
    else:
        holds = build.compare(number, "ne", 0)
    # Nothing is divided if x is empty, as when `nonzero` divides its places by the sizes of an empty tensor.
    for dim in (dim for dim, size in enumerate(x.shape) if not size):
        is_empty = build.compare(guard.size(x, dim), "eq", 0)
        holds = build("torch.aten.__or__.bool", "!torch.bool", build.value(holds), build.value(is_empty))
    guard.require(holds, "divides by zero")
    # Both divide by 1 instead: IREE may stop only after the division, and PyTorch wraps the overflow around.
    flags = tensor_type(op.result.shape, "i1")
    overflows = build("torch.aten.logical_and", flags, compared(x, "eq", least), compared(by, "eq", -1))
    traps = build("torch.aten.logical_or", flags, overflows, compared(by, "eq", 0))
    safe = build("torch.aten.where.self", op.result.value.type, traps, build.tensor(1, dtype), by.value)
    name, rest = op.operation.name.replace("Scalar", "Tensor"), list(op.operation.operands)[2:]
    replace_op(op.operation, build(name, safe.type, x.value, safe, *rest))


def _cat(guard: Guard) -> None:
    (first, *others), along = guard.op.operands
    for other in others:
        for dim in set(range(first.rank * (other.rank == first.rank))) - {along % first.rank}:
            guard.same_size(other, dim, first, dim, f"joins tensors whose sizes differ in dim {dim}")


def _view(guard: Guard) -> None:
    build, (x, sizes) = guard.build, guard.op.operands
    if x.is_static and guard.op.result.is_static:
        return
    count = build.compute("aten.mul", 1, *(guard.size(x, dim) for dim in range(x.rank)))
    product = build.compute("aten.mul", 1, *map(integer, sizes))
    # It is negative if a size is -1, which stands for the rest.
    divisor = build.compute("prim.max", build.compute("aten.sub", 0, product), 1)
    whole = build.compute("aten.mul", build.compute("aten.floordiv", count, divisor), divisor)
    divides = build.logic("and", build.compare(product, "lt", 0), build.compare(whole, "eq", count))
    fits = build.logic("or", build.compare(product, "eq", count), divides)
    guard.require(fits, "cannot give that many elements the shape that it asks for")


def _within_the_others(guard: Guard) -> None:
    x, along, index, *rest = guard.op.operands
    for dim in range(index.rank):
        tensors = [x] * (dim != along % max(x.rank, 1)) + [one for one in rest[:1] if isinstance(one, Tensor)]
        for tensor in tensors:
            fits = guard.build.compare(guard.size(index, dim), "le", guard.size(tensor, dim))
            guard.require(fits, f"has more indices than entries in dim {dim}")


def _windows(guard: Guard) -> None:
    """The lowering would give a result a negative size."""
    op, build = guard.op, guard.build
    is_transposed = is_rounded_up = False
    if op.family == "convolution":
        kernel = [guard.size(op[1], dim) for dim in range(2, op[1].rank)]
        strides, padding, dilations, is_transposed, extras = op.operands[3:8]
    elif op.family.startswith("max"):
        kernel, strides, padding, dilations, is_rounded_up = op.operands[1:6]
    else:
        (kernel, strides, padding, is_rounded_up), dilations = op.operands[1:5], [1] * len(op[1])
    for dim, (taps, *numbers) in enumerate(
        zip(kernel, strides or kernel, padding, dilations, strict=False), op[0].rank - len(kernel)
    ):
        if isinstance(taps, RunTime) or not all(isinstance(number, int) for number in numbers):
            continue
        (stride, pad, dilation), size = numbers, guard.size(op[0], dim)
        reach = build.compute("aten.add", build.compute("aten.mul", taps, dilation), 1 - dilation - 2 * pad)
        if is_transposed:
            extra = extras[dim - op[0].rank] if extras else 0
            length = build.compute("aten.add", build.compute("aten.mul", size, stride), reach, extra - stride)
            guard.require(build.compare(length, "ge", 1), f"pads away all of dim {dim}")
        else:
            least = build.compute("aten.sub", reach, (stride - 1) * is_rounded_up)
            need = f"a size of at least {least}" if isinstance(least, int) else "room for its kernel"
            guard.require(build.compare(size, "ge", least), f"needs {need} in dim {dim}")


def _channels(guard: Guard) -> None:
    build, (x, weight, bias), (is_transposed, _, groups) = (
        guard.build,
        guard.op.operands[:3],
        guard.op.operands[6:],
    )
    inputs, outputs = build.compute("aten.mul", guard.size(weight, 1), groups), guard.size(weight, 0)
    inputs, outputs = (outputs, inputs) if is_transposed else (inputs, outputs)
    guard.require(build.compare(guard.size(x, 1), "eq", inputs), "has other channels than its weight")
    if bias is not None:
        guard.require(build.compare(guard.size(bias, 0), "eq", outputs), "has other channels than its bias")
    _windows(guard)


def _product(guard: Guard) -> None:
    left, right = guard.op.operands
    dims = [(-1, -min(right.rank, 2))]
    dims += [
        (d, d) for d in range(-min(left.rank, right.rank), -2) if 1 not in (left.shape[d], right.shape[d])
    ]
    for first, second in dims:
        guard.same_size(left, first, right, second, "multiplies tensors whose sizes differ")


def _broadcast(guard: Guard) -> None:
    build, (x, sizes) = guard.build, guard.op.operands
    for dim in range(-x.rank, 0):
        if x.shape[dim] != 1 and sizes[dim] != -1:
            size, wanted = guard.size(x, dim), integer(sizes[dim])
            ways = [build.compare(size, "eq", one) for one in (wanted, 1)] + [build.compare(wanted, "eq", -1)]
            if not any(way is True for way in ways):
                guard.require(
                    build.logic("or", *ways), f"cannot expand dim {x.rank + dim}, whose size is not 1"
                )


def by_op(namespace: str, table: dict[str, Callable[[Guard], None]]) -> dict[str, Callable[[Guard], None]]:
    return {f"{namespace}.{name}": check for names, check in table.items() for name in names.split()}


_SCATTERS = "gather scatter.src scatter_add scatter_reduce.two"
_OF_VALUES = by_op(
    "aten",
    {
        f"index_select {_SCATTERS}": _along_a_dim,
        "embedding": _rows,
        "index.Tensor_hacked_twin index_put.hacked_twin": _each_dim,
        "bincount": _counted,
        "div.Tensor div.Tensor_mode div.Scalar_mode remainder.Tensor remainder.Scalar fmod.Tensor": _divisor,
        "slice.Tensor slice_scatter": _slice,
        "max_pool1d max_pool2d max_pool3d avg_pool1d avg_pool2d avg_pool3d": _windows,
    },
)
_OF_SIZES = by_op(
    "aten",
    {
        "cat": _cat,
        "view": _view,
        _SCATTERS: _within_the_others,
        "convolution": _channels,
        "matmul bmm mm": _product,
        "broadcast_to": _broadcast,
    },
)


def guard_values(module: ir.Operation) -> None:
    guard_ops(module, _OF_VALUES)
    join_reads(module)


def guard_sizes(module: ir.Operation) -> None:
    """For IR that no export has traced, as that of an ONNX file."""
    for function in find_ops(module, "func.func"):
        if TRACED not in function.attributes:
            guard_ops(function, _OF_SIZES)


def guard_ops(
    root: ir.Operation, checks: dict[str, Callable[[Guard], None]], prefix: str = "torch.aten."
) -> None:
    for operation in find_ops(root, prefix):
        if check := checks.get(name_of(operation)):
            # The lowering refuses an op whose operands are unknown, or of another kind than usual.
            with suppress(Unreadable, AttributeError, TypeError):
                check(Guard(Op(operation)))
