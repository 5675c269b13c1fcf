"""Faults that are mended after their lowering, where that costs less than other torch ops would.

A row gets each op of the lowered module that `_LOWERED` names for it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ...mlir.builder import Builder
from ...mlir.modules import defining_op, find_ops, text_of
from ..fault import LINALG, TOSA, Stage, fault, rows_of

if TYPE_CHECKING:
    from torch_mlir import ir

# arith::CmpFPredicate
_OEQ, _OGT, _OGE, _OLT, _OLE, _ORD, _UGT, _ULT, _UNO = 1, 2, 3, 4, 5, 7, 9, 11, 14
# arith::CmpIPredicate
_SGE = 5


def repair_lowered(module: ir.Operation, output_type: str) -> None:
    rows = {_LOWERED[row.function]: row.function for row in rows_of(Stage.LOWERED, output_type)}
    # An op comes after its operands and its body, so a row erases only what has had its turn.
    for function, op in [(rows[op.name], op) for op in find_ops(module) if op.name in rows]:
        function(op)


@fault(Stage.LOWERED, "aten.sort aten.topk aten.argsort", output_types=[LINALG])
def sorted_nan(sort: ir.Operation) -> None:
    """torch-mlir leaves the numbers around a NaN out of order."""
    comparison = sort.regions[0].blocks[0].operations[0].operation
    if comparison.name == "arith.cmpf" and (predicate := _predicate(comparison)) in (_OGE, _OLE):
        larger, build = comparison.operands[predicate == _OLE], Builder.after(comparison)
        build.interpose("arith.ori", comparison.result, _compared(build, _UNO, larger, larger))


@fault(
    Stage.LOWERED,
    "aten.argmax aten.argmin aten.max.dim aten.min.dim aten.adaptive_max_pool2d aten.adaptive_max_pool3d",
    output_types=[LINALG],
)
def index_of_a_nan(generic: ir.Operation) -> None:
    """torch-mlir passes over a NaN when it looks for the place of an extreme."""
    if len(generic.results) != 2:
        return
    *_, end = generic.regions[0].blocks[0].operations
    # The extreme itself is right, unless the same comparison selects it.
    selects = defining_op(end.operands[0], "arith.select")
    choice = selects or (list(generic.results[1].uses) and defining_op(end.operands[1], "arith.select"))
    wins = choice and defining_op(choice.operands[0], "arith.cmpf")
    if wins and (predicate := _predicate(wins)) in (_OGT, _OLT):
        (new, old), build = wins.operands, Builder.after(wins)
        beats = _compared(build, _UGT if predicate == _OGT else _ULT, new, old)
        wins.result.replace_all_uses_with(build("arith.andi", "i1", beats, _compared(build, _ORD, old, old)))
        wins.erase()


@fault(Stage.LOWERED, "aten.max_pool2d_with_indices aten.max_pool3d_with_indices", output_types=[LINALG])
def pooled_nan(comparison: ir.Operation) -> None:
    """torch-mlir gives a window with a NaN the index -1, and one of minus infinities that of its padding."""
    entry, parent = comparison.operands[0], comparison.parent
    is_a_search = parent.name == "linalg.generic" and "reduction" in str(parent.attributes["iterator_types"])
    if _predicate(comparison) == _OEQ and defining_op(entry, "tensor.extract") and is_a_search:
        build, matches = Builder.after(comparison), comparison.result
        # It takes the first match, so only the padding in front matters. That is subtracted from a place.
        places = filter(lambda one: defining_op(one, "arith.addi", "linalg.index"), entry.owner.operands)
        uses = [use for place in places for use in place.uses if not use.operand_number]
        for shift in [use.owner for use in uses if use.owner.name == "arith.subi"]:
            is_inside = build("arith.cmpi", "i1", *shift.operands, predicate=f"{_SGE} : i64")
            build.interpose("arith.andi", matches, is_inside)
            matches = build.created[-1].result
        build.interpose("arith.ori", matches, _compared(build, _UNO, entry, entry))


@fault(Stage.LOWERED, "aten.reciprocal", output_types=[LINALG])
def reciprocal_of_zero(assertion: ir.Operation) -> None:
    """torch-mlir stops the call at a zero or a NaN."""
    if text_of(assertion.attributes["msg"]) == "unimplemented: tensor with zero element":
        is_not_zero = defining_op(assertion.operands[0])
        assertion.erase()
        if is_not_zero and not list(is_not_zero.result.uses):
            is_not_zero.erase()


@fault(
    Stage.LOWERED,
    "aten.div.Tensor_mode aten.div.Scalar_mode aten.remainder.Tensor aten.remainder.Scalar",
    output_types=[TOSA],
)
def sign_of_a_quotient(division: ir.Operation) -> None:
    """torch-mlir takes the sign of a quotient of integers from their product, which overflows."""
    operands = list(division.operands)
    products = {use.owner.operation for use in operands[0].uses if use.owner.name == "tosa.mul"}
    for product in products:
        if set(list(product.operands)[:2]) != set(operands):
            continue
        for test in [use.owner.operation for use in product.result.uses if use.operand_number == 1]:
            users = {use.owner.name for use in test.result.uses}
            if test.name == "tosa.greater" and users == {"tosa.logical_and"} and _is_zero(test.operands[0]):
                build = Builder.before(test)
                kinds = (f"{str(x.type).rpartition('i')[0]}i1>" for x in operands)
                signs = [
                    build(test.name, kind, test.operands[0], x)
                    for kind, x in zip(kinds, operands, strict=True)
                ]
                # A quotient that is exact is not rounded, so the sign of a zero does not matter.
                test.result.replace_all_uses_with(build("tosa.logical_xor", test.result.type, *signs))
                test.erase()
        if not list(product.result.uses):
            product.erase()


def _is_zero(value: ir.Value) -> bool:
    constant = defining_op(value, "tosa.const")
    return bool(constant and str(constant.attributes["values"]).startswith("dense<0>"))


def _predicate(comparison: ir.Operation) -> int:
    return int(comparison.attributes["predicate"].value)


def _compared(build: Builder, predicate: int, left: ir.Value, right: ir.Value) -> ir.Value:
    return build("arith.cmpf", "i1", left, right, predicate=f"{predicate} : i64")


_LOWERED: dict[Callable[..., None], str] = {
    sorted_nan: "tm_tensor.sort",
    index_of_a_nan: "linalg.generic",
    pooled_nan: "arith.cmpf",
    reciprocal_of_zero: "cf.assert",
    sign_of_a_quotient: "tosa.intdiv",
}
