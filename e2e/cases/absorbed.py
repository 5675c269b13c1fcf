"""Permutes, shuffles and interleaves that a neighbouring matmul or convolution takes in."""

import torch
import torch.nn.functional as F

from .case import Case, X, first, last

_ORDER = torch.arange(6).view(2, 3).t().flatten()
_HALVES = torch.arange(12).view(2, 6).t().flatten()
_IMAGE = {"x": (1, 6, 5, 5)}
_ATTENTION = {"q": (1, 6, 2, 4), "k": (1, 2, 5, 4), "v": (1, 2, 5, 4), "mask": (1, 1, 2, 5)}


def shuffle(t: torch.Tensor) -> torch.Tensor:
    return F.channel_shuffle(t, 2)


def gather_shuffle(t: torch.Tensor) -> torch.Tensor:
    """`shuffle` of six channels with no permute in it, for a `best` that should count none."""
    return t.index_select(1, _ORDER)


def repeated_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return (q @ k.repeat_interleave(3, 1).transpose(2, 3) / 2 + mask).softmax(-1) @ v.repeat_interleave(3, 1)


def grouped_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    scores = (q.view(1, 2, 6, 4) @ k.transpose(2, 3)).view(1, 6, 2, 5) / 2 + mask
    return (scores.softmax(-1).view(1, 2, 6, 5) @ v).view(1, 6, 2, 4)


def split_unit(t: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    """A ShuffleNetV2 unit up to its shuffle."""
    kept, worked = t.chunk(2, 1)
    return torch.cat([kept, F.conv2d(worked, w).relu()], 1)


ABSORBED = [
    Case("matmul_identity", {"x": (3, 4), "y": (5, 3)}, lambda x, y: (x.t() @ y.t()).t(), lambda x, y: y @ x),
    Case(
        "identity_is_no_swap",
        {"x": (4, 4), "y": (4, 4)},
        lambda x, y: x.permute(0, 1) @ y,
        lambda x, y: x @ y,
    ),
    Case(
        "linear_over_channels",
        {"x": (1, 3, 4, 5)},
        lambda x, w, b: first(F.gelu(F.linear(last(x), w, b))),
        lambda x, w, b: F.gelu(F.conv2d(x, w.view(6, 3, 1, 1), b)),
        {"w": (6, 3), "b": (6,)},
    ),
    Case(
        "flatten_into_linear",
        X,
        lambda x, w: F.linear(last(x).flatten(1), w),
        lambda x, w: F.linear(x.flatten(1), first(w.view(7, 4, 5, 3)).flatten(1)),
        {"w": (7, 60)},
    ),
    Case(
        "shuffle_into_conv",
        {"x": (1, 6, 5, 5)},
        lambda x, w: F.conv2d(F.channel_shuffle(x, 2).relu(), w),
        lambda x, w: F.conv2d(x.relu(), w.index_select(1, _ORDER.argsort())),
        {"w": (4, 6, 3, 3)},
    ),
    Case(
        "conv_then_shuffle",
        {"x": (1, 4, 5, 5)},
        lambda x, w, b: F.channel_shuffle(F.conv2d(x, w, b).relu(), 2),
        lambda x, w, b: F.conv2d(x, w.index_select(0, _ORDER), b.index_select(0, _ORDER)).relu(),
        {"w": (6, 4, 1, 1), "b": (6,)},
    ),
    Case(
        "shuffle_into_grouped_conv",
        {"x": (1, 6, 5, 5)},
        lambda x, w: F.conv2d(F.channel_shuffle(x, 2), w, groups=2),
        constants={"w": (4, 3, 1, 1)},
    ),
    Case(
        "batch_dims_in_any_order",
        {"x": (2, 3, 2, 4, 5), "y": (2, 3, 2, 5, 4)},
        lambda x, y: (x.permute(1, 2, 0, 3, 4) @ y.permute(1, 2, 0, 3, 4)).permute(2, 0, 1, 3, 4),
        lambda x, y: x @ y,
    ),
    Case(
        "bmm_identity",
        {"x": (4, 4, 4), "y": (4, 4, 4)},
        lambda x, y: torch.bmm(x.transpose(1, 2), y.transpose(1, 2)).transpose(1, 2),
        lambda x, y: torch.bmm(y, x),
    ),
    Case(
        "linear_over_batch_of_images",
        {"x": (2, 4, 4, 4)},
        lambda x, w: first(F.linear(last(x), w)),
        lambda x, w: F.conv2d(x, w.view(4, 4, 1, 1)),
        {"w": (4, 4)},
    ),
    Case(
        "linear_then_reorder",
        {"x": (2, 5)},
        lambda x, w: F.linear(x, w).view(2, 2, 3, 4).permute(0, 2, 3, 1),
        lambda x, w: F.linear(x, w.view(2, 3, 4, 5).permute(1, 2, 0, 3).reshape(24, 5)).view(2, 3, 4, 2),
        {"w": (24, 5)},
    ),
    Case("repeated_keys_and_values", _ATTENTION, repeated_attention, grouped_attention),
    Case(
        "repeated_keys_and_values_fused",
        _ATTENTION,
        lambda q, k, v, mask: F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True),
        grouped_attention,
    ),
    Case(
        "tiled_keys_are_not_grouped",
        {"q": (1, 4, 2, 4), "k": (1, 2, 4, 5)},
        lambda q, k: q @ k.repeat(1, 2, 1, 1),
    ),
    Case(
        "shuffle_through_batch_norm",
        _IMAGE,
        lambda x, m, w: F.conv2d(F.batch_norm(shuffle(x), m, m.exp(), m, m), w),
        lambda x, m, w: F.conv2d(F.batch_norm(gather_shuffle(x), m, m.exp(), m, m), w),
        {"m": (6,), "w": (4, 6, 1, 1)},
    ),
    Case(
        "shuffle_through_pools",
        _IMAGE,
        lambda x, w: F.conv2d(F.avg_pool2d(F.max_pool2d(shuffle(x), 2, 1), 2), w),
        lambda x, w: F.conv2d(F.avg_pool2d(F.max_pool2d(gather_shuffle(x), 2, 1), 2), w),
        {"w": (4, 6, 1, 1)},
    ),
    Case(
        "shuffle_through_depthwise",
        _IMAGE,
        lambda x, d, b, w: F.conv2d(F.conv2d(shuffle(x), d, b, groups=6), w),
        lambda x, d, b, w: F.conv2d(F.conv2d(gather_shuffle(x), d, b, groups=6), w),
        {"d": (6, 1, 3, 3), "b": (6,), "w": (4, 6, 1, 1)},
    ),
    Case(
        "shuffle_through_depthwise_multiplier",
        _IMAGE,
        lambda x, d, w: F.conv2d(F.conv2d(shuffle(x), d, groups=6), w),
        constants={"d": (12, 1, 3, 3), "w": (4, 12, 1, 1)},
    ),
    Case(
        "grouped_conv_then_shuffle",
        _IMAGE,
        lambda x, w: shuffle(F.conv2d(x, w, groups=2)),
        constants={"w": (6, 3, 1, 1)},
    ),
    Case(
        "shuffle_into_transposed_conv",
        _IMAGE,
        lambda x, w: F.conv_transpose2d(shuffle(x), w, stride=2),
        lambda x, w: F.conv_transpose2d(gather_shuffle(x), w, stride=2),
        {"w": (6, 6, 2, 2)},
    ),
    Case(
        "transposed_conv_then_shuffle",
        _IMAGE,
        lambda x, w, b: shuffle(F.conv_transpose2d(x, w, b)),
        lambda x, w, b: gather_shuffle(F.conv_transpose2d(x, w, b)),
        {"w": (6, 6, 2, 2), "b": (6,)},
    ),
    Case(
        "shuffle_into_conv1d",
        {"x": (2, 6, 6)},
        lambda x, w: F.conv1d(shuffle(x), w),
        lambda x, w: F.conv1d(gather_shuffle(x), w),
        {"w": (6, 6, 3)},
    ),
    Case(
        "shuffle_into_conv3d",
        {"x": (1, 6, 3, 3, 3)},
        lambda x, w: F.conv3d(shuffle(x), w),
        lambda x, w: F.conv3d(gather_shuffle(x), w),
        {"w": (2, 6, 2, 2, 2)},
    ),
    Case(
        "shuffle_into_tied_weight",
        _IMAGE,
        lambda x, w: F.conv2d(shuffle(x), w) + F.conv2d(x, w).sin(),
        lambda x, w: F.conv2d(gather_shuffle(x), w) + F.conv2d(x, w).sin(),
        {"w": (6, 6, 1, 1)},
    ),
    Case("shuffle_into_run_time_weight", {**_IMAGE, "w": (4, 6, 1, 1)}, lambda x, w: F.conv2d(shuffle(x), w)),
    Case(
        "shuffle_into_linear",
        _IMAGE,
        lambda x, w: F.linear(shuffle(x).relu().mean((2, 3)), w),
        lambda x, w: F.linear(gather_shuffle(x).relu().mean((2, 3)), w),
        {"w": (4, 6)},
    ),
    Case(
        "shuffle_through_cat",
        {**_IMAGE, "y": (1, 2, 5, 5)},
        lambda x, y, w: F.conv2d(torch.cat([shuffle(x), y], 1), w),
        lambda x, y, w: F.conv2d(torch.cat([gather_shuffle(x), y], 1), w),
        {"w": (4, 8, 1, 1)},
    ),
    Case(
        "shuffle_through_cat_and_split",
        {"x": (1, 12, 3, 3)},
        lambda x, u, v, w: F.conv2d(shuffle(split_unit(shuffle(split_unit(x, u)), v)), w),
        lambda x, u, v, w: F.conv2d(split_unit(split_unit(x, u)[:, _HALVES], v)[:, _HALVES], w),
        {"u": (6, 6, 1, 1), "v": (6, 6, 1, 1), "w": (4, 12, 1, 1)},
    ),
]
