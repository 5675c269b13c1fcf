"""Chooses the PyTorch decompositions that run before import."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

from .attention import encoder_layer, multi_head_attention

Decompositions = dict[Any, Callable[..., Any]]

aten = torch.ops.aten

_PYTORCH_RESIZE = get_decompositions(
    [aten.upsample_bilinear2d.vec, aten.upsample_nearest1d.vec, aten.upsample_nearest2d.vec]
)


def default_decompositions(output_type: str) -> Decompositions:
    """The stock table, less the ops that are better kept whole for `output_type`."""
    kept = {aten.channel_shuffle, aten.native_channel_shuffle}
    table = {op: rule for op, rule in get_decomposition_table().items() if op.overloadpacket not in kept}
    table[aten._native_multi_head_attention.default] = multi_head_attention
    table[aten._transformer_encoder_layer_fwd.default] = encoder_layer
    if output_type == "tosa":
        table[aten.upsample_bilinear2d.vec] = _bilinear_for_tosa
        table[aten.upsample_nearest1d.vec] = table[aten.upsample_nearest2d.vec] = _nearest_for_tosa
        table[aten._adaptive_avg_pool2d.default] = partial(
            _pool_evenly, table[aten._adaptive_avg_pool2d.default]
        )
        # The op exists only once a quantization library has defined it.
        if hasattr(torch.ops.quantized_decomposed, "dequantize_per_channel"):
            table[torch.ops.quantized_decomposed.dequantize_per_channel.default] = _dequantize_per_channel
    return table


def _bilinear_for_tosa(
    x: torch.Tensor, size: Sequence[int] | None, align_corners: bool, scales: Sequence[float] | None
) -> Any:
    """Keep the op, which lowers to `tosa.resize`, wherever that is legal and samples as PyTorch does."""
    exact_sizes = _static_output_sizes(x, size, scales)
    if exact_sizes is not None and x.is_floating_point():
        # tosa.resize takes its scale from the rounded sizes, and ignores align_corners for a size of 1.
        same_points = min(exact_sizes) >= 2 if align_corners else all(s == int(s) for s in exact_sizes)
        sizes = zip(x.shape[2:], map(int, exact_sizes), strict=True)
        if same_points and all(within_tosa_limits(old, new, align_corners) for old, new in sizes):
            return NotImplemented
    return _PYTORCH_RESIZE[aten.upsample_bilinear2d.vec](x, size, align_corners, scales)


def within_tosa_limits(old: int, new: int, align_corners: bool) -> bool:
    """Whether the stock lowering's parameters for one dim pass the checks of RESIZE at TOSA's level 8K."""
    if old == 1:
        numerator, denominator, offset = new, 1, 0
    else:
        steps = (new - 1, old - 1) if align_corners else (new, old)
        numerator, denominator = (2 * count // math.gcd(*steps) for count in steps)
        offset = 0 if align_corners else (denominator - numerator) // 2
    border = denominator * (new - 1) - numerator * (old - 1) + offset
    return (
        max(old, new) < 16384
        and numerator <= 2048
        and numerator // denominator <= 256
        and denominator < 16 * numerator
        and -numerator <= offset < 16 * numerator
        and -16 * numerator <= border < numerator
    )


def _nearest_for_tosa(x: torch.Tensor, size: Sequence[int] | None, scales: Sequence[float] | None) -> Any:
    """Enlarge by whole factors with interleaves, which a layout can cross; otherwise gather.

    The op cannot be kept: the stock pipeline turns it into one that has no TOSA lowering.
    """
    exact_sizes = _static_output_sizes(x, size, scales)
    if exact_sizes is None or any(new % old for new, old in zip(exact_sizes, x.shape[2:], strict=True)):
        op = aten.upsample_nearest1d.vec if x.dim() == 3 else aten.upsample_nearest2d.vec
        return _PYTORCH_RESIZE[op](x, size, scales)
    for dim, new in enumerate(exact_sizes, start=2):
        if new != x.shape[dim]:
            x = x.repeat_interleave(int(new) // x.shape[dim], dim)
    return x.clone()


def _pool_evenly(decomposition: Callable[..., Any], x: torch.Tensor, size: Sequence[int]) -> Any:
    """Keep an uneven pool for its repair. PyTorch would gather each tap."""
    is_static = _static_output_sizes(x, size, None) is not None
    is_uneven = is_static and any(old % new for old, new in zip(x.shape[-2:], size, strict=True))
    return NotImplemented if is_uneven else decomposition(x, size)


def _static_output_sizes(
    x: torch.Tensor, size: Sequence[int] | None, scales: Sequence[float] | None
) -> Sequence[float] | None:
    """The spatial sizes of a resize before rounding, or None if any size is dynamic."""
    if not all(isinstance(number, int | float) for number in (*x.shape, *(size or ()), *(scales or ()))):
        return None
    return size or [old * scale for old, scale in zip(x.shape[2:], scales or (), strict=True)]


def _dequantize_per_channel(
    x: torch.Tensor,
    scales: torch.Tensor,
    zero_points: torch.Tensor | None,
    axis: int,
    *_range_and_dtype: Any,
    out_dtype: torch.dtype | None = None,
) -> torch.Tensor:
    """The stock TOSA lowering has no pattern for this op, which PT2E puts on every weight."""
    shape = [1] * x.dim()
    shape[axis] = -1
    values = x.to(torch.float32)
    if zero_points is not None:
        values = values - zero_points.to(torch.float32).view(shape)
    return (values * scales.to(torch.float32).view(shape)).to(out_dtype or torch.float32)
