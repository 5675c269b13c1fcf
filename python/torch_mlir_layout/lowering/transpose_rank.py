"""Keeps each transpose of activations within the dims that a chip moves in one op."""

import math
from collections.abc import Sequence
from typing import Protocol, cast

from torch_mlir import ir

from ..mlir.builder import Builder, replace_op
from ..mlir.locations import place_of
from ..mlir.modules import name_of
from ..mlir.torch_ops import Op, read_value, tensor_type
from .activations import ops_on_activations
from .integers.ops import Ops

# A move of one dim to the end has three: those before it, itself, and those after it.
_DIMS_OF_A_STEP = 3
_MOST_SLICES = 64
_ORDERS = {"tosa.transpose": "perms", "linalg.transpose": "permutation", "stablehlo.transpose": "permutation"}


class _Moves(Protocol):
    def reshape(self, x: ir.Value, shape: Sequence[int]) -> ir.Value: ...
    def transpose(self, x: ir.Value, order: Sequence[int]) -> ir.Value: ...
    def rows(self, x: ir.Value) -> list[ir.Value]: ...
    def cat(self, rows: Sequence[ir.Value]) -> ir.Value: ...


class _TorchMoves(Builder):
    def _op(self, name: str, like: ir.Value, shape: Sequence[int], *operands: ir.Value) -> ir.Value:
        return self(f"torch.aten.{name}", tensor_type(shape, read_value(like).dtype), *operands)

    def reshape(self, x: ir.Value, shape: Sequence[int]) -> ir.Value:
        return self._op("view", x, shape, x, self.torch_ints(shape))

    def transpose(self, x: ir.Value, order: Sequence[int]) -> ir.Value:
        dims = self.torch_ints(order)
        return self._op("permute", x, [read_value(x).shape[dim] for dim in order], x, dims)

    def rows(self, x: ir.Value) -> list[ir.Value]:
        count, *rest = read_value(x).shape
        bounds = (map(self.torch_constant, (0, row, row + 1, 1)) for row in range(count))
        return [self._op("slice.Tensor", x, [1, *rest], x, *one) for one in bounds]

    def cat(self, rows: Sequence[ir.Value]) -> ir.Value:
        shape = [len(rows), *read_value(rows[0]).shape[1:]]
        return self._op("cat", rows[0], shape, self.torch_list("vtensor", rows), self.torch_constant(0))


def _merged(shape: Sequence[int | None], order: Sequence[int]) -> tuple[list[int], list[int]]:
    """The same transpose with no dims of size 1, and with those that stay adjacent as one."""
    kept = [dim for dim, size in enumerate(shape) if size != 1]
    runs: list[list[int]] = []
    for dim in (dim for dim in order if dim in kept):
        if runs and kept.index(dim) == kept.index(runs[-1][-1]) + 1:
            runs[-1].append(dim)
        else:
            runs.append([dim])
    sizes = [math.prod(shape[dim] or 0 for dim in run) for run in sorted(runs)]
    return sizes, [sorted(runs).index(run) for run in runs]


def _in_steps(build: _Moves, x: ir.Value, shape: Sequence[int], order: Sequence[int], limit: int) -> ir.Value:
    sizes, order = _merged(shape, order)
    x = build.reshape(x, sizes)
    if len(order) <= limit:
        return build.transpose(x, order)
    if order[0] == 0 and sizes[0] <= _MOST_SLICES and len(order) == limit + 1:
        return build.cat([build.transpose(row, order) for row in build.rows(x)])
    # The first dims of the result that are in order already stay, and the others move to the end in turn.
    lying = sorted(order)
    for dim in order[next(i for i in range(1, len(order)) if order[i] < order[i - 1]) :]:
        step = [*(place for place, one in enumerate(lying) if one != dim), lying.index(dim)]
        x = _in_steps(build, x, [sizes[one] for one in lying], step, limit)
        lying = [lying[place] for place in step]
    return x


def _read(op: ir.Operation) -> tuple[Sequence[int | None], list[int]] | None:
    if op.name in _ORDERS:
        shape = [None if size < 0 else size for size in op.operands[0].type.shape]
        return shape, list(op.attributes[_ORDERS[op.name]])
    if op.name not in ("torch.aten.permute", "torch.aten.transpose.int"):
        return None
    x, *given = Op(op).operands
    dims = given[0] if op.name.endswith("permute") else given
    if not isinstance(dims, list) or not all(isinstance(dim, int) for dim in dims) or not x.rank:
        return None
    dims = [dim % x.rank for dim in dims]
    swapped = dict(zip(dims, dims[::-1], strict=True))
    return x.shape, dims if op.name.endswith("permute") else [swapped.get(dim, dim) for dim in range(x.rank)]


def limit_transposes(module: ir.Operation, limit: int) -> None:
    """Splits those of torch IR and of TOSA. Raises `ValueError` for any that it cannot split."""
    for op in list(ops_on_activations(module)):
        if not (found := _read(op)) or (count := len(_merged(*found)[1])) <= limit:
            continue
        shape, order = found
        kind = {"torch": _TorchMoves, "tosa": Ops}.get(op.name.partition(".")[0])
        sizes = [size for size in shape if size]
        if not kind or len(sizes) < len(shape) or limit < _DIMS_OF_A_STEP:
            name = f"{name_of(op)}{place_of(str(op.location)).clause}"
            raise ValueError(f"max_transpose_rank is {limit}, but {name} moves {count} dims")
        build = cast(_Moves, kind.before(op))
        result = _in_steps(build, op.operands[0], sizes, order, limit)
        replace_op(op, build.reshape(result, [sizes[dim] for dim in order]))
