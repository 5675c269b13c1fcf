"""A model that returns what each op of another computes, so that the first wrong one can be found."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.export import Dim, ExportedProgram

from .interface import declared_shape, traced_inputs
from .tensors import from_numpy, is_passed
from .tracing import stage


def with_every_layer(program: ExportedProgram, examples: Sequence[np.ndarray]) -> ExportedProgram:
    """It takes the arguments of the compiled function, and the same sizes are dynamic."""
    leaves = list(filter(is_passed, traced_inputs(program)))
    pairs = zip(leaves, examples, strict=True)
    arguments = tuple(from_numpy(x) if isinstance(leaf, torch.Tensor) else x.item() for leaf, x in pairs)
    sizes = (
        [Dim.AUTO if isinstance(n, str) else None for n in declared_shape(leaf)] or None for leaf in leaves
    )
    with stage("torch.export"):
        return torch.export.export(_EveryLayer(program), arguments, dynamic_shapes=[tuple(sizes)])


class _EveryLayer(torch.nn.Module):
    def __init__(self, program: ExportedProgram) -> None:
        super().__init__()
        self.traced = program.module(check_guards=False)
        self._is_passed = list(map(is_passed, traced_inputs(program)))

    def forward(self, *arguments: Any) -> dict[str, torch.Tensor]:
        recorder, given = _Recorder(self.traced), iter(arguments)
        recorder.run(*(next(given) if one else None for one in self._is_passed), enable_io_processing=False)
        return recorder.results


class _Recorder(torch.fx.Interpreter):
    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__(module)
        self.results: dict[str, torch.Tensor] = {}

    def run_node(self, node: torch.fx.Node) -> Any:
        result = super().run_node(node)
        if node.op == "call_function" and isinstance(result, torch.Tensor):
            path = next(reversed(node.meta.get("nn_module_stack", {}).values()), [""])[0]
            # A later op may write to it.
            self.results[_name_of(node) + f" in layer {path}" * bool(path)] = result.clone()
        return result


def _name_of(node: Any) -> str:
    """A `getitem` only takes one result of an op that has several."""
    is_a_part = node.target is operator.getitem
    return f"{node.args[0].name} (its result {node.args[1]})" if is_a_part else str(node.name)
