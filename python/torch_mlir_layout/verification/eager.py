"""Checks a compiled module against eager PyTorch."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.utils._pytree import tree_map_only

from ..failures import VerificationError
from ..importer.pytorch import TRACING, Model
from ..importer.pytorch.caches import caches_in, leaves_of_results
from ..importer.pytorch.state import attributes_restored
from ..importer.pytorch.tensors import is_passed, to_arrays, to_numpy
from ..runner.function import CompiledFunction
from ..system.progress import steps
from .boundary import Boundary
from .comparison import Difference
from .trials import CALLS_WITH_STATE, Trial, run_trial

EAGER_ERRORS = (AssertionError, IndexError, RuntimeError)


def verify_against_eager(
    load: Callable[[], CompiledFunction],
    model: Model,
    inputs: tuple[tuple[Any, ...], dict[str, Any]],
    boundary: Boundary,
    tolerance: float | None,
) -> Difference:
    """Compare on `inputs`, the model's (args, kwargs), and on seeded values of the same shapes.

    The examples alone would not do: with zeros or ones, every layout gives the same answer.
    """
    with TRACING:
        eager = model.module() if isinstance(model, ExportedProgram) else model
    generator = torch.Generator().manual_seed(0)
    with steps(1) as step:
        step("compiling for the host")
        compiled = load()
    state = list(compiled.state)
    names = ["the example inputs", "seeded inputs"]
    names += [f"call {index + 1}" for index in range(len(names), CALLS_WITH_STATE if state else 0)]
    reference, largest = Eager(eager, state), Difference()
    with steps(len(names)) as step:
        for index, name in enumerate(names):
            step(f"running on {name}")
            values = (
                tree_map_only(torch.Tensor, lambda x: _random_like(x, generator), inputs) if index else inputs
            )
            try:
                trial = reference(values)
            except EAGER_ERRORS:
                if index and state:  # A cache may be full by now.
                    break
                raise
            try:
                largest |= run_trial(compiled, trial, boundary=boundary, tolerance=tolerance)
            except VerificationError as error:
                training = any(
                    layer.training and "Dropout" in type(layer).__name__ for layer in eager.modules()
                )
                hint = "; the model is in training mode, where dropout is random" if training else ""
                raise VerificationError(f"against eager PyTorch on {name}, {error}{hint}") from None
    return largest


class Eager:
    """Calls a model again and again. It may write to its arguments and buffers, so it gets copies."""

    def __init__(self, model: torch.nn.Module, state: Sequence[str] = ()) -> None:
        self._model, self._state = model, state
        self._tensors = {name: buffer.clone() for name, buffer in model.named_buffers()}
        for name in set(state) - self._tensors.keys():
            self._tensors[name] = attrgetter(name)(model).detach().clone()

    def __call__(self, inputs: Any) -> Trial:
        args, kwargs = tree_map_only(torch.Tensor, torch.clone, inputs)
        with TRACING, torch.no_grad(), attributes_restored(self._model):
            returned = torch.func.functional_call(self._model, self._tensors, args, kwargs)
        leaves = leaves_of_results(returned, bool(caches_in(inputs)))
        results = to_arrays(list(filter(is_passed, leaves)))
        return Trial(
            to_arrays(inputs), results, {name: to_numpy(self._tensors[name]) for name in self._state}
        )


def _random_like(example: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """Integers stay, being mostly indices. Floats stay positive if they were, for logs and roots."""
    if not example.is_floating_point():
        return example
    values = torch.randn(example.shape, generator=generator)
    return (values.abs() if (example >= 0).all() else values).to(example.dtype)
