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
def encoder_layer(
    x: Tensor,
    width: int,
    heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    weight: Tensor,
    bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    eps: float,
    *rest: Any,
) -> Tensor:
    """torch-mlir lacks this fused op, which `nn.TransformerEncoderLayer` calls under `no_grad`."""
    norms, up, down = (rest[:2], rest[2:4]), rest[4:6], rest[6:8]
    mask, mask_type = (*rest[8:], None, None)[:2]

    def attend(x: Tensor) -> Tensor:
        parameters = qkv_weight, qkv_bias, weight, bias
        return multi_head_attention(x, x, x, width, heads, *parameters, mask, False, False, mask_type)[0]

    def feed_forward(x: Tensor) -> Tensor:
        return F.linear((F.gelu if use_gelu else F.relu)(F.linear(x, *up)), *down)

    for block, (scale, shift) in zip((attend, feed_forward), norms, strict=True):
        if norm_first:
            x = x + block(F.layer_norm(x, (width,), scale, shift, eps))
        else:
            x = F.layer_norm(x + block(x), (width,), scale, shift, eps)
    return x
