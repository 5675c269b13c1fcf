"""A lock that a forked process does not wait for in vain."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ..failures import ExecutionError


class CallLock:
    """Lets one thread in at a time. A thread that was inside at a fork never leaves in the child."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers: list[int] = []
        """The process of each thread that is inside or waits."""

    def __enter__(self) -> None:
        self._arrive()
        try:
            self._lock.acquire()
        except BaseException:
            self._callers.pop()
            raise

    def __exit__(self, *_: object) -> None:
        self._lock.release()
        self._callers.pop()

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Lets any number of threads in, but none after a fork that found one inside."""
        self._arrive()
        try:
            yield
        finally:
            self._callers.pop()

    def _arrive(self) -> None:
        process = os.getpid()
        if any(caller != process for caller in tuple(self._callers)):
            raise ExecutionError("this process was forked during a call of the function; load it again")
        self._callers.append(process)
