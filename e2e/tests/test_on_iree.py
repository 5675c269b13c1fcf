"""Programs that IREE cannot compile, or gets wrong, as the stock lowering writes them."""

import re

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from e2e.programs import LINALG, Function, OnnxProgram
from torch_mlir_layout import compile, runner
from torch_mlir_layout.cli import main
from torch_mlir_layout.importer.pytorch.tensors import to_arrays
from torch_mlir_layout.system.processor import processor_lines
from torch_mlir_layout.verification.comparison import compare

# Older target files have these flags. Data tiling gives wrong values for several programs here.
O3 = ["--iree-opt-level=O3", "--iree-opt-data-tiling"]
AUTO, FREE = torch.export.Dim.AUTO, torch.export.Dim.DYNAMIC
R, RANDOM = torch.randn, np.random.default_rng(0)


@torch.no_grad()
def assert_matches(model, *arguments, flags=(), tolerance=1e-4, dynamic=None, also=(), **options):
    """`also` are the arguments of further calls."""
    module = compile(model, arguments, LINALG, dynamic_shapes=dynamic and (dynamic,), **options)
    function = runner.load(module, engine="iree", iree_flags=flags)
    for given in (arguments, *also):
        compare(function(*to_arrays(given)), to_arrays(model(*given)), tolerance)


@pytest.mark.slow
@pytest.mark.parametrize(("batch", "flags", "absorb"), [(2, O3, "auto"), (1, O3, "none")])
def test_attention_of_a_dynamic_length(batch, flags, absorb):
    def block(x, joint, last):
        q, k, v = F.linear(x, joint).unflatten(-1, (3, 4, 8)).permute(2, 0, 3, 1, 4)
        return F.linear(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2), last)

    dynamic = ({0: AUTO, 1: FREE}, None, None)
    arguments = R(batch, 85, 32), R(96, 32) / 6, R(32, 32)
    assert_matches(Function(block), *arguments, flags=flags, dynamic=dynamic, absorb=absorb)


@pytest.mark.slow
def test_one_window_that_leaves_entries_over():
    def layers(x, weight):
        return F.avg_pool2d(x, (4, 2), (2, 1)), F.max_pool2d(x, 3, 3), F.conv2d(x, weight, stride=3)

    assert_matches(Function(layers), R(2, 3, 5, 4), R(4, 3, 3, 3), dynamic=({0: FREE}, None), absorb="none")


@pytest.mark.slow
def test_grouped_convolutions_of_dynamic_sizes():
    layers = nn.ModuleList([nn.Conv1d(8, 8, 4, padding=2, groups=2), nn.Conv2d(32, 32, 3, 1, 1, groups=4)])
    layers.forward = lambda *tensors: [layer(x) for layer, x in zip(layers, tensors, strict=True)]
    dynamic = ({2: AUTO}, {2: torch.export.Dim("h"), 3: torch.export.Dim("w")})
    others = [(R(1, 8, 7), R(1, 32, 5, 19))]
    assert_matches(layers, R(1, 8, 40), R(1, 32, 16, 16), dynamic=dynamic, also=others)


def test_a_small_weight_in_bfloat16():
    assert_matches(nn.Conv2d(8, 8, 3).bfloat16(), R(1, 8, 9, 9).bfloat16(), tolerance=5e-2)


@pytest.mark.slow
def test_a_growing_cache():
    model = Function(
        lambda q, k, v: F.scaled_dot_product_attention(q, torch.cat([k, q], 2), torch.cat([v, q], 2))
    )
    past = {2: torch.export.Dim("past", min=1, max=1000)}
    assert_matches(model, R(1, 12, 3, 64), *R(2, 1, 12, 4, 64), flags=O3, dynamic=(None, past, past))


@pytest.mark.slow
@pytest.mark.parametrize(("batch", "rows", "free"), [(3, 3, []), (4, 5, [0, 1])])
def test_batches_of_matmuls_with_few_rows(batch, rows, free):
    def products(x, scale, left, right, row, weight):
        return (x * scale) @ right, left @ (x + scale).mT, row.int() @ weight.int()

    dims, others = dict.fromkeys(free, FREE), dict.fromkeys(free[:1], FREE)
    integers = (torch.randint(-128, 128, shape, dtype=torch.int8) for shape in ((1, 70), (70, 40)))
    arguments = R(batch, rows, 13), R(13), R(batch, 20, 13), R(batch, 13, 30), *integers
    dynamic = (dims, None, others, others, None, None) if free else None
    assert_matches(Function(products), *arguments, flags=O3, dynamic=dynamic, absorb="none")


@pytest.mark.slow
def test_matmuls_of_two_dynamic_sizes():
    free = {1: FREE, 2: FREE}
    assert_matches(Function(torch.matmul), R(3, 9, 150), R(3, 150, 200), flags=O3, dynamic=(free, free))


@pytest.mark.slow
def test_layers_whose_results_are_read_twice():
    w, v = R(32, 16, 1, 1) / 4, R(32, 32, 1, 1) / 6

    def forks(x):
        skip = F.conv2d(x, w).relu()
        joined = F.conv2d(torch.cat([skip, F.conv2d(skip, v).relu()], 1), torch.cat([v, -v], 1))
        residual = joined + F.conv2d((joined / 2).relu(), v)
        return skip, residual, F.silu(F.conv2d(residual, v) / 8).mean((2, 3))

    assert_matches(Function(forks), R(1, 16, 7, 6))


@pytest.mark.slow
def test_a_cast_to_uint8_with_avx2():
    flags = ["--iree-llvmcpu-target-cpu=x86-64-v3"] if "avx2" in " ".join(processor_lines()) else []
    assert_matches(
        Function(lambda x: (x * 2).byte().int()), torch.arange(128.0).repeat(8), flags=flags, tolerance=0
    )


@pytest.mark.parametrize(
    ("dtype", "stored"), [(torch.bfloat16, "bf16"), (torch.half, "f16"), (torch.float, "f32")]
)
def test_a_weight_is_stored_in_half_precision_only_if_exact(dtype, stored):
    layer, x = nn.Linear(256, 256, bias=False).to(dtype).float(), R(1, 256)
    module = compile(layer, x, "iree")
    assert re.search(rf"<packed_0> : tensor<\d+x{stored}>", module.operation.get_asm(large_resource_limit=0))
    compare(runner.load(module)(x.numpy()), to_arrays(layer(x)), 1e-5)


GRAPHS = {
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


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("name", SPEECH)
def test_signals_of_a_dynamic_length(name):
    module, expected = SPEECH[name].compiled(LINALG)
    compare(runner.load(module, engine="iree")(*SPEECH[name].arguments), expected, 1e-5)


@pytest.mark.parametrize(("dtype", "dynamic", "flags"), [(np.int8, [0, 1], []), (np.uint8, [], O3)])
def test_integer_matmuls_are_exact(dtype, dynamic, flags):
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
    (result,) = runner.load(compile(program.model, (), LINALG), engine="iree", iree_flags=flags)(x)
    np.testing.assert_array_equal(result, (x - weights["z"]) @ (weights["w"] - weights["wz"]))


@pytest.mark.slow
def test_half_precision_is_rounded_between_layers():
    first, second = nn.Conv2d(32, 64, 1), nn.Conv2d(64, 64, 3, padding=1, groups=64)
    model = nn.Sequential(first, nn.ReLU(), second).half()
    with torch.no_grad():
        first.weight[5], first.bias[5], second.weight[5] = 6e4, 6e4, 1e-3
    assert_matches(model, R(2, 32, 9, 9).abs().half(), tolerance=5e-3)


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


@pytest.mark.slow
def test_lanes_past_the_end_divide_by_no_zero():
    def pool(x):
        return F.avg_pool1d(x, 6, 3, 2, ceil_mode=True)

    sizes = (2, 3, 9), (1, 3, 9), (3, 5, 11), (2, 4, 14), (2, 2, 27)
    first, *others = ((torch.randint(-9, 9, size),) for size in sizes)
    assert_matches(Function(pool), *first, dynamic=({0: AUTO, 1: AUTO, 2: AUTO},), also=others[1:])


@pytest.mark.slow
def test_two_short_sums_of_a_dynamic_batch_each_start_from_zero():
    norm = Function(lambda x: F.layer_norm(x, [3], eps=0.01))
    assert_matches(norm, R(5, 3), dynamic=({0: FREE},), also=[(R(19, 3),)])


@pytest.mark.slow
@pytest.mark.parametrize("dynamic", [None, (None, {0: FREE}, {0: FREE})])
def test_scatters_that_share_their_indices_and_values(dynamic):
    def scatters(x, index, values):
        reductions = "sum", "prod", "mean", "amax", "amin"
        return (
            *(x.scatter_reduce(0, index, values, one, include_self=False) for one in reductions),
            *(y.scatter_add(0, index, values) for y in (x, -x)),
            *(y.scatter(0, index[:2], values) for y in (x, -x)),
        )

    index, values = torch.tensor([3, 1, 3, 4, 1, 3]), -R(6).abs()
    others = [(R(6), index[1:5], values[1:5])] if dynamic else []
    assert_matches(Function(scatters), R(6), index, values, dynamic=dynamic, also=others)


@pytest.mark.slow
def test_subnormal_floors_keep_what_pytorch_keeps():
    def floored(x, y):
        p, q = x + 1e-40, y.clamp(min=1e-39)
        return (
            *(
                one.log()
                for one in (p**0.5, p / q, p * 1e-20, p[None], p.double(), x.fmax(torch.tensor(1e-40)))
            ),
            torch.div(x, p, rounding_mode="floor"),
            p[:2] / p[:2].sum(),
            y / 1e-40,
        )

    x, y = torch.tensor([[0, 0, 1, 3e-30, np.inf, np.nan], [0, 1, 0, 2, 1, 0]])
    assert_matches(Function(floored), x, y)


def _summed_over_steps(x, count):
    def step(index, total):
        return index + 1, total + x.index_fill(0, index[None], 0)

    return torch.while_loop(lambda index, _: index < count, step, (torch.tensor(0), x * 2))[1]


def _written_after_a_branch(x, count):
    y = torch.cond(count > 1, lambda: x.clone(), lambda: x * 2).clone()
    y[1:3] = 0
    return y + x


def _one_of_two_equal_results(x, count):
    first, second = torch.cond(count > 1, lambda: (x * 3, x * 3), lambda: (x + 1, x + 2))
    return first.index_copy(0, torch.tensor([2, 0]), x[:2]) + second


@pytest.mark.slow
@pytest.mark.parametrize("dynamic", [None, ({0: AUTO}, None)])
@pytest.mark.parametrize("program", [_summed_over_steps, _written_after_a_branch, _one_of_two_equal_results])
def test_a_write_spares_what_control_flow_shares(program, dynamic):
    others = [(R(7 if dynamic else 5), torch.tensor(count)) for count in (3, 0)]
    assert_matches(Function(program), R(5), torch.tensor(1), dynamic=dynamic, also=others)


@pytest.mark.slow
def test_a_huge_number_rounds_the_result_of_a_matmul():
    weight = torch.randint(-9, 9, (32, 16)) / 4
    assert_matches(Function(lambda x: x @ weight + 1.5 * 2**23 - 1.5 * 2**23), R(8, 32).round())


@pytest.mark.slow
def test_two_pads_before_a_transposed_convolution():
    weight = R(3, 2, 4)
    model = Function(lambda x: F.conv_transpose1d(F.pad(F.pad(x, (2, 0)), (0, 1)), weight, stride=2))
    assert_matches(model, R(2, 3, 9), dynamic=({0: AUTO, 2: AUTO},), also=[(R(3, 3, 5),)])
