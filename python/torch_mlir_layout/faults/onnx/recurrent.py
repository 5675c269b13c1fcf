"""ONNX's recurrent layers, with their steps unrolled."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..fault import CannotRepair

Activation = Callable[[Tensor], Tensor]

_MOST_STEPS = 2048
_DEFAULTS = {"onnx.RNN": ["Tanh"], "onnx.GRU": ["Sigmoid", "Tanh"], "onnx.LSTM": ["Sigmoid", "Tanh", "Tanh"]}
# Each with the defaults of the alpha and the beta that it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], tuple[float, ...]]] = {
    "relu": (F.relu, ()),
    "tanh": (torch.tanh, ()),
    "sigmoid": (torch.sigmoid, ()),
    "softsign": (F.softsign, ()),
    "softplus": (F.softplus, ()),
    "leakyrelu": (F.leaky_relu, (0.01,)),
    "elu": (F.elu, (1.0,)),
    "hardsigmoid": (lambda x, alpha, beta: (x * alpha + beta).clamp(0, 1), (0.2, 0.5)),
}


def unrolled(
    x: Tensor,
    weights: Tensor,
    recurrences: Tensor,
    biases: Tensor | None = None,
    lengths: Tensor | None = None,
    first_hidden: Tensor | None = None,
    first_cell: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    name: str,
    direction: str = "forward",
    layout: int = 0,
    **attributes: Any,
) -> list[Tensor]:
    x = x.transpose(0, 1) if layout else x
    if not isinstance(count := x.shape[0], int):
        raise CannotRepair("its length is dynamic; fix it with --shape")
    if not 0 < count <= _MOST_STEPS:
        raise CannotRepair(f"it has {count} steps, and from 1 to {_MOST_STEPS} can be unrolled")
    functions, runs = _activations(name, **attributes), []
    zeros = x.new_zeros(x.shape[1], recurrences.shape[2])
    for index in range(weights.shape[0]):
        input_bias, bias = (None, None) if biases is None else biases[index].chunk(2)
        cell = _Cell(recurrences[index], bias, None if peepholes is None else peepholes[index], attributes)
        step: Any = {"onnx.RNN": cell.plain, "onnx.GRU": cell.gated, "onnx.LSTM": cell.long_term}[name]
        activations = [next(functions) for _ in _DEFAULTS[name]]
        firsts = (first_hidden, first_cell)[: 1 + (name == "onnx.LSTM")]
        state = [zeros if first is None else first.select(layout, index) for first in firsts]
        inputs, outputs = F.linear(x, weights[index], input_bias), [zeros] * count
        for time in range(count)[:: -1 if index or direction == "reverse" else 1]:
            new = step(inputs[time], *state, *activations)
            if lengths is None:
                state, outputs[time] = new, new[0]
            else:
                goes_on = (lengths > time)[:, None]
                state = [torch.where(goes_on, *pair) for pair in zip(new, state, strict=True)]
                outputs[time] = torch.where(goes_on, new[0], 0)
        if lengths is not None:
            state = [torch.where((lengths > 0)[:, None], part, 0) for part in state]
        runs.append([torch.stack(outputs), *state])
    every, *last = zip(*runs, strict=True)
    joined = torch.stack(every, 1)
    return [joined.permute(2, 0, 1, 3) if layout else joined, *(torch.stack(part, layout) for part in last)]


def _activations(name: str, **attributes: Any) -> Iterator[Activation]:
    numbers = [iter(attributes.get(f"activation_{word}", ())) for word in ("alpha", "beta")]
    for word in attributes.get("activations", _DEFAULTS[name]) * 2:
        if word.lower() not in _ACTIVATIONS:
            raise CannotRepair(f"it has the activation {word}")
        function, defaults = _ACTIVATIONS[word.lower()]
        values = [next(given, default) for given, default in zip(numbers, defaults, strict=False)]
        yield lambda x, function=function, values=values: function(x, *values)  # type: ignore[misc]


class _Cell:
    """A step takes its input's share of the gates, the state and the activations. It gives the next state."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, peepholes: Tensor | None, attributes: dict[str, Any]
    ):
        self._weight, self._bias, self._attributes = weight, bias, attributes
        self._peepholes = None if peepholes is None else peepholes.chunk(3)
        # A GRU may reset its state between the products for its gates and for its candidate.
        cut = [2 * weight.shape[1]]
        biases = (None, None) if bias is None else bias.tensor_split(cut)
        self._halves = list(zip(weight.tensor_split(cut), biases, strict=True))

    def _clipped(self, x: Tensor) -> Tensor:
        limit = self._attributes.get("clip")
        return x if limit is None else x.clamp(-limit, limit)

    def plain(self, x: Tensor, hidden: Tensor, f: Activation) -> list[Tensor]:
        return [f(self._clipped(x + F.linear(hidden, self._weight, self._bias)))]

    def gated(self, x: Tensor, hidden: Tensor, f: Activation, g: Activation) -> list[Tensor]:
        gates, candidate = x.tensor_split([2 * hidden.shape[1]], 1)
        update, reset = f(self._clipped(gates + F.linear(hidden, *self._halves[0]))).chunk(2, 1)
        if self._attributes.get("linear_before_reset"):
            candidate = candidate + reset * F.linear(hidden, *self._halves[1])
        else:
            candidate = candidate + F.linear(reset * hidden, *self._halves[1])
        return [(1 - update) * g(self._clipped(candidate)) + update * hidden]

    def long_term(
        self, x: Tensor, hidden: Tensor, cell: Tensor, f: Activation, g: Activation, h: Activation
    ) -> list[Tensor]:
        shares = (x + F.linear(hidden, self._weight, self._bias)).chunk(4, 1)

        def gate(index: int, seen: Tensor) -> Tensor:
            peeped = (
                shares[index] if self._peepholes is None else shares[index] + self._peepholes[index] * seen
            )
            return f(self._clipped(peeped))

        admit = gate(0, cell)
        keep = 1 - admit if self._attributes.get("input_forget") else gate(2, cell)
        cell = keep * cell + admit * g(self._clipped(shares[3]))
        return [gate(1, cell) * h(cell), cell]
