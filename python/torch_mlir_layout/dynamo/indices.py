"""Checks the indices that a graph takes as arguments. Compiled code does not."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

aten = torch.ops.aten
_RESHAPES = (aten.view.default, aten._unsafe_view.default, aten.expand.default, aten.unsqueeze.default)


def index_check(graph: torch.fx.Graph, arguments: Sequence[Any]) -> Callable[[Sequence[Any]], bool]:
    """A test of whether later arguments, of the same shapes as these, are all in range."""
    positions = {node: index for index, node in enumerate(graph.find_nodes(op="placeholder"))}
    limits = []
    for node in graph.nodes:
        operands: Any = node.args
        if node.target == aten.embedding.default:
            table, dim, index = operands[0], 0, operands[1]
        elif node.target in (aten.index_select.default, aten.gather.default):
            table, dim, index = operands[:3]
        else:
            continue
        while index.target in _RESHAPES:
            index = index.args[0]
        shape = (arguments[positions[table]] if table in positions else table.meta["val"]).shape
        if index in positions and shape and isinstance(shape[dim], int):
            limits.append((positions[index], shape[dim]))
    return lambda given: all(((given[at] >= 0) & (given[at] < size)).all() for at, size in limits)
