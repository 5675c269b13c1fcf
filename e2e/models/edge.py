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


def _convolution(inputs: int, outputs: int, size: int = 3) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, padding=size // 2), nn.ReLU())


class UNet(nn.Module):
    """It goes down by pixel unshuffles and up by pixel shuffles, as denoisers do."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.last = _convolution(3, 16), nn.Conv2d(16, 3, 3, padding=1)
        self.down = nn.ModuleList(
            nn.Sequential(nn.PixelUnshuffle(2), _convolution(4 * n, 2 * n, 1)) for n in (16, 32)
        )
        self.up = nn.ModuleList(
            nn.Sequential(_convolution(2 * n, 4 * n), nn.PixelShuffle(2)) for n in (32, 16)
        )

    def forward(self, image: Tensor) -> Tensor:
        skips = [self.stem(image)]
        for down in self.down:
            skips.append(down(skips[-1]))
        x = skips.pop()
        for up in self.up:
            x = up(x) + skips.pop()
        return self.last(x)


class BoxHead(nn.Module):
    """The head of a YOLOv8: each of a box's four distances is an expected value over 16 bins."""

    def __init__(self) -> None:
        super().__init__()
        self.scales = nn.ModuleList(nn.Conv2d(32, 64, 3, stride, 1) for stride in (1, 2))
        self.mean = nn.Conv2d(16, 1, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        bins = torch.cat([scale(features).flatten(2) for scale in self.scales], 2)
        return self.mean(bins.unflatten(1, (4, 16)).transpose(1, 2).softmax(1)).squeeze(1)


def _mlp(width: int, hidden: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width))


class SwinBlock(nn.Module):
    """Two heads of attention within each window of 4x4 pixels, of an image with its channels last."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.joint, self.mix, self.mlp = (
            nn.Linear(width, 3 * width),
            nn.Linear(width, width),
            _mlp(width, 2 * width),
        )

    def forward(self, x: Tensor) -> Tensor:
        _, height, width, channels = x.shape
        grid = self.first_norm(x).reshape(height // 4, 4, width // 4, 4, channels).transpose(1, 2)
        q, k, v = self.joint(grid.reshape(-1, 16, channels)).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4)
        mixed = self.mix(((q @ k.transpose(-2, -1) * 0.25).softmax(-1) @ v).transpose(1, 2).flatten(2))
        x = x + mixed.reshape(grid.shape).transpose(1, 2).reshape(x.shape)
        return x + self.mlp(self.second_norm(x))


class Mixer(nn.Module):
    """An MLP-Mixer of two blocks, on 64 patches."""

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        self.embed, self.classify = nn.Conv2d(3, width, 4, 4), nn.Linear(width, 10)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(4))
        self.mlps = nn.ModuleList(_mlp(size, 96) for size in (64, width) * 2)

    def forward(self, image: Tensor) -> Tensor:
        x = self.embed(image).flatten(2).transpose(-2, -1)
        for index, (norm, mlp) in enumerate(zip(self.norms, self.mlps, strict=True)):
            x = x + (mlp(norm(x)) if index % 2 else mlp(norm(x).transpose(-2, -1)).transpose(-2, -1))
        return self.classify(x.mean(1))


class StreamingConformer(nn.Module):
    """The convolution module of a Conformer. It takes a chunk of frames, and the frames before it."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.norm, self.gate = nn.LayerNorm(width), nn.Conv1d(width, 2 * width, 1)
        self.depthwise, self.mix = nn.Conv1d(width, width, 15, groups=width), nn.Conv1d(width, width, 1)

    def forward(self, chunk: Tensor, past: Tensor) -> Tensor:
        values, gates = self.gate(self.norm(chunk).transpose(-2, -1)).chunk(2, 1)
        frames = torch.cat([past, values * gates.sigmoid()], 2)
        mixed = self.mix(nn.functional.silu(self.depthwise(frames)))
        return torch.cat(
            [chunk + mixed.transpose(-2, -1), frames[..., -past.shape[2] :].transpose(-2, -1)], 1
        )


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
        replace(MODELS["resnet18"], input_shapes=_THUMBNAIL, quick=False),
        replace(MODELS["squeezenet"], input_shapes=_THUMBNAIL, quick=False),
        Model("unet", UNet, ((1, 3, 32, 32),)),
        Model("box_head", BoxHead, ((1, 32, 16, 16),)),
        Model("swin_block", SwinBlock, ((1, 16, 16, 32),)),
        Model("mixer", Mixer, ((1, 3, 32, 32),)),
        Model("conformer", StreamingConformer, ((1, 16, 64), (1, 64, 14))),
        replace(MODELS["wavernn"], input_shapes=((1, 16, 4),), quick=False),
    )
}
