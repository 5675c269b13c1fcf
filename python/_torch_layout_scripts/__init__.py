"""Where the commands start: outside the package, so that its refusal to load is a message too."""

import sys


def layout() -> int:
    try:
        from torch_mlir_layout.cli import supervised_main
    except ImportError as error:
        print(f"torch-layout: error: {error}", file=sys.stderr)
        return 2
    return supervised_main()


def opt() -> int:
    try:
        from torch_mlir_layout.opt import main
    except ImportError as error:
        print(f"torch-layout-opt: error: {error}", file=sys.stderr)
        return 1
    return main()
