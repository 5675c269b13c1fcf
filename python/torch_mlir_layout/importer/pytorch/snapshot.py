"""Records the Python objects that a model can reach, to tell what it has written and to undo that."""

import array
import ctypes
import functools
import os
import queue
import sys
import sysconfig
import threading
import types
from collections import OrderedDict, deque
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
import torch

from .tensors import bytes_of

PLAIN_VALUES = (type(None), Number, str, bytes, range, slice, np.generic, torch.dtype, torch.device)
SEQUENCES = (list, tuple, deque, set, frozenset)
BUFFERS = (bytearray, array.array, memoryview, ctypes.Array, ctypes.Structure, ctypes._SimpleCData)
_LIBRARY_FOLDERS = (
    *{sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")},
    __file__.rpartition("importer")[0],
)
# Their objects belong to the process or to the tracing, and not to a model.
_UNWATCHED_PACKAGES = ("torch", "logging", "threading", "weakref", "sympy", "torch_mlir")
_HIDDEN_ATTRIBUTES = {
    types.FunctionType: ("__defaults__", "__kwdefaults__"),
    types.MethodType: ("__self__", "__func__"),
    types.BuiltinMethodType: ("__self__",),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget", "fset"),
    classmethod: ("__func__",),
    staticmethod: ("__func__",),
}


class Holder:
    """The items of a list, a deque, a set or a tuple. The subclasses hold values in other ways."""

    is_keyed = False
    """Whether `put` can replace one value."""

    def __init__(self, owner: Any) -> None:
        self.owner = owner

    def read(self) -> list[tuple[Any, Any]]:
        return list(enumerate(self.owner))

    def put(self, key: Any, value: Any) -> None:
        raise NotImplementedError

    def restore(self, items: list[tuple[Any, Any]]) -> None:
        self.owner.clear()
        (self.owner.update if isinstance(self.owner, set) else self.owner.extend)(item for _, item in items)

    def step(self, key: Any) -> str:
        return f"[{key!r}]" if isinstance(key, (*PLAIN_VALUES, tuple)) else f"[{object.__repr__(key)}]"


class _Entries(Holder):
    is_keyed = True

    def __init__(self, owner: Any) -> None:
        # The methods of a subclass may do anything, such as import a library.
        self.owner, self._base = owner, OrderedDict if issubclass(type(owner), OrderedDict) else dict

    def read(self) -> list[tuple[Any, Any]]:
        return list(self._base.items(self.owner))

    def put(self, key: Any, value: Any) -> None:
        self._base.__setitem__(self.owner, key, value)

    def remove(self, key: Any) -> None:
        self._base.__delitem__(self.owner, key)

    def restore(self, items: list[tuple[Any, Any]]) -> None:
        """The keys get their old order back too."""
        now, kept = self.read(), 0
        while kept < min(len(now), len(items)) and _is_same(now[kept][0], items[kept][0]):
            kept += 1
        for key, _ in now[kept:]:
            self.remove(key)
        for index, (key, value) in enumerate(items):
            if index >= kept or value is not now[index][1]:
                self.put(key, value)


class _Variables(_Entries):
    """The attributes in an object's `__dict__`, or those global variables that a function names."""

    def __init__(self, owner: Any, names: set[str] | None = None) -> None:
        super().__init__(owner)
        self._names = names

    def read(self) -> list[tuple[Any, Any]]:
        if self._names is None:
            return super().read()
        return [(name, self.owner[name]) for name in sorted(self._names) if name in self.owner]

    def step(self, key: Any) -> str:
        return f".{key}"


class _Attributes(_Variables):
    """The attributes of a class, or those of an object that are not in its `__dict__`."""

    def read(self) -> list[tuple[Any, Any]]:
        if self._names is None:
            return [item for item in vars(self.owner).items() if item[0] != "__slotnames__"]
        items = []
        for name in sorted(self._names):
            with suppress(AttributeError, ValueError):
                items.append((name, object.__getattribute__(self.owner, name)))
        return items

    def put(self, key: Any, value: Any) -> None:
        (type if self._names is None else object).__setattr__(self.owner, key, value)

    def remove(self, key: Any) -> None:
        (type if self._names is None else object).__delattr__(self.owner, key)


class _Closure(_Variables):
    """The variables in cells, which the owner has by name."""

    def read(self) -> list[tuple[Any, Any]]:
        return [(name, cell.cell_contents) for name, cell in self.owner.items() if cell != types.CellType()]

    def put(self, key: Any, value: Any) -> None:
        self.owner[key].cell_contents = value

    def remove(self, key: Any) -> None:
        del self.owner[key].cell_contents


class _Queued(Holder):
    """The items of a `SimpleQueue`, which shows them only by giving them up."""

    def read(self) -> list[tuple[Any, Any]]:
        self._fill(items := self._drain())
        return items

    def restore(self, items: list[tuple[Any, Any]]) -> None:
        self._drain()
        self._fill(items)

    def _drain(self) -> list[tuple[Any, Any]]:
        items = []
        with suppress(queue.Empty):
            for index in range(self.owner.qsize()):
                items.append((index, self.owner.get_nowait()))
        return items

    def _fill(self, items: list[tuple[Any, Any]]) -> None:
        for _, item in items:
            self.owner.put(item)


class _InContext(_Variables):
    """The value of a `ContextVar`."""

    def read(self) -> list[tuple[Any, Any]]:
        with suppress(LookupError):
            return [("get()", self.owner.get())]
        return []

    def put(self, key: Any, value: Any) -> None:
        self.owner.set(value)

    def remove(self, key: Any) -> None:
        """Nothing unsets one, so the model is run in a copy of the context."""


class _TensorElements:
    def __init__(self, tensor: torch.Tensor) -> None:
        self._tensor, self._alias, self._bytes = tensor, tensor.detach(), self._span(tensor).copy()

    def are_written(self) -> bool:
        now, old = self._tensor, self._alias
        is_moved = (now.data_ptr(), now.shape, now.stride()) != (old.data_ptr(), old.shape, old.stride())
        return is_moved or not np.array_equal(self._span(old), self._bytes)

    def restore(self) -> None:
        self._tensor.data = self._alias
        self._span(self._alias)[:] = self._bytes

    @staticmethod
    def _span(tensor: torch.Tensor) -> np.ndarray:
        """The bytes from its first element to its last."""
        last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
        start, count = int(tensor.storage_offset()), last + 1 if tensor.numel() else 0
        return bytes_of(tensor.untyped_storage())[start * tensor.itemsize :][: count * tensor.itemsize]


class _ArrayElements:
    def __init__(self, array: np.ndarray) -> None:
        self._array, self._saved = array, array.copy()

    def are_written(self) -> bool:
        return self._array.tobytes() != self._saved.tobytes()

    def restore(self) -> None:
        self._array[...] = self._saved


class _BufferElements:
    """It keeps no view, which would stop the buffer from growing."""

    def __init__(self, buffer: Any) -> None:
        self._buffer, self._saved = buffer, bytes(buffer)

    def are_written(self) -> bool:
        return bytes(self._buffer) != self._saved

    def restore(self) -> None:
        buffer = self._buffer
        if isinstance(buffer, array.array):
            buffer[:] = array.array(buffer.typecode, self._saved)
        elif isinstance(buffer, bytearray):
            buffer[:] = self._saved
        else:
            view = np.asarray(memoryview(buffer))
            view[...] = np.frombuffer(self._saved, view.dtype).reshape(view.shape)


@dataclass(frozen=True)
class Place:
    """Where a value was found."""

    path: str
    value: Any
    holder: Holder | None = None
    key: Any = None
    parent: "Place | None" = None


class Snapshot:
    """It follows attributes, containers and closures, and outside installed packages globals and classes."""

    def __init__(self, model: torch.nn.Module) -> None:
        self.places = [Place("", model)]
        self._contents: list[tuple[Place, Holder, list[tuple[Any, Any]]]] = []
        self._elements: list[_TensorElements | _ArrayElements | _BufferElements] = []
        # Export and the reference both run on copies of the model's own tensors.
        seen = {id(tensor) for tensor in (*model.parameters(), *model.buffers())}
        for place in self.places:
            if issubclass(type(place.value), PLAIN_VALUES) or id(place.value) in seen:
                continue
            seen.add(id(place.value))
            if (
                type(place.value) is torch.Tensor
                and place.value.is_cpu
                and place.value.layout == torch.strided
            ):
                self._elements.append(_TensorElements(place.value))
            elif issubclass(type(place.value), np.ndarray) and place.value.flags.writeable:
                self._elements.append(_ArrayElements(place.value))
            elif issubclass(type(place.value), BUFFERS):
                self._elements.append(_BufferElements(place.value))
            for holder in _holders_of(place.value):
                self._contents.append((place, holder, items := holder.read()))
                self.places += (
                    Place(place.path + holder.step(key), value, holder, key, place) for key, value in items
                )

    def written(self) -> Iterator[Place]:
        """The places that have another value by now, with that value; or else the container that changed."""
        for place, holder, before in self._contents:
            now = holder.read()
            if _are_same(now, before):
                continue
            if not holder.is_keyed:
                yield place
                continue
            old = {holder.step(key): value for key, value in before}
            new = {holder.step(key): (key, value) for key, value in now}
            if list(new)[: len(old)] != list(old):
                yield place
            for step, (key, value) in new.items():
                if step not in old or not _is_same(value, old[step]):
                    yield Place(place.path + step, value, holder, key, place)

    def is_memory_written(self) -> bool:
        return any(elements.are_written() for elements in self._elements)

    def restore(self) -> None:
        for _, holder, before in self._contents:
            if not _are_same(holder.read(), before):
                holder.restore(before)
        for elements in self._elements:
            if elements.are_written():
                elements.restore()

    def __enter__(self) -> "Snapshot":
        return self

    def __exit__(self, *_: object) -> None:
        self.restore()


def _is_same(new: Any, old: Any) -> bool:
    return new is old or (type(new) is type(old) and type(new) in (int, str) and new == old)


def _are_same(new: list[tuple[Any, Any]], old: list[tuple[Any, Any]]) -> bool:
    return len(new) == len(old) and all(
        _is_same(a[0], b[0]) and _is_same(a[1], b[1]) for a, b in zip(new, old, strict=True)
    )


def _holders_of(value: Any) -> Iterator[Holder]:
    kind: Any = type(value)
    if kind is types.FunctionType and str(value.__module__).startswith(f"{__package__}."):
        return  # It is one of the importer's own, such as a hook.
    if issubclass(kind, dict):
        yield _Entries(value)
    elif issubclass(kind, SEQUENCES):
        yield Holder(value)
    elif issubclass(kind, queue.SimpleQueue):
        yield _Queued(value)
    elif kind is ContextVar:
        yield _InContext(value)
    if issubclass(kind, type):
        if _is_users(value.__module__):
            yield _Attributes(value)
            yield Holder(value.__bases__)
    elif issubclass(kind, types.ModuleType):
        if _is_users(value.__name__):
            yield _Variables(vars(value), {name for name in vars(value) if not name.startswith("__")})
    elif issubclass(kind, torch.nn.Module) or str(kind.__module__).split(".")[0] not in _UNWATCHED_PACKAGES:
        with suppress(AttributeError):
            base: Any = threading.local if issubclass(kind, threading.local) else object
            yield _Variables(base.__getattribute__(value, "__dict__"))
        if names := _attributes_outside_dict(kind):
            yield _Attributes(value, names)
        if kind is types.FunctionType:
            yield _Closure(dict(zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)))
            if _is_users(value.__globals__.get("__name__")):
                yield _Variables(value.__globals__, _names_in(value.__code__))


@functools.lru_cache(1024)
def _attributes_outside_dict(kind: type) -> set[str]:
    names = {name for base in kind.__mro__ for name in _HIDDEN_ATTRIBUTES.get(base, ())}
    for base in kind.__mro__:
        if "__slots__" in vars(base):
            names |= {name for name, slot in vars(base).items() if type(slot) is types.MemberDescriptorType}
    return names | {"__class__"} if _is_users(kind.__module__) else names


def _names_in(code: types.CodeType) -> set[str]:
    inner = (_names_in(constant) for constant in code.co_consts if isinstance(constant, types.CodeType))
    return set(code.co_names).union(*inner)


def _is_users(module_name: Any) -> bool:
    """Whether a module is part of neither Python nor an installed package."""
    module = sys.modules.get(module_name)
    if module is None or module_name == "__main__":
        return True
    file = vars(module).get("__file__")
    return bool(file) and not str(file).startswith(_LIBRARY_FOLDERS) and "-packages" not in str(file)
