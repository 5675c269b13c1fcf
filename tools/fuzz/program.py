"""A straight-line tensor program that carries its eager values.

A program with dynamic dims holds two runs, at different sizes; a dim is dynamic where they differ.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from . import eager, onnx_oracle, onnx_runtime

INPUT = "input"
BIND_SHAPE = "bind_symbolic_shape"
LITERALS = ("dense", "dense_resource")


class Unsuitable(Exception):
    """The op cannot be called on these operands."""


@dataclass(eq=False)
class Value:
    tensors: list[torch.Tensor]
    """One for each run."""

    @property
    def dtype(self) -> torch.dtype:
        return self.tensors[0].dtype

    @property
    def rank(self) -> int:
        return self.tensors[0].dim()

    @property
    def shape(self) -> list[int]:
        """The shape in the first run."""
        return list(self.tensors[0].shape)

    @property
    def sizes(self) -> list[Size]:
        extents = zip(*(tensor.shape for tensor in self.tensors), strict=True)
        return [
            runs[0] if min(runs) == max(runs) else DynamicSize(((self, dim),))
            for dim, runs in enumerate(extents)
        ]

    @property
    def is_static(self) -> bool:
        return self.tensors[0].shape == self.tensors[-1].shape


@dataclass(frozen=True)
class DynamicSize:
    """A product of run-time sizes and a constant."""

    dims: tuple[tuple[Value, int], ...]
    factor: int = 1

    def __mul__(self, other: Size) -> DynamicSize:
        if isinstance(other, int):
            return DynamicSize(self.dims, self.factor * other)
        return DynamicSize(self.dims + other.dims, self.factor * other.factor)

    __rmul__ = __mul__


Size = int | DynamicSize


@dataclass(frozen=True)
class Query:
    """An argument that an op such as `aten.numel` reads from a tensor."""

    op: str
    value: Value
    rest: tuple[int, ...] = ()


@dataclass(eq=False)
class Node:
    op: str
    """An op's name without "torch.", or `INPUT`, `BIND_SHAPE` or one of `LITERALS`."""
    arguments: list[Any]
    results: list[Value]

    @property
    def is_source(self) -> bool:
        return self.op == INPUT or self.op in LITERALS

    @property
    def is_random(self) -> bool:
        # Attention is tagged so for its dropout, which no program uses.
        if self.is_source or self.is_onnx or self.op in (BIND_SHAPE, "aten.scaled_dot_product_attention"):
            return False
        return eager.is_random(self.op)

    @property
    def is_onnx(self) -> bool:
        return self.op.startswith(onnx_runtime.PREFIX)

    def operands(self) -> Iterator[Value]:
        for argument in self.arguments:
            for item in argument if isinstance(argument, list) else [argument]:
                if isinstance(item, Value):
                    yield item
                elif isinstance(item, Query):
                    yield item.value
                elif isinstance(item, DynamicSize):
                    yield from (value for value, _ in item.dims)


@dataclass
class Program:
    runs: int
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)

    @property
    def inputs(self) -> list[Value]:
        return [node.results[0] for node in self.nodes if node.op == INPUT]

    @property
    def is_onnx(self) -> bool:
        return any(node.is_onnx for node in self.nodes)

    def call(self, op: str, arguments: list[Any]) -> list[Value]:
        """Append an op, evaluating it in every run."""
        execute = onnx_oracle.execute if op.startswith(onnx_runtime.PREFIX) else eager.execute
        if _meets_nan_without_a_meaning(op, arguments):
            raise Unsuitable(f"{op} of a NaN is undefined")
        try:
            runs = [execute(op, concrete(arguments, run)) for run in range(self.runs)]
        except eager.EAGER_ERRORS as error:
            raise Unsuitable(f"{op}: {error}") from None
        if runs[0] is None:
            self.nodes.append(Node(op, arguments, []))
            return []
        runs = [[result] if isinstance(result, torch.Tensor) else result for result in runs]
        if not isinstance(runs[0], list | tuple) or any(tensor is None for tensor in runs[0]):
            raise Unsuitable(f"{op} does not return tensors")
        if not runs[0] or [tensor.dim() for tensor in runs[0]] != [tensor.dim() for tensor in runs[-1]]:
            raise Unsuitable(f"the number or rank of the results of {op} depends on a dynamic size")
        results = [Value(list(tensors)) for tensors in zip(*runs, strict=True)]
        self.nodes.append(Node(op, arguments, results))
        return results

    def pruned(self) -> Program:
        """The same program without the nodes that no output needs."""
        live, nodes = set(self.outputs), []
        for node in reversed(self.nodes):
            if live.intersection(node.results):
                live.update(node.operands())
                nodes.append(node)
        # Assertions about values that stay, stay too.
        kept = {*nodes, *(n for n in self.nodes if not n.results and live.issuperset(n.operands()))}
        return Program(self.runs, [node for node in self.nodes if node in kept], self.outputs)

    def replay(self, visit: Callable[[Program, Node], list[Value]], runs: int | None = None) -> Program:
        """Build a new program. `visit` gets each node, its operands already mapped, and adds its image."""
        program = Program(runs or self.runs)
        images: dict[Value, Value] = {}

        def image(argument: Any) -> Any:
            if isinstance(argument, list):
                return [image(item) for item in argument]
            if isinstance(argument, Query):
                return Query(argument.op, images[argument.value], argument.rest)
            if isinstance(argument, DynamicSize):
                return math.prod(
                    (images[value].sizes[dim] for value, dim in argument.dims), start=argument.factor
                )
            return images[argument] if isinstance(argument, Value) else argument

        for node in self.nodes:
            results = visit(program, Node(node.op, image(node.arguments), node.results))
            if len(results) != len(node.results):
                raise Unsuitable(f"{node.op} has a different number of results")
            images.update(zip(node.results, results, strict=True))
        program.outputs = image(self.outputs)
        return program

    def add(self, node: Node) -> list[Value]:
        """Append a copy of another program's node, whose operands belong to this one."""
        if not node.is_source and node.op != BIND_SHAPE:
            return self.call(node.op, node.arguments)
        results = [Value(value.tensors[: self.runs]) for value in node.results]
        self.nodes.append(Node(node.op, node.arguments, results))
        return self.nodes[-1].results


def _meets_nan_without_a_meaning(op: str, arguments: list[Any]) -> bool:
    tensors = (tensor for argument in arguments if isinstance(argument, Value) for tensor in argument.tensors)
    return ".quantize" in op.lower() and any(tensor.isnan().any() for tensor in tensors)


def concrete(argument: Any, run: int) -> Any:
    if isinstance(argument, list):
        return [concrete(item, run) for item in argument]
    if isinstance(argument, DynamicSize):
        return argument.factor * math.prod(value.tensors[run].shape[dim] for value, dim in argument.dims)
    if isinstance(argument, Query):
        return eager.execute(argument.op, [argument.value.tensors[run], *argument.rest])
    return argument.tensors[run] if isinstance(argument, Value) else argument
