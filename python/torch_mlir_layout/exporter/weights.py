"""Makes the literals of a module the named parameters and buffers of an `nn.Module`."""

import itertools
import re
from collections.abc import Mapping
from contextlib import suppress

import torch
from torch import nn
from torch_mlir import ir

from .. import operators
from ..mlir.locations import place_of
from ..mlir.modules import find_ops, name_of
from .interpreter import InterpreterError
from .tracer import MOVES, Tracer

_CONSTANTS = ("constant.", "prim.ListConstruct", "aten.item", "aten.Int.Tensor", "aten.Float.Tensor")


def attach(root: nn.Module, path: str, tensor: torch.Tensor) -> str:
    """Returns the path that it got, which is another if that one is taken."""
    owner, steps = root, []
    *layers, leaf = path.split(".")
    for layer in layers:
        step = next(name for name in _variants(layer) if name in owner._modules or not hasattr(owner, name))
        if not hasattr(owner, step):
            owner.add_module(step, nn.Module())
        owner = getattr(owner, step)
        steps.append(step)
    leaf = next(name for name in _variants(leaf) if not hasattr(owner, name))
    if isinstance(tensor, nn.Parameter):
        owner.register_parameter(leaf, tensor)
    else:
        owner.register_buffer(leaf, tensor)
    return ".".join([*steps, leaf])


def _variants(name: str) -> "itertools.chain[str]":
    return itertools.chain([name], (f"{name}_{count}" for count in itertools.count(1)))


def as_path(layer: str) -> str:
    """ONNX nodes have names such as /encoder/layer.0/MatMul."""
    return ".".join(re.sub(r"\W", "_", part) for part in re.findall(r"[^./]+", layer))


def attach_weights(
    root: nn.Module, module: ir.Module, originals: Mapping[str, torch.Tensor]
) -> tuple[dict[ir.Value, str | None], dict[ir.Value, object]]:
    """The path of each literal and of each move of one, or None if no op needs it; and the numbers in them.

    The location of a literal names the tensor among `originals` that it was made from.
    """
    folder = Tracer(module, {})
    sources: dict[ir.Value, str] = {}
    numbers: dict[ir.Value, object] = {}
    for op in find_ops(module.operation, "torch."):
        name = name_of(op)
        is_move = name in MOVES and op.operands[0] in sources
        if (is_move or name.startswith(("vtensor.literal", *_CONSTANTS))) and all(
            operand in folder.values for operand in op.operands
        ):
            try:
                folder.run(op)
            except (IndexError, RuntimeError, ValueError) as error:
                raise InterpreterError(f"{name}{place_of(str(op.location)).clause}: {error}") from error
            if name.startswith(_CONSTANTS):
                if name.startswith("aten."):
                    numbers[op.result] = folder.values[op.result]
            else:
                sources[op.result] = sources[op.operands[0]] if is_move else place_of(str(op.location)).layer

    paths: dict[ir.Value, str | None] = dict.fromkeys(sources)
    attached: dict[str, list[tuple[torch.Tensor, str]]] = {}
    for value, source in sources.items():
        uses = [use for use in value.uses if not any(r in sources or r in numbers for r in use.owner.results)]
        if not uses:
            continue
        tensor = folder.values[value].contiguous()
        name = source if source in originals else _name_by_use(uses[-1])
        twins = attached.setdefault(name, [])
        paths[value] = next((path for twin, path in twins if _is_same(twin, tensor)), None)
        if paths[value] is None:
            original = originals.get(source)
            is_statistic = any(_role_of(use).startswith("running_") for use in uses)
            is_learned = tensor.is_floating_point() and tensor.dim() > 0 and not is_statistic
            if isinstance(original, nn.Parameter) or (not originals and is_learned):
                tensor = nn.Parameter(tensor, is_learned and getattr(original, "requires_grad", True))
            paths[value] = path = attach(root, name, tensor)
            twins.append((tensor, path))
    return paths, numbers


def _is_same(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Bit for bit, since a NaN equals nothing."""
    return (first.shape, first.dtype) == (second.shape, second.dtype) and torch.equal(
        *(tensor.detach().reshape(-1).view(torch.uint8) for tensor in (first, second))
    )


def _role_of(use: ir.OpOperand) -> str:
    role = "constant"
    with suppress(AttributeError, IndexError, ValueError):
        role = operators.parameters(name_of(use.owner.operation))[use.operand_number].name
    return "constant" if role in ("self", "input", "other") else role


def _name_by_use(use: ir.OpOperand) -> str:
    return as_path(f"{place_of(str(use.owner.location)).layer}.{_role_of(use)}")
