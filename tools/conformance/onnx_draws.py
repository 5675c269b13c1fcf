"""Draws a model of one ONNX op from its schema: an opset, dtypes, attributes, inputs, outputs and sizes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from random import Random
from typing import Any

import numpy as np
import onnx
from onnx import helper

OLDEST_OPSET, NEWEST_OPSET = 7, 24
_IR_VERSION = 10
# By ONNX's names, each with its weight in a draw.
_DTYPES = {"float": 12, "float16": 2, "int64": 2, "int32": 1, "int8": 1, "uint8": 1, "bool": 1}
_OPTION = onnx.defs.OpSchema.FormalParameterOption


class Unsuitable(Exception):
    """The draws do not make a valid op."""


@dataclass(frozen=True)
class Case:
    model: onnx.ModelProto
    calls: list[list[np.ndarray]]
    """The arguments of each call. There are two if a size is dynamic."""


@cache
def schemas(op: str) -> list[onnx.defs.OpSchema]:
    """Each version of the op that the opsets of the sweep have."""
    opsets = [opset for opset in range(OLDEST_OPSET, NEWEST_OPSET + 1) if onnx.defs.has(op, opset)]
    versions = {(schema := onnx.defs.get_schema(op, opset)).since_version: schema for opset in opsets}
    return [schema for schema in versions.values() if not schema.deprecated]


class Draw:
    """What a recipe draws from. It runs once for each call, with the same draws but for dynamic sizes."""

    def __init__(self, op: str, seed: str, call: int, may_be_dynamic: bool) -> None:
        self.random, self.call = Random(seed), call
        versions = schemas(op)
        self.schema = versions[-1] if self.chance(0.5) else self.random.choice(versions)
        self.op, self.opset = op, max(self.schema.since_version, OLDEST_OPSET)
        self._is_dynamic = self.chance(0.45) and may_be_dynamic
        self.has_specials = self.chance(0.25)
        self.attributes: dict[str, Any] = {}
        self.offered: set[str] = set()
        self.outputs: int | None = None
        self._dtypes: dict[str, np.dtype] = {}

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def one_of(self, *choices: Any) -> Any:
        return self.random.choice(choices)

    def several(self, count: int, *choices: Any) -> list[Any]:
        return [self.one_of(*choices) for _ in range(count)]

    def size(self, least: int = 1) -> int:
        """If it is dynamic, it is odd in one call and even in the other."""
        size, step = least + self.random.randrange(4), self.one_of(0, 1, 3)
        return size + step * self.call * self._is_dynamic

    def shape(self, *ranks: int, least: int = 1) -> list[int]:
        return [self.size(least) for _ in range(self.one_of(*ranks or (1, 2, 3, 4)))]

    def broadcast(self, shape: Sequence[int]) -> list[int]:
        """A shape that broadcasts to `shape`. A dynamic size may be 1 in only one of the calls."""
        ones = [self.one_of(*[()] * 6, (0, 1), (0, 1), (self._is_dynamic or -1,)) for _ in shape]
        sizes = [1 if self.call in calls else size for size, calls in zip(shape, ones, strict=True)]
        return sizes[self.one_of(0, 0, self.random.randint(0, len(shape))) :]

    def axis(self, rank: int) -> int:
        return self.random.randrange(-rank * (self.opset >= 11), rank)

    def axes(self, rank: int, least: int = 1) -> list[int]:
        chosen = self.random.sample(range(rank), self.random.randint(least, rank))
        return [axis - rank * (self.chance(0.3) and self.opset >= 11) for axis in chosen]

    def attribute(self, name: str, *choices: Any, default: Any = None, needed: bool = False) -> Any:
        """Sets an attribute that the schema has, though an optional one only at times. Gives its value."""
        self.offered.add(name)
        value, is_given = self.one_of(*choices), self.chance(0.6)
        if name not in self.schema.attributes:
            return default
        if needed or is_given or self.schema.attributes[name].required:
            self.attributes[name] = value
            return value
        stated = self.schema.attributes[name].default_value
        value = helper.get_attribute_value(stated) if stated.name else default
        return value.decode() if isinstance(value, bytes) else value

    def dtype(self, index: int) -> np.dtype:
        """One that the schema allows for that input, and the same for all inputs that it ties together."""
        formal = self.schema.inputs[min(index, len(self.schema.inputs) - 1)]
        if formal.type_str not in self._dtypes:
            names = [name for name in _DTYPES if f"tensor({name})" in formal.types]
            (name,) = self.random.choices(names, [_DTYPES[name] for name in names])
            self._dtypes[formal.type_str] = np.dtype("float32" if name == "float" else name)
        return self._dtypes[formal.type_str]

    def generator(self) -> np.random.Generator:
        return np.random.default_rng(self.random.getrandbits(32))

    def data(self, index: int, shape: Sequence[int], specials: Sequence[float] = ()) -> np.ndarray:
        """Values for an input. In some cases `specials` are among those of floats."""
        dtype, generator = self.dtype(index), self.generator()
        if dtype.kind != "f":
            return np.asarray(
                generator.integers(0 if dtype.kind in "bu" else -9, 2 if dtype.kind == "b" else 10, shape),
                dtype,
            )
        values = np.asarray(generator.standard_normal(shape) * 2, dtype)
        if self.has_specials and specials:
            values = np.where(generator.random(shape) < 0.2, generator.choice(specials, shape), values)
        return values.astype(dtype)

    def uniform(self, index: int, shape: Sequence[int], low: float, high: float) -> np.ndarray:
        values = self.generator().uniform(low, high, shape)
        return np.asarray(values if self.dtype(index).kind == "f" else np.floor(values), self.dtype(index))

    def given(self, index: int, values: Any) -> np.ndarray:
        return np.asarray(values, self.dtype(index))

    def optional(self, index: int, make: Callable[[], np.ndarray]) -> np.ndarray | None:
        """An input that the schema may lack, or let be left out."""
        inputs = self.schema.inputs
        is_given = index < len(inputs) and (inputs[index].option != _OPTION.Optional or self.chance(0.6))
        return make() if is_given else None


Recipe = Callable[[Draw], Sequence[np.ndarray | None]]
"""It draws the attributes of an op, and gives its inputs."""


def draw_case(op: str, recipe: Recipe, seed: str, may_be_dynamic: bool) -> Case:
    first, second = (Draw(op, seed, call, may_be_dynamic) for call in range(2))
    inputs, others = list(recipe(first)), list(recipe(second))
    if first.attributes != second.attributes:
        raise Unsuitable("an attribute depends on a dynamic size")
    if missed := first.schema.attributes.keys() - first.offered:
        raise NotImplementedError(f"the recipe of {op} does not draw {', '.join(sorted(missed))}")
    graph, calls, names = onnx.GraphProto(name="main"), ([], []), []  # type: ignore[var-annotated]
    for index, (array, other) in enumerate(zip(inputs, others, strict=True)):
        names.append("" if array is None else f"x{index}")
        if array is None or other is None:
            continue
        if index and first.chance(0.85) and np.array_equal(array, other, equal_nan=True):
            graph.initializer.append(onnx.numpy_helper.from_array(array, names[-1]))
            continue
        shape = [a if a == b else f"n{a}_{b}" for a, b in zip(array.shape, other.shape, strict=True)]
        graph.input.append(
            helper.make_tensor_value_info(names[-1], helper.np_dtype_to_tensor_dtype(array.dtype), shape)
        )
        calls[0].append(array)
        calls[1].append(other)
    while not names[-1] and len(names) > first.schema.min_input and first.chance(0.8):
        names.pop()
    formals = first.schema.outputs
    outputs = [f"y{index}" for index in range(first.outputs or len(formals))]
    if not first.outputs:
        kept = [formal.option != _OPTION.Optional or first.chance(0.6) for formal in formals]
        outputs = (
            [name * is_kept for name, is_kept in zip(outputs, kept, strict=True)] if any(kept) else outputs
        )
        while not outputs[-1]:
            outputs.pop()
    graph.node.append(helper.make_node(op, names, outputs, **first.attributes))
    graph.output.extend(map(helper.make_empty_tensor_value_info, filter(None, outputs)))
    model = helper.make_model(
        graph, ir_version=_IR_VERSION, opset_imports=[helper.make_opsetid("", first.opset)]
    )
    is_dynamic = any(not np.array_equal(a, b, equal_nan=True) for a, b in zip(*calls, strict=True))
    return Case(model, list(calls[: 1 + is_dynamic]))
