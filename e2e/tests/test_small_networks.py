"""Small networks with narrow, wide and transposed layers, dynamic sizes and half precision, on IREE."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from e2e.models import Model
from e2e.values import assert_matches
from torch_mlir_layout import build, compile


def with_relus(*layers):
    return lambda: nn.Sequential(*(module for make in layers for module in (make(), nn.ReLU())))


def convolutions(*channels):
    return with_relus(*(partial(nn.Conv2d, *pair, 3, padding=1) for pair in pairwise(channels)))


class TransformerBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.up, self.down = nn.Linear(384, 1152), nn.Linear(384, 1536), nn.Linear(1536, 384)

    def forward(self, x):
        heads = F.scaled_dot_product_attention(*self.qkv(x).unflatten(-1, (3, 12, 32)).permute(2, 0, 3, 1, 4))
        return self.down(F.gelu(self.up(heads.transpose(1, 2).flatten(2))))


vocoder = with_relus(
    partial(nn.ConvTranspose1d, 128, 64, 16, 8, 4), partial(nn.ConvTranspose1d, 64, 32, 4, 2, 1)
)
decoder = with_relus(partial(nn.ConvTranspose2d, 128, 64, 2, 2), partial(nn.ConvTranspose2d, 64, 32, 4, 2, 1))
inverted_residual = with_relus(
    partial(nn.Conv2d, 32, 192, 1),
    partial(nn.Conv2d, 192, 192, 3, padding=1, groups=192),
    partial(nn.Conv2d, 192, 32, 1),
)
HALF = Model("half_precision", inverted_residual, ((4, 32, 28, 28),), dtype=torch.float16)
NETWORKS = [
    Model("narrow_convolutions", convolutions(3, 16, 16, 3), ((1, 3, 256, 256),)),
    Model("wide_convolutions", convolutions(128, 128, 128, 128), ((1, 128, 28, 28),)),
    Model("vocoder_upsampling", vocoder, ((1, 128, 256),)),
    Model("decoder_upsampling", decoder, ((1, 128, 16, 16),)),
    Model("dynamic_batch", inverted_residual, ((4, 32, 28, 28),), dynamic_dims=(0,)),
    Model("dynamic_sequence", TransformerBlock, ((1, 128, 384),), dynamic_dims=(1,)),
    HALF,
]


def assert_runs(model, **options):
    function = build(model.program, verify=False, **options)
    (x,) = model.inputs
    for one in [x, *(x.narrow(dim, 0, 3).contiguous() for dim in model.dynamic_dims)]:
        assert_matches(function(one.numpy()), [model.network(one).detach().numpy()], model.tolerance)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "fast_math"),
    # It changes only 3x3 convolutions of 16 channels or more.
    [*((model, False) for model in NETWORKS), *((model, True) for model in NETWORKS[:2])],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_network_matches_eager(model, fast_math):
    assert_runs(model, fast_math=fast_math)


@pytest.mark.slow
def test_bfloat16_is_computed_in_float32():
    model = replace(HALF, dtype=torch.bfloat16)
    text = str(compile(model.network, model.inputs, "iree", verify=True))
    products = [line for line in text.splitlines() if "vector.fma" in line]
    assert products and not [line for line in products if "bf16" in line]


@pytest.mark.slow
def test_a_dynamic_encoder_with_the_fewest_copies():
    class Attention(nn.Linear):
        def forward(self, x):
            q, k, v = (
                nn.Linear.forward(self, x * scale).unflatten(2, (12, 32)).transpose(1, 2)
                for scale in (1, 2, 3)
            )
            return nn.Linear.forward(self, ((q @ k.mT).softmax(-1) @ v).transpose(1, 2).flatten(2))

    model = Model("attention", lambda: Attention(384, 384), ((4, 24, 384),), dynamic_dims=(0, 1))
    assert_runs(model, absorb="all")
