"""The ops that a program goes back to PyTorch in, where the dialect has others.

Quantizers and delegates match what `torch.export` makes of a model: `conv2d`, and no `convolution` or prims.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..operators import DTYPE_CODES, dtype_of

aten = torch.ops.aten
Sizes = list[int]


def _convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
    *_flags: bool,
) -> Any:
    rank = weight.dim() - 2
    if not transposed:
        return getattr(torch, f"conv{rank}d")(x, weight, bias, stride, padding, dilation, groups)
    convolve = getattr(torch, f"conv_transpose{rank}d")
    return convolve(x, weight, bias, stride, padding, output_padding or [0], groups, dilation)


def _pad(x: Tensor, pads: Sizes, value: float) -> Any:
    return F.pad(x, pads, value=value) if x.is_floating_point() else aten.constant_pad_nd(x, pads, value)


def _interpolate(
    x: Tensor, size: Any, scales: Any, mode: str, align_corners: bool | None, recompute: Any, antialias: bool
) -> Any:
    align_corners = None if mode.startswith("nearest") else align_corners
    return F.interpolate(x, size, scales, mode, align_corners, recompute or None, antialias)


def _max_pool1d(x: Tensor, kernel: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes, ceil: bool) -> Any:
    """PyTorch's own op fixes a dynamic length."""
    if all(isinstance(size, int) for size in x.shape):
        return torch.max_pool1d(x, kernel, stride, padding, dilation, ceil)
    window = (1, *kernel), (1, *(stride or kernel)), (0, *padding), (1, *dilation)
    return torch.max_pool2d(x.unsqueeze(-2), *window, ceil).squeeze(-2)


def _average_pool(rank: int, x: Tensor, kernel: Sizes, stride: Sizes, *rest: Any) -> Any:
    """The conversion of ONNX appends the dilations to the strides."""
    if set(stride[rank:]) - {1}:
        raise ValueError("PyTorch has no dilated average pool")
    return getattr(aten, f"avg_pool{rank}d")(x, kernel, stride[:rank], *rest)


def _item(x: Tensor) -> Any:
    return x.item()


EQUIVALENTS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("aten.convolution", "aten._convolution"), _convolution),
    # The dialect's tensors have no strides, and these ops depend on those of PyTorch's.
    **dict.fromkeys(("aten.view", "aten._unsafe_view"), torch.reshape),
    "aten.view.dtype": lambda x, dtype: x.contiguous().view(dtype_of(dtype)),
    "aten.view_as_complex": lambda x: torch.view_as_complex(x.contiguous()),
    "aten.as_strided": lambda x, *rest: x.clone(memory_format=torch.contiguous_format).as_strided(*rest),
    "aten.broadcast_to": Tensor.expand,
    "aten.constant_pad_nd": _pad,
    **{f"aten.avg_pool{rank}d": partial(_average_pool, rank) for rank in (1, 2, 3)},
    "aten.max_pool1d": _max_pool1d,
    "aten.index.Tensor_hacked_twin": aten.index.Tensor,
    "aten.index_put.hacked_twin": aten.index_put.default,
    "aten.__interpolate.size_list_scale_list": _interpolate,
    "aten.add.Scalar": lambda x, number, alpha: torch.add(x, number, alpha=alpha),
    "aten.sub.Scalar": lambda x, number, alpha: torch.sub(x, number, alpha=alpha),
    "aten.mul.Scalar": torch.mul,
    "aten.div.Scalar": torch.div,
    "aten._assert_tensor_metadata": lambda *_: None,
    **dict.fromkeys(("aten.item", "aten.ScalarImplicit", "aten.IntImplicit", "aten.FloatImplicit"), _item),
    "aten.Int.Tensor": lambda x: torch.sym_int(x.item()),
    "aten.Float.Tensor": lambda x: torch.sym_float(x.item()),
    "prim.NumToTensor.Scalar": torch.tensor,
    "prim.dtype": lambda x: DTYPE_CODES[x.dtype],
    "prim.device": lambda x: x.device,
    "prims.split_dim": lambda x, dim, outer: x.unflatten(dim, (outer, x.shape[dim] // outer)),
    "prims.collapse": torch.flatten,
    "prims.squeeze": lambda x, dims: x.squeeze(tuple(dims)),
    "prims.sqrt": torch.sqrt,
    "prims.view_of": lambda x: x,
    "prims.convert_element_type": lambda x, dtype: x.to(dtype_of(dtype)),
}
