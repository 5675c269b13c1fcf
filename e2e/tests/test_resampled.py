"""Convolutions take in the moves between space and depth, and a detector's bins are summed where they lie."""

import pytest

from e2e.cases.resampled import ANCHORS, CLASSES, HEADS, INTO_STRIDED, INTO_TRANSPOSED, KEPT, SIDES
from e2e.values import assert_matches, channels_last
from torch_mlir_layout import lowering, optimize, runner
from torch_mlir_layout.lowering.copies import count_copies
from torch_mlir_layout.mlir.modules import clone


def copies_left(case, module, target="tosa", *, nhwc=False, run=True):
    optimize(module, target=target, channels_last_io=nhwc)
    once = str(module)
    optimize(module, target=target, channels_last_io=nhwc)
    assert str(module) == once
    lowering.lower(lowering.to_backend(module), "linalg-on-tensors" if target == "linalg" else target)
    if run:
        arguments, expected = [tensor.numpy() for tensor in case.arguments()], case.eager()
        if nhwc:
            arguments, expected = channels_last(arguments), channels_last(expected)
        assert_matches(runner.load(module)(*arguments), expected, 1e-5)
    return count_copies(module)


@pytest.mark.parametrize("resampled", INTO_STRIDED + INTO_TRANSPOSED, ids=lambda each: each.case.name)
def test_the_convolution_takes_it_in(resampled):
    case = resampled.case
    raw = case.raw("undecomposed", output_type="tosa")
    backend = lowering.to_backend(case.raw("default", output_type="tosa"))
    for module in (backend, raw):
        copies = copies_left(case, module, nhwc=True)
        left = {kind: copy.count for kind, copy in copies.items() if copy.count}
        assert left == resampled.left


@pytest.mark.parametrize("case", KEPT, ids=lambda case: case.name)
def test_what_no_convolution_does_keeps_its_values(case):
    module = lowering.to_backend(case.raw("default", output_type="tosa"))
    stock = count_copies(lowering.lower(clone(module), "tosa"))
    assert copies_left(case, module)["transpose"].count <= stock["transpose"].count


@pytest.mark.parametrize("case", HEADS, ids=lambda case: case.name)
def test_a_head_transposes_no_bins(case):
    module = lowering.to_backend(case.raw("default"))
    for target in ("linalg", "stablehlo"):
        assert copies_left(case, clone(module), target)["transpose"].count == 0
    image, predictions = case.arguments()[0].nbytes, ANCHORS * (SIDES + CLASSES) * 4
    bound = image + predictions if case.constants.keys() > {"bins"} else 0
    assert copies_left(case, module)["transpose"].bytes <= bound
