"""`torch-layout-opt`: `torch-mlir-opt` plus this package's passes.

The stock executable cannot load plugins. So a command line that names none of our passes is handed
to it, and any other runs on torch-mlir's library, which has the same passes.
"""

import sys

from ..system.supervisor import Command
from . import arguments, stock
from .launcher import bin_dir

__all__ = ["bin_dir", "main"]

_COMMAND = Command("torch-layout-opt", failure=1, closed_pipe=1)


def main() -> int:
    """Run the command line in `sys.argv` and return the exit status."""
    return _COMMAND.guard(lambda: _run(arguments.expand_response_files(sys.argv[1:])))


def _run(words: list[str]) -> int:
    if not arguments.names_our_pass(words):
        return stock.hand_over(_COMMAND, words)
    # MLIR's bindings take NumPy as optional. It is a third of the start-up time, and only stock steps
    # that come with repairs need it.
    if not any("-backend-pipeline" in word or "onnx-to-torch" in word for word in words):
        sys.modules.setdefault("numpy", None)  # type: ignore[arg-type]
    from . import driver  # Loads MLIR, which a run of the stock tool should not wait for.

    return driver.run(_COMMAND, words)
