"""Builds TOSA's ops on integers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from torch_mlir import ir

from ...mlir.builder import Builder
from ...quantized.qparams import QParams

LIMIT = 2**29
"""A rescale is defined for every result below this."""
_NAMES = {"int8": "i8", "int32": "i32", "float32": "f32"}
_LONGEST_SHIFT = 62


class NeedsFloats(Exception):
    """A value cannot be computed from integers alone, or not precisely enough."""


def tensor_of(shape: Sequence[int], dtype: str) -> str:
    return f"tensor<{''.join(f'{size}x' for size in shape)}{dtype}>"


def dtype_of(value: ir.Value) -> str:
    return str(value.type.element_type)


class Ops(Builder):
    def const(self, values: ArrayLike, dtype: str, rank: int = 0) -> ir.Value:
        array = np.array(values, dtype, order="C", ndmin=rank)
        with self.placed():
            elements = ir.DenseElementsAttr.get(array, type=self.type(_NAMES[dtype]), shape=array.shape)
        return self("tosa.const", elements.type, values=elements)

    def zero_point(self, number: int, like: str = "i8") -> ir.Value:
        return self.const([number], {"i8": "int8", "i32": "int32"}[like])

    def shape(self, sizes: Sequence[int]) -> ir.Value:
        values = f"dense<{list(sizes) or ''}> : tensor<{len(sizes)}xindex>"
        return self("tosa.const_shape", f"!tosa.shape<{len(sizes)}>", values=values)

    def reshape(self, x: ir.Value, shape: Sequence[int]) -> ir.Value:
        return self("tosa.reshape", tensor_of(shape, dtype_of(x)), x, self.shape(shape))

    def transpose(self, x: ir.Value, order: Sequence[int]) -> ir.Value:
        kind = tensor_of([x.type.shape[dim] for dim in order], dtype_of(x))
        return self("tosa.transpose", kind, x, perms=f"array<i32: {str(list(order))[1:-1]}>")

    def rows(self, x: ir.Value) -> list[ir.Value]:
        count, *rest = x.type.shape
        kind, size = tensor_of([1, *rest], dtype_of(x)), self.shape([1, *rest])
        return [
            self("tosa.slice", kind, x, self.shape([row] + [0] * len(rest)), size) for row in range(count)
        ]

    def cat(self, rows: Sequence[ir.Value]) -> ir.Value:
        kind = tensor_of([len(rows), *rows[0].type.shape[1:]], dtype_of(rows[0]))
        return self("tosa.concat", kind, *rows, axis="0 : i32")

    def again(self, op: ir.Operation, dtype: str, *leading: ir.Value, **attributes: Any) -> ir.Value:
        """`op` with a result of another dtype, and other leading operands."""
        kept = {key: op.attributes[key] for key in op.attributes} | attributes
        operands = *leading, *list(op.operands)[len(leading) :]
        return self(op.name, tensor_of(op.result.type.shape, dtype), *operands, **kept)

    def cast(self, x: ir.Value, dtype: str) -> ir.Value:
        return self("tosa.cast", tensor_of(x.type.shape, dtype), x)

    def binary(self, name: str, x: ir.Value, y: ir.Value | float, shift: int = 0, **more: str) -> ir.Value:
        if not isinstance(y, ir.Value):
            y = self.const(y, "float32" if dtype_of(x) == "f32" else "int32", x.type.rank)
        kind = tensor_of(np.broadcast_shapes(x.type.shape, y.type.shape), dtype_of(x))
        return self(f"tosa.{name}", kind, x, y, *([self.const([shift], "int8")] * (name == "mul")), **more)

    def clamp(self, x: ir.Value, low: float, high: float) -> ir.Value:
        if (dtype := dtype_of(x)) == "i8" and (low, high) == (-128, 127):
            return x
        return self("tosa.clamp", x.type, x, min_val=f"{low} : {dtype}", max_val=f"{high} : {dtype}")

    def table(self, x: ir.Value, entries: np.ndarray) -> ir.Value:
        """`entries` are those for -128 to 127."""
        low, high = int(entries[0]), int(entries[-1])
        if (entries == np.arange(-128, 128).clip(low, high)).all():
            return self.clamp(x, low, high)
        return self("tosa.table", x.type, x, self.const(entries, "int8"))

    def rescale(
        self, x: ir.Value, factors: ArrayLike, dtype: str, before: int = 0, after: int = 0
    ) -> ir.Value:
        """`(x - before) * factors + after`. Several factors lie along the last dim."""
        fractions, exponents = np.frexp(np.ravel(factors).astype(np.float64))
        shifts = np.minimum(31 - exponents, _LONGEST_SHIFT)
        multipliers = np.minimum(np.rint(np.ldexp(fractions, exponents + shifts)), 2**31 - 1)
        if (shifts < 2).any():
            raise NeedsFloats
        if np.ptp(multipliers) == np.ptp(shifts) == 0:
            multipliers, shifts = multipliers[:1], shifts[:1]
        return self(
            "tosa.rescale",
            tensor_of(x.type.shape, dtype),
            *(x, self.const(multipliers, "int32"), self.const(shifts, "int8")),
            *(self.zero_point(before, dtype_of(x)), self.zero_point(after, dtype)),
            rounding_mode="#tosa.rounding_mode<SINGLE_ROUND>",
            per_channel=str(len(shifts) > 1).lower(),
            scale32="true",
            input_unsigned="false",
            output_unsigned="false",
        )

    def to_bytes(self, x: ir.Value, scales: ArrayLike, qparams: QParams) -> ir.Value:
        """Quantizes an int32 whose steps are `scales`."""
        whole = self.rescale(x, np.divide(scales, qparams.scale), "i8", after=qparams.zero_point)
        return self.clamp(whole, qparams.low, qparams.high)

    def quantize(self, x: ir.Value, qparams: QParams, divides: bool) -> ir.Value:
        """Ties go as they do in a division by the scale, or else in a product with its reciprocal."""
        scale = np.float32(qparams.scale)
        steps = self.clamp(self.binary("mul", x, 1 / scale), -512.0, 512.0)
        if divides and np.frexp(scale)[0] != 0.5:
            tie = self.binary("add", self("tosa.floor", x.type, steps), 0.5)
            # Each half of the scale has 12 bits, so that its product with the tie is exact.
            high = scale * 4097 - (scale * 4097 - scale)
            for half in (high, scale - high):
                x = self.binary("sub", x, self.binary("mul", tie, half))
            steps = self.clamp(self.binary("add", tie, self.binary("mul", x, 1 / scale)), -512.0, 512.0)
        return self.to_bytes(self.cast(steps, "i32"), qparams.scale, qparams)

    def dequantize(self, x: ir.Value, qparams: QParams) -> ir.Value:
        return self.binary("mul", self.binary("sub", self.cast(x, "f32"), qparams.zero_point), qparams.scale)
