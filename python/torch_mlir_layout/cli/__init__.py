"""The `torch-layout` command."""

import signal
import sys
import tempfile
import warnings
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from typing import IO

from rich.console import Console

from ..failures import VerificationError, plain
from ..system.files import source_name
from ..system.supervisor import Command
from . import commands
from .arguments import parse_arguments


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(argv)
    return _command(arguments).run(partial(_run, arguments), arguments.output)


def supervised_main() -> int:
    """`main` on the process's own command line, with a crash of native code turned into a message."""
    arguments = parse_arguments(None)
    # A child that is stopped cannot remove its temporary files.
    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        status = _command(arguments).supervise(
            partial(_run, arguments), source_name(arguments.file), arguments.output
        )
    if status:
        # The child's progress bar may have had no chance to do this.
        Console(stderr=True).show_cursor()
    return status


def _command(arguments: Namespace) -> Command:
    # A report that is over a limit is still wanted; a module that gives other results is not.
    kept = (1,) if arguments.command == "explain" else ()
    return Command("torch-layout", failure=2, closed_pipe=128 + signal.SIGPIPE, keeps_output_on=kept)


def _run(arguments: Namespace, output: IO[bytes]) -> int:
    try:
        # PyTorch's warnings about its own internals are nothing that a user can act on.
        with warnings.catch_warnings(action="ignore"):
            return getattr(commands, arguments.command.replace("-", "_"))(arguments, output)
    except VerificationError as error:
        print(f"torch-layout: mismatch: {plain(str(error))}", file=sys.stderr)
        return 1
