"""Convolutions of bytes, with the bias and the scale of each channel that follow them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from torch_mlir import ir

from ...mlir.modules import defining_op
from ...quantized.qparams import QParams, fit_to_biases, shift_into_int8, weight_scales
from . import fixed_point
from .fixed_point import Fixed
from .ops import LIMIT, NeedsFloats, Ops, tensor_of

CONVOLUTIONS = ("conv2d", "conv3d", "depthwise_conv2d", "transpose_conv2d")
Move = Callable[[ir.Value], ir.Value]
# A bias is rounded to the scale of the sums, if that moves no result by more steps than this.
_NEGLIGIBLE_STEPS = 0.01
_WIDEST = 4096
_PLAIN = {"pad": "array<i64: 0, 0, 0, 0>", **dict.fromkeys(("stride", "dilation"), "array<i64: 1, 1>")}


@dataclass(frozen=True, eq=False)
class Kernel:
    """Nothing is built before its integers are asked for."""

    build: Ops
    name: str
    attributes: dict[str, Any]
    shape: list[int]
    image: ir.Value
    qparams: QParams
    weight: np.ndarray
    """Its first dim is that of the outputs, in a depthwise layer too."""
    bias: np.ndarray
    moves: tuple[Move, ...] = ()
    """The reshapes and transposes of its result."""
    channels: np.ndarray | None = None
    """After those, the channel of each entry."""

    @classmethod
    def of_convolution(
        cls,
        build: Ops,
        op: ir.Operation,
        image: ir.Value,
        qparams: QParams,
        weight: np.ndarray,
        bias: np.ndarray,
    ) -> Kernel:
        if "depthwise" in op.name:
            weight = np.moveaxis(weight.reshape(*weight.shape[:2], -1), -1, 0)
        attributes = {key: op.attributes[key] for key in op.attributes}
        biases = np.broadcast_to(bias, len(weight))
        return cls(build, op.name, attributes, op.result.type.shape, image, qparams, weight, biases)

    @classmethod
    def of_pool(cls, build: Ops, pool: ir.Operation, image: ir.Value, qparams: QParams) -> Kernel:
        """The sums of its windows."""
        attributes = _PLAIN | {name: pool.attributes[name] for name in ("pad", "stride")}
        shape = pool.result.type.shape
        ones, bias = np.ones([shape[-1], *pool.attributes["kernel"]]), np.zeros(shape[-1])
        return cls(build, "tosa.depthwise_conv2d", attributes, shape, image, qparams, ones, bias)

    @classmethod
    def of_linear(cls, build: Ops, rows: ir.Value, qparams: QParams, weight: np.ndarray) -> Kernel:
        """An NPU encodes the weights of a convolution ahead of time, and not those of a matmul."""
        *outer, depth = rows.type.shape
        count, outputs = math.prod(outer), len(weight)
        # A change of the height or the width of an image may take a copy.
        image = rows
        while (view := defining_op(image, "tosa.reshape")) and view.operands[0].type.shape[-1:] == [depth]:
            image = view.operands[0]
        width = max(size for size in range(1, min(count, _WIDEST) + 1) if count % size == 0)
        is_an_image = image.type.rank == 4 and image.type.shape[0] == 1
        pixels = image.type.shape[:3] if is_an_image else [1, count // width, width]
        kernel = cls(
            build,
            "tosa.conv2d",
            _PLAIN,
            [*pixels, outputs],
            build.reshape(rows, [*pixels, depth]),
            qparams,
            weight[:, None, None],
            np.zeros(outputs),
        )
        return kernel.then(
            lambda x: build.reshape(x, [*outer, outputs]), lambda x: x.reshape(*outer, outputs)
        )

    @property
    def _channels(self) -> np.ndarray:
        first = np.broadcast_to(np.arange(self.shape[-1], dtype=np.int32), self.shape)
        return first if self.channels is None else self.channels

    def then(self, move: Move, on_arrays: Callable[[np.ndarray], np.ndarray]) -> Kernel:
        return replace(self, moves=(*self.moves, move), channels=on_arrays(self._channels))

    def by_channel(self, values: np.ndarray) -> np.ndarray | None:
        """The one value that each channel meets, if `values` broadcast against the result in that way."""
        channels, found = self._channels, np.zeros(self.shape[-1])
        if np.broadcast_shapes(channels.shape, values.shape) != channels.shape:
            return None
        found[channels] = values
        return found if (found[channels] == values).all() else None

    def scaled(self, factors: np.ndarray | float) -> Kernel:
        weight = self.weight * np.reshape(factors, [-1] + [1] * (self.weight.ndim - 1))
        return replace(self, weight=weight, bias=self.bias * factors)

    @cached_property
    def _sums(self) -> tuple[ir.Value, np.ndarray, np.ndarray]:
        """They are of int32, and come with the scale and the bound of each channel."""
        build, biases = self.build, self.bias / self.qparams.scale
        rows = fit_to_biases(self.weight, biases)
        found = (weight_scales(rows, biases, most) for most in (127, 255))
        if (scales := next((one for one in found if one is not None), None)) is None:
            raise NeedsFloats
        steps = np.rint(rows / scales.reshape([-1] + [1] * (rows.ndim - 1))).astype(np.int16)
        bias = np.rint(biases / scales)
        bounds = 255 * np.abs(steps).reshape(len(steps), -1).sum(1, np.int64) + np.abs(bias)
        if bounds.max() >= 2**31:
            raise NeedsFloats
        parts = [
            build(
                self.name,
                tensor_of(self.shape, "i32"),
                *(
                    self.image,
                    build.const(self._stored(weight), "int8"),
                    build.const(bias * (index == 0), "int32"),
                ),
                *(build.zero_point(self.qparams.zero_point), build.zero_point(zero)),
                **self.attributes | {"acc_type": "i32"},
            )
            for index, (weight, zero) in enumerate(_as_bytes(steps))
        ]
        scales = np.broadcast_to(scales * self.qparams.scale, len(steps))
        return reduce(lambda a, b: build.binary("add", a, b), parts), scales, bounds * scales

    def _stored(self, weight: np.ndarray) -> np.ndarray:
        if "depthwise" not in self.name:
            return weight
        return np.moveaxis(weight, 0, -1).reshape(*weight.shape[1:], self.image.type.shape[-1], -1)

    def _moved(self, value: ir.Value) -> ir.Value:
        return reduce(lambda x, move: move(x), self.moves, value)

    @property
    def _rest_of_bias(self) -> np.ndarray:
        """What the sums lack, if the model has not quantized its bias."""
        steps = self.bias / self._sums[1]
        rest = steps - np.rint(steps)
        return np.where(np.abs(rest) > 1e-6 * np.abs(steps), rest * self._sums[1], 0)

    def to_bytes(self, qparams: QParams) -> ir.Value:
        sums, scales, bounds = self._sums
        if np.abs(self._rest_of_bias).max() > _NEGLIGIBLE_STEPS * qparams.scale:
            return fixed_point.to_bytes(self.build, self.to_fixed(), qparams)
        if bounds.max() / qparams.scale >= LIMIT:
            raise NeedsFloats
        return self._moved(self.build.to_bytes(sums, scales, qparams))

    def to_fixed(self) -> Fixed:
        (sums, scales, bounds), rest = self._sums, self._rest_of_bias
        bound = float(max(bounds.max(), scales.max()))
        scale = 2 * bound / LIMIT
        whole = Fixed(self.build.rescale(sums, scales / scale, "i32"), scale, -bound, bound, scale / 2)
        whole = fixed_point.add_constant(self.build, whole, rest) if rest.any() else whole
        return replace(whole, integers=self._moved(whole.integers))

    def to_floats(self) -> ir.Value:
        (sums, scales, _), rest, build = self._sums, self._rest_of_bias, self.build
        whole = build.binary("mul", build.cast(sums, "f32"), build.const(scales, "float32", len(self.shape)))
        if rest.any():
            whole = build.binary("add", whole, build.const(rest, "float32", len(self.shape)))
        return self._moved(whole)


def _as_bytes(steps: np.ndarray) -> list[tuple[np.ndarray, int]]:
    """Weights and zero points that add up to `steps`. One zero point may not do for all channels."""
    if (zero := shift_into_int8(steps)) is not None:
        return [(steps + zero, zero)]
    return [*_as_bytes(steps.clip(min=0)), *_as_bytes(steps.clip(max=0))]
