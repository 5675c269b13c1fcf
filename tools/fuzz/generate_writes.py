"""Random writes to slices, rows and indices of a tensor, between reads of its old and its new entries."""

from functools import partial
from random import Random

import torch

from .calls.axes import resized
from .generate import GraphBuilder
from .hardships import NONE, Hardships
from .program import Program, Unsuitable, Value


class WriteBuilder(GraphBuilder):
    tame = True

    def grow(self) -> None:
        x = self.pool[-1] if self.chance(0.5) else self.random.choice(self.pool)
        steps = (self._write, self._write, self._write, self._write, self._read, self._join, self.draw_op)
        self.pool += self.attempt(partial(self.random.choice(steps), x))

    def _write(self, x: Value) -> list[Value]:
        dim = self.random.randrange(max(x.rank, 1))
        if 0 in x.shape:
            raise Unsuitable("an empty tensor has nothing to write to")
        write = self.random.choice((self._to_slice, self._to_slice, self._to_row, self._to_indices))
        return write(x, dim)

    def _to_slice(self, x: Value, dim: int) -> list[Value]:
        """Both slices leave out as many entries, so they are as long at every size."""
        left_out, step = self.random.randint(1, max(x.shape[dim] - 1, 1)), self.random.choice((1, 1, 1, 2))
        starts = [self.random.randint(0, left_out) for _ in range(2)]
        read, written = ((dim, start, start - left_out or None, step) for start in starts)
        if self.chance(0.15):
            values = self._write(self.one("aten.slice.Tensor", x, *written))[0]
        else:
            values = self._values(self.one("aten.slice.Tensor", x, *read))
        others = self._read(x) if self.chance(0.3) else []
        return [*others, self.one("aten.slice_scatter", x, values, *written)]

    def _to_row(self, x: Value, dim: int) -> list[Value]:
        read, written = (self.random.randrange(-x.shape[dim], x.shape[dim]) for _ in range(2))
        values = self._values(self.one("aten.select.int", x, dim, read))
        return self.call("aten.select_scatter", x, values, dim, written)

    def _to_indices(self, x: Value, dim: int) -> list[Value]:
        """No index comes twice, since it is undefined which write would win."""
        count = self.random.randint(1, x.shape[dim])
        positions = torch.tensor(self.random.sample(range(x.shape[dim]), count))
        indices = self.literal(positions)
        if self.chance(0.5):
            shifted = self.one("aten.add.Tensor", indices, self.input([1], torch.int64))
            indices = self.one("aten.remainder.Scalar", shifted, x.shape[dim])
        start = self.random.randint(0, x.shape[dim] - count)
        values, adds = (
            self._values(self.one("aten.slice.Tensor", x, dim, start, start + count)),
            self.chance(0.4),
        )
        if self.chance(0.6):
            return self.call("aten.index_put", x, [None] * dim + [indices], values, adds)
        column = self.reshape(indices, [count if other == dim else 1 for other in range(x.rank)])
        spread = self.one("aten.expand", column, resized(x, dim, count))
        return self.call("aten.scatter_add" if adds else "aten.scatter.src", x, dim, spread, values)

    def _values(self, part: Value) -> Value:
        """Mostly a part of the destination, as it is or changed."""
        match self.random.choice(("same", "same", "clone", "scale", "flip", "sum", "other")):
            case "clone":
                return self.one("aten.clone", part)
            case "scale" if part.dtype != torch.bool:
                return self.one("aten.mul.Scalar", part, self.scalar(part))
            case "flip":
                return self.one("aten.flip", part, self.axes(part.rank))
            case "sum":
                return self.one("aten.add.Tensor", part, self.broadcastable(part))
            case "other":
                return self.operand(part.sizes, part.dtype)
        return part

    def _read(self, x: Value) -> list[Value]:
        dim = self.axis(x.rank)
        match self.random.choice(("reduce", "slice", "permute", "flatten", "scale")):
            case "reduce":
                return self.call("aten.amax", x, [dim], True)
            case "slice":
                return self.call("aten.slice.Tensor", x, dim, 0, -1)
            case "permute":
                return [self.permute(x, self.order(x.rank))]
            case "flatten":
                return self.call("aten.flatten.using_ints", x, max(x.rank - 2, 0))
        return self.call("aten.mul.Scalar", x, self.scalar(x))

    def _join(self, _: Value) -> list[Value]:
        """IREE orders the kernels that lead to a cat by their places in it."""
        parts = self.random.sample(self.pool, min(len(self.pool), 3))
        return self.call("aten.cat", [self.one("aten.flatten.using_ints", part) for part in parts])


def random_writes(random: Random, hardships: Hardships = NONE) -> Program:
    return WriteBuilder(random, hardships).draw_program()
