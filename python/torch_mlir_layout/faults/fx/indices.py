"""Checks the indices that an op's kernel refuses, where the ops that take its place would accept them."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table

from ... import operators
from ..fault import LINALG, Stage, fault
from .decompositions import multilabel_margin_loss

aten = torch.ops.aten


def require_all(flags: Tensor, failure: str) -> None:
    aten._assert_async.msg(flags.all(), failure)


def _require_within(index: Tensor, least: int, size: int, name: str) -> None:
    require_all((index >= least) & (index < size), f"{name} has an index out of bounds")


@fault(Stage.DECOMPOSITIONS, "aten.index_add aten.index_copy", output_types=[LINALG])
def negative_index_of_a_write(
    x: Tensor, dim: int, index: Tensor, *rest: Any, name: str, **keywords: Any
) -> Any:
    """PyTorch's decomposition counts a negative index from the end, which its kernel refuses."""
    require_all(index >= 0, f"{name} has an index out of bounds")
    return decomposition_table[operators.overload(name)](x, dim, torch.atleast_1d(index), *rest, **keywords)


@fault(Stage.DECOMPOSITIONS, "aten.index_fill.int_Scalar aten.index_fill.int_Tensor", output_types=[LINALG])
def negative_index_of_a_fill(x: Tensor, dim: int, index: Tensor, value: Any) -> Any:
    """PyTorch's decomposition is an `index_copy`, which does not count a negative index from the end."""
    places = index.where(index >= 0, index + torch.atleast_1d(x).shape[dim])
    return decomposition_table[aten.index_fill.int_Scalar](x, dim, places, value)


@fault(Stage.DECOMPOSITIONS, "aten.max_unpool2d aten.max_unpool3d", output_types=[LINALG])
def index_of_an_unpool(x: Tensor, indices: Tensor, sizes: Sequence[int], *rest: Any, name: str) -> Any:
    """PyTorch's decomposition lets an index reach into another channel."""
    _require_within(indices, 0, math.prod(sizes), name)
    return decomposition_table[operators.overload(name)](x, indices, sizes, *rest)


@fault(Stage.DECOMPOSITIONS, "aten.multilabel_margin_loss_forward", output_types=[LINALG])
def label_out_of_bounds(x: Tensor, target: Tensor, reduction: int) -> Any:
    """PyTorch's decomposition does not look at what follows the last label, which its kernel checks."""
    _require_within(target, -1, x.shape[-1] if x.dim() else 1, "aten.multilabel_margin_loss")
    return multilabel_margin_loss(x, target, reduction)
