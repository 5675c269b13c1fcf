"""Starts processes that end when this one does, even if it is killed."""

import ctypes
import os
import signal
import subprocess
from collections.abc import Sequence
from functools import partial
from typing import Any

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


def end_with_parent(parent: int) -> None:
    """To be called in a child, right after the fork."""
    _prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(os.EX_SOFTWARE)


def run_tool(command: Sequence[str], **options: Any) -> "subprocess.CompletedProcess[Any]":
    """`subprocess.run`, with the output captured."""
    return subprocess.run(
        command, capture_output=True, preexec_fn=partial(end_with_parent, os.getpid()), **options
    )
