"""Decomposed ops at their edges: empty tensors, NaNs, ties with a threshold, and overflows."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torchvision
from torch import inf, nan

from e2e.programs import LINALG, STABLEHLO, TOSA, Function, TorchProgram
from e2e.tests.test_decomposed import FREE, R, boxes, check, check_file, with_special_values
from torch_mlir_layout import CompileError, compile, runner
from torch_mlir_layout.faults.fx import ordering

T, Z = torch.tensor, torch.complex


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_an_overlap_that_rounds_to_above_the_threshold():
    check(
        lambda *given: torchvision.ops.nms(*given, 0.3), (T([[0.0, 0, 10, 1], [0, 0, 3, 1]]), T([0.9, 0.8]))
    )


@pytest.mark.slow
def test_suppression_of_no_boxes():
    calls = (boxes(9), torch.rand(9)), (boxes(9), torch.zeros(9))
    check(lambda x, scores: torchvision.ops.nms(x[scores > 0.5], scores[scores > 0.5], 0.5), *calls)
    graph = "(float[1,n,4] x, float[1,2,n] s) => (int64[k,3] y) { y = NonMaxSuppression(x, s, most) }"
    check_file(graph, *((boxes(1, n), torch.rand(1, 2, n)) for n in (9, 0)), most=[7])


def test_a_mask_that_leaves_nothing_for_the_next_op():
    def chosen(x):
        kept = x[x > 0]
        return kept[kept > 1], x.masked_scatter(x > 0, kept * 2)

    check(chosen, (R(9) * 2,), (-torch.ones(9),))


def test_ordering_an_empty_tensor():
    check(lambda x: (*x.sort(stable=True), x.nonzero_static(size=2)), (R(2, 0),))
    with pytest.raises(CompileError, match="an empty tensor has no median"):
        compile(Function(torch.median), R(0), LINALG)


@pytest.mark.parametrize("output_type", [LINALG, TOSA])
def test_a_running_product_whose_inner_runs_overflow(output_type):
    x = T([[0, 1e30, 1e30, 2], [1e30, 1e30, 1e-30, 1e-30], [1e-30, 1e-30, 1e30, -3e38], [2, inf, 0, 1]])
    TorchProgram(lambda x: tuple(x.cumprod(1)), (x,)).check(output_type)


@pytest.mark.parametrize("most_compared", [ordering.MOST_COMPARED, 0])
def test_a_search_among_nans(monkeypatch, most_compared):
    monkeypatch.setattr(ordering, "MOST_COMPARED", most_compared)
    entries = torch.arange(9.0).where(torch.arange(9) < torch.arange(10)[:, None], nan)
    values = T([*range(-1, 10), 2.5, nan, inf]).repeat(10, 1)
    check(lambda *given: [torch.searchsorted(*given, right=one) for one in (False, True)], (entries, values))


def test_a_shift_that_broadcasts_on_stablehlo():
    TorchProgram(lambda x, n: (x >> n, x[0] << n), (T([[-9], [70]]), T([0, 2, 64]))).check(STABLEHLO)


def test_the_largest_gap_with_a_nan():
    check(lambda x: (torch.cdist(x, x, inf), F.pdist(x, inf)), (with_special_values(R(5, 3)),))


def test_an_antialiased_resize_spreads_a_nan_as_pytorch_does():
    def resized(x):
        return [F.interpolate(x, (27, 8), mode=mode, antialias=True) for mode in ("bilinear", "bicubic")]

    check(resized, (with_special_values(R(1, 1, 9, 8)),))


def test_an_antialiased_resize_that_keeps_a_dynamic_size():
    def resized(x):
        return F.interpolate(x, scale_factor=(1.05, 0.5), mode="bilinear", antialias=True)

    check(resized, (R(1, 1, 29, 8),), (R(1, 1, 9, 8),), dims=[{2: FREE}])


def test_a_window_of_only_padding_is_refused_on_tosa():
    with pytest.raises(CompileError, match="has only padding"):
        compile(Function(lambda x: F.max_pool2d(x, 2, 1, 1, 3, return_indices=True)), R(1, 1, 2, 2), TOSA)


def test_the_logarithm_of_gamma_at_a_far_pole():
    check(torch.lgamma, (T([-3e38, -inf, -2, -2.5]),))


def test_a_number_less_a_float64_keeps_its_digits():
    model, x = Function(lambda x: (1.1 - x, x.lgamma())), T([-2.5, 1e-8], dtype=torch.float64)
    np.testing.assert_allclose(runner.load(compile(model, x, LINALG))(x), model(x), rtol=1e-11)


def test_complex_arithmetic_at_zeros_and_infinities():
    def results(a, b, c, d):
        return [torch.view_as_real(z) for z in (Z(a, b) / Z(c, d), Z(a, b) / 0j, Z(c, a).exp())]

    rows = (
        [1, 2, 0, 0],
        [0, 0, 0, 0],
        [0, 1, inf, 1],
        [3e38, 3e38, 3e38, 3e38],
        [1, 1, 89, 2],
        [1, 1, -inf, 2],
    )
    check(results, tuple(T(rows).T.contiguous()))


def test_complex_tensors_with_plain_numbers():
    def results(x):
        z = Z(x, x * 2)
        every = z + x.shape[0], 1 - z, 2 / z, x / (1 + 2j), torch.where(x > 0, z, 0)
        return *map(torch.view_as_real, every), z.conj().imag + 1

    check(results, (R(3),), (R(5),), dims=[{0: FREE}])


def test_writes_into_a_spectrum():
    def filtered(x):
        z = torch.fft.rfft(x)
        z[:, 3:], z[0] = 0, z[1] * 2
        z[:, :2] *= 1j
        return torch.fft.irfft(z)

    check(filtered, (R(2, 8),))


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: Z(x, x).view(torch.float32), r"aten\.view\.dtype .* has no lowering"),
        (lambda x: (x * 2j).sin().real, r"aten\.sin\.default on complex numbers has no decomposition"),
    ],
)
def test_a_complex_op_with_no_decomposition_is_named(function, cause):
    with pytest.raises(CompileError, match=cause):
        compile(Function(function), R(4), LINALG)


@pytest.mark.parametrize("engine", ["jit", pytest.param("iree", marks=pytest.mark.slow)])
def test_a_branch_that_only_chooses(engine):
    graph = """(float[n] x, float[m] z, bool holds) => (float[k] y, int64[1] count) { y, count = If(holds) <
        then_branch = first () => (float[n] a, int64[1] b) { a = Identity(x)  b = Identity(five) },
        else_branch = second () => (float[m] c, int64[1] d) { c = Identity(z)  d = Neg(five) }> }"""
    check_file(graph, *((R(2), R(3), T(holds)) for holds in (True, False)), engine=engine, five=[5])
