"""Takes the place of those of PyTorch's decompositions that differ from its own kernels."""

from typing import Any

import torch
from torch import Tensor

from ..fault import TOSA, Stage, fault

_NONE, _MEAN = 0, 1


@fault(Stage.DECOMPOSITIONS, "aten.bilinear")
def bilinear(left: Tensor, right: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """PyTorch's decomposition multiplies all three before it sums, which makes a NaN of an infinity."""
    weighted = (left[..., None, :, None] * weight).sum(-2)
    result = (weighted * right.unsqueeze(-2)).sum(-1)
    return result if bias is None else result + bias


@fault(Stage.DECOMPOSITIONS, "aten.multilabel_margin_loss_forward")
def multilabel_margin_loss(x: Tensor, target: Tensor, reduction: int) -> Any:
    """PyTorch's decomposition keeps a NaN that its kernel passes over."""
    scores, labels = torch.atleast_2d(x, target)
    is_label = (labels < 0).cumsum(1) == 0
    is_target = ((labels[..., None] == torch.arange(scores.shape[1])) & is_label[..., None]).any(1)
    gaps = 1 - scores.gather(1, labels.clamp(min=0) * is_label)[..., None] + scores[:, None]
    counts = (gaps > 0) & is_label[..., None] & ~is_target[:, None]
    losses = (gaps.masked_fill(~counts, 0).sum((1, 2)) / scores.shape[1]).reshape(x.shape[:-1])
    loss = losses if reduction == _NONE else losses.mean() if reduction == _MEAN else losses.sum()
    return loss, is_target.to(x.dtype).reshape(target.shape)


@fault(Stage.DECOMPOSITIONS, "aten.index_fill.int_Scalar aten.index_fill.int_Tensor", output_types=[TOSA])
def index_fill(x: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    """PyTorch's decomposition is a scatter, which TOSA forbids to write one position twice."""
    size = x.shape[dim] if x.dim() else 1
    positions, given = torch.arange(size)[:, None], index.reshape(-1)
    is_filled = ((positions == given) | (positions - size == given)).any(1)
    return x.masked_fill(is_filled.view([-1 if d == dim % x.dim() else 1 for d in range(x.dim())]), value)
