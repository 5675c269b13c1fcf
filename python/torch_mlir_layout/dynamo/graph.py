"""One graph of `torch.compile`: compiled for each set of shapes, or else left to eager PyTorch."""

import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from ..failures import CompileError, ExecutionError, first_line
from .settings import NAME, Settings
from .specialised import Specialised

# For each graph; each holds a copy of the weights.
_KEPT_SHAPES = 16


def random_op(graph: torch.fx.Graph) -> str | None:
    """The name of an op that draws from PyTorch's generator, which compiled code cannot reach."""
    for node in graph.nodes:
        if (
            isinstance(node.target, torch._ops.OpOverload)
            and torch.Tag.nondeterministic_seeded in node.target.tags
        ):
            schema = node.target._schema.arguments
            given = (
                {a.name: a.default_value for a in schema}
                | dict(zip((a.name for a in schema), node.args, strict=False))
                | dict(node.kwargs)
            )
            if all(
                given.get(switch, True) not in (0, False) for switch in ("dropout_p", "train", "training")
            ):
                return str(node.target)
    return None


class CompiledGraph:
    def __init__(self, graph: torch.fx.GraphModule, weights: set[int], settings: Settings) -> None:
        self._graph, self._weights, self._settings = graph, weights, settings
        self._slot_for: Callable[[Any], list[Specialised]] = lru_cache(_KEPT_SHAPES)(lambda shapes: [])
        self._is_eager = False
        # Such an op counts from the start of its argument's storage.
        self._reads_storage = any("as_strided" in str(node.target) for node in graph.graph.nodes)

    def __call__(self, *arguments: Any) -> Sequence[Any]:
        if self._is_eager:
            return self._graph(*arguments)
        try:
            specialised = self._specialised_for(arguments)
        except _NotCompiled as failure:
            self._fall_back(f"cannot compile a graph: {failure}", failure.__cause__)
            self._is_eager = True
            return self._graph(*arguments)
        try:
            return specialised(arguments)
        except (ExecutionError, ValueError) as error:
            failure_of_the_call = error
        results = self._graph(*arguments)  # For most such arguments, PyTorch raises an error of its own.
        self._fall_back(f"cannot run a call: {first_line(failure_of_the_call)}", failure_of_the_call)
        return results

    def _fall_back(self, words: str, cause: BaseException | None) -> None:
        if not self._settings.fallback:
            raise CompileError("torch.compile", f"{NAME} {words}") from cause
        warnings.warn(f"{NAME} {words}. It runs in eager PyTorch", stacklevel=1)

    def _specialised_for(self, arguments: Sequence[Any]) -> Specialised:
        slot = self._slot_for(tuple(_shape_of(argument, self._reads_storage) for argument in arguments))
        specialised = next(iter(slot), None)
        # A weight that has changed will change again, so it becomes an argument.
        if specialised and (changed := specialised.changed_weights(arguments)):
            self._weights -= changed
            specialised = None
        if not specialised:
            # AOTAutograd watches the first call with a dispatch mode, under which nothing can be exported.
            with _disable_current_modes():
                specialised = self._specialise(arguments)
            slot[:] = [specialised]
        return specialised

    def _specialise(self, arguments: Sequence[Any]) -> Specialised:
        if op := random_op(self._graph.graph):
            raise _NotCompiled(f"{op} draws from PyTorch's random generator")
        for tensor in arguments:
            if isinstance(tensor, torch.Tensor) and (tensor.device.type, tensor.layout) != (
                "cpu",
                torch.strided,
            ):
                raise _NotCompiled(
                    f"it takes a {tensor.layout} tensor on {tensor.device}, not a dense one on the CPU"
                )
        # An error of the model's own is raised here, as eager PyTorch raises it.
        expected = Specialised.run_eagerly(self._graph, arguments)
        try:
            return Specialised(self._graph, set(self._weights), arguments, expected, self._settings)
        except (RuntimeError, TypeError, ValueError) as error:
            raise _NotCompiled(first_line(error)) from error


class _NotCompiled(Exception):
    pass


def _shape_of(argument: Any, with_offset: bool) -> Any:
    if not isinstance(argument, torch.Tensor) or argument.layout != torch.strided:
        return argument
    return argument.shape, argument.stride(), argument.dtype, with_offset and argument.storage_offset()
