"""Adds the trace of a function to an FX graph."""

from typing import Any
from unittest.mock import patch

from torch import Tensor
from torch._subclasses import FakeTensor
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree


def inline(module: GraphModule, function: Any, args: Any, kwargs: Any, table: dict[Any, Any]) -> Any:
    """Add the trace of `function` to the graph. Nodes stand for the tensors that it takes and gives."""
    leaves, structure = pytree.tree_flatten((tuple(args), dict(kwargs)))
    nodes = [leaf for leaf in leaves if isinstance(leaf, Node)]
    shapes: list[pytree.TreeSpec] = []

    def flat(*values: Any) -> list[Any]:
        remaining = iter(values)
        args, kwargs = structure.unflatten(
            [next(remaining) if isinstance(leaf, Node) else leaf for leaf in leaves]
        )
        results, shape = pytree.tree_flatten(function(*args, **kwargs))
        shapes.append(shape)
        return results

    # A value that stands for two operands would be traced as one.
    values = pytree.tree_map_only(Tensor, Tensor.detach, [node.meta["val"] for node in nodes])
    every = [*values, *(node.meta.get("val") for node in module.graph.nodes)]
    fake_mode = next(value.fake_mode for value in every if isinstance(value, FakeTensor))
    with patch.object(fake_mode, "allow_non_fake_inputs", True), fake_mode:
        traced = make_fx(flat, table)(*values)
    traced.graph.eliminate_dead_code()
    copies = dict(zip(traced.graph.find_nodes(op="placeholder"), nodes, strict=True))
    results = module.graph.graph_copy(traced.graph, copies)
    for read in traced.graph.find_nodes(op="get_attr"):
        copies[read].target = f"inlined_{copies[read].name}"
        setattr(module, str(copies[read].target), getattr(traced, read.target))
    return shapes[0].unflatten(results)  # type: ignore[arg-type]
