"""Command-line options of the end-to-end tests."""

import pytest

pytest.register_assert_rewrite("e2e.values")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--all-models", action="store_true", help="test the whole model suite, not a subset")
    parser.addoption(
        "--all-permutations",
        action="store_true",
        help="check each row of the op table under every permutation up to rank 4, not a sample",
    )
