"""Random graphs of the layers that networks are made of, in floats or with quantized operands.

A draw from the whole op table seldom puts two of these side by side, which is where the rewrites fire
and where the stock pipeline fuses integer kernels.
"""

from collections.abc import Sequence
from random import Random

import torch

from .builder import inverse
from .calls import recipe_for
from .generate import GraphBuilder
from .hardships import NONE, Hardships
from .program import Program, Size, Value

_CONTRACTIONS = ("convolution", "conv1d", "conv2d", "conv2d", "mm", "mm", "bmm", "matmul", "linear", "addmm")
_OTHER_LAYERS = (
    *("relu", "relu", "add.Tensor", "cat", "slice.Tensor", "constant_pad_nd", "softmax.int", "mean.dim"),
    *("max_pool2d", "avg_pool2d", "max_pool1d", "layer_norm", "batch_norm", "channel_shuffle", "view"),
    *("transpose.int", "repeat_interleave.self_int", "scaled_dot_product_attention"),
)
_INT8 = (-128, 127, torch.int8)


class LayerBuilder(GraphBuilder):
    dtypes = (torch.float32,)
    tame = True

    def draw_op(self, x: Value) -> list[Value]:
        if self.chance(0.1):
            return [self._convolve_tiles(x if x.rank == 3 else self.with_rank(x, 4))]
        op = "aten." + self.random.choice(_CONTRACTIONS if self.chance(0.5) else _OTHER_LAYERS)
        recipe = recipe_for(op)
        x = self.with_rank(x, recipe.rank(op) or x.rank)
        return recipe.call(self, op, self.prepared(x))

    def prepared(self, x: Value) -> Value:
        """What a layer reads in place of `x`."""
        return x

    def _convolve_tiles(self, x: Value) -> Value:
        window, dims = [self.divisor(size) for size in x.sizes[2:]], x.rank - 2
        weight = self.weight([4, x.sizes[1], *window], x.dtype)
        settings = window, [0] * dims, [1] * dims, False, [0] * dims, 1
        return self.one("aten.convolution", self.prepared(x), weight, None, *settings)


class QuantizedBuilder(LayerBuilder):
    """Scales are powers of two, so that integer and float kernels give the same values."""

    def prepared(self, x: Value) -> Value:
        if not self.chance(0.85):
            return x
        x = self._dequantized(x, per_channel=self.chance(0.05))
        # The stock fusion looks through a few such ops.
        for _ in range(self.random.choice((0, 0, 1, 2))):
            op = "aten." + self.random.choice(("transpose.int", "transpose.int", "permute", "slice.Tensor"))
            (x,) = recipe_for(op).call(self, op, x)
        return x

    def weight(self, sizes: Sequence[Size], dtype: torch.dtype) -> Value:
        if len(sizes) < 2 and all(isinstance(size, int) for size in sizes):
            return self.whole_eighths(sizes)
        if not self.chance(0.9):
            return super().weight(sizes, dtype)
        order = list(range(len(sizes)))
        if swapped := len(sizes) > 1 and self.chance(0.4):
            order[-2:] = order[:-3:-1]
        held = super().weight([sizes[dim] for dim in inverse(order)], dtype)
        real = self._dequantized(held, per_channel=self.chance(0.2))
        return self.one("aten.transpose.int", real, -2, -1) if swapped else real

    def _dequantized(self, x: Value, per_channel: bool) -> Value:
        unit, parameters = "tensor", (0.125, self.random.choice((0, 3)))
        if per_channel:
            axis = self.static_axis(x) % x.rank
            scales = self.literal(0.125 / 2.0 ** self.draw_indices([x.shape[axis]], 2))
            unit, parameters = "channel", (scales, self.literal(self.draw_indices([x.shape[axis]], 3)), axis)
        # PT2E exports these ops. The stock linalg lowering hangs on `aten.quantize_per_channel`.
        decomposed = self.chance(0.2) or (per_channel and x not in self.literals())
        if x in self.literals():
            integers = self.literal((self.draw_indices(x.shape, 41) - 20).to(torch.int8))
        elif decomposed:
            integers = self.one(f"quantized_decomposed.quantize_per_{unit}", x, *parameters, *_INT8)
        else:
            quantized = self.one(f"aten.quantize_per_{unit}", x, *parameters, torch.qint8)
            if self.chance(0.1):
                return self.one("aten.dequantize.self", quantized)
            integers = self.one("aten.int_repr", quantized)
        if decomposed:
            return self.one(f"quantized_decomposed.dequantize_per_{unit}", integers, *parameters, *_INT8)
        quantized = self.one(f"aten._make_per_{unit}_quantized_tensor", integers, *parameters)
        return self.one("aten.dequantize.self", quantized)


def random_layers(random: Random, hardships: Hardships = NONE) -> Program:
    return LayerBuilder(random, hardships).draw_program()


def random_quantized_layers(random: Random, hardships: Hardships = NONE) -> Program:
    return QuantizedBuilder(random, hardships).draw_program()
