"""Ops on the operands that their stock lowerings get wrong. Each entry is held against eager PyTorch."""

import math
from itertools import product

import pytest
import torch
import torch.nn.functional as F
from torch import inf, nan, tensor
from torch_mlir import ir

from e2e.programs import LINALG, STABLEHLO, TOSA, Function
from torch_mlir_layout import CompileError, compile, lowering, runner
from torch_mlir_layout.failures import ExecutionError
from torch_mlir_layout.faults.aten.sampling import grid_sample
from torch_mlir_layout.faults.fx import special
from torch_mlir_layout.mlir.modules import new_context

FREE = torch.export.Dim.DYNAMIC
ENGINES = [(LINALG, "jit"), (TOSA, "tosa"), (LINALG, "iree")]
DIVIDENDS = tensor([1, 0.5, -1, 41, -82, 123, 1025, 1029, -1029, 3e7, 1e9, -3e30, 0, 1e-20, inf, -inf, nan])


def floats(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def check(function, *calls, output_type=LINALG, engine="jit", dynamic=(), rtol=1e-5, atol=1e-6):
    """The first call is the example. `dynamic` are dims of each argument."""
    calls = [call if isinstance(call, tuple) else (call,) for call in calls]
    shapes = (tuple(dict.fromkeys(dynamic, FREE) for _ in calls[0]),) if dynamic else None
    module = compile(Function(function), calls[0], output_type, dynamic_shapes=shapes)
    run = runner.load(module, engine=engine)
    for call in calls:
        results = [torch.tensor(result) for result in run(*(x.numpy() for x in call))]
        torch.testing.assert_close(results, list(function(*call)), rtol=rtol, atol=atol, equal_nan=True)


@pytest.mark.parametrize(("output_type", "engine"), ENGINES)
def test_a_remainder_is_exact(output_type, engine):
    def function(x):
        return (
            x.fmod(0.1),
            x % -41.0,
            x % 2,
            x.clamp(-1e5, 1e5) // 0.1,
            x.div(41.0, rounding_mode="trunc")[:9],
        )

    check(function, DIVIDENDS, output_type=output_type, engine=engine, rtol=0, atol=0)


@pytest.mark.parametrize("output_type", [LINALG, STABLEHLO])
def test_division_by_a_tensor(output_type):
    divisors = tensor([[0.1], [-6.2831855], [0], [inf], [nan]])
    check(lambda x, y: (x.fmod(y), x % y, x[:9] // y), (DIVIDENDS, divisors), output_type=output_type, atol=0)


def test_tosa_refuses_a_remainder_that_it_cannot_make_exact():
    with pytest.raises(
        CompileError, match=r"aten.remainder.Tensor .* its divisor is not one constant number"
    ):
        compile(Function(torch.remainder), (floats(3), floats(3)), TOSA)


@pytest.mark.parametrize(("output_type", "engine", "large"), [(LINALG, "jit", 2**60), (TOSA, "tosa", 2**30)])
def test_large_integers(output_type, engine, large):
    def function(x, y):
        return x // y, x % y, x.fmod(y), x // 3, x // -50000, (x.int() << y.int()), x.int() >> y.int()

    arguments = tensor([large + 1, -large - 1, 100001, -7, 6, 0]), tensor([[3], [-50000], [50000], [32]])
    check(function, arguments, output_type=output_type, engine=engine, rtol=0, atol=0)


@pytest.mark.parametrize(("output_type", "engine"), ENGINES[:2])
def test_powers_and_roots(output_type, engine):
    def function(x, y):
        return x**y, x**0.5, x**-0.5, x**1.5, x.sqrt(), 2**x, x * 0.0, x.reciprocal()

    x = tensor([0, 1, -1, 0.5, -2, 3, inf, -inf, nan])
    check(function, (x, x[:, None].clone()), output_type=output_type, engine=engine)


@pytest.mark.parametrize(("output_type", "engine"), [*ENGINES, (STABLEHLO, "jit")])
def test_the_index_of_a_nan(output_type, engine):
    x = tensor([[1, nan, 3, nan], [nan, 5, -inf, 0], [2, inf, -1, nan], [4, 2, 9, 1]])
    check(
        lambda x: (x.argmax(), x.argmin(1), *x.max(1), *x.min(0, True)),
        x,
        output_type=output_type,
        engine=engine,
    )


@pytest.mark.parametrize("engine", ["jit", "iree"])
def test_a_nan_sorts_as_the_largest(engine):
    x = tensor([[3, nan, 1, inf, 0], [nan, -inf, 2, 7, 1], [inf, 4, 2, 3, nan]])
    check(
        lambda x: (*x.sort(), *x.sort(1, True), *x.topk(2), *x.topk(2, 1, False), *x.kthvalue(4)),
        x,
        engine=engine,
    )


@pytest.mark.parametrize(("output_type", "engine"), ENGINES[:2])
def test_bytes_among_other_dtypes(output_type, engine):
    def function(u, i, x):
        written = x.clone()
        written[1:] = u[1:]
        square = u.char().expand(3, 3)
        return torch.where(x > 0, u, x), i << 8 | u, i & u, u ^ u.char(), written, square @ square, u @ u

    arguments = tensor([100, 200, 255]).byte(), tensor([1, -1, 511]).int(), torch.ones(3)
    check(function, arguments, output_type=output_type, engine=engine)


@pytest.mark.parametrize("engine", ["jit", "iree"])
def test_determinants(engine):
    x = torch.stack([torch.eye(3)[[1, 2, 0]], torch.eye(3)[[1, 0, 2]], torch.ones(3, 3), floats(3, 3)])
    check(lambda x: (x.det(), *(x * 1e20).slogdet()), x, engine=engine)


@pytest.mark.parametrize(("output_type", "engine"), ENGINES[:2])
def test_writes_through_a_mask(output_type, engine):
    def function(x, mask):
        put = torch.ops.aten.index_put
        return put(x, [mask], tensor(2.0)), put(x, [None, mask[0]], x[:, :1], True), put(x, [mask], x[0, :1])

    masks = floats(2, 3) > 0, torch.zeros(2, 3).bool(), torch.ones(2, 3).bool()
    check(function, *((floats(2, 3, 4), mask) for mask in masks), output_type=output_type, engine=engine)


@pytest.mark.slow
def test_a_narrow_integer_wraps_a_number_around():
    def function(x):
        return x == -1, x > 300, x >= tensor(300), x // 300, x % -3, x >> 8, x >> x, x.char() < 200

    check(function, tensor([0, 1, 44, 156, 200, 255]).byte())


@pytest.mark.slow
def test_constants_that_are_folded():
    def function(x, flags):
        steps = torch.cat([tensor([1.0]), tensor([2.0]), tensor([4.0])] * 3)
        compared = tensor(2) >= 2.5, tensor(1.0).eq(True), tensor(3).eq(True), tensor(True) > 0
        return x * torch.zeros(3), x + steps[:-1:3], x + steps[::4], *(x + y for y in compared), flags + True

    check(function, (tensor([inf, nan, 1]), tensor([True, False])), output_type=TOSA, engine="tosa")


@pytest.mark.slow
def test_several_indices_of_a_dynamic_size():
    def function(x):
        rows, best = torch.arange(x.shape[0]), x.sum(1).argmax(1).int()
        return x[rows, :, best - 3], x[rows, best % 2, best], x[:, 1][best - best]

    check(function, floats(4, 2, 3), floats(7, 2, 3), floats(1, 2, 3), dynamic=(0,))


@pytest.mark.slow
def test_a_transposed_convolution_with_a_weight_that_is_not_finite():
    weight, bias = floats(4, 3, 3, 2), floats(6)
    weight[1, 2, 0, 1], weight[2, 0, 1, 1] = inf, nan
    check(
        lambda x: (F.conv_transpose2d(x, weight, bias, (2, 3), (1, 0), (1, 2), 2, (1, 2)),),
        floats(2, 4, 3, 5),
        floats(2, 4, 3, 2),
        dynamic=(3,),
    )


@pytest.mark.slow
@pytest.mark.parametrize("mode", range(3))
def test_the_repair_of_grid_sampling_in_each_mode(mode):
    hard = tensor([[nan, 0.1], [0.1, nan], [inf, 0.1], [-inf, 0.1], [0.1, inf], [nan, 5], [7, 7.3]])
    grid, image = torch.cat([hard, floats(9, 2) * 1.5]).view(1, 4, 4, 2), floats(1, 2, 3, 4)
    image[0, 0, 0, 0] = nan
    for x, padding, aligns in product((image, image[..., 1:2], image[:, :, 1:2]), range(3), (False, True)):
        call = x, grid, mode, padding, aligns
        torch.testing.assert_close(grid_sample(*call), torch.grid_sampler(*call), equal_nan=True)


def test_the_repair_of_grid_sampling_in_a_volume():
    hard = tensor([[nan, 0.1, 0.3], [0.1, nan, 0.3], [inf, 0.1, 0.3], [0.1, 0.3, -inf]])
    grid, volume = torch.cat([hard, floats(4, 3) * 1.5]).view(1, 2, 2, 2, 3), floats(1, 2, 3, 4, 5)
    for x, mode, padding, aligns in product((volume, volume[..., 1:2]), range(2), range(3), (False, True)):
        call = x, grid, mode, padding, aligns
        torch.testing.assert_close(grid_sample(*call), torch.grid_sampler(*call), equal_nan=True)


@pytest.mark.slow
def test_a_group_norm_at_a_dynamic_batch():
    weight, bias = floats(4), floats(4).flip(0)
    check(lambda x: (F.group_norm(x, 2, weight, bias),), floats(2, 4, 3), floats(3, 4, 3), dynamic=(0,))


def test_a_write_of_as_many_rows_as_a_mask_selects():
    mask = torch.tensor([[False, True, True], [True, False, False]])
    check(lambda x, mask, rows: (x.index_put((mask,), rows),), (floats(2, 3, 4), mask, floats(3, 4)))


@pytest.mark.slow
def test_a_resize_and_a_pool_of_dynamic_sizes_on_iree():
    def function(x):
        return F.interpolate(x, scale_factor=0.5, mode="bilinear"), F.adaptive_avg_pool3d(x, (None, 2, None))

    check(function, floats(1, 2, 8, 12), floats(1, 2, 11, 7), dynamic=(2, 3), engine="iree")


@pytest.mark.slow
def test_adaptive_pools_at_dynamic_sizes():
    def function(x):
        means = (
            F.adaptive_avg_pool2d(x, 7),
            F.adaptive_avg_pool1d(x[0], 3),
            F.adaptive_avg_pool3d(x, (1, 2, 3)),
        )
        return *means, F.adaptive_max_pool2d(x, (7, 2))

    last = floats(1, 2, 3, 20)
    last[0, 0, 1, 5] = inf
    check(function, floats(1, 2, 7, 7), floats(1, 2, 14, 14), floats(1, 2, 9, 13), last, dynamic=(2, 3))


def test_rolls_and_pads_at_dynamic_sizes():
    def function(x):
        rolls = x.roll(-5, 2), x.roll((9, 2), (-1, 1)), x.roll(2 * x.shape[2] + 1, 1)
        return (
            *rolls,
            F.pad(x, (2, 1), "reflect"),
            F.pad(x, (0, -x.shape[2] % 4 + 1)),
            x.clamp(max=x.shape[2] / 9),
        )

    check(function, floats(1, 3, 16), floats(1, 3, 4), floats(1, 3, 5), dynamic=(2,))


@pytest.mark.slow
def test_resizes_at_dynamic_sizes():
    def function(x):
        return (
            F.interpolate(x, scale_factor=0.7, mode="bilinear"),
            F.interpolate(x, scale_factor=1.5, mode="bilinear", align_corners=True),
            F.interpolate(x[0], scale_factor=1.1, mode="linear"),
            F.interpolate(x, (5, 3), mode="bilinear"),
            F.interpolate(x, scale_factor=1.5),
            x + math.floor(x.shape[2] * -0.3) + math.ceil(x.shape[3] * 0.3),
        )

    last = floats(1, 2, 6, 21)
    last[0, 0, 2, 3] = inf
    check(function, floats(1, 2, 8, 12), floats(1, 2, 11, 7), last, dynamic=(2, 3), atol=1e-5)


def test_a_resize_whose_scale_disagrees_with_its_size():
    def function(x):
        return [torch.ops.aten.upsample_linear1d(x, [7], False, scale) for scale in (None, -1.0, 1.0, 2.0)]

    same = tensor([[[0, 1, inf, 3, 4, 5, 6]]])
    check(function, floats(1, 1, 4), floats(1, 1, 9), same, dynamic=(2,), atol=1e-5)


def test_an_assertion_without_a_message_is_kept():
    function = Function(lambda x: torch._assert_async(x.sum() > 0) or x + 1)
    run = runner.load(compile(function, torch.ones(4), LINALG))
    with pytest.raises(ExecutionError, match="does not hold"):
        run(-torch.ones(4))


def test_a_resize_to_the_same_size_keeps_an_infinity_in_its_place():
    x = tensor([[[[1, inf, 2], [3, 4, 5]]]])
    check(lambda x: (F.interpolate(x, (2, 3), mode="bilinear"), F.interpolate(x, (4, 3), mode="bilinear")), x)


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("old", [(4, 3), (1, 1), (8, 1), (8, 3)])
def test_tosa_resizes_spread_an_infinity_as_pytorch_does(old, align_corners):
    # Each channel has its infinity at another place.
    x = floats(1, math.prod(old), *old) + torch.zeros(math.prod(old)).add(inf).diag().view(-1, *old)
    check(
        lambda x: (F.interpolate(x, (8, 6), mode="bilinear", align_corners=align_corners),),
        x,
        output_type=TOSA,
        engine="tosa",
    )


@pytest.mark.parametrize(("output_type", "engine"), ENGINES)
def test_a_resize_of_bytes_is_exact(output_type, engine):
    def function(x):
        return [
            F.interpolate(x, **size, mode="bilinear", align_corners=align_corners)
            for size in ({"size": (23, 5)}, {"size": (3, 31)}, {"scale_factor": 1.7}, {"scale_factor": 0.6})
            for align_corners in (False, True)
        ]

    first, second = (floats(2, 5, *size).mul(999).long().byte() for size in ((11, 13), (7, 17)))
    if output_type == TOSA:
        check(function, first, output_type=TOSA, engine=engine)
    else:
        check(function, first, second, engine=engine, dynamic=(2, 3))


@pytest.mark.parametrize("length", [1, 5, 16, 17])
def test_the_mean_of_a_norm_whose_row_ends_in_an_infinity(length):
    def function(x):
        return (
            *torch.native_layer_norm(x, [length], None, None, 0.5),
            *torch.native_group_norm(x, None, None, 2, 3, length, 3, 0.5),
        )

    x = floats(2, 3, length)
    x[0, 1, -1] = x[1, 0, 0] = inf
    check(function, x, atol=1e-5)


@pytest.mark.parametrize(("output_type", "engine"), ENGINES)
def test_a_whole_power_survives_a_cast(output_type, engine):
    def function(x):
        return [power.int() for power in (2**x, 10 ** (x % 6), x.exp2(), (-x) ** (x % 4))]

    check(function, torch.arange(18.0), output_type=output_type, engine=engine)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_whole_powers_and_their_logarithms_are_exact_on_iree(dtype):
    def function(x, twos, tens):
        return 2**x, x.exp2(), twos.log2(), tens.log10()

    x = torch.arange(-100, 101).to(dtype)
    check(function, (x, 2**x, 10 ** x[100:105]), engine="iree", rtol=0, atol=0)


@pytest.mark.parametrize(("output_type", "engine"), ENGINES)
def test_a_nearest_resize_reads_the_entries_that_pytorch_reads(output_type, engine):
    def function(x):
        options = [{"size": (46, 22)}, *({"scale_factor": scale} for scale in (1.1, 2.1, 3, (1, 41)))]
        return [F.interpolate(x, **one) for one in options]

    calls = floats(1, 2, 14, 26), floats(1, 2, 8, 9), floats(1, 2, 8, 130)
    if output_type == TOSA:
        check(function, calls[1], output_type=TOSA, engine=engine)
    else:
        check(function, *calls, engine=engine, dynamic=(2, 3))


@pytest.mark.parametrize(("output_type", "engine"), ENGINES)
def test_the_index_of_a_window_of_minus_infinities_is_not_in_the_padding(output_type, engine):
    def function(x):
        return (
            *F.max_pool1d(x[0], 3, 2, 1, return_indices=True),
            *F.max_pool2d(x, 3, 2, 1, return_indices=True),
            *F.max_pool2d(F.pad(x, (2, 2, 2, 2)), 2, return_indices=True),
            *F.max_pool2d(x, 2, 1, 1, 2, return_indices=True),
            *F.max_pool3d(x[None], 3, 2, 1, ceil_mode=True, return_indices=True),
        )

    x = floats(1, 3, 6, 7)
    dynamic = (3,) * (engine == "iree")
    check(function, x.masked_fill(x < 1.5, -inf), output_type=output_type, engine=engine, dynamic=dynamic)


@pytest.mark.parametrize("shape", [(1, 70, 80, 8), (1, 70, 80, 3), (1, 6, 7, 5, 4)])
def test_a_nearest_resize_with_channels_last(shape):
    check(lambda x: [F.interpolate(x.movedim(-1, 1), None, scale) for scale in (1.01, 2.01)], floats(*shape))


def test_an_odd_power_of_minus_zero_on_tosa():
    check(
        lambda x, y: [x**y],
        (tensor([-0.0, 0, -0.0]), tensor([-3.0, -3, -2])),
        output_type=TOSA,
        engine="tosa",
    )


def test_a_function_of_sizes_that_has_no_op_is_named():
    with pytest.raises(CompileError, match=r"import failed: .*sqrt of a dynamic size .* has no op"):
        compile(Function(lambda x: x * torch.sym_sqrt(x.shape[0])), floats(4), dynamic_shapes=(({0: FREE},),))


def test_long_sums_at_dynamic_sizes():
    long = floats(100_000) * 0.1 + 1000.3
    check(
        lambda x: (x.mean() - 1000, x.cumsum(0)[-1:] / len(long) - 1000),
        long[:8],
        long,
        dynamic=(0,),
        atol=3e-4,
    )


@pytest.mark.slow
def test_while_loops_end():
    def function(x):
        counted = torch.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x * 2), (tensor(0), x))
        return *counted, *torch.while_loop(lambda x, y: x.sum() < 20, lambda x, y: (x * 3, y + x), (x, -x))

    check(function, torch.ones(2), torch.full((2,), 50.0))


def test_a_loop_with_a_limit_and_a_condition():
    text = """func.func @main(%limit: !torch.int, %enough: !torch.int) -> !torch.int {
      %true = torch.constant.bool true
      %zero = torch.constant.int 0
      %result = torch.prim.Loop %limit, %true, init(%zero) {
      ^body(%index: !torch.int, %total: !torch.int):
        %sum = torch.aten.add.int %total, %index : !torch.int, !torch.int -> !torch.int
        %goes_on = torch.aten.lt.int %sum, %enough : !torch.int, !torch.int -> !torch.bool
        torch.prim.Loop.condition %goes_on, iter(%sum : !torch.int)
      } : (!torch.int, !torch.bool, !torch.int) -> !torch.int
      return %result : !torch.int
    }"""
    run = runner.load(lowering.lower(ir.Module.parse(text, new_context()), LINALG))
    assert [int(run(*call)[0]) for call in ((5, 100), (100, 5), (0, 5))] == [10, 6, 0]


def test_float64_becomes_float32_on_tosa_where_it_costs_no_digits():
    def function(x, positions):
        wide = x.double()
        centred = wide - wide.mean(-1, True)
        angles = positions.double()[:, None] * 100 ** (-torch.arange(4).double() / 4)
        return (
            wide.var(-1).float(),
            (centred * (centred.square().mean(-1, True) + 1e-9).rsqrt()).float(),
            (wide / wide.square().sum(0).sqrt()).float(),
            angles.sin().float(),
            x[:, :3] + ((torch.arange(3).double() + 1e10) - 1e10).float(),
        )

    check(function, (floats(4, 64) + 1e4, torch.arange(50)), output_type=TOSA, engine="tosa", atol=1e-5)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x.double() * 1e-4 + 1e4).var(-1).float(),
        lambda x: x.double().sum(0).float(),
        lambda x: (x.double() - x.double().mean(1)).float(),
        lambda x: (x.double() * 0.1).floor().float(),
        lambda x: x.double() * 3,
    ],
)
def test_other_float64_is_refused_on_tosa(function):
    with pytest.raises(CompileError, match=r"lowering to tosa failed: a tosa\.\w+ .* computes in float64"):
        compile(Function(function), floats(4, 4), TOSA)


def test_an_op_that_a_condition_cannot_read_is_refused():
    text = """func.func @main(%x: !torch.vtensor) -> !torch.vtensor {
      %y = torch.aten.expm1 %x : !torch.vtensor -> !torch.vtensor
      return %y : !torch.vtensor
    }"""
    with pytest.raises(
        CompileError, match=r"aten.expm1 .*is refused: .* a tensor of the type !torch.vtensor"
    ):
        lowering.to_backend(ir.Module.parse(text, new_context()))


def test_a_flatbuffer_takes_a_constant_of_64_bits_only_as_a_bound():
    x, options = tensor([7, -9]), {"output_type": TOSA, "engine": "tosa"}
    check(lambda x: (x.minimum(tensor(2**40)), x > -(2**40)), x, **options)
    with pytest.raises(CompileError, match="only 32 bits"):
        check(lambda x: (x.where(x > 5, 2**40),), x, **options)


def test_a_bilinear_layer_of_bytes_gives_bytes():
    x, weight = torch.arange(8).byte() * 9, torch.arange(192).byte().view(3, 8, 8)
    check(lambda x, weight: (F.bilinear(x, x, weight),), (x, weight))


def test_a_series_that_is_first_fitted_for_torch_ir():
    special._series.cache_clear()
    kind, x = "!torch.vtensor<[9],f32>", torch.linspace(-0.9, 0.9, 9)
    text = f"""func.func @main(%x: {kind}) -> {kind} {{
        %y = torch.aten.erfinv %x : {kind} -> {kind}
        return %y : {kind} }}"""
    run = runner.load(compile(ir.Module.parse(text, new_context()), output_type=LINALG))
    torch.testing.assert_close(tensor(run(x)[0]), x.erfinv())
