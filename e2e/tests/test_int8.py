"""Networks quantized by PT2E and by ONNX Runtime get a float network's layouts, and keep their kernels."""

from dataclasses import replace

import onnxruntime
import pytest
import torch

from e2e.models import MODELS
from e2e.models.quantize import quantize_int8, quantize_onnx
from e2e.movement import measure
from e2e.tosa import demands
from e2e.values import assert_matches
from tools.fuzz.lowered import integer_kernels
from torch_mlir_layout import importer, lowering, optimize, runner
from torch_mlir_layout.mlir.modules import clone

TOLERANCE = 1e-5
QUANTIZATION_STEPS = 4 / 255


def pytest_generate_tests(metafunc):
    large = ["resnet18", "mobilenet_v2"] if metafunc.config.getoption("--all-models") else []
    metafunc.parametrize("name", ["int8_cnn", *large])


def by_pt2e(network, x, per_channel, folder):
    network = quantize_int8(network, (x,), per_channel)
    with torch.no_grad():
        expected = [network(x).numpy()]
    return importer.import_model(network, (x,), output_type="tosa"), expected


def by_onnx_runtime(network, x, per_channel, folder):
    path = quantize_onnx(network, (x,), per_channel, folder)
    options = onnxruntime.SessionOptions()
    # Its default kernels saturate at 16 bits on x86 without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    expected = onnxruntime.InferenceSession(path, options).run(None, {"x": x.numpy()})
    return importer.import_model(path), expected


@pytest.mark.slow
@pytest.mark.parametrize("per_channel", [False, True], ids=["per_tensor", "per_channel"])
@pytest.mark.parametrize("quantized", [by_pt2e, by_onnx_runtime])
def test_tosa_has_transposes_only_at_the_ends(name, quantized, per_channel, tmp_path):
    model = replace(MODELS[name], int8=False)
    x = model.inputs[0][..., :32, :32].contiguous()
    module, expected = quantized(model.network, x, per_channel, tmp_path)
    stock = lowering.lower(clone(lowering.to_backend(module)), "tosa")
    optimize(module, target="tosa")
    lowering.lower(module, "tosa")

    assert measure(module).permutes <= 2
    assert integer_kernels(module) == integer_kernels(stock)
    assert demands(module) <= demands(stock)
    results, stock_results = (runner.load(lowered)(x.numpy()) for lowered in (module, stock))
    # ONNX Runtime's own kernels can round a step of 1/255 the other way, for the stock output too.
    assert_matches(results, stock_results, TOLERANCE)
    assert_matches(results, expected, QUANTIZATION_STEPS)
