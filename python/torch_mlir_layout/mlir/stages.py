"""Runs passes as a named stage, turning MLIR's diagnostics into one `CompileError`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..failures import CompileError, first_line
from ..hosts import host_of
from .locations import place_of
from .modules import find_operators, text_of

if TYPE_CHECKING:
    from torch_mlir import ir

_CURRENT_OP = re.compile(r'see current operation:[^"]*"([\w.]+)"(?:\([^)]*\) <\{name = "([^"]+)")?')


@contextmanager
def stage(name: str, context: ir.Context) -> Iterator[None]:
    """Report an `MLIRError` raised in the block as a failure of the stage `name`."""
    bindings = host_of(context).ir
    errors: list[str] = []

    def collect(diagnostic: ir.Diagnostic) -> bool:
        if diagnostic.severity != bindings.DiagnosticSeverity.ERROR:
            return False
        errors.append(_describe(diagnostic))
        return True

    # Some stock passes emit an error and still succeed, which the bindings' own capture asserts on.
    emitted_before = context.emit_error_diagnostics
    context.emit_error_diagnostics = True
    try:
        with context.attach_diagnostic_handler(collect):
            yield
    except bindings.MLIRError as error:
        raise CompileError(name, errors[0] if errors else first_line(error)) from None
    finally:
        context.emit_error_diagnostics = emitted_before


def run_pipeline(module: ir.Module, name: str, pipeline: str, *, print_ir: bool = False) -> None:
    """Run the passes of `pipeline` on `module` as the stage `name`."""
    manager = host_of(module).PassManager.parse(f"builtin.module({pipeline})", module.context)
    if print_ir:
        module.context.enable_multithreading(False)
        manager.enable_ir_printing()
    with stage(name, module.context):
        manager.run(module.operation)


def has_onnx_ops(module: ir.Module) -> bool:
    """Each is a `torch.operator`, which no layout can cross."""
    return any(text_of(op.attributes["name"]).startswith("onnx.") for op in find_operators(module))


def message_of(diagnostic: ir.Diagnostic) -> str:
    try:
        return str(diagnostic.message)
    except RuntimeError:  # The bindings cannot convert a message that quotes such bytes.
        return "invalid IR, with a name that is not UTF-8"


def _describe(diagnostic: ir.Diagnostic) -> str:
    # Conversion errors end with a dump of the op, which is too long for a message.
    text = re.split(r"\n|: %\S+ = ", message_of(diagnostic), maxsplit=1)[0]
    for note in diagnostic.notes:
        if (match := _CURRENT_OP.match(message_of(note))) and (op := match[2] or match[1]) not in text:
            text = f"{op}: {text}"
    place = str(place_of(str(diagnostic.location)))
    # Bytecode has no lines, and is read through a descriptor.
    return f"{text}, at {place}" if place and not re.fullmatch(r"/dev/fd/\d+:0", place) else text
