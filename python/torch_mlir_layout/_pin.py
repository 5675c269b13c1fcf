"""Refuses to load beside a torch-mlir that the extension was not built for."""

from importlib import metadata

# The extension is linked against this wheel's C API, which promises no stability.
_BUILT_FOR = "20261001"

if (_installed := metadata.version("torch-mlir")) != _BUILT_FOR:
    raise ImportError(
        f"torch-mlir-layout was built for torch-mlir {_BUILT_FOR}, but {_installed} is installed; "
        f"run: pip install torch-mlir=={_BUILT_FOR}"
    )
