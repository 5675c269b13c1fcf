"""Programs that IREE cannot compile, or gets wrong, as the stock lowering writes them."""

import re

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch_mlir import ir

from e2e.programs import LINALG, Function, OnnxProgram
from torch_mlir_layout import compile, runner
from torch_mlir_layout.cli import main
from torch_mlir_layout.cpu.compiler import compile_module, processor_lines
from torch_mlir_layout.failures import ExecutionError
from torch_mlir_layout.importer.pytorch.tensors import to_arrays
from torch_mlir_layout.mlir.modules import new_context
from torch_mlir_layout.verification.comparison import compare

O3 = ["--iree-opt-level=O3", "--iree-opt-data-tiling", "--iree-llvmcpu-stack-allocation-limit=1048576"]
FREE, R, RANDOM = torch.export.Dim.DYNAMIC, torch.randn, np.random.default_rng(0)


@torch.no_grad()
def assert_matches(model, *arguments, flags=(), tolerance=1e-4, dynamic=None, **options):
    module = compile(model, arguments, LINALG, dynamic_shapes=dynamic and (dynamic,), **options)
    results = runner.load(module, engine="iree", iree_flags=flags)(*to_arrays(arguments))
    compare(results, to_arrays(model(*arguments)), tolerance)
    return str(module)


@pytest.mark.slow
@pytest.mark.parametrize(("batch", "flags"), [(2, []), (2, O3), (1, []), (1, O3)])
@pytest.mark.parametrize("absorb", ["none", "auto"])
def test_attention_of_a_dynamic_length(batch, flags, absorb):
    def block(x, joint, last):
        q, k, v = F.linear(x, joint).unflatten(-1, (3, 4, 8)).permute(2, 0, 3, 1, 4)
        return F.linear(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2), last)

    dynamic = ({0: torch.export.Dim.AUTO, 1: FREE}, None, None)
    arguments = R(batch, 85, 32), R(96, 32) / 6, R(32, 32)
    text = assert_matches(Function(block), *arguments, flags=flags, dynamic=dynamic, absorb=absorb)
    # With `auto` the product is transposed, and is fast as it is.
    assert text.count("iree.opt.data_tiling") == (absorb == "none" and batch == 1)


def test_one_window_that_leaves_entries_over():
    def layers(x, weight):
        return F.avg_pool2d(x, (4, 2), (2, 1)), F.max_pool2d(x, 3, 3), F.conv2d(x, weight, stride=3)

    assert_matches(Function(layers), R(2, 3, 5, 4), R(4, 3, 3, 3), dynamic=({0: FREE}, None), absorb="none")


def test_a_gather_from_a_slice_with_gaps():
    model = Function(lambda x: (x[..., 1:-1:2].flip(-1), x[..., 1:2].flip(1)))
    assert_matches(model, R(3, 4, 5), absorb="none")


def test_a_weight_of_one_entry_under_o3():
    x = RANDOM.standard_normal((2, 3), np.float32)
    text = """func.func @main(%x: !torch.vtensor<[2,3],f32>) -> !torch.vtensor<[2,3],f32> {
      %two = torch.vtensor.literal(dense_resource<two> : tensor<f32>) : !torch.vtensor<[],f32>
      %y = torch.aten.mul.Tensor %x, %two
          : !torch.vtensor<[2,3],f32>, !torch.vtensor<[],f32> -> !torch.vtensor<[2,3],f32>
      return %y : !torch.vtensor<[2,3],f32>
    } {-# dialect_resources: { builtin: { two: "0x0400000000000040" } } #-}"""
    function = runner.load(ir.Module.parse(text, new_context()), engine="iree", iree_flags=O3)
    np.testing.assert_array_equal(function(x)[0], x * 2)


def test_a_small_weight_in_bfloat16():
    assert_matches(nn.Conv2d(8, 8, 3).bfloat16(), R(1, 8, 9, 9).bfloat16(), tolerance=5e-2)


@pytest.mark.slow
@pytest.mark.parametrize("queries", [1, 3])
def test_a_growing_cache_under_data_tiling(queries):
    model = Function(
        lambda q, k, v: F.scaled_dot_product_attention(q, torch.cat([k, q], 2), torch.cat([v, q], 2))
    )
    past = {2: torch.export.Dim("past", min=1, max=1000)}
    assert_matches(model, R(1, 12, queries, 64), *R(2, 1, 12, 4, 64), flags=O3, dynamic=(None, past, past))


@pytest.mark.parametrize(
    ("batch", "rows", "free"), [(3, 3, []), (2, 7, []), (6, 12, [0]), (3, 15, [1]), (4, 5, [0, 1])]
)
def test_rows_that_data_tiling_pads(batch, rows, free):
    def products(x, scale, left, right):
        return (x * scale) @ right, left @ (x + scale).mT

    dims = dict.fromkeys(free, FREE)
    others = dict.fromkeys({0} & {*free}, FREE)
    arguments = R(batch, rows, 13), R(13), R(batch, 20, 13), R(batch, 13, 30)
    dynamic = (dims, None, others, others) if free else None
    assert_matches(Function(products), *arguments, flags=O3, dynamic=dynamic, absorb="none")


def test_rows_that_data_tiling_pads_beside_attention_of_one_head():
    def products(query, key, x, scale, right):
        return (query @ key.mT).softmax(-1) @ key, (x * scale) @ right

    length = {1: torch.export.Dim("length", min=2, max=1000)}
    arguments = R(1, 9, 16), R(1, 9, 16), R(3, 3, 13), R(13), R(3, 13, 30)
    dynamic = (length, length, None, None, None)
    assert_matches(Function(products), *arguments, flags=O3, dynamic=dynamic, absorb="none")


def test_rows_that_data_tiling_pads_beside_an_integer_matmul_of_one_row():
    def products(row, weight, x, scale, right):
        return row.int() @ weight.int(), (x * scale) @ right

    integers = (torch.randint(-128, 128, shape, dtype=torch.int8) for shape in ((1, 70), (70, 40)))
    text = assert_matches(Function(products), *integers, R(3, 3, 13), R(13), R(3, 13, 30), flags=O3)
    assert "iree.opt.data_tiling" in text


@pytest.mark.parametrize("batch", [(), (1,), (3,)])
def test_matmuls_of_two_dynamic_sizes_under_data_tiling(batch):
    free = {len(batch): FREE, len(batch) + 1: FREE}
    arguments = R(*batch, 9, 150), R(*batch, 150, 200)
    assert_matches(Function(torch.matmul), *arguments, flags=O3, dynamic=(free, free))


def test_a_sum_of_many_tensors_of_dynamic_sizes(monkeypatch):
    def total(x):
        return sum(x[:, tap : x.shape[1] - 24 + tap].cumsum(0) for tap in range(24))

    example, dynamic = R(2, 40, 8), ({0: FREE, 1: torch.export.Dim.AUTO},)
    assert_matches(Function(total), example, flags=O3, dynamic=dynamic)
    monkeypatch.setattr("torch_mlir_layout.lowering.linalg.split_wide_kernels", lambda _: None)
    with pytest.raises(ExecutionError, match=r"refuses the binary.*constants exceeds"):
        # Assertions would keep the kernels apart, and iree-compile strips them under O3 unless told not to.
        assert_matches(
            Function(total), example, flags=(*O3, "--iree-opt-strip-assertions=true"), dynamic=dynamic
        )


def test_a_cast_to_uint8_with_avx2():
    flags = ["--iree-llvmcpu-target-cpu=x86-64-v3"] if "avx2" in " ".join(processor_lines()) else []
    assert_matches(
        Function(lambda x: (x * 2).byte().int()), torch.arange(128.0).repeat(8), flags=flags, tolerance=0
    )


@pytest.mark.parametrize(
    ("dtype", "stored"), [(torch.bfloat16, "bf16"), (torch.half, "f16"), (torch.float, "f32")]
)
def test_a_weight_is_stored_in_half_precision_only_if_exact(dtype, stored):
    layer = nn.Linear(256, 272).to(dtype).float()
    assert f"tensor<17x256x16x{stored}>" in assert_matches(layer, R(1, 256), tolerance=1e-5)


GRAPHS = {
    "a convolution of a predicted length": """main (float[1,8,1] x, float[4] d) => (float[1,8,n] y)
        <float zero = {0}, float one = {1}, float ten = {10}> {
        a = Abs(d)
        b = Mul(a, ten)
        n = ReduceSum<keepdims = 0>(b)
        r = Range(zero, n, one)
        m = Mul(x, r)
        y = Conv<pads = [3, 3]>(m, w) }""",
    "a predicted length that is doubled": """main (float[1,8,1] x, float[4] d) => (float[1,8,n] y)
        <float zero = {0}, float one = {1}, float ten = {10}, float[3] twice = {1, 1, 2}> {
        a = Abs(d)
        b = Mul(a, ten)
        n = ReduceSum<keepdims = 0>(b)
        r = Range(zero, n, one)
        m = Mul(x, r)
        u = Resize<mode = "nearest", coordinate_transformation_mode = "asymmetric">(m, , twice)
        y = Conv(u, w) }""",
    "a spectrum of a signal of two dims": """main (float[1,m,1] x, float[4] d) => (float[1,n,3,2] y)
        <int64[1] last = {2}, int64 step = {2}> {
        r = Squeeze(x, last)
        s = STFT(r, step, d)
        y = Relu(s) }""",
    "the widths of a spline's bins": """main (float[a,b] x) => (float[c,d] y)
        <float least = {-0.5}, int64[1] zero = {0}, int64[1] one = {1},
         int64[1] last = {-1}, int64[1] end = {99}> {
        first = ReduceMean<axes = [1], keepdims = 0>(x)
        mask = Greater(first, least)
        found = NonZero(mask)
        rows = Transpose(found)
        picked = GatherND(x, rows)
        right = Slice(picked, one, end, last)
        left = Slice(picked, zero, last, last)
        y = Sub(right, left) }""",
}


@pytest.mark.parametrize("name", GRAPHS)
def test_sizes_that_the_model_computes(name, tmp_path):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> {GRAPHS[name]}')
    model.graph.initializer.append(
        onnx.numpy_helper.from_array(RANDOM.standard_normal((8, 8, 7), np.float32), "w")
    )
    onnx.save(model, path := str(tmp_path / "m.onnx"))
    np.save(
        sample := str(tmp_path / "x.npy"), RANDOM.standard_normal((6, 7) if "bins" in name else (1, 8, 1))
    )
    assert main(["verify", path, "--engine", "iree", "--input", f"0={sample}"]) == 0


SIGNAL = RANDOM.standard_normal((2, 3, 103), np.float32)
SPEECH = {
    "a signal that is scaled": OnnxProgram.of(
        'y = Resize<mode = "linear">(x, , scales)', SIGNAL, dynamic=[2], scales=np.float32([1, 1, 0.7])
    ),
    "a signal that is given a size": OnnxProgram.of(
        'y = Resize<mode = "linear">(x, , , sizes)', SIGNAL, dynamic=[2], sizes=[2, 3, 150]
    ),
}


@pytest.mark.parametrize("name", SPEECH)
def test_signals_of_a_dynamic_length(name):
    module, expected = SPEECH[name].compiled(LINALG)
    compare(runner.load(module, engine="iree")(*SPEECH[name].arguments), expected, 1e-5)


@pytest.mark.parametrize(("dtype", "dynamic", "flags"), [(np.int8, [0, 1], []), (np.uint8, [], O3)])
def test_integer_matmuls_are_exact(dtype, dynamic, flags, tmp_path):
    def draw(*shape, dtype=dtype):
        return RANDOM.integers(0, 256, shape).astype(dtype)

    x = draw(2, 9, 70, dtype=np.uint8)
    program = OnnxProgram.of(
        "y = MatMulInteger(x, w, z, wz)", x, dynamic=dynamic, w=draw(70, 40), z=np.uint8(250), wz=draw(40)
    )
    weights = {
        tensor.name: onnx.numpy_helper.to_array(tensor).astype(np.int32)
        for tensor in program.model.graph.initializer
    }
    onnx.save(program.model, path := str(tmp_path / "m.onnx"))
    assert main(["compile", path, "-o", str(tmp_path / "m.mlir"), "--output-type", LINALG]) == 0
    text = (tmp_path / "m.mlir").read_text()
    assert "tensor<70x40xi16>" in text
    (result,) = runner.load(ir.Module.parse(text, new_context()), engine="iree", iree_flags=flags)(x)
    np.testing.assert_array_equal(result, (x - weights["z"]) @ (weights["w"] - weights["wz"]))


def test_half_precision_is_rounded_between_layers():
    first, second = nn.Conv2d(32, 64, 1), nn.Conv2d(64, 64, 3, padding=1, groups=64)
    model = nn.Sequential(first, nn.ReLU(), second).half()
    with torch.no_grad():
        first.weight[5], first.bias[5], second.weight[5] = 6e4, 6e4, 1e-3
    text = assert_matches(model, R(2, 32, 28, 28).abs().half(), tolerance=5e-3)
    assert re.search(r"arith.truncf[^}]*arith.extf", text)


def test_a_cropped_layer_keeps_its_epilogue():
    model = nn.Sequential(nn.Conv2d(3, 64, 3, 2), nn.ReLU(), nn.MaxPool2d(3, 2))
    module = compile(model, R(1, 3, 112, 112), LINALG)
    dispatches = compile_module(module, ["--compile-to=flow"]).decode()
    assert len(set(re.findall(r"main_dispatch_\d+_elementwise", dispatches))) <= 1


def test_the_least_and_the_most_of_sizes():
    def ends(x):
        return (
            x.new_ones(torch.sym_min(x.shape[0], 4)).sum()
            + x.new_ones(torch.sym_max(x.shape[0], 3)).sum() * x
        )

    function = runner.load(
        compile(Function(ends), R(6), LINALG, dynamic_shapes=(({0: FREE},),)), engine="iree"
    )
    for x in (R(2), R(7)):
        compare(function(x.numpy()), to_arrays(ends(x)), 1e-6)
