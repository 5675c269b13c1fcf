"""Random graphs over the whole op table."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from random import Random

import torch

from . import table
from .builder import Builder, inverse
from .calls import recipe_for
from .hardships import NONE, Hardships
from .program import LITERALS, Program, Size, Value

_EXTENTS = (2, 3, 4, 6, 2, 3, 4, 5, 1)
_LONG_ROWS = (2500, 6000, 18000)
_RANKS = (3, 4, 2, 3, 4, 4, 5, 1, 0)
_DTYPES = (
    *[torch.float32] * 10,
    torch.float64,
    torch.float16,
    torch.bfloat16,
    torch.int64,
    torch.int32,
    torch.bool,
)


@cache
def _weighted_ops() -> tuple[list[str], list[float]]:
    """The square root keeps the many pointwise ops from crowding out the few reshapes and matmuls."""
    ops, weights = [], []

    def family(op: str) -> tuple[str, str]:
        return table.rows()[op]["kind"], recipe_for(op).crossing

    for _, members in groupby(sorted(table.rows(), key=family), family):
        names = list(members)
        ops += names
        weights += [len(names) ** -0.5 * (0.3 if table.is_barrier(names[0]) else 1)] * len(names)
    return ops, weights


class GraphBuilder(Builder):
    """Subclasses draw other ops, and may write the reorderings between them in another dialect."""

    wild = True
    dtypes: Sequence[torch.dtype] = _DTYPES
    tame = False
    """Whether to leave out empty tensors and ranks below 2, and to have NaNs only as a hardship."""

    def __init__(self, random: Random, hardships: Hardships = NONE) -> None:
        dynamic, non_finite = random.randrange(5) == 4, random.randrange(8) == 7
        super().__init__(
            random,
            dynamic,
            replace(hardships, non_finite=True) if non_finite and not self.tame else hardships,
        )
        self.pool = [self.new_activation(random.choice(_RANKS[:-2] if self.tame else _RANKS))]

    def draw_program(self) -> Program:
        for _ in range(self.random.randint(1, 6)):
            self.grow()
        pool = self.pool
        if len(pool) == 1:
            pool.append(self.permute(pool[0], self.order(pool[0].rank)))
        used = {operand for node in self.program.nodes for operand in node.operands()}
        return self.finish([value for value in pool if value not in used or self.chance(0.08)] or pool[-1:])

    def new_activation(self, rank: int) -> Value:
        shape = [self.random.choice(_EXTENTS[: 9 if rank < 5 else 2]) for _ in range(rank)]
        if self.chance(0.3):
            shape = shape[:1] * rank
        if rank and not self.tame and self.chance(0.03):
            shape[self.random.randrange(rank)] = 0
        if rank and self.hardships.long_row:
            shape = [min(size, 2) for size in shape]
            shape[self.random.randrange(rank)] = self.random.choice(_LONG_ROWS)
        return self.first_input(
            shape, torch.float16 if self.hardships.half else self.random.choice(self.dtypes)
        )

    def operand(self, sizes: Sequence[Size], dtype: torch.dtype) -> Value:
        """A value that the graph already has, a constant or an input; often by way of a permute."""
        if dtype == torch.float32 and self.chance(0.05):
            dtype = self.random.choice(self.dtypes)
        order = self.order(len(sizes)) if self.chance(0.5) else list(range(len(sizes)))
        held = [sizes[dim] for dim in inverse(order)]
        fits = [
            v
            for v in self.pool + self.literals()
            if v.dtype == dtype and self.shapes(v.sizes) == self.shapes(held)
        ]
        if fits and self.chance(0.6):
            value = self.random.choice(fits)
        elif all(isinstance(size, int) for size in sizes) and self.chance(0.5):
            value = self.constant(held, dtype)
            if dtype != torch.bool and self.chance(0.2):
                value = self.computed(value)
        else:
            value = self.input(held, dtype)
        return value if order == sorted(order) else self.permute(value, order)

    def literals(self) -> list[Value]:
        return [node.results[0] for node in self.program.nodes if node.op in LITERALS]

    def computed(self, constant: Value) -> Value:
        """A constant that is no literal."""
        return self.one("aten.mul.Scalar", constant, 2)

    def reshape(self, x: Value, sizes: Sequence[Size]) -> Value:
        return self.one("aten.view", x, list(sizes))

    def weight(self, sizes: Sequence[Size], dtype: torch.dtype) -> Value:
        static = all(isinstance(size, int) for size in sizes)
        return self.constant(sizes, dtype) if static and self.chance(0.5) else self.operand(sizes, dtype)

    def grow(self) -> None:
        x = self.pool[-1] if self.chance(0.7) else self.random.choice(self.pool)
        step = self.random.choice(
            (self.draw_op, self.draw_op, self._round_trip, self._round_trip, self._reorder)
        )
        self.pool += self.attempt(partial(step, x))

    def draw_op(self, x: Value) -> list[Value]:
        (op,) = self.random.choices(*_weighted_ops())
        recipe = recipe_for(op)
        x = self.with_rank(x, recipe.rank(op) or x.rank)
        results = self.attempt(partial(recipe.call, self, op, x))
        if not results and x.dtype == torch.float32:
            # Perhaps the op takes only integers or booleans.
            signs = self.one("aten.gt.Scalar", x, 0)
            x = signs if self.chance(0.5) else self.one("aten.add.Scalar", signs, 1)
            results = recipe.call(self, op, x)
        return results

    def with_rank(self, x: Value, rank: int) -> Value:
        if x.rank == rank:
            return x
        sizes = x.sizes
        while len(sizes) < rank:
            sizes.insert(self.random.randint(0, len(sizes)), 1)
        return self.reshape(x, [*sizes[: rank - 1], math.prod(sizes[rank - 1 :])])

    def _reorder(self, x: Value) -> list[Value]:
        return [
            self.shuffle(x, self.axis(x.rank))[0] if self.chance(0.3) else self.permute(x, self.order(x.rank))
        ]

    def shuffle(self, x: Value, dim: int, outer: int | None = None) -> tuple[Value, int]:
        """Swap two factors of a dim, and return the outer length that would swap them back."""
        dim %= max(x.rank, 1)
        outer = outer or self.divisor(x.sizes[dim])
        split = self.one("aten.unflatten.int", x, dim, [outer, -1])
        swapped = self.one("aten.transpose.int", split, dim, dim + 1)
        return self.one("aten.reshape", swapped, x.sizes), split.shape[dim + 1]

    def _round_trip(self, x: Value) -> list[Value]:
        """A few ops between a reordering and its inverse: the places where a rewrite pays."""
        dim = self.random.choice((1, -1, self.axis(x.rank))) if self.chance(0.3) else None
        order = self.order(x.rank)
        moved, back = (self.permute(x, order), 0) if dim is None else self.shuffle(x, dim)
        values = [moved]
        for _ in range(self.random.randint(1, 3)):
            values += self.attempt(partial(self.draw_op, values[-1]))
        inner = values[-1]
        if dim is None:
            return [
                *values,
                self.permute(inner, inverse(order) if inner.rank == x.rank else self.order(inner.rank)),
            ]
        return values + self.attempt(lambda: [self.shuffle(inner, dim, back)[0]])


def random_program(random: Random, hardships: Hardships = NONE) -> Program:
    return GraphBuilder(random, hardships).draw_program()
