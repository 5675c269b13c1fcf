"""PyTorch's recurrent layers as loops, where their length is dynamic."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._decomp import decomposition_table

from ..fault import Stage, fault, rows_of
from .control_flow import scan

aten = torch.ops.aten
_PYTORCHS = {
    name: decomposition_table[getattr(aten, name).input] for name in ("lstm", "gru", "rnn_tanh", "rnn_relu")
}


@fault(Stage.DECOMPOSITIONS, " ".join(f"aten.{name}.input" for name in _PYTORCHS))
def dynamic_recurrence(x: Tensor, firsts: Any, weights: Sequence[Tensor], *settings: Any, name: str) -> Any:
    """PyTorch's decomposition unrolls the steps, which fixes their number."""
    has_biases, layers, dropout, is_training, is_bidirectional, batch_first = settings
    kind, sides = name.split(".")[1], 1 + is_bidirectional
    if isinstance(x.shape[batch_first], int) or (dropout and is_training):
        return _PYTORCHS[kind](x, firsts, weights, *settings)
    x, each, lasts = x.transpose(0, 1) if batch_first else x, len(weights) // (layers * sides), []
    for layer in range(layers):
        outputs = []
        for index in range(layer * sides, (layer + 1) * sides):
            of_inputs, *own = weights[index * each : (index + 1) * each]
            gates = F.linear(x.flip(0) if index % sides else x, of_inputs, own.pop(1) if has_biases else None)
            states = [first[index] for first in (firsts if kind == "lstm" else [firsts])]
            *last, output = scan(partial(_step, kind, has_biases), states, [gates], states[:1], *own)
            outputs.append(output.flip(0) if index % sides else output)
            lasts.append(last)
        x = torch.cat(outputs, 2)
    return x.transpose(0, 1) if batch_first else x, *map(torch.stack, zip(*lasts, strict=True))


def _step(kind: str, has_biases: bool, hidden: Tensor, *rest: Tensor) -> list[Tensor]:
    cell, (given, weight, *others) = rest[0], rest[kind == "lstm" :]
    own = F.linear(hidden, weight, others.pop(0) if has_biases else None)
    if kind == "lstm":
        keep, forget, new, show = (given + own).chunk(4, 1)
        cell = forget.sigmoid() * cell + keep.sigmoid() * new.tanh()
        hidden = show.sigmoid() * cell.tanh()
        hidden = F.linear(hidden, others[0]) if others else hidden
        return [hidden, cell, hidden]
    if kind == "gru":
        (reset, update, new), (own_reset, own_update, own_new) = given.chunk(3, 1), own.chunk(3, 1)
        new = (new + (reset + own_reset).sigmoid() * own_new).tanh()
        return [new + (update + own_update).sigmoid() * (hidden - new)] * 2
    return [(given + own).tanh() if kind == "rnn_tanh" else (given + own).relu()] * 2


@contextmanager
def as_loops() -> Iterator[None]:
    """PyTorch also finds the sizes of the results by its decomposition, so the row goes there too."""
    is_on = any(row.function is dynamic_recurrence for row in rows_of(Stage.DECOMPOSITIONS))
    keys = torch._C.DispatchKey.CompositeImplicitAutograd, torch._C.DispatchKey.Autograd
    with ExitStack() as stack:
        for name in _PYTORCHS if is_on else ():
            op, rule = getattr(aten, name).input, partial(dynamic_recurrence, name=f"aten.{name}")
            stack.callback(op._dispatch_cache.clear)
            stack.enter_context(patch.dict(decomposition_table, {op: rule}))
            stack.enter_context(
                patch.dict(op.py_kernels, {key: rule for key in keys if key in op.py_kernels})
            )
            op._dispatch_cache.clear()
        yield
