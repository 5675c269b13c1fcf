"""Chooses the PyTorch decompositions that run before import."""

from collections.abc import Callable
from typing import Any

import torch
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

Decompositions = dict[Any, Callable[..., Any]]

aten = torch.ops.aten


def default_decompositions(output_type: str) -> Decompositions:
    """The stock table, less the ops that are better kept whole."""
    kept = {aten.channel_shuffle, aten.native_channel_shuffle}
    return {op: rule for op, rule in get_decomposition_table().items() if op.overloadpacket not in kept}
