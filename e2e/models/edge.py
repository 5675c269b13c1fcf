"""Networks of the kinds that run on a microcontroller's NPU."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from .model import Model
from .suite import MODELS


class Detector(nn.Module):
    """A small YOLOv5: space to depth by strided slices, and each anchor's values last."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(12, 32, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(32, 64, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Conv2d(64, 48, 1),
        )

    def forward(self, image: Tensor) -> Tensor:
        phases = [image[..., row::2, column::2] for column in (0, 1) for row in (0, 1)]
        return self.body(torch.cat(phases, 1)).unflatten(1, (3, 16)).permute(0, 1, 3, 4, 2)


def upscaler() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 32, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(32, 64, 3, padding=1),
        nn.ReLU(),
        nn.PixelShuffle(2),
        nn.Conv2d(16, 3, 3, padding=1),
    )


class KeywordSpotter(nn.Module):
    """Takes frames of 40 mel bands, and convolves along time between linear layers."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.embed = nn.Linear(40, width)
        self.temporal = nn.ModuleList(
            nn.Sequential(
                nn.Conv1d(width, width, 9, padding=4, groups=width),
                nn.Conv1d(width, width, 1),
                nn.BatchNorm1d(width),
                nn.ReLU(),
            )
            for _ in range(3)
        )
        self.mix = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.classify = nn.Linear(width, 12)

    def forward(self, frames: Tensor) -> Tensor:
        x = self.embed(frames)
        for temporal, mix in zip(self.temporal, self.mix, strict=True):
            x = x + mix(temporal(x.transpose(1, 2)).transpose(1, 2))
        return self.classify(x.mean(1))


def small_transformer() -> nn.Module:
    layers = (nn.TransformerEncoderLayer(64, 4, 128, dropout=0, batch_first=True) for _ in range(2))
    return nn.Sequential(*layers)


_THUMBNAIL = ((1, 3, 64, 64),)
EDGE = {
    model.name: model
    for model in (
        replace(MODELS["shufflenet_v2"], quick=False),
        replace(MODELS["mobilenet_v2"], input_shapes=_THUMBNAIL),
        replace(MODELS["convnextv2_atto"], input_shapes=_THUMBNAIL, quick=False),
        replace(MODELS["mobilevit_xxs"], input_shapes=((1, 3, 128, 128),)),
        Model("detector", Detector, ((1, 3, 128, 128),), quick=True),
        Model("upscaler", upscaler, _THUMBNAIL, quick=True),
        Model("keyword_spotter", KeywordSpotter, ((1, 98, 40),), quick=True),
        Model("transformer", small_transformer, ((1, 32, 64),)),
    )
}
