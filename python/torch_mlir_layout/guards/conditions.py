"""Starts a function with checks of the conditions on its arguments for which it was traced."""

import ast
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from torch_mlir import ir

from ..failures import BROKEN_CONDITION, CompileError
from ..mlir.names import with_names
from .scalars import TRACED, Bool, Int, Scalars

_COMPARISONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_NEGATIONS = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
_LARGEST_DENOMINATOR = 10**6
# IREE passes a float argument in single precision.
_FLOAT_ROUNDING = 2**-22


class _Ratio(NamedTuple):
    """A size times a scale factor is a fraction, so that no check needs floats."""

    above: Int
    below: Int = 1
    """It is positive."""


def guard_arguments(function: ir.OpView, conditions: Sequence[str], names: Sequence[str]) -> None:
    """`conditions` are as `Constraints` has them. Raises `CompileError` for one that cannot be checked."""
    body = function.regions[0].blocks[0]
    build = Scalars(ir.InsertionPoint(body.operations[0]), function.location)
    if "?" in str(function.type):
        function.attributes[TRACED] = ir.UnitAttr.get(function.context)
    for condition in conditions:
        words = with_names(condition, names)
        checker = _Checker(build, list(body.arguments), f"{BROKEN_CONDITION} {words}")
        try:
            build.require(checker.holds(ast.parse(condition, mode="eval").body), checker.message)
        except NotImplementedError:
            cause = f"the model holds only for {words}, which a compiled function cannot check"
            raise CompileError("guarding the arguments", f"{cause}; make those sizes static") from None


class _Checker:
    def __init__(self, build: Scalars, arguments: Sequence[ir.Value], message: str) -> None:
        self._build, self._arguments, self.message = build, arguments, message

    def holds(self, node: ast.expr, is_negated: bool = False) -> Bool:
        build = self._build
        match node:
            case ast.Constant(bool(value)):
                return value != is_negated
            case ast.UnaryOp(ast.Not(), operand):
                return self.holds(operand, not is_negated)
            case ast.BoolOp(op, values):
                name = "and" if isinstance(op, ast.And) != is_negated else "or"
                return build.logic(name, *(self.holds(value, is_negated) for value in values))
            case ast.Compare(ast.Subscript(ast.Name(), ast.Constant(int(index))), [ast.Eq()], [constant]) if (
                str(self._arguments[index].type) == "!torch.float"
            ):
                return self._is_near(self._arguments[index], ast.literal_eval(constant))
            case ast.Compare(left, [op], [right]) if type(op) in _COMPARISONS:
                name = _COMPARISONS[type(op)]
                first, second, _ = self._over_one_denominator(self._number(left), self._number(right))
                return build.compare(first, _NEGATIONS[name] if is_negated else name, second)
        raise NotImplementedError

    def _is_near(self, value: ir.Value, constant: float) -> Bool:
        build, margin = self._build, abs(constant) * _FLOAT_ROUNDING
        pairs = (value, build.value(constant - margin)), (build.value(constant + margin), value)
        return build.logic("and", *(build("torch.aten.ge.float", "!torch.bool", *pair) for pair in pairs))

    def _number(self, node: ast.expr) -> _Ratio:
        build = self._build
        match node:
            case ast.Constant(int(value) | float(value)):
                fraction = Fraction(value).limit_denominator(_LARGEST_DENOMINATOR)
                if math.isclose(fraction, value, rel_tol=1 / _LARGEST_DENOMINATOR):
                    return _Ratio(*fraction.as_integer_ratio())
            case ast.Subscript(ast.Name("arguments"), ast.Constant(int(index))):
                given = self._arguments[index]
                is_flag = str(given.type) == "!torch.bool"
                return _Ratio(build("torch.aten.Int.bool", "!torch.int", given) if is_flag else given)
            case ast.Subscript(
                ast.Attribute(ast.Subscript(ast.Name("arguments"), ast.Constant(int(index))), "shape"),
                ast.Constant(int(dim)),
            ):
                return _Ratio(build.size(self._arguments[index], dim))
            case ast.UnaryOp(ast.USub(), operand):
                return self._negative(self._number(operand))
            case ast.BinOp(base, ast.Pow(), ast.Constant(int(power))) if power > 0:
                return _Ratio(*(self._times(*[part] * power) for part in self._number(base)))
            case ast.BinOp(left, op, right):
                return self._binary(op, self._number(left), self._number(right))
            case ast.Call(ast.Name(name) | ast.Attribute(_, name), operands):
                return self._call(name.removeprefix("sym_"), list(map(self._number, operands)))
        raise NotImplementedError

    def _binary(self, op: ast.operator, left: _Ratio, right: _Ratio) -> _Ratio:
        match op:
            case ast.Add() | ast.Sub():
                first, second, below = self._over_one_denominator(left, right)
                return _Ratio(self._build.compute(f"aten.{type(op).__name__.lower()}", first, second), below)
            case ast.Mult():
                return _Ratio(self._times(left.above, right.above), self._times(left.below, right.below))
            case ast.Div() if isinstance(right.above, int) and right.above < 0:
                return self._binary(op, self._negative(left), self._negative(right))
            case ast.Div():
                # A size of 0 would end the process in a division.
                self._build.require(self._build.compare(right.above, "gt", 0), self.message)
                return self._binary(ast.Mult(), left, _Ratio(right.below, right.above))
            case ast.FloorDiv():
                return self._call("floor", [self._binary(ast.Div(), left, right)])
            case ast.Mod():
                whole = self._binary(ast.Mult(), self._binary(ast.FloorDiv(), left, right), right)
                return self._binary(ast.Sub(), left, whole)
        raise NotImplementedError

    def _call(self, name: str, operands: list[_Ratio]) -> _Ratio:
        compute = self._build.compute
        match name, operands:
            case "float", [x]:
                return x
            case "floor", [x]:
                return _Ratio(x.above if x.below == 1 else compute("aten.floordiv", *x))
            case "ceil", [x]:
                return self._negative(self._call("floor", [self._negative(x)]))
            case "trunc" | "int", [x]:
                up, down = (self._call("max", [part, _Ratio(0)]) for part in (x, self._negative(x)))
                return self._binary(ast.Sub(), self._call("floor", [up]), self._call("floor", [down]))
            case "abs", [x]:
                return self._call("max", [x, self._negative(x)])
            case "max" | "min", [x]:
                return x
            case "max" | "min", [x, *rest]:
                first, second, below = self._over_one_denominator(x, self._call(name, rest))
                return _Ratio(compute(f"prim.{name}", first, second), below)
        raise NotImplementedError

    def _negative(self, x: _Ratio) -> _Ratio:
        return _Ratio(self._build.compute("aten.sub", 0, x.above), x.below)

    def _times(self, *factors: Int) -> Int:
        return self._build.compute("aten.mul", *([factor for factor in factors if factor != 1] or [1]))

    def _over_one_denominator(self, left: _Ratio, right: _Ratio) -> tuple[Int, Int, Int]:
        """The two numerators, and the denominator."""
        products = (left.above, right.below), (right.above, left.below), (left.below, right.below)
        first, second, below = (self._times(*factors) for factors in products)
        return first, second, below
