import pytest

from e2e.fuzz.check import Checker


@pytest.fixture(scope="session")
def checker():
    with Checker() as checker:
        yield checker
