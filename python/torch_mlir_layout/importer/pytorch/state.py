"""Makes state of the buffers and parameters that a model writes."""

from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind

_WRITES_STATE = (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION)


def written_tensors(program: ExportedProgram) -> dict[str, torch.Tensor]:
    """The buffers and parameters that a functional program writes, by name, in the order of its inputs."""
    signature = program.graph_signature
    written = {spec.target for spec in signature.output_specs if spec.kind in _WRITES_STATE}
    tensors: dict[Any, Any] = {**program.constants, **program.state_dict}
    return {
        str(spec.target): tensors[spec.target] for spec in signature.input_specs if spec.target in written
    }


def may_write_state(program: ExportedProgram) -> bool:
    """Whether it has both tensors of its own and ops that write in place."""
    return any(spec.kind != InputKind.USER_INPUT for spec in program.graph_signature.input_specs) and any(
        isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable
        for node in program.graph.nodes
    )


def move_state_last(graph: torch.fx.Graph, program: ExportedProgram) -> None:
    """Export puts a written buffer before the arguments, and its new value before the results."""
    signature, names = program.graph_signature, list(written_tensors(program))
    inputs = {node.name: node for node in graph.find_nodes(op="placeholder")}
    by_target = {spec.target: spec.arg.name for spec in signature.input_specs}
    for name in names:
        next(node for node in graph.nodes if node.op != "placeholder").prepend(inputs[by_target[name]])
    (output,) = graph.find_nodes(op="output")
    results = list(zip(signature.output_specs, output.args[0], strict=True))
    updates = {spec.target: result for spec, result in results if spec.kind in _WRITES_STATE}
    own = [result for spec, result in results if spec.kind not in _WRITES_STATE]
    with graph.inserting_before(output):
        output.args = ((*own, *(_stored(updates[name], inputs[by_target[name]]) for name in names)),)


def _stored(update: torch.fx.Node, buffer: torch.fx.Node) -> torch.fx.Node:
    """Export leaves the cast and the broadcast of a `copy_` to its caller."""
    new, old = update.meta["val"], buffer.meta["val"]
    if (new.shape, new.dtype) != (old.shape, old.dtype):
        update = update.graph.call_function(torch.ops.aten.copy.default, (buffer, update))
        update.meta["val"] = old
    return update


def check_no_data_assigned(program: ExportedProgram) -> None:
    if any("_has_compatible_shallow_copy_type" in str(node.target) for node in program.graph.nodes):
        raise ValueError(
            "the model assigns to a tensor's .data, which torch.export misses; use copy_ instead"
        )
