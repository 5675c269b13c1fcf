"""The witnesses of the faults of PyTorch's ops."""

import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
import torch.ao.quantization.fx._decomposed  # It defines the quantized_decomposed ops.
import torch.nn.functional as F

from torch_mlir_layout import compile, runner
from torch_mlir_layout.failures import ExecutionError
from torch_mlir_layout.verification.comparison import compare

from ..programs import LINALG, STABLEHLO, TOSA, Function, MlirProgram, OnnxProgram, TorchProgram
from .values import CRASH, HALVES, HANG, IMAGE, OUT_OF_BOUNDS, WRONG, floats, random_bytes

_QUANTIZED = torch.ops.quantized_decomposed
_FREE = torch.export.Dim.DYNAMIC
_nans = np.float32([np.nan, 1, -2, np.inf]), np.float32([3, np.nan, 0, 1])
_multiples = np.arange(5, dtype=np.float32) * 41
_index = np.int64([[2, 0], [1, 3]])
_kernel = torch.from_numpy(floats(2, 2, 2, 2))
_projections = [torch.from_numpy(floats(*shape)) for shape in ((12, 4), (12,), (4, 4), (4,))]
_QUINT8 = """func.func @main(%x: !torch.vtensor<[9],ui8>) -> !torch.vtensor<[9],f32> {
  %scale = torch.constant.float 0.5
  %zero = torch.constant.int 0
  %q = torch.aten._make_per_tensor_quantized_tensor %x, %scale, %zero
    : !torch.vtensor<[9],ui8>, !torch.float, !torch.int -> !torch.vtensor<[9],!torch.quint8>
  %y = torch.aten.dequantize.self %q : !torch.vtensor<[9],!torch.quint8> -> !torch.vtensor<[9],f32>
  return %y : !torch.vtensor<[9],f32>
}"""
_QUANTIZED_MATMUL = """func.func @main(%x: !torch.vtensor<[2,2],f32>) -> !torch.vtensor<[2,2],f32> {
  %scale = torch.constant.float 0.5
  %zero = torch.constant.int 0
  %qint8 = torch.constant.int 12
  %q = torch.aten.quantize_per_tensor %x, %scale, %zero, %qint8
    : !torch.vtensor<[2,2],f32>, !torch.float, !torch.int, !torch.int -> !torch.vtensor<[2,2],!torch.qint8>
  %d = torch.aten.dequantize.self %q : !torch.vtensor<[2,2],!torch.qint8> -> !torch.vtensor<[2,2],f32>
  %y = torch.aten.mm %d, %d
    : !torch.vtensor<[2,2],f32>, !torch.vtensor<[2,2],f32> -> !torch.vtensor<[2,2],f32>
  return %y : !torch.vtensor<[2,2],f32>
}"""
_TRANSPOSED_FIRST = _QUANTIZED_MATMUL.replace(
    "%d = torch.aten.dequantize.self %q",
    """%t = torch.aten.t %q : !torch.vtensor<[2,2],!torch.qint8> -> !torch.vtensor<[2,2],!torch.qint8>
    %d = torch.aten.dequantize.self %t""",
)
_UNUSED_QINT8 = """func.func @main(%x: !torch.vtensor<[2],si8>) -> !torch.vtensor<[2],si8> {
  %scale = torch.constant.float 0.5
  %zero = torch.constant.int 0
  %q = torch.aten._make_per_tensor_quantized_tensor %x, %scale, %zero
    : !torch.vtensor<[2],si8>, !torch.float, !torch.int -> !torch.vtensor<[2],!torch.qint8>
  return %x : !torch.vtensor<[2],si8>
}"""
_EQUALS_SEVEN = """func.func @main() -> !torch.vtensor<[],i1> {
  %x = torch.vtensor.literal(dense<7.0> : tensor<f32>) : !torch.vtensor<[],f32>
  %seven = torch.constant.int 7
  %y = torch.aten.eq.Scalar %x, %seven : !torch.vtensor<[],f32>, !torch.int -> !torch.vtensor<[],i1>
  return %y : !torch.vtensor<[],i1>
}"""
_DIAGONAL = """func.func @main(%x: !torch.vtensor<[2,2],f32>) -> !torch.vtensor<[2],f32> {
  %zero = torch.constant.int 0
  %one = torch.constant.int 1
  %y = torch.aten.diagonal %x, %zero, %zero, %one
    : !torch.vtensor<[2,2],f32>, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[2],f32>
  return %y : !torch.vtensor<[2],f32>
}"""
_ONE_ENTRY = """func.func @main(%unused: !torch.vtensor<[1],f32>) -> !torch.vtensor<[1],f32> {
  %x = torch.vtensor.literal(dense_resource<seven> : tensor<1xsi32>) : !torch.vtensor<[1],si32>
  %float = torch.constant.int 6
  %no = torch.constant.bool false
  %none = torch.constant.none
  %y = torch.aten.to.dtype %x, %float, %no, %no, %none
    : !torch.vtensor<[1],si32>, !torch.int, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor<[1],f32>
  return %y : !torch.vtensor<[1],f32>
}
{-# dialect_resources: {builtin: {seven: "0x0400000007000000"}} #-}"""
_FILLED_BOOLEANS = """!t = !torch.vtensor<[2],i1>
func.func @main(%x: !t, %mask: !t) -> !t {
  %two = torch.constant.int 2
  %y = torch.aten.masked_fill.Scalar %x, %mask, %two : !t, !t, !torch.int -> !t
  return %y : !t
}"""
_CAT_OF_EMPTIES = """!t = !torch.vtensor<[0,4],f32>
func.func @main(%x: !t, %y: !t) -> !t {
  %zero = torch.constant.int 0
  %both = torch.prim.ListConstruct %x, %y : (!t, !t) -> !torch.list<vtensor>
  %z = torch.aten.cat %both, %zero : !torch.list<vtensor>, !torch.int -> !t
  return %z : !t
}"""
_COUNTED_LOOP = """func.func @main() -> !torch.int {
  %true = torch.constant.bool true
  %zero = torch.constant.int 0
  %three = torch.constant.int 3
  %nine = torch.constant.int 9
  %one = torch.constant.int 1
  %result = torch.prim.Loop %three, %true, init(%zero) {
  ^body(%index: !torch.int, %count: !torch.int):
    %next = torch.aten.add.int %count, %one : !torch.int, !torch.int -> !torch.int
    %goes_on = torch.aten.lt.int %next, %nine : !torch.int, !torch.int -> !torch.bool
    torch.prim.Loop.condition %goes_on, iter(%next : !torch.int)
  } : (!torch.int, !torch.bool, !torch.int) -> !torch.int
  return %result : !torch.int
}"""


def _dynamic(dim):
    return {"dynamic_shapes": (({dim: _FREE},),)}


def _torch(function, *arrays, **options) -> TorchProgram:
    return TorchProgram(function, tuple(torch.as_tensor(array) for array in arrays), options)


@torch.library.custom_op("witnesses::opaque", mutates_args=())
def _opaque(x: torch.Tensor) -> torch.Tensor:
    return x.clone()


_opaque.register_fake(torch.empty_like)


class _CustomOp:
    """No lowering takes it, so it is not run."""

    def check(self, output_type: str) -> None:
        assert "witnesses.opaque" in str(compile(Function(_opaque), torch.ones(2), output_type))


@dataclass
class _AtAnotherSize:
    function: Callable[[torch.Tensor], torch.Tensor]

    def check(self, output_type: str) -> None:
        module = compile(Function(self.function), torch.from_numpy(IMAGE), output_type, **_dynamic(3))
        x = floats(1, 2, 4, 11)
        compare(runner.load(module)(x), [self.function(torch.from_numpy(x)).numpy()], 1e-5)


class _Impatient(MlirProgram):
    """It shortens the deadline of its sandbox, so that its hang costs less."""

    def check(self, output_type: str) -> None:
        signal.setitimer(signal.ITIMER_PROF, min(signal.getitimer(signal.ITIMER_PROF)[0], 3))
        super().check(output_type)


class _DynamicClamp:
    """The JIT cannot broadcast to a dynamic size of StableHLO, so it is not run."""

    def check(self, output_type: str) -> None:
        model = Function(lambda x: x.clamp(torch.arange(6.0) - 3))
        module = compile(model, torch.from_numpy(IMAGE), output_type, decomposition_table={}, **_dynamic(2))
        assert "stablehlo.maximum" in str(module)


@dataclass
class _FailsItsCall:
    function: Callable[[torch.Tensor], torch.Tensor]
    argument: torch.Tensor

    def check(self, output_type: str) -> None:
        function = runner.load(compile(Function(self.function), torch.zeros_like(self.argument), output_type))
        with suppress(ExecutionError):
            function(self.argument.numpy())
            raise ValueError("the call gives a result")


class _LogarithmsOfZero:
    """Only IREE's runtime takes subnormal numbers for 0."""

    def check(self, output_type: str) -> None:
        def logarithms(x):
            floors = x + 1e-45, x.clamp(min=1e-38), x.where(x > 0, 1e-40), x + torch.tensor([[1e-41]])
            return *(floor.log() for floor in floors), x / (x + 1e-39)

        x = torch.tensor([0, 1, 3e-30, np.inf, np.nan])
        function = runner.load(compile(Function(logarithms), x, output_type), engine="iree")
        compare(function(x.numpy()), [y.numpy() for y in logarithms(x)], 1e-5)


class _ScatterOfNothing:
    def check(self, output_type: str) -> None:
        arguments = torch.arange(3.0), torch.zeros(0, dtype=torch.int64), torch.zeros(0)
        module = compile(Function(lambda x, i, y: x.scatter(0, i, y)), arguments, output_type)
        results = runner.load(module, engine="iree")(*(x.numpy() for x in arguments))
        compare(results, [arguments[0].numpy()], 0)


def _write_at(x: torch.Tensor, position: torch.Tensor) -> torch.Tensor:
    y = x.clone()
    y[:, position] += 1
    return y


class _OpenEndedWrite:
    """The JIT runs no scatter of StableHLO's. This end is near, so that it takes little memory."""

    def check(self, output_type: str) -> None:
        model = Function(lambda x: x.slice_scatter(x[:2] * 2, 0, 2, 1000))
        assert "dense<[[2], [3]]>" in str(compile(model, torch.ones(4, 3), output_type))


class _IdleExpand:
    def check(self, output_type: str) -> None:
        model = Function(lambda x: x[:, None].expand(x.shape[0], 3, x.shape[1]).sin())
        if "tensor.extract " in str(compile(model, torch.ones(4, 5), output_type, **_dynamic(0))):
            raise ValueError("it is a gather")


class _WeightInGroups:
    def check(self, output_type: str) -> None:
        from torchao.quantization import IntxWeightOnlyConfig, PerGroup, quantize_

        quantize_(model := torch.nn.Linear(32, 3), IntxWeightOnlyConfig(torch.int4, PerGroup(16)))
        compile(model, torch.randn(2, 32), output_type, verify="jit")


class _BilinearResize:
    def check(self, output_type: str) -> None:
        model = Function(lambda x: F.interpolate(x, scale_factor=2, mode="bilinear"))
        if "tosa.resize" not in str(compile(model, torch.from_numpy(IMAGE), output_type, verify="tosa")):
            raise ValueError("the resize is decomposed")


class _PadOfNothing:
    def check(self, output_type: str) -> None:
        model = Function(lambda x: F.pad(x, (2, 1, 0, 2), value=3).double().sum((1, 2)))
        compile(model, torch.ones(1, 0, 4), output_type, verify="iree", **_dynamic(2))


class _DynamicSignalPool:
    def check(self, output_type: str) -> None:
        model = Function(lambda x: F.max_pool1d(x, 2, 1) + F.avg_pool1d(x, 2, 1))
        module = compile(model, torch.randn(3, 4, 5), output_type, decomposition_table={}, **_dynamic(0))
        if "<-1x" in str(module):
            raise ValueError("a type has a size of -1")
        x = floats(6, 4, 5)
        compare(runner.load(module, engine="jit")(x), [model(torch.from_numpy(x)).numpy()], 1e-5)


class _WriteOfOnePosition:
    def check(self, output_type: str) -> None:
        write = _torch(lambda x, i: x.index_copy(1, i, x[:, :1] * 2), floats(4, 3), [2])
        write.check(output_type)
        if "tm_tensor.scatter" in str(compile(Function(write.function), write.arguments, output_type)):
            raise ValueError("it is a scatter")


def _squared(text: str) -> MlirProgram:
    return MlirProgram(text, (np.float32([[1, 2], [3, -4]]),), lambda x: x @ x)


def _of_two(name: str, types: tuple[str, str, str], function, *arrays) -> MlirProgram:
    """An op that only IR can hold, since the import of a model decomposes it."""
    a, b, result = (f"!torch.vtensor<{one}>" for one in types)
    text = f"""func.func @main(%a: {a}, %b: {b}) -> {result} {{
      %y = torch.aten.{name} %a, %b : {a}, {b} -> {result}
      return %y : {result}
    }}"""
    arrays = tuple(map(np.asarray, arrays))
    return MlirProgram(text, arrays, lambda *given: function(*map(torch.tensor, given)).numpy())


_first_is_infinite = np.float32([[[np.inf, 1, 2], [3, 4, 5]]])

_HIDDEN_QUERY = _torch(
    lambda x, y: F.scaled_dot_product_attention(x, -y, y),
    np.float32([[[[np.inf], [1]]]]),
    np.float32([[[[1], [2]]]]),
    decomposition_table={},
)

WITNESSES = {
    "quantized_type": (STABLEHLO, f"{CRASH}|uniform_quantize", _squared(_QUANTIZED_MATMUL)),
    "unused_quantized_tensor": (STABLEHLO, CRASH, MlirProgram(_UNUSED_QINT8, (np.int8([1, 2]),), np.copy)),
    "polar": (
        LINALG,
        "linalg.generic",
        _of_two(
            "polar", ("[2,1],f32", "[1,3],f32", "[2,3],complex<f32>"), torch.polar, floats(2, 1), floats(1, 3)
        ),
    ),
    "quantized_tensor": (LINALG, "dequantize.* is refused", _squared(_QUANTIZED_MATMUL)),
    "dequantize_without_a_scale": (LINALG, CRASH, _squared(_TRANSPOSED_FIRST)),
    "comparison_of_integers": (LINALG, CRASH, _torch(lambda x: x + (torch.tensor(2) < 2.5), floats(2))),
    "signed_pool": (
        STABLEHLO,
        CRASH,
        _torch(lambda x: F.max_pool2d(x, 2), random_bytes(1, 2, 4, 4, dtype=np.int8)),
    ),
    "cat_of_nothing": (
        LINALG,
        "not enough values",
        MlirProgram(_CAT_OF_EMPTIES, (floats(0, 4),) * 2, np.add),
    ),
    "boolean_fill": (
        TOSA,
        WRONG,
        MlirProgram(_FILLED_BOOLEANS, (np.zeros(2, bool), np.array([True, False])), np.logical_or),
    ),
    "boolean_sum": (TOSA, f"{WRONG}|BOOL|legalize", _torch(lambda x: x.sum(dtype=torch.bool), [True, True])),
    "folded_slice": (
        LINALG,
        f"{CRASH}|{HANG}",
        _torch(lambda x: x + torch.cat([torch.tensor([1.0]), torch.tensor([2.0])] * 4)[::3], floats(3)),
    ),
    "folded_choice": (
        LINALG,
        "doesn't match function result",
        _torch(lambda x: torch.where(torch.tensor(False), x, torch.tensor(0.5)), floats(3), **_dynamic(0)),
    ),
    "subnormal_floor": (LINALG, WRONG, _LogarithmsOfZero()),
    "open_ended_write": (STABLEHLO, "updates bound is 2", _OpenEndedWrite()),
    "one_hot": (LINALG, "gives a result", _FailsItsCall(lambda x: F.one_hot(x, 3), torch.tensor([0, 3]))),
    **{
        name: (LINALG, "gives a result", _FailsItsCall(function, torch.tensor(indices)))
        for name, (function, indices) in {
            "folded_selection": (lambda i: i.neg().index_select(0, i), [1]),
            "negative_index_of_a_write": (lambda i: torch.ones(3).index_add(0, i, i.float()), [-1]),
            "index_of_an_unpool": (lambda i: F.max_unpool2d(i.float(), i, 2), [[[4]], [[1]]]),
            "label_out_of_bounds": (lambda i: F.multilabel_margin_loss(i.float(), i), [-1, 2]),
            "repeats_in_a_tensor": (lambda i: i.repeat_interleave(i + 1, output_size=2), [0, 1]),
        }.items()
    },
    "mode_with_a_nan": (
        LINALG,
        "gives a result",
        _FailsItsCall(lambda x: x.mode()[0], torch.from_numpy(_nans[0])),
    ),
    "tensor_assertion": (
        LINALG,
        "gives a result",
        _FailsItsCall(lambda x: torch._assert_async(x.sum() < 1, "too large") or -x, torch.ones(2)),
    ),
    "linear_resize_to_a_size": (
        LINALG,
        WRONG,
        _torch(
            lambda x: torch.ops.aten.upsample_bilinear2d(x, [4, 4], False),
            np.float32([[[[np.inf, 1], [2, 3]], [[1, 2], [3, np.inf]]]]),
        ),
    ),
    "non_finite_signal": (
        LINALG,
        "gives a result",
        _FailsItsCall(lambda x: torch.fft.rfft(x).real, torch.from_numpy(_nans[0])),
    ),
    "write_at_no_index": (
        LINALG,
        f"{WRONG}|{OUT_OF_BOUNDS}",
        _torch(lambda x: x.index_add(0, rows := (x[:, 0] > 99).nonzero()[:, 0], x[rows]), floats(3, 2)),
    ),
    "masked_read": (LINALG, "arith.cmpi", _torch(lambda x: x[x > 0], floats(3))),
    "narrow_index": (LINALG, "arith.cmpi", _torch(lambda x, i: x[i], floats(4, 3), np.int32([-1, 2]))),
    "dynamic_indices": (
        LINALG,
        "legalize|no lowering",
        _torch(lambda x: x[torch.arange(x.shape[0]), x.argmax(1)], floats(4, 3), **_dynamic(0)),
    ),
    "non_finite_transposed_weight": (
        LINALG,
        WRONG,
        _torch(lambda x, w: F.conv_transpose1d(x, w, stride=2), floats(1, 1, 3), _first_is_infinite),
    ),
    "depthwise_in_three_dims": (
        LINALG,
        "legalize .*aten.convolution",
        _torch(
            lambda x, w: F.conv3d(x, w, w[:, 0, 0, 0, 0], (2, 1, 2), (1, 0, 1), (2, 1, 1), 3),
            floats(2, 3, 8, 4, 5),
            floats(3, 1, 3, 2, 2),
            dynamic_shapes=(({0: _FREE, 2: _FREE}, None),),
        ),
    ),
    "copysign_of_integers": (
        LINALG,
        WRONG,
        _of_two(
            "copysign.Tensor",
            ("[2],ui8", "[2],si64", "[2],f32"),
            torch.copysign,
            np.uint8([3, 200]),
            np.int64([-1, 1]),
        ),
    ),
    "grid_sampler": (
        LINALG,
        f"{WRONG}|{OUT_OF_BOUNDS}",
        _torch(
            lambda x, grid: F.grid_sample(x, grid, "bilinear", "border", False),
            IMAGE,
            floats(1, 3, 5, 2).clip(-1, 1),
            decomposition_table={},
        ),
    ),
    "sampled_nan": (
        LINALG,
        WRONG,
        _torch(
            lambda x, grid: F.grid_sample(x, grid, align_corners=True), IMAGE, _nans[1].reshape(1, 1, 2, 2)
        ),
    ),
    "max_unpool": (
        TOSA,
        "more than once",
        _torch(lambda x, i: F.max_unpool2d(x, i, 2, 1), np.float32([[[[5, 5]]]]), [[[[1, 1]]]]),
    ),
    "multi_margin_loss": (LINALG, WRONG, _torch(F.multi_margin_loss, _nans[1], 2)),
    "mean_with_a_variance": (LINALG, WRONG, _torch(lambda x: torch.var_mean(x, 2), _first_is_infinite)),
    "mean_of_a_layer_norm": (
        LINALG,
        WRONG,
        _torch(lambda x: torch.native_layer_norm(x, [3], None, None, 1e-5), _first_is_infinite),
    ),
    "group_norm": (
        LINALG,
        WRONG,
        _torch(lambda x: torch.native_group_norm(x, None, None, 1, 2, 3, 2, 1e-5), _first_is_infinite),
    ),
    "empty_variance": (LINALG, WRONG, _torch(lambda x: x.var(1), floats(2, 0), decomposition_table={})),
    "half_means": (LINALG, WRONG, _torch(lambda x: x.mean((2, 3)), HALVES)),
    "half_sums": (LINALG, WRONG, _torch(lambda x: x.flatten(2).cumsum(2), HALVES / 16)),
    "half_number": (LINALG, WRONG, _torch(lambda x: x / 1e5, HALVES[0, 0, 0] * 1000)),
    "expm1": (LINALG, WRONG, _torch(lambda x: (x * 1e-7).expm1() * 1e7, IMAGE)),
    "log1p": (LINALG, WRONG, _torch(lambda x: (x * 1e-7).log1p() * 1e7, IMAGE)),
    "logcumsumexp": (
        LINALG,
        WRONG,
        _torch(lambda x: x.logcumsumexp(0), np.float32([-np.inf, -np.inf, 200, 1, np.inf, np.inf])),
    ),
    "comparison_with_an_integer": (LINALG, WRONG, MlirProgram(_EQUALS_SEVEN, (), lambda: np.array(True))),
    "dynamic_instance_norm": (
        LINALG,
        CRASH,
        _torch(F.instance_norm, IMAGE, decomposition_table={}, dynamic_shapes=(({3: _FREE},),)),
    ),
    "resource_of_one_entry": (TOSA, HANG, _Impatient(_ONE_ENTRY, (floats(1),), lambda _: np.float32([7]))),
    "dynamic_clamp": (STABLEHLO, CRASH, _DynamicClamp()),
    "indices_of_a_pool": (
        TOSA,
        "max_pool2d_with_indices",
        _torch(lambda x: F.max_pool2d(x, 3, 2, return_indices=True), torch.randn(2, 3, 7, 6)),
    ),
    "index_in_a_window": (
        STABLEHLO,
        WRONG,
        _torch(
            lambda x: F.max_pool2d(x, 2, 2, return_indices=True),
            np.float32([[[[1, np.nan, -np.inf, -np.inf], [3, 2, -np.inf, -np.inf]]]]),
        ),
    ),
    "hidden_attention": (TOSA, WRONG, _HIDDEN_QUERY),
    "plain_attention": (LINALG, WRONG, _HIDDEN_QUERY),
    "attention": (
        LINALG,
        WRONG,
        _torch(
            lambda x, y: F.scaled_dot_product_attention(x, -y, y, is_causal=True, enable_gqa=True),
            *(floats(1, heads, 3, 5) * 20 for heads in (4, 2)),
            decomposition_table={},
        ),
    ),
    "logit": (STABLEHLO, WRONG, _torch(lambda x: x.logit(0.9), IMAGE, decomposition_table={})),
    "softshrink": (LINALG, WRONG, _torch(F.softshrink, IMAGE, decomposition_table={})),
    "fmax": (
        LINALG,
        "are cast incompatible",
        _torch(lambda a, b: (a.expand(2, 4).fmax(b), a.fmin(b.expand(2, 4))), *_nans),
    ),
    "fmod": (LINALG, WRONG, _torch(torch.fmod, *np.float32([[1, 0.5], [0.1, 0.1]]))),
    "integer_floor_division": (LINALG, WRONG, _torch(lambda x: x // 3 - 2**58, [3 * 2**58 + 4])),
    "trunc_division": (TOSA, WRONG, _torch(lambda x: x.div(41.0, rounding_mode="trunc"), _multiples)),
    "integers_by_a_fraction": (TOSA, WRONG, _torch(lambda x: x / 2.1, np.int32([7, -9]))),
    "float_remainder": (TOSA, WRONG, _torch(lambda x: x % 41.0, _multiples)),
    "sign_of_a_quotient": (
        TOSA,
        f"{WRONG}|reference model",
        _torch(lambda x: x % 50000, np.int32([60001, -60001])),
    ),
    "root_as_a_power": (LINALG, WRONG, _torch(lambda x: x**-0.5, np.float32([-np.inf, 4]))),
    "power": (TOSA, "reference model", _torch(torch.pow, *np.float32([[-2, 0], [3, 0]]))),
    "vector_norm": (TOSA, "reference model", _torch(lambda x: x.norm(3), _nans[0][1:])),
    "index_fill": (TOSA, "more than once", _torch(lambda x, i: x.index_fill(3, i, 2), IMAGE, [1, -1, 1])),
    "boolean_scatter": (
        LINALG,
        WRONG,
        _torch(lambda x, i: x.scatter_reduce(0, i, ~x, "amax"), [True, False], [0, 1]),
    ),
    "unsigned_to_complex": (LINALG, WRONG, _torch(lambda x: x.cfloat(), [True, False])),
    "product_with_zero": (TOSA, WRONG, _torch(lambda x: x * 0.0, _nans[0])),
    "shift_operator": (LINALG, "legalize", _torch(lambda x, y: x << y, [1, 2], [3, 4])),
    "wide_shift": (LINALG, WRONG, _torch(torch.bitwise_left_shift, *np.int32([[1, 2], [32, 33]]))),
    "long_sum": (
        LINALG,
        WRONG,
        _torch(lambda x: x.mean() - 1000, np.full(100_000, 1000.3, np.float32), **_dynamic(0)),
    ),
    "determinant": (LINALG, f"{WRONG}|determinant", _torch(torch.det, np.float32([[0, 1], [1, 0]]))),
    "log_determinant": (LINALG, WRONG, _torch(torch.slogdet, floats(2, 2) * 1e30)),
    "integer_matmul": (TOSA, "MATMUL", _torch(torch.mm, *np.int32(floats(2, 2, 2) * 9))),
    "index_of_an_extreme": (STABLEHLO, WRONG, _torch(lambda x: x.argmin(0), _nans[1])),
    "index_of_a_nan": (LINALG, WRONG, _torch(lambda x: x.argmax(0), _nans[1])),
    "pooled_nan": (
        LINALG,
        WRONG,
        _torch(lambda x: F.max_pool2d(x, 2, return_indices=True), _nans[1].reshape(1, 1, 2, 2)),
    ),
    "sorted_nan": (LINALG, WRONG, _torch(torch.sort, _nans[1])),
    "kth_value": (LINALG, WRONG, _torch(lambda x: x.kthvalue(4), _nans[1])),
    "isclose": (LINALG, WRONG, _torch(lambda x: x.isclose(x.flip(0)), np.float32([1, np.inf]))),
    "reciprocal_of_zero": (LINALG, "zero element", _torch(torch.reciprocal, np.float32([0, 2]))),
    "dynamic_roll": (LINALG, WRONG, _torch(lambda x: x.roll(-9, 3), IMAGE, **_dynamic(3))),
    "dynamic_adaptive_pool": (
        LINALG,
        "legalize|unimplemented",
        _torch(lambda x: F.adaptive_max_pool2d(x, (2, 4)), IMAGE, **_dynamic(3)),
    ),
    "dynamic_average_pool": (
        LINALG,
        "exported only for",
        _AtAnotherSize(lambda x: F.adaptive_avg_pool2d(x, (2, 6))),
    ),
    "while_loop": (
        LINALG,
        HANG,
        _torch(
            lambda x: torch.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x * 2), (torch.tensor(0), x)),
            IMAGE,
        ),
    ),
    "counted_while_loop": (LINALG, WRONG, MlirProgram(_COUNTED_LOOP, (), lambda: np.array(3))),
    "rounded_size": (
        LINALG,
        "sym_float of a dynamic size",
        _torch(lambda x: F.interpolate(x, scale_factor=0.5, mode="bilinear"), IMAGE, **_dynamic(3)),
    ),
    "uneven_nearest_resize": (
        LINALG,
        WRONG,
        _torch(lambda x: F.interpolate(x, (46, 22)), floats(2, 1, 14, 26), **_dynamic(0)),
    ),
    "dynamic_range_of_floats": (
        LINALG,
        WRONG,
        _torch(lambda x: torch.arange(0, x.shape[0], 0.7), floats(21), **_dynamic(0)),
    ),
    "split_at_dynamic_sizes": (
        LINALG,
        "split_with_sizes",
        _torch(lambda x: x.split([x.shape[0] - 2, 2])[1], floats(6, 3), **_dynamic(0)),
    ),
    "variance_of_too_few": (
        LINALG,
        WRONG,
        _torch(lambda x: x.var(0, correction=3), floats(2, 3), **_dynamic(0)),
    ),
    "extreme_of_nothing": (LINALG, "gives a result", _FailsItsCall(lambda x: x[x < 1].max(), torch.ones(2))),
    "cropping_edge_pad": (
        STABLEHLO,
        CRASH,
        _torch(lambda x: F.pad(x, (1, -1), "reflect"), floats(2, 2, 6), decomposition_table={}),
    ),
    "view_of_other_strides": (
        LINALG,
        "Cannot view",
        _torch(
            lambda x: F.scaled_dot_product_attention(*[x.transpose(1, 2)] * 3).transpose(1, 2).view(6, 8),
            floats(2, 3, 2, 4),
        ),
    ),
    "pad_of_nothing": (LINALG, WRONG, _PadOfNothing()),
    "dynamic_signal_pool": (TOSA, "a size of -1", _DynamicSignalPool()),
    "empty_layer_norm": (
        LINALG,
        WRONG,
        _torch(
            lambda x: torch.native_layer_norm(x, [0], None, None, 0.1)[1],
            floats(2, 0),
            decomposition_table={},
        ),
    ),
    "boolean_comparison": (LINALG, WRONG, _torch(lambda x: x >= -1, [False, True])),
    "remainder_of_sizes": (LINALG, "fmod", _torch(lambda x: x + -x.shape[3] % 4, IMAGE, **_dynamic(3))),
    "size_as_a_tensor": (
        LINALG,
        "import failed: .* must be Any Torch tensor",
        _torch(lambda x: F.pad(x, (2, 1, 0, 0), "reflect"), IMAGE, **_dynamic(3)),
    ),
    "linear_resize": (
        LINALG,
        WRONG,
        _torch(lambda x: F.interpolate(x, scale_factor=(1.2, 2), mode="bilinear"), IMAGE),
    ),
    "bilinear": (
        LINALG,
        WRONG,
        _torch(F.bilinear, np.float32([[2, -1]]), np.float32([[np.inf]]), np.ones((1, 2, 1), np.float32)),
    ),
    "multilabel_margin_loss": (TOSA, WRONG, _torch(F.multilabel_margin_loss, _nans[1], [2, 3, -1, 0])),
    "fmod_by_a_number": (
        LINALG,
        "aten.fmod.Scalar .* has no lowering",
        _torch(lambda x: x.fmod(0.75), IMAGE),
    ),
    "remainder": (STABLEHLO, WRONG, _torch(lambda x: (x % 0.75, x.mul(9).int() % -4), IMAGE)),
    "extreme_with_a_number": (LINALG, WRONG, _torch(F.relu6, _nans[0], decomposition_table={})),
    "extreme": (LINALG, WRONG, _torch(lambda a, b: (a.maximum(b), a.minimum(b)), *_nans)),
    "floor_division": (
        LINALG,
        WRONG,
        _torch(lambda x, y: (x // y, x // 0.1), *np.float32([[1, -1, 7, 3, 0], [0.1, 0.1, -2, 0, 5]])),
    ),
    "equal_to_itself": (LINALG, WRONG, _torch(lambda x: (x == x).float(), _nans[0])),
    "threshold": (LINALG, WRONG, _torch(lambda x: F.threshold(x, 0.5, 2), _nans[0], decomposition_table={})),
    "clamp": (LINALG, WRONG, _torch(lambda x: x.clamp(-1, 2), _nans[0])),
    "clamp_at_the_largest_float": (
        TOSA,
        WRONG,
        _torch(lambda x: x.clamp(-1, 65504.0), _nans[0][1:].astype(np.float16)),
    ),
    "scatter": (
        LINALG,
        CRASH,
        _torch(lambda x, i, s: x.scatter_add(-1, i, s), floats(5, 4), _index, floats(2, 2)),
    ),
    "embedding_bag": (
        LINALG,
        WRONG,
        _torch(
            lambda i, table, o, w: F.embedding_bag(i, table, o, mode="sum", per_sample_weights=w),
            _index.ravel(),
            floats(4, 3),
            [0, 2],
            floats(4),
        ),
    ),
    "empty_reshape": (LINALG, CRASH, _torch(lambda x: x.repeat(0, 2), floats(2))),
    "dynamic_empty_view": (
        LINALG,
        CRASH,
        _torch(lambda x: x.view(x.shape[0], 2, 0), floats(3, 2, 5, 0), **_dynamic(0)),
    ),
    "write_to_nothing": (LINALG, CRASH, _torch(lambda x, i: x.index_put([i], x[:1]), floats(2, 2, 0), [1])),
    "scatter_of_nothing": (LINALG, "compiling with IREE failed", _ScatterOfNothing()),
    "write_at_scalars": (LINALG, CRASH, _torch(lambda x, i: x.index_put([i], x[0]), floats(3), np.array(-2))),
    "write_at_a_computed_position": (LINALG, "u0 < 0", _torch(_write_at, floats(2, 3), np.array(-1))),
    "joined_conditions": (LINALG, "and_ of a dynamic", _torch(_write_at, floats(2, 3), np.array(1))),
    "gather_of_a_scalar": (LINALG, "aten.gather", _torch(lambda x, i: x[1].gather(0, i), floats(3), [0, 0])),
    "negative_index_of_a_fill": (
        LINALG,
        "index out of bounds",
        _torch(lambda x, i: x.index_fill(1, i, 2), floats(2, 3), [-1, 0]),
    ),
    "bits_of_a_number": (LINALG, "bitwise_", _torch(lambda i: (i ^ 1, 5 | i, (i > 0) ^ True), [0, 3, -4])),
    "spread_pad": (
        LINALG,
        WRONG,
        _torch(lambda x: F.conv_transpose2d(F.pad(x, (1, 0, 2, 1)), _kernel, stride=3), IMAGE),
    ),
    "lerp": (
        LINALG,
        WRONG,
        _torch(lambda a, b: a.lerp(b, 1.0), *np.float32([[1e9], [1]]), decomposition_table={}),
    ),
    "threshold_backward": (
        LINALG,
        WRONG,
        _torch(lambda g, x: torch.ops.aten.threshold_backward(g, x, 2), *_nans[::-1], decomposition_table={}),
    ),
    "matmul_of_no_rows": (
        LINALG,
        CRASH,
        _torch(
            lambda x: x[1:1] @ torch.ones(5, 3), floats(3, 2, 4, 5), **_dynamic(1), decomposition_table={}
        ),
    ),
    "dynamic_transposed_depthwise": (
        LINALG,
        "tensor.collapse_shape",
        _torch(
            lambda x: F.conv_transpose1d(x, _projections[0][:4, None], None, 2, 1, 1, 4),
            floats(1, 4, 5),
            **_dynamic(2),
        ),
    ),
    "idle_expand": (LINALG, "it is a gather", _IdleExpand()),
    "dequantize_in_blocks": (LINALG, "torchao.dequantize_affine has no lowering", _WeightInGroups()),
    "tanh_backward": (
        TOSA,
        WRONG,
        _torch(torch.ops.aten.tanh_backward, *np.float32([[np.inf], [0.5]]), decomposition_table={}),
    ),
    "diagonal": (TOSA, WRONG, MlirProgram(_DIAGONAL, (_nans[1].reshape(2, 2),), np.diagonal)),
    "hardshrink": (TOSA, WRONG, _torch(F.hardshrink, _nans[0], decomposition_table={})),
    "half_decimals": (
        LINALG,
        WRONG,
        _torch(lambda x: x.round(decimals=1), np.float16([0.45, 0.55, 0.65, 1.55])),
    ),
    "dynamic_view": (
        LINALG,
        "incompatible with inferred dimension size",
        _torch(lambda x: (x + 1).view(-1, 6) * 2, floats(2, 3, 6), dynamic_shapes=(({0: _FREE, 1: _FREE},),)),
    ),
    "adaptive_pool": (TOSA, "unimplemented: only", _torch(lambda x: F.adaptive_max_pool2d(x, (3, 4)), IMAGE)),
    "average_pool_3d": (
        TOSA,
        "legalize .*aten.avg_pool3d",
        _torch(lambda x: F.avg_pool3d(x, 2), floats(1, 2, 4, 4, 6)),
    ),
    "average_with_a_divisor": (
        TOSA,
        "legalize .*aten.avg_pool2d",
        _torch(lambda x: F.avg_pool2d(x, 3, 2, 1, divisor_override=2), floats(1, 2, 5, 6)),
    ),
    "average_with_ceil_mode": (
        STABLEHLO,
        "reduce_window",
        _torch(lambda x: F.avg_pool2d(x, 3, 2, 1, True), floats(1, 2, 5, 6)),
    ),
    "pool_without_strides": (
        LINALG,
        f"lowering to .* failed|{WRONG}|{CRASH}",  # The strides come from stray memory.
        _torch(lambda x: F.avg_pool2d(x, (2, 2), (), (0,)), floats(1, 2, 4, 6)),
    ),
    "gapped_write": (
        TOSA,
        "legalize .*aten.index_put",
        _torch(lambda x, i: torch.ops.aten.index_put(x, [i, None, i], x[:2, :, 0]), floats(3, 4, 5), [2, 0]),
    ),
    "broadcast_write": (
        TOSA,
        "legalize .*aten.index_put",
        _torch(lambda x, i: x.index_copy(2, i, x[:, :, :1]), IMAGE, [2]),
    ),
    "write_of_one_position": (LINALG, "it is a scatter", _WriteOfOnePosition()),
    "negative_write": (
        LINALG,
        "has an index out of bounds",
        _torch(lambda x, i: (x + 1).index_put((i,), x[:2] * 2), floats(4, 3), [-1, 1]),
    ),
    "write_of_the_last_position": (
        LINALG,
        "has an index out of bounds",
        _torch(
            lambda x: x.select_scatter(x[0] * 2, 0, -1),
            floats(4, 3),
            dynamic_shapes=(({0: torch.export.Dim.DYNAMIC},),),
            decomposition_table={},
        ),
    ),
    "negative_read": (STABLEHLO, WRONG, _torch(lambda x, i: x[:, i], floats(4, 3), [-1, 1])),
    "integer_pool": (
        LINALG,
        CRASH,
        _torch(lambda x: F.max_pool3d(x, 2), random_bytes(1, 1, 2, 4, 4, dtype=np.int32)),
    ),
    "wide_integer_windows": (TOSA, "AVG_POOL2D", _torch(lambda x: F.avg_pool2d(x, 2), np.int64(IMAGE * 9))),
    "masked_write": (
        TOSA,
        f"failed|{CRASH}",
        _torch(lambda x, mask: x.index_put((mask,), x[0], True), floats(2, 3), [False, False]),
    ),
    "integer_mean": (
        LINALG,
        WRONG,
        _torch(lambda x, i, s: x.scatter_reduce(0, i, s, "mean"), [-1, 0], [0, 1], [-2, 0]),
    ),
    "cropping_pad": (
        TOSA,
        "invalid padding values",
        _torch(lambda x: F.pad(x, (-1, 1, 2, -3), value=2), IMAGE),
    ),
    "ceil_max_pool": (
        STABLEHLO,
        WRONG,
        _torch(lambda x: F.max_pool2d(x, (2, 1), 2, ceil_mode=True), floats(1, 6, 3, 1)),
    ),
    "dynamic_windows": (
        TOSA,
        "runs out-of-bounds",
        _torch(lambda x: F.max_pool2d(x, (2, 1), 2), floats(1, 2, 4, 5), dynamic_shapes=(({3: _FREE},),)),
    ),
    # Without these two rows, the row `quint8` refuses the op.
    "uint8_quantize": (
        TOSA,
        "reads uint8 as int8",
        _torch(lambda x: _QUANTIZED.quantize_per_tensor(x, 0.02, 128, 0, 255, torch.uint8), IMAGE),
    ),
    "uint8_dequantize": (
        TOSA,
        "reads uint8 as int8",
        _torch(
            lambda x: _QUANTIZED.dequantize_per_tensor(x, 0.02, 128, 0, 255, torch.uint8), random_bytes(9)
        ),
    ),
    "uint8_cast": (TOSA, WRONG, _torch(lambda x: (x.float(), x.float().mul(0.9).byte()), random_bytes(9))),
    "uint8_arithmetic": (
        STABLEHLO,
        "stablehlo.abs.* signless integer",
        _torch(lambda x: (x / 255, x.sum(), x.abs()), random_bytes(9)),
    ),
    "mixed_dtypes": (LINALG, WRONG, _torch(lambda x, y: torch.cat([x, y]), random_bytes(9), floats(2))),
    "byte_pool": (
        TOSA,
        "no pool or convolution of int32",
        OnnxProgram.of("y = MaxPool<kernel_shape = [2, 2]>(x)", random_bytes(1, 2, 4, 4)),
    ),
    "byte_arithmetic": (
        TOSA,
        r"ADD input=\(INT8",
        _torch(lambda x, y: (x + y, x > y), *random_bytes(2, 9, dtype=np.int8)),
    ),
    "quint8": (TOSA, WRONG, MlirProgram(_QUINT8, (random_bytes(9),), lambda x: x * np.float32(0.5))),
    "boolean_arithmetic": (
        TOSA,
        r"MAXIMUM input=\(BOOL",
        _torch(lambda x, y: (torch.maximum(x, y), x == y, x.isinf()), *floats(2, 9) > 0),
    ),
    "dim_of_a_scalar": (LINALG, "legalize .*aten.cumsum", _torch(lambda x: x.cumsum(0), np.float32(3))),
    "custom_op": ("torch", "witnesses.opaque: failed to legalize", _CustomOp()),
    "bilinear_resize": (TOSA, "the resize is decomposed", _BilinearResize()),
    "resize_of_one_dim": (
        TOSA,
        WRONG,
        _torch(lambda x: F.interpolate(x, (2, 5), mode="bilinear"), np.float32([[[[1, 2], [np.nan, 4]]]])),
    ),
    "nearest_resize": (
        TOSA,
        "legalize .*__interpolate",
        _torch(lambda x: F.interpolate(x, None, 2), IMAGE, fold_permutes=False),
    ),
    "dequantize_per_channel": (
        TOSA,
        "legalize .*dequantize_per_channel",
        _torch(
            lambda x, s: _QUANTIZED.dequantize_per_channel(x, s, None, 0, -128, 127, torch.int8),
            random_bytes(3, 2, dtype=np.int8),
            floats(3),
        ),
    ),
    "slice_copy": (TOSA, "legalize .*slice_copy", _torch(lambda x: torch.slice_copy(x, 2, 1, 3), IMAGE)),
    "multi_head_attention": (
        LINALG,
        "_native_multi_head_attention .* has no lowering",
        _torch(
            lambda x, *weights: torch._native_multi_head_attention(x, x, x, 4, 2, *weights),
            floats(1, 3, 4),
            *_projections,
        ),
    ),
    "encoder_layer": (
        LINALG,
        "_transformer_encoder_layer_fwd .* has no lowering",
        _torch(
            lambda x, a, b, w, v: torch._transformer_encoder_layer_fwd(
                x, 4, 2, a, b, w, v, False, False, 1e-5, v, v, v, v, w, v, w, v
            ),
            floats(1, 3, 4),
            *_projections,
        ),
    ),
    "extreme_of_sizes": (
        LINALG,
        "sym_max of a dynamic size",
        _torch(lambda x: x * torch.sym_max(x.shape[3], 5), IMAGE, dynamic_shapes=(({3: _FREE},),)),
    ),
    "complex_spectrum": (
        TOSA,
        "legalize .*view_as_complex",
        _torch(lambda x: torch.fft.rfft(x).abs(), floats(2, 8)),
    ),
}
