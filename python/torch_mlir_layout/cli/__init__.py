"""The `torch-layout` command."""

import sys
import warnings
from collections.abc import Sequence

from ..failures import CompileError, Crash, ExecutionError, VerificationError
from ..report.wording import plain
from ..system.supervisor import supervise
from . import commands
from .arguments import parse_arguments

_MISMATCH = 1
_FAILURE = 2
_INTERRUPTED = 130
_CLOSED_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(argv)
    run = {"bin-dir": commands.bin_dir, "explain": commands.explain, "verify": commands.verify}
    try:
        with warnings.catch_warnings():
            # PyTorch's warnings about its own internals are nothing that a user can act on.
            warnings.simplefilter("ignore")
            run[arguments.command](arguments)
    except VerificationError as error:
        return _fail(f"mismatch: {error}", _MISMATCH)
    except BrokenPipeError:
        return _CLOSED_PIPE
    except (CompileError, ExecutionError, ImportError, OSError, ValueError) as error:
        return _fail(f"error: {error}", _FAILURE)
    except MemoryError:
        return _fail("error: out of memory", _FAILURE)
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


def supervised_main() -> int:
    """`main` on the process's own command line, with a crash of native code turned into a message."""
    try:
        return supervise(main)
    except Crash as crash:
        return _fail(
            f"error: MLIR crashed ({crash}); the file may be damaged, hold an "
            "op that torch-mlir mishandles, or need more memory than there is",
            _FAILURE,
        )


def _fail(message: str, status: int) -> int:
    print(f"torch-layout: {plain(message)}", file=sys.stderr)
    return status
