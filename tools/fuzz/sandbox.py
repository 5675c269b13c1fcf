"""Runs functions in a child process, because MLIR passes and compiled code can crash or hang.

A process pool would do, but for its threads: a lock that one holds during a fork stays locked in the
child. AddressSanitizer's allocator has such locks.
"""

import faulthandler
import multiprocessing
import os
import resource
import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")

DEADLINE = 10
"""Seconds of processor time for each call, so that a busy machine is not taken for a hang."""

_WAIT_PER_DEADLINE = 10
"""A child that is blocked takes no processor time, so the clock on the wall has to end it."""


class Crash(Exception):
    """The child died, or ran out of time, during the call."""


class OutOfTime(Crash):
    """The child used up its processor time."""


class Sandbox:
    """One child at a time, forked so that replacing it does not mean importing PyTorch again."""

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self._child: tuple[BaseProcess, Connection] | None = None

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        process, pipe = self._child = self._child or self._fork()
        with suppress(EOFError, ConnectionError):
            pipe.send((function, arguments))
            if not pipe.poll(self._deadline * _WAIT_PER_DEADLINE):
                self.close()
                raise Crash("the process hung")
            raised, outcome = pipe.recv()
            if raised:
                raise outcome
            return outcome
        process.join()
        hung = process.exitcode == -signal.SIGPROF
        self.close()
        raise OutOfTime("the process hung") if hung else Crash("the process crashed")

    def close(self) -> None:
        if self._child:
            process, pipe = self._child
            process.kill()
            process.join()
            pipe.close()
        self._child = None

    def _fork(self) -> tuple[BaseProcess, Connection]:
        ours, theirs = multiprocessing.Pipe()
        process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(theirs, ours, self._deadline), daemon=True
        )
        process.start()
        theirs.close()
        return process, ours


def _serve(pipe: Connection, parents_end: Connection, deadline: float) -> None:
    parents_end.close()
    # The parent's OpenMP threads do not survive a fork.
    torch.set_num_threads(1)
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    # Stock passes print pages on the programs that they refuse; a saved reproducer shows it all again.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    while True:
        function, arguments = pipe.recv()
        signal.setitimer(signal.ITIMER_PROF, deadline)
        try:
            reply = False, function(*arguments)
        except Exception as error:
            reply = True, error
        signal.setitimer(signal.ITIMER_PROF, 0)
        pipe.send(reply)
