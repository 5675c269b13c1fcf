"""Writes and reads .vmfb files, which IREE runs.

IREE keeps neither the signs of integers nor the first values of state. So each function carries its own
declaration in IREE's reflection attributes.
"""

import base64
import io
import os
import re
import zlib
from functools import partial
from pathlib import Path
from typing import Any

from torch_mlir import ir

from ..cpu import Scheduled, to_iree
from ..cpu.compiler import compile_module
from ..failures import first_line
from ..mlir.modules import clone, new_context, public_functions
from ..mlir.signature import UNSIGNED
from ..mlir.state import STATE
from ..targets import Target
from .function import CompiledFunction
from .iree import IreeEngine, import_runtime
from .lowered import to_linalg
from .processor import mismatch

_DECLARATION = "torch_layout.declaration"


def to_vmfb(module: ir.Module, target: Target, cache_dir: Path | None = None) -> bytes:
    """Compile a module of any output type, which is not changed."""
    return compile_module(for_iree(module, target).module, target.iree_flags or (), cache_dir)


def for_iree(module: ir.Module, target: Target) -> Scheduled:
    """What iree-compile is given for a module of any output type, which is not changed."""
    lowered = to_linalg(clone(module))
    originals = public_functions(module)
    for name, function in public_functions(lowered).items():
        declaration = _declaration_of(originals[name])
        with module.context:
            function.attributes["iree.reflection"] = ir.DictAttr.get(
                {_DECLARATION: ir.StringAttr.get(declaration)}
            )
    return to_iree(lowered, target)


def read_vmfb(path: str | os.PathLike[str], threads: int) -> dict[str, CompiledFunction]:
    try:
        return functions_in(Path(path).read_bytes(), threads)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except (IndexError, RuntimeError, ValueError, ir.MLIRError, zlib.error) as error:
        raise ValueError(f"IREE cannot load {path}: {first_line(error)}") from None


def functions_in(binary: bytes, threads: int = 1) -> dict[str, CompiledFunction]:
    runtime = import_runtime()
    notes = _notes_in(runtime.VmModule.copy_buffer(runtime.VmInstance(), binary))
    if cause := mismatch(binary):
        raise ValueError(cause)
    engine = IreeEngine(binary, threads)
    declarations = {name: _read_declaration(entry) for name, entry in notes.items()}
    return {
        name: CompiledFunction(module.body.operations[0], partial(engine.call, name), binary)
        for name, module in declarations.items()
    }


def _notes_in(module: Any) -> dict[str, dict[str, str]]:
    try:
        notes = {name: dict(module.lookup_function(name).reflection) for name in module.function_names}
    except RuntimeError:
        raise ValueError("IREE's runtime cannot call a function whose name is not UTF-8") from None
    return {name: entry for name, entry in notes.items() if "iree.abi.declaration" in entry}


def _declaration_of(function: ir.OpView) -> str:
    with function.context, ir.Location.unknown():
        module = ir.Module.parse(f"func.func private @declared{function.type}")
        for name in (STATE, UNSIGNED):
            if name in function.attributes:
                module.body.operations[0].attributes[name] = function.attributes[name]
    module.operation.write_bytecode(file := io.BytesIO())
    return base64.b64encode(zlib.compress(file.getvalue())).decode()


def _read_declaration(notes: dict[str, str]) -> ir.Module:
    if _DECLARATION in notes:
        return ir.Module.parse(zlib.decompress(base64.b64decode(notes[_DECLARATION])), new_context())
    # The file comes straight from iree-compile.
    types = re.sub(r"%\w+: ", "", notes["iree.abi.declaration"].partition("(")[2])
    return ir.Module.parse(f"func.func private @declared({types}", new_context())
