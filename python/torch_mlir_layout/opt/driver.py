"""Runs a command line that names one of our passes."""

import signal
import subprocess
from collections.abc import Sequence
from functools import partial
from typing import IO

from torch_mlir import ir

from ..system.files import Source, open_source
from . import arguments, our_passes, stock
from .errors import print_error
from .managers import build_managers
from .outcome import EXPLAINED, exit_status_of, write_output
from .processing import process
from .settings import Settings, parse_settings


def run(words: Sequence[str]) -> int:
    if question := arguments.question(words):
        return _describe(question)
    return exit_status_of(lambda: _transform(parse_settings(words)))


def _describe(flag: arguments.Flag) -> int:
    status = subprocess.run([stock.executable(), str(flag)]).returncode
    if status == 0 and flag.name in arguments.HELP_FLAGS:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        print(our_passes.HELP, end="")
    return status


def _transform(settings: Settings) -> None:
    # Refuse a bad pass option now, not after a large model has been read.
    build_managers(settings, ir.Context(load_on_create_dialects=[]))
    with open_source(settings.input_path) as source:
        write_output(partial(_process_or_explain, source, settings), source.name, settings.output_path)


def _process_or_explain(source: Source, settings: Settings, pipe: IO[bytes]) -> bool:
    try:
        return process(source, settings, pipe)
    except EXPLAINED as error:
        print_error(error)
    except MemoryError:
        print_error(f"out of memory on {source.name}")
    return False
