"""A graph compiled for one set of shapes, whose results have eager PyTorch's strides and aliases."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.multiprocessing.reductions import StorageWeakRef

from .. import runner
from ..compiler import compile_model
from ..failures import ExecutionError
from ..importer import read
from ..importer.pytorch.tensors import to_arrays
from ..verification.comparison import compare, default_tolerance
from .indices import index_check
from .settings import Settings

_NUMBER_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}


class Specialised:
    """Compiled code computes each tensor that owns its memory. Other results are views of those."""

    @staticmethod
    def run_eagerly(graph: torch.fx.GraphModule, arguments: Sequence[Any]) -> dict[torch.fx.Node, Any]:
        """The values of the results, and of all that those are views of."""
        interpreter = torch.fx.Interpreter(graph)
        kept = {node for result in _results_of(graph) for node in _views_from_base(result)}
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
        self._results, self._inputs = _results_of(graph), list(graph.graph.find_nodes(op="placeholder"))
        self._bases = {result: _views_from_base(result)[0] for result in self._results if result in eager}
        self._computed = [base for base in dict.fromkeys(self._bases.values()) if base.op != "placeholder"]
        self._in_range = index_check(graph.graph, arguments)
        self._geometry = {node: _Geometry(value) for node, value in eager.items()}
        self._originals = (
            {i: (arguments[i], _version(arguments[i])) for i in weights} if settings.freeze_weights else None
        )
        with torch.inference_mode(False), torch.no_grad(), torch.autocast("cpu", enabled=False):
            self._frozen = _Frozen(_computing(graph, self._computed), weights, arguments)
            inputs = [arguments[index].detach().clone() for index in self._frozen.inputs]
            if not self._computed:
                self._function: runner.Function = lambda *_: ()
                return
            model = read(self._frozen, inputs, output_type=str(settings.options.lowering))
            module = compile_model(model, settings.options).module
        self._function = runner.load(
            module, engine=settings.engine, iree_flags=settings.iree_flags, cache_dir=settings.cache_dir
        )
        expected = to_arrays([eager[node] for node in self._computed])
        compare(
            self._function(*to_arrays(inputs)), expected, default_tolerance([*to_arrays(inputs), *expected])
        )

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
        if not self._in_range(arguments):
            raise ExecutionError("an index is out of range")
        arrays = self._function(*to_arrays([arguments[index] for index in self._frozen.inputs]))
        values = dict(zip(self._inputs, arguments, strict=True))
        for node, array in zip(self._computed, arrays, strict=True):
            values[node] = self._geometry[node].filled_with(array)
        for node, base in self._bases.items():
            if node is not base:
                values[node] = self._geometry[node].view_of(values[base], self._geometry[base])
        return [values[result] if result in self._bases else result for result in self._results]


class _Geometry:
    """How a value lay in eager PyTorch's memory. The code after a graph break may rely on that."""

    def __init__(self, value: Any) -> None:
        self._is_tensor = isinstance(value, torch.Tensor)
        if self._is_tensor:
            self._shape, self._strides, self._dtype = value.shape, value.stride(), value.dtype
            self._offset = value.storage_offset()

    def filled_with(self, array: np.ndarray) -> Any:
        if not self._is_tensor:
            return array.item()
        result = torch.empty_strided(self._shape, self._strides, dtype=self._dtype)
        if array.size:
            result.copy_(
                torch.from_numpy(array.reshape(-1).view("uint8")).view(self._dtype).view(self._shape)
            )
        return result

    def view_of(self, base: torch.Tensor, was: "_Geometry") -> torch.Tensor:
        return base.as_strided(self._shape, self._strides, base.storage_offset() + self._offset - was._offset)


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


def _results_of(graph: torch.fx.GraphModule) -> Sequence[Any]:
    return graph.graph.output_node().args[0]  # type: ignore[return-value]


def _views_from_base(result: Any) -> list[torch.fx.Node]:
    """The node that owns the memory of `result`, and then `result`, if that is another."""
    if not isinstance(result, torch.fx.Node):
        return []
    base = node = result
    while node.all_input_nodes and isinstance(result.meta.get("val"), torch.Tensor):
        node = node.all_input_nodes[0]
        if isinstance(value := node.meta.get("val"), list | tuple):  # The parts of a split.
            continue
        if not _is_plain_view(result.meta["val"], value):
            break
        base = node
    return list(dict.fromkeys((base, result)))


def _is_plain_view(view: torch.Tensor, base: Any) -> bool:
    def memory(tensor: torch.Tensor) -> tuple[Any, ...]:
        return StorageWeakRef(tensor.untyped_storage()), tensor.dtype, tensor.is_conj(), tensor.is_neg()

    return isinstance(base, torch.Tensor) and memory(view) == memory(base)


def _computing(graph: torch.fx.GraphModule, nodes: Sequence[torch.fx.Node]) -> torch.fx.GraphModule:
    copy, copies = torch.fx.Graph(), dict[torch.fx.Node, torch.fx.Node]()
    copy.graph_copy(graph.graph, copies)
    copy.output(tuple(copies[node] for node in nodes))
    return torch.fx.GraphModule(graph, copy)


def _version(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


def _words(tensor: torch.Tensor) -> np.ndarray:
    flat = tensor.detach().contiguous().view(-1).view(torch.uint8).numpy()
    return flat.view(np.uint64) if flat.size % 8 == 0 else flat
