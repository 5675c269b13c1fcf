"""Elementwise regions, constants at their edges, and the interleave idiom."""

import torch
import torch.nn.functional as F

from .case import CUBE, XY, Case, X, first, last

REGIONS = [
    Case("inverse_pair", X, lambda x: first(last(x)) + 1, lambda x: x + 1),
    Case("mixed_permute_ops", X, lambda x: last(x).transpose(1, 3).movedim(2, 3).relu(), lambda x: x.relu()),
    Case(
        "two_compose",
        {"x": (3, 3, 3)},
        lambda x: x.permute(1, 2, 0).sin().permute(1, 2, 0),
        lambda x: x.sin().permute(2, 0, 1),
    ),
    Case(
        "two_inputs",
        XY,
        lambda x, y: first((last(x) * last(y)).clamp(-1, 1)),
        lambda x, y: (x * y).clamp(-1, 1),
    ),
    Case("bias", CUBE, lambda x, c: first(last(x) + c), lambda x, c: x + c.view(4, 1, 1), {"c": (4,)}),
    Case(
        "bias_on_unit_image",
        {"x": (1, 6, 1, 1)},
        lambda x, c: first(last(x) * c),
        lambda x, c: x * c.view(6, 1, 1),
        {"c": (6,)},
    ),
    Case(
        "constant_needs_moving",
        {"x": (1, 8, 8, 4)},
        lambda x, c: last(first(x) + c),
        lambda x, c: x + c.permute(1, 2, 0),
        {"c": (4, 8, 8)},
    ),
    Case(
        "computed_constant",
        CUBE,
        lambda x, c: first(last(x) * (c.exp() + 1)),
        lambda x, c: x * (c.exp() + 1).permute(2, 0, 1),
        {"c": (4, 4, 4)},
    ),
    Case(
        "constant_used_both_ways",
        {"x": (4, 4)},
        lambda x, c: (x.t() + c).t() * c,
        lambda x, c: (x + c.t()) * c,
        {"c": (4, 4)},
    ),
    Case(
        "bool_constant",
        {"x": (3, 5), "y": (3, 5)},
        lambda x, y, c: torch.where(c, x.t(), y.t()).t(),
        lambda x, y, c: torch.where(c.t(), x, y),
        {"c": torch.arange(15).view(5, 3) % 4 == 0},
    ),
    Case(
        "exponent_broadcasts",
        {"x": (4, 4)},
        lambda x, c: (x.abs().t() ** c).t(),
        lambda x, c: x.abs() ** c.view(4, 1),
        {"c": torch.tensor([1.0, 2.0, 3.0, 4.0])},
    ),
    Case(
        "inner_value_returned",
        CUBE,
        lambda x: ((r := last(x).relu()), first(r)),
        lambda x: (last(r := x.relu()), r),
    ),
    Case("fork", X, lambda x: ((p := last(x)).sin() * p.cos(), p.tanh())),
    Case(
        "interleave", X, lambda x: first(last(x).repeat_interleave(3, 1)), lambda x: x.repeat_interleave(3, 2)
    ),
    Case(
        "stretch2d",
        X,
        lambda x: first(last(x).relu().repeat_interleave(1, 1).repeat_interleave(4, 2) * 2),
        lambda x: x.relu().repeat_interleave(4, 3) * 2,
    ),
    Case(
        "interleave_view_head",
        X,
        lambda x: first(last(x).view(2, 4, 1, 5, 3).expand(-1, -1, 2, -1, -1).reshape(2, 8, 5, 3)),
        lambda x: x.repeat_interleave(2, 2),
    ),
    Case(
        "tile_is_not_interleave",
        CUBE,
        lambda x: first(last(x).unsqueeze(1).expand(-1, 2, -1, -1, -1).reshape(2, 8, 4, 4)),
    ),
    Case(
        "expand_has_second_user",
        X,
        lambda x: (first((e := last(x).unsqueeze(2).expand(-1, -1, 2, -1, -1)).reshape(2, 8, 5, 3)), e + 1),
    ),
    Case("interleave_keeps_permute_small", X, lambda x: last(x).repeat_interleave(4, 1)),
    Case(
        "cat_slice_pad",
        XY,
        lambda x, y: first(F.pad(torch.cat([last(x), last(y)], -1)[:, 1:], (0, 0, 1, 2))),
        lambda x, y: F.pad(torch.cat([x, y], 1)[:, :, 1:], (1, 2)),
    ),
    Case(
        "shared_axis_constant",
        {"x": (2, 4, 4, 4), "y": (2, 4, 4, 4)},
        lambda x, y: (first(last(x)[..., 1:3]), y[..., 1:3] + 1),
        lambda x, y: (x[:, 1:3] + 0, y[..., 1:3] + 1),
    ),
    Case(
        "mean_keepdim",
        CUBE,
        lambda x: first((p := last(x)) - p.mean((1, 2), keepdim=True)),
        lambda x: x - x.mean((2, 3), keepdim=True),
    ),
    Case(
        "cat_would_multiply",
        {"x": (2, 5, 3), "y": (2, 4, 5), "z": (2, 6, 5)},
        lambda x, y, z: torch.cat([x.transpose(1, 2), y, z], 1),
    ),
    Case("tril_reads_its_index", {"x": (4, 4)}, lambda x: x.t().tril().t()),
    Case("lower_rank_operand", {"x": (3, 5), "y": (2, 1, 1)}, lambda x, y: x.t() + y),
    Case("unit_dims_only", {"x": (1, 6, 1, 1)}, lambda x: last(x) + 1, lambda x: x.view(1, 1, 1, 6) + 1),
    Case(
        "residual",
        CUBE,
        lambda x: first((p := last(x)) + (p.sigmoid() * p).tanh()),
        lambda x: x + (x.sigmoid() * x).tanh(),
    ),
    Case(
        "clamp_between_constants",
        CUBE,
        lambda x, c: first(last(x).clamp(-c.abs(), c.abs() + 1)),
        lambda x, c: x.clamp(-c.abs().view(4, 1, 1), c.abs().view(4, 1, 1) + 1),
        {"c": (4,)},
    ),
    Case(
        "casts",
        X,
        lambda x: first((last(x) * 4).to(torch.int32).to(torch.float64)),
        lambda x: (x * 4).to(torch.int32).to(torch.float64),
    ),
    Case(
        "contiguous_and_clone",
        X,
        lambda x: first(last(x).contiguous().clone()).contiguous() + 1,
        lambda x: x + 1,
    ),
    Case(
        "half_constant",
        {"x": (3, 4, 5)},
        lambda x, c: (x.permute(1, 2, 0) + c).permute(2, 0, 1),
        lambda x, c: x + c.permute(2, 0, 1),
        {"c": torch.arange(60, dtype=torch.float16).view(4, 5, 3)},
    ),
    Case(
        "integer_constant",
        {"x": (3, 3, 3)},
        lambda x, c: (x.permute(1, 2, 0) * c).permute(2, 0, 1),
        lambda x, c: x * c.t().unsqueeze(1),
        {"c": torch.arange(9).view(3, 3)},
    ),
    Case("splat_constant", X, lambda x: first(last(x) + torch.full((4, 5, 3), 2.0)), lambda x: x + 2),
    Case(
        "cat_with_constant",
        CUBE,
        lambda x, c: first(torch.cat([last(x), c * 1], 1)),
        lambda x, c: torch.cat([x, first(c)], 2),
        {"c": (2, 4, 4, 4)},
    ),
    Case("strided_slice", CUBE, lambda x: first(last(x)[:, ::2, :, 1:]), lambda x: x[:, 1:, ::2]),
    Case(
        "pad_with_value",
        CUBE,
        lambda x: first(F.pad(last(x), (1, 2), value=3.0)),
        lambda x: F.pad(x, (0, 0, 0, 0, 1, 2), value=3.0),
    ),
    Case(
        "interleave_on_cube",
        CUBE,
        lambda x: first(last(x).repeat_interleave(2, 3)),
        lambda x: x.repeat_interleave(2, 1),
    ),
    Case(
        "rank_five",
        {"x": (2, 3, 3, 3, 2)},
        lambda x: x.permute(0, 2, 3, 4, 1).exp().permute(0, 4, 1, 2, 3),
        lambda x: x.exp(),
    ),
]
