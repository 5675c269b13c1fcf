"""The workarounds that come before the FX importer: PyTorch's decompositions, and edits of the graph."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch._decomp import decomposition_table
from torch.export import ExportedProgram
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

from ..aten import pools
from ..fault import FAULTS, TOSA, Stage, fault, rows_of
from ..resizes import pytorch as _resize_rows  # noqa: F401
from . import (  # noqa: F401
    attention,
    complex_numbers,
    control_flow,
    decompositions,
    detectors,
    indices,
    moves,
    ordering,
    recurrent,
    sizes,
    special,
)

Decompositions = dict[Any, Callable[..., Any]]

aten = torch.ops.aten


def default_decompositions(output_type: str) -> Decompositions:
    """The stock table, less the ops that are better kept whole for `output_type`."""
    kept = {aten.channel_shuffle, aten.native_channel_shuffle}
    table = {op: rule for op, rule in get_decomposition_table().items() if op.overloadpacket not in kept}
    for row in rows_of(Stage.DECOMPOSITIONS, output_type):
        for namespace, name, overload in ((*op.split("."), "default")[:3] for op in row.ops.split()):
            # A quantized op exists only once a quantization library has defined it.
            if packet := getattr(getattr(torch.ops, namespace), name, None):
                table[getattr(packet, overload)] = _named(row.function, f"{namespace}.{name}")
    if output_type == TOSA:
        pool = aten._adaptive_avg_pool2d.default
        table[pool] = partial(_pool_evenly, table[pool])
    return table


def _named(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """A row of several ops may ask which it has got."""
    return partial(function, name=name) if "name" in inspect.signature(function).parameters else function


def decompose(program: ExportedProgram, table: Decompositions) -> ExportedProgram:
    """PyTorch decomposes a few ops in their autograd kernels, before it asks the table. Rows go there too."""
    rows, key = {row.function for row in FAULTS}, torch._C.DispatchKey.Autograd
    with ExitStack() as stack:
        stack.enter_context(recurrent.as_loops())
        for op, rule in table.items():
            if getattr(rule, "func", rule) in rows and key in op.py_kernels and not op._can_decompose():
                stack.enter_context(patch.dict(op.py_kernels, {key: rule}))
                op._dispatch_cache.clear()
                stack.callback(op._dispatch_cache.clear)
        return program.run_decompositions(table)


def repair_graph(module: torch.fx.GraphModule, table: Decompositions, output_type: str | None = None) -> None:
    """`table` holds the decompositions that have run on it."""
    for row in rows_of(Stage.FX_GRAPH, output_type):
        row.function(module, table)
    for body in module.children():
        if isinstance(body, torch.fx.GraphModule):
            repair_graph(body, table, output_type)


def _pool_evenly(decomposition: Callable[..., Any], x: torch.Tensor, size: Sequence[int]) -> Any:
    """Keep an uneven pool for its repair. PyTorch would gather each tap."""
    is_static = all(isinstance(number, int) for number in (*x.shape, *size))
    is_uneven = is_static and any(old % new for old, new in zip(x.shape[-2:], size, strict=True))
    return NotImplemented if is_uneven else decomposition(x, size)


@fault(Stage.DECOMPOSITIONS, "aten._adaptive_avg_pool2d aten._adaptive_avg_pool3d")
def dynamic_average_pool(x: torch.Tensor, size: Sequence[int]) -> Any:
    """PyTorch's decomposition holds only for sizes that the pool divides as it does the example's."""
    if not all(isinstance(number, int) for number in (*x.shape[-len(size) :], *size)):
        return pools.adaptive(x, list(size), name="avg")
    return (
        decomposition_table[aten._adaptive_avg_pool2d.default](x, size) if len(size) == 2 else NotImplemented
    )
