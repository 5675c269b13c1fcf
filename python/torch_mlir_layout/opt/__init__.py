"""`torch-layout-opt`: `torch-mlir-opt` plus this package's passes.

The stock executable cannot load plugins. So a command line that names none of our passes is handed
to it, and any other runs on torch-mlir's library, which has the same passes.
"""

import sys

from . import arguments, stock
from .errors import print_error
from .launcher import bin_dir

__all__ = ["bin_dir", "main"]


def main() -> int:
    """Run the command line in `sys.argv` and return the exit status."""
    words = arguments.expand_response_files(sys.argv[1:])
    if not arguments.names_our_pass(words):
        files = arguments.named_files(words)
        if not any(files) or arguments.question(words):
            stock.replace_process(sys.argv[1:])
        from . import handover

        return handover.run(words, *files)

    # MLIR's bindings take NumPy as optional. Nothing here needs it, and it is a third of the start-up time.
    sys.modules.setdefault("numpy", None)  # type: ignore[arg-type]
    try:
        from . import driver  # Loads MLIR, which a run of the stock tool should not wait for.
    except ImportError as error:
        print_error(error)
        return 1
    return driver.run(words)
