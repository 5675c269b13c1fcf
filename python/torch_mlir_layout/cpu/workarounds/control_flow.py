"""Rewrites the loops and branches on tensors that IREE would get wrong."""

from iree.compiler import ir

from ...mlir.builder import Builder
from ...mlir.modules import terminator

_JOINS = ("scf.while", "scf.for", "scf.if")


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


def widen_scalars(join: ir.Operation) -> None:
    """At a jump, IREE's VM can move a scalar of 32 bits into half of one of 64 that it has yet to move.

    It orders the moves of one width correctly, and the sizes that it adds have 64 bits.
    """
    if join.name not in _JOINS or not _is_on_the_host(join):
        return
    blocks = [block for region in join.regions for block in region.blocks]
    # Bounds, conditions and the counter are not carried.
    skipped = {"scf.for": 3, "scf.if": 1, "scf.condition": 1}
    for op in (join, *map(terminator, blocks)):
        for index in range(skipped.get(op.name, 0), len(op.operands)):
            if _is_narrow(value := op.operands[index]):
                build = Builder.before(op)
                if isinstance(value.type, ir.FloatType):
                    value = build("arith.bitcast", f"i{value.type.width}", value)
                op.operands[index] = build("arith.extui", "i64", value)
    for block in blocks:
        for argument in filter(_is_narrow, list(block.arguments)[join.name == "scf.for" :]):
            _receive_wide(Builder.before(block.operations[0]), argument)
    for result in filter(_is_narrow, join.results):
        _receive_wide(Builder.after(join), result)


def _is_on_the_host(op: ir.Operation) -> bool:
    return op.parent.name.endswith(".func") or (op.parent.name in _JOINS and _is_on_the_host(op.parent))


def _is_narrow(value: ir.Value) -> bool:
    return isinstance(value.type, ir.IntegerType | ir.FloatType) and value.type.width < 64


def _receive_wide(build: Builder, value: ir.Value) -> None:
    kind = value.type
    value.set_type(build.type("i64"))
    narrow = build("arith.trunci", f"i{kind.width}", value)
    if isinstance(kind, ir.FloatType):
        narrow = build("arith.bitcast", kind, narrow)
    value.replace_all_uses_except(narrow, build.created[0])


def hide_offsets(operations: list[ir.Operation]) -> None:
    """Tensors share buffers, and IREE knows no range for an offset that a product of dynamic sizes gives.

    Where two paths meet, it then takes the constant offset of one for both. A barrier has an offset of zero.
    """
    joins = [op for op in operations if op.name in _JOINS]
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
