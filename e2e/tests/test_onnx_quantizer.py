"""Files from ONNX Runtime's quantizer, in each of its forms, give ONNX Runtime's values."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch
from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic, quantize_static
from torch import nn

from e2e.programs import LINALG, TOSA, OnnxProgram
from tools.fuzz.lowered import integer_kernels
from torch_mlir_layout import runner

SIGNED, UNSIGNED = QuantType.QInt8, QuantType.QUInt8
# A sum in another order may land on the other side of a rounding step, in any layer.
MOST_STEPS = 2


class Network(nn.Module):
    """It has each kind of op that the quantizer writes. A mean of an even count would often be a tie."""

    def __init__(self):
        super().__init__()
        self.stem, self.depthwise = nn.Conv2d(3, 8, 3, padding=1), nn.Conv2d(8, 8, 3, padding=1, groups=8)
        self.mix, self.head = nn.Linear(16, 16, bias=False), nn.Linear(16, 10)

    def forward(self, image):
        x = nn.functional.max_pool2d(self.stem(image).relu(), 2)
        y = nn.functional.leaky_relu(self.depthwise(x))
        x = nn.functional.avg_pool2d(torch.cat([x + y, x * y.sigmoid()], 1), 3)
        x = self.mix(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        logits = self.head(nn.functional.adaptive_avg_pool2d(x, 1).flatten(1))
        return x, logits, logits.softmax(1)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    torch.manual_seed(0)
    path, x = tmp_path_factory.mktemp("onnx") / "float.onnx", torch.randn(2, 3, 18, 30)
    torch.onnx.export(Network().eval(), (x,), path, input_names=["x"], opset_version=17, dynamo=False)
    return path, x.numpy()


def assert_matches(path, x, output_type):
    module, expected = OnnxProgram(onnx.load(path), (x,)).compiled(output_type)
    results = runner.load(module, engine="tosa" if output_type == TOSA else "jit")(x)
    for result, wanted in zip(results, expected, strict=True):
        step = max(np.ptp([0, wanted.min(), wanted.max()]), 1 if wanted is expected[2] else 0) / 255
        assert np.abs(result - wanted).max() <= MOST_STEPS * 1.01 * step
        assert np.isclose(result, wanted, rtol=0, atol=step / 10).mean() >= 0.9
    return module


@pytest.mark.parametrize("output_type", [TOSA, LINALG])
@pytest.mark.parametrize("per_channel", [True, False], ids=["per_channel", "per_tensor"])
@pytest.mark.parametrize(
    ("activations", "weights"), [(UNSIGNED, SIGNED), (SIGNED, SIGNED), (UNSIGNED, UNSIGNED)]
)
@pytest.mark.parametrize("form", [QuantFormat.QOperator, QuantFormat.QDQ])
def test_static_quantization(exported, tmp_path, form, activations, weights, per_channel, output_type):
    source, x = exported
    reader = SimpleNamespace(get_next=partial(next, iter([{"x": x}]), None))
    types = {"activation_type": activations, "weight_type": weights}
    quantize_static(source, tmp_path / "q.onnx", reader, form, per_channel=per_channel, **types)
    module = assert_matches(tmp_path / "q.onnx", x, output_type)
    if not per_channel:
        assert integer_kernels(module) >= 2


@pytest.mark.slow
@pytest.mark.parametrize("output_type", [TOSA, LINALG])
@pytest.mark.parametrize("per_channel", [True, False], ids=["per_channel", "per_tensor"])
@pytest.mark.parametrize("weights", [SIGNED, UNSIGNED])
def test_dynamic_quantization(exported, tmp_path, weights, per_channel, output_type):
    source, x = exported
    quantize_dynamic(source, tmp_path / "q.onnx", per_channel=per_channel, weight_type=weights)
    assert_matches(tmp_path / "q.onnx", x, output_type)
