"""Decomposes the fused ops that PyTorch's attention and encoder layers call under `no_grad`."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..fault import Stage, fault

_PADDING_MASK = 1


@fault(Stage.DECOMPOSITIONS, "aten._native_multi_head_attention")
def multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    weight: Tensor,
    bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Any]:
    """torch-mlir lacks this fused op, which `nn.MultiheadAttention` calls under `no_grad`."""
    query, key, value = (
        F.linear(*operands).unflatten(-1, (heads, -1)).transpose(1, 2)
        for operands in zip((query, key, value), qkv_weight.chunk(3), qkv_bias.chunk(3), strict=True)
    )
    scores = query * (width // heads) ** -0.5 @ key.mT
    if mask is not None:
        mask = mask[:, None, None] if mask_type == _PADDING_MASK else mask
        scores = scores.masked_fill(mask.bool(), -torch.inf)
    shares = scores.softmax(-1)
    result = F.linear((shares @ value).transpose(1, 2).flatten(2), weight, bias)
    return result, (shares.mean(1) if average_weights else shares) if need_weights else query.new_empty(0)


@fault(Stage.DECOMPOSITIONS, "aten._transformer_encoder_layer_fwd")
def encoder_layer(x: Tensor, width: int, heads: int, *rest: Any) -> Tensor:
    """torch-mlir lacks this fused op, which `nn.TransformerEncoderLayer` calls under `no_grad`."""
    projections, (use_gelu, norm_first, eps) = rest[:4], rest[4:7]
    norms, up, down = (rest[7:9], rest[9:11]), rest[11:13], rest[13:15]
    mask, mask_type = (*rest[15:], None, None)[:2]

    def attend(x: Tensor) -> Tensor:
        options = mask, False, False, mask_type
        return multi_head_attention(x, x, x, width, heads, *projections + options)[0]

    def feed_forward(x: Tensor) -> Tensor:
        return F.linear((F.gelu if use_gelu else F.relu)(F.linear(x, *up)), *down)

    for block, (scale, shift) in zip((attend, feed_forward), norms, strict=True):
        if norm_first:
            x = x + block(F.layer_norm(x, (width,), scale, shift, eps))
        else:
            x = F.layer_norm(x + block(x), (width,), scale, shift, eps)
    return x
