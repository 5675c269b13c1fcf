"""Each nest of the CPU back end gives PyTorch's values, and stays within its tensors."""

import io
import math
import os
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
import torch.nn.functional as F
from onnx import helper, numpy_helper, shape_inference
from torch import nn
from torch.nn.utils.parametrizations import weight_norm

import torch_mlir_layout
from e2e.nests.bounds import kernels_in
from e2e.nests.check import CPUS, Argument, Case, Free, find_faults, run, target_for, to_linalg
from e2e.nests.draws import KINDS, PRODUCTS, draw_case
from e2e.values import assert_matches
from tools.fuzz.sandbox import Crash
from torch_mlir_layout.cpu import to_iree
from torch_mlir_layout.hosts import IREE
from torch_mlir_layout.mlir.modules import find_ops
from torch_mlir_layout.runner.compiling import for_iree

HOST = target_for("host")
EXACT_KINDS = [kind for kind in KINDS if kind != "winograd"]
slow = pytest.mark.slow


def case(name, function, shapes, *held, nests=PRODUCTS):
    arguments = [shape if isinstance(shape, Argument) else Argument(shape) for shape in shapes]
    return Case(name, function, arguments, nests, held)


def from_text(text):
    return to_iree(IREE.ir.Module.parse(text, IREE.new_context()), HOST)


@pytest.mark.slow
def test_a_layer_is_right_without_the_checks_of_bounds():
    assert find_faults([draw_case("convolution", 3)], "host", checks_bounds=False) == []


@slow
@pytest.mark.parametrize(("seed", "cpu"), [*enumerate(CPUS), (3, "host")])
def test_drawn_layers_are_right(seed, cpu):
    assert find_faults([draw_case(kind, seed) for kind in EXACT_KINDS], cpu) == []


@slow
@pytest.mark.parametrize(("seed", "cpu"), list(enumerate(CPUS, 1)))
def test_drawn_winograd_layers_are_right(seed, cpu):
    assert find_faults([draw_case("winograd", seed)], cpu, fast_math=True) == []


@slow
def test_the_checks_of_bounds_find_one_entry_too_many():
    linalg = to_linalg([case("linear", lambda layer, x: layer(x), [[Free([3]), 7]], nn.Linear(7, 5))])
    with pytest.raises(Crash):
        run(for_iree(linalg, HOST), HOST, [[np.ones((2, 7), np.float32)]], margin=1)


def parts_out_of_order(first, second, x):
    a, b = first(x), second(x).relu()
    return torch.cat([a.relu(), b], 1)


def shares_of_a_padded_exponential(x, y):
    powers = x.amax(-1, keepdim=True).abs() + F.pad(y.exp(), (0, 0, 1, 1))
    return powers / powers.sum(-1, keepdim=True)


def with_factors_that_are_not_finite(layer, x):
    scale, shift = torch.tensor([[1, 0, math.inf, -math.inf, math.nan], [math.inf, 1, 1, -math.inf, 0]])
    return layer(x) * scale + shift


@slow
def test_layers_in_odd_surroundings_are_right():
    torch.manual_seed(0)
    linear, convolutions = nn.Linear(7, 5), [nn.Conv2d(4, 5, 1) for _ in range(2)]
    image, table, rows = [1, 4, 3, 3], torch.randn(7, 5), Free([5, 0, 9, 3])
    cases = [
        case("after a gather", lambda c, x: c(F.interpolate(x, size=5)), [image], convolutions[0]),
        case("after a flip", lambda layer, x: layer(x.flip(0, 1)), [[3, 7]], linear),
        case("parts of a cat out of order", parts_out_of_order, [image], *convolutions),
        case(
            "a reduced weight on the left", lambda layer, x: layer(x), [[9, 7]], weight_norm(nn.Linear(7, 2))
        ),
        case(
            "a constant in a pad",
            lambda layer, table, x, y: layer(x) + F.pad(y * table.exp(), (0, 0, 1, 1)),
            [[9, 7], [7, 5]],
            linear,
            table,
        ),
        case(
            "a reduction in a pad",
            lambda x: F.pad(x - x.mean(-1, keepdim=True), (0, 0, 1, 1)).amax(-1),
            [[3, 9]],
            nests=(),
        ),
        case(
            "an exponential in a pad",
            shares_of_a_padded_exponential,
            [[5, 9], [3, 9]],
            nests=["reduction-nest"],
        ),
        case(
            "an empty tensor in a pad",
            lambda layer, x: layer(F.pad(x.transpose(0, 1).flatten(0, 1), (0, 0, 1, 2))),
            [[rows, Free([3, 2, 0, 1]), 7]],
            linear,
        ),
        case("no depth", lambda x, y: x.T @ y, [[0, 7], [0, 5]], nests=()),
        case("factors that are not finite", with_factors_that_are_not_finite, [[3, 7]], linear),
        case(
            "an infinite weight on a pad",
            lambda x, weight: F.conv2d(F.pad(x, (1, 1, 2, 2)), weight / 0),
            [image, [5, 4, 1, 2]],
        ),
        case(
            "attention to values that are all alike",
            lambda q, k, v: (q @ k.mT).softmax(-1) @ v.expand(2, 6, 4),
            [[2, 3, 4], [2, 6, 4], [2, 6, 1]],
        ),
        case("a size in the epilogue", lambda layer, x: layer(x) * x.shape[0], [[rows, 7]], linear),
        case(
            "windows of minus infinity",
            lambda x: F.max_pool2d(x.masked_fill(x < 1, -math.inf), 3, 2, 1),
            [[1, 5, 4, 4]],
            nests=["window-nest"],
        ),
    ]
    assert find_faults(cases, "host") == []


@slow
def test_layers_in_loops_and_branches_and_at_computed_sizes_are_right():
    scheduled = from_text("""
        func.func @main(%x: tensor<9x5xf32>, %w: tensor<5x5xf32>, %count: tensor<i64>) -> tensor<?x5xf32> {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c2 = arith.constant 2 : index
          %number = tensor.extract %count[] : tensor<i64>
          %rows = arith.index_cast %number : i64 to index
          %cut = tensor.extract_slice %x[1, 0] [%rows, 5] [2, 1] : tensor<9x5xf32> to tensor<?x5xf32>
          %once = linalg.matmul ins(%cut, %w : tensor<?x5xf32>, tensor<5x5xf32>)
            outs(%cut : tensor<?x5xf32>) -> tensor<?x5xf32>
          %looped = scf.for %i = %c0 to %c2 step %c1 iter_args(%y = %once) -> tensor<?x5xf32> {
            %z = linalg.matmul ins(%y, %w : tensor<?x5xf32>, tensor<5x5xf32>)
              outs(%once : tensor<?x5xf32>) -> tensor<?x5xf32>
            scf.yield %z : tensor<?x5xf32>
          }
          %is_one = arith.cmpi eq, %rows, %c1 : index
          %last = scf.if %is_one -> tensor<?x5xf32> {
            scf.yield %looped : tensor<?x5xf32>
          } else {
            %z = linalg.matmul ins(%looped, %w : tensor<?x5xf32>, tensor<5x5xf32>)
              outs(%once : tensor<?x5xf32>) -> tensor<?x5xf32>
            scf.yield %z : tensor<?x5xf32>
          }
          return %last : tensor<?x5xf32>
        }""")
    assert [layer.nest for layer in scheduled.layers] == ["matmul-nest"] * 3
    x, w = torch.randn(9, 5).numpy(), torch.randn(5, 5).numpy()
    counts = (4, 1, 0)
    for count, results in zip(
        counts * 2, run(scheduled, HOST, [[x, w, np.array(n)] for n in counts]), strict=True
    ):
        once = x[1::2][:count] @ w + x[1::2][:count]
        looped = (once @ w + once) @ w + once
        assert_matches(results, [looped if count == 1 else looped @ w + once], 1e-5)


@slow
def test_a_pad_of_zeros_counts_if_the_zero_point_is_another_number():
    scheduled = from_text("""
        func.func @main(%x: tensor<1x1x1x2xi8>, %w: tensor<3x3x2x4xi8>) -> tensor<1x1x1x4xi32> {
          %byte = arith.constant 0 : i8
          %zero = arith.constant 0 : i32
          %five = arith.constant 5 : i32
          %start = arith.constant dense<0> : tensor<1x1x1x4xi32>
          %image = tensor.pad %x low[0, 1, 1, 0] high[0, 1, 1, 0] {
          ^bb0(%n: index, %h: index, %v: index, %c: index):
            tensor.yield %byte : i8
          } : tensor<1x1x1x2xi8> to tensor<1x3x3x2xi8>
          %y = linalg.conv_2d_nhwc_hwcf_q
            ins(%image, %w, %five, %zero : tensor<1x3x3x2xi8>, tensor<3x3x2x4xi8>, i32, i32)
            outs(%start : tensor<1x1x1x4xi32>) -> tensor<1x1x1x4xi32>
          return %y : tensor<1x1x1x4xi32>
        }""")
    assert [layer.nest for layer in scheduled.layers] == ["convolution-nest"]
    (result,), _ = run(scheduled, HOST, [[np.ones((1, 1, 1, 2), np.int8), np.ones((3, 3, 2, 4), np.int8)]])
    assert result.ravel().tolist() == [2 - 5 * 18] * 4


def integer_layers():
    """Their sums are longer than float32 holds exactly, and 4 does not divide their depths."""
    random, nodes, weights = np.random.default_rng(0), [], []
    for name, shape, zero, pads in (
        ("rows", (601, 9), [0, 255, *range(125, 132)], None),
        ("image", (9, 41, 3, 3), 117, [1, 1, 1, 1]),
        ("signal", (9, 41, 7), 128, [1, 2]),
    ):
        values = random.integers(-128, 384, shape).clip(0, 255)
        weights += [
            numpy_helper.from_array(np.uint8(v), f"{name}_{k}") for k, v in (("w", values), ("wz", zero))
        ]
        op, keywords = ("ConvInteger", {"pads": pads}) if pads else ("MatMulInteger", {})
        nodes += [
            helper.make_node("DynamicQuantizeLinear", [name], [f"{name}_{k}" for k in "qsz"]),
            helper.make_node(op, [f"{name}_{k}" for k in ("q", "w", "z", "wz")], [f"{name}_y"], **keywords),
        ]
    feeds = {"rows": random.choice([-1, 3], (5, 601)), "image": random.integers(-9, 4, (1, 41, 4, 4))}
    feeds["signal"] = random.integers(-3, 9, (1, 41, 8))
    inputs = [helper.make_tensor_value_info(name, 1, x.shape) for name, x in feeds.items()]
    outputs = [helper.make_tensor_value_info(f"{name}_y", 6, None) for name in feeds]
    graph = helper.make_graph(nodes, "integers", inputs, outputs, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    return shape_inference.infer_shapes(model), {name: np.float32(x) for name, x in feeds.items()}


@slow
def test_unsigned_weights_of_onnx_use_the_dot_products_and_are_exact():
    model, feeds = integer_layers()
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    linalg = torch_mlir_layout.compile(model, (), "linalg-on-tensors")
    for target in map(target_for, CPUS):
        scheduled = for_iree(linalg, target)
        # The signal is convolved in two parts.
        assert sum(bool(find_ops(one, "llvm.call_intrinsic")) for one in kernels_in(scheduled.module)) == 4
        for results in run(scheduled, target, [list(feeds.values())]):
            assert_matches(results, expected, 0)


@slow
@pytest.mark.parametrize("cpu", [CPUS[0], CPUS[-1]])
def test_exp_and_erf_keep_their_bound(cpu):
    """The maximum of equal numbers gives each function a nest to be computed in."""
    ends = [math.inf, -math.inf, math.nan, 0, 88.72, 88.73, 1e-30, -1e-30, 1e30]
    x = torch.cat([torch.linspace(-86.9, 88.7, 100_001), torch.linspace(-5, 5, 100_001), torch.tensor(ends)])
    both = case("both", lambda x: (x.amax(0).exp(), x.amax(0).erf()), [[2, len(x)]])
    scheduled = for_iree(to_linalg([both]), target := target_for(cpu))
    assert not find_ops(scheduled.module.operation, "math.e")
    results, _ = run(scheduled, target, [[x.expand(2, -1).contiguous().numpy()]], margin=None)
    for result, exact in zip(results, (x.double().exp(), x.double().erf()), strict=True):
        exact[exact > torch.finfo().max] = math.inf
        np.testing.assert_allclose(result, exact, rtol=4e-7, atol=0)


def scratch_bytes(rows, length):
    """The most that a kernel has on its stack, and all that the dispatches take beside their results."""
    cases = [
        case("softmax", lambda x: x.softmax(-1), [[rows, length]]),
        case("attention", F.scaled_dot_product_attention, [[1, 1, n, 2] for n in (rows, length, length)]),
        case("deep", lambda layer, x: F.gelu(layer(x)), [[rows, length]], nn.Linear(length, 64)),
    ]
    module = for_iree(to_linalg(cases), HOST).module
    stacks = [[op.result for op in find_ops(one, "memref.alloca")] for one in kernels_in(module)]
    heap = [
        one for op in find_ops(module.operation, "flow.dispatch") for one in op.results if not any(one.uses)
    ]
    *stacks, heap = (sum(4 * math.prod(one.type.shape) for one in some) for some in (*stacks, heap))
    return max(stacks), heap


@slow
def test_scratch_fits_the_stack_or_is_a_few_rows_for_each_workgroup():
    for rows, length in ((300, 1000), (300, 20_000), (3000, 2000)):
        stack, heap = scratch_bytes(rows, length)
        assert 0 < stack <= 1 << 15
        # Each of 32 workgroups keeps 4 rows of a softmax, and 8 each of the scores and their exponentials.
        assert heap <= 32 * (4 + 2 * 8) * 4 * (length + 15)


_SCHEDULE = """
import sys
from torch_mlir_layout.cpu import to_iree
from torch_mlir_layout.hosts import IREE
from torch_mlir_layout.targets import Target
print(to_iree(IREE.ir.Module.parse(sys.stdin.buffer.read(), IREE.new_context()), Target()).module)
"""


@slow
def test_each_process_emits_the_same_module():
    to_linalg([draw_case(kind, 1) for kind in EXACT_KINDS]).operation.write_bytecode(file := io.BytesIO())
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", _SCHEDULE],
            input=file.getvalue(),
            env=os.environ | {"PYTHONHASHSEED": seed},
        )
        for seed in "12"
    )
    assert b"stream.executable" in first
    assert first == second


def test_a_nest_that_relies_on_equal_sizes_keeps_their_check():
    class Residual(nn.Linear):
        def forward(self, x, residual):
            return super().forward(x) + residual

    rows = {0: torch.export.Dim("rows")}
    function = torch_mlir_layout.build(
        Residual(8, 16), (torch.ones(3, 8), torch.ones(3, 16)), dynamic_shapes=[rows, rows], verify=False
    )
    for first, second in ((3, 4), (4, 3)):
        with pytest.raises(RuntimeError, match=r"residual.shape\[0\] == x.shape\[0\]"):
            function(torch.ones(first, 8), torch.ones(second, 16))


def test_a_cat_whose_first_part_is_empty_copies_the_others():
    class Joining(nn.Linear):
        def forward(self, old, new):
            return torch.cat([old, new]), super().forward(new)

    rows, examples = {0: torch.export.Dim.DYNAMIC}, (torch.ones(3, 16), torch.ones(2, 16))
    function = torch_mlir_layout.build(Joining(16, 8), examples, dynamic_shapes=[rows, rows], verify=False)
    new = torch.randn(2, 16)
    assert function(torch.ones(0, 16), new)[0].tolist() == new.tolist()
