"""Rewrites the expressions of a nest to take fewer ops. Only their rounding may change."""

from collections.abc import Mapping, Sequence

import numpy as np

from .constants import is_constant, to_array
from .expressions import BITS, Constant, Node, Reduce, apply, is_op, rewrite

_WIDENS = ("arith.extsi", "arith.extui")


def simplify(roots: Sequence[Node], total: Node | None) -> list[Node]:
    """`total` is a sum of products. What scales and shifts it, as a batch norm does, becomes one op."""
    affine: dict[Node, tuple[Node | None, Node | None]] = {total: (None, None)} if total else {}

    def rule(node: Node) -> Node:
        if total and (pair := _scale_and_shift(node, affine)):
            scale, shift = pair
            if scale and shift:
                node = apply("math.fma", total, scale, shift)
            else:
                node = apply("arith.mulf", total, scale) if scale else apply("arith.addf", total, shift)  # type: ignore[arg-type]
            affine[node] = pair
        return _in_fewer_bits(_by_reciprocal(_squared(node)))

    return rewrite(roots, rule, {total: total} if total else {})


def _scale_and_shift(
    node: Node, affine: Mapping[Node, tuple[Node | None, Node | None]]
) -> tuple[Node | None, Node | None] | None:
    if not is_op(node, "arith.addf", "arith.subf", "arith.mulf"):
        return None
    value, number = node.operands
    if number in affine and not is_op(node, "arith.subf"):
        value, number = number, value
    if value not in affine or not is_constant(number):
        return None
    scale, shift = affine[value]
    if is_op(node, "arith.mulf"):
        scale, shift = (
            apply("arith.mulf", scale, number) if scale else number,
            shift and apply("arith.mulf", shift, number),
        )
    else:
        number = apply("arith.negf", number) if is_op(node, "arith.subf") else number
        shift = apply("arith.addf", shift, number) if shift else number
    # A model adds a huge number so as to round, or to hide a value, and so must lose the digits.
    bounded = ((one, limit) for one, limit in ((scale, np.inf), (shift, 2**20)) if one)
    fits = all((abs(to_array(one, list(one.variables))) < limit).all() for one, limit in bounded)  # type: ignore[arg-type]
    return (scale, shift) if fits else None


def _squared(node: Node) -> Node:
    is_square = is_op(node, "math.fpowi", "math.powf") and getattr(node.operands[1], "value", None) == 2
    return apply("arith.mulf", node.operands[0], node.operands[0]) if is_square else node


def _by_reciprocal(node: Node) -> Node:
    """A division takes several times as long as a product. These two cannot overflow, nor feed a rounding."""
    if is_op(node, "math.erf") and is_op(quotient := node.operands[0], "arith.divf"):
        divisor = quotient.operands[1]
        if is_constant(divisor) and not divisor.variables and 0.5 <= to_array(divisor, []) <= 2:
            return apply("math.erf", _times_reciprocal(quotient))
    if (
        is_op(node, "arith.divf")
        and isinstance(total := node.operands[1], Reduce)
        and total.name == "arith.addf"
    ):
        power = total.operands[0]
        if is_op(power, "math.exp") and is_op(shifted := power.operands[0], "arith.subf"):
            row, top = shifted.operands
            if isinstance(top, Reduce) and top.name == "arith.maximumf" and top.operands[0] is row:
                return _times_reciprocal(node)
    return node


def _times_reciprocal(quotient: Node) -> Node:
    dividend, divisor = quotient.operands
    return apply("arith.mulf", dividend, apply("arith.divf", Constant(quotient.type, 1.0), divisor))


def _in_fewer_bits(node: Node) -> Node:
    """A dequantize takes its zero point off in 64 bits, of which few processors convert whole vectors."""
    if (
        is_op(node, "arith.trunci")
        and is_op(wide := node.operands[0], *_WIDENS)
        and wide.operands[0].type == node.type
    ):
        return wide.operands[0]
    if (
        is_op(node, "arith.sitofp")
        and is_op(centred := node.operands[0], "arith.subi")
        and centred.type == "i64"
    ):
        wide, zero = centred.operands
        if (
            is_op(wide, *_WIDENS)
            and BITS[wide.operands[0].type] <= 16
            and isinstance(zero, Constant)
            and abs(zero.value) < 2**30
        ):
            narrow = apply(wide.name, wide.operands[0], to="i32")  # type: ignore[attr-defined]
            return apply(
                "arith.sitofp", apply("arith.subi", narrow, Constant("i32", zero.value)), to=node.type
            )
    return node
