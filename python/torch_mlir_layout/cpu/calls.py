"""Tells a caller of a scheduled module what it may share with it: its arguments, and the module itself."""

import re

from iree.compiler import ir

from ..mlir.modules import find_ops
from .workarounds.writes import is_sum, readers_of

_READS_ITS_OPERANDS = re.compile(
    r"tensor\.(?!insert|scatter)|flow\.tensor\.reshape|arith\.|(func|util)\.return"
)


def only_read_arguments(function: ir.OpView) -> list[int]:
    """IREE may write in place even to an argument that is not donated, or to what folds to one."""
    arguments = function.regions[0].blocks[0].arguments
    return [index for index, argument in enumerate(arguments) if not _may_be_written(argument)]


def _may_be_written(argument: ir.Value) -> bool:
    if not isinstance(argument.type, ir.RankedTensorType):
        return True
    made = (result for op in readers_of(argument, is_sum) if not is_sum(op) for result in op.results)
    aliases = [argument, *(value for value in made if _has_elements_of(value, argument))]
    return not all(
        _only_reads(use.owner.operation, use.operand_number) for one in aliases for use in one.uses
    )


def _has_elements_of(value: ir.Value, argument: ir.Value) -> bool:
    return bool(getattr(value.type, "element_type", None) == argument.type.element_type)


def _only_reads(op: ir.Operation, operand: int) -> bool:
    if op.name == "flow.dispatch":
        workload = op.attributes["operandSegmentSizes"][0]
        return all(tie.value != operand - workload for tie in op.attributes.get("tied_operands", ()))
    if op.name.startswith(("linalg.", "tm_tensor.")):
        return bool(operand < len(op.operands) - len(op.results))
    return operand != 1 if op.name == "tensor.insert_slice" else bool(_READS_ITS_OPERANDS.match(op.name))


def is_reentrant(module: ir.Module) -> bool:
    """Whether it has no variable, such as the seed of its random numbers."""
    variables = [
        op for name in ("util.global", "ml_program.global") for op in find_ops(module.operation, name)
    ]
    return not any("is_mutable" in op.attributes for op in variables)
