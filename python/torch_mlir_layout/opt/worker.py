"""Runs MLIR in a child process.

MLIR aborts on a write error, and crashes on some damaged bytecode and some odd IR. With only the
child exposed to that, the parent can always say what happened and leave the output file whole.
"""

import os
import shutil
import signal
import sys
import traceback
from collections.abc import Callable
from typing import IO, NoReturn

from ..failures import Crash

Job = Callable[[IO[bytes]], bool]


def run_in_child(job: Job, output: IO[bytes]) -> bool:
    """Copy to `output` what the job writes to the pipe that it is given, and return its result."""
    read_end, write_end = os.pipe()
    child = os.fork()
    if child == 0:
        os.close(read_end)
        _work(job, write_end)
    os.close(write_end)
    with open(read_end, "rb", buffering=0) as pipe:
        try:
            shutil.copyfileobj(pipe, output)
        except BaseException:
            os.kill(child, signal.SIGKILL)
            raise
        finally:
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status < 0:
        raise Crash(-status)
    return status == 0


def _work(job: Job, write_end: int) -> NoReturn:
    # Python's handlers would wait for the running pass to return.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    status = 1
    try:
        with open(write_end, "wb", buffering=0, closefd=False) as pipe:
            status = 0 if job(pipe) else 1
    except Exception:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        # Unwinding any further would run the parent's clean-up a second time.
        os._exit(status)
