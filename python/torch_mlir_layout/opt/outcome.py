"""Runs a job that writes the output, and turns each way in which it can fail into one message."""

import signal
import sys
from collections.abc import Callable

from ..failures import Crash
from ..system.files import FileError, atomic_output
from ..system.limits import MAX_NESTING, LimitError
from .errors import DriverError, print_error
from .worker import Job, run_in_child

EXPLAINED = (DriverError, FileError, LimitError)


class _AlreadyReported(Exception):
    """Unwinds past the output file, so that it is discarded."""


def exit_status_of(action: Callable[[], None]) -> int:
    # Unwind on termination too, so that neither the child nor a draft of the output is left behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        action()
    except EXPLAINED as error:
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


def write_output(job: Job, input_name: str, output_path: str) -> None:
    """Run `job` in a child process. What it writes replaces the output file only if it succeeds."""
    with atomic_output(output_path) as output:
        try:
            succeeded = run_in_child(job, output)
        except Crash as crash:
            raise DriverError(
                f"MLIR crashed on {input_name} ({crash}); the file may be damaged, nest deeper than "
                f"the limit of {MAX_NESTING}, or need more memory than there is"
            ) from crash
        if not succeeded:
            raise _AlreadyReported
