"""Runs a command line that names one of our passes, and turns each failure into one message."""

import signal
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from typing import IO

from torch_mlir import ir

from ..files import FileError, Source, atomic_output, open_source
from ..limits import MAX_NESTING, LimitError
from . import arguments, our_passes, stock
from .errors import DriverError, print_error
from .managers import build_managers
from .processing import process
from .settings import Settings, parse_settings
from .worker import Crash, run_in_child

_EXPLAINED = (DriverError, FileError, LimitError)
_HELP_FLAGS = ("h", "help", "help-hidden", "help-list", "help-list-hidden", "list-passes")
_INFO_FLAGS = ("version", "show-dialects")


class _AlreadyReported(Exception):
    """Unwinds past the output file, so that it is discarded."""


def run(words: Sequence[str]) -> int:
    for flag in arguments.split(words):
        if isinstance(flag, arguments.Flag) and flag.name in _HELP_FLAGS + _INFO_FLAGS:
            return _describe(flag)

    # Unwind on termination too, so that neither the child nor a draft of the output is left behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        _transform(parse_settings(words))
    except _EXPLAINED as error:
        print_error(error)
    except (_AlreadyReported, BrokenPipeError):
        pass
    except MemoryError:
        print_error("out of memory")
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    else:
        return 0
    return 1


def _describe(flag: arguments.Flag) -> int:
    status = subprocess.run([stock.executable(), str(flag)]).returncode
    if status == 0 and flag.name in _HELP_FLAGS:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        print(our_passes.HELP, end="")
    return status


def _transform(settings: Settings) -> None:
    # Refuse a bad pass option now, not after a large model has been read.
    build_managers(settings, ir.Context(load_on_create_dialects=[]))
    with open_source(settings.input_path) as source, atomic_output(settings.output_path) as output:
        try:
            succeeded = run_in_child(partial(_process_or_explain, source, settings), output)
        except Crash as crash:
            raise DriverError(
                f"MLIR crashed on {source.name} ({crash}); the file may be damaged, nest deeper than "
                f"the limit of {MAX_NESTING}, or need more memory than there is"
            ) from crash
        if not succeeded:
            raise _AlreadyReported


def _process_or_explain(source: Source, settings: Settings, pipe: IO[bytes]) -> bool:
    try:
        return process(source, settings, pipe)
    except _EXPLAINED as error:
        print_error(error)
    except MemoryError:
        print_error(f"out of memory on {source.name}")
    return False
