"""The small edge models, by Vela's estimates. `make test-all` runs these in ExecuTorch's environment."""

import pytest

from e2e.models.edge import EDGE

pytest.importorskip("executorch")
from tools.benchmarks import ethos


@pytest.mark.parametrize("preset", ethos.CHIPS)
@pytest.mark.parametrize("name", [name for name, model in EDGE.items() if model.quick])
def test_the_benchmarks_targets_are_met(name, preset):
    before, after = ethos.compare(EDGE[name], preset)
    assert not [*ethos.missed_targets(name, preset, before, after)]
    assert (after.estimate.partitions, after.estimate.on_cpu) == (1, 0)
