"""Small networks for the tests of quantized models, and the ways to quantize them."""

from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from onnxruntime.quantization import QuantFormat, QuantType
from torch import nn

from .quantize import quantize_onnx


class Layers(nn.Module):
    """`function(x, **layers)`."""

    def __init__(self, function, **layers: nn.Module) -> None:
        super().__init__()
        self.function, self.layers = function, nn.ModuleDict(layers)
        self.eval()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.function(x, **self.layers)


def classifier() -> nn.Module:
    def forward(x, stem, depthwise, pointwise, head):
        x = F.max_pool2d(stem(x).relu(), 2)
        return head(F.adaptive_avg_pool2d(x + pointwise(depthwise(x).relu()), 1).flatten(1))

    stem, depthwise = nn.Conv2d(3, 16, 3, 1, 1), nn.Conv2d(16, 16, 3, 1, 1, groups=16)
    return Layers(
        forward, stem=stem, depthwise=depthwise, pointwise=nn.Conv2d(16, 16, 1), head=nn.Linear(16, 10)
    )


def down_and_up() -> nn.Module:
    down = nn.Conv2d(3, 16, 3, 1, 1), nn.ReLU(), nn.PixelUnshuffle(2), nn.Conv2d(64, 64, 1), nn.ReLU()
    return nn.Sequential(*down, nn.PixelShuffle(2), nn.Conv2d(16, 3, 3, 1, 1)).eval()


def by_onnx_runtime(
    network: nn.Module, x: torch.Tensor, folder: Path, per_channel: bool = True, **options
) -> Path:
    return quantize_onnx(network, (x,), per_channel, folder, **options)


ONNX_FORMATS = {
    "qdq": by_onnx_runtime,
    "qoperator": partial(
        by_onnx_runtime, quant_format=QuantFormat.QOperator, activation_type=QuantType.QUInt8
    ),
    "unsigned": partial(by_onnx_runtime, activation_type=QuantType.QUInt8, weight_type=QuantType.QUInt8),
    "per_tensor": partial(by_onnx_runtime, per_channel=False),
}
