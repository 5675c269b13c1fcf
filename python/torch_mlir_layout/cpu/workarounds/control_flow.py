"""Rewrites the loops and branches on tensors that IREE would get wrong."""

from iree.compiler import ir

from ...mlir.builder import Builder
from ...mlir.modules import terminator


def carry_results_first(loop: ir.Operation) -> None:
    """IREE takes it that a while loop gives its first operands, in their order."""
    test, body = (region.blocks[0] for region in loop.regions)
    arguments, given = list(test.arguments), list(terminator(test).operands)[1:]
    order = sorted(range(len(arguments)), key=lambda index: arguments[index] not in given)
    if order == sorted(order):
        return
    for index in order:
        arguments[index].replace_all_uses_with(test.add_argument(arguments[index].type, loop.location))
    for _ in order:
        test.erase_argument(0)
    for op in (loop, terminator(body)):
        for position, value in enumerate([op.operands[index] for index in order]):
            op.operands[position] = value


def hide_offsets(operations: list[ir.Operation]) -> None:
    """Tensors share buffers, and IREE knows no range for an offset that a product of dynamic sizes gives.

    Where two paths meet, it then takes the constant offset of one for both. A barrier has an offset of zero.
    """
    joins = [op for op in operations if op.name in ("scf.while", "scf.for", "scf.if")]
    kinds = (result.type for op in operations for result in op.results)
    if not joins or all(kind.has_static_shape for kind in kinds if isinstance(kind, ir.RankedTensorType)):
        return
    for join in joins:
        ends = [terminator(block) for one in join.regions for block in one.blocks]
        for op in (join, *(end for end in ends if end.name == "scf.yield")):
            for index, value in enumerate(op.operands):
                if isinstance(value.type, ir.RankedTensorType):
                    op.operands[index] = hidden_from_iree(Builder.before(op), value)


def hidden_from_iree(build: Builder, tensor: ir.Value) -> ir.Value:
    free = [dim for dim, size in enumerate(tensor.type.shape) if size < 0]
    numbers = [build("arith.constant", "index", value=f"{dim} : index") for dim in free]
    sizes = [build("tensor.dim", "index", tensor, number) for number in numbers]
    hidden = build("util.optimization_barrier", tensor.type, tensor)
    return build("flow.tensor.tie_shape", tensor.type, hidden, *sizes) if sizes else hidden
