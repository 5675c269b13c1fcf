"""Reshapes, reductions, dynamic sizes, and the cheapest place for what must remain."""

import torch
import torch.nn.functional as F

from .case import CUBE, XY, Case, X, first, last


def channel_norm(t: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    variance, mean = torch.var_mean(t, 1, keepdim=True, correction=0)
    shape = (-1,) + (1,) * (t.dim() - 2)
    return (t - mean) * torch.rsqrt(variance + 1e-5) * weight.view(shape) + bias.view(shape)


def to_windows(t: torch.Tensor) -> torch.Tensor:
    """Cut a [2, 4, 6, 3] image into 2 by 2 windows, as Swin does."""
    return t.view(2, 2, 2, 3, 2, 3).transpose(2, 3).reshape(12, 4, 3)


def from_windows(t: torch.Tensor) -> torch.Tensor:
    return t.view(2, 2, 3, 2, 2, 3).transpose(2, 3).reshape(2, 4, 6, 3)


GRAPHS = [
    Case(
        "layer_norm",
        X,
        lambda x, w, b: first(F.gelu(F.layer_norm(last(x), (3,), w, b))),
        lambda x, w, b: F.gelu(channel_norm(x, w, b)),
        {"w": (3,), "b": (3,)},
    ),
    Case("softmax", CUBE, lambda x: first(last(x).softmax(-1)), lambda x: x.softmax(1)),
    Case("reduce_drops_dim", X, lambda x: last(x).amax(1).transpose(1, 2), lambda x: x.amax(2)),
    Case("argmax", X, lambda x: last(x).argmax(-1), lambda x: x.argmax(1)),
    Case("flat_argmax_reads_order", X, lambda x: last(x).argmax()),
    Case(
        "select",
        {"x": (4, 2, 5, 3)},
        lambda x: x.permute(3, 0, 1, 2)[:, 1:3, 0].permute(1, 2, 0) + 1,
        lambda x: x[1:3, 0] + 1,
    ),
    Case(
        "unsqueeze",
        {"x": (3, 3, 3)},
        lambda x: x.permute(1, 2, 0).unsqueeze(1).sin().permute(3, 0, 1, 2),
        lambda x: x.unsqueeze(2).sin(),
    ),
    Case(
        "tokens", X, lambda x: last(x).reshape(2, 20, 3).tanh().transpose(1, 2), lambda x: x.flatten(2).tanh()
    ),
    Case(
        "split_heads",
        {"x": (2, 6, 5)},
        lambda x: x.transpose(1, 2).reshape(2, 5, 2, 3).exp().permute(0, 2, 3, 1),
        lambda x: x.view(2, 2, 3, 5).exp(),
    ),
    Case(
        "merge_reorders",
        X,
        lambda x: last(x).reshape(2, 4, 15).sin().transpose(1, 2),
        lambda x: x.permute(0, 3, 1, 2).reshape(2, 15, 4).sin(),
    ),
    Case(
        "shuffle_channels_last",
        {"x": (1, 6, 6, 6)},
        lambda x: last(F.channel_shuffle(first(x), 2)),
        lambda x: x.view(1, 6, 6, 2, 3).transpose(3, 4).reshape(1, 6, 6, 6),
    ),
    Case(
        "pixel_round_trip",
        {"x": (1, 8, 3, 5)},
        lambda x: F.pixel_unshuffle(F.pixel_shuffle(x, 2).sigmoid(), 2),
        lambda x: x.sigmoid(),
    ),
    Case(
        "chunk_gate",
        {"x": (2, 6, 5)},
        lambda x: F.glu(x.transpose(1, 2), -1).transpose(1, 2),
        lambda x: F.glu(x, 1),
    ),
    Case("flip_cumsum", X, lambda x: first(last(x).flip(1).cumsum(2)), lambda x: x.flip(2).cumsum(3)),
    Case(
        "prelu_binds_axis_one",
        CUBE,
        lambda x, c: last(F.prelu(first(x), c)),
        lambda x, c: torch.where(x > 0, x, x * c),
        {"c": (4,)},
    ),
    Case(
        "position_embedding",
        {"x": (2, 3, 4)},
        lambda x, table: (x.transpose(1, 2) + F.embedding(torch.arange(1, 5), table)).transpose(1, 2),
        lambda x, table: x + table.t()[:, 1:5],
        {"table": (6, 3)},
    ),
    Case("two_become_one", XY, lambda x, y: last(x) + last(y), lambda x, y: last(x + y)),
    Case(
        "after_the_slice",
        {"x": (2, 8, 8, 8)},
        lambda x: last(x).relu()[:, :2, :3] + 1,
        lambda x: last(x.relu()[:, :, :2, :3]) + 1,
    ),
    Case(
        "before_the_interleave",
        X,
        lambda x: last(x.repeat_interleave(4, 2)),
        lambda x: last(x).repeat_interleave(4, 1),
    ),
    Case(
        "on_the_narrow_operand",
        {"x": (2, 3, 4, 5), "y": (4, 5, 3)},
        lambda x, y: first(last(x) + y),
        lambda x, y: x + y.permute(2, 0, 1),
    ),
    Case(
        "three_layouts",
        {"x": (3, 4, 5), "y": (3, 4, 5)},
        lambda x, y: (
            (x.permute(1, 2, 0).sin().permute(1, 2, 0) + y.permute(2, 0, 1)).transpose(0, 1).transpose(1, 2)
        ),
        lambda x, y: x.sin() + y,
    ),
    Case(
        "dynamic_interleave",
        X,
        lambda x, c: first((last(x) + c).repeat_interleave(2, 1)),
        lambda x, c: (x + c.view(3, 1, 1)).repeat_interleave(2, 2),
        {"c": (3,)},
        {"x": (0, 2)},
    ),
    Case(
        "dynamic_tokens",
        X,
        lambda x: last(x).flatten(1, 2).softmax(-1).transpose(1, 2),
        lambda x: x.flatten(2).softmax(1),
        dynamic={"x": (0, 2)},
    ),
    Case(
        "window_round_trip",
        {"x": (2, 4, 6, 3)},
        lambda x, c: from_windows(to_windows(x).tanh() * c),
        lambda x, c: x.tanh() * c,
        {"c": (3,)},
    ),
    Case(
        "softmax_in_windows",
        {"x": (2, 4, 6, 3)},
        lambda x: from_windows(to_windows(x).softmax(-1)),
        lambda x: x.softmax(-1),
    ),
    Case(
        "mean_over_windows",
        {"x": (2, 4, 6, 3)},
        lambda x: from_windows((w := to_windows(x)) - w.mean(1, keepdim=True)),
        lambda x: ((w := x.view(2, 2, 2, 3, 2, 3)) - w.mean((2, 4), keepdim=True)).view(2, 4, 6, 3),
    ),
    Case("repeat", X, lambda x: first(last(x).repeat(1, 2, 1, 3)), lambda x: x.repeat(1, 3, 2, 1)),
    Case(
        "squeeze",
        {"x": (3, 1, 3, 3)},
        lambda x: x.permute(2, 3, 1, 0).squeeze(2).cos().permute(2, 0, 1),
        lambda x: x.squeeze(1).cos(),
    ),
    Case("variance", CUBE, lambda x: last(x).var((1, 3)), lambda x: x.var((1, 2))),
    Case("sum_of_everything", X, lambda x: last(x).sum(), lambda x: x.sum()),
    Case(
        "max_with_indices",
        CUBE,
        lambda x: tuple(r.transpose(1, 2) for r in last(x).max(2)),
        lambda x: tuple(x.max(3)),
    ),
    Case("any", CUBE, lambda x: (last(x) > 1).any(-1), lambda x: (x > 1).any(1)),
    Case(
        "vector_norm",
        CUBE,
        lambda x: torch.linalg.vector_norm(last(x), dim=-1),
        lambda x: torch.linalg.vector_norm(x, dim=1),
    ),
    Case("roll", CUBE, lambda x: first(last(x).roll((1, -2), (1, 3))), lambda x: x.roll((1, -2), (2, 1))),
    Case("sort", CUBE, lambda x: tuple(first(r) for r in last(x).sort(-1)), lambda x: tuple(x.sort(1))),
    Case("topk", CUBE, lambda x: first(last(x).topk(2, 1).values), lambda x: x.topk(2, 2).values),
    Case(
        "split",
        CUBE,
        lambda x: tuple(first(r) + 1 for r in last(x).split([1, 3], 1)),
        lambda x: tuple(r + 1 for r in x.split([1, 3], 2)),
    ),
    Case(
        "unbind_and_stack",
        CUBE,
        lambda x: first(torch.stack(last(x).unbind(1)[::-1], 1)),
        lambda x: x.flip(2),
    ),
    Case(
        "slice_scatter",
        {"x": (2, 4, 4, 4), "y": (2, 2, 4, 4)},
        lambda x, y: first(last(x).slice_scatter(last(y), 3, 1, 3)),
        lambda x, y: x.slice_scatter(y, 1, 1, 3),
    ),
    Case(
        "index_select",
        CUBE,
        lambda x, c: first(last(x).index_select(1, c)),
        lambda x, c: x.index_select(2, c),
        {"c": torch.tensor([3, 0, 0, 2])},
    ),
    Case(
        "gather",
        CUBE,
        lambda x, c: first(last(x).gather(3, c)),
        lambda x, c: x.gather(1, first(c)),
        {"c": (torch.arange(128) ** 2 // 7 % 4).view(2, 4, 4, 4)},
    ),
    Case(
        "batch_norm",
        CUBE,
        lambda x, m, w: last(F.batch_norm(first(x), m, w.exp(), w, m)),
        lambda x, m, w: (x - m) * torch.rsqrt(w.exp() + 1e-5) * w + m,
        {"m": (4,), "w": (4,)},
    ),
    Case(
        "run_time_bias",
        {"x": (2, 4, 4, 4), "y": (4,)},
        lambda x, y: first(last(x) + y),
        lambda x, y: x + y.view(4, 1, 1),
    ),
    Case(
        "dynamic_channels",
        CUBE,
        lambda x: first((p := last(x)) - p.mean(-1, keepdim=True)),
        lambda x: x - x.mean(1, keepdim=True),
        dynamic={"x": (1, 3)},
    ),
    Case(
        "dynamic_size_is_read",
        X,
        lambda x: first((p := last(x)) * p.shape[1]),
        lambda x: x * x.shape[2],
        dynamic={"x": (2, 3)},
    ),
    Case(
        "dynamic_cat",
        XY,
        lambda x, y: first(torch.cat([last(x), last(y)], 1)),
        lambda x, y: torch.cat([x, y], 2),
        dynamic={"x": (2,), "y": (2,)},
    ),
]
