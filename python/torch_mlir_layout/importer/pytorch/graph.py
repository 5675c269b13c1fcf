"""Turns an exported program's graph into one that the stock importer can read."""

import operator
from collections.abc import Container, Mapping
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch_mlir.extras.fx_importer import PY_BUILTIN_TO_TORCH_OP

from .tensors import is_passed

_VIEWS_THAT_STAY = (torch.ops.aten.permute.default, torch.ops.aten.view.default)


def is_decomposed(program: ExportedProgram, table: Container[Any]) -> bool:
    """Whether `run_decompositions` would change nothing. Its set-up takes longer than a small compilation."""

    def stays(node: torch.fx.Node) -> bool:
        if node.op in ("placeholder", "output"):
            return True
        if not node.users or node.op != "call_function":
            return False
        op = node.target
        return op is operator.getitem or (
            isinstance(op, torch._ops.OpOverload)
            and op.namespace == "aten"
            and op not in table
            and not op._can_decompose()
            and not op._schema.is_mutable
            and (op in _VIEWS_THAT_STAY or not op.is_view)
            and torch.Tag.core in op.tags
        )

    # A tensor subclass, such as a quantized weight, is taken apart by the same step.
    tensors = (*program.state_dict.values(), *program.constants.values())
    is_plain = all(type(tensor) in (torch.Tensor, torch.nn.Parameter) for tensor in tensors)
    return is_plain and all(map(stays, program.graph.nodes))


def copy_graph_module(original: torch.fx.GraphModule) -> torch.fx.GraphModule:
    """Copy the graph, which the importer edits, and those of its control flow. Tensors are shared."""
    graph = torch.fx.Graph()
    copies: dict[torch.fx.Node, torch.fx.Node] = {}
    graph.output(graph.graph_copy(original.graph, copies))
    # The program's signature names its nodes, and a copy is renamed if it shadows a builtin, such as `input`.
    for node, copy in copies.items():
        copy.name = node.name
    # The two are the same function, and the torch dialect has an op only for the second.
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.native_channel_shuffle.default):
        node.target = torch.ops.aten.channel_shuffle.default
    graph_module = torch.fx.GraphModule(original, graph)
    for name, child in original.named_children():
        if isinstance(child, torch.fx.GraphModule):
            setattr(graph_module, name, copy_graph_module(child))
    return graph_module


def freeze_weights(graph_module: torch.fx.GraphModule, program: ExportedProgram, but: Container[Any]) -> None:
    """Replace the inputs that stand for parameters, buffers and constants with attribute reads.

    The stock importer puts bare tensors there instead, which it then cannot read inside a list, and
    it does not look among the constants, where non-persistent buffers are.
    """
    graph = graph_module.graph
    tensors: Mapping[Any, Any] = {**program.constants, **program.state_dict}
    inputs = graph.find_nodes(op="placeholder")
    attributes = {}
    for node, spec in zip(inputs, program.graph_signature.input_specs, strict=True):
        if (
            spec.kind in (InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR)
            and spec.target not in but
        ):
            attributes[node] = f"frozen_{node.name}"
            setattr(graph_module, attributes[node], tensors[spec.target])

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


def drop_valueless_io(graph: torch.fx.Graph) -> None:
    """Remove arguments and results such as None and strings, for which no backend has a type."""
    for node in graph.find_nodes(op="placeholder"):
        if not node.users and not is_passed(node.meta.get("val")):
            graph.erase_node(node)
    (output,) = graph.find_nodes(op="output")
    output.args = (
        tuple(item for item in output.args[0] if isinstance(item, torch.fx.Node) or is_passed(item)),
    )


def check_functions_are_known(graph: torch.fx.Graph) -> None:
    """The stock importer would name a function of sizes that it lacks by its address."""
    for call in graph.nodes:
        is_an_op = isinstance(call.target, torch._ops.OperatorBase | torch._ops.OpOverloadPacket)
        name = getattr(call.target, "__name__", "")
        if call.op == "call_function" and not is_an_op and name not in ("getitem", *PY_BUILTIN_TO_TORCH_OP):
            caller = call.meta.get("torch_fn", ("", ""))[1].rpartition(".")[2]
            needed = f", which {caller} needs," if caller and caller != name else ""
            raise ValueError(f"{name} of a dynamic size or number{needed} has no op in torch-mlir")
