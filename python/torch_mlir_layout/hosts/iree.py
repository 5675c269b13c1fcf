"""What is particular to the modules of iree-turbine and iree-import-onnx."""

import re
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from ..mlir.modules import find_ops, text_of
from ..mlir.stages import run_pipeline
from ..system.files import Source
from . import IREE

_DIALECTS = r"(util|flow|hal|stream|iree_\w+)"
_NAMES_A_DIALECT = re.compile(rf"""[Dd]ialect [`'"]{_DIALECTS}['"]|newer builtin dialect version""")
_GENERIC_OP = re.compile(rf'"{_DIALECTS}\.[\w.]+"\('.encode())


def needs_iree(source: Source, error: str) -> bool:
    """Whether this error of torch-mlir's parser says that `source` is one of IREE's files."""
    if not _NAMES_A_DIALECT.search(error) and not (
        "unregistered dialect" in error and _GENERIC_OP.search(source.content)
    ):
        return False
    try:
        import_module(IREE.package)
    except ModuleNotFoundError:
        raise ImportError(f"reading {source.name} needs: pip install 'torch-mlir-layout[iree]'") from None
    return True


def convert_onnx(module: Any, legal_ops: Sequence[str]) -> None:
    """iree-import-onnx leaves each node as a `torch.operator`, which no layout can cross."""
    operators = [op for op in find_ops(module.operation, "torch.operator") if op.name == "torch.operator"]
    if any(text_of(op.attributes["name"]).startswith("onnx.") for op in operators):
        options = f"{{backend-legal-ops={','.join(legal_ops)}}}" if legal_ops else ""
        run_pipeline(module, "converting ONNX ops", f"torch-onnx-to-torch-backend-pipeline{options}")
