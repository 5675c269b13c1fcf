"""Writes and reads .vmfb files, which IREE runs.

IREE keeps neither the signs of integers nor the first values of state. So each function carries its own
declaration in IREE's reflection attributes.
"""

import base64
import io
import os
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from torch_mlir import ir

from ..cpu import Scheduled, lower_with_iree, to_iree
from ..cpu.compiler import FLAGS, compile_module
from ..failures import first_line
from ..hosts import IREE, host_of
from ..mlir.modules import clone, new_context, public_functions, text_of
from ..mlir.signature import UNSIGNED, Signature
from ..mlir.state import STATE
from ..targets import Target
from .function import CompiledFunction
from .iree import IreeEngine
from .lowered import to_linalg
from .processor import mismatch

_DECLARATION = "torch_layout.declaration"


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
    for op in lowered.body.operations:
        if op.operation.name.endswith(".func") and (name := text_of(op.attributes["sym_name"])) in originals:
            # Only IREE's own API can call a function that takes other types, such as a tensor to write.
            with suppress(ValueError), lowered.context:
                notes = {note.name: note.attr for note in op.attributes.get("iree.reflection", ())}
                notes[_DECLARATION] = host.ir.StringAttr.get(_declaration_of(originals[name]))
                op.attributes["iree.reflection"] = host.ir.DictAttr.get(notes)
    return to_iree(lowered, target, is_timed)


def read_vmfb(path: str | os.PathLike[str], threads: int) -> dict[str, CompiledFunction]:
    try:
        return functions_in(Path(path).read_bytes(), threads)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except (IndexError, RuntimeError, ValueError, ir.MLIRError, zlib.error) as error:
        raise ValueError(f"IREE cannot load {path}: {first_line(error)}") from None


def functions_in(binary: bytes, threads: int = 1) -> dict[str, CompiledFunction]:
    if cause := mismatch(binary):
        raise ValueError(cause)
    engine = IreeEngine(binary, threads)
    declarations = {name: _read_declaration(entry) for name, entry in _notes_in(engine.module).items()}
    return {
        name: CompiledFunction(module.body.operations[0], partial(engine.call, name), binary)
        for name, module in declarations.items()
    }


def _notes_in(module: Any) -> dict[str, dict[str, str]]:
    try:
        notes = {name: dict(module.lookup_function(name).reflection) for name in module.function_names}
    except RuntimeError:
        raise ValueError("IREE's runtime cannot call a function whose name is not UTF-8") from None
    return {name: entry for name, entry in notes.items() if {_DECLARATION, "iree.abi.declaration"} & {*entry}}


def _declaration_of(function: ir.OpView) -> str:
    Signature.of(function)  # It refuses a type that cannot be passed.
    host = host_of(function)
    with function.context, host.ir.Location.unknown():
        module = host.ir.Module.parse(f"func.func private @declared{function.type}")
        for name in (STATE, UNSIGNED):
            if name in function.attributes:
                module.body.operations[0].attributes[name] = function.attributes[name]
    if host is IREE:  # Its bytecode may be newer than torch-mlir reads.
        module = ir.Module.parse(str(module), new_context())
    module.operation.write_bytecode(file := io.BytesIO())
    return base64.b64encode(zlib.compress(file.getvalue())).decode()


def _read_declaration(notes: dict[str, str]) -> ir.Module:
    if _DECLARATION in notes:
        return ir.Module.parse(zlib.decompress(base64.b64decode(notes[_DECLARATION])), new_context())
    # The file comes straight from iree-compile.
    types = re.sub(r"%\w+: ", "", notes["iree.abi.declaration"].partition("(")[2])
    return ir.Module.parse(f"func.func private @declared({types}", new_context())
