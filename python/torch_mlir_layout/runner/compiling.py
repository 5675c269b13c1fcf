"""Compiles a module of any output type with IREE. Each function carries its declaration into the binary."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch_mlir import ir

from ..cpu import Scheduled, lower_with_iree, to_iree
from ..cpu.compiler import FLAGS, compile_module
from ..hosts import IREE, host_of
from ..mlir.modules import clone, public_functions, text_of
from ..targets import Target
from .declaration import DECLARATION, Declaration
from .lowered import to_linalg


def target_with(flags: Sequence[str]) -> Target:
    """iree-compile also takes MLIR's own flags, which say nothing of a target."""
    if isinstance(flags, str):
        raise ValueError("iree_flags must be a list")
    return Target(iree_flags=[flag for flag in flags if flag.startswith("--iree-")])


def to_vmfb(module: ir.Module, flags: Sequence[str], cache_dir: Path | None = None) -> bytes:
    """Compile a module of any output type, which is not changed."""
    target, is_scheduled = target_with(flags), FLAGS in module.operation.attributes
    return compile_module(
        clone(module) if is_scheduled else for_iree(module, target).module, flags, cache_dir
    )


def for_iree(module: ir.Module, target: Target, is_timed: bool = False) -> Scheduled:
    """What iree-compile is given for a module, which is not changed."""
    host, originals = host_of(module), public_functions(module)
    lowered = lower_with_iree(module, target.iree_flags or ()) if host is IREE else to_linalg(clone(module))
    scheduled = to_iree(lowered, target, is_timed)
    for op in scheduled.module.body.operations:
        if op.operation.name.endswith(".func") and (name := text_of(op.attributes["sym_name"])) in originals:
            # Only IREE's own API can call a function that takes other types, such as a tensor to write.
            with suppress(ValueError), op.context:
                _declare(op, Declaration.of(originals[name]), scheduled.module)
    return scheduled


def _declare(function: Any, declaration: Declaration, module: ir.Module) -> None:
    from ..cpu.calls import is_reentrant, only_read_arguments

    declaration = replace(
        declaration, only_read=only_read_arguments(function), is_reentrant=is_reentrant(module)
    )
    text = IREE.ir.StringAttr.get(declaration.to_text())
    function.attributes["iree.reflection"] = _with(
        function.attributes.get("iree.reflection", ()), DECLARATION, text
    )
    # IREE's own tools and messages then have the names too.
    own, state = declaration.signature.own.names, list(declaration.first_state)
    for key, names in {"arg_attrs": [*own.arguments, *state], "res_attrs": [*own.results, *state]}.items():
        tables = function.attributes.get(key, [IREE.ir.DictAttr.get({})] * len(names))
        if any(names) and len(tables) == len(names):
            plain = [IREE.ir.StringAttr.get(re.sub(r"[^\w.]", "_", name, flags=re.ASCII)) for name in names]
            function.attributes[key] = IREE.ir.ArrayAttr.get(
                [
                    _with(table, "iree.abi.name", name) if name.value else table
                    for table, name in zip(tables, plain, strict=True)
                ]
            )


def _with(table: Any, key: str, value: Any) -> Any:
    return IREE.ir.DictAttr.get({**{entry.name: entry.attr for entry in table}, key: value})
