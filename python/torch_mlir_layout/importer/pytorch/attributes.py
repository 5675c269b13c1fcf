"""Refuses a model that keeps state in Python, which `torch.export` would freeze at its first value.

Many models write an attribute that is no state: a table made once, a log, or the last activation. So a model
that writes any is called eagerly, once from the start and once after an earlier call. It has no state if both
calls compute their results alike, and if a further call reads nothing in which the two left it different.
"""

import io
import random
import re
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextvars import copy_context
from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._pytree import tree_leaves, tree_map_only

from .caches import Inputs
from .dataflow import ValueNumbering
from .interface import traced_inputs
from .snapshot import BUFFERS, PLAIN_VALUES, SEQUENCES, Place, Snapshot

_GENERATORS = (Iterator, random.Random, np.random.Generator, np.random.RandomState)
_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)


def export_watched(model: torch.nn.Module, inputs: Inputs, **options: Any) -> ExportedProgram:
    """Like `torch.export.export`, but refuses state in Python, and leaves `model` as it was."""
    is_strict = options.get("strict", False)
    written: list[Place] = []
    numbers: set[str] = set()

    def watch(*_: Any) -> None:
        written.extend(place for place in start.written() if not _is_exports_own(place, tensors))
        numbers.update(place.path for place in written if _holds_a_number_from_a_tensor(place.value))

    # Dynamo, which a strict export uses, would trace the hook, and drops the model's writes.
    hook = None if is_strict else model.register_forward_hook(watch)
    try:
        with Snapshot(model) as start:
            tensors = {place.path for place in start.places if issubclass(type(place.value), torch.Tensor)}
            program = copy_context().run(torch.export.export, model, *inputs, **options)
            writes = is_strict or written or start.is_memory_written()
    finally:
        if hook:
            hook.remove()
    if writes or any(_is_generator(place.value) for place in start.places):
        with Snapshot(model) as start, torch.random.fork_rng(devices=[]):
            copy_context().run(_Probe(model, inputs, start).check, numbers, _at_other_sizes(inputs, program))
    return program


class _Probe:
    def __init__(self, model: torch.nn.Module, inputs: Inputs, start: Snapshot) -> None:
        self._model, self._inputs, self._start, self._numbering = model, inputs, start, ValueNumbering()
        self._old_objects = {id(place.value) for place in start.places}
        self._own = {**dict(model.named_parameters()), **dict(model.named_buffers())}
        self._state: set[str] = set()
        """The names of the buffers and parameters that a call writes."""

    def check(self, numbers: Collection[str], earlier: Inputs) -> None:
        """`numbers` are the paths at which the model has put a number that it took from a tensor."""
        at_start = self._restart()
        context = copy_context()
        first = context.run(self._call, "now")
        after_one = self._describe(context.run(Snapshot, self._model))
        self._restart()
        try:
            self._call("earlier", earlier)
        except Exception:  # The model does not take those sizes.
            self._restart()
            self._call("earlier")
        between = self._describe(Snapshot(self._model))
        is_alike = self._repeats(first)
        end = Snapshot(self._model)
        after_two = self._describe(end)

        def is_carried(place: Place) -> bool:
            if place.path in numbers or _is_generator(place.value):
                return True
            # What is made once may differ between two starts, as the number of a hook does.
            may_vary = (
                issubclass(type(place.value), torch.Tensor)
                or between.get(place.path) != after_two[place.path]
            )
            return may_vary and after_one.get(place.path) != after_two[place.path]

        carried = list(filter(is_carried, end.places))
        if not is_alike:
            raise _refusal(carried + [p for p in end.places if at_start.get(p.path) != after_two[p.path]])
        if carried and (read := self._read_among(carried, end, first)):
            raise _refusal(read)

    def _restart(self) -> dict[str, Hashable]:
        self._start.restore()
        for place in self._start.places:
            if issubclass(type(place.value), torch.Tensor):
                self._numbering.name(place.value, place.path)
        for name, tensor in self._own.items():
            self._numbering.name(tensor, name)
        return self._describe(self._start)

    def _call(self, when: str, given: Inputs | None = None) -> tuple[list[Hashable], set[int]]:
        """Returns how the results and the next state were computed, and what Python read of any tensor."""
        numbering = self._numbering
        inputs = tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), given or self._inputs)
        arguments = list(filter(torch.is_tensor, tree_leaves(inputs)))
        for index, tensor in enumerate(arguments):
            numbering.name(tensor, (when, index))
        own = {name: tensor.detach().clone() for name, tensor in self._own.items()}
        for name, tensor in own.items():
            numbering.name(tensor, (when, name) if name in self._state and when != "now" else name)
        before = {name: self._token(tensor) for name, tensor in own.items()}
        numbering.start_call(when)
        with torch.no_grad(), numbering:
            results = torch.func.functional_call(self._model, own, *inputs)
        self._state |= {name for name, tensor in own.items() if self._token(tensor) != before[name]}
        return list(map(self._token, tree_leaves((results, arguments, own)))), numbering.read_by_python

    def _repeats(self, first: tuple[list[Hashable], set[int]]) -> bool:
        try:
            outcome, read_by_python = self._call("now")
        except Exception:  # The first call did not fail on the same arguments.
            return False
        return outcome == first[0] and read_by_python <= first[1]

    def _read_among(self, carried: list[Place], end: Snapshot, first: Any) -> list[Place]:
        """Puts a stand-in at each place, and returns the places whose stand-ins a call then reads."""
        reads: list[Place] = []
        stand_ins: dict[str, _WriteOnly] = {}
        by_value: dict[int, list[Place]] = {}
        for place in end.places:
            if not issubclass(type(place.value), PLAIN_VALUES):
                by_value.setdefault(id(place.value), []).append(place)
        pending = list(carried)
        for place in pending:
            if place.path in stand_ins:
                continue
            stand_ins[place.path] = _WriteOnly(place, reads)
            pending += by_value.get(id(place.value), ())
            if not (place.holder and place.parent):
                return carried
            if not place.holder.is_keyed:
                pending.append(place.parent)
                continue
            try:
                place.holder.put(place.key, stand_ins[place.path])
            except (AttributeError, TypeError):  # Such as the default of an argument.
                return [place]
        if not self._repeats(first):
            return reads or carried
        # A value that has moved to a place with no stand-in may be read from there.
        return reads + [
            place
            for place in Snapshot(self._model).places
            if type(place.value) is _WriteOnly and place.path not in stand_ins
        ]

    def _describe(self, snapshot: Snapshot) -> dict[str, Hashable]:
        return {place.path: self._token(place.value) for place in snapshot.places}

    def _token(self, value: Any) -> Hashable:
        """What tells `value` from another, apart from the values that it holds."""
        kind: Any = type(value)
        if issubclass(kind, torch.Tensor):
            return self._numbering.number(value)
        if issubclass(kind, PLAIN_VALUES):
            return repr(value)
        if issubclass(kind, np.ndarray):
            return value.shape, value.tobytes()
        if issubclass(kind, BUFFERS):
            return bytes(value)
        if issubclass(kind, dict):
            return kind, *map(self._token, dict.keys(value))
        if issubclass(kind, SEQUENCES):
            return kind, len(value)
        return kind, id(value) if id(value) in self._old_objects else None


class _WriteOnly:
    """Stands in for a value from an earlier call. The model may add to it, as to a log or an average."""

    def __init__(self, place: Place, reads: list[Place]) -> None:
        # A snapshot does not look into our own functions, so it stops here.
        self._report = lambda: reads.append(place)

    def _write(self, *_: Any, **__: Any) -> None:
        pass

    def _count(self, _: Any) -> "_WriteOnly":
        return self

    def _read(self, *_: Any) -> Any:
        self._report()
        raise TypeError("the value comes from an earlier call")

    append = appendleft = extend = add = update = put = put_nowait = __setitem__ = _write
    __add__ = __radd__ = __sub__ = __mul__ = __rmul__ = __truediv__ = _count
    __getattr__ = __getitem__ = __iter__ = __next__ = __len__ = __contains__ = __call__ = _read
    __bool__ = __index__ = __float__ = __hash__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = _read
    __repr__ = _read


def _at_other_sizes(inputs: Inputs, program: ExportedProgram) -> Inputs:
    """With each dynamic size halved, so that it shows if the model keeps one."""

    def halved(leaf: Any, traced: Any) -> Any:
        if not torch.is_tensor(leaf):
            return leaf
        sizes = zip(leaf.shape, traced.shape, strict=True)
        return leaf[
            tuple(slice(None if isinstance(symbol, int) else (size + 1) // 2) for size, symbol in sizes)
        ]

    spec = program.call_spec.in_spec
    args, kwargs = spec.unflatten(list(map(halved, spec.flatten_up_to(inputs), traced_inputs(program))))
    return args, kwargs


def _is_generator(value: Any) -> bool:
    """Such an object changes within, where no snapshot sees it."""
    return issubclass(type(value), _GENERATORS) and not issubclass(type(value), io.IOBase)


def _is_exports_own(place: Place, tensors: Collection[str]) -> bool:
    """Export swaps each parameter and buffer for a fake one, and follows the assignments to those itself."""
    return (
        place.parent is not None
        and place.parent.path.endswith(("._parameters", "._buffers"))
        and torch.is_tensor(place.value)
        and place.path in tensors
    )


def _holds_a_number_from_a_tensor(value: Any) -> bool:
    return any(isinstance(leaf, _SYMBOLS) and free_unbacked_symbols(leaf) for leaf in tree_leaves(value))


def _refusal(places: Iterable[Place]) -> ValueError:
    paths = list(dict.fromkeys(place.path for place in places))
    outermost = [p for p in paths if not any(p.startswith((f"{other}.", f"{other}[")) for other in paths)]
    names = ", ".join(dict.fromkeys(map(_as_written, outermost[:5]))) or "a value in Python"
    return ValueError(
        f"the model keeps {names} from one call to the next, and only a buffer can be state; "
        "use register_buffer"
    )


def _as_written(path: str) -> str:
    return re.sub(r"\._(?:modules|buffers)\['([^']*)'\]", r".\1", path).lstrip(".")
