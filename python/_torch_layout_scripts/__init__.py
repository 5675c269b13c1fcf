"""Where the commands start: outside the package, so that its refusal to load is a message too."""

import sys
from functools import partial
from importlib import import_module


def _start(command: str, package: str, function: str, failure: int) -> int:
    try:
        main = getattr(import_module(f"torch_mlir_layout.{package}"), function)
    except ImportError as error:
        print(f"{command}: error: {error}", file=sys.stderr)
        return failure
    return main()


layout = partial(_start, "torch-layout", "cli", "supervised_main", 2)
opt = partial(_start, "torch-layout-opt", "opt", "main", 1)
