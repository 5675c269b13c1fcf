"""The `torch-layout` command."""

import signal
import sys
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

_COMMAND = Command("torch-layout", failure=2, closed_pipe=128 + signal.SIGPIPE)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(argv)
    return _COMMAND.run(partial(_run, arguments), arguments.output)


def supervised_main() -> int:
    """`main` on the process's own command line, with a crash of native code turned into a message."""
    arguments = parse_arguments(None)
    status = _COMMAND.supervise(partial(_run, arguments), source_name(arguments.file), arguments.output)
    if status:
        # The child's progress bar may have had no chance to do this.
        Console(stderr=True).show_cursor()
    return status


def _run(arguments: Namespace, output: IO[bytes]) -> int:
    run = {"bin-dir": commands.bin_dir, "explain": commands.explain, "verify": commands.verify}
    try:
        # PyTorch's warnings about its own internals are nothing that a user can act on.
        with warnings.catch_warnings(action="ignore"):
            text = run[arguments.command](arguments)
    except VerificationError as error:
        print(f"torch-layout: mismatch: {plain(str(error))}", file=sys.stderr)
        return 1
    output.write(f"{text}\n".encode(errors="surrogateescape"))
    return 0
