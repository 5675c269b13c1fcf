"""Takes the input through parsing, the passes and printing."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO

from torch_mlir import ir

from ..system.files import Source
from . import diagnostics
from .errors import DriverError
from .expectations import mismatches
from .library import new_context
from .managers import build_managers
from .printing import write_module
from .settings import Settings
from .timing import Stopwatch


def process(source: Source, settings: Settings, pipe: IO[bytes]) -> bool:
    """Returns False if any part of the input failed. Its errors have been printed by then."""
    succeeded = True
    for index, part in enumerate(_parts(source, settings.input_marker)):
        if index and settings.output_marker:
            pipe.write(os.fsencode(settings.output_marker) + b"\n")
        stopwatch = Stopwatch()
        succeeded &= _process_part(part, settings, pipe, stopwatch)
        if settings.timing:
            stopwatch.print_report(settings.timing)
    return succeeded


def _parts(source: Source, marker: str | None) -> Iterator[Source]:
    if marker is None or source.is_bytecode or source.content.find(os.fsencode(marker)) < 0:
        yield source
        return
    lines_above = 0
    for text in source.content[:].split(os.fsencode(marker)):
        # The padding keeps line numbers those of the whole file.
        yield Source(source.name, b"\n" * lines_above + text)
        lines_above += text.count(b"\n")


def _process_part(source: Source, settings: Settings, pipe: IO[bytes], stopwatch: Stopwatch) -> bool:
    # A context of its own, or resources would be renamed to differ from those of earlier parts.
    context = new_context()
    context.allow_unregistered_dialects = settings.allow_unregistered
    context.enable_multithreading(settings.threads)

    module = None
    with diagnostics.collecting(context, source, settings.diagnostics) as emitted, suppress(ir.MLIRError):
        with stopwatch.measuring("Parser"):
            parsed = _parse(source, context, emitted)
        _transform(parsed, settings, stopwatch)
        module = parsed

    if settings.diagnostics.verify:
        emitted = mismatches(source, emitted, only_expected=settings.diagnostics.verify == "only-expected")
        succeeded = not emitted
    else:
        succeeded = module is not None
        if not succeeded and not any(diagnostic.severity == "error" for diagnostic in emitted):
            emitted.append(diagnostics.unexplained_failure(source))
    for diagnostic in emitted:
        diagnostics.show(diagnostic, source)

    if module is not None:
        with stopwatch.measuring("Output"):
            succeeded &= write_module(module, settings.output, pipe)
    return succeeded


def _parse(source: Source, context: ir.Context, emitted: Sequence[diagnostics.Diagnostic]) -> ir.Module:
    try:
        return source.parse(context)
    except ir.MLIRError as error:
        if not source.is_bytecode:
            raise
        # The reader's errors speak of sections and byte counts, and all but the first follow from it.
        cause = f": {emitted[0].message}" if emitted else ""
        raise DriverError(f"the bytecode in {source.name} is truncated or damaged{cause}") from error


def _transform(module: ir.Module, settings: Settings, stopwatch: Stopwatch) -> None:
    managers = build_managers(settings, module.context)
    if settings.dump_pipeline:
        print(*managers, sep="\n", file=sys.stderr)
    while managers:
        if not settings.timing:
            managers.pop(0).run(module.operation)
            continue
        managers[0].enable_timing()
        try:
            managers[0].run(module.operation)
        finally:
            with stopwatch.reading_mlir_report():
                del managers[0]
