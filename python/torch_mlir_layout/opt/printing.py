"""Writes a module as text or as bytecode."""

import subprocess
import tempfile
from typing import IO

from torch_mlir import ir

from ..system.files import descriptor_path
from . import stock
from .errors import DriverError
from .settings import Output


def write_module(module: ir.Module, settings: Output, pipe: IO[bytes]) -> bool:
    """Write to an unbuffered pipe. Returns False after a failure that has been reported."""
    if settings.stock_flags:
        return _write_with_stock_tool(module, settings, pipe)
    # Given a path, the bindings write from C++. Given a file, they copy each weight into Python first.
    if settings.bytecode:
        _write_bytecode(module, settings.bytecode_version, descriptor_path(pipe))
    else:
        module.operation.print(file=descriptor_path(pipe), binary=True, **settings.print_options)
        pipe.write(b"\n")
    return True


def _write_bytecode(module: ir.Module, version: int | None, path: str) -> None:
    causes = []

    def keep(diagnostic: ir.Diagnostic) -> bool:
        causes.append(diagnostic.message)
        return True

    with module.context.attach_diagnostic_handler(keep):
        try:
            module.operation.write_bytecode(path, version)
        except ValueError as error:
            raise DriverError(f"cannot write bytecode: {'; '.join(causes) or error}") from error


def _write_with_stock_tool(module: ir.Module, settings: Output, pipe: IO[bytes]) -> bool:
    try:
        with tempfile.TemporaryFile() as bytecode:
            module.operation.write_bytecode(bytecode)
            bytecode.seek(0)
            command = [stock.executable(), descriptor_path(bytecode), *settings.stock_flags]
            return subprocess.run(command, stdout=pipe, pass_fds=[bytecode.fileno()]).returncode == 0
    except OSError as error:
        raise DriverError(f"cannot write a temporary file: {error.strerror}") from error
