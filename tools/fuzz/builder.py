"""Grows a program one op at a time, drawing the operands, axes and shapes that the ops need."""

import math
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

import torch

from torch_mlir_layout import operators

from .hardships import NONE, Hardships
from .program import INPUT, LITERALS, Node, Program, Size, Unsuitable, Value, concrete

_HIGHEST_RANK = 7
_MOST_ELEMENTS = 4000


def inverse(order: Sequence[float]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _is_modest(value: Value, hardships: Hardships) -> bool:
    most = _MOST_ELEMENTS * (100 if hardships.long_row else 1)
    small = value.rank <= _HIGHEST_RANK and value.tensors[-1].numel() <= most
    return small and value.dtype in operators.DTYPE_NAMES


class Builder:
    """Subclasses decide where further operands come from."""

    wild = False
    """Whether calls may take forms that no layout crosses, such as an argmax of the flattened tensor."""

    def __init__(self, random: Random, dynamic: bool = False, hardships: Hardships = NONE) -> None:
        self.random = random
        self.program = Program(runs=2 if dynamic else 1)
        self.last_refusal = ""
        self.hardships = hardships
        self._generator = torch.Generator().manual_seed(random.randrange(1 << 16))

    def operand(self, sizes: Sequence[Size], dtype: torch.dtype) -> Value:
        raise NotImplementedError

    def weight(self, sizes: Sequence[Size], dtype: torch.dtype) -> Value:
        """An operand of a matmul or a convolution."""
        return self.constant(sizes, dtype)

    def indices(self, sizes: Sequence[Size], bound: int) -> Value:
        if all(isinstance(size, int) for size in sizes) and self.chance(0.5):
            return self.literal(self.draw_indices(sizes, bound))
        if bound < 1:
            raise Unsuitable("an empty dim has no index")
        return self.one("aten.remainder.Scalar", self.operand(sizes, torch.int64), bound)

    def chance(self, probability: float) -> bool:
        # High draws, so that hypothesis, which shrinks towards zero, turns features off.
        return self.random.randrange(100) >= 100 * (1 - probability)

    def call(self, op: str, /, *leading: Any, **named: Any) -> list[Value]:
        """Append an op. Named arguments that it lacks are ignored, and missing ones take their defaults."""
        arguments = list(leading)
        for parameter in operators.parameters(op)[len(leading) :]:
            if parameter.name in named:
                arguments.append(named[parameter.name])
            elif parameter.has_default_value() or str(parameter.type).startswith("Optional"):
                arguments.append(parameter.default_value)
            else:
                raise Unsuitable(f"nothing says what to pass for '{parameter.name}' of {op}")
        return self.program.call(op, arguments)

    def one(self, op: str, /, *leading: Any, **named: Any) -> Value:
        return self.call(op, *leading, **named)[0]

    def attempt(self, grow: Callable[[], list[Value]]) -> list[Value]:
        """Return what `grow` appends, or nothing, leaving the program as it was, if it does not fit."""
        count = len(self.program.nodes)
        try:
            results = grow()
            if all(
                _is_modest(value, self.hardships)
                for node in self.program.nodes[count:]
                for value in node.results
            ):
                return results
        except (Unsuitable, IndexError) as refusal:
            self.last_refusal = str(refusal)
        del self.program.nodes[count:]
        return []

    def finish(self, outputs: list[Value]) -> Program:
        self.program.outputs = outputs
        return self.program.pruned()

    def permute(self, x: Value, order: Sequence[int]) -> Value:
        return self.one("aten.permute", x, list(order))

    def draw_tensor(self, shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
        if math.prod(shape) > _MOST_ELEMENTS * 1000:
            raise Unsuitable("the tensor would be huge")
        if dtype == torch.bool:
            return torch.rand(shape, generator=self._generator) < 0.5
        if not (dtype.is_floating_point or dtype.is_complex):
            # Positive, because a negative shift and a division by zero are undefined once compiled.
            return self.draw_indices(shape, 7).to(dtype) + 1
        tensor = torch.randn(shape, generator=self._generator, dtype=dtype) * 1.5
        if self.hardships.non_finite:
            lots = self.draw_indices(shape, 24)
            for lot, special in enumerate((math.nan, math.inf, -math.inf)):
                tensor[lots == lot] = special
        return tensor

    def draw_indices(self, shape: Sequence[int], bound: int) -> torch.Tensor:
        if bound < 1:
            raise Unsuitable("an empty dim has no index")
        return torch.randint(bound, tuple(shape), generator=self._generator)

    def _source(self, kind: str, tensors: list[torch.Tensor]) -> Value:
        self.program.nodes.append(Node(kind, [], [Value(tensors)]))
        return self.program.nodes[-1].results[0]

    def shapes(self, sizes: Sequence[Size]) -> list[list[int]]:
        return [concrete(list(sizes), run) for run in range(self.program.runs)]

    def first_input(self, shape: Sequence[int], dtype: torch.dtype) -> Value:
        """An input that, in a dynamic program, grows along some of its dims in the second run."""
        shapes = [list(shape)]
        if self.program.runs == 2:
            growing = self.axes(len(shape), negative=False) if shape else []
            shapes.append([size + 2 * (dim in growing and size > 1) for dim, size in enumerate(shape)])
        tensors = [self.draw_tensor(shape, dtype) for shape in shapes]
        offset = self.hardships.offset_for(dtype) if dtype.is_floating_point else 0
        return self._source(INPUT, [tensor + offset for tensor in tensors] if offset else tensors)

    def input(self, sizes: Sequence[Size], dtype: torch.dtype) -> Value:
        return self._source(INPUT, [self.draw_tensor(shape, dtype) for shape in self.shapes(sizes)])

    def literal(self, tensor: torch.Tensor) -> Value:
        return self._source(self.random.choice(LITERALS), [tensor] * self.program.runs)

    def constant(self, sizes: Sequence[Size], dtype: torch.dtype) -> Value:
        if not all(isinstance(size, int) for size in sizes):
            raise Unsuitable("a constant cannot have a dynamic size")
        if self.chance(0.05):
            return self.literal(self.draw_tensor([], dtype).expand(sizes).contiguous())
        return self.literal(self.draw_tensor(sizes, dtype))

    def whole_eighths(self, shape: Sequence[int]) -> Value:
        """A bias that an integer kernel takes without rounding."""
        return self.literal(self.draw_indices(shape, 17) / 8 - 1)

    def broadcastable(self, x: Value, dtype: torch.dtype | None = None) -> Value:
        sizes = x.sizes
        if self.chance(0.3):
            sizes = [1 if self.chance(0.4) else size for size in sizes]
        if self.chance(0.3):
            sizes = sizes[self.random.randint(0, len(sizes)) :]
        return self.operand(sizes, dtype or x.dtype)

    def from_either_end(self, dim: int, rank: int) -> int:
        return dim - rank if self.chance(0.4) else dim

    def axis(self, rank: int) -> int:
        if rank == 0 and not self.wild:
            raise Unsuitable("a scalar has no axis")
        return self.from_either_end(self.random.randrange(max(rank, 1)), max(rank, 1))

    def axes(self, rank: int, negative: bool = True) -> list[int]:
        if rank == 0:
            raise Unsuitable("a scalar has no axis")
        dims = self.order(rank)[: self.random.randint(1, rank)]
        return [self.from_either_end(dim, rank) for dim in dims] if negative else dims

    def static_axis(self, x: Value, least: int = 1) -> int:
        dims = [dim for dim, size in enumerate(x.sizes) if isinstance(size, int) and size >= least]
        if not dims:
            raise Unsuitable(f"no static dim of size {least} or more")
        return self.from_either_end(self.random.choice(dims), x.rank)

    def order(self, rank: int) -> list[int]:
        return self.random.sample(range(rank), rank)

    def divisor(self, size: Size) -> int:
        """A divisor of the size, and where there is one, neither 1 nor the size itself."""
        proper = [d for d in range(2, size) if size % d == 0] if isinstance(size, int) else []
        return self.random.choice(proper or [1])

    def scalar(self, x: Value) -> int | float:
        return self.random.choice((2, 1, 3, 0.5, -1.25) if x.dtype.is_floating_point else (2, 1, 3))
