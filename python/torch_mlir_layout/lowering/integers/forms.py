"""Finds, for each float tensor of a function, how integers can stand for it.

It is a constant, a `Table` of bytes, the result of a `Kernel`, or else a `Fixed`. New ops go to the end of
the function, and those that turn out to be unused are erased later.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from torch_mlir import ir

from ...mlir.constants import DTYPES, read_elements
from ...mlir.modules import defining_op
from ...quantized.qparams import QParams, as_int8
from . import fixed_point
from .evaluation import MOVES, inputs_of, is_pointwise, moved, pointwise, qparams_of, short_name
from .fixed_point import Fixed
from .kernels import CONVOLUTIONS, Kernel
from .ops import NeedsFloats, Ops, dtype_of
from .tables import BYTES, Table

_MAXIMA = ("max_pool2d", "reduce_max", "reduce_min")
# Two bytes of each entry keep a sum of so many within a step of the result, and three bytes one of the next.
_SHORT_SUM, _LONGEST_SUM = 256, 4096


class Forms:
    def __init__(self, end: ir.Operation, quantize: Callable[[Ops, ir.Value, QParams], ir.Value]) -> None:
        """`quantize` makes bytes of a tensor that only floats can compute."""
        self._end, self._quantize = end, quantize
        self.constants: dict[ir.Value, np.ndarray] = {}
        self.tables: dict[ir.Value, Table] = {}
        self.kernels: dict[ir.Value, Kernel] = {}
        self._maxima: dict[ir.Value, ir.Value] = {}
        self._bytes: dict[tuple[ir.Value, QParams], ir.Value] = {}
        self._fixed: dict[ir.Value, Fixed | None] = {}

    def builder(self, value: ir.Value) -> Ops:
        return Ops(ir.InsertionPoint(self._end), value.location)

    def visit(self, op: ir.Operation) -> None:
        """The ops before it must have had their turn."""
        if len(op.results) != 1 or not getattr(op.result.type, "has_static_shape", "const" in op.name):
            return
        if (constant := self._constant(op)) is not None:
            self.constants[op.result] = constant
        elif isinstance(op.result.type, ir.RankedTensorType) and dtype_of(op.result) in DTYPES:
            with suppress(NeedsFloats):
                if table := self._table(op):
                    self.tables[op.result] = table
                elif kernel := self._kernel(op):
                    self.kernels[op.result] = kernel

    def _constant(self, op: ir.Operation) -> np.ndarray | None:
        if op.name == "tosa.const_shape":
            return np.array([size % 2**64 for size in op.attributes["values"]], np.uint64).view(np.int64)
        if op.name == "tosa.const":
            return read_elements(op.attributes["values"])
        if any(one not in self.constants for one in op.operands) or dtype_of(op.result) not in DTYPES:
            return None
        if short_name(op) in MOVES:
            return moved(op, [self.constants[one] for one in op.operands])
        return pointwise(op, [self.constants[one] for one in inputs_of(op)]) if is_pointwise(op) else None

    def _number(self, value: ir.Value) -> Any:
        """The one value of a constant, or None."""
        values = self.constants.get(value)
        return (
            values.flat[0]
            if values is not None and values.size and (values == values.flat[0]).all()
            else None
        )

    # Tables.

    def _table_of(self, value: ir.Value) -> Table | None:
        is_source = value not in self.constants and dtype_of(value) == "i8"
        return self.tables.get(value) or (Table(value, BYTES) if is_source else None)

    def _table(self, op: ir.Operation) -> Table | None:
        name = short_name(op)
        table = self._pointwise_table(op) if is_pointwise(op) else None
        if name == "fake_quantize":
            qparams = qparams_of(op)
            whole = table or Table.of(self.to_bytes(op.operands[0], qparams), qparams)
            return replace(whole, qparams=qparams)
        if name == "sub" and not table:
            return self._less_its_maximum(op)
        is_move = name in (*MOVES, *_MAXIMA) or _is_nearest(op)
        return self._moved_table(op) if is_move and dtype_of(op.result) == "f32" else table

    def _pointwise_table(self, op: ir.Operation) -> Table | None:
        tables = {one: self._table_of(one) for one in inputs_of(op) if self._number(one) is None}
        first = next(iter(tables.values()), None)
        if not first or any(not one or one.source != first.source for one in tables.values()):
            return None
        if first.source.type.shape != op.result.type.shape:
            return None
        entries = [getattr(tables.get(one), "entries", self._number(one)) for one in inputs_of(op)]
        return Table(first.source, pointwise(op, entries), peak_axes=first.peak_axes)

    def _rounded(self, value: ir.Value) -> Table | None:
        """Its table, but on the bytes that it was rounded to, if any."""
        table = self.tables.get(value)
        if not (table and table.qparams):
            return table
        return Table.of(self.to_bytes(value, table.qparams), table.qparams)

    def _moved_table(self, op: ir.Operation) -> Table | None:
        name = short_name(op)
        parts = list(op.operands)[: None if name == "concat" else 1]
        first, *others = tables = [self._rounded(part) for part in parts]
        if not first or not all(one and np.array_equal(one.entries, first.entries) for one in others):
            return None
        if name in _MAXIMA and not (np.diff(first.entries) >= 0).all():
            return None
        build, sources = self.builder(op.result), [one.source for one in tables if one]
        if name == "pad":
            if not len(places := np.flatnonzero(first.entries == self._number(op.operands[2]))):
                return None
            sources += [op.operands[1], build.const(BYTES[places[:1]], "int8")]
        source = build.again(op, "i8", *sources)
        if name == "reduce_max":
            self._maxima[source] = self._maxima.get(first.source, first.source)
        has_one_range = all(one and one.qparams == first.qparams for one in others)
        keeps_range = has_one_range and (name != "pad" or _is_in_range(int(BYTES[places[0]]), first.qparams))
        return Table(source, first.entries, first.qparams if keeps_range else None)

    def _less_its_maximum(self, sub: ir.Operation) -> Table | None:
        """That is at most 255 steps below 0, so it is a byte again."""
        x, peak = map(self._rounded, sub.operands)
        if not (x and peak and x.line and peak.source in self._maxima):
            return None
        if self._maxima[peak.source] != x.source or not np.array_equal(x.entries, peak.entries):
            return None
        build, steps = self.builder(sub.result), QParams(x.line[0], 127)
        sides = (Fixed(one.source, steps.scale, 0, 0, zero_point=0) for one in (x, peak))
        source = fixed_point.to_bytes(build, fixed_point.combine(build, "sub", *sides), steps)
        axes = frozenset(axis for axis, size in enumerate(peak.source.type.shape) if size == 1)
        return Table(source, steps.dequantize(BYTES), peak_axes=axes & _long_axes(source))

    # Kernels.

    def _operand(self, value: ir.Value) -> tuple[ir.Value, QParams]:
        """Its bytes, for an op that takes those with a zero point."""
        if value in self.constants and (found := as_int8(self.constants[value])):
            integers, (scale,), zero = found
            return self.builder(value).const(integers, "int8"), QParams(scale, zero)
        if not (table := self._rounded(value)):
            raise NeedsFloats
        if qparams := table.as_qparams:
            return table.source, qparams
        # A relu, or any other op that keeps the steps of its operand.
        if not (np.isfinite(table.entries).all() and table.entries.any()):
            raise NeedsFloats
        steps = np.diff(np.unique(np.append(table.entries, 0))).min()
        qparams = QParams(float(steps), -128 - round(min(table.entries.min(), 0) / steps))
        if qparams.zero_point > 127:
            raise NeedsFloats
        integers = qparams.quantize(table.entries)
        if not (abs(qparams.dequantize(integers) - table.entries) < steps / 100).all():
            raise NeedsFloats
        return self.builder(value).table(table.source, integers), qparams

    def _kernel(self, op: ir.Operation) -> Kernel | None:
        name, build = short_name(op), self.builder(op.result)
        if dtype_of(op.result) != "f32":
            return None
        if name in CONVOLUTIONS and all(one in self.constants for one in op.operands[1:3]):
            weight, bias = (self.constants[one] for one in op.operands[1:3])
            return Kernel.of_convolution(build, op, *self._operand(op.operands[0]), weight, bias)
        if name == "matmul":
            return self._linear(op)
        if name == "avg_pool2d" and not any(op.attributes["pad"]):
            sums = Kernel.of_pool(build, op, *self._operand(op.operands[0]))
            return sums.scaled(1 / math.prod(op.attributes["kernel"]))
        if name in ("reshape", "transpose") and (kernel := self.kernels.get(op.operands[0])):
            return kernel.then(lambda x: build.again(op, dtype_of(x), x), lambda x: moved(op, [x]))
        for first, second in (
            (op.operands[:2], list(op.operands[:2])[::-1]) if name in ("add", "sub", "mul") else ()
        ):
            kernel, values = self.kernels.get(first), self.constants.get(second)
            if kernel and values is not None and (numbers := kernel.by_channel(values)) is not None:
                if name == "mul":
                    return kernel.scaled(numbers)
                if name == "sub":
                    kernel, numbers = (
                        (kernel, -numbers) if first == op.operands[0] else (kernel.scaled(-1), numbers)
                    )
                return replace(kernel, bias=kernel.bias + numbers)
        return None

    def _linear(self, matmul: ir.Operation) -> Kernel | None:
        build, (left, right) = self.builder(matmul.result), list(matmul.operands)[:2]
        weight = self.constants.get(right, self.constants.get(left))
        if weight is None or not (weight == weight[:1]).all():
            return None
        if right in self.constants:
            return Kernel.of_linear(build, *self._operand(left), weight[0].T)
        columns, qparams = self._operand(right)
        swap = partial(build.transpose, order=(0, 2, 1))
        return Kernel.of_linear(build, swap(columns), qparams, weight[0]).then(
            swap, lambda x: x.swapaxes(1, 2)
        )

    # Bytes.

    def to_bytes(self, value: ir.Value, qparams: QParams) -> ir.Value:
        """The tensor, quantized."""
        if (value, qparams) not in self._bytes:
            try:
                found = self._to_bytes(value, qparams)
            except NeedsFloats:
                found = self._quantize(self.builder(value), value, qparams)
            self._bytes[value, qparams] = found
        return self._bytes[value, qparams]

    def _to_bytes(self, value: ir.Value, qparams: QParams) -> ir.Value:
        build, op = self.builder(value), defining_op(value)
        if value in self.constants:
            return build.const(qparams.quantize(self.constants[value]), "int8")
        if table := self.tables.get(value):
            return build.table(table.source, qparams.quantize(table.entries))
        if not op or not value.type.has_static_shape:
            raise NeedsFloats
        name, operands = short_name(op), list(op.operands)
        if name == "avg_pool2d":
            image, own = self._operand(operands[0])
            if math.isclose(own.scale, qparams.scale, rel_tol=1e-6):
                zeros = map(build.zero_point, (own.zero_point, qparams.zero_point))
                return build.clamp(build.again(op, "i8", image, *zeros, acc_type="i32"), *qparams[2:])
        is_move = name in (*MOVES, *_MAXIMA, "maximum", "minimum", "select") or _is_nearest(op)
        # A rounding keeps the order of numbers, so it can come before these.
        if name == "clamp":
            ends = qparams.quantize(np.array([op.attributes[end].value for end in ("min_val", "max_val")]))
            return build.clamp(self.to_bytes(operands[0], qparams), *ends.tolist())
        for x, limit in (operands, operands[::-1]) if name in ("maximum", "minimum") else ():
            if (number := self._number(limit)) is not None and x.type == value.type:
                end = int(qparams.quantize(number))
                return build.clamp(
                    self.to_bytes(x, qparams), *((end, 127) if name == "maximum" else (-128, end))
                )
        if name in ("maximum", "minimum"):
            sides = (build.rescale(self.to_bytes(one, qparams), 1, "i32") for one in operands)
            return build.rescale(build.binary(name, *sides), 1, "i8")
        if is_move and (value not in self.kernels or defining_op(operands[0], "tosa.avg_pool2d")):
            is_float = [str(one.type).endswith("f32>") for one in operands]
            pairs = zip(operands, is_float, strict=True)
            return build.again(op, "i8", *(self.to_bytes(one, qparams) if yes else one for one, yes in pairs))
        if value in self.kernels:
            return self.kernels[value].to_bytes(qparams)
        if name == "resize":
            image, own = self._operand(operands[0])
            (rows, _, columns, _), sums = self.constants[operands[1]], build.again(op, "i32", image)
            # A rounding to the operand's steps would show in finer ones.
            if own.scale > 1.5 * qparams.scale:
                count = int(rows * columns)
                centred = build.binary("sub", sums, own.zero_point * count)
                bound = 255 * own.scale
                return fixed_point.to_bytes(build, Fixed(centred, own.scale / count, -bound, bound), qparams)
            return build.table(
                build.rescale(sums, 1 / (rows * columns), "i8"), qparams.quantize(own.dequantize(BYTES))
            )
        return fixed_point.to_bytes(build, self._fixed_of(value), qparams)

    # Fixed point.

    def _fixed_of(self, value: ir.Value) -> Fixed:
        if value not in self._fixed:
            self._fixed[value] = None
            self._fixed[value] = self._compute_fixed(value)
        if not (found := self._fixed[value]):
            raise NeedsFloats
        return found

    def _compute_fixed(self, value: ir.Value) -> Fixed:
        build, op = self.builder(value), defining_op(value)
        if not op or dtype_of(value) != "f32" or not value.type.has_static_shape:
            raise NeedsFloats
        if value in self.constants:
            if not (found := as_int8(self.constants[value])):
                return fixed_point.constant(build, self.constants[value])
            integers, (scale,), zero = found
            low, high = ((end - zero) * scale for end in (integers.min(), integers.max()))
            return Fixed(build.const(integers, "int8"), scale, low, high, zero_point=zero)
        if table := self._rounded(value):
            sums = [use.owner.operation for use in value.uses if use.owner.name == "tosa.reduce_sum"]
            counts = [value.type.shape[one.attributes["axis"].value] for one in sums]
            return fixed_point.of_table(build, table, 2 + (max(counts, default=0) > _SHORT_SUM))
        if value in self.kernels:
            return self.kernels[value].to_fixed()
        name, operands = short_name(op), list(op.operands)
        if (centred := self._centred_once(value)) != value:
            return self._fixed_of(centred)
        if name in ("add", "sub", "mul", "maximum", "minimum"):
            return self._binary(op)
        if name == "matmul":
            (left, ours), (right, theirs) = map(self._operand, operands[:2])
            zeros = map(build.zero_point, (ours.zero_point, theirs.zero_point))
            if (steps := left.type.shape[-1] * 255 * 255) >= 2**31:
                raise NeedsFloats
            scale = ours.scale * theirs.scale
            return Fixed(build.again(op, "i32", left, right, *zeros), scale, -steps * scale, steps * scale)
        if name == "avg_pool2d":
            pooled = Kernel.of_pool(build, op, *self._operand(operands[0])).to_fixed()
            return fixed_point.multiply(build, pooled, fixed_point.constant(build, 1 / _window_counts(op)))
        if name not in ("reduce_sum", "negate", "clamp", "reshape", "transpose", "slice", "tile", "reverse"):
            raise NeedsFloats
        x = self._fixed_of(operands[0])
        if name == "reduce_sum":
            return fixed_point.total(build, x, op)
        if name == "negate":
            return fixed_point.times(build, x, -1)
        if name == "clamp":
            for kind, end in (("maximum", "min_val"), ("minimum", "max_val")):
                if math.isfinite(number := op.attributes[end].value):
                    limit = fixed_point.constant(build, np.full([1] * value.type.rank, number))
                    x = fixed_point.combine(build, kind, x, limit)
            return x
        return replace(x, integers=build.again(op, dtype_of(x.integers), x.integers))

    def _centred_once(self, value: ir.Value) -> ir.Value:
        """A variance takes the mean off twice, for the rounding of floats. Integers need it once."""
        sub, axes = defining_op(value), self._axes_of_centring(value)
        return sub.operands[0] if sub and axes and self._axes_of_centring(sub.operands[0]) == axes else value

    def _axes_of_centring(self, value: ir.Value) -> set[int]:
        """If it is a tensor less its mean, the axes of that."""
        if not (
            (sub := defining_op(value, "tosa.sub")) and (mean := defining_op(sub.operands[1], "tosa.mul"))
        ):
            return set()
        term, axes = mean.operands[0], set[int]()
        while total := defining_op(term, "tosa.reduce_sum"):
            term, axes = total.operands[0], axes | {total.attributes["axis"].value}
        count = math.prod(term.type.shape[axis] for axis in axes)
        is_mean = math.isclose((self._number(mean.operands[1]) or 0) * count, 1, rel_tol=1e-6)
        return axes if is_mean and term == sub.operands[0] else set()

    def _binary(self, op: ir.Operation) -> Fixed:
        build, name, (left, right) = self.builder(op.result), short_name(op), list(op.operands)[:2]
        for x, y in ((left, right), (right, left)) if name in ("add", "mul") else ():
            if name == "add" and y in self.constants and self._fixed_of(x).zero_point is None:
                return fixed_point.add_constant(build, self._fixed_of(x), self.constants[y])
            if name == "mul" and self._number(y) is not None and x.type == op.result.type:
                return fixed_point.times(build, self._fixed_of(x), float(self._number(y)))
            is_known = y in self.tables or y in self.constants
            if name == "mul" and not is_known and defining_op(y, "tosa.reciprocal", "tosa.rsqrt"):
                return self._normalized(op, x, defining_op(y))
        x, y = self._fixed_of(left), self._fixed_of(right)
        return fixed_point.multiply(build, x, y) if name == "mul" else fixed_point.combine(build, name, x, y)

    def _normalized(self, product: ir.Operation, x: ir.Value, inverse: ir.Operation) -> Fixed:
        """A softmax or a norm. Its result is bounded, since each entry is a term of its own divisor."""
        root, term, share, count = 1 + (inverse.name == "tosa.rsqrt"), inverse.operands[0], 1.0, 1
        axes = set()
        while (op := defining_op(term, "tosa.reduce_sum", "tosa.mul", "tosa.add")) and term != x:
            if op.name == "tosa.reduce_sum":
                axes.add(axis := op.attributes["axis"].value)
                count *= op.operands[0].type.shape[axis]
            elif (number := self._number(op.operands[1])) is None or number <= 0:
                break
            elif op.name == "tosa.mul":
                share *= float(number)
            term = op.operands[0]
        dividend = self._fixed_of(x)
        if root == 2:
            factors = list(op.operands)[:2] if op and op.name == "tosa.mul" else []
            is_a_term = list(map(self._centred_once, factors)) == [x, x]
        else:
            is_exact = not dividend.error or (x in self.tables and self.tables[x].peaks_along(axes))
            is_a_term = term == x and dividend.low >= 0 and is_exact
        if not is_a_term or count > _LONGEST_SUM:
            raise NeedsFloats
        divisor, build = self._fixed_of(inverse.operands[0]), self.builder(product.result)
        # The spread of a row of bytes is at least a step. That of wider numbers may drown in the error.
        source = centring.operands[0] if (centring := defining_op(x, "tosa.sub")) else x
        is_of_bytes = (table := self._rounded(source)) and table.line
        if root == 2 and not is_of_bytes and divisor.error > divisor.low / 100:
            raise NeedsFloats
        return fixed_point.normalized(build, dividend, divisor, root, share ** (-1 / root))


def _long_axes(value: ir.Value) -> set[int]:
    return {axis for axis, size in enumerate(value.type.shape) if size > 1}


def _is_in_range(byte: int, qparams: QParams | None) -> bool:
    return qparams is not None and qparams.low <= byte <= qparams.high


def _is_nearest(op: ir.Operation) -> bool:
    return op.name == "tosa.resize" and "NEAREST" in str(op.attributes["mode"])


def _window_counts(pool: ir.Operation) -> np.ndarray:
    """How many entries of each window lie outside the pad."""
    counts = []
    for dim in (0, 1):
        starts = np.arange(pool.result.type.shape[1 + dim]) * pool.attributes["stride"][dim]
        starts -= pool.attributes["pad"][2 * dim]
        ends = np.minimum(starts + pool.attributes["kernel"][dim], pool.operands[0].type.shape[1 + dim])
        counts.append(ends - starts.clip(0))
    return np.outer(*counts)[None, ..., None].astype(np.float64)
