"""Splits a graph's results into what compiled code computes, and the views that PyTorch takes of that."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Node, map_arg
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._pytree import tree_leaves

from ..importer.pytorch.tensors import memory_of


class Views:
    """Each call takes them anew, since where a view lies may depend on the values of a tensor."""

    def __init__(self, graph: torch.fx.Graph) -> None:
        self._results: Any = graph.output_node().args[0]
        self._inputs = list(graph.find_nodes(op="placeholder"))
        needed = set(graph.output_node().all_input_nodes)
        self.computed: list[Node] = []
        """The nodes whose values compiled code returns."""
        self.sizes: list[Node] = []
        """The numbers that follow from the shapes of the arguments alone."""
        self._steps: list[Node] = []
        for node in reversed(graph.nodes):
            if node not in needed or node.op == "placeholder":
                continue
            if _is_view(node) or node.target is torch.ops.aten.sym_storage_offset.default:
                self._steps.insert(0, node)
                needed.update(node.all_input_nodes)
            else:
                (self.sizes if _is_size(node) else self.computed).insert(0, node)

    def results(self, arguments: Sequence[Any], known: dict[Node, Any]) -> list[Any]:
        """`known` has the value of each node among `computed` and `sizes`."""
        values = dict(zip(self._inputs, arguments, strict=True)) | known
        for node in self._steps:
            args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = node.target(*args, **kwargs)  # type: ignore[operator]
        return list(map_arg(self._results, values.__getitem__))


def _is_view(node: Node) -> bool:
    """Also true of a split, and of each of its parts."""
    if node.op != "call_function" or not node.all_input_nodes:
        return False
    source = node.all_input_nodes[0]
    if node.target is operator.getitem:
        return _is_view(source)
    base, views = source.meta.get("val"), tree_leaves(node.meta.get("val"))
    return isinstance(base, torch.Tensor) and {
        torch.is_tensor(view) and memory_of(view) is memory_of(base) for view in views
    } == {True}


def _is_size(node: Node) -> bool:
    value = node.meta.get("val")
    return isinstance(value, torch.SymInt) and not free_unbacked_symbols(value)
