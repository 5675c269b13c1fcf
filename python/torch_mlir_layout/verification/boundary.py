"""Calls a function with other layouts, or with integers for floats, as if it had its original signature."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..quantized.facts import Quantization

_NHWC = (0, 2, 3, 1)


@dataclass(frozen=True)
class Boundary:
    channels_last_io: bool = False
    inputs: Mapping[int, Sequence[int]] = field(default_factory=dict)
    outputs: Mapping[int, Sequence[int]] = field(default_factory=dict)
    quantization: Quantization = field(default_factory=Quantization)

    def call(
        self, function: Callable[..., Sequence[np.ndarray]], arguments: Sequence[np.ndarray]
    ) -> list[np.ndarray]:
        taken, given = self.quantization.inputs, self.quantization.outputs
        arguments = [taken[i].quantize(a) if i in taken else a for i, a in enumerate(arguments)]
        results = function(*(a.transpose(self.order_of_input(i, a.ndim)) for i, a in enumerate(arguments)))
        results = [given[i].dequantize(r) if i in given else r for i, r in enumerate(results)]
        return [r.transpose(np.argsort(self._order(self.outputs, i, r.ndim))) for i, r in enumerate(results)]

    def order_of_input(self, index: int, rank: int) -> Sequence[int]:
        return self._order(self.inputs, index, rank)

    def _order(self, orders: Mapping[int, Sequence[int]], index: int, rank: int) -> Sequence[int]:
        # A report has one order for each index, which may be that of another function, with another rank.
        if len(orders.get(index, ())) == rank > 0:
            return orders[index]
        return _NHWC if self.channels_last_io and rank == 4 else tuple(range(rank))
