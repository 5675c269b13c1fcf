"""The errors that compiling, running and verifying raise, and the wording of messages."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

BROKEN_CONDITION = "the model was exported only for"
"""How the message of each check of the arguments starts. Those come before any other op."""


class CompileError(RuntimeError):
    """A stage of import or lowering failed. The message names the stage and, where known, the op."""

    def __init__(self, stage: str, cause: str) -> None:
        super().__init__(stage, cause)
        self.stage = stage
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.stage} failed: {self.cause}"


class ExecutionError(RuntimeError):
    """Compiled code cannot be loaded, or failed one of its own run-time checks."""


class VerificationError(RuntimeError):
    """The compiled module's results differ from the reference's."""

    result: int | None = None
    """The index of the first result that does."""
    arguments: Sequence[Any] = ()
    """Those of the call."""


def plain(text: str) -> str:
    """Escape control characters, so that a name from a model cannot steer a terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def first_line(error: BaseException) -> str:
    """The gist of a library's error, whose full text may run to pages."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def numbered(what: str, index: int, names: Sequence[str]) -> str:
    """How a message names an argument or a result: "argument 1 (mask)"."""
    return f"{what} {index}" + (f" ({names[index]})" if any(names[index : index + 1]) else "")


@contextmanager
def logged_errors(name: str) -> Iterator[list[BaseException]]:
    """Collect what a logger would print. PyTorch logs a failed load or trace, with a traceback."""
    errors = []

    def collect(record: logging.LogRecord) -> bool:
        if record.exc_info and record.exc_info[1]:
            errors.append(record.exc_info[1])
        return False

    logger = logging.getLogger(name)
    logger.addFilter(collect)
    try:
        yield errors
    finally:
        logger.removeFilter(collect)
