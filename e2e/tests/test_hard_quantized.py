"""Quantized graphs at the edges of what integers hold, against ONNX Runtime and PyTorch."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
import torch
import torch.ao.quantization.fx._decomposed  # It defines the quantized_decomposed ops.

from torch_mlir_layout import Quantization, compile, export, importer, runner
from torch_mlir_layout.mlir.modules import find_ops


def _file(folder: Path, body: str, x: np.ndarray, steps: tuple[float, float], **constants: object) -> str:
    """`body` computes `b` from `a`. Both are quantized, with these steps."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["" : 19]>
        main (float{list(x.shape)} x) => (float y) {{
            p = QuantizeLinear(x, s, z)  a = DequantizeLinear(p, s, z)
            {body}
            q = QuantizeLinear(b, t, z)  y = DequantizeLinear(q, t, z)
        }}""")
    for name, value in ({"s": float(steps[0]), "t": float(steps[1]), "z": np.int8(3)} | constants).items():
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    model.graph.output[0].type.tensor_type.ClearField("shape")
    onnx.save(onnx.shape_inference.infer_shapes(model), path := str(folder / "model.onnx"))
    return path


def _in_onnx_runtime(path: str, x: np.ndarray) -> np.ndarray:
    reference: Any = importer.read(path).reference
    return np.asarray(reference.run(x).results[0])


def _noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape)


_MASK = np.array([-1e9, 0, 1.5, -2])
_WEIGHTS = (np.array([[127, -50], [33, 127], [127, 1]]) * [[0.01], [1e-8], [0.007]]).reshape(3, 2, 1, 1)
_CENTRED = "m = ReduceMax(a, one)  d = Sub(a, m)  e = Exp(d)  n = ReduceSum(e, zero)  b = Div(e, n)"
_NORM = "b = LayerNormalization(a, g)"
# The body, the argument, the steps, the constants, and whether integers must do.
CASES = {
    "quiet long norm": (_NORM, _noise(2, 4096) > 0, (1, 0.02), {"g": np.ones(4096)}, True),
    "norm of wide sums": (
        "c = MatMul(a, w)  b = LayerNormalization<epsilon=1e-12>(c, g)",
        np.eye(2, 128),
        (1, 0.02),
        {"g": np.ones(8), "w": np.rint(_noise(128, 8) * 60).clip(-127, 127) / 64},
        False,
    ),
    "long softmax": ("b = Softmax(a)", np.eye(1, 4096) * 11.9, (0.1, 1 / 124), {}, True),
    "sum across the peaks": (
        _CENTRED,
        np.array([[12.0, 0], [12, -1]]),
        (0.1, 0.01),
        {"one": [1], "zero": [0]},
        False,
    ),
    "mask with a bias": ("b = Add(a, k)", _noise(2, 4), (0.05, 0.05), {"k": _MASK}, False),
    "dead channel": (
        "b = Conv(a, w, k)",
        _noise(1, 2, 3, 3),
        (0.05, 0.05),
        {"w": _WEIGHTS, "k": [0.5, 1.05, 0]},
        True,
    ),
    "layer on logarithms": (
        "c = Log(a)  b = MatMul(c, w)",
        _noise(2, 2) + 4,
        (0.05, 0.05),
        {"w": np.eye(2)},
        False,
    ),
    "layer far from zero": (
        "c = Sub(a, k)  b = MatMul(c, w)",
        _noise(2, 2) * 50,
        (1, 8),
        {"k": 500.0, "w": np.eye(2)},
        False,
    ),
    "pool past the end": (
        "b = AveragePool<kernel_shape=[2,2], strides=[2,2], ceil_mode=1, count_include_pad=1>(a)",
        _noise(1, 4, 5, 5),
        (0.03, 0.04),
        {},
        True,
    ),
    "prelu": ("b = PRelu(a, k)", _noise(2, 4), (0.05, 0.05), {"k": [0.25, 0.5, -1, 0.75]}, True),
}


@pytest.mark.parametrize("name", CASES)
def test_tosa(name: str, tmp_path: Path) -> None:
    body, x, steps, constants, on_integers = CASES[name]
    path, x = _file(tmp_path, body, x, steps, **constants), x.astype(np.float32)
    module = compile(path, output_type="tosa")
    assert not find_ops(module.operation, "tosa.custom")
    assert not (on_integers and Quantization.of(module).float_ops)
    wanted = _in_onnx_runtime(path, x)
    assert np.abs(runner.load(module, engine="tosa")(x)[0] - wanted).max() < 1.5 * steps[1]


@pytest.mark.parametrize(
    ("body", "constant"),
    [("b = Add(a, k)", _MASK), ("b = Pow(a, k)", [1.0, 2, 3, 2]), ("b = Div(a, k)", [1e7, 1, 1, 1])],
)
def test_export_keeps_constants(body: str, constant: object, tmp_path: Path) -> None:
    x = _noise(2, 4).astype(np.float32)
    path = _file(tmp_path, body, x, (0.05, 0.05), k=constant)
    wanted = _in_onnx_runtime(path, x)
    got = export(path, layout_target="ethos-u85").module()(torch.from_numpy(x))
    assert np.abs(np.asarray(got) - wanted).max() < 0.075


def test_export_leaves_floats_unmarked(tmp_path: Path) -> None:
    path = _file(tmp_path, "c = Mul(a, a)  b = Erf(c)", _noise(2, 4), (0.05, 0.05))
    assert not any(node.meta.get("custom") for node in export(path, layout_target="ethos-u85").graph.nodes)


def _rounded(x: torch.Tensor, scale: float = 0.03, low: int = -128) -> torch.Tensor:
    ops, mapping = torch.ops.quantized_decomposed, (scale, 3, low, 127, torch.int8)
    return ops.dequantize_per_tensor(ops.quantize_per_tensor(x, *mapping), *mapping)


PROGRAMS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "finer resize": lambda x: _rounded(
        torch.nn.functional.interpolate(_rounded(x, 1.0), scale_factor=2, mode="bilinear")
    ),
    "computed constant": lambda x: _rounded(x) + x * _rounded(torch.tensor([1.0, 2, 3, 4]).sin()),
    "cat of two ranges": lambda x: torch.cat([_rounded(x, low=0), _rounded(x)], 1),
    "own fake quantize": lambda x: torch.fake_quantize_per_tensor_affine(_rounded(x), 0.02, 128, 0, 255),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_pt2e(name: str) -> None:
    class Model(torch.nn.Module):
        def forward(self, x: torch.Tensor) -> torch.Tensor:
            return PROGRAMS[name](x)

    x = torch.from_numpy(_noise(1, 2, 4, 4)).float()
    module = compile(torch.export.export(Model(), (x,)), output_type="tosa")
    assert np.abs(runner.load(module, engine="tosa")(x.numpy())[0] - Model()(x).numpy()).max() < 0.045
