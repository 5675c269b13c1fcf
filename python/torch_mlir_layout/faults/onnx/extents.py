"""ONNX's Expand, Pad, Slice and Squeeze, whose extents may be known only at run time."""

from typing import Any

from ...mlir.torch_ops import Op, Tensor
from ..fault import CannotRepair
from .editing import END, Editor, Int, edited

# ONNX Runtime takes both for "as far as it goes", backwards too.
_OPEN_ENDS = (2**31 - 1, END)
LONGEST_STEP = 2**48
"""No dim is as long, and torch-mlir can add it to a size without an overflow."""


@edited
def expand(edit: Editor, op: Op) -> list[Tensor]:
    """Each dim takes the wanted size, unless that is 1."""
    x, wanted = op[0], edit.entries(op[1])
    sizes: list[Int | int] = list(wanted[: max(len(wanted) - x.rank, 0)])
    for dim in range(-x.rank, 0):
        if -dim > len(wanted) or (op[1].is_constant and op[1].constant[dim] == 1):
            sizes.append(-1)
        else:
            sizes.append(wanted[dim] + wanted[dim].compared("eq", 1) * (edit.size(x, x.rank + dim) - 1))
    return [edit.tensor("aten.broadcast_to", op.result.shape, x.dtype, x, sizes)]


@edited
def pad(edit: Editor, op: Op, *, mode: str = "constant") -> list[Tensor]:
    """It pads by the widths that are positive, and then crops by the others."""
    x, widths = op[0], edit.entries(op[1])
    dims = _dims(op[3], x.rank, x.rank)
    ends = dict(zip(dims, zip(widths[: len(dims)], widths[len(dims) :], strict=True), strict=True))
    added: list[Int | int] = []
    for dim in range(x.rank):
        added[:0] = [end.at_least(0) for end in ends[dim]] if dim in ends else [0, 0]
    fill: Any = 0.0 if x.is_float else 0
    if op[2] is not None and 0 not in op[2].shape:
        fill = edit.op("aten.item", "!torch.float" if x.is_float else "!torch.int", op[2])
    shape = [None if dim in ends else size for dim, size in enumerate(x.shape)]
    x = edit.tensor("aten.constant_pad_nd", shape, x.dtype, x, added, fill)
    for dim, (before, after) in ends.items():
        x = edit.slice(x, dim, (before * -1).at_least(0), after.at_most(0) + after.compared("ge", 0) * END)
    return [x]


@edited
def strided_slice(edit: Editor, op: Op) -> list[Tensor]:
    x, starts, ends = op[0], edit.entries(op[1]), edit.entries(op[2])
    if op[4] is not None and not op[4].is_constant:
        raise CannotRepair("only a run can tell its steps")
    steps = [1] * len(starts) if op[4] is None else op[4].constant.tolist()
    for dim, start, end, step in zip(_dims(op[3], x.rank, len(starts)), starts, ends, steps, strict=True):
        if step < 0:
            # Position p of the tensor is -1 - p of its mirror image.
            size = edit.size(x, dim)
            is_open = end.compared("eq", _OPEN_ENDS[0]) + end.compared("eq", _OPEN_ENDS[1])
            end = end.at_least(size * -1 - 1).at_most(size) - is_open * (size * 2 + 1)
            start = start.at_least(size * -1).at_most(size)
            x, start, end, step = edit.flip(x, dim), start * -1 - 1, end * -1 - 1, -step
        x = edit.slice(x, dim, start, end, min(step, LONGEST_STEP))
    return [x]


@edited
def squeeze(edit: Editor, op: Op) -> list[Tensor]:
    """Without axes it drops each dim of size 1, and a module cannot leave its rank to the run."""
    x = op[0]
    for dim, size in reversed(list(enumerate(x.shape))):
        if size is None:
            edit.require("ne", edit.size(x, dim), 1, "a Squeeze without axes meets a dynamic size of 1")
        elif size == 1:
            x = edit.tensor("aten.squeeze.dim", x.shape[:dim] + x.shape[dim + 1 :], x.dtype, x, dim)
    return [x]


def _dims(axes: Tensor | None, rank: int, count: int) -> list[int]:
    if axes is None:
        return list(range(count))
    if axes.constant is None:
        raise CannotRepair("only a run can tell its axes")
    return [axis % rank for axis in axes.constant.tolist()]
