"""Runs a command's job, and turns each way in which it can fail into one message and an exit status.

MLIR aborts on a write error, and crashes on some damaged bytecode and some odd IR. With only a child
process exposed to that, the parent can always say what happened and leave the output file whole.
"""

import os
import shutil
import signal
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, NoReturn

from ..failures import CompileError, ExecutionError, plain
from .files import atomic_output
from .limits import MAX_NESTING

Job = Callable[[IO[bytes]], int]
"""Writes the command's output to the file that it is given, and returns the exit status."""

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Command:
    name: str
    failure: int
    """The exit status of a failure. The output of a job that ends with this or more is discarded."""
    closed_pipe: int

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
                if (status := job(output)) >= self.failure:
                    sys.exit(status)
            return status

        return self.guard(write)

    def supervise(self, job: Job, input_name: str, output_path: str) -> int:
        """Run `job` in a child process, which a signal to stop ends at once, even in the midst of a pass."""
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
        return self.run(lambda output: self._relay(job, input_name, output), output_path)

    def _relay(self, job: Job, input_name: str, output: IO[bytes]) -> int:
        read_end, write_end = os.pipe()
        # Until each process is ready for it, a signal would stop the parent alone.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        if (child := os.fork()) == 0:
            os.close(read_end)
            self._work(job, write_end)
        os.close(write_end)
        try:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            with open(read_end, "rb", buffering=0) as pipe:
                shutil.copyfileobj(pipe, output)
        except BaseException:
            os.kill(child, signal.SIGKILL)
            raise
        finally:
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status >= 0 or -status in _STOP_SIGNALS:
            return status if status >= 0 else 128 - status
        # That signal is the one of `limits.reading_deadline`.
        cause = "its reader ran out of time" if -status == signal.SIGVTALRM else signal.strsignal(-status)
        return self.fail(
            f"MLIR crashed on {input_name} ({cause}); the file may be damaged, hold an op that torch-mlir "
            f"mishandles, nest deeper than the limit of {MAX_NESTING}, or need more memory than there is"
        )

    def _work(self, job: Job, write_end: int) -> NoReturn:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        status = self.failure
        try:
            with open(write_end, "wb", closefd=False) as pipe:
                status = self.guard(lambda: job(pipe))
        except Exception:
            traceback.print_exc()
        finally:
            sys.stderr.flush()
            # Unwinding any further would run the parent's clean-up a second time.
            os._exit(status)
