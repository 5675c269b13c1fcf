import pytest

from tools.fuzz.check import Checker


@pytest.fixture(scope="session")
def checker():
    with Checker() as checker:
        yield checker
