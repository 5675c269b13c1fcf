"""Counts the data movement in torch, TOSA and StableHLO modules.

It shares no code with the plugin's own counter, so that each checks the other.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from torch_mlir import ir

DYNAMIC_SIZE = 7
"""Stands in for a dynamic size; comparisons need only that it is the same on both sides, and not 1."""

_SHAPE = re.compile(r"tensor<\[([^\]]*)\],\s*!?([\w.<>]+)>|tensor<((?:[\d?]+x)*)(\w+)")
_SWAPS = {"transpose.int", "transpose_copy.int", "swapaxes", "swapdims"}
_REVERSALS = {"t", "t_copy", "numpy_T"}
_SHUFFLES = {"channel_shuffle", "native_channel_shuffle", "pixel_shuffle", "pixel_unshuffle"}
_GATHERS = {"index_select", "gather", "index.Tensor", "index.Tensor_hacked_twin", "embedding"}
_LOWERED_GATHERS = {"tosa.gather", "stablehlo.gather"}
_BROADCASTS = {"broadcast_to", "expand", "repeat_interleave.self_int", "repeat"}


@dataclass
class Movement:
    permutes: int = 0
    """Permutes and shuffles of activations, except those that move only unit dims."""
    unit_permutes: int = 0
    """Permutes of activations that move only unit dims."""
    elements: int = 0
    bytes: int = 0
    constant_permutes: int = 0
    """Permutes of constants that are left to run."""
    weight_permutes: int = 0
    """Those among them that feed nothing but matmuls, which read a transposed weight at no cost."""
    gathers: int = 0
    """Gathers and strided slices of activations: the other ways to write a shuffle."""
    broadcast_elements: int = 0
    """Elements that broadcasts and repeats add to activations."""

    @property
    def all_permutes(self) -> int:
        return self.permutes + self.unit_permutes


def measure(module: ir.Module | ir.Operation) -> Movement:
    movement = Movement()
    activations: set[ir.Value] = set()
    for op in _walk(module.operation):
        activations.update(a for region in op.regions for block in region.blocks for a in block.arguments)
        # A number that is read out of a tensor is left to the run, even if the tensor is a constant.
        is_left_to_the_run = op.name.startswith(("torch.aten.rand", "torch.aten.item"))
        on_activations = (
            is_left_to_the_run
            or len(op.regions) > 0
            or any(operand in activations for operand in op.operands)
        )
        if on_activations:
            activations.update(op.results)
        name = op.name.removeprefix("torch.aten.")
        if name == "torch.operator":
            name = ir.StringAttr(op.attributes["name"]).value.removeprefix("torch.aten.")
        if _reorders(name, op):
            if op.operands[0] in activations:
                shape, dtype = shape_and_dtype(op.operands[0])
                movement.permutes += 1
                movement.elements += math.prod(shape)
                movement.bytes += math.prod(shape) * _element_bytes(dtype)
            else:
                movement.constant_permutes += 1
                movement.weight_permutes += _feeds_only_matmuls(op.results[0])
        elif on_activations and len(op.operands) and op.operands[0] in activations:
            movement.gathers += name in _GATHERS or (name == "slice.Tensor" and _integer(op.operands[4]) != 1)
            movement.gathers += name in _LOWERED_GATHERS
            movement.unit_permutes += _permutation(name, op) is not None
            if name in _BROADCASTS:
                after, before = (shape_and_dtype(value)[0] for value in (op.results[0], op.operands[0]))
                movement.broadcast_elements += math.prod(after) - math.prod(before)
    return movement


def highest_rank(module: ir.Module) -> int:
    values = (value for op in _walk(module.operation) for value in (*op.operands, *op.results))
    return max(len(shape_and_dtype(value)[0]) for value in values if _SHAPE.search(str(value.type)))


def shape_and_dtype(value: ir.Value) -> tuple[list[int], str]:
    match = _SHAPE.search(str(value.type))
    if not match:
        raise ValueError(f"{value.type} is not a ranked tensor")
    sizes = re.findall(r"\d+|\?", match[1] or match[3] or "")
    return [DYNAMIC_SIZE if size == "?" else int(size) for size in sizes], match[2] or match[4]


def _walk(op: ir.Operation) -> Iterator[ir.Operation]:
    yield op
    for region in op.regions:
        for block in region.blocks:
            for child in block.operations:
                yield from _walk(child.operation)


def _reorders(name: str, op: ir.Operation) -> bool:
    """Whether the op changes the order in which elements lie in memory."""
    if name in _SHUFFLES:
        identities = (1, shape_and_dtype(op.operands[0])[0][1]) if "channel" in name else (1,)
        return _integer(op.operands[1]) not in identities
    order = _permutation(name, op)
    if order is None:
        return False
    shape, _ = shape_and_dtype(op.operands[0])
    moved = [dim % len(shape) for dim in order if shape[dim] != 1]
    return moved != sorted(moved) and 0 not in shape


def _permutation(name: str, op: ir.Operation) -> list[int] | None:
    if name in ("permute", "permute_copy"):
        return [_integer(dim) for dim in op.operands[1].owner.operands]
    if name in ("tosa.transpose", "stablehlo.transpose"):
        return list(op.attributes["perms" if name == "tosa.transpose" else "permutation"])
    if name not in _SWAPS | _REVERSALS | {"movedim.int"}:
        return None
    order = list(range(len(shape_and_dtype(op.operands[0])[0])))
    if name in _REVERSALS or not order:
        return order[::-1]
    first, second = (_integer(op.operands[index]) % len(order) for index in (1, 2))
    if name in _SWAPS:
        order[first], order[second] = order[second], order[first]
    else:
        order.insert(second, order.pop(first))
    return order


def _integer(value: ir.Value) -> int | None:
    if isinstance(value.owner, ir.Block) or value.owner.name != "torch.constant.int":
        return None
    return ir.IntegerAttr(value.owner.attributes["value"]).value


def _element_bytes(dtype: str) -> int:
    bits = int(re.search(r"\d+", dtype)[0]) * (2 if dtype.startswith("complex") else 1)
    return max(1, bits // 8)


def _feeds_only_matmuls(value: ir.Value) -> bool:
    def accepts(op: ir.Operation) -> bool:
        name = op.name.removeprefix("torch.aten.")
        if name in ("view", "reshape", "unsqueeze", "expand", "broadcast_to"):
            return _feeds_only_matmuls(op.results[0])
        return name in ("mm", "bmm", "matmul", "addmm", "linear")

    return all(accepts(use.owner.operation) for use in value.uses)
