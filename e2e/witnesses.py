"""For each row of the table of known faults, a program on which torch-mlir goes wrong without it."""

import numpy as np
import torch
import torch.ao.quantization.fx._decomposed  # It defines the quantized_decomposed ops.
import torch.nn.functional as F

from .programs import LINALG, STABLEHLO, TOSA, MlirProgram, OnnxProgram, TorchProgram

_random = np.random.default_rng(0)
_QUANTIZED = torch.ops.quantized_decomposed
_FREE = torch.export.Dim.DYNAMIC
_onnx = OnnxProgram.of


def _floats(*shape: int) -> np.ndarray:
    return _random.standard_normal(shape, np.float32)


def _bytes(*shape: int, dtype: type = np.uint8) -> np.ndarray:
    return _random.integers(0, 256, shape).astype(dtype)


def _torch(function, *arrays, **options) -> TorchProgram:
    return TorchProgram(function, tuple(torch.as_tensor(array) for array in arrays), options)


_image, _scale, _middle = _floats(1, 2, 4, 6), np.float32(0.02), np.uint8(128)
_nans = np.float32([np.nan, 1, -2, np.inf]), np.float32([3, np.nan, 0, 1])
_halves = np.full((1, 2, 60, 100), 31.5, np.float16)
_scales, _zeros = np.float32([0.01, 0.02, 0.005]), np.int8([0, 0, 0])
_index = np.int64([[2, 0], [1, 3]])
_QUINT8 = """func.func @main(%x: !torch.vtensor<[9],ui8>) -> !torch.vtensor<[9],f32> {
  %scale = torch.constant.float 0.5
  %zero = torch.constant.int 0
  %q = torch.aten._make_per_tensor_quantized_tensor %x, %scale, %zero
    : !torch.vtensor<[9],ui8>, !torch.float, !torch.int -> !torch.vtensor<[9],!torch.quint8>
  %y = torch.aten.dequantize.self %q : !torch.vtensor<[9],!torch.quint8> -> !torch.vtensor<[9],f32>
  return %y : !torch.vtensor<[9],f32>
}"""
_EQUALS_SEVEN = """func.func @main() -> !torch.vtensor<[],i1> {
  %x = torch.vtensor.literal(dense<7.0> : tensor<f32>) : !torch.vtensor<[],f32>
  %seven = torch.constant.int 7
  %y = torch.aten.eq.Scalar %x, %seven : !torch.vtensor<[],f32>, !torch.int -> !torch.vtensor<[],i1>
  return %y : !torch.vtensor<[],i1>
}"""

# By the name of the row, the output type and the program.
WITNESSES = {
    "onnx-odd-resize": (
        TOSA,
        _onnx(
            'y = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(x, , s)',
            _image,
            s=np.float32([1, 1, 1.5, 1.5]),
        ),
    ),
    "onnx-resize": (TOSA, _onnx('y = Resize<mode = "linear">(x, , s)', _image, s=np.float32([1, 1, 2, 300]))),
    "onnx-pad": (LINALG, _onnx('y = Pad<mode = "wrap">(x, pads)', _image, pads=[0, 0, 1, 2, 0, 1, 3, 0])),
    "onnx-reversed-slice": (
        LINALG,
        _onnx("y = Slice(x, a, b, axes, steps)", _image, a=[9], b=[0], axes=[3], steps=[-1]),
    ),
    "onnx-grid-sample": (
        LINALG,
        _onnx('y = GridSample<mode = "nearest">(x, grid)', _image, grid=_floats(1, 3, 5, 2)),
    ),
    "onnx-conv-transpose": (
        TOSA,
        _onnx(
            "y = ConvTranspose<strides = [2, 2], pads = [0, 0, 1, 1]>(x, w)", _image, w=_floats(2, 3, 3, 3)
        ),
    ),
    "onnx-average-pool": (
        LINALG,
        _onnx(
            "y = LpPool<kernel_shape = [3], strides = [2], pads = [1, 1], ceil_mode = 1>(x)", _floats(3, 2, 4)
        ),
    ),
    "onnx-dilated-pool": (
        TOSA,
        _onnx(
            "y = AveragePool<kernel_shape = [2, 2], strides = [3, 3], dilations = [2, 2]>(x)",
            _floats(1, 2, 6, 9),
        ),
    ),
    "onnx-quantize": (TOSA, _onnx("y = QuantizeLinear(x, s, z)", _image, s=_scale, z=_middle)),
    "onnx-quantize-ties": (
        TOSA,
        _onnx(
            "y = QuantizeLinear(x, s, z)",
            np.arange(-199, 199, dtype=np.float32) * np.float32(0.0415),
            s=np.float32(0.083),
            z=np.int8(1),
        ),
    ),
    "onnx-dequantize": (
        LINALG,
        _onnx(
            "y = DequantizeLinear(x, s, z)", _bytes(1, 3, 2, 2), s=_scales * 100, z=np.uint8([84, 24, 196])
        ),
    ),
    "onnx-dynamic-quantize": (LINALG, _onnx("q, y, z = DynamicQuantizeLinear(x)", np.zeros(4, np.float32))),
    "onnx-qlinear-conv": (
        LINALG,
        _onnx(
            "y = QLinearConv<pads = [1, 1, 1, 1]>(x, s, z, w, ws, wz, ys, z, bias)",
            _bytes(1, 4, 6, 6),
            s=_scale,
            z=_middle,
            w=_bytes(3, 4, 3, 3, dtype=np.int8) >> 1,
            ws=_scales,
            wz=_zeros,
            ys=np.float32(0.1),
            bias=np.int32([4000, -3000, 100]),
        ),
    ),
    "onnx-qlinear-matmul": (
        LINALG,
        _onnx(
            "y = QLinearMatMul(x, s, z, w, s, z, ys, z)",
            _bytes(2, 3, 4),
            s=_scale,
            z=np.uint8(113),
            w=_bytes(2, 4, 3),
            ys=np.float32(0.1),
        ),
    ),
    "onnx-integer-product": (
        TOSA,
        _onnx(
            "y = MatMulInteger(x, w, z, wz)", _bytes(2, 2000), w=_bytes(2000, 3), z=np.uint8(3), wz=_bytes(3)
        ),
    ),
    "onnx-lp-normalization": (LINALG, _onnx("y = LpNormalization(x)", np.float32([[0, 0], [3, 4]]))),
    "onnx-lrn": (LINALG, _onnx("y = LRN<size = 3>(x)", np.full((1, 4, 2, 2), 300, np.float16))),
    "onnx-peepholes": (
        LINALG,
        _onnx(
            "y = LSTM<hidden_size = 2>(x, w, r, , , , , p)",
            _floats(3, 1, 4),
            w=_floats(1, 8, 4),
            r=_floats(1, 8, 2),
            p=_floats(1, 6),
        ),
    ),
    "onnx-recurrent": (
        TOSA,
        _onnx("y = GRU<hidden_size = 2>(x, w, r)", _floats(3, 1, 4), w=_floats(1, 6, 4), r=_floats(1, 6, 2)),
    ),
    "onnx-stft": (
        TOSA,
        _onnx("y = STFT(x, step, window)", _floats(1, 20, 1), step=np.int64(4), window=_floats(8)),
    ),
    "onnx-log-sum-exp": (LINALG, _onnx("y = ReduceLogSumExp(x, axes)", _image + 1000, axes=[2])),
    "onnx-depth-to-space": (
        LINALG,
        _onnx('y = DepthToSpace<blocksize = 2, mode = "CRD">(x)', _floats(2, 12, 4, 5)),
    ),
    "empty-variance": (LINALG, _torch(lambda x: x.var(1), _floats(2, 0))),
    "onnx-integer-power": (TOSA, _onnx("y = Pow(x, e)", np.int32([3, -7, 11]), e=np.int32([19, 3, 0]))),
    "onnx-last-extreme": (
        LINALG,
        _onnx("y = ArgMin<axis = 2, select_last_index = 1>(x)", _image, dynamic=[2]),
    ),
    "onnx-half-sums": (LINALG, _onnx("y = ReduceMean(x, axes)", _halves, axes=[2, 3])),
    "half-means": (LINALG, _torch(lambda x: x.mean((2, 3)), _halves)),
    "half-sums": (LINALG, _torch(lambda x: x.flatten(2).cumsum(2), _halves / 16)),
    "half-number": (LINALG, _torch(lambda x: x / 1e5, _halves[0, 0, 0] * 1000)),
    "expm1": (LINALG, _torch(lambda x: (x * 1e-7).expm1() * 1e7, _image)),
    "log1p": (LINALG, _torch(lambda x: (x * 1e-7).log1p() * 1e7, _image)),
    "logcumsumexp": (LINALG, _torch(lambda x: x.logcumsumexp(3), _image * 200)),
    "comparison-with-an-integer": (LINALG, MlirProgram(_EQUALS_SEVEN, (), lambda: np.array(True))),
    "dynamic-instance-norm": (
        LINALG,
        _torch(F.instance_norm, _image, decomposition_table={}, dynamic_shapes=(({3: _FREE},),)),
    ),
    "attention": (
        LINALG,
        _torch(
            lambda x, y: F.scaled_dot_product_attention(x, -y, y, is_causal=True, enable_gqa=True),
            *(_floats(1, heads, 3, 5) * 20 for heads in (4, 2)),
            decomposition_table={},
        ),
    ),
    "logit": (STABLEHLO, _torch(lambda x: x.logit(0.9), _image, decomposition_table={})),
    "softshrink": (LINALG, _torch(F.softshrink, _image, decomposition_table={})),
    "fmax": (LINALG, _torch(lambda a, b: (a.expand(2, 4).fmax(b), a.fmin(b.expand(2, 4))), *_nans)),
    "fmod": (
        LINALG,
        _torch(
            lambda x, grid: F.grid_sample(x, grid, "bilinear", "reflection", True),
            _image,
            _floats(1, 3, 5, 2),
        ),
    ),
    "remainder": (STABLEHLO, _torch(lambda x: (x % 0.75, x.mul(9).int() % -4), _image)),
    "extreme-with-a-number": (LINALG, _torch(F.relu6, _nans[0], decomposition_table={})),
    "extreme": (LINALG, _torch(lambda a, b: (a.maximum(b), a.minimum(b)), *_nans)),
    "floor-division": (
        LINALG,
        _torch(lambda x, y: (x // y, x // 0.1), *np.float32([[1, -1, 7, 3, 0], [0.1, 0.1, -2, 0, 5]])),
    ),
    "equal-to-itself": (LINALG, _torch(lambda x: (x == x).float(), _nans[0])),
    "threshold": (LINALG, _torch(lambda x: F.threshold(x, 0.5, 2), _nans[0], decomposition_table={})),
    "clamp": (LINALG, _torch(lambda x: x.clamp(-1, 2), _nans[0])),
    "clamp-at-the-largest-float": (
        TOSA,
        _torch(lambda x: x.clamp(-1, 65504.0), _nans[0][1:].astype(np.float16)),
    ),
    "scatter": (
        LINALG,
        _torch(lambda x, i, s: x.scatter_add(-1, i, s), _floats(5, 4), _index, _floats(2, 2)),
    ),
    "weighted-bag": (
        LINALG,
        _torch(
            lambda i, table, o, w: F.embedding_bag(i, table, o, mode="sum", per_sample_weights=w),
            _index.ravel(),
            _floats(4, 3),
            [0, 2],
            _floats(4),
        ),
    ),
    "empty-reshape": (LINALG, _torch(lambda x: x.repeat(0, 2), _floats(2))),
    "dynamic-view": (
        LINALG,
        _torch(
            lambda x: (x + 1).view(-1, 6) * 2, _floats(2, 3, 6), dynamic_shapes=(({0: _FREE, 1: _FREE},),)
        ),
    ),
    "adaptive-pool": (TOSA, _torch(lambda x: F.adaptive_max_pool2d(x, (3, 4)), _image)),
    "average-pool-3d": (TOSA, _torch(lambda x: F.avg_pool3d(x, 2), _floats(1, 2, 4, 4, 6))),
    "gapped-write": (
        TOSA,
        _torch(lambda x, i: torch.ops.aten.index_put(x, [i, None, i], x[:2, :, 0]), _floats(3, 4, 5), [2, 0]),
    ),
    "broadcast-write": (TOSA, _torch(lambda x, i: x.index_copy(2, i, x[:, :, :1]), _image, [2])),
    "unchecked-write": (LINALG, _torch(lambda x, i: x.index_put((i,), x[:1] * 2), _floats(4, 3), [-2])),
    "negative-write": (
        LINALG,
        _torch(lambda x, i: (x + 1).index_put((i,), x[:2] * 2), _floats(4, 3), [-1, 1]),
    ),
    "negative-read": (STABLEHLO, _torch(lambda x, i: x[:, i], _floats(4, 3), [-1, 1])),
    "integer-pool": (LINALG, _torch(lambda x: F.max_pool3d(x, 2), _bytes(1, 1, 2, 4, 4, dtype=np.int32))),
    "integer-mean": (
        LINALG,
        _torch(lambda x, i, s: x.scatter_reduce(0, i, s, "mean"), [-1, 0], [0, 1], [-2, 0]),
    ),
    "cropping-pad": (TOSA, _torch(lambda x: F.pad(x, (-1, 1, 2, -3), value=2), _image)),
    "ceil-max-pool": (
        STABLEHLO,
        _torch(lambda x: F.max_pool2d(x, (2, 1), 2, ceil_mode=True), _floats(1, 6, 3, 1)),
    ),
    "dynamic-windows": (
        TOSA,
        _torch(lambda x: F.max_pool2d(x, (2, 1), 2), _floats(1, 2, 4, 5), dynamic_shapes=(({3: _FREE},),)),
    ),
    "uint8-quantize": (
        TOSA,
        _torch(lambda x: _QUANTIZED.quantize_per_tensor(x, 0.02, 128, 0, 255, torch.uint8), _image),
    ),
    "uint8-dequantize": (
        TOSA,
        _torch(lambda x: _QUANTIZED.dequantize_per_tensor(x, 0.02, 128, 0, 255, torch.uint8), _bytes(9)),
    ),
    "uint8-cast": (TOSA, _torch(lambda x: (x.float(), x.float().mul(0.9).byte()), _bytes(9))),
    "uint8-arithmetic": (LINALG, _torch(lambda x: (x / 255, x.sum(), x.abs()), _bytes(9))),
    "mixed-cat": (LINALG, _torch(lambda x, y: torch.cat([x, y]), _bytes(9), _floats(2))),
    "byte-pool": (TOSA, _onnx("y = MaxPool<kernel_shape = [2, 2]>(x)", _bytes(1, 2, 4, 4))),
    "byte-arithmetic": (TOSA, _torch(lambda x, y: (x + y, x > y), *_bytes(2, 9, dtype=np.int8))),
    "quint8": (TOSA, MlirProgram(_QUINT8, (_bytes(9),), lambda x: x * np.float32(0.5))),
    "boolean-arithmetic": (TOSA, _torch(lambda x, y: (torch.maximum(x, y), x == y), *_floats(2, 9) > 0)),
}
