"""A PyTorch model on its way through the passes and back."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.export import ExportedProgram
from torch_mlir import ir

from ...faults.fx import Decompositions
from ...fx_importer import new_importer
from ...options import PYTORCH
from .program import import_program
from .state import check_no_data_assigned
from .tracing import stage

aten = torch.ops.aten


@dataclass(frozen=True)
class Origin:
    program: ExportedProgram
    """As it was written."""
    functional: ExportedProgram
    """The same with no op that writes in place, and none decomposed for any other reason."""

    @classmethod
    def of(cls, program: ExportedProgram, decompositions: Decompositions | None) -> "Origin":
        if decompositions:
            with stage("running PyTorch's decompositions"):
                program = program.run_decompositions(dict(decompositions))
        with stage("making the program functional"):
            check_no_data_assigned(program)
            functional = program.run_decompositions({})
            _restore_batch_norms(functional.graph)
            _check_strides(functional.graph)
        return cls(program, functional)

    @property
    def tensors(self) -> dict[str, Any]:
        return {**self.functional.constants, **self.functional.state_dict}

    def imported(self) -> ir.Module:
        names = {id(tensor): name for name, tensor in reversed(self.tensors.items())}
        return import_program(
            self.functional, PYTORCH, decomposition_table={}, fx_importer=new_importer(None, names)
        )

    def layers(self) -> Iterator[tuple[str, torch.fx.Node]]:
        """Each op, with the path of its submodule."""
        for node in self.functional.graph.nodes:
            if node.op == "call_function" and (stack := node.meta.get("nn_module_stack")):
                yield [*stack.values()][-1][0], node


def _restore_batch_norms(graph: torch.fx.Graph) -> None:
    for node in graph.find_nodes(
        op="call_function", target=aten._native_batch_norm_legit_no_training.default
    ):
        if all(user.args[1] == 0 for user in node.users):
            with graph.inserting_before(node):
                norm = graph.call_function(
                    aten.batch_norm.default, (*node.args[:5], False, *node.args[5:], False)
                )
            norm.meta = {**node.meta, "val": node.meta["val"][0]}
            norm.meta.pop("tensor_meta", None)
            for user in list(node.users):
                user.replace_all_uses_with(norm)
                graph.erase_node(user)
            graph.erase_node(node)


def _check_strides(graph: torch.fx.Graph) -> None:
    for node in graph.find_nodes(op="call_function", target=aten.as_strided.default):
        source: Any = node.args[0]
        if not source.meta["val"].is_contiguous() or source.meta["val"].storage_offset():
            raise ValueError("it reads the memory of a view, which the torch dialect knows nothing of")
