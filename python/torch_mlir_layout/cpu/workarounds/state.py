"""Lets IREE write a part of a state, such as one position of a cache, without a copy of the rest."""

from iree.compiler import ir

from ...mlir.modules import defining_op, terminator
from ...mlir.state import state_names
from .writes import RESHAPES, is_sum, readers_of

_UPDATED_OPERAND = {
    "tm_tensor.scatter": 2,
    "tensor.insert_slice": 1,
    **dict.fromkeys(RESHAPES, 0),
}


def donate_old_state(op: ir.Operation) -> None:
    """IREE writes a part of it where it lies, and a caller that knows this need not copy it."""
    function = op.opview
    count = len(state_names(function))
    most = min(len(function.type.inputs), len(function.type.results))
    if not 0 < count <= most or len(function.body.blocks) != 1:
        return
    body = function.body.blocks[0]
    given = function.attributes.get("arg_attrs", [()] * len(body.arguments))
    tables = [{entry.name: entry.attr for entry in table} for table in given]
    results = list(terminator(body).operands)[-count:]
    for index in range(-count, 0):
        old, others = body.arguments[index], results[:index] + results[index:][1:]
        # Two states in one buffer would see each other's writes.
        if _is_written_in_part(old, results[index]) and _copies_of(old).isdisjoint(others):
            tables[index]["iree.abi.consume"] = ir.UnitAttr.get()
            function.attributes["arg_attrs"] = ir.ArrayAttr.get([ir.DictAttr.get(table) for table in tables])


def _is_written_in_part(old: ir.Value, new: ir.Value) -> bool:
    value = new
    while value != old and (op := defining_op(value, *_UPDATED_OPERAND)):
        value = op.operands[_UPDATED_OPERAND[op.name]]
    return value == old != new


def _copies_of(value: ir.Value) -> set[ir.Value]:
    """All that a compiler might find to be a view of `value`, which is whatever no sum lies before."""
    return {value, *(result for op in readers_of(value, is_sum) if not is_sum(op) for result in op.results)}
