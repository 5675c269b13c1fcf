"""Imports a PyTorch model as raw torch-dialect IR, leaving the model as it was."""

import copy
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch_mlir import ir
from torch_mlir.extras.fx_importer import FxImporter, FxImporterHooks

from ..failures import CompileError, first_line
from .decompositions import Decompositions, default_decompositions
from .hooks import new_importer

__all__ = ["import_model"]

Model = torch.nn.Module | ExportedProgram
ExampleArgs = torch.Tensor | Sequence[Any]


def import_model(
    model: Model,
    example_args: ExampleArgs = (),
    *,
    output_type: str = "torch",
    dynamic_shapes: Any = None,
    strict: bool = False,
    decomposition_table: Decompositions | None = None,
    func_name: str = "main",
    import_symbolic_shape_expressions: bool = False,
    experimental_support_mutation: bool = False,
    enable_graph_printing: bool = False,
    hooks: FxImporterHooks | None = None,
    fx_importer: FxImporter | None = None,
    **model_kwargs: Any,
) -> ir.Module:
    """Export `model` and return its raw IR, with channel shuffles still whole.

    `output_type` names the lowering that will follow, which decides the default decompositions.
    The other keywords are those of `torch_mlir.fx.export_and_import`; as there, unknown ones go to
    the model's `forward`.

    Raises:
        CompileError: A stage failed. PyTorch's own error is its `__cause__`.
    """
    if isinstance(model, ExportedProgram):
        program = model
    elif isinstance(model, torch.nn.Module):
        with _stage("torch.export"):
            program = torch.export.export(
                model, as_arguments(example_args), model_kwargs, dynamic_shapes=dynamic_shapes, strict=strict
            )
    else:
        raise TypeError(f"the model must be an nn.Module or an ExportedProgram, not {type(model).__name__}")

    if decomposition_table is None:
        decomposition_table = default_decompositions(output_type)
    if decomposition_table:
        with _stage("running PyTorch's decompositions"):
            program = program.run_decompositions(decomposition_table)
    if enable_graph_printing:
        program.graph_module.print_readable()

    importer = fx_importer or new_importer(hooks)
    options = {"func_name": func_name, "import_symbolic_shape_expressions": import_symbolic_shape_expressions}
    with _stage("import"):
        # The importer edits the graph that it reads.
        graph_module = _copy_graph_module(program.graph_module)
        if experimental_support_mutation:
            program = copy.copy(program)
            program._graph_module = graph_module
            importer.import_program(program, **options)
        else:
            _freeze_state(graph_module, program)
            if import_symbolic_shape_expressions:
                importer._cc.set_symbolic_guards(program)
            importer.import_graph_module(graph_module, **options)
    return importer.module


def as_arguments(example_args: ExampleArgs) -> tuple[Any, ...]:
    if isinstance(example_args, torch.Tensor):
        return (example_args,)
    if not isinstance(example_args, Sequence):
        raise TypeError(f"example_args must be a tensor or a sequence, not {type(example_args).__name__}")
    return tuple(example_args)


def _copy_graph_module(original: torch.fx.GraphModule) -> torch.fx.GraphModule:
    graph = torch.fx.Graph()
    graph.output(graph.graph_copy(original.graph, {}))
    # The two are the same function, and the torch dialect has an op only for the second.
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.native_channel_shuffle.default):
        node.target = torch.ops.aten.channel_shuffle.default
    graph_module = torch.fx.GraphModule(original, graph)
    for name, child in original.named_children():
        if isinstance(child, torch.fx.GraphModule):
            setattr(graph_module, name, _copy_graph_module(child))
    return graph_module


def _freeze_state(graph_module: torch.fx.GraphModule, program: ExportedProgram) -> None:
    """Replace the inputs that stand for parameters, buffers and constants with attribute reads.

    The stock importer puts bare tensors there instead, which it then cannot read inside a list, and
    it does not look among the constants, where non-persistent buffers are.
    """
    graph = graph_module.graph
    state: Mapping[Any, Any] = {**program.constants, **program.state_dict}
    attributes = {}
    for node, spec in zip(
        graph.find_nodes(op="placeholder"), program.graph_signature.input_specs, strict=True
    ):
        if spec.kind in (InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR):
            attributes[node] = f"frozen_{node.name}"
            setattr(graph_module, attributes[node], state[spec.target])

    def read(node: torch.fx.Node) -> torch.fx.Node:
        if node not in attributes:
            return node
        # The importer binds an attribute node at each use, and refuses to bind one twice.
        attribute = graph.create_node("get_attr", attributes[node])
        attribute.meta = {"val": node.meta["val"]}
        return attribute

    for user in list(graph.nodes):
        with graph.inserting_before(user):
            user.args = torch.fx.map_arg(user.args, read)
            user.kwargs = torch.fx.map_arg(user.kwargs, read)
    for node in attributes:
        graph.erase_node(node)


@contextmanager
def _stage(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise CompileError(name, _culprit(error) + first_line(error)) from error


def _culprit(error: Exception) -> str:
    """Name the op that was being handled. Only the failed call's frames know it."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        node = frame.f_locals.get("node")
        if isinstance(node, torch.fx.Node) and node.op == "call_function":
            return f"{node.target}: "
    return ""
