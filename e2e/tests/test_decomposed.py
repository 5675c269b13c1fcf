"""Ops that torch-mlir cannot lower, against eager PyTorch and ONNX Runtime."""

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
import torchvision
from torch import nn
from torch._higher_order_ops.scan import scan

from e2e.programs import LINALG, STABLEHLO, TOSA, Function, OnnxProgram, TorchProgram
from torch_mlir_layout import CompileError, compile, export, runner
from torch_mlir_layout.importer.onnx.runtime import onnx_runtime
from torch_mlir_layout.importer.pytorch.tensors import to_arrays
from torch_mlir_layout.verification.comparison import compare

FREE, R = torch.export.Dim.DYNAMIC, torch.randn
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def check(model, *calls, dims=None, engine="jit"):
    model = model if isinstance(model, nn.Module) else Function(model)
    shapes = dims and ((tuple(dims),) if isinstance(model, Function) else dims)
    function = runner.load(compile(model.eval(), calls[0], LINALG, dynamic_shapes=shapes), engine=engine)
    for arguments in calls:
        with torch.no_grad():
            compare(function(*arguments), to_arrays(model(*arguments)), 2e-4)


def check_file(graph, *calls, engine="jit", opset=19, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> main {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(w), n) for n, w in weights.items())
    function, oracle = runner.load(compile(model, output_type=LINALG), engine=engine), onnx_runtime(model)
    for arrays in map(to_arrays, calls):
        compare(function(*arrays), oracle.run(*arrays).results, 2e-4)


def boxes(*counts):
    corners = torch.rand(*counts, 2) * 9 - 1
    return torch.cat([corners, corners + torch.rand(*counts, 2) * 5], -1)


def with_special_values(x):
    x.view(-1)[[1, 4, 5, 9, 11]] = torch.tensor([torch.nan, torch.inf, -torch.inf, torch.nan, torch.inf])
    return x


def test_an_op_with_no_lowering_takes_pytorchs_decomposition():
    check(lambda a, m, v: (torch.addmv(a, m, v), torch.dist(a, a * 2), m.isfinite()), (R(3), R(3, 4), R(4)))


def test_an_onnx_op_with_no_lowering_takes_its_function_body():
    graph = "(float[n,6] x) => (float[n,6] y) { z = Swish(x) y = Softsign(z) }"
    check_file(graph, (R(3, 6),), (R(2, 6),), opset=24)


@slow
@pytest.mark.parametrize(
    ("graph", "calls", "weights"),
    [
        (
            """(float[3] x) => (float[3] y, float[4,3] all) { y, all = Loop(n, go, x) <body =
            step (int64 i, bool c, float[3] v) => (bool d, float[3] w, float[3] seen) {
                d = Identity(c)  w = Add(v, x)  seen = Neg(v) }> }""",
            [(R(3),)],
            {"n": 4, "go": True},
        ),
        (
            """(float[5,2,4] x, int32[2] n) => (float[5,1,2,3] y, float[1,2,3] h) {
            y, h = LSTM<hidden_size = 3, direction = "reverse">(x, w, r, b, n) }""",
            [(R(5, 2, 4), torch.tensor([5, 3], dtype=torch.int32))],
            {"w": R(1, 12, 4), "r": R(1, 12, 3), "b": R(1, 24)},
        ),
        (
            "(float[1,2,7,6] x) => (float[1,2,5,4] y) { y = LpPool<kernel_shape = [3,3]>(x) }",
            [(R(1, 2, 7, 6),)],
            {},
        ),
    ],
    ids=["a loop that collects", "an LSTM in reverse", "an LpPool of opset 17"],
)
def test_an_onnx_op_that_stock_refuses(graph, calls, weights):
    check_file(graph, *calls, engine="iree", opset=17, **weights)


def test_an_onnx_slice_that_reverses_a_dim_on_tosa():
    x, nodes = R(3, 7).numpy(), "y = Slice(x, start, end, axis, start)"
    OnnxProgram.of(nodes, x, start=[-1], end=[1 - 2**63], axis=[1]).check(TOSA)


@slow
def test_experts_on_their_own_tokens():
    gate, experts = R(8, 3), R(3, 8, 8)

    def layer(x):
        (shares, chosen), total = (x @ gate).softmax(-1).topk(2), torch.zeros_like(x)
        for number, expert in enumerate(experts):
            rows, slots = torch.where(chosen == number)
            total = total.index_add(0, rows, x[rows] @ expert * shares[rows, slots, None])
        return total

    check(layer, (R(7, 8),), (R(1, 8).expand(7, 8).clone(),), engine="iree")


def test_an_op_that_pytorch_does_not_decompose_either_is_named():
    with pytest.raises(CompileError, match=r"aten\.special_airy_ai"):
        compile(Function(torch.special.airy_ai), R(3), LINALG)


def test_a_decomposition_above_the_rank_of_tosa_is_refused():
    with pytest.raises(CompileError, match=r"aten\.dist.*a rank above TOSA's 6"):
        compile(Function(lambda x: torch.dist(x, x * 2)), R([2] * 7), TOSA)


@pytest.mark.parametrize("rank", [2, 1, 3])
def test_the_indices_of_a_max_pool_on_tosa(rank):
    pool = getattr(F, f"max_pool{rank}d")
    x = with_special_values(R(2, 3, *(9, 7, 6)[:rank]).round())
    TorchProgram(lambda x: pool(x, 3, 2, 1, 2, ceil_mode=True, return_indices=True), (x,)).check(TOSA)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["jit", pytest.param("iree", marks=slow)])
@pytest.mark.parametrize("is_centred", [0, 1])
def test_suppression_of_classes_and_batches(engine, is_centred):
    graph = f"""(float[b,n,4] x, float[b,c,n] s) => (int64[k,3] y) {{
        y = NonMaxSuppression<center_point_box = {is_centred}>(x, s, most, overlap, least) }}"""
    calls = [
        (boxes(b, n), torch.rand(b, c, n) * top)
        for b, c, n, top in ((2, 3, 40, 1), (1, 1, 1, 1), (1, 2, 9, 0.1))
    ]
    check_file(graph, *calls, engine=engine, most=[7], overlap=np.float32([0.3]), least=np.float32([0.25]))


@pytest.mark.parametrize("engine", ["jit", "iree"])
def test_a_stable_sort_of_any_length(engine):
    def orders(x):
        return [
            x.argsort(stable=True, descending=down) for x in (x, x.isnan().long()) for down in (False, True)
        ]

    pool = torch.tensor([0.0, -0.0, 1, torch.nan, torch.inf, -2])
    check(orders, *((pool[torch.randint(6, (n,))],) for n in (9, 70, 1)), dims=[{0: FREE}], engine=engine)


@pytest.mark.parametrize("output_type", [STABLEHLO, TOSA])
@pytest.mark.parametrize(("pool", "sizes"), [(F.avg_pool3d, (6, 5, 8)), (F.avg_pool2d, (6, 5))])
def test_an_average_with_a_divisor_or_ceil_mode(pool, sizes, output_type):
    def pools(x):
        return pool(x, 3, 2, 1, False, True, -2), pool(x, 3, 2, 1, True, False, 5), pool(x, 3, 2, 1, True)

    TorchProgram(pools, (R(1, 2, *sizes),)).check(output_type)


@pytest.mark.parametrize(("output_type", "dims"), [(STABLEHLO, 3), (TOSA, 1)])
def test_an_average_of_onnx_that_is_of_no_image(output_type, dims):
    pool = f"y = AveragePool<kernel_shape = {[2] * dims}>(x)"
    OnnxProgram.of(pool, R(1, 3, *[5] * dims).numpy()).check(output_type)


def test_a_transform_of_onnx_whose_last_inputs_are_empty():
    graph = '(float[n,5,2] x) => (float[n,5,2] y) { y = DFT<inverse = 1>(x, "", "") }'
    check_file(graph, (R(2, 5, 2),), (R(3, 5, 2),), opset=20)


def test_a_distance_in_half_precision_does_not_overflow():
    TorchProgram(lambda x, y: torch.dist(x, y, 4), (R(5, 5).half() * 20, R(5).half())).check(LINALG)


def test_a_frobenius_norm_in_half_precision_does_not_overflow():
    x = (R(2, 2, 2) + 1000).half()
    TorchProgram(lambda x: torch.ops.aten.frobenius_norm.dim(x, [0, 1]), (x,)).check(LINALG)


@pytest.mark.slow
def test_writes_at_indices_that_may_be_empty():
    def writes(x):
        rows, columns = torch.where(x > 0)
        values = x[rows, columns]
        added = x.index_put((rows, columns), values, accumulate=True)
        return added, x.index_put((rows, torch.tensor([1])), torch.ones(())), x.index_add(0, rows, x[rows])

    for x in (R(3, 4), -R(3, 4).abs(), torch.eye(1, 12).view(3, 4)):
        TorchProgram(writes, (x,)).check(LINALG)


def test_torchvisions_suppression():
    calls = [(boxes(n), torch.rand(n)) for n in (30, 7, 1)]
    check(lambda *given: torchvision.ops.nms(*given, 0.3), *calls, dims=[{0: FREE}] * 2)


@pytest.mark.slow
@pytest.mark.parametrize(("ratio", "is_aligned"), [(2, False), (0, True)])
def test_roi_align(ratio, is_aligned):
    calls = [(R(2, 3, 9, 8), torch.cat([torch.randint(2, (n, 1)), boxes(n) * 2], 1)) for n in (6, 3)]
    check(
        lambda *given: torchvision.ops.roi_align(*given, (2, 3), 0.6, ratio, is_aligned),
        *calls,
        dims=[None, {0: FREE}],
    )


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["avg", "max"])
def test_roi_align_of_onnx(mode):
    graph = f"""(float[2,3,9,8] x, float[n,4] r, int64[n] i) => (float[n,3,2,3] y) {{
        y = RoiAlign<output_height = 2, output_width = 3, sampling_ratio = 2, mode = "{mode}">(x, r, i) }}"""
    check_file(graph, *((R(2, 3, 9, 8), boxes(n), torch.randint(2, (n,))) for n in (5, 1)))


@pytest.mark.slow
def test_deformable_convolution():
    layer = torchvision.ops.DeformConv2d(4, 6, (3, 2), (2, 1), (1, 2), (1, 2), groups=2)
    check(layer, (R(2, 4, 7, 5), R(2, 24, 4, 7) * 2, R(2, 12, 4, 7)))
    graph = """(float[1,4,5,6] x, float[1,12,4,4] o, float[1,6,4,4] m) => (float[1,3,4,4] y) {
        y = DeformConv<pads = [1, 0, 0, 0], dilations = [1, 2]>(x, w, o, b, m) }"""
    check_file(graph, (R(1, 4, 5, 6), R(1, 12, 4, 4), R(1, 6, 4, 4)), w=R(3, 4, 3, 2), b=R(3))


@pytest.mark.slow
def test_rows_chosen_by_a_mask():
    def chosen(x, scores):
        return x[scores > 0.3], x[:, x[0] > 0], x.masked_select(scores[:, None] > 0.5)

    check(chosen, (R(9, 4), torch.rand(9)), (R(9, 4), torch.zeros(9)))
    with pytest.raises(CompileError, match="TOSA has no size that depends on values; use"):
        compile(Function(chosen), (R(9, 4), torch.rand(9)), TOSA)


@pytest.mark.slow
@pytest.mark.parametrize("output_type", [LINALG, TOSA])
def test_a_sort_is_stable_and_puts_nans_last(output_type):
    def both(x):
        return *x.sort(dim=0, stable=True), *x.sort(dim=1, stable=True, descending=True)

    TorchProgram(both, (with_special_values(R(5, 11).round()),)).check(output_type)


@slow
def test_the_top_300_on_tosa():
    TorchProgram(lambda x: tuple(x.topk(300)), (torch.randperm(1000)[None].float(),)).check(TOSA)


def test_the_top_few_need_no_whole_sort():
    x = R(2, 20_011)
    x[0, [7, 20_005]], x[1, 64:67] = torch.tensor([torch.nan, 9]), torch.tensor([7, torch.inf, 8])
    check(model := Function(lambda x: tuple(x.topk(4))), (x,))
    assert not [
        line for line in str(compile(model, x, LINALG)).splitlines() if ".sort" in line and "20011" in line
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "layer",
    [
        lambda: nn.LSTM(4, 5, batch_first=True, bidirectional=True, proj_size=3),
        lambda: nn.GRU(4, 5, 2, batch_first=True, bias=False),
        lambda: nn.RNN(4, 5, nonlinearity="relu", batch_first=True, bidirectional=True),
    ],
)
def test_a_recurrent_layer_of_any_length(layer):
    check(layer(), (R(2, 5, 4),), (R(2, 9, 4),), (R(2, 1, 4),), dims=[{1: FREE}])


class Flow(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.left, self.right = nn.Conv1d(4, 4, 1), nn.Linear(4, 4), nn.Linear(4, 4)

    def forward(self, x):
        x = x.permute(1, 2, 0).relu().permute(2, 0, 1)[0] - 0.3
        x = torch.cond(x.mean() > 0, lambda x: self.left(x), lambda x: self.right(x).sin(), (x,))
        (grown,) = torch.while_loop(lambda y: y.abs().sum() < 90, lambda y: (y * 2 + x,), (x.clone(),))
        return grown


class Scanning(nn.Module):
    def forward(self, x):
        return scan(lambda total, row: (total * 0.5 + row, (total - row).tanh()), x[0].clone(), x)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["jit", pytest.param("iree", marks=slow)])
def test_branches_and_loops(engine):
    check(Flow(), (x := torch.rand(2, 3, 4),), (-x,), engine=engine)
    check(Scanning(), (R(5, 3),), (R(2, 3),), dims=[{0: FREE}], engine=engine)


@pytest.mark.slow
def test_export_gives_branches_and_loops_back():
    model, x = Flow().eval(), torch.rand(2, 3, 4)
    program = export(model, x)
    code = program.graph_module.code
    assert "higher_order.cond" in code and "while_loop" in code and "permute" not in code
    for given in (x, -x):
        torch.testing.assert_close(program.module()(given), model(given))


@pytest.mark.parametrize("output_type", [LINALG, TOSA, STABLEHLO])
def test_complex_arithmetic(output_type):
    table = torch.polar(torch.ones(5, 4), R(5, 4))

    def block(x):
        z = torch.fft.rfft2(x, norm="ortho")
        pairs = torch.view_as_complex(x[..., :8].clone().unflatten(-1, (-1, 2))) * table
        mixed = (pairs / (pairs.conj() + 2j)).exp().sum(1)
        return torch.fft.irfft2(z * z.flip(0) - 1, s=x.shape[1:]), torch.view_as_real(mixed)

    TorchProgram(block, (R(2, 5, 9) / 2,)).check(output_type)


@pytest.mark.slow
@pytest.mark.parametrize(("length", "is_centred"), [(None, True), (70, True), (50, False)])
def test_an_inverse_short_time_transform(length, is_centred):
    window = torch.hamming_window(12 if is_centred else 16)

    def restored(real, imaginary):
        return torch.istft(
            torch.complex(real, imaginary), 16, 4, len(window), window, is_centred, length=length
        )

    calls = [tuple(R(2, 2, 9, frames)) for frames in ((17,) if length else (17, 19))]
    check(restored, *calls, dims=None if length else [{2: FREE}] * 2)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_an_antialiased_resize(mode):
    def resized(x):
        return [F.interpolate(x, (5, 14), mode=mode, antialias=True, align_corners=a) for a in (False, True)]

    check(resized, (R(1, 2, 17, 9),))
    check(resized, (R(1, 2, 17, 9),), (R(1, 2, 8, 31),), dims=[{2: FREE, 3: FREE}])


@pytest.mark.slow
def test_special_functions_far_from_zero():
    sizes = torch.tensor([0, 1e-20, 1e-4, 0.05, 0.3, 0.9999, 1, 2.5, 9, 30.5, 1e4, torch.inf, torch.nan])
    names = ("erfc", "erfcx", "erfinv", "ndtri", "i0e", "i1e", "gammaln", "digamma")
    model, x = (
        Function(lambda x: [getattr(torch.special, name)(x) for name in names]),
        torch.cat([sizes, -sizes]),
    )
    for name, got, wanted in zip(names, runner.load(compile(model, x, LINALG))(x), model(x), strict=True):
        # Near its zeros, the logarithm of gamma is what is left of larger terms.
        np.testing.assert_allclose(
            got, wanted, rtol=5e-5, atol=1e-6 if name == "gammaln" else 1e-36, err_msg=name
        )
