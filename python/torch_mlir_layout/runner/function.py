"""A compiled function, as a caller sees it."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from ..failures import BROKEN_CONDITION, ExecutionError
from ..mlir.signature import Signature, ValueType
from ..system.files import atomic_output
from .arguments import Results, bind
from .declaration import Declaration
from .lock import CallLock

Call = Callable[[Signature, list[Any]], tuple[Any, ...]]

_LOST = "the state is lost, since a call failed while it wrote the state in place; call reset() or set .state"


class CompiledFunction:
    """Takes the model's own arguments and returns its own results. It carries the state from call to call.

    Threads may share it, and then take turns at the state. A copy has its own state and the same weights.
    """

    def __init__(
        self, name: str, declaration: Declaration, call: Call, binary: memoryview | None = None
    ) -> None:
        """The state that `call` returns may stay on a device, as anything that NumPy can make an array of.

        `call` may overwrite such a state, and never an array.
        """
        self.name, self._whole, self.signature = name, declaration.signature, declaration.signature.own
        self._first_state, self._orders = declaration.first_state, declaration.state_layouts
        self._call, self._binary, self._lock = call, binary, CallLock()
        self._result_names = self.signature.names.results
        self.reset()

    @property
    def inputs(self) -> Sequence[ValueType]:
        """Each has a `name`, a `dtype` and a `shape`, in which None is a dynamic size."""
        return self.signature.arguments

    @property
    def outputs(self) -> Sequence[ValueType]:
        return self.signature.results

    @property
    def constraints(self) -> Sequence[str]:
        """What the arguments have to keep to, as Python expressions."""
        return self.signature.constraints

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(repr, side)) for side in (self.inputs, self.outputs))
        return "\n  where ".join([f"{self.name}({inputs}) -> ({outputs})", *self.constraints])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the .vmfb file that `runner.load` takes. Any state starts afresh in it."""
        if self._binary is None:
            raise ValueError('only a function on IREE has a file; use `build`, or load it with engine="iree"')
        with atomic_output(path) as file:
            file.write(self._binary)

    def reset(self) -> None:
        """Give the state its first values again."""
        with self._lock:
            self._stored: list[Any] | None = list(self._first_state.values())
            self._shown: dict[str, np.ndarray] | None = None

    @property
    def state(self) -> dict[str, np.ndarray]:
        """As the model's buffers have it. The next call starts from what this then holds."""
        with self._lock:
            self._shown = self._as_shown()
            return self._shown

    @state.setter
    def state(self, state: Mapping[str, np.ndarray]) -> None:
        checked = self._checked(state)
        with self._lock:
            self._shown = checked

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Results:
        arrays, count = bind(self.inputs, arguments, keywords), len(self.outputs)
        if not self._orders:
            return Results.of(self._call(self._whole, arrays), self._result_names)
        with self._lock:
            state = self._as_stored()
            is_overwritten = not all(isinstance(values, np.ndarray) for values in state)
            self._stored, self._shown = None if is_overwritten else state, None
            try:
                results = self._call(self._whole, [*arrays, *state])
            except ExecutionError as error:
                if is_overwritten and BROKEN_CONDITION not in str(error):
                    raise ExecutionError(f"{error}; {_LOST}") from None
                self._stored = state
                raise
            self._stored = list(results[count:])
        return Results.of(results[:count], self._result_names)

    def __copy__(self) -> "CompiledFunction":
        other = object.__new__(type(self))
        with self._lock:
            vars(other).update(vars(self), _lock=CallLock(), _stored=None)
            other.state = self._as_shown()
        return other

    def __deepcopy__(self, _: object) -> "CompiledFunction":
        """Nothing can change the weights or the code, so they are shared all the same."""
        return self.__copy__()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a compiled function cannot be pickled; save() it, and give runner.load the file")

    def _as_shown(self) -> dict[str, np.ndarray]:
        if self._shown is not None:
            return self._shown
        # Lowering drops an integer's sign.
        return {
            name: np.array(values).view(first.dtype).transpose(np.argsort(self._orders[name]))
            for (name, first), values in zip(self._first_state.items(), self._as_stored(), strict=True)
        }

    def _as_stored(self) -> list[Any]:
        if self._shown is not None:
            state = self._checked(self._shown)
            return [
                np.asarray(state[name].transpose(order), order="C") for name, order in self._orders.items()
            ]
        if self._stored is None:
            raise ExecutionError(_LOST)
        return self._stored

    def _checked(self, state: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """A copy of a state that comes from the caller."""
        if not isinstance(state, Mapping) or state.keys() != self._orders.keys():
            given = list(state) if isinstance(state, Mapping) else f"a {type(state).__name__}"
            raise ValueError(f"the state must be a dict with the names {list(self._orders)}, not {given}")
        arrays = {name: np.asarray(state[name]).copy() for name in self._orders}
        for name, array in arrays.items():
            first = self._first_state[name].transpose(np.argsort(self._orders[name]))
            if (array.dtype, array.shape) != (first.dtype, first.shape):
                raise ValueError(
                    f"the state {name} must be {first.dtype}{list(first.shape)}, "
                    f"but is {array.dtype}{list(array.shape)}"
                )
        return arrays
