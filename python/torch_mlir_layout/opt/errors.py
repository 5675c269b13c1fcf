"""How the driver reports a failure that has no place in the IR."""

import sys


class DriverError(ValueError):
    """The run cannot go on. The message names the cause."""


def print_error(message: object) -> None:
    print(f"torch-layout-opt: error: {message}", file=sys.stderr)
