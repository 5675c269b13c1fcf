"""A compiled function, as a caller sees it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch_mlir import ir

from ..mlir.signature import Signature
from ..mlir.state import first_state

Call = Callable[[Signature, list[np.ndarray]], tuple[np.ndarray, ...]]


class CompiledFunction:
    """Takes the model's own arguments and returns its own results. It carries the state from call to call."""

    def __init__(self, function: ir.OpView, call: Call) -> None:
        self._whole, self.signature = Signature.of(function), Signature.without_state(function)
        self._call, self._first_state = call, first_state(function)
        self.reset()

    def reset(self) -> None:
        """Give the state its first values again."""
        self.state = {name: values.copy() for name, values in self._first_state.items()}

    def __call__(self, *arguments: Any) -> tuple[np.ndarray, ...]:
        arrays = self.signature.check(arguments)
        state = [self.state[name] for name in self._first_state]
        results = self._call(self._whole, self._whole.check([*arrays, *state]) if state else arrays)
        count = len(self.signature.results)
        for (name, first), values in zip(self._first_state.items(), results[count:], strict=True):
            # Lowering drops an integer's sign.
            self.state[name] = values.view(first.dtype)
        return results[:count]
