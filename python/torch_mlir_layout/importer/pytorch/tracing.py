"""Runs PyTorch's tracing as a named stage, one thread at a time."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ...failures import CompileError, first_line
from ...faults.fx.detectors import with_any_count
from ...fx_importer import TRACING


@contextmanager
def stage(name: str) -> Iterator[None]:
    try:
        with TRACING, with_any_count():
            yield
    except Exception as error:
        raise CompileError(name, _culprit(error) + first_line(error)) from error


def _culprit(error: Exception) -> str:
    """Name the op that was being handled. Only the failed call's frames know it."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        node = frame.f_locals.get("node")
        if isinstance(node, torch.fx.Node) and node.op == "call_function":
            return f"{node.target}: "
    return ""
