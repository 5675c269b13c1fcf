"""Reads a model, from PyTorch or from a file, as torch-dialect IR."""

from typing import Any


def import_model(*arguments: Any, **options: Any) -> Any:
    from . import pytorch

    return pytorch.import_model(*arguments, **options)
