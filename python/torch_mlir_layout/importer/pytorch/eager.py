"""Runs a model in eager PyTorch, on the flat arguments that its compiled function takes."""

import gc
from collections.abc import Callable, Mapping, Sequence
from contextvars import copy_context
from functools import _lru_cache_wrapper, cached_property
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from torch._subclasses.fake_tensor import FakeTensor, is_fake
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves

from ...failures import CompileError, first_line
from ...fx_importer import TRACING, to_numpy
from ..model import Oracle, Trial
from .caches import caches_in, flattened_results
from .interface import traced_inputs
from .snapshot import Snapshot
from .tensors import from_numpy, is_passed, to_arrays


def eager_pytorch(
    model: torch.nn.Module | ExportedProgram, program: ExportedProgram, state: Sequence[str]
) -> Oracle:
    """`program` is an export of `model`, and says how it is called. `state` names what it writes."""
    eager = _Eager(model, program, state)
    return Oracle("eager PyTorch", eager.run, eager.at_full_speed)


class _Eager:
    def __init__(
        self, model: torch.nn.Module | ExportedProgram, program: ExportedProgram, state: Sequence[str]
    ) -> None:
        self._given, self._program, self._state = model, program, state

    @cached_property
    def _model(self) -> torch.nn.Module:
        return self._given.module() if isinstance(self._given, ExportedProgram) else self._given

    @cached_property
    def _tensors(self) -> dict[str, torch.Tensor]:
        """Copies of all that the model may write, so that it stays as it was."""
        written = {name: attrgetter(name)(self._model) for name in self._state}
        return {name: x.detach().clone() for name, x in (written | dict(self._model.named_buffers())).items()}

    def run(self, *arrays: np.ndarray, state: Mapping[str, np.ndarray] | None = None) -> Trial:
        """With `state` it starts from there, and from the first value of each buffer that is left out."""
        if state is not None:
            vars(self).pop("_tensors", None)
            self._tensors.update({name: from_numpy(values) for name, values in state.items()})
        leaves = self._call(arrays)
        if any(map(is_fake, leaves)):
            _clear_spoilt_memos()
            del self._tensors
            leaves = self._call(arrays)
        if any(map(is_fake, leaves)):
            raise CompileError(
                "running eager PyTorch",
                "the model reads a tensor that the export left in Python, as in a library's global variable, "
                "so it may keep state there, and only a buffer can be state; use register_buffer",
            )
        results = to_arrays(list(filter(is_passed, leaves)))
        return Trial(arrays, results, {name: to_numpy(self._tensors[name]) for name in self._state})

    def _call(self, arrays: Sequence[np.ndarray]) -> list[Any]:
        inputs = self._nested(arrays)
        try:
            with TRACING, torch.no_grad(), Snapshot(self._model):
                returned = copy_context().run(torch.func.functional_call, self._model, self._tensors, *inputs)
                # A list that the model keeps loses its items at the end of this block.
                leaves, _ = flattened_results(returned, bool(caches_in(inputs)))
        except (AssertionError, IndexError, RuntimeError, ValueError) as error:
            cause = first_line(error)
            raise ValueError(f"eager PyTorch cannot run the model on these arguments: {cause}") from error
        return list(leaves)

    def at_full_speed(self, arrays: Sequence[np.ndarray], threads: int) -> Callable[[], object]:
        torch.set_num_threads(threads)
        model, (args, kwargs) = self._model, self._nested(arrays)
        first_values = [(tensor := attrgetter(name)(model), tensor.clone()) for name in self._state]

        @torch.no_grad()
        def call() -> None:
            model(*args, **kwargs)
            for tensor, first in first_values:
                tensor.copy_(first)

        return call

    def _nested(self, arrays: Sequence[np.ndarray]) -> Any:
        """The (args, kwargs) of `forward`."""
        remaining = iter(arrays)

        def value_of(leaf: Any) -> Any:
            array = next(remaining)
            if isinstance(leaf, torch.Tensor):
                return from_numpy(array)
            # The program holds only for the constants that it was traced with.
            return leaf if isinstance(leaf, bool | int | float) else array.item()

        leaves = [value_of(leaf) if is_passed(leaf) else leaf for leaf in traced_inputs(self._program)]
        return self._program.call_spec.in_spec.unflatten(leaves)


def _clear_spoilt_memos() -> None:
    """An `lru_cache` that the export has filled holds tensors with no values, and can make them again."""
    for memo in gc.get_objects():
        if type(memo) is _lru_cache_wrapper and any(
            type(leaf) is FakeTensor for leaf in tree_leaves(gc.get_referents(memo))
        ):
            memo.cache_clear()
