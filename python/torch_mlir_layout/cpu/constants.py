"""Computes with NumPy what depends on weights alone, so that a nest gets it ready and in its own order."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..mlir.constants import DTYPES
from .expressions import Apply, Constant, Load, Node, Reduce, rewrite, walk
from .indices import Axis, Division, Index, is_within, linearize, stride, substitute, terms


def _unsigned(x: np.ndarray) -> np.ndarray:
    return x.view(f"u{x.itemsize}")


# The result is then cast to the op's type.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("arith.extf", "arith.truncf", "arith.extsi", "arith.trunci"), np.asarray),
    **dict.fromkeys(("arith.sitofp", "arith.fptosi"), np.asarray),
    **dict.fromkeys(("arith.extui", "arith.uitofp"), _unsigned),
    **dict.fromkeys(("arith.addf", "arith.addi"), np.add),
    **dict.fromkeys(("arith.subf", "arith.subi"), np.subtract),
    **dict.fromkeys(("arith.mulf", "arith.muli"), np.multiply),
    **dict.fromkeys(("math.powf", "math.fpowi"), np.power),
    "arith.divf": np.divide,
    "arith.negf": np.negative,
    "arith.xori": np.bitwise_xor,
    "arith.maximumf": np.maximum,
    "arith.minimumf": np.minimum,
    "math.absf": np.abs,
    "math.exp": np.exp,
    "math.floor": np.floor,
    "math.roundeven": np.rint,
    "math.rsqrt": lambda x: 1 / np.sqrt(x),
    "math.sqrt": np.sqrt,
}


def is_constant(node: Node) -> bool:
    """Whether `to_array` can compute it."""
    return all(_is_known(one) for one in walk(node))


def _is_known(node: Node) -> bool:
    if node.type in ("i1", "index") or not all(map(_is_static, node.variables)):
        return False
    if isinstance(node, Load):
        return isinstance(node.source, np.ndarray)
    if isinstance(node, Reduce):
        return node.name == "arith.addf"
    return isinstance(node, Constant) or (isinstance(node, Apply) and node.name in _FUNCTIONS)


def _is_static(variable: object) -> bool:
    return isinstance(variable, Axis) and isinstance(variable.size, int)


def shape_of(axes: Sequence[Axis]) -> list[Any]:
    return [axis.size for axis in axes]


def to_array(node: Node, axes: Sequence[Axis]) -> np.ndarray:
    """Its values, with a dim for each of `axes`."""
    nodes = walk(node)
    inner = [axis for one in nodes if isinstance(one, Reduce) for axis in one.axes]
    dims, values = list(dict.fromkeys([*axes, *inner])), dict[Node, np.ndarray]()
    with np.errstate(all="ignore"):
        for one in nodes:
            operands = [values[operand] for operand in one.operands]
            values[one] = np.asarray(_compute(one, operands, dims)).astype(DTYPES[one.type], copy=False)
    whole = np.broadcast_to(values[node], shape_of(axes) + [1] * (len(dims) - len(axes)))
    return whole.reshape(shape_of(axes))


def _compute(node: Any, operands: list[np.ndarray], dims: list[Axis]) -> Any:
    if isinstance(node, Constant):
        return np.full([1] * len(dims), node.value)
    if isinstance(node, Reduce):
        shape = [
            axis.size if axis in node.axes else n for axis, n in zip(dims, operands[0].shape, strict=True)
        ]
        along = tuple(map(dims.index, node.axes))
        return np.broadcast_to(operands[0], shape).sum(along, np.float64, keepdims=True)
    if isinstance(node, Apply):
        return _FUNCTIONS[node.name](*operands)
    strides: list[Any] = [stride(node.index, axis) for axis in dims]
    if None in strides or not is_within(node.index, node.source.size):
        # What lies outside is in a pad, and is never used.
        return node.source.take(_positions(node.index, dims), mode="clip")
    shape = [axis.size if step else 1 for axis, step in zip(dims, strides, strict=True)]
    first: Any = substitute(node.index, dict.fromkeys(dims, 0))
    size = node.source.itemsize
    return np.ndarray(shape, node.source.dtype, node.source, first * size, [step * size for step in strides])


def _positions(index: Index, dims: list[Axis]) -> Any:
    if isinstance(index, Axis):
        return np.arange(*shape_of([index])).reshape([-1 if axis is index else 1 for axis in dims])
    if isinstance(index, Division):
        return np.divmod(_positions(index.dividend, dims), _positions(index.divisor, dims))[
            index.is_remainder
        ]
    return sum(factor * _positions(atoms[0], dims) if atoms else factor for atoms, factor in terms(index))


def from_array(values: np.ndarray, axes: Sequence[Axis], kind: str) -> Node:
    values = np.ascontiguousarray(values, DTYPES[kind]).reshape(-1)
    if len(values) == 1:
        return Constant(kind, float(values[0]) if "f" in kind else int(values[0]))
    return Load(kind, linearize(axes, shape_of(axes)), values)


def fold_constants(roots: Sequence[Node], lanes: Axis) -> list[Node]:
    """Replaces each constant part by one load, whose entries are adjacent along `lanes`."""
    nodes = walk(*roots)
    known: set[Node] = set()
    for node in nodes:
        if _is_known(node) and known.issuperset(node.operands):
            known.add(node)
    folded = {}
    for node in (*roots, *(operand for one in nodes if one not in known for operand in one.operands)):
        is_ready = isinstance(node, Load) and node.variables and stride(node.index, lanes) in (0, 1)
        if node in known and node not in folded and not is_ready:
            axes: list[Any] = sorted(node.variables, key=lambda axis: (axis is lanes, axis.serial))
            folded[node] = from_array(to_array(node, axes), axes, node.type)
    return rewrite(roots, given=folded)
