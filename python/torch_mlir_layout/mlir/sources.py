"""Parses a file of MLIR within the limits on input, and tells which host it is for."""

import re
from importlib import import_module
from typing import Any

from ..hosts import IREE, host_of
from ..system import limits
from ..system.files import Source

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


def parse(source: Source, context: Any) -> Any:
    """Raises LimitError for nesting past the limit, and ir.MLIRError for invalid IR."""
    ir = host_of(context).ir
    if not source.is_bytecode:
        limits.check_text_nesting(source.name, source.content)
        if source.path is None:
            return ir.Module.parse(source.content[:], context)
        return ir.Module.parseFile(source.path, context)
    with limits.reading_deadline(len(source.content)):
        module = ir.Module.parseFile(source.path, context)
    # Bytecode has no brackets to count.
    depths = {None: 0}

    def visit(op: Any) -> Any:
        if not len(op.regions):
            return ir.WalkResult.ADVANCE
        depths[op] = depths[op.parent] + 1
        return ir.WalkResult.INTERRUPT if depths[op] > limits.MAX_NESTING else ir.WalkResult.ADVANCE

    module.operation.walk(visit, ir.WalkOrder.PRE_ORDER)
    if max(depths.values()) > limits.MAX_NESTING:
        raise limits.LimitError(f"{source.name}: regions nest deeper than the limit of {limits.MAX_NESTING}")
    return module
