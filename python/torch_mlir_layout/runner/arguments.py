"""Takes a call's arguments by position or by name, and lets its results be found in the same two ways.

A dot in a name leads into a nested value, as in `cache.keys.0`. What comes before it names the whole group.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from ..failures import first_line, numbered
from ..mlir.signature import ValueType

ALIGNMENT = 64
"""IREE reads an argument where it lies if it starts at a multiple of so many bytes."""
# As in a named tuple, a result hides the method of its name.
_METHODS = frozenset(("count", "index", "of"))


class Results(tuple[np.ndarray, ...]):
    """`results["logits"]` and `results.logits` give the result of that name, or the tuple of a group."""

    _names: Sequence[str] = ()

    @classmethod
    def of(cls, arrays: Sequence[np.ndarray], names: Sequence[str]) -> "Results":
        results = cls(arrays)
        results._names = names
        for name in _METHODS.intersection(names):
            setattr(results, name, results[name])
        return results

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key and key in self._names:
            return self[self._names.index(key)]
        if group := _group(key, self._names):
            return Results.of([self[index] for index in group], _within(key, self._names))
        raise KeyError(f"there is no result {key!r}; {_known(self._names)}")

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None


def bind(
    kinds: Sequence[ValueType], positional: Sequence[Any], keywords: Mapping[str, Any]
) -> list[np.ndarray]:
    """The arguments as contiguous arrays. Compiled code would misread any that do not fit."""
    names, values = [kind.name for kind in kinds], dict(enumerate(positional))
    for index, value in (place for item in keywords.items() for place in _places(*item, names)):
        if index in values:
            raise TypeError(f"{numbered('argument', index, names)} is given twice")
        values[index] = value
    if len(values) != len(kinds):
        missing = [name for index, name in enumerate(names) if name and index not in values]
        lack = f"; it lacks {', '.join(missing)}" if missing else ""
        raise ValueError(f"the function takes {len(kinds)} arguments, but got {len(values)}{lack}")
    arrays = []
    for index, kind in enumerate(kinds):
        try:
            array = np.asarray(_without_a_copy(values[index]), order="C")
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(
                f"{numbered('argument', index, names)} is no array: {first_line(error)}"
            ) from None
        if not kind.accepts(array):
            given = f"{array.dtype}{list(array.shape)}"
            raise ValueError(f"{numbered('argument', index, names)} must be {kind}, but is {given}")
        arrays.append(array)
    return arrays


def aligned_bytes(count: int, alignment: int = ALIGNMENT) -> np.ndarray:
    memory = np.empty(count + alignment, np.uint8)
    return memory[-memory.__array_interface__["data"][0] % alignment :][:count]


def _group(name: str, names: Sequence[str]) -> list[int]:
    return [index for index, other in enumerate(names) if other.startswith(f"{name}.")]


def _within(name: str, names: Sequence[str]) -> list[str]:
    return [names[index].removeprefix(f"{name}.") for index in _group(name, names)]


def _known(names: Sequence[str]) -> str:
    return f"the names are {', '.join(filter(None, names))}" if any(names) else "none has a name"


def _places(name: str, value: Any, names: Sequence[str]) -> Iterator[tuple[int, Any]]:
    if name and name in names:
        yield names.index(name), value
    elif not (group := _group(name, names)):
        raise TypeError(f"there is no argument {name!r}; {_known(names)}")
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _places(f"{name}.{key}", item, names)
    elif isinstance(value, Results) and sorted(value._names) == sorted(members := _within(name, names)):
        # A model may return the members of a group in another order than it takes them.
        yield from ((index, value[member]) for index, member in zip(group, members, strict=True))
    else:
        items, listed = list(_flat(value)), ", ".join(names[index] for index in group)
        if len(items) != len(group):
            raise ValueError(f"{name} takes {len(group)} values, but got {len(items)}: {listed}")
        yield from zip(group, items, strict=True)


def _flat(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        yield from (leaf for item in value for leaf in _flat(item))
    else:
        yield value


def _without_a_copy(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        # DLPack cannot say that a tensor has a gradient or a pending sign, and NumPy's has no bfloat16.
        value = value.detach().resolve_conj().resolve_neg()
        value = value.clone() if value._is_zerotensor() else value  # Such a gradient has no memory.
        if value.dtype == torch.bfloat16:
            return np.from_dlpack(value.view(torch.int16)).view(ml_dtypes.bfloat16)
        return np.from_dlpack(value)
    return (
        np.from_dlpack(value) if hasattr(value, "__dlpack__") and not hasattr(value, "__array__") else value
    )
