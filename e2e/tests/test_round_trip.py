"""Every case goes back to PyTorch with eager's values, and no more permutes than the report says."""

import numpy as np
import pytest
from torch.utils._pytree import tree_leaves

from e2e.cases import ABSORBED, CASES
from e2e.exported import export_with_report, permutes_of
from e2e.values import assert_matches


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case):
    program, report = export_with_report(
        case.network(),
        case.arguments(),
        dynamic_shapes=case.dynamic_shapes(),
        absorb="all" if case in ABSORBED else "auto",
    )
    for growth in (0, 2) if case.dynamic else (0,):
        arguments = case.arguments(growth)
        results = [result.detach().numpy() for result in tree_leaves(program.module()(*arguments))]
        sources = np.concatenate([[0.0], *(tensor.flatten() for tensor in arguments)])
        only_moves = all(np.isin(result, sources).all() for result in case.eager(growth))
        assert_matches(results, case.eager(growth), 0 if only_moves else 1e-5)
    assert permutes_of(program) <= report.permutes_after
