"""The errors that compiling, running and verifying raise."""

import signal


class CompileError(RuntimeError):
    """A stage of import or lowering failed. The message names the stage and, where known, the op."""

    def __init__(self, stage: str, cause: str) -> None:
        super().__init__(stage, cause)
        self.stage = stage
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.stage} failed: {self.cause}"


class ExecutionError(RuntimeError):
    """Compiled code failed one of its own run-time checks."""


class VerificationError(RuntimeError):
    """The compiled module's results differ from the reference's."""


class Crash(Exception):
    """A signal ended the child process that ran MLIR. SIGVTALRM is that of `limits.reading_deadline`."""

    def __init__(self, number: int) -> None:
        super().__init__(
            "its reader ran out of time" if number == signal.SIGVTALRM else signal.strsignal(number)
        )


def first_line(error: BaseException) -> str:
    """The gist of a library's error, whose full text may run to pages."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
