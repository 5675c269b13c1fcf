"""ONNX's recurrent layers, with their steps unrolled."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..fault import CannotRepair
from .loops import MOST_UNROLLED

Activation = Callable[[Tensor], Tensor]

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
    "thresholdedrelu": (lambda x, alpha: x.masked_fill(x <= alpha, 0), (1.0,)),
    "affine": (lambda x, alpha, beta: x * alpha + beta, (1.0, 0.0)),
    "scaledtanh": (lambda x, alpha, beta: (x * beta).tanh() * alpha, (1.0, 1.0)),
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
    start: Tensor | int = 0,
    *,
    name: str,
    direction: str = "forward",
    layout: int = 0,
    hidden_size: int | None = None,
    activations: Sequence[str] = (),
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    only_direction: int | None = None,
    **options: Any,
) -> list[Tensor]:
    """A step of `loops.recurrent` also has the time of its `start`, and the state of `only_direction`."""
    x = x.transpose(0, 1) if layout else x
    if not isinstance(count := x.shape[0], int):
        raise CannotRepair("its length is dynamic; fix it with --shape")
    if not 0 < count <= MOST_UNROLLED:
        raise CannotRepair(f"it has {count} steps, and from 1 to {MOST_UNROLLED} can be unrolled")
    each, runs = len(_DEFAULTS[name]), []
    functions = list(_activations(activations or _DEFAULTS[name] * 2, activation_alpha, activation_beta))
    zeros = x.new_zeros(x.shape[1], hidden_size or recurrences.shape[2])
    for place, index in enumerate(range(weights.shape[0]) if only_direction is None else [only_direction]):
        input_bias, bias = (None, None) if biases is None else biases[index].chunk(2)
        cell = _Cell(recurrences[index], bias, None if peepholes is None else peepholes[index], **options)
        step: Any = {"onnx.RNN": cell.plain, "onnx.GRU": cell.gated, "onnx.LSTM": cell.long_term}[name]
        firsts = (first_hidden, first_cell)[: 1 + (name == "onnx.LSTM")]
        state = [zeros if first is None else first.select(layout, place) for first in firsts]
        inputs, outputs = F.linear(x, weights[index], input_bias), [zeros] * count
        for time in range(count)[:: -1 if index or direction == "reverse" else 1]:
            new = step(inputs[time], *state, *functions[index * each :][:each])
            if lengths is None:
                state, outputs[time] = new, new[0]
            else:
                goes_on = (lengths > start + time)[:, None]
                state = [torch.where(goes_on, *pair) for pair in zip(new, state, strict=True)]
                outputs[time] = torch.where(goes_on, new[0], 0)
        if lengths is not None:
            state = [torch.where((lengths > 0)[:, None], part, 0) for part in state]
        runs.append([torch.stack(outputs), *state])
    every, *last = zip(*runs, strict=True)
    joined = torch.stack(every, 1)
    return [joined.permute(2, 0, 1, 3) if layout else joined, *(torch.stack(part, layout) for part in last)]


def _activations(
    words: Sequence[str], alphas: Sequence[float], betas: Sequence[float]
) -> Iterator[Activation]:
    numbers = iter(alphas), iter(betas)
    for word in words:
        if word.lower() not in _ACTIVATIONS:
            raise CannotRepair(f"it has the activation {word}")
        function, defaults = _ACTIVATIONS[word.lower()]
        values = [next(given, default) for given, default in zip(numbers, defaults, strict=False)]
        yield lambda x, function=function, values=values: function(x, *values)  # type: ignore[misc]


class _Cell:
    """A step takes its input's share of the gates, the state and the activations. It gives the next state."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        peepholes: Tensor | None,
        clip: float | None = None,
        linear_before_reset: int = 0,
        input_forget: int = 0,
    ):
        self._weight, self._bias, self._clip = weight, bias, clip
        self._linear_before_reset, self._input_forget = linear_before_reset, input_forget
        self._peepholes = None if peepholes is None else peepholes.chunk(3)
        # A GRU may reset its state between the products for its gates and for its candidate.
        cut = [2 * weight.shape[1]]
        biases = (None, None) if bias is None else bias.tensor_split(cut)
        self._halves = list(zip(weight.tensor_split(cut), biases, strict=True))

    def _clipped(self, x: Tensor) -> Tensor:
        return x if self._clip is None else x.clamp(-self._clip, self._clip)

    def plain(self, x: Tensor, hidden: Tensor, f: Activation) -> list[Tensor]:
        return [f(self._clipped(x + F.linear(hidden, self._weight, self._bias)))]

    def gated(self, x: Tensor, hidden: Tensor, f: Activation, g: Activation) -> list[Tensor]:
        gates, candidate = x.tensor_split([2 * hidden.shape[1]], 1)
        update, reset = f(self._clipped(gates + F.linear(hidden, *self._halves[0]))).chunk(2, 1)
        if self._linear_before_reset:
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
        keep = 1 - admit if self._input_forget else gate(2, cell)
        cell = keep * cell + admit * g(self._clipped(shares[3]))
        return [gate(1, cell) * h(cell), cell]
