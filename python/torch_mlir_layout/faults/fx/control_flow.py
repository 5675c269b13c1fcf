"""Takes PyTorch's scans and checks of tensors to the loops and checks that the importer has."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from ..fault import LINALG, Stage, fault
from .inlining import inline

Step = Callable[..., Sequence[Tensor]]


def while_loop(goes_on: Callable[..., Tensor], step: Step, carried: Sequence[Tensor], *others: Any) -> Any:
    """Both functions take the carried tensors and then the `others`, and may read no tensor besides."""
    return torch.ops.higher_order.while_loop(
        goes_on, lambda *given: tuple(step(*given)), tuple(carried), others
    )


def scan(
    step: Step, firsts: Sequence[Tensor], sequences: Sequence[Tensor], entries: Any, *others: Any
) -> Any:
    """`step` takes what is carried, an entry of each sequence and the `others`. It gives what is carried, and
    then tensors like `entries`, which are stacked."""
    kept, ends = len(firsts), len(firsts) + len(entries)

    def body(index: Tensor, *given: Any) -> list[Tensor]:
        rows = [x.index_select(0, index)[0] for x in given[ends : ends + len(sequences)]]
        results = step(*given[:kept], *rows, *given[ends + len(sequences) :])
        stacks = (
            old.index_put((index,), new[None])
            for old, new in zip(given[kept:ends], results[kept:], strict=True)
        )
        return [index + 1, *(x.clone(memory_format=torch.contiguous_format) for x in results[:kept]), *stacks]

    stacks = [entry.new_zeros(sequences[0].shape[0], *entry.shape) for entry in entries]
    carried = [
        torch.zeros(1, dtype=torch.int64),
        *(x.clone(memory_format=torch.contiguous_format) for x in firsts),
        *stacks,
    ]
    return while_loop(
        lambda index, *given: index[0] < given[ends].shape[0], body, carried, *sequences, *others
    )[1:]


@fault(Stage.FX_GRAPH, "higher_order.scan")
def scan_as_a_loop(module: GraphModule, table: dict[Any, Any]) -> None:
    """torch-mlir's importer lacks it."""
    for node in module.graph.find_nodes(op="call_function", target=torch.ops.higher_order.scan):
        graph, *operands = node.args
        step = getattr(module, graph.target)

        def as_loop(firsts: Any, sequences: Any, others: Any, step: Any = step) -> Any:
            entries = step(*firsts, *(x[0] for x in sequences), *others)[len(firsts) :]
            return scan(step, firsts, sequences, entries, *others)

        with module.graph.inserting_before(node):
            results = inline(module, as_loop, operands, {}, table)
        for user in list(node.users):
            user.replace_all_uses_with(results[user.args[1]])
            module.graph.erase_node(user)
        module.graph.erase_node(node)
        module.graph.erase_node(graph)
        delattr(module, graph.target)


def require(module: GraphModule, flag: Node, message: str) -> None:
    """A call fails with the message unless the tensor `flag` is true."""
    holds = module.graph.call_function(torch.ops.aten.Bool.Tensor, (flag,))
    check = module.graph.call_function(torch.ops.aten._assert_scalar.default, (holds, message))
    holds.meta["val"], check.meta["val"] = True, None


# PyTorch would take the overload without a message for dead code.
torch.fx.node.has_side_effect(torch.ops.aten._assert_async.default)


@fault(Stage.FX_GRAPH, "aten._assert_async", output_types=[LINALG])
def tensor_assertion(module: GraphModule, table: dict[Any, Any]) -> None:
    """torch-mlir drops this check."""
    for node in list(module.graph.nodes):
        if getattr(node.target, "overloadpacket", None) is torch.ops.aten._assert_async:
            with module.graph.inserting_before(node):
                flag = inline(module, lambda x: (x != 0).all(), node.args[:1], {}, table)
                require(module, flag, (*node.args, "a torch._assert_async does not hold")[1])
            module.graph.erase_node(node)
