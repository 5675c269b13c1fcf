"""Channel shuffles of every rank, type and size."""

import torch
import torch.nn.functional as F

from .case import Case

SHUFFLES = [
    Case("shuffle_rank_three", {"x": (2, 6, 5)}, lambda x: F.channel_shuffle(x, 2)),
    Case("shuffle_rank_four", {"x": (2, 6, 4, 5)}, lambda x: F.channel_shuffle(x, 3)),
    Case("shuffle_rank_five", {"x": (1, 8, 2, 3, 2)}, lambda x: F.channel_shuffle(x, 2)),
    Case("shuffle_square", {"x": (3, 9, 3, 3)}, lambda x: F.channel_shuffle(x, 3)),
    Case("shuffle_one_group", {"x": (2, 6, 4, 5)}, lambda x: F.channel_shuffle(x, 1) + 1, lambda x: x + 1),
    Case(
        "shuffle_group_per_channel",
        {"x": (2, 6, 4, 5)},
        lambda x: F.channel_shuffle(x, 6) + 1,
        lambda x: x + 1,
    ),
    Case("shuffle_integers", {"x": (2, 6, 5)}, lambda x: F.channel_shuffle((x * 100).long(), 2)),
    Case("shuffle_booleans", {"x": (2, 6, 5)}, lambda x: F.channel_shuffle(x > 0, 2)),
    Case("shuffle_empty", {"x": (0, 6, 4, 5)}, lambda x: F.channel_shuffle(x, 2)),
    Case("native_shuffle", {"x": (2, 6, 4, 5)}, lambda x: torch.native_channel_shuffle(x, 2)),
    Case(
        "two_shuffles_compose",
        {"x": (1, 8, 3, 3)},
        lambda x: F.channel_shuffle(F.channel_shuffle(x, 2).sin(), 2),
        lambda x: F.channel_shuffle(x.sin(), 4),
    ),
    Case(
        "shuffle_and_back",
        {"x": (1, 6, 4, 5)},
        lambda x: F.channel_shuffle(F.channel_shuffle(x, 2).relu(), 3),
        lambda x: x.relu(),
    ),
    Case(
        "shuffle_dynamic_image",
        {"x": (2, 6, 4, 5)},
        lambda x: F.channel_shuffle(x, 2),
        dynamic={"x": (0, 2, 3)},
    ),
    Case(
        "shuffle_dynamic_channels", {"x": (2, 6, 5)}, lambda x: F.channel_shuffle(x, 2), dynamic={"x": (1,)}
    ),
]
