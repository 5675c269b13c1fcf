"""Takes the input of a command line that names one of our passes through parsing, passes and printing."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from ..hosts import IREE, TORCH_MLIR, Host, host_of
from ..mlir.sources import needs_iree, parse
from ..system.files import Source, descriptor_path, open_source, source_name
from ..system.supervisor import Command
from . import arguments, diagnostics, passes, stock, timing
from .expectations import mismatches
from .flags import PRINT_LIMITS, PRINT_SWITCHES, STOCK_PRINTER, Flag, print_options, read_values


def run(command: Command, words: Sequence[str]) -> int:
    flags, paths = arguments.split(words)
    if question := arguments.question(flags):
        status = subprocess.run([stock.EXECUTABLE, str(question)]).returncode
        if status == 0 and question.name in arguments.HELP_FLAGS:
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            print(passes.HELP, end="")
        return status
    driver = Driver(flags, paths)
    return command.supervise(driver.write, source_name(driver.path), driver.values["o"] or "-")


class Driver:
    def __init__(self, flags: Sequence[Flag], paths: Sequence[str]) -> None:
        """Refuses a bad command line now, not after a large model has been read."""
        self.flags, self.values = flags, read_values(flags)
        self.pipeline = passes.pipeline_of(flags, self.values)
        # Only now, since the value of an unknown flag looks like a path.
        if len(paths) > 1:
            raise ValueError(f"expected one input file, but got {len(paths)}: {', '.join(paths)}")
        self.path = paths[0] if paths else "-"
        passes.build_managers(self.pipeline, self.values, ir.Context(load_on_create_dialects=[]))

    def write(self, pipe: IO[bytes]) -> int:
        """Returns 1 if any chunk of the input failed. Its errors have been printed by then."""
        succeeded = True
        with open_source(self.path) as source:
            for index, chunk in enumerate(_chunks(source, self.values["split-input-file"])):
                if index and (marker := self.values["output-split-marker"]):
                    pipe.write(os.fsencode(marker) + b"\n")
                pipe.flush()
                succeeded &= self._process(chunk, pipe)
        return 0 if succeeded else 1

    def _process(self, source: Source, pipe: IO[bytes], host: Host = TORCH_MLIR) -> bool:
        # A context of its own, or resources would be renamed to differ from those of earlier chunks.
        context = _new_context() if host is TORCH_MLIR else host.new_context()
        context.allow_unregistered_dialects = self.values["allow-unregistered-dialect"]
        context.enable_multithreading(not self.values["mlir-disable-threading"])

        module = None
        with diagnostics.collecting(context, source, self.values) as emitted, suppress(host.ir.MLIRError):
            if (parsed := _parse(source, context, emitted)) is None:
                return self._process(source, pipe, IREE)
            self._run_passes(parsed)
            module = parsed

        if verify := self.values["verify-diagnostics"]:
            emitted = mismatches(source, emitted, only_expected=verify == "only-expected")
        elif module is None and not any(diagnostic.severity == "error" for diagnostic in emitted):
            emitted.append(diagnostics.unexplained_failure(source))
        for diagnostic in emitted:
            diagnostics.show(diagnostic, source)

        succeeded = not emitted if verify else module is not None
        if module is not None:
            succeeded &= self._print(module, source, pipe)
        return succeeded

    def _run_passes(self, module: ir.Module) -> None:
        values = self.values
        managers = passes.build_managers(self.pipeline, values, module.context)
        if values["dump-pass-pipeline"]:
            print(*managers, sep="\n", file=sys.stderr)
        if values["mlir-timing"]:
            timing.run_timed(managers, module, values["mlir-timing-display"], values["mlir-output-format"])
        else:
            for manager in managers:
                manager.run(module.operation)

    def _print(self, module: ir.Module, source: Source, pipe: IO[bytes]) -> bool:
        if any(flag.name in STOCK_PRINTER for flag in self.flags):
            return self._print_with_stock_tool(module, pipe)
        # Given a path, the bindings write from C++. Given a file, they copy each weight into Python first.
        if self.values["emit-bytecode"]:
            version = self.values["emit-bytecode-version"]
            with diagnostics.collecting(module.context, source, self.values) as emitted:
                try:
                    module.operation.write_bytecode(descriptor_path(pipe), version)
                except ValueError as error:
                    cause = emitted[0].message if emitted else error
                    raise ValueError(f"cannot write bytecode: {cause}") from error
        else:
            module.operation.print(file=descriptor_path(pipe), binary=True, **print_options(self.values))
            pipe.write(b"\n")
        return True

    def _print_with_stock_tool(self, module: ir.Module, pipe: IO[bytes]) -> bool:
        if host_of(module) is not TORCH_MLIR:
            flag = next(flag for flag in self.flags if flag.name in STOCK_PRINTER)
            raise ValueError(f"--{flag.name} cannot be used on a file that only IREE reads")
        names = {*STOCK_PRINTER, *PRINT_SWITCHES, *PRINT_LIMITS, "emit-bytecode", "emit-bytecode-version"}
        words = [str(flag) for flag in self.flags if flag.name in {*names, "allow-unregistered-dialect"}]
        with tempfile.TemporaryFile() as bytecode:
            module.operation.write_bytecode(bytecode)
            bytecode.seek(0)
            command = [stock.EXECUTABLE, descriptor_path(bytecode), *words]
            return subprocess.run(command, stdout=pipe, pass_fds=[bytecode.fileno()]).returncode == 0


def _new_context() -> ir.Context:
    context = TORCH_MLIR.new_context()
    # CHLO has no binding, but a pass loads the dialects that it may produce, even with nothing to do.
    loader = PassManager.parse("builtin.module(func.func(convert-torch-to-stablehlo))", context)
    loader.run(ir.Module.parse("", context).operation)
    return context


def _chunks(source: Source, marker: str | None) -> Iterator[Source]:
    if marker is None or source.is_bytecode or source.content.find(os.fsencode(marker)) < 0:
        yield source
        return
    lines_above = 0
    for text in source.content[:].split(os.fsencode(marker)):
        # The padding keeps line numbers those of the whole file.
        yield Source(source.name, b"\n" * lines_above + text)
        lines_above += text.count(b"\n")


def _parse(
    source: Source, context: ir.Context, emitted: Sequence[diagnostics.Diagnostic]
) -> ir.Module | None:
    """Returns None for a file that only IREE can read."""
    host = host_of(context)
    try:
        return parse(source, context)
    except host.ir.MLIRError as error:
        if host is TORCH_MLIR and emitted and needs_iree(source, emitted[0].message):
            return None
        if not source.is_bytecode:
            raise
        # The reader's errors speak of sections and byte counts, and all but the first follow from it.
        cause = f": {emitted[0].message}" if emitted else ""
        raise ValueError(f"the bytecode in {source.name} is truncated or damaged{cause}") from error
