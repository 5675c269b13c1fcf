"""The back end of `torch.compile(model, backend="torch_mlir_layout")`, for inference on the CPU."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import torch

from . import runner
from .compiler import compile
from .importer.tensors import to_arrays

_NAME = 'the "torch_mlir_layout" back end'
_OPTIONS = ("absorb", "engine", "pointwise_ops")
# For each graph; each holds a copy of the weights.
_KEPT_SHAPES = 16
_NUMBER_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}


def backend(
    graph: torch.fx.GraphModule, example_inputs: Sequence[Any], *, options: Mapping[str, Any] | None = None
) -> Callable[..., Sequence[Any]]:
    """Return a function that compiles `graph` for each set of shapes and weights that it is called with."""
    options = dict(options or {})
    if unknown := options.keys() - _OPTIONS:
        raise ValueError(f"{_NAME} has no option {min(unknown)!r}; expected {', '.join(_OPTIONS)}")
    engine = options.pop("engine", "iree" if _has_iree() else "jit")
    # Dynamo hands over parameters and buffers as further arguments, and marks them.
    weights = {
        index
        for index, node in enumerate(graph.graph.find_nodes(op="placeholder"))
        if isinstance(example_inputs[index], torch.nn.Parameter)
        or node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type")
    }

    @lru_cache(_KEPT_SHAPES)
    def compiled_for(shapes: tuple[Any, ...]) -> _Compiled:
        return _Compiled(graph, weights, engine, options)

    def run(*arguments: Any) -> Sequence[Any]:
        compiled = compiled_for(tuple(map(_shape_of, arguments)))
        return _WithoutGradient.apply(compiled, *arguments)

    return run


def _has_iree() -> bool:
    return all(find_spec(name) for name in ("iree", "iree.compiler", "iree.runtime"))


def _shape_of(argument: Any) -> Any:
    if not isinstance(argument, torch.Tensor):
        return argument
    if argument.device.type != "cpu":
        raise ValueError(f"{_NAME} runs on the CPU, but a tensor is on {argument.device}")
    return argument.shape, argument.dtype


class _WithoutGradient(torch.autograd.Function):
    """Lets a model run outside `torch.no_grad()`, yet never gives a silently missing gradient."""

    @staticmethod
    def forward(context: Any, compiled: "_Compiled", *arguments: Any) -> tuple[Any, ...]:
        return compiled(arguments)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        raise RuntimeError(f"{_NAME} is for inference and computes no gradients; train with another")


class _Frozen(torch.nn.Module):
    """A graph whose weights are its own and whose sizes are numbers, so that the planner sees them."""

    def __init__(self, graph: torch.fx.GraphModule, weights: set[int], arguments: Sequence[Any]) -> None:
        super().__init__()
        self.graph = graph
        self.numbers = {i: value for i, value in enumerate(arguments) if not isinstance(value, torch.Tensor)}
        self.inputs = [i for i in range(len(arguments)) if i not in weights and i not in self.numbers]
        self.weight_names = {index: f"weight_{index}" for index in weights}
        for index, name in self.weight_names.items():
            self.register_buffer(name, arguments[index].detach().clone())

    def results(self, inputs: Sequence[torch.Tensor]) -> Sequence[Any]:
        weights = {index: getattr(self, name) for index, name in self.weight_names.items()}
        arguments = self.numbers | weights | dict(zip(self.inputs, inputs, strict=True))
        return self.graph(*(arguments[index] for index in range(len(arguments))))

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(
            torch.scalar_tensor(result, dtype=_NUMBER_DTYPES[type(result)])
            if type(result) in _NUMBER_DTYPES
            else result
            for result in self.results(inputs)
        )

    def holds_weights_of(self, arguments: Sequence[Any]) -> bool:
        """By their bytes, since a write through `.data` or numpy leaves no other trace."""
        return all(
            torch.equal(_bytes(getattr(self, name)), _bytes(arguments[index]))
            for index, name in self.weight_names.items()
        )


class _Compiled:
    """A graph for one set of shapes. It is compiled again whenever the weights have changed."""

    def __init__(
        self, graph: torch.fx.GraphModule, weights: set[int], engine: runner.Engine, options: dict[str, Any]
    ) -> None:
        self._graph, self._weights, self._engine, self._options = graph, weights, engine, options
        self._frozen: _Frozen | None = None

    def __call__(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        if self._frozen is None or not self._frozen.holds_weights_of(arguments):
            self._frozen = self._compile(arguments)
        arrays = self._function(*to_arrays([arguments[index] for index in self._frozen.inputs]))
        return tuple(_like(example, array) for example, array in zip(self._examples, arrays, strict=True))

    def _compile(self, arguments: Sequence[Any]) -> _Frozen:
        # Only outside inference mode does a tensor count the writes to it.
        with torch.inference_mode(False), torch.no_grad():
            frozen = _Frozen(self._graph, self._weights, arguments)
            inputs = [arguments[index].detach().clone() for index in frozen.inputs]
            self._examples = frozen.results(inputs)
            if any(tensor._version for tensor in (*inputs, *frozen.buffers())) or not frozen.holds_weights_of(
                arguments
            ):
                raise RuntimeError(
                    f"{_NAME} cannot run a model that writes to an argument or a buffer; "
                    "if it is in training mode, call model.eval()"
                )
            self._function = runner.load(compile(frozen, inputs, **self._options), engine=self._engine)
        return frozen


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().contiguous().view(-1).view(torch.uint8)


def _like(example: Any, array: Any) -> Any:
    """A result as eager PyTorch gives it. The code after a graph break may rely on its strides."""
    if not isinstance(example, torch.Tensor):
        return array.item()
    result = torch.empty_like(example)
    if array.size:
        result.copy_(
            torch.from_numpy(array.reshape(-1).view("uint8")).view(example.dtype).view(example.shape)
        )
    return result
