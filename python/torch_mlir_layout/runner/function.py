"""A compiled function, as a caller sees it."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from torch_mlir import ir

from ..mlir.signature import Signature
from ..mlir.state import first_state, state_layouts
from ..system.files import atomic_output

Call = Callable[[Signature, list[Any]], tuple[Any, ...]]


class CompiledFunction:
    """Takes the model's own arguments and returns its own results. It carries the state from call to call."""

    def __init__(self, function: ir.OpView, call: Call, binary: bytes | None = None) -> None:
        """The state that `call` returns may stay on a device, as anything that NumPy can make an array of."""
        self._whole, self.signature = Signature.of(function), Signature.without_state(function)
        self._call, self._first_state, self._orders = call, first_state(function), state_layouts(function)
        self._binary = binary
        self.reset()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the .vmfb file that `runner.load` takes. Any state starts afresh in it."""
        if self._binary is None:
            raise ValueError('only a function on IREE has a file; use `build`, or load it with engine="iree"')
        with atomic_output(path) as file:
            file.write(self._binary)

    def reset(self) -> None:
        """Give the state its first values again."""
        self._stored: list[Any] = [values.copy() for values in self._first_state.values()]
        self._shown: dict[str, np.ndarray] | None = None

    @property
    def state(self) -> dict[str, np.ndarray]:
        """As the model's buffers have it. The next call starts from what this then holds."""
        if self._shown is None:
            # Lowering drops an integer's sign.
            self._shown = {
                name: np.asarray(values).view(first.dtype).transpose(np.argsort(self._orders[name]))
                for (name, first), values in zip(self._first_state.items(), self._stored, strict=True)
            }
        return self._shown

    @state.setter
    def state(self, state: Mapping[str, np.ndarray]) -> None:
        self._shown = dict(state)

    def __call__(self, *arguments: Any) -> tuple[np.ndarray, ...]:
        arrays = self.signature.check(arguments)
        if self._shown is not None:
            state = [np.transpose(self._shown[name], order) for name, order in self._orders.items()]
            self._stored, self._shown = self._whole.check([*arrays, *state])[len(arrays) :], None
        results = self._call(self._whole, [*arrays, *self._stored])
        count = len(self.signature.results)
        self._stored = list(results[count:])
        return results[:count]
