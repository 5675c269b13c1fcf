"""Small networks that no library ships in the form that the suite needs."""

import torch
import torch.nn.functional as F
from torch import nn


class FirstOutput(nn.Module):
    """Takes the hidden state out of the record that a Hugging Face model returns."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.network(x)[0]


class WithAttentionMask(FirstOutput):
    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.network(ids, attention_mask=mask)[0]


class LayerNorm2d(nn.LayerNorm):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class ShuffleUnit(nn.Module):
    """A ShuffleNet unit that splits its channels, works on one half, and ends in `nn.ChannelShuffle`."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // 2
        self.branch = nn.Sequential(
            *convolution_block(half, half, 1),
            nn.Conv2d(half, half, 3, padding=1, groups=half, bias=False),
            nn.BatchNorm2d(half),
            *convolution_block(half, half, 1),
        )
        self.shuffle = nn.ChannelShuffle(2)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        kept, worked = x.chunk(2, dim=1)
        return self.shuffle(torch.cat([kept, self.branch(worked)], dim=1))


class WaveRNNUpsampler(nn.Module):
    """Stretches a mel spectrogram in time, smoothing it with a convolution after each stage.

    With `channels_last`, values are held as NHWC and each convolution is wrapped in permutes,
    the way that a channels-last conversion leaves a graph.
    """

    def __init__(
        self, scales: tuple[int, ...] = (5, 5, 8), channels: int = 8, channels_last: bool = False
    ) -> None:
        super().__init__()
        self.scales, self.channels_last = scales, channels_last
        # More than one channel, or the permutes would move only a unit dim and cost nothing.
        widths = [1] + [channels] * (len(scales) - 1) + [1]
        self.convolutions = nn.ModuleList(
            nn.Conv2d(widths[stage], widths[stage + 1], (1, 2 * scale + 1), padding=(0, scale), bias=False)
            for stage, scale in enumerate(scales)
        )

    def forward(self, mel: torch.Tensor) -> torch.Tensor:
        channel, frequency, time = (3, 1, 2) if self.channels_last else (1, 2, 3)
        x = mel.unsqueeze(channel)
        for scale, convolution in zip(self.scales, self.convolutions, strict=True):
            x = x.repeat_interleave(1, frequency).repeat_interleave(scale, time)
            if self.channels_last:
                x = convolution(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
            else:
                x = convolution(x)
        return x.squeeze(channel)


class GroupedQueryAttention(nn.Module):
    """Attention of a few new tokens over a key-value cache whose heads are each shared by several queries."""

    def __init__(self, heads: int, head_size: int, fused: bool) -> None:
        super().__init__()
        self.heads, self.fused = heads, fused
        self.query = nn.Linear(heads * head_size, heads * head_size, bias=False)
        self.output = nn.Linear(heads * head_size, heads * head_size, bias=False)

    def forward(
        self, x: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor
    ) -> torch.Tensor:
        queries = self.query(x).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        if self.fused:
            mixed = F.scaled_dot_product_attention(queries, keys, values, mask, enable_gqa=True)
        else:
            repeats = self.heads // keys.shape[1]
            scores = queries @ repeat_kv(keys, repeats).transpose(2, 3) * queries.shape[-1] ** -0.5
            mixed = (scores + mask).softmax(-1) @ repeat_kv(values, repeats)
        return self.output(mixed.transpose(1, 2).flatten(2))


def repeat_kv(x: torch.Tensor, repeats: int) -> torch.Tensor:
    batch, heads, length, size = x.shape
    return x[:, :, None].expand(-1, -1, repeats, -1, -1).reshape(batch, heads * repeats, length, size)


def convolution_block(inputs: int, outputs: int, size: int, stride: int = 1) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]


def shuffle_block() -> nn.Module:
    units = [ShuffleUnit(48), ShuffleUnit(48)]
    return nn.Sequential(*convolution_block(24, 48, 1), *units, *convolution_block(48, 24, 1))


def small_classifier() -> nn.Module:
    return nn.Sequential(
        *convolution_block(3, 16, 3, stride=2),
        *convolution_block(16, 32, 3),
        nn.MaxPool2d(2),
        *convolution_block(32, 32, 3),
        *convolution_block(32, 64, 1),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(64, 10),
    )
