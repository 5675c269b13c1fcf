"""Repairs of `prim.Loop` and `prim.If`. They need no trace."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...mlir.builder import Builder, replace_op
from ...mlir.modules import defining_op, terminator
from ...mlir.torch_ops import Op, Tensor, read_value, tensor_type

if TYPE_CHECKING:
    from torch_mlir import ir

ENDLESS = 2**63 - 1


def body_of(loop: Op) -> ir.Block:
    return loop.operation.regions[0].blocks[0]


def _end_of(loop: Op) -> ir.Operation:
    operations = body_of(loop).operations
    return operations[len(operations) - 1].operation


def only_counts(loop: Op) -> bool:
    return loop[1] is True and read_value(_end_of(loop).operands[0]) is True


def with_a_counter(op: Op) -> list[ir.Operation]:
    """Carry the number of the step, and make its limit a part of the condition."""
    build, (limit, starts, *carried) = Builder.before(op.operation), op.operation.operands

    def within_the_limit(build: Builder, condition: ir.Value, count: ir.Value) -> ir.Value:
        is_below = build("torch.aten.lt.int", "!torch.bool", count, limit)
        return build("torch.aten.__and__.bool", "!torch.bool", condition, is_below)

    zero = build.torch_constant(0)
    operands = [build.torch_constant(ENDLESS), within_the_limit(build, starts, zero), *carried, zero]
    body, end = body_of(op), _end_of(op)
    count = body.add_argument(zero.type, op.operation.location)
    body.arguments[0].replace_all_uses_with(count)
    inner = Builder.before(end)
    following = inner("torch.aten.add.int", zero.type, count, inner.torch_constant(1))
    goes_on, *results = end.operands
    inner.create(end.name, [], within_the_limit(inner, goes_on, following), *results, following)
    end.erase()
    loop = build.with_body(op.operation.name, [*op.operation.results.types, zero.type], operands, body)
    replace_op(op.operation, *list(loop.results)[:-1])
    return [loop]


def hides_its_start(loop: Op) -> bool:
    reading = defining_op(loop.operation.operands[1], "torch.aten.Bool.Tensor")
    return bool(reading and defining_op(reading.operands[0], "torch.aten.sum"))


def with_a_hidden_start(op: Op) -> list[ir.Operation]:
    """Pass the first condition through a sum, which nothing folds to a constant."""
    build, kind = Builder.before(op.operation), tensor_type([], "si64")
    number = build("torch.aten.Int.bool", "!torch.int", op.operation.operands[1])
    tensor = build("torch.prim.NumToTensor.Scalar", kind, number)
    total = build("torch.aten.sum", kind, tensor, build.torch_constant(None))
    op.operation.operands[1] = build("torch.aten.Bool.Tensor", "!torch.bool", total)
    return []


def _ends_of(branch: Op) -> list[ir.Operation]:
    blocks = (region.blocks[0] for region in branch.operation.regions)
    return [terminator(block) for block in blocks]


def only_chosen(branch: Op) -> list[int]:
    """The positions of the tensors that both sides take from outside."""

    def is_from_outside(value: ir.Value) -> bool:
        if cast := defining_op(value, "torch.tensor_static_info_cast"):
            return is_from_outside(cast.operands[0])
        source = defining_op(value)
        return not source or source.name == "torch.vtensor.literal" or source.parent != branch.operation

    return [
        index
        for index, result in enumerate(branch.results)
        if isinstance(result, Tensor)
        and all(is_from_outside(end.operands[index]) for end in _ends_of(branch))
    ]


def with_copies(op: Op) -> list[ir.Operation]:
    """Let the first side copy those by a `where` on the condition. A plain copy would be folded."""
    build, end = Builder.before(op.operation), _ends_of(op)[0]
    number = build("torch.aten.Int.bool", "!torch.int", op.operation.operands[0])
    tensor = build("torch.prim.NumToTensor.Scalar", tensor_type([], "si64"), number)
    holds = build("torch.aten.ne.Scalar", tensor_type([], "i1"), tensor, build.torch_constant(0))
    for index in only_chosen(op):
        chosen = end.operands[index]
        end.operands[index] = Builder.before(end)("torch.aten.where.self", chosen.type, holds, chosen, holds)
    return []
