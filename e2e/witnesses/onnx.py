"""The witnesses of the faults of ONNX ops."""

from collections.abc import Sequence

import numpy as np

from torch_mlir_layout.failures import ExecutionError

from ..programs import LINALG, TOSA, OnnxProgram
from .values import CRASH, HALVES, HANG, IMAGE, WRONG, floats, random_bytes

_onnx = OnnxProgram.of
_scale, _middle = np.float32(0.02), np.uint8(128)
_scales, _zeros = np.float32([0.01, 0.02, 0.005]), np.int8([0, 0, 0])
_signed = random_bytes(4, 4, dtype=np.int8)
_SAME = 'kernel_shape = [3, 3], strides = [2, 2], auto_pad = "SAME_UPPER"'


class _Guarded(OnnxProgram):
    """It may also fail its call, with the message of its repair."""

    def check(self, output_type: str, tolerance: float | None = None) -> None:
        try:
            super().check(output_type, tolerance)
        except ExecutionError as error:
            assert "meets a dynamic size of 1" in str(error)


def _padded_batch(dynamic: Sequence[int] = ()) -> OnnxProgram:
    weights = {"w": floats(1, 8, 4), "r": floats(1, 8, 2), "lengths": np.int32([3, 1])}
    return _onnx("y = LSTM<hidden_size = 2>(x, w, r, , lengths)", floats(3, 2, 4), dynamic=dynamic, **weights)


def _like_its_input(program: OnnxProgram) -> OnnxProgram:
    """ONNX cannot infer the type of an op of another domain."""
    graph = program.model.graph
    graph.output[0].type.CopyFrom(graph.input[0].type)
    return program


def _of_onnx_runtime(node: str, results: str = "y", **weights: np.ndarray) -> tuple[str, str, OnnxProgram]:
    program = _onnx(f"{results} = {node}", floats(1, 2, 32), g=floats(32), **weights)
    return LINALG, "has no lowering|incompatible", _like_its_input(program)


_blocks = {"w": random_bytes(32, 1, 16, dtype=np.uint8), "s": floats(32, 1)}

WITNESSES = {
    "onnx_folded_choice": (
        LINALG,
        "doesn't match function result",
        _onnx("y = Where(c, x, k)", floats(3), dynamic=[0], c=np.array(False), k=np.array(0.5, np.float32)),
    ),
    "onnx_matmul_n_bits": _of_onnx_runtime(
        "com.microsoft.MatMulNBits<K = 32, N = 32, block_size = 32>(x, w, s)", **_blocks
    ),
    "onnx_quantized_gather": _of_onnx_runtime(
        "com.microsoft.GatherBlockQuantized<block_size = 32>(t, i, s)",
        t=_blocks["w"][:, 0],
        s=_blocks["s"],
        i=np.int64([[3, 1]]),
    ),
    "onnx_simplified_norm": _of_onnx_runtime("SimplifiedLayerNormalization(x, g)"),
    "onnx_skip_norm": _of_onnx_runtime("com.microsoft.SkipLayerNormalization(x, x, g)"),
    "onnx_fused_gelu": _of_onnx_runtime("com.microsoft.BiasGelu(x, g)"),
    "onnx_runtimes_rotary_embedding": _of_onnx_runtime(
        "com.microsoft.RotaryEmbedding(x, p, c, c)", p=np.int64([1]), c=floats(4, 8)
    ),
    "onnx_grouped_attention": _of_onnx_runtime(
        "com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 2>(x, x, x, , , l, t)",
        "y, k, v",
        l=np.int32([1]),
        t=np.int32(2),
    ),
    "onnx_odd_resize": (
        LINALG,
        "onnx.Resize: failed to legalize",
        _onnx('y = Resize<mode = "linear", antialias = 1>(x, , s)', IMAGE, s=np.float32([1, 1, 0.5, 1.5])),
    ),
    "onnx_resize": (
        TOSA,
        "LEVEL_CHECK",
        _onnx('y = Resize<mode = "linear">(x, , s)', IMAGE, s=np.float32([1, 1, 2, 300])),
    ),
    "onnx_pad": (
        LINALG,
        HANG,
        _onnx('y = Pad<mode = "wrap">(x, pads)', IMAGE, pads=[0, 0, 1, 2, 0, 1, 3, 0]),
    ),
    "onnx_slice": (
        LINALG,
        "requires the same shape",
        _onnx("y = Slice(x, a, b, axes, steps)", IMAGE, a=[9], b=[0], axes=[3], steps=[-1]),
    ),
    "onnx_reversal": (
        TOSA,
        "legalize .*aten.slice",
        _onnx("y = Slice(x, a, b, axes, steps)", IMAGE, a=[-1], b=[1 - 2**63], axes=[3], steps=[-1]),
    ),
    "onnx_fmod": (LINALG, WRONG, _onnx("y = Mod<fmod = 1>(x, d)", np.float32([1, -41]), d=np.float32(0.1))),
    "onnx_equal": (LINALG, WRONG, _onnx("same = Identity(x) y = Equal(x, same)", np.float32([1, np.nan]))),
    "onnx_sign": (LINALG, WRONG, _onnx("y = Sign(x)", np.float32([-2, 0, np.nan, np.inf]))),
    "onnx_grid_sample": (
        LINALG,
        "onnx.GridSample",
        _onnx('y = GridSample<padding_mode = "border">(x, grid)', IMAGE, grid=floats(1, 3, 5, 2)),
    ),
    "onnx_affine_grid": (
        LINALG,
        "onnx.AffineGrid",
        _onnx("y = AffineGrid(x, size)", floats(2, 2, 3), size=[2, 1, 3, 4]),
    ),
    "onnx_conv_transpose": (
        TOSA,
        "onnx.ConvTranspose: failed to legalize",
        _onnx("y = ConvTranspose<strides = [2, 2], pads = [0, 0, 1, 1]>(x, w)", IMAGE, w=floats(2, 3, 3, 3)),
    ),
    "onnx_lp_pool": (
        LINALG,
        WRONG,
        _onnx(
            "y = LpPool<kernel_shape = [3], strides = [2], pads = [1, 1], ceil_mode = 1>(x)", floats(3, 2, 4)
        ),
    ),
    "onnx_average_pool": (
        LINALG,
        WRONG,
        _onnx(f"y = AveragePool<{_SAME}>(x)", IMAGE, dynamic=[2, 3]),
    ),
    "onnx_max_pool": (LINALG, WRONG, _onnx(f"y = MaxPool<{_SAME}>(x)", IMAGE, dynamic=[2, 3])),
    "onnx_max_pool_indices": (LINALG, WRONG, _onnx("p, y = MaxPool<kernel_shape = [2, 2]>(x)", IMAGE)),
    "onnx_max_unpool": (
        LINALG,
        "onnx.MaxUnpool: failed to legalize",
        _onnx(
            "y = MaxUnpool<kernel_shape = [2], strides = [2]>(x, i)", floats(1, 2, 2), i=[[[1, 2], [4, 7]]]
        ),
    ),
    "onnx_quantize": (
        LINALG,
        "aten.quantize_per_channel .* has no lowering",
        _onnx("y = QuantizeLinear(x, s, z)", floats(1, 3, 2, 2), s=_scales, z=_zeros),
    ),
    "onnx_quantize_ties": (
        TOSA,
        WRONG,
        _onnx(
            "y = QuantizeLinear(x, s, z)",
            np.arange(-199, 199, dtype=np.float32) * np.float32(0.0415),
            s=np.float32(0.083),
            z=np.int8(1),
        ),
    ),
    "onnx_dequantize": (
        LINALG,
        WRONG,
        _onnx(
            "y = DequantizeLinear(x, s, z)",
            random_bytes(1, 3, 2, 2),
            s=_scales * 100,
            z=np.uint8([84, 24, 196]),
        ),
    ),
    "onnx_dynamic_quantize": (
        LINALG,
        WRONG,
        _onnx("q, y, z = DynamicQuantizeLinear(x)", np.zeros(4, np.float32)),
    ),
    "onnx_qlinear_conv": (
        LINALG,
        WRONG,
        _onnx(
            "y = QLinearConv<pads = [1, 1, 1, 1]>(x, s, z, w, ws, wz, ys, z, bias)",
            random_bytes(1, 4, 6, 6),
            s=_scale,
            z=_middle,
            w=random_bytes(3, 4, 3, 3, dtype=np.int8) >> 1,
            ws=_scales,
            wz=_zeros,
            ys=np.float32(0.1),
            bias=np.int32([4000, -3000, 100]),
        ),
    ),
    "onnx_qlinear_matmul": (
        LINALG,
        WRONG,
        _onnx(
            "y = QLinearMatMul(x, s, z, w, s, z, ys, z)",
            random_bytes(2, 3, 4),
            s=_scale,
            z=np.uint8(113),
            w=random_bytes(2, 4, 3),
            ys=np.float32(0.1),
        ),
    ),
    "onnx_integer_product": (
        TOSA,
        "reads uint8 as int8",
        _onnx(
            "y = ConvInteger(x, w, z, z)",
            random_bytes(1, 300, 3, 3),
            w=random_bytes(2, 300, 2, 2),
            z=np.uint8(3),
        ),
    ),
    "onnx_lp_normalization": (LINALG, WRONG, _onnx("y = LpNormalization(x)", np.float32([[0, 0], [3, 4]]))),
    "onnx_lrn": (LINALG, WRONG, _onnx("y = LRN<size = 3>(x)", np.full((1, 4, 2, 2), 300, np.float16))),
    "onnx_odd_recurrent": (LINALG, WRONG, _padded_batch()),
    "onnx_long_recurrent": (LINALG, WRONG, _padded_batch(dynamic=[0])),
    "onnx_loop": (
        LINALG,
        "onnx.Loop: failed to legalize",
        _onnx(
            """last, y = Loop(count, first, x) <body = step (int64 i, bool c, float[3] v)
                => (bool d, float[3] w, float[3] e) { w = Add(v, v) d = Less(i, most) e = Neg(w) }>""",
            floats(3),
            count=9,
            first=True,
            most=2,
        ),
    ),
    "onnx_scan": (
        LINALG,
        f"{WRONG}|out of bounds",
        _onnx(
            """last, y = Scan(first, x) <num_scan_inputs = 1, scan_input_directions = [1],
                body = step (float[3] s, float[3] v) => (float[3] t, float[3] w) {
                t = Add(s, v) w = Neg(t) }>""",
            floats(4, 3),
            first=floats(3),
        ),
    ),
    "onnx_recurrent": (
        TOSA,
        "legalize .*prim.Loop",
        _onnx("y = GRU<hidden_size = 2>(x, w, r)", floats(3, 1, 4), w=floats(1, 6, 4), r=floats(1, 6, 2)),
    ),
    "onnx_dft": (TOSA, "failed", _onnx("y = DFT<inverse = 1>(x)", floats(1, 6, 2))),
    "onnx_dft_axis": (LINALG, WRONG, _onnx("y = DFT(x)", floats(1, 4, 3, 1), opset=17)),
    "onnx_compress": (
        LINALG,
        "failed",
        _onnx("y = Compress(x, kept)", floats(2, 3), kept=[True, False, True]),
    ),
    "onnx_stft": (
        TOSA,
        "legalize .*aten.empty",
        _onnx("y = STFT(x, step, window)", floats(1, 20, 1), step=np.int64(4), window=floats(8)),
    ),
    "onnx_reduction": (LINALG, CRASH, _onnx("y = ReduceL2(x, axes)", IMAGE, axes=[0])),
    "onnx_depth_to_space": (
        LINALG,
        WRONG,
        _onnx('y = DepthToSpace<blocksize = 2, mode = "CRD">(x)', floats(2, 12, 4, 5)),
    ),
    "onnx_integer_power": (
        TOSA,
        "computes in float64",
        _onnx("y = Pow(x, e)", np.int32([3, -7, 11]), e=np.float32([19, 3, 0])),
    ),
    "onnx_last_extreme": (
        LINALG,
        WRONG,
        _onnx("y = ArgMin<axis = 2, select_last_index = 1>(x)", IMAGE, dynamic=[2]),
    ),
    "onnx_half_sums": (LINALG, WRONG, _onnx("y = ReduceMean(x, axes)", HALVES, axes=[2, 3])),
    "onnx_run_time_pad": (
        LINALG,
        "out-of-bounds",
        _onnx("y = Pad(w, x)", np.array([0, -1, 0, 2]), w=floats(2, 5)),
    ),
    "onnx_expand": (
        LINALG,
        "not statically 1",
        _onnx("y = Expand(x, s)", floats(1, 3), dynamic=[0], s=[4, 3]),
    ),
    "onnx_scatter_elements": (
        LINALG,
        "onnx.ScatterElements: failed to legalize",
        _onnx('y = ScatterElements<reduction = "max">(x, i, u)', floats(4), i=[3, 1], u=floats(2)),
    ),
    "onnx_odd_integer_product": (
        LINALG,
        "onnx.ConvInteger: failed to legalize",
        _onnx(
            "y = ConvInteger<pads = [0, 1, 1, 0]>(x, w)", random_bytes(1, 2, 4, 4), w=random_bytes(3, 2, 2, 2)
        ),
    ),
    "onnx_many_operands": (LINALG, "failed", _onnx("y = Mean(x, x, x, w)", floats(3), w=floats(2, 3))),
    "onnx_range": (
        LINALG,
        r"the sizes \[-2\]",
        _onnx("y = Range(first, x, step)", np.array(1), first=3, step=1),
    ),
    "onnx_reverse_sequence": (
        TOSA,
        "failed",
        _onnx("y = ReverseSequence(x, lengths)", floats(4, 3), lengths=[4, 0, 3]),
    ),
    "onnx_whole_power": (LINALG, "fpowi", _onnx("y = Pow(x, k)", np.int64([3, -2, 2**20]), k=2)),
    "onnx_cast_to_int16": (LINALG, "onnx.Cast: failed", _onnx("y = Cast<to = 5>(x)", floats(4) * 999)),
    "onnx_selu_defaults": (
        LINALG,
        WRONG,
        _onnx("s = Selu(x)  y = Sub(s, k)", np.float32([2**20]), k=np.float32(2**20 * 1.05070102)),
    ),
    "onnx_squeeze": (LINALG, WRONG, _Guarded.of("y = Squeeze(x)", floats(2, 1), dynamic=[0, 1])),
    "onnx_loss": (
        LINALG,
        f"{WRONG}|failed",
        _onnx("y = SoftmaxCrossEntropyLoss(x, labels, w)", floats(3, 4), labels=[0, 3, 1], w=floats(4) ** 2),
    ),
    "onnx_gemm": (LINALG, WRONG, _onnx("y = Gemm<alpha = 0.5>(x, w)", floats(2, 3), w=floats(3, 4))),
    "onnx_exclusive_sums": (
        LINALG,
        WRONG,
        _onnx("y = CumSum<exclusive = 1>(x, axis)", np.float32([1, 1e9]), axis=0),
    ),
    "onnx_layer_norm": (
        LINALG,
        "onnx.LayerNormalization: failed to legalize",
        _onnx("n, y = LayerNormalization(x, w)", IMAGE, w=floats(6)),
    ),
    "onnx_unchecked_form": (
        LINALG,
        WRONG,
        _like_its_input(
            _onnx("y = com.microsoft.FusedMatMul<alpha = 0.5>(x, w)", floats(2, 3), w=floats(3, 3))
        ),
    ),
    "onnx_dynamic_instance_norm": (
        LINALG,
        WRONG,
        _onnx("y = InstanceNormalization(x, w, w)", IMAGE, dynamic=[3], w=floats(2)),
    ),
    "onnx_function": (LINALG, "onnx.Swish: failed to legalize", _onnx("y = Swish(x)", IMAGE, opset=24)),
    "onnx_qlinear_op": (
        LINALG,
        "onnx.QLinearSoftmax .* has no lowering",
        _like_its_input(
            _onnx(
                "y = com.microsoft.QLinearSoftmax<opset = 13>(x, s, z, s, z)",
                _signed[:2],
                s=_scale,
                z=np.int8(3),
            )
        ),
    ),
    "onnx_quantized_gemm": (
        LINALG,
        "onnx.QGemm .* has no lowering",
        _like_its_input(
            _onnx(
                "y = com.microsoft.QGemm(x, s, z, w, s, z, , s, z)",
                _signed[:2],
                w=_signed,
                s=_scale,
                z=np.int8(3),
            )
        ),
    ),
}
