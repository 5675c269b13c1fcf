"""A graph compiled for one set of shapes, whose results have eager PyTorch's strides and aliases."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from .. import runner
from ..compiler import compile_model
from ..importer import read
from ..importer.model import Model, Oracle, Trial
from ..importer.pytorch.tensors import to_arrays
from ..mlir.modules import public_functions
from ..mlir.signature import Signature
from ..verification.boundary import Boundary
from ..verification.checking import check
from ..verification.dataflow import Dataflow
from ..verification.samples import Sampler, Wishes
from ..verification.trials import Calls, varied_calls
from .settings import Settings
from .views import Views

_NUMBER_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}


class Specialised:
    """Compiled code computes each tensor that owns its memory. Other results are views of those."""

    @staticmethod
    def run_eagerly(graph: torch.fx.GraphModule, arguments: Sequence[Any]) -> dict[torch.fx.Node, Any]:
        """The values from which `Views` makes the results."""
        interpreter, views = torch.fx.Interpreter(graph), Views(graph.graph)
        kept = {*views.computed, *views.sizes}
        for last_uses in interpreter.user_to_last_uses.values():
            last_uses[:] = [node for node in last_uses if node not in kept]
        interpreter.extra_traceback = False
        with torch.no_grad():
            interpreter.run(*arguments)
        return {node: interpreter.env[node] for node in kept}

    def __init__(
        self,
        graph: torch.fx.GraphModule,
        weights: set[int],
        arguments: Sequence[Any],
        eager: dict[torch.fx.Node, Any],
        settings: Settings,
    ) -> None:
        self._views = views = Views(graph.graph)
        self._sizes = {node: eager[node] for node in views.sizes}
        self._geometry = {node: _Geometry(eager[node]) for node in views.computed}
        self._originals = (
            {i: (arguments[i], _version(arguments[i])) for i in weights} if settings.freeze_weights else None
        )
        with torch.inference_mode(False), torch.no_grad(), torch.autocast("cpu", enabled=False):
            self._frozen = _Frozen(_computing(graph, views.computed), weights, arguments)
            inputs = [arguments[index].detach().clone() for index in self._frozen.inputs]
            if not views.computed:
                self._function: runner.Function = lambda *_: ()
                return
            model = read(self._frozen, inputs, output_type=str(settings.options.lowering))
            first = Trial(to_arrays(inputs), to_arrays([eager[node] for node in views.computed]))
            calls = _calls_to_check(model, first)
            module = compile_model(model, settings.options).output
        self._function = function = runner.load(
            module,
            engine=settings.engine,
            iree_flags=settings.iree_flags,
            cache_dir=settings.cache_dir,
            threads=settings.threads,
        )
        check({"the graph": function}, {"the graph": calls}, model, Boundary(), None)

    def changed_weights(self, arguments: Sequence[Any]) -> set[int]:
        if self._originals is not None:
            return {
                index
                for index, (tensor, version) in self._originals.items()
                if arguments[index].data_ptr() != tensor.data_ptr() or _version(arguments[index]) != version
            }
        # By their bytes, since a write through `.data` or numpy leaves no other trace.
        return {
            index
            for index, name in self._frozen.weight_names.items()
            if not np.array_equal(_words(getattr(self._frozen, name)), _words(arguments[index]))
        }

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        arrays = self._function(*to_arrays([arguments[index] for index in self._frozen.inputs]))
        pairs = zip(self._geometry.items(), arrays, strict=True)
        computed = {node: geometry.filled_with(array) for (node, geometry), array in pairs}
        return self._views.results(arguments, computed | self._sizes)


def _calls_to_check(model: Model, first: Trial) -> Calls:
    """A first call often has zeros or ones, on which a wrong graph may be right."""
    assert isinstance(model.reference, Oracle)
    (function,) = public_functions(model.module).values()
    dataflow, trials = Dataflow.of(function), [("the first call's arguments", first)]
    sampler = Sampler(model, Signature.of(function), Wishes(), dataflow.indices, dataflow.narrowed)
    arrays = sampler.seeded([array.shape for array in first.arguments], sampler.guesses()[0])
    with suppress(ValueError):  # The model may need more of them, such as a positive definite matrix.
        trials.append(("seeded values", model.reference.run(*arrays)))
    return Calls([*trials, *varied_calls(model.reference.run, sampler)], dataflow)


class _Geometry:
    """How a value lay in eager PyTorch's memory. The code after a graph break may rely on that."""

    def __init__(self, value: Any) -> None:
        self._is_tensor = isinstance(value, torch.Tensor)
        if self._is_tensor:
            self._shape, self._strides, self._dtype = value.shape, value.stride(), value.dtype
            self._order = value.dim_order()

    def filled_with(self, array: np.ndarray) -> Any:
        if not self._is_tensor:
            return array.item()
        if array.shape == self._shape:
            result = torch.empty_strided(self._shape, self._strides, dtype=self._dtype)
        else:  # Its size depends on values.
            result = torch.empty_permuted(array.shape, self._order, dtype=self._dtype)
        if array.size:
            result.copy_(
                torch.from_numpy(array.reshape(-1).view("uint8")).view(self._dtype).view(array.shape)
            )
        return result


class _Frozen(torch.nn.Module):
    """A graph whose weights are its own and whose sizes are numbers, so that the planner sees them."""

    def __init__(self, graph: torch.fx.GraphModule, weights: set[int], arguments: Sequence[Any]) -> None:
        super().__init__()
        self.traced = graph
        self.numbers = {i: value for i, value in enumerate(arguments) if not isinstance(value, torch.Tensor)}
        self.inputs = [i for i in range(len(arguments)) if i not in weights and i not in self.numbers]
        self.weight_names = {index: f"weight_{index}" for index in sorted(weights)}
        for index, name in self.weight_names.items():
            self.register_buffer(name, arguments[index].detach().clone())

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        weights = {index: getattr(self, name) for index, name in self.weight_names.items()}
        arguments = self.numbers | weights | dict(zip(self.inputs, inputs, strict=True))
        return tuple(
            torch.scalar_tensor(result, dtype=_NUMBER_DTYPES[type(result)])
            if type(result) in _NUMBER_DTYPES
            else result
            for result in self.traced(*(arguments[index] for index in range(len(arguments))))
        )


def _computing(graph: torch.fx.GraphModule, nodes: Sequence[torch.fx.Node]) -> torch.fx.GraphModule:
    copy, copies = torch.fx.Graph(), dict[torch.fx.Node, torch.fx.Node]()
    copy.graph_copy(graph.graph, copies)
    copy.output(tuple(copies[node] for node in nodes))
    # A view was valid for the strides of PyTorch's own kernels, and their decompositions give others.
    for node in copy.nodes:
        if node.target in (torch.ops.aten.view.default, torch.ops.aten._unsafe_view.default):
            node.target = torch.ops.aten.reshape.default
    return torch.fx.GraphModule(graph, copy)


def _version(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


def _words(tensor: torch.Tensor) -> np.ndarray:
    flat = tensor.detach().contiguous().view(-1).view(torch.uint8).numpy()
    return flat.view(np.uint64) if flat.size % 8 == 0 else flat
