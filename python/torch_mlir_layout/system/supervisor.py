"""Runs a command's job, and turns each way in which it can fail into one message and an exit status.

MLIR aborts on a write error, and crashes on some damaged bytecode and some odd IR. With only a child
process exposed to that, the parent can always say what happened and leave the output file whole.
"""

import io
import os
import pickle
import shutil
import signal
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, NoReturn, TypeVar

from ..failures import CompileError, ExecutionError, plain
from .files import atomic_output
from .limits import MAX_NESTING
from .processes import end_with_parent

Job = Callable[[IO[bytes]], int]
"""Writes the command's output to the file that it is given, and returns the exit status."""

T = TypeVar("T")

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Crash(Exception):
    """A child process came to no orderly end. The message says how."""


class OutOfTime(Crash):
    pass


@dataclass(frozen=True)
class Command:
    name: str
    failure: int
    closed_pipe: int
    keeps_output_on: tuple[int, ...] = ()
    """With any other exit status but 0, the output file stays as it was."""

    def fail(self, message: object) -> int:
        print(f"{self.name}: error: {plain(str(message))}", file=sys.stderr)
        return self.failure

    def guard(self, action: Callable[[], int]) -> int:
        try:
            return action()
        except BrokenPipeError:
            return self.closed_pipe
        except (CompileError, ExecutionError, ImportError, OSError, ValueError) as error:
            return self.fail(error)
        except MemoryError:
            return self.fail("out of memory")
        except SystemExit as stop:
            return int(stop.code or 0)

    def run(self, job: Job, output_path: str) -> int:
        """Run `job` in this process."""

        def write() -> int:
            with atomic_output(output_path) as output:
                status = job(output)
                if status not in (0, *self.keeps_output_on):
                    sys.exit(status)
            return status

        return self.guard(write)

    def supervise(self, job: Job, input_name: str, output_path: str) -> int:
        """Run `job` in a child process, which a signal to stop ends at once, even in the midst of a pass."""

        def relay(output: IO[bytes]) -> int:
            try:
                return _run_in_child(lambda pipe: self.guard(lambda: job(pipe)), output)
            except Crash as crash:
                return self.fail(
                    f"MLIR crashed on {input_name} ({crash}); the file may be damaged, hold an op that "
                    f"torch-mlir mishandles, nest deeper than the limit of {MAX_NESTING}, or need more "
                    "memory than there is"
                )

        return self.run(relay, output_path)


def call_in_child(function: Callable[[], T], seconds: float = 0) -> T:
    """Return what `function` returns in a child process, or raise `Crash`. With 0 it may take any time."""

    def job(pipe: IO[bytes]) -> int:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        pickle.dump(function(), pipe)
        return 0

    _run_in_child(job, result := io.BytesIO())
    return pickle.loads(result.getvalue())


def _run_in_child(job: Job, output: IO[bytes]) -> int:
    read_end, write_end = os.pipe()
    # Until each process is ready for it, a signal would stop the parent alone.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    parent = os.getpid()
    if (child := os.fork()) == 0:
        end_with_parent(parent)
        os.close(read_end)
        _work(job, write_end)
    os.close(write_end)
    # Unwind on each of them, so that neither the child nor a draft of the output is left behind.
    handlers = {
        number: signal.signal(number, lambda number, _: sys.exit(128 + number)) for number in _STOP_SIGNALS
    }
    try:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        with open(read_end, "rb", buffering=0) as pipe:
            shutil.copyfileobj(pipe, output)
    except BaseException:
        os.kill(child, signal.SIGKILL)
        raise
    finally:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if -status in _STOP_SIGNALS:
        sys.exit(128 - status)
    if status == -signal.SIGVTALRM:  # That of `limits.reading_deadline`.
        raise Crash("its reader ran out of time")
    if status == -signal.SIGALRM:
        raise OutOfTime("it ran out of time")
    if status < 0 or status == os.EX_SOFTWARE:
        raise Crash(signal.strsignal(-status) if status < 0 else "an internal error")
    return status


def _work(job: Job, write_end: int) -> NoReturn:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
    status = os.EX_SOFTWARE
    try:
        with open(write_end, "wb", closefd=False) as pipe:
            status = job(pipe)
    except Exception:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        # Unwinding any further would run the parent's clean-up a second time.
        os._exit(status)
