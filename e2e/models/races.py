"""Small networks that are slow unless each layer is rewritten well, and what each must keep up with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Literal

import torch
import torch.nn.functional as F
from torch import nn

from .model import Model


@dataclass(frozen=True)
class Race:
    model: Model
    rival: Literal["stock", "ONNX Runtime", "static sizes", "float32"]
    """The last two are the plugin on the same network."""
    least_speed: float


def _with_relus(*layers: Callable[[], nn.Module]) -> Callable[[], nn.Module]:
    return lambda: nn.Sequential(*(part for make in layers for part in (make(), nn.ReLU())))


def _convolutions(*channels: int) -> Callable[[], nn.Module]:
    return _with_relus(*(partial(nn.Conv2d, *pair, 3, padding=1) for pair in pairwise(channels)))


class _TransformerBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv, self.up, self.down = nn.Linear(384, 1152), nn.Linear(384, 1536), nn.Linear(1536, 384)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        heads = F.scaled_dot_product_attention(*self.qkv(x).unflatten(-1, (3, 12, 32)).permute(2, 0, 3, 1, 4))
        return self.down(F.gelu(self.up(heads.transpose(1, 2).flatten(2))))


_narrow, _wide = _convolutions(3, 16, 16, 3), _convolutions(128, 128, 128, 128)
_vocoder = _with_relus(
    partial(nn.ConvTranspose1d, 128, 64, 16, 8, 4), partial(nn.ConvTranspose1d, 64, 32, 4, 2, 1)
)
_decoder = _with_relus(
    partial(nn.ConvTranspose2d, 128, 64, 2, 2), partial(nn.ConvTranspose2d, 64, 32, 4, 2, 1)
)
_inverted_residual = _with_relus(
    partial(nn.Conv2d, 32, 192, 1),
    partial(nn.Conv2d, 192, 192, 3, padding=1, groups=192),
    partial(nn.Conv2d, 192, 32, 1),
)
_FEATURES = ((4, 32, 28, 28),)

RACES = {
    race.model.name: race
    for race in (
        Race(Model("narrow_convolutions", _narrow, ((1, 3, 256, 256),)), "stock", 0.95),
        Race(Model("narrow_1080p", _narrow, ((1, 3, 1080, 1920),)), "stock", 0.95),
        Race(Model("wide_convolutions", _wide, ((1, 128, 28, 28),)), "ONNX Runtime", 0.8),
        Race(Model("vocoder_upsampling", _vocoder, ((1, 128, 256),)), "ONNX Runtime", 0.8),
        Race(Model("decoder_upsampling", _decoder, ((1, 128, 16, 16),)), "ONNX Runtime", 0.8),
        Race(Model("dynamic_batch", _inverted_residual, _FEATURES, dynamic_dim=0), "static sizes", 0.75),
        Race(
            Model("dynamic_sequence", _TransformerBlock, ((1, 128, 384),), dynamic_dim=1),
            "static sizes",
            0.75,
        ),
        Race(Model("half_precision", _inverted_residual, _FEATURES, dtype=torch.float16), "float32", 0.6),
    )
}
