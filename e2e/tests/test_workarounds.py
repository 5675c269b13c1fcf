"""IREE still needs each of its workarounds: a program fails, or is wrong, with just that row taken out."""

import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, field
from unittest import mock

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from torch_mlir import ir

from e2e.programs import LINALG, Function
from torch_mlir_layout import CompileError, Target, VerificationError, compile
from torch_mlir_layout.cpu.compiler import compile_module
from torch_mlir_layout.cpu.workarounds import WORKAROUNDS
from torch_mlir_layout.failures import ExecutionError
from torch_mlir_layout.faults import tracing
from torch_mlir_layout.faults.fx import detectors
from torch_mlir_layout.importer.onnx.runtime import onnx_runtime
from torch_mlir_layout.importer.pytorch.tensors import to_arrays
from torch_mlir_layout.mlir.modules import new_context
from torch_mlir_layout.runner.compiling import for_iree
from torch_mlir_layout.runner.vmfb import functions_in
from torch_mlir_layout.verification.comparison import compare, default_tolerance

FREE, R = torch.export.Dim.DYNAMIC, torch.randn
O3 = "--iree-opt-level=O3"


def eagerly(function, *arguments, dims=None):
    module = compile(Function(function), arguments, LINALG, dynamic_shapes=dims and ((dims,),))
    return module, values_of(to_arrays(arguments), to_arrays(function(*arguments)))


def values_of(arguments, expected):
    def check(binary):
        (function,) = functions_in(binary).values()
        compare(function(*arguments), expected, default_tolerance(expected))

    return check


def shifted_columns():
    def shift(x):
        old = x * 3
        new = old.clone()
        new[:, 1:] = old[:, :-1]
        return new

    return eagerly(shift, R(12, 8))


def convolution_of_a_predicted_length():
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 17]>
        main (float[1,8,1] x, float[4] d) => (float[1,8,n] y)
        <float zero = {0}, float one = {1}, float ten = {10}> {
        a = Abs(d)  b = Mul(a, ten)  n = ReduceSum<keepdims = 0>(b)  r = Range(zero, n, one)  m = Mul(x, r)
        y = Conv<pads = [3, 3]>(m, w) }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(R(8, 8, 7).numpy(), "w"))
    arguments = R(1, 8, 1).numpy(), np.float32([0.5, -1, 0.25, 0.3])
    return compile(model, (), LINALG), values_of(arguments, onnx_runtime(model).run(*arguments).results)


def sum_of_many_tensors():
    def total(x):
        return sum(x[:, tap : x.shape[1] - 18 + tap].cumsum(0) for tap in range(18))

    return eagerly(total, R(2, 40, 8), dims={0: FREE, 1: torch.export.Dim.AUTO})


def small_weight_in_bfloat16():
    weight = R(8).bfloat16()
    return eagerly(lambda x: x * weight, R(3, 8).bfloat16())


def weight_of_one_entry():
    text = """func.func @main(%x: tensor<f32>) -> tensor<f32> {
      %two = arith.constant dense_resource<two> : tensor<f32>
      %y = linalg.map { arith.mulf } ins(%x, %two : tensor<f32>, tensor<f32>) outs(%x : tensor<f32>)
      return %y : tensor<f32>
    } {-# dialect_resources: { builtin: { two: "0x0400000000000040" } } #-}"""
    return ir.Module.parse(text, new_context()), values_of([np.float32(3)], [np.float32(6)])


def one_position_of_a_cache():
    class Cache(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("keys", torch.zeros(1024, 64))

        def forward(self, x, position):
            self.keys[position] = x
            return self.keys @ x.T

    arguments = R(1, 64), torch.tensor([3])

    def check(binary):
        (step,) = functions_in(binary).values()
        compare(step(*to_arrays(arguments)), to_arrays(Cache()(*arguments)), 1e-5)
        tracemalloc.start()
        step(*to_arrays(arguments))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < Cache().keys.nbytes / 4, "the cache is copied"

    return compile(Cache(), arguments, LINALG), check


def flips_of_slices():
    return eagerly(lambda x: (x[..., 1:-1:2].flip(-1), x[..., 1:2].flip(1)), R(3, 4, 5))


def pools_of_one_channel():
    return eagerly(lambda x: (F.avg_pool2d(x, (4, 2), (2, 1)), F.max_pool2d(x, 3, 3)), R(1, 1, 5, 4))


def functions_of_odd_numbers():
    sizes = torch.tensor([0, 1e-30, 1e-4, 0.5, 1, 2, 3, 100, 1e4, 1e20, 3e38, torch.inf, torch.nan])
    numbers = torch.cat([sizes, -sizes])

    def functions(x, y):
        names = ("asinh", "acosh", "sin", "cos", "tan")
        halves = (getattr(x.half(), name)().float() for name in ("asinh", "atanh", "sinh"))
        return *(getattr(x, name)() for name in names), *halves, x**2.5, x**y, x.atan2(y)

    return eagerly(functions, *(one.contiguous() for one in torch.meshgrid(numbers, numbers, indexing="ij")))


def resizes_by_a_fraction():
    def resize(x):
        return F.interpolate(x, scale_factor=1.7), F.interpolate(x, scale_factor=0.6, mode="bilinear")

    return eagerly(resize, R(2, 3, 8, 9), dims={2: FREE, 3: FREE})


def loop_with_an_unread_result():
    def count(x):
        start = torch.zeros((), dtype=torch.int64), x.clone(), x * 2
        return torch.while_loop(
            lambda steps, _, total: total.sum() < 1000 - steps * 400,
            lambda steps, y, total: (steps + 1, y.sin(), total + y),
            start,
        )[1]

    return eagerly(count, R(2, 3))


def scatters_at_an_inner_counter():
    # The ops around the first inner loop make its flag and its next counter share a register.
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 18]>
        main (float[k] x, int64 n) => (float[k] p, float[k] q) {
        axes = Constant<value = int64[2] {0, 1}>()  nine = Constant<value = float[1] {9}>()
        shape = Shape(x)  square = Mul(x, x)  sum = Add(square, x)
        last = Unsqueeze(n, axes)  start = ScatterND<reduction = "add">(sum, last, nine)
        p, q = Loop(n, "", square, sum) <body = outer (int64 j, bool c, float[k] a, float[k] b)
            => (bool c2, float[k] a2, float[k] b2) {
          c2 = Identity(c)
          a2 = Loop(j, "", start) <body = add (int64 i, bool d, float[k] u) => (bool d2, float[k] u2) {
            d2 = Identity(d)  at = Unsqueeze(i, axes)  u2 = ScatterND<reduction = "add">(u, at, nine) }>
          b2 = Loop(n, "", b) <body = clear (int64 h, bool e, float[k] v) => (bool e2, float[k] v2) {
            e2 = Identity(e)  v2 = ConstantOfShape(shape) }> }> }""")
    arguments = R(7).numpy(), np.array(6)
    return compile(model, (), LINALG), values_of(arguments, onnx_runtime(model).run(*arguments).results)


def suppression_of_any_size():
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 19]>
        main (float[b,n,4] x, float[b,c,n] s) => (int64[k,3] y)
        <int64[1] most = {7}, float[1] overlap = {0.3}, float[1] least = {0.25}> {
        y = NonMaxSuppression(x, s, most, overlap, least) }""")
    arguments = R(2, 40, 4).numpy(), torch.rand(2, 3, 40).numpy()
    # The box that is added to each row happens to give the loop offsets that IREE tells apart.
    tracing._traced.cache_clear()
    with mock.patch.object(detectors, "survivors", detectors.keep_in_turn):
        module = compile(model, (), LINALG)
    tracing._traced.cache_clear()
    return module, values_of(arguments, onnx_runtime(model).run(*arguments).results)


def scatter_at_constant_places():
    return eagerly(lambda x: x.scatter(0, torch.tensor([2]), torch.tensor([7.0])), R(4))


def maxima_of_any_number():
    def maxima(x):
        return torch.zeros(2).scatter_reduce(0, (x > 0).long(), x, "amax", include_self=False)

    return eagerly(maxima, R(9), dims={0: FREE})


def cats_with_one_start():
    def joined(x):
        first, flipped = x[:1].expand(4, -1), x.flip(0)
        pairs = (first, flipped), (first, x[1:].expand(2, -1)), (flipped, x[1:].expand(4, -1))
        return sum(torch.cat(pair) * factor for factor, pair in enumerate(pairs, 2))

    return eagerly(joined, R(2, 150))


def centred_odd_columns():
    def centred(x):
        rows = x.t().float()[1::2]
        return rows - rows.mean(0)

    return eagerly(centred, R(4, 6).half())


def maxima_in_pairs():
    def pairs(x):
        largest = x.amax(1)
        return largest[:, None] - largest

    return eagerly(pairs, R(3, 3))


@dataclass
class Witness:
    program: Callable
    """It gives a module of linalg, and a check of its binary."""
    symptom: str
    target: Target = field(default_factory=Target)


WITNESSES = {
    "special values": [
        Witness(functions_of_odd_numbers, "result 0 differs"),
        Witness(lambda: eagerly(torch.log10, R(9).abs()), "undefined symbol"),
    ],
    "float64 on the host": [Witness(resizes_by_a_fraction, "failed to legalize")],
    "reads before writes": [
        Witness(shifted_columns, "result 0 differs"),
        Witness(cats_with_one_start, "result 0 differs"),
    ],
    # A convolution reaches IREE as linalg on any other device than a CPU.
    "sizes on the host": [
        Witness(
            convolution_of_a_predicted_length,
            "workgroup count",
            Target(disable=["convolution-nest", "reduction-nest", "copy-nest"]),
        )
    ],
    # Assertions would keep the kernels apart, and iree-compile by itself strips them under O3.
    "wide kernels": [
        Witness(
            sum_of_many_tensors, "constants exceeds", Target(iree_flags=[O3, "--iree-opt-strip-assertions"])
        )
    ],
    "crossed reads": [Witness(maxima_in_pairs, "result 0 differs")],
    "small constants": [
        Witness(small_weight_in_bfloat16, "have same type"),
        Witness(weight_of_one_entry, "does not provide iteration", Target(iree_flags=[O3])),
    ],
    "state in place": [Witness(one_position_of_a_cache, "the cache is copied")],
    "gathers from slices": [Witness(flips_of_slices, "unrealized_conversion_cast")],
    "while loops": [Witness(loop_with_an_unread_result, "compiling with IREE failed")],
    "scalars in control flow": [Witness(scatters_at_an_inner_counter, "result 0 differs")],
    "offsets in control flow": [Witness(suppression_of_any_size, "result 0")],
    "unread sorts": [Witness(lambda: eagerly(lambda x: (x * 2).argsort(), R(50), dims={0: FREE}), "stack")],
    "constant indices": [Witness(scatter_at_constant_places, "result 0 differs|invalid Read access")],
    "scattered fills": [Witness(maxima_of_any_number, "stack")],
    "slices with steps": [Witness(centred_odd_columns, "result 0 differs")],
    "lone windows": [Witness(pools_of_one_channel, "to be 5, but found 4")],
}


@pytest.mark.slow
@pytest.mark.parametrize("row", WORKAROUNDS)
def test_a_row_is_still_needed(row, monkeypatch):
    for witness in WITNESSES[row]:
        torch.manual_seed(0)
        module, check = witness.program()
        check(compile_module(for_iree(module, witness.target).module, ()))
        failures = AssertionError, CompileError, ExecutionError, VerificationError
        with monkeypatch.context() as patch, pytest.raises(failures, match=witness.symptom):
            patch.setitem(WORKAROUNDS, row, lambda operations: None)
            check(compile_module(for_iree(module, witness.target).module, ()))


@pytest.mark.parametrize(
    ("kind", "add", "dtype"),
    [("i8", "addi", np.int8), ("i32", "addi", np.int32), ("f32", "addf", np.float32)],
)
def test_a_narrow_scalar_keeps_its_value_in_control_flow(kind, add, dtype):
    text = """func.func @main(%x: tensor<T>, %count: tensor<i64>) -> tensor<T> {
      %step = tensor.extract %x[] : tensor<T>
      %n = tensor.extract %count[] : tensor<i64>
      %zero = arith.constant 0 : i64
      %one = arith.constant 1 : i64
      %total = scf.for %i = %zero to %n step %one iter_args(%a = %step) -> T : i64 {
        %is_later = arith.cmpi sgt, %i, %one : i64
        %b = scf.if %is_later -> T {
          %w:2 = scf.while (%j = %zero, %u = %a) : (i64, T) -> (i64, T) {
            %goes_on = arith.cmpi slt, %j, %i : i64
            scf.condition(%goes_on) %j, %u : i64, T
          } do { ^body(%j: i64, %u: T):
            %next = arith.addi %j, %one : i64
            %v = arith.ADD %u, %step : T
            scf.yield %next, %v : i64, T
          }
          scf.yield %w#1 : T
        } else { scf.yield %a : T }
        scf.yield %b : T
      }
      %y = tensor.from_elements %total : tensor<T>
      return %y : tensor<T> }"""
    module = ir.Module.parse(text.replace("T", kind).replace("ADD", add), new_context())
    check = values_of([dtype(-3), np.int64(4)], [dtype(-18)])
    check(compile_module(for_iree(module, Target()).module, ()))
