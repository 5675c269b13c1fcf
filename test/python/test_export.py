"""`export` gives the optimised model back to PyTorch."""

import copy
from dataclasses import dataclass

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim
from torch.testing import assert_close

from e2e.exported import ops_of, permutes_of
from e2e.models.edge import EDGE
from e2e.models.quantize import quantize_int8
from torch_mlir_layout import CompileError, Target, VerificationError, export
from torch_mlir_layout.exporter.tracer import _EQUIVALENTS

X = torch.randn(2, 8, 5, 6, generator=torch.Generator().manual_seed(0))


def detour(x):
    """Two permutes that cancel, so that the model does not come back as it was written."""
    return x.permute(0, 2, 3, 1).tanh().permute(0, 3, 1, 2)


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(detour(x))


def exported(model, *args, **options):
    program = export(model.eval(), *args, **options)
    assert permutes_of(program) == 0
    return program


def test_it_has_the_models_arguments_keywords_and_nested_results():
    class Nested(nn.Module):
        def forward(self, image, extras, *, scale, mode="plain"):
            y = detour(image) * scale
            return {
                "sum": y + extras["shift"],
                "parts": (y[0], None, [y[1] * extras["pair"][1]]),
                "mode": mode,
            }

    extras, keywords = {"shift": X + 1, "pair": [X, X[0]]}, {"scale": X * 2, "mode": "odd"}
    actual = exported(Nested(), (X, extras), **keywords).module()(X, extras, **keywords)
    expected = Nested()(X, extras, **keywords)
    assert actual.pop("mode") == expected.pop("mode")
    assert_close(actual, expected)


@dataclass
class Boxes:
    scores: torch.Tensor
    corners: torch.Tensor


torch.export.register_dataclass(Boxes, serialized_type_name="test_export.Boxes")


def test_a_result_keeps_its_class():
    model = Function(lambda x: Boxes(x.sum(1), x[:, :4]))
    result = exported(model, X).module()(X)
    assert isinstance(result, Boxes)
    assert_close(vars(result), vars(model(X)))


def test_sizes_stay_dynamic_and_bounded():
    model = nn.Sequential(nn.Conv2d(8, 6, 3, padding=1), Function(lambda x: x.flatten(2).mean(2)))
    program = exported(model, X, dynamic_shapes=[{0: Dim("batch", max=9), 3: Dim("width")}])
    for x in (X[:1], torch.randn(9, 8, 5, 11)):
        assert_close(program.module()(x), model(x))
    with pytest.raises((AssertionError, RuntimeError), match="9"):
        program.module()(torch.randn(10, 8, 5, 6))


def test_state_and_written_arguments_are_written():
    class Streaming(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("past", torch.ones_like(X))

        def forward(self, x, total):
            y = detour(x) + self.past
            self.past.copy_(x)
            total += y
            return y

    model = Streaming()
    ours = exported(model, (X, torch.zeros_like(X)), verify=True).module()
    totals = torch.zeros_like(X), torch.zeros_like(X)
    for x in (X, X * 2, -X):
        assert_close(ours(x, totals[0]), model(x, totals[1]))
    assert_close((ours.past, totals[0]), (model.past, totals[1]))


class Shuffled(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(8, 12, 1), nn.BatchNorm2d(12), nn.ReLU6())
        self.head = nn.Conv2d(12, 4, 3)

    def forward(self, x):
        return self.head(F.channel_shuffle(self.stem(x), 3))


def test_weights_and_layers_keep_their_names():
    model = Shuffled()
    before = copy.deepcopy(model.state_dict())
    program = exported(model, X)
    assert_close(program.module()(X), model(X))
    assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert dict(program.named_parameters()).keys() == dict(model.named_parameters()).keys()
    layers = [
        [*node.meta["nn_module_stack"].values()][-1]
        for node in program.graph.find_nodes(op="call_function", target=torch.ops.aten.conv2d.default)
    ]
    assert layers == [(name, "torch.nn.modules.conv.Conv2d") for name in ("stem.0", "head")]


@pytest.mark.parametrize("target", [None, "ethos-u85"])
@pytest.mark.parametrize(
    "layer",
    [
        nn.Sequential(nn.Conv2d(8, 32, 3), nn.BatchNorm2d(32), nn.Hardswish()),
        nn.Sequential(nn.ConvTranspose2d(8, 4, 3, 2), nn.SiLU()),
        nn.Sequential(nn.Flatten(2), nn.Conv1d(8, 4, 3), nn.ReLU6()),
        nn.Sequential(nn.Linear(6, 4), nn.LayerNorm(4), nn.GELU(), nn.Softmax(-1)),
        nn.Sequential(nn.MaxPool2d(2), nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(1)),
        nn.Sequential(nn.Upsample(scale_factor=2), nn.Upsample(scale_factor=2, mode="bilinear")),
        Function(lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True)),
    ],
    ids=["convolution", "transposed", "1-d", "linear", "pools", "resizes", "attention"],
)
def test_layers_come_back_whole(layer, target):
    model = nn.Sequential(nn.Conv2d(8, 8, 1), nn.ChannelShuffle(2), nn.Conv2d(8, 8, 1), layer)
    program = exported(model, X, layout_target=target)
    assert_close(program.module()(X), model(X))
    written = ops_of(torch.export.export(model, (X,)))
    for moves in ("channel_shuffle", "permute", "flatten"):
        del written[moves]
    assert written <= ops_of(program)
    assert {*(ops_of(program) - written)} <= {"reshape", "flatten"}


def test_a_model_with_nothing_to_gain_comes_back_as_written():
    written = torch.export.export(
        nn.Sequential(nn.Conv2d(8, 64, 3), nn.ReLU(True), nn.Conv2d(64, 64, 3)), (X,)
    )
    program = export(written)
    program.validate()
    assert program.graph_module.code == written.graph_module.code


def test_quantized_ops_survive():
    torch.manual_seed(0)
    # A bias would be rounded to int32, which may tip a step.
    first, second = nn.Conv2d(8, 4, 1, bias=False), nn.Conv2d(4, 4, 3, bias=False)
    model = quantize_int8(nn.Sequential(first, Function(second)), (X,), True)
    program, written = export(model, X), ops_of(torch.export.export(model, (X,)))
    assert_close(program.module()(X), model(X))
    assert permutes_of(program) == 0
    assert {op: count for op, count in ops_of(program).items() if "quantize" in op} == {
        op: count for op, count in written.items() if "quantize" in op
    }


@torch.library.custom_op("test_export::cube", mutates_args=())
def cube(x: torch.Tensor, shift: float) -> torch.Tensor:
    return x**3 + shift


cube.register_fake(lambda x, shift: torch.empty_like(x))


def test_a_custom_op_survives():
    model = Function(lambda x: cube(x, 0.5))
    program = exported(model, X)
    assert ops_of(program)["cube"] == 1
    assert_close(program.module()(X), model(X))


def test_data_movement_is_exact():
    x = X.clone()
    x[0, 1, 2], x[1, 2, 3] = torch.nan, -torch.inf

    class Moves(nn.Module):
        def forward(self, x):
            return F.channel_shuffle(x.permute(1, 2, 3, 0).permute(3, 0, 1, 2), 2).permute(2, 0, 3, 1)

    assert_close(export(Moves(), x).module()(x), Moves()(x), rtol=0, atol=0, equal_nan=True)


def test_the_caller_may_take_another_layout(capfd):
    model = nn.Sequential(Function(torch.relu))
    program = export(model, X, channels_last_io=True, verify=True)
    assert_close(program.module()(X.permute(0, 2, 3, 1)), model(X).permute(0, 2, 3, 1))
    assert "results match eager PyTorch" in capfd.readouterr().err


def test_verify_finds_a_wrong_program(monkeypatch):
    monkeypatch.setitem(_EQUIVALENTS, "aten.tanh", torch.sin)
    with pytest.raises(VerificationError):
        export(Function(torch.relu), X, verify=True)


@pytest.mark.parametrize("preset", ["ethos-u55", "ethos-u85"])
@pytest.mark.parametrize("name", ["detector", "upscaler", "keyword_spotter", "wavernn"])
def test_the_ethos_presets_keep_the_values(name, preset):
    model = EDGE[name]
    program = export(model.network, model.inputs, layout_target=preset)
    assert_close(program.module()(*model.inputs), model.network(*model.inputs), atol=1e-4, rtol=1e-4)
    assert not {"convolution", "pixel_shuffle", "index"} & {*ops_of(program)}


def test_a_model_that_cannot_be_traced_is_an_error():
    with pytest.raises(CompileError, match=r"torch\.export"):
        export(Function(lambda x: x if x.sum() > 0 else -x), X)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"layout_target": "ethos-u65"}, "ethos-u85"),
        ({"verify": "iree"}, "expected True or False"),
        ({"layout_target": Target("tosa"), "fold_permutes": False}, "needs fold_permutes=True"),
    ],
)
def test_a_bad_option_is_named(options, words):
    with pytest.raises(ValueError, match=words):
        export(Function(torch.relu), X, **options)
