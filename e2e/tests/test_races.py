"""The networks that the benchmark races give eager's values on IREE, with layers that were rewritten."""

import math
from dataclasses import replace

import pytest
import torch
from torch import nn

from e2e.models import Model
from e2e.models.races import RACES
from e2e.programs import LINALG
from e2e.values import relative_error
from torch_mlir_layout import compile, runner
from torch_mlir_layout.runner.iree_compiler import FLAG_SETS

SMALL = [race.model for race in RACES.values() if math.prod(race.model.input_shapes[0]) < 1 << 20]


def compiled(model, **options):
    sizes = None if model.dynamic_dim is None else ({model.dynamic_dim: torch.export.Dim.DYNAMIC},)
    return compile(model.network, model.inputs, LINALG, dynamic_shapes=sizes, **options)


def assert_runs(model, module, flags):
    function = runner.load(module, engine="iree", iree_flags=FLAG_SETS[flags])
    (x,) = model.inputs
    for one in [x] if model.dynamic_dim is None else [x, x.narrow(model.dynamic_dim, 0, 3).contiguous()]:
        expected = model.network(one).detach().numpy()
        assert relative_error(function(one.numpy()), [expected]) <= model.tolerance


@pytest.mark.parametrize(
    ("model", "flags"),
    # Under O3, iree-compile takes all the memory there is for that one, with the plugin or without it.
    [
        (m, flags)
        for m in SMALL
        for flags in ("default", "O3")
        if (m.name, flags) != ("dynamic_sequence", "O3")
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_race_matches_eager(model, flags):
    module = compiled(model, fast_math=flags == "default")
    assert str(module) != str(compiled(model, fold_permutes=False))
    assert_runs(model, module, flags)


def test_bfloat16_is_computed_in_float32():
    model = replace(RACES["half_precision"].model, dtype=torch.bfloat16)
    text = str(compiled(model, verify="iree"))
    assert "nchw" not in text
    assert not [line for line in text.splitlines() if "matmul" in line and "bf16" in line]


@pytest.mark.slow
def test_the_fewest_copies_of_a_dynamic_encoder_compile_with_data_tiling():
    class Attention(nn.Linear):
        def forward(self, x):
            q, k, v = (
                nn.Linear.forward(self, x * scale).unflatten(2, (12, 32)).transpose(1, 2)
                for scale in (1, 2, 3)
            )
            return nn.Linear.forward(self, ((q @ k.mT).softmax(-1) @ v).transpose(1, 2).flatten(2))

    model = Model("attention", lambda: Attention(384, 384), ((4, 24, 384),), dynamic_dim=1)
    sizes = (dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC),)
    assert_runs(model, compile(model.network, model.inputs, LINALG, absorb="all", dynamic_shapes=sizes), "O3")
