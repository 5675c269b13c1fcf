"""Takes the place of those of PyTorch's decompositions that differ from its own kernels."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.fx.traceback import get_current_meta

from ..aten.arithmetic import widened
from ..aten.sampling import grid_sample
from ..fault import TOSA, Stage, fault
from .ordering import MOST_COMPARED

aten = torch.ops.aten
_NONE, _MEAN = 0, 1


@fault(Stage.DECOMPOSITIONS, "aten.bilinear")
def bilinear(left: Tensor, right: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """PyTorch's decomposition multiplies all three before it sums, which makes a NaN of an infinity."""
    weighted = (left[..., None, :, None] * weight).sum(-2)
    result = (weighted * right.unsqueeze(-2)).sum(-1).to(left.dtype)
    return result if bias is None else result + bias


@fault(Stage.DECOMPOSITIONS, "aten.slice_copy.Tensor", output_types=[TOSA])
def slice_copy(x: Tensor, *bounds: Any) -> Any:
    """torch-mlir has no lowering for this op, which ExecuTorch's quantizer puts in an adaptive pool."""
    return aten.slice.Tensor(x, *bounds).clone()


@fault(Stage.DECOMPOSITIONS, "aten.multilabel_margin_loss_forward")
def multilabel_margin_loss(x: Tensor, target: Tensor, reduction: int) -> Any:
    """PyTorch's decomposition keeps a NaN that its kernel passes over."""
    scores, labels = torch.atleast_2d(x, target)
    is_label = (labels < 0).cumsum(1) == 0
    is_target = ((labels[..., None] == torch.arange(scores.shape[1])) & is_label[..., None]).any(1)
    gaps = 1 - scores.gather(1, labels.clamp(min=0) * is_label)[..., None] + scores[:, None]
    counts = (gaps > 0) & is_label[..., None] & ~is_target[:, None]
    losses = (gaps.masked_fill(~counts, 0).sum((1, 2)) / scores.shape[1]).reshape(x.shape[:-1])
    return _reduced(losses, reduction), is_target.to(x.dtype).reshape(target.shape)


@fault(Stage.DECOMPOSITIONS, "aten.multi_margin_loss")
def multi_margin_loss(
    x: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1,
    weight: Tensor | None = None,
    reduction: int = _MEAN,
) -> Tensor:
    """PyTorch's decomposition keeps a NaN that its kernel passes over."""
    scores, labels = torch.atleast_2d(x), target.reshape(-1, 1)
    gaps = margin - scores.gather(1, labels) + scores
    terms = gaps if p == 1 else gaps * gaps
    terms = terms if weight is None else terms * weight.reshape(-1)[labels]
    counts = (gaps > 0) & (labels != torch.arange(scores.shape[1]))
    losses = terms.masked_fill(~counts, 0).sum(1) / scores.shape[1]
    return _reduced(losses.reshape(target.shape), reduction)


def _reduced(losses: Tensor, reduction: int) -> Tensor:
    return losses if reduction == _NONE else losses.mean() if reduction == _MEAN else losses.sum()


@fault(Stage.DECOMPOSITIONS, "aten.var_mean.correction aten.std_mean.correction")
def mean_with_a_variance(
    x: Tensor, dim: Sequence[int] | None = None, *, correction: float | None = None, keepdim: bool = False
) -> Any:
    """PyTorch's decomposition gives an infinite mean where its kernel gives a NaN."""
    spreads: dict[Any, Any] = {aten.var_mean: torch.var, aten.std_mean: torch.std}
    spread = spreads.get(getattr(get_current_meta().get("original_aten"), "overloadpacket", None))
    if spread is None or not x.is_floating_point():  # In a norm, both give a NaN in the end.
        return NotImplemented
    dims = list(dim or range(x.dim()))
    mean = x.mean(dims, keepdim) + _lost_on_the_way(x, dims, keepdim)
    return spread(x, dim, correction=correction, keepdim=keepdim), mean


@fault(Stage.DECOMPOSITIONS, "aten.var.correction")
def variance_of_too_few(
    x: Tensor, dim: Sequence[int] | None = None, *, correction: float | None = None, keepdim: bool = False
) -> Any:
    """torch-mlir divides by a negative number if the correction exceeds the count, where PyTorch takes 0."""
    correction = 1 if correction is None else correction
    count = math.prod(x.shape[one] for one in dim or range(x.dim())) if x.dim() else 1
    if correction <= 0 or not x.is_floating_point() or (isinstance(count, int) and count >= correction):
        return NotImplemented
    wide = widened(x)
    counts = torch.scalar_tensor(count, dtype=wide.dtype)
    factor = counts / (counts - correction).clamp(min=0)
    return (aten.var(wide, dim, correction=0, keepdim=keepdim) * factor).to(x.dtype)


@fault(Stage.DECOMPOSITIONS, "aten.native_layer_norm")
def mean_of_a_layer_norm(x: Tensor, shape: Sequence[int], *rest: Any) -> Any:
    """PyTorch's decomposition gives an infinite mean where its kernel gives a NaN."""
    result, mean, scale = decomposition_table[aten.native_layer_norm.default](x, shape, *rest)
    if any(isinstance(size, int) and not size for size in shape):
        return result, torch.zeros_like(mean), scale
    return result, mean + _lost_in_a_norm(x.flatten(-len(shape))).view(mean.shape).to(mean.dtype), scale


@fault(Stage.DECOMPOSITIONS, "aten.native_group_norm")
def group_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, *rest: Any) -> Any:
    """PyTorch's decomposition needs a static batch, and gives an infinite mean for its kernel's NaN."""
    decomposition = decomposition_table[aten.native_group_norm.default]
    if weight is None or all(isinstance(size, int) for size in x.shape[:2]):
        result, mean, scale = decomposition(x, weight, bias, *rest)
    else:
        _, mean, scale = decomposition(widened(x), None, None, *rest)
        # The kernel has one factor and one offset for each channel, which decides what an infinity becomes.
        factors = scale[..., None] * weight.reshape(scale.shape[1], -1)
        offsets = (-mean[..., None] * factors).flatten(1) + (0 if bias is None else bias)
        spread = (..., *[None] * (x.dim() - 2))
        result = widened(x) * factors.flatten(1)[spread] + offsets[spread]
        result, mean, scale = result.to(x.dtype), mean.to(weight.dtype), scale.to(weight.dtype)
    return result, mean + _lost_in_a_norm(x.reshape(*mean.shape, -1)).to(mean.dtype), scale


def _lost_in_a_norm(rows: Tensor) -> Tensor:
    """A norm's kernel takes steps of 32 bytes, and then a last one for the rest of the row."""
    has_a_rest = torch.scalar_tensor(rows.shape[-1] % (32 // rows.element_size()), dtype=torch.int64) != 0
    lost = _lost_on_the_way(rows, [-1], False)
    return lost.masked_fill((rows[..., -1].abs() == math.inf) & has_a_rest, math.nan)


def _lost_on_the_way(x: Tensor, dims: list[int], keepdim: bool) -> Tensor:
    """A running mean is a NaN from the step after an infinity on. This is that NaN, or else 0."""
    is_last = torch.ones((), dtype=torch.bool)
    for dim in dims if x.dim() else ():
        places = torch.arange(x.shape[dim])[(..., *[None] * (x.dim() - 1 - dim % x.dim()))]
        is_last = is_last & (places == x.shape[dim] - 1)
    is_lost = (x.abs() == math.inf) & ~is_last
    return torch.zeros_like(x).masked_fill(is_lost, math.nan).sum(dims, keepdim)


@fault(Stage.DECOMPOSITIONS, "aten.grid_sampler_2d aten.grid_sampler_3d")
def sampled_nan(x: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool) -> Tensor:
    """PyTorch's decomposition drops a NaN of the grid, and spreads one of the image to points outside it."""
    return grid_sample(x, grid, mode, padding, align_corners)


@fault(Stage.DECOMPOSITIONS, "aten.max_unpool2d aten.max_unpool3d", output_types=[TOSA])
def max_unpool(x: Tensor, indices: Tensor, sizes: Sequence[int], *_: Any) -> Tensor:
    """PyTorch's decomposition is a scatter, which TOSA forbids to write one position twice."""
    values, places = x.flatten(-len(sizes)), torch.arange(math.prod(sizes))
    if not isinstance(count := x.numel() * places.numel(), int) or count > MOST_COMPARED:
        raise ValueError(
            "TOSA has no scatter for windows that overlap, and this unpool is too large for a gather"
        )
    is_written = indices.flatten(-len(sizes)).unsqueeze(-2) == places[:, None]
    last = torch.where(is_written, torch.arange(values.shape[-1]), -1).amax(-1)
    return values.gather(-1, last.clamp(min=0)).masked_fill(last < 0, 0).unflatten(-1, sizes)


@fault(Stage.DECOMPOSITIONS, "aten.index_fill.int_Scalar aten.index_fill.int_Tensor", output_types=[TOSA])
def index_fill(x: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    """PyTorch's decomposition is a scatter, which TOSA forbids to write one position twice."""
    size = x.shape[dim] if x.dim() else 1
    positions, given = torch.arange(size)[:, None], index.reshape(-1)
    is_filled = ((positions == given) | (positions - size == given)).any(1)
    return x.masked_fill(is_filled.view([-1 if d == dim % x.dim() else 1 for d in range(x.dim())]), value)


@fault(Stage.DECOMPOSITIONS, "torchao.dequantize_affine")
def dequantize_in_blocks(
    x: Tensor,
    block: Sequence[int],
    scale: Tensor,
    zero_point: Tensor | None,
    _dtype: torch.dtype,
    _lowest: Any = None,
    _highest: Any = None,
    output_dtype: torch.dtype = torch.float32,
) -> Tensor:
    """torch-mlir lacks this op, by which torchao reads a weight that has a scale for each block."""
    counts = [size // side for size, side in zip(x.shape, block, strict=True)]
    blocks = x.reshape([size for pair in zip(counts, block, strict=True) for size in pair]).to(output_dtype)
    spread = [size for count in counts for size in (count, 1)]
    blocks = blocks if zero_point is None else blocks - zero_point.reshape(spread).to(output_dtype)
    return (blocks * scale.reshape(spread)).reshape(x.shape).to(output_dtype)


@fault(Stage.DECOMPOSITIONS, "aten.bitwise_or.Scalar aten.bitwise_xor.Scalar")
def bits_of_a_number(x: torch.Tensor, number: int, *, name: str) -> Any:
    """torch-mlir lacks these ops."""
    other = torch.full((), number, dtype=torch.result_type(x, number))
    return getattr(torch, name.removeprefix("aten."))(x.to(other.dtype), other)
