"""Bounds on input, far above real use, so that an absurd file is refused before it does harm."""

import os
import re
import resource
import signal
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, compress, count
from mmap import mmap

# MLIR's parser, verifier and printer recurse once per level, and overflow the stack in the thousands.
MAX_NESTING = 500
MAX_FILE_BYTES = 256 << 30
# Lower, because the only way to learn that a stream is too long is to store that much of it.
MAX_STREAM_BYTES = 4 << 30
# Seconds of processor time to read bytecode: this many, and one more for each MiB.
READING_SECONDS = 10

# Strings, comments, arrows and comparisons hold bracket characters that open and close nothing.
_NOT_BRACKETS = re.compile(rb'"(?:[^"\\\n]++|\\.)*+"?|//.*+|->|<=|>=')
_DEPTH_CHANGE = bytes.maketrans(b"([{<)]}>\n", b"\x01" * 4 + b"\xff" * 4 + b"\x00")
_OTHER_BYTES = bytes(byte for byte in range(256) if byte not in b"([{<)]}>\n")


class LimitError(ValueError):
    """The input is past one of the limits above."""


@contextmanager
def reading_deadline(size: int) -> Iterator[None]:
    """MLIR's bytecode reader never returns from an entry that refers to itself, so end the process."""
    signal.setitimer(signal.ITIMER_VIRTUAL, READING_SECONDS + (size >> 20))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def limit_memory(share: float) -> None:
    """Hold this process, and each that it starts, to a share of the machine's memory."""
    bound = int(share * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if soft == resource.RLIM_INFINITY or bound < soft:
        resource.setrlimit(resource.RLIMIT_DATA, (bound, hard))


def check_text_nesting(name: str, text: bytes | mmap) -> None:
    """Refuse MLIR text whose brackets nest too deeply, before the parser sees it."""
    # No Python code runs per bracket: a large model has millions of them.
    changes = _NOT_BRACKETS.sub(b"", text).translate(_DEPTH_CHANGE, _OTHER_BYTES)
    too_deep = map(MAX_NESTING.__lt__, accumulate(array("b", changes)))
    position = next(compress(count(), too_deep), None)
    if position is not None:
        line = changes.count(0, 0, position) + 1
        raise LimitError(f"{name}:{line}: brackets nest deeper than the limit of {MAX_NESTING}")
