"""The options of the tests, and their two tiers."""

import os
from collections import defaultdict

import pytest

# Tests import ONNX Runtime themselves, and fork afterwards.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
pytest.register_assert_rewrite("e2e.values")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--tier", choices=["quick", "rest"], help="run what `make test` runs, or all but that")
    parser.addoption("--all-models", action="store_true", help="test the whole model suite, not a subset")
    parser.addoption(
        "--all-permutations",
        action="store_true",
        help="check each row of the op table under every permutation up to rank 4, not a sample",
    )


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Of each test, the quick tier has the cases marked `quick`, or else the first, unless it is `slow`."""
    if not (tier := config.getoption("--tier")):
        return
    cases = defaultdict(list)
    for item in items:
        cases[item.path, item.originalname].append(item)
    quick = {
        item
        for group in cases.values()
        for item in [item for item in group if item.get_closest_marker("quick")] or group[:1]
        if not item.get_closest_marker("slow")
    }
    config.hook.pytest_deselected(items=[item for item in items if (item in quick) != (tier == "quick")])
    items[:] = [item for item in items if (item in quick) == (tier == "quick")]
