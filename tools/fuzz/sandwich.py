"""Programs that put ops between permutes which a correct optimiser removes entirely."""

import math
from collections.abc import Sequence
from functools import partial
from random import Random
from typing import Any

import torch

from torch_mlir_layout import operators

from . import eager, table
from .builder import Builder, inverse
from .calls import recipe_for
from .hardships import Hardships
from .program import Node, Program, Size, Unsuitable, Value

DTYPES = (torch.float32, torch.int64, torch.bool)


class SandwichBuilder(Builder):
    """Wraps an op so that every activation it reads or writes is really held in the unpermuted order."""

    def __init__(self, random: Random, dynamic: bool = False, non_finite: bool = False) -> None:
        super().__init__(random, dynamic, Hardships(non_finite))
        self.pool: list[Value] = []
        """Unpermuted values that operands may reuse."""
        self._order: list[int] = []

    def permute(self, x: Value, order: Sequence[int]) -> Value:
        """Compose with a permute that made `x`, so that no pair cancels without crossing an op."""
        for node in self.program.nodes:
            if node.op == "aten.permute" and node.results == [x]:
                source, earlier = node.arguments
                return super().permute(source, [earlier[dim] % x.rank for dim in order])
        return super().permute(x, order)

    def operand(self, sizes: Sequence[Size], dtype: torch.dtype) -> Value:
        if all(isinstance(size, int) for size in sizes) and self.chance(0.4):
            return self.constant(sizes, dtype)
        if len(sizes) == len(self._order):
            held = [sizes[dim] for dim in inverse(self._order)]
            fits = [v for v in self.pool if v.dtype == dtype and self.shapes(v.sizes) == self.shapes(held)]
            return self.permute(self.random.choice(fits) if fits else self.input(held, dtype), self._order)
        return (
            self.input(sizes, dtype) if sum(size != 1 for size in sizes) <= 1 else self.constant(sizes, dtype)
        )

    def wrap(self, op: str, x: Value, order: Sequence[int]) -> list[Value]:
        """Apply `op` to `x` in the layout `order`, and return its results in the layout of `x`."""
        recipe = recipe_for(op)
        if recipe.crossing == "matmul":
            order = [*(dim for dim in order if dim < x.rank - 2), x.rank - 1, x.rank - 2]
        self._order = list(order)
        if recipe.crossing in ("channels", "weights"):
            return self._between_shuffles(op, x)
        moved = self.permute(x, order)
        results = recipe.call(self, op, moved)
        if recipe.crossing == "reshape":
            # A constant that differs at every position shows whether the reshape was read correctly.
            (reshaped,) = results
            marks = self.constant(reshaped.sizes, x.dtype) if x.is_static else reshaped
            results = [self.one("aten.view", self.one("aten.add.Tensor", reshaped, marks), moved.sizes)]
        if recipe.crossing == "permute":
            return [self._undo_reordering(op, results[0], order)]
        call = next((node for node in reversed(self.program.nodes) if node.op == op and node.results), None)
        return [self.permute(result, inverse(self._labels(call, result))) for result in results]

    def _labels(self, call: Node | None, result: Value) -> list[float]:
        """The place, in the unpermuted order, of each of the result's dims."""
        order: list[float] = list(self._order)
        if result.rank == len(order):
            return order
        dims = _argument(call, "dim", "dims")
        if result.rank > len(order):
            at = dims % result.rank if isinstance(dims, int) else 0
            return order[:at] + [-1] * (result.rank - len(order)) + order[at:]
        dropped = {dim % len(order) for dim in (dims if isinstance(dims, list) else [dims or 0])}
        kept = [label for dim, label in enumerate(order) if dim not in dropped]
        return kept if len(kept) == result.rank else list(range(result.rank))

    def _between_shuffles(self, op: str, x: Value) -> list[Value]:
        groups = self.divisor(x.sizes[1])
        if groups == 1:
            raise Unsuitable("the channels cannot be shuffled")
        results = recipe_for(op).call(self, op, self.one("aten.channel_shuffle", x, groups))
        passes = recipe_for(op).crossing == "channels"
        return [
            self.one("aten.channel_shuffle", r, x.shape[1] // groups if passes else self.divisor(r.shape[1]))
            for r in results
        ]

    def _undo_reordering(self, op: str, result: Value, order: Sequence[int]) -> Value:
        call = self.program.nodes[-1]
        moved, *settings = call.arguments
        result = self.one("aten.neg", result)
        if "channel_shuffle" in op:
            if not isinstance(moved.sizes[1], int):
                raise Unsuitable("no constant number of groups undoes a shuffle of dynamic channels")
            result = self.one("aten.channel_shuffle", result, moved.shape[1] // settings[0])
        elif "pixel" in op:
            result = self.one(
                "aten.pixel_shuffle" if "unshuffle" in op else "aten.pixel_unshuffle", result, 2
            )
        else:
            # With every extent different, the result's shape shows the permutation.
            probe = eager.execute(op, [torch.empty(tuple(range(moved.rank))), *settings])
            order = [order[dim] for dim in probe.shape]
        return self.permute(result, inverse(order))


def _argument(call: Node | None, *names: str) -> Any:
    pairs = zip(operators.parameters(call.op), call.arguments, strict=True) if call else ()
    return next((argument for parameter, argument in pairs if parameter.name in names), None)


def draw_shape(random: Random, rank: int, extents: str) -> list[int]:
    """Extents are "equal", where a wrong axis still passes the verifier, "unequal", or "unit", with a 1."""
    if extents == "equal":
        return [4 if rank <= 4 else 2] * rank
    shape = random.sample((2, 3, 4, 6, 2, 2)[: max(rank, 4)], rank)
    if extents == "unit":
        shape[random.randrange(rank)] = 1
    return shape


def one_op(random: Random, op: str, order: Sequence[int], extents: str, dynamic: bool = False) -> Program:
    """Return `op` between permutes by `order` and its inverse, or raise why no call was found."""
    for attempt in range(24):
        b = SandwichBuilder(
            random, dynamic, non_finite=attempt == 0 and table.rows().get(op, {}).get("kind") == "pointwise"
        )
        x = b.first_input(draw_shape(random, len(order), extents), DTYPES[max(attempt - 6, 0) % len(DTYPES)])
        if results := b.attempt(partial(b.wrap, op, x, order)):
            return b.finish(results)
    raise Unsuitable(b.last_refusal)


def _reorder_within_dims(b: Builder, x: Value, outer: int) -> Value:
    """Shuffle each dim of size 6 in `outer` groups."""
    split: list[int] = []
    order: list[int] = []
    for size in x.shape:
        order += [len(split) + 1, len(split)] if size == 6 else [len(split)]
        split += [outer, 6 // outer] if size == 6 else [size]
    return b.one("aten.view", b.permute(b.one("aten.view", x, split), order), list(x.shape))


def between_reorderings(random: Random, op: str) -> Program:
    """Return `op` between a shuffle within each dim and its inverse, which only some ops let cancel."""
    for attempt in range(12):
        b = SandwichBuilder(random)
        x = b.first_input([6] * (recipe_for(op).rank(op) or 2), DTYPES[attempt % len(DTYPES)])

        def wrap(b: Builder = b, x: Value = x) -> list[Value]:
            results = recipe_for(op).call(b, op, _reorder_within_dims(b, x, 2))
            return [_reorder_within_dims(b, result, 3) for result in results]

        if results := b.attempt(wrap):
            return b.finish(results)
    raise Unsuitable(b.last_refusal)


def scrambled(random: Random, ops: Sequence[str]) -> Program:
    """Return a permute-free graph of some of `ops`, with each op put in a layout of its own."""
    b = SandwichBuilder(random, dynamic=random.randrange(5) == 4)
    shape = draw_shape(random, random.randint(2, 4), random.choice(("equal", "unequal", "unit")))
    b.pool.append(b.first_input(shape, torch.float32))
    for _ in range(random.randint(2, 10)):
        x = b.pool[-1] if b.chance(0.6) else random.choice(b.pool)
        if x.rank > 1 and math.prod(x.shape):
            b.pool += b.attempt(partial(b.wrap, random.choice(ops), x, b.order(x.rank)))
    used = {operand for node in b.program.nodes for operand in node.operands()}
    return b.finish([value for value in b.pool if value not in used] or b.pool[-1:])
