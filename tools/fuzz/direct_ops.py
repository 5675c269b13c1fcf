"""The ops of include/torch-layout/Torch/DirectOps.h, in eager PyTorch."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F

PREFIX = "torch_layout."


def execute(name: str, operands: Sequence[Any]) -> torch.Tensor:
    name = name.removeprefix(PREFIX)
    if name == "integer_matmul":
        return operands[0].int() @ operands[1].int()
    return _matmul_by_panels(*operands) if name == "matmul_by_panels" else _slide(name, *operands)


def _matmul_by_panels(left: torch.Tensor, packed: torch.Tensor) -> torch.Tensor:
    right = packed.float().transpose(-3, -2).flatten(-2)
    return left @ right if right.dim() == 2 else torch.einsum("b...k,bkn->b...n", left, right)


def _slide(name: str, image: torch.Tensor, filters: Any, *lists: Sequence[int]) -> torch.Tensor:
    strides, dilations, before, after = lists
    pads = [pad for pair in zip(before[::-1], after[::-1], strict=True) for pad in pair]
    image = F.pad(image, pads, value=-math.inf if name == "pooling_nhwc_max" else 0).movedim(-1, 1)
    if name == "pooling_nhwc_max":
        return F.max_pool2d(image, filters, strides, 0, dilations).movedim(1, -1)
    if name == "pooling_nhwc_sum":
        filters = torch.ones(*filters, image.shape[1])
    groups = 1 if filters.dim() == 4 else image.shape[1]
    weight = (filters if filters.dim() == 4 else filters.unsqueeze(2)).permute(3, 2, 0, 1)
    return F.conv2d(image, weight, None, strides, 0, dilations, groups).movedim(1, -1)
