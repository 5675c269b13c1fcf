"""Keeps a division by an empty tensor's size, or by an entry that is not there, from ending the process."""

from collections import Counter

from torch_mlir import ir

from ..mlir.builder import Builder
from ..mlir.modules import defining_op

_REMAINDERS = ("arith.remsi", "arith.remui")
DIVISIONS = ("arith.divsi", "arith.divui", "arith.floordivsi", "arith.ceildivsi", *_REMAINDERS)
# These are predicates of arith.cmpi.
_EQUAL, _SIGNED_LESS = 0, 2


def guard_divisor(division: ir.Operation) -> None:
    """Divides by 1 in place of 0. If a size would come of that quotient, the call fails."""
    if defining_op(division.operands[1], "arith.constant"):
        return
    build, kind = Builder.before(division), division.result.type
    one = build("arith.constant", kind, value=f"1 : {kind}")
    # A reshape divides in case a size is -1, and selects the quotient only then. A roll takes a remainder.
    is_needed = division.name not in _REMAINDERS and any(
        use.owner.name != "arith.select" for use in division.result.uses
    )
    if is_needed and division.name == "arith.divsi":
        _cancel_factors(build, division, one)
    divisor = division.operands[1]
    division.operands[1] = build("arith.maxui", kind, divisor, one)
    if is_needed:
        is_same = build("arith.cmpi", "i1", divisor, division.operands[1], predicate=f"{_EQUAL} : i64")
        build.create(
            "cf.assert", [], is_same, msg='"a division by zero, such as by the size of an empty dim"'
        )


def spare_unused_lanes(division: ir.Operation) -> None:
    """A vector that reaches past the end of a tensor may have a divisor of 0 there."""
    if not defining_op(divisor := division.operands[1], "arith.constant"):
        build, kind = Builder.before(division), divisor.type
        zero, one = (build("arith.constant", kind, value=f"{number} : {kind}") for number in (0, 1))
        is_zero = build("arith.cmpi", "i1", divisor, zero, predicate=f"{_EQUAL} : i64")
        division.operands[1] = build("arith.select", kind, is_zero, one, divisor)


def _cancel_factors(build: Builder, division: ir.Operation, one: ir.Value) -> None:
    """A flatten is lowered as a reshape to -1, which divides the product of all sizes by those that stay."""
    dividend, divisor = map(_factors, division.operands)
    for position, factors in enumerate((dividend - divisor, divisor - dividend)):
        product = one
        for factor in factors.elements():
            product = build("arith.muli", one.type, product, factor)
        division.operands[position] = product


def _factors(number: ir.Value) -> Counter[ir.Value]:
    if product := defining_op(number, "arith.muli"):
        return _factors(product.operands[0]) + _factors(product.operands[1])
    if (select := defining_op(number, "arith.select")) and _asks_if_a_size_is_negative(select.operands[0]):
        return _factors(select.operands[2])
    return Counter([number])


def _asks_if_a_size_is_negative(condition: ir.Value) -> bool:
    if not (test := defining_op(condition, "arith.cmpi")):
        return False
    cast, zero = (defining_op(operand, "arith.index_cast", "arith.constant") for operand in test.operands)
    return bool(
        test.attributes["predicate"].value == _SIGNED_LESS
        and (cast and cast.operands and defining_op(cast.operands[0], "tensor.dim"))
        and (zero and not zero.operands and zero.attributes["value"].value == 0)
    )
