"""A quantized model becomes TOSA on integers, and comes back from `export` in PT2E's form."""

import json
import subprocess

import numpy as np
import pytest
import torch
import torch.ao.quantization.fx._decomposed  # It defines the quantized_decomposed ops.
import torch.nn.functional as F
from torch import nn
from torchvision.models.shufflenetv2 import InvertedResidual

from e2e.models.int8 import ONNX_FORMATS, Layers, classifier, down_and_up
from e2e.models.quantize import quantize_int8
from e2e.tosa import demands
from torch_mlir_layout import Quantization, Target, VerificationError, compile, export, importer, runner
from torch_mlir_layout.cli import main
from torch_mlir_layout.verification.boundary import Boundary
from torch_mlir_layout.verification.comparison import compare_in_steps

MOST_STEPS = 3
IMAGE = (1, 3, 16, 20)
_OPS = torch.ops.quantized_decomposed


def rounded(x, scale=0.04, zero=3):
    integers = _OPS.quantize_per_tensor(x, scale, zero, -128, 127, torch.int8)
    return _OPS.dequantize_per_tensor(integers, scale, zero, -128, 127, torch.int8)


def assert_runs_on_integers(source, x, **options):
    """Returns the module's text."""
    module = compile(source, x, "tosa", quantized_io=True, **options)
    found = Quantization.of(module)
    assert "f32" not in str(module) and not found.float_ops
    # The validator is asked once for each profile, and only that of floats may object.
    assert demands(module) <= {"requires any of [pro_int]"}
    boundary = Boundary(options.get("channels_last_io", False), quantization=found)
    results = boundary.call(runner.load(module, engine="tosa"), [x.numpy()])
    for index, wanted in enumerate(importer.read(source, x).reference.run(x.numpy()).results):
        assert np.abs(results[index] - wanted).max() <= (MOST_STEPS + 0.1) * found.outputs[index].scale
        # A bias of one step would pass the bound above.
        assert abs((results[index] - wanted).mean()) < 0.25 * found.outputs[index].scale
    return str(module)


@pytest.mark.parametrize("form", ONNX_FORMATS)
def test_a_classifier_from_onnx_runtime(form, tmp_path):
    torch.manual_seed(0)
    x = torch.randn(IMAGE)
    text = assert_runs_on_integers(ONNX_FORMATS[form](classifier(), x, tmp_path), x, channels_last_io=True)
    assert "tosa.transpose" not in text and "tosa.matmul" not in text


def _with_integer_weights(layer):
    """As a quantizer leaves them, with a scale for each output."""
    axis = int(isinstance(layer, nn.ConvTranspose2d))
    scales = (torch.rand(layer.weight.shape[axis]) + 1) / 2000
    integers = torch.randint(-127, 128, layer.weight.shape, dtype=torch.int8)
    layer.weight.data = _OPS.dequantize_per_channel(integers, scales, None, axis, -128, 127, torch.int8)
    return layer


def _layer(kind, *arguments, **keywords):
    return lambda: (lambda x, layer: layer(x), _with_integer_weights(kind(*arguments, **keywords)))


_KINDS = {
    "strided": (_layer(nn.Conv2d, 4, 5, (3, 2), (2, 1), 1, (1, 2)), (2, 4, 9, 7)),
    "grouped": (_layer(nn.Conv2d, 6, 4, 3, groups=2), (1, 6, 5, 7)),
    "depthwise": (_layer(nn.Conv2d, 3, 6, 3, padding=1, groups=3), (1, 3, 5, 7)),
    "transposed": (_layer(nn.ConvTranspose2d, 4, 3, 3, 2, 1), (1, 4, 5, 4)),
    "signal": (_layer(nn.Conv1d, 4, 5, 3, padding=2), (2, 4, 11)),
    "volume": (_layer(nn.Conv3d, 2, 3, 2), (1, 2, 4, 5, 6)),
    "linear": (_layer(nn.Linear, 7, 5), (2, 3, 7)),
}
_FUNCTIONS = {
    "activations": lambda x: (x.sigmoid(), x.tanh(), F.silu(x), F.gelu(x), F.hardswish(x), x.clamp(-0.5, 1)),
    "arithmetic": lambda x: (
        x + (y := rounded(x.flip(3), 0.03, -9)),
        x * y,
        x - y,
        x @ y.transpose(2, 3) / 4,
        x @ rounded(torch.linspace(-1, 1, 3 * 11 * 5).reshape(3, 11, 5).sin(), 0.01),
    ),
    "moves": lambda x: (torch.cat([x, rounded(x.flip(1), 0.03)], 2), F.pad(x, (1, 2, 0, 1), value=0.5)),
    "pools": lambda x: (
        *(F.max_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 3) * 2, x.mean((2, 3)), x.mean(1)),
        F.avg_pool2d(x, 3, 1, 1, count_include_pad=False),
    ),
    "resizes": lambda x: [F.interpolate(x, scale_factor=2, mode=mode) for mode in ("nearest", "bilinear")],
    "softmax": lambda x: (x.softmax(-1) * 4, x.softmax(1) * 4, (x.flatten(1) * 3).softmax(1) * 4),
    "layer_norm": lambda x: (F.layer_norm(x, [11]), F.layer_norm(x, [9, 11], eps=1e-12)),
}


@pytest.mark.parametrize("kind", _KINDS)
def test_each_kind_of_layer(kind):
    torch.manual_seed(0)
    (function, layer), x = _KINDS[kind][0](), torch.randn(_KINDS[kind][1])
    model = Layers(lambda x, layer: rounded(function(rounded(x), layer), 0.01, -5), layer=layer)
    assert "tosa.rescale" in assert_runs_on_integers(model, x)


@pytest.mark.slow
@pytest.mark.parametrize("kind", _FUNCTIONS)
def test_each_kind_of_op(kind):
    torch.manual_seed(0)
    model = Layers(lambda x: [rounded(y, 0.027, -7) for y in _FUNCTIONS[kind](rounded(x))])
    assert_runs_on_integers(model, torch.randn(2, 3, 9, 11))


def test_a_chain_of_activations_is_one_table():
    model = Layers(lambda x: rounded((y := rounded(x)) * rounded(y.sigmoid(), 1 / 256, -128), 0.02))
    assert assert_runs_on_integers(model, torch.randn(4, 50)).count("tosa.table") == 1


def test_shuffles_go_into_quantized_weights(tmp_path):
    torch.manual_seed(0)
    x = torch.randn(IMAGE)
    path = ONNX_FORMATS["qdq"](down_and_up(), x, tmp_path)
    text = assert_runs_on_integers(path, x, layout_target="ethos-u85", channels_last_io=True)
    assert "tosa.transpose" not in text
    program = export(path, layout_target="ethos-u85", verify=True)
    assert "pixel_unshuffle" not in program.graph_module.code
    assert {tensor.dtype for tensor in program.state_dict.values() if tensor.dim() == 4} == {torch.int8}


@pytest.mark.slow
@pytest.mark.parametrize("form", ONNX_FORMATS)
def test_shuffles_are_routed_through_the_scales_of_their_cats(form, tmp_path):
    torch.manual_seed(0)
    units = InvertedResidual(3, 16, 2), *(InvertedResidual(16, 16, 1) for _ in range(2))
    model, x = nn.Sequential(*units, nn.Conv2d(16, 4, 1)).eval(), torch.randn(IMAGE)
    # The exporter would share biases that are equal, which the quantizer cannot take.
    for norm in (layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)):
        nn.init.normal_(norm.bias, std=0.1)
    path = ONNX_FORMATS[form](model, x, tmp_path)
    text = assert_runs_on_integers(path, x, layout_target="ethos-u85", channels_last_io=True)
    assert "tosa.transpose" not in text
    export(path, layout_target="ethos-u85", verify=True)


def test_a_layer_of_pt2e_with_no_quantize_after_it_still_has_integers():
    torch.manual_seed(0)
    x = torch.randn(IMAGE)
    text = str(compile(quantize_int8(classifier(), (x,), per_channel=True), x, "tosa", verify="tosa"))
    assert not [line for line in text.splitlines() if "conv2d" in line and "xf32" in line]


def test_what_stays_in_float_is_named_or_refused(capsys):
    class Odd(nn.Module):
        def forward(self, x):
            return (x * x.flip(0)).sin()

    model, x = Layers(lambda x, odd: rounded(odd(rounded(x))), odd=Odd()), torch.randn(4, 6)
    assert "in layer layers.odd" in Quantization.of(compile(model, x, "tosa", verify="tosa")).float_ops[0]
    assert "must stay in float" in capsys.readouterr().err
    for target in ("ethos-u55", Target("tosa", has_floats=False)):
        with pytest.raises(ValueError, match=r"the chip has no floats, but tosa\.\w+ in layer layers\.odd"):
            compile(model, x, "tosa", layout_target=target)


@pytest.mark.parametrize(("output_type", "words"), [("tosa", "are quantized"), ("torch", "output type tosa")])
def test_quantized_io_needs_a_quantized_model_and_tosa(output_type, words):
    with pytest.raises(ValueError, match=words):
        compile(nn.ReLU(), torch.ones(3), output_type, quantized_io=True)


def test_a_tosa_file_is_verified_and_runs(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    x = torch.randn(IMAGE)
    path = str(ONNX_FORMATS["qdq"](classifier(), x, tmp_path))
    assert main(["compile", path, "-o", "m.TOSA", "--target", "ethos-u85", "--quantized-io"]) == 0
    said = capfd.readouterr().err
    assert "argument 0 (x) is int8 with the scale" in said and "results match ONNX Runtime" in said
    assert main(["explain", path, "--target", "tosa", "--quantized-io", "--json"]) == 0
    first, last = (
        json.loads(out)["quantization"][side]["0"]
        for out in [capfd.readouterr().out]
        for side in ("inputs", "outputs")
    )
    np.save(
        "x.npy", np.clip(np.rint(x.numpy() / first["scale"]) + first["zero_point"], -128, 127).astype(np.int8)
    )
    files = "--ifm_name=TosaInput_0", "--ifm_file=x.npy", "--ofm_name=TosaOutput_0", "--ofm_file=y.npy"
    (tmp_path / "m.TOSA").rename("m.tosa")
    subprocess.run(["tosa_reference_model", "--tosa_file=m.tosa", *files], check=True)
    (wanted,) = importer.read(path).reference.run(x.numpy()).results
    steps = np.load("y.npy").astype(int) - last["zero_point"] - wanted / last["scale"]
    assert np.abs(steps).max() <= MOST_STEPS + 0.1


def test_a_model_may_differ_as_far_as_its_own_roundings_move_it():
    wanted, noise = np.arange(-100.0, 100), np.random.default_rng(0).integers(-6, 7, (2, 200))
    compare_in_steps("it", wanted + noise[0], wanted, lambda: [wanted + noise[1]])
    for got, nudged in ((wanted + noise[0], wanted), (wanted[::-1], wanted + noise[1])):
        with pytest.raises(VerificationError, match="steps"):
            compare_in_steps("it", got, wanted, lambda nudged=nudged: [nudged])
