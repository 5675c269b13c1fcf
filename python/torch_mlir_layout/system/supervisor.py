"""Runs the command in a child process, since MLIR crashes on some damaged bytecode and some odd IR."""

import os
import signal
from collections.abc import Callable
from contextlib import suppress

from rich.console import Console

from ..failures import Crash

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def supervise(command: Callable[[], int]) -> int:
    """Return the command's exit status, in both processes. The caller must do nothing but exit with it."""
    # Until each process has its handlers, a signal would stop the parent alone.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    child = os.fork()
    if child == 0:
        signal.signal(signal.SIGINT, _interrupt_once)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return command()

    def forward(number: int, _: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(child, number)

    for number in _STOP_SIGNALS:
        signal.signal(number, forward)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status >= 0:
        return status
    # The child's progress bar had no chance to do this.
    Console(stderr=True).show_cursor()
    if -status in _STOP_SIGNALS:
        return 128 - status
    raise Crash(-status)


def _interrupt_once(number: int, _: object) -> None:
    """Ctrl-C arrives twice: from the terminal, and from the parent."""
    signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
