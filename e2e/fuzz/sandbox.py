"""Runs functions in a child process, because MLIR passes and compiled code can crash or hang."""

import faulthandler
import multiprocessing
import os
import resource
import signal
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")

DEADLINE = 10
"""Seconds of processor time for each call, so that a busy machine is not taken for a hang."""


class Crash(Exception):
    """The child died, or ran out of time, during the call."""


class Sandbox:
    """One child at a time, forked so that replacing it does not mean importing PyTorch again."""

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self._pool: ProcessPoolExecutor | None = None

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _prepare_child)
        try:
            return self._pool.submit(_call_with_deadline, self._deadline, function, *arguments).result()
        except BrokenProcessPool:
            self.close()
            raise Crash("the process crashed or hung") from None

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
        self._pool = None


def _prepare_child() -> None:
    # The parent's OpenMP threads do not survive a fork.
    torch.set_num_threads(1)
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    # Stock passes print pages on the programs that they refuse; a saved reproducer shows it all again.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def _call_with_deadline(seconds: float, function: Callable[..., Result], *arguments: Any) -> Result:
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        return function(*arguments)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
