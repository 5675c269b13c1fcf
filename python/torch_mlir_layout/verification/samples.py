"""Chooses the arguments on which a function is compared with its reference."""

import math
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np

from ..failures import numbered
from ..importer.model import Model
from ..importer.sizes import Sizes
from ..mlir.names import by_index
from ..mlir.signature import Signature, ValueType

Shapes = list[tuple[int, ...]]

# Where nothing says how large an argument is: the size of a leading dim, and of any other.
_GUESSED_SIZES = ((2, 16), (2, 64), (1, 16), (1, 512), (512, 3))
# Where nothing says what integers mean: the share of ones among zeros. Both are valid as an index or a mask.
_GUESSED_ONES = (0.75, 1.0, 0.0)
_FARTHEST_SIZE = 64
_SIZE = r"arguments\[(\d+)\]\.shape\[(\d+)\]"


@dataclass(frozen=True)
class Wishes:
    """What the user says of the arguments."""

    seed: int = 0
    sizes: Sizes = field(default_factory=Sizes)
    inputs: Mapping[int | str, np.ndarray] = field(default_factory=dict)


class Sampler:
    def __init__(
        self,
        model: Model,
        signature: Signature,
        wishes: Wishes,
        indices: Container[int] = (),
        narrowed: Container[int] = (),
    ) -> None:
        """`indices` and `narrowed` are those of `Dataflow`."""
        self._indices, self._narrowed = indices, narrowed
        self._model, self._kinds, self._wishes = model, signature.arguments, wishes
        self._random, self._examples = np.random.default_rng(wishes.seed), model.examples()
        count = len(self._kinds)
        self._names = signature.names.arguments
        sizes = by_index(wishes.sizes.shapes, self._names, "argument")
        inputs = by_index(wishes.inputs, self._names, "argument")
        for index in (*sizes, *inputs):
            if index >= count:
                raise ValueError(f"there is no argument {index}: the function takes {count}, counted from 0")
        if len(self._examples) not in (0, count):
            raise ValueError(f"the function takes {count} arguments, but has {len(self._examples)} examples")
        if any(x.ndim != len(kind.shape) for x, kind in zip(self._examples, self._kinds, strict=False)):
            raise ValueError(f"the examples do not fit the arguments, {', '.join(map(str, self._kinds))}")
        self._examples = [self._converted(*item) for item in enumerate(self._examples)]
        self._given = {index: self._converted(index, array) for index, array in inputs.items()}
        names = model.constraints.shapes or [kind.shape for kind in self._kinds]
        # A dynamic size with no name gets one of its own.
        self._declared = [
            tuple(
                size if size is not None else name if isinstance(name, str) else f"{index}.{dim}"
                for dim, (size, name) in enumerate(zip(kind.shape, shape, strict=True))
            )
            for index, (kind, shape) in enumerate(zip(self._kinds, names, strict=True))
        ]
        shapes = {index: array.shape for index, array in self._given.items()} | sizes
        self._wished = Sizes(shapes, wishes.sizes.dynamic_size).resolve(self._declared, self._names)

    def examples(self) -> list[np.ndarray] | None:
        """None if the model has none, or the user has asked for other arguments."""
        shapes = [example.shape for example in self._examples]
        is_wanted = shapes and not self._given and shapes == next(self.first_shapes())
        return list(self._examples) if is_wanted else None

    def first_shapes(self) -> Iterator[Shapes]:
        """The shapes that the user or the examples give, or else guesses, to be tried in turn."""
        for leading, other in _GUESSED_SIZES:
            sizes: dict[str, int] = {}
            for index, dim, name in self._free_sizes():
                guess = self._examples[index].shape[dim] if self._examples else other if dim else leading
                sizes.setdefault(name, guess)
            yield self._shapes(sizes)
            if self._examples or not sizes:
                return

    def guesses(self) -> Sequence[float]:
        """The values of `ones` that are worth trying in turn."""
        unknown = set(range(len(self._kinds))) - self._given.keys()
        is_guess = not self._examples and any(map(self._is_whole, unknown))
        return _GUESSED_ONES if is_guess else _GUESSED_ONES[:1]

    def other_shapes(self, first: Shapes) -> Iterator[Shapes]:
        """Shapes within the constraints: odd sizes, even ones, and double for a model that halves them."""
        start = {name: first[index][dim] for index, dim, name in self._free_sizes()}
        seen = [first]
        for parity in (1, 0, None):
            sizes = dict(start)
            for name, size in start.items():
                near = sorted(
                    range(max(size - _FARTHEST_SIZE, 2), size + _FARTHEST_SIZE), key=lambda n: abs(n - size)
                )
                taken = {self._size_of(name, shapes) for shapes in seen}
                near = [n for n in near if n not in taken]
                choices = [2 * size] if parity is None else sorted(near, key=lambda n: n % 2 != parity)
                sizes[name] = next((n for n in choices if self._holds(sizes | {name: n})), sizes[name])
            if (shapes := self._shapes(sizes)) not in seen:
                seen.append(shapes)
                yield shapes

    def seeded(self, shapes: Shapes, ones: float) -> list[np.ndarray]:
        pairs = enumerate(zip(self._kinds, shapes, strict=True))
        return [
            self._given[index]
            if index in self._given
            else self._in_order(index, self._draw(index, kind, shape, ones))
            for index, (kind, shape) in pairs
        ]

    def varied(self) -> list[np.ndarray] | None:
        """Seeded values that keep less of the examples, so the model may refuse them. None if all is kept.

        Sorted floats lose their order. Integers that are all 1 or all 0 end each row with the other, as a
        padded mask does. Any other integers may be a permutation or offsets, so they stay.
        """
        arguments, is_new = [], False
        for index, (kind, example) in enumerate(zip(self._kinds, self.examples() or (), strict=False)):
            values = self._draw(index, kind, example.shape, 1)
            if kind.dtype.kind not in "biu":
                is_new |= self._is_sorted(index)
            elif _is_blank(example) and index not in self._model.constraints.all_ones:
                lengths = self._random.integers(1, example.shape[-1], (*example.shape[:-1], 1))
                values, is_new = values ^ (np.arange(example.shape[-1]) >= lengths), True
            arguments.append(values)
        return arguments if is_new else None

    def _is_sorted(self, index: int) -> bool:
        """Then it may hold the edges of a search. A column of indices has to stay where it is."""
        return bool(self._examples) and index not in self._indices and _ascends(self._examples[index])

    def _in_order(self, index: int, values: np.ndarray) -> np.ndarray:
        return np.sort(values) if self._is_sorted(index) else values

    def _draw(self, index: int, kind: ValueType, shape: tuple[int, ...], ones: float) -> np.ndarray:
        example = self._examples[index] if self._examples and self._examples[index].size else None
        if index in self._model.constraints.all_ones:
            return np.ones(shape, kind.dtype)
        if example is None and self._is_whole(index):
            flags = self._random.random(shape) < ones
            # As an index such a float is 1 too, and otherwise it tries more of the model than a 1 does.
            fractions = self._random.uniform(0.1, 0.4, shape) if index in self._indices else 0
            return np.asarray(flags * (1 + fractions)).astype(kind.dtype)
        values = self._random.standard_normal(shape)
        if index in self._narrowed and kind.dtype.kind not in "biuc":
            values = self._random.uniform(*_range_of(example), shape)
        if kind.dtype.kind == "c":
            values = values + 1j * self._random.standard_normal(shape)
        elif example is not None:
            wrapped = np.ix_(*(np.arange(new) % old for new, old in zip(shape, example.shape, strict=True)))
            example = np.asarray(example[wrapped])
            # These are mostly indices, masks or sizes, whose valid range only the example shows.
            if kind.dtype.kind in "biu" or not kind.is_tensor:
                return example.astype(kind.dtype)
            values = np.abs(values) if (example >= 0).all() else values  # They may go into a log or a root.
            if index in self._indices:
                is_column_whole = (example == np.round(example)).all(tuple(range(example.ndim - 1)))
                values = np.where(is_column_whole, example, values)
        return np.asarray(values).astype(kind.dtype)

    def _is_whole(self, index: int) -> bool:
        return self._kinds[index].dtype.kind in "biu" or index in self._indices

    def _converted(self, index: int, array: np.ndarray) -> np.ndarray:
        """NumPy makes int64 and float64 unless told otherwise, and cannot save bfloat16."""
        dtype = self._kinds[index].dtype
        converted = array.astype(dtype)
        if dtype.kind in "biu" and not np.array_equal(converted, array):
            argument = numbered("argument", index, self._names)
            raise ValueError(f"the values given for {argument} are not {dtype}")
        return converted

    def _free_sizes(self) -> Iterator[tuple[int, int, str]]:
        for index, shape in enumerate(self._wished):
            yield from ((index, dim, size) for dim, size in enumerate(shape) if isinstance(size, str))

    def _size_of(self, name: str, shapes: Shapes) -> int:
        return next(shapes[index][dim] for index, dim, other in self._free_sizes() if other == name)

    def _shapes(self, sizes: Mapping[str, int]) -> Shapes:
        """A size that a condition gives in terms of others follows from them."""
        shapes = [[sizes.get(size, size) for size in shape] for shape in self._wished]  # type: ignore[arg-type]
        for condition in self._model.constraints.conditions:
            left, _, right = condition.partition(" == ")
            for size, formula in ((left, right), (right, left)):
                if (match := re.fullmatch(_SIZE, size)) and formula:
                    index, dim = int(match[1]), int(match[2])
                    if isinstance(self._wished[index][dim], str) and (value := self._value(formula, shapes)):
                        shapes[index][dim] = value
                        break
        return list(map(tuple, shapes))

    def _holds(self, sizes: Mapping[str, int]) -> bool:
        shapes = self._shapes(sizes)
        return all(self._value(condition, shapes) for condition in self._model.constraints.conditions)

    def _value(self, expression: str, shapes: Sequence[Sequence[object]]) -> int | None:
        arguments = [
            SimpleNamespace(shape=shape) if kind.is_tensor or not self._examples else self._examples[index]
            for index, (kind, shape) in enumerate(zip(self._kinds, shapes, strict=True))
        ]
        # Only PyTorch writes these, and it runs them so too.
        with suppress(ArithmeticError, AttributeError, NameError, TypeError):
            return int(eval(expression, {"arguments": arguments, "math": math}))
        return None


def _ascends(x: np.ndarray) -> bool:
    if not x.ndim or x.dtype.kind in "bc":
        return False
    return bool((x[..., :-1] <= x[..., 1:]).all() and (x[..., :-1] < x[..., 1:]).any())


def _is_blank(x: np.ndarray) -> bool:
    return bool(x.ndim and x.size and x.shape[-1] > 1 and ((x == 1).all() or not x.any()))


def _range_of(example: np.ndarray | None) -> tuple[float, float]:
    """Where no example shows one, it is a range that suits both audio and pixels."""
    values = np.empty(0) if example is None else example[np.isfinite(example)].astype(np.float64)
    return (values.min(), values.max()) if values.size and np.ptp(values) else (0, 1)
