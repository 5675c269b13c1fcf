"""Keeps apart the arguments whose examples share memory. `torch.export` takes one tensor for one argument."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.export import ExportedProgram, ShapesCollection
from torch.utils._pytree import tree_leaves, tree_map_only

from ...failures import CompileError
from .caches import Inputs
from .interface import user_placeholders
from .tensors import memory_of


def set_apart(model: torch.nn.Module, inputs: Inputs, dynamic_shapes: Any) -> tuple[Inputs, Any]:
    """Copies the examples if one shares memory with another or with the model. Also gives their sizes."""
    own = {id(memory_of(tensor)) for tensor in (*model.parameters(), *model.buffers())}
    given = [id(memory_of(leaf)) for leaf in tree_leaves(inputs) if torch.is_tensor(leaf)]
    if len(set(given) - own) == len(given):
        return inputs, dynamic_shapes
    if isinstance(dynamic_shapes, ShapesCollection):  # It knows a tensor by its identity.
        dynamic_shapes = dynamic_shapes.dynamic_shapes(model, *inputs)
    return tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), inputs), dynamic_shapes


@contextmanager
def naming_shared_buffers(program: ExportedProgram) -> Iterator[None]:
    """PyTorch cannot follow a write to one of two buffers that overlap, and says only what it got instead."""
    try:
        yield
    except CompileError as error:
        sharing: dict[int, dict[int, str]] = {}
        for name, tensor in {**program.state_dict, **program.constants}.items():
            if torch.is_tensor(tensor):
                sharing.setdefault(id(memory_of(tensor)), {})[id(tensor)] = name
        groups = [" and ".join(names.values()) for names in sharing.values() if len(names) > 1]
        if not groups or "expected compiled_fn" not in error.cause:
            raise
        raise CompileError(
            error.stage,
            f"the model writes to memory that is shared by {', or by '.join(groups)}; "
            "keep one buffer, and take the view of it in forward",
        ) from error.__cause__


def check_traced_apart(program: ExportedProgram) -> None:
    """Of the arguments that had one tensor as their example, the program reads only one, in place of all."""
    if not program.example_inputs:
        return
    examples = program.call_spec.in_spec.flatten_up_to(program.example_inputs)
    sharing: dict[int, list[torch.fx.Node]] = {}
    for node, example in zip(user_placeholders(program), examples, strict=True):
        if torch.is_tensor(example):
            sharing.setdefault(id(example), []).append(node)
    for nodes in sharing.values():
        if len(nodes) > 1 and sum(bool(node.users) for node in nodes) == 1:
            raise ValueError(
                f"the program was exported with one tensor for {' and '.join(node.name for node in nodes)}, "
                "so it reads one in place of the other; export it with a tensor for each"
            )
