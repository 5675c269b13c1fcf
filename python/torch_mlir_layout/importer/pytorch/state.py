"""Finds what a model keeps from one call to the next. A buffer becomes state, and all else is refused."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils._pytree import tree_map_only

from .tensors import to_arrays

_WRITES_STATE = (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION)
_OF_EVERY_MODULE = vars(torch.nn.Module()).keys()
_CONTAINERS = (list, dict, set)

Attributes = dict[torch.nn.Module, dict[str, Any]]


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


@contextmanager
def watching_attributes(model: torch.nn.Module) -> Iterator[list[str]]:
    """Collect the names of the plain attributes that `forward` assigns. Export keeps no trace of them."""
    assigned: list[str] = []
    before: Attributes = {}

    def compare(*_: Any) -> None:
        after = _attributes(model)
        assigned.extend(
            f"{path}.{name}".lstrip(".")
            for path, layer in model.named_modules()
            for name, value in after[layer].items()
            if not _is_same(value, before.get(layer, {}).get(name))
        )

    with (
        model.register_forward_pre_hook(lambda *_: before.update(_attributes(model))),
        model.register_forward_hook(compare),
    ):
        yield assigned


def check_attributes_hold_no_state(model: torch.nn.Module, inputs: Any, assigned: list[str]) -> None:
    """Many models assign an attribute that no later call reads, so two calls have to tell."""

    def call() -> list[np.ndarray]:
        arguments, keywords = tree_map_only(torch.Tensor, torch.clone, inputs)
        tensors = {name: buffer.clone() for name, buffer in model.named_buffers()}
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            return to_arrays(torch.func.functional_call(model, tensors, arguments, keywords))

    generator = torch.Generator().manual_seed(0)
    # Zeros, which many examples are, would hide a running sum.
    inputs = tree_map_only(
        torch.Tensor,
        lambda x: torch.rand(x.shape, generator=generator).to(x) if x.is_floating_point() else x,
        inputs,
    )
    with attributes_restored(model):
        first, second = call(), call()
    if [(a.shape, a.tobytes()) for a in first] != [(a.shape, a.tobytes()) for a in second]:
        raise ValueError(
            f"the model keeps {', '.join(assigned)} from one call to the next, and only a buffer can be "
            "state; use register_buffer"
        )


@contextmanager
def attributes_restored(model: torch.nn.Module) -> Iterator[None]:
    """Within the block, `forward` may assign plain attributes."""
    saved = {layer: dict(vars(layer)) for layer in model.modules()}
    for layer, attributes in _attributes(model).items():
        vars(layer).update(attributes)
    try:
        yield
    finally:
        for layer, attributes in saved.items():
            vars(layer).clear()
            vars(layer).update(attributes)


def _attributes(model: torch.nn.Module) -> Attributes:
    return {
        layer: {
            name: copy.copy(value) if isinstance(value, _CONTAINERS) else value
            for name, value in vars(layer).items()
            if name not in _OF_EVERY_MODULE
        }
        for layer in model.modules()
    }


def _is_same(new: Any, old: Any) -> bool:
    if isinstance(new, _CONTAINERS) and type(new) is type(old):
        items = [value.values() if isinstance(value, dict) else value for value in (new, old)]
        return len(new) == len(old) and all(map(_is_same, *items))
    return new is old or (isinstance(new, int | float | str) and type(new) is type(old) and new == old)
