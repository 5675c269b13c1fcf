"""What `verify` counts as a match."""

import numpy as np
import pytest

from torch_mlir_layout import VerificationError
from torch_mlir_layout.verification.comparison import compare, default_tolerance


def test_reports_the_largest_error_of_all_results():
    wanted = [np.float64([1, 2, np.nan, -np.inf]), np.float64([4]), np.zeros((0, 2))]
    got = [np.float64([1, 2.001, np.nan, -np.inf]), np.float64([4.002]), np.zeros((0, 2))]
    assert compare(got, wanted, 1e-3).absolute == pytest.approx(0.002)


@pytest.mark.parametrize(
    ("got", "wanted", "message"),
    [
        ([[1.0, 3.0], [2.0, 4.0]], [[1.0, 2.0], [3.0, 4.0]], "largest error 1 "),
        ([1e-3, 2e-3], [2e-3, 1e-3], "differs"),
        ([1.0, 2.0, -1e30], [2.0, 1.0, -1e30], "differs"),
        ([np.nan], [1.0], "largest error inf"),
        ([np.inf], [-np.inf], "largest error inf"),
        ([10**9, 5], [10**9 + 1, 5], "1 of 2 elements"),
        ([True], [False], "1 of 1 elements"),
        ([[1.0, 2.0]], [[1.0], [2.0]], r"shape \[1, 2\], not \[2, 1\]"),
    ],
)
def test_mismatches(got, wanted, message):
    with pytest.raises(VerificationError, match=message):
        compare([np.array(got)], [np.array(wanted)], 1e-3)


def test_a_result_that_has_lost_its_sign_differs():
    with pytest.raises(VerificationError, match="largest error 256"):
        compare([np.int8([-1])], [np.uint8([255])], 0)


def test_the_least_precise_type_sets_the_tolerance():
    half, single = np.float16([1]), np.float32([1])
    assert default_tolerance([half, single]) == default_tolerance([half]) > default_tolerance([single])
