import shutil

import pytest


@pytest.fixture
def arm_tools():
    for tool, package in (
        ("model-converter", "ai-ml-sdk-model-converter"),
        ("tosa_reference_model", "tosa-tools"),
    ):
        if not shutil.which(tool):
            pytest.skip(f"needs {package}")
