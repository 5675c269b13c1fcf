"""Loads the C++ extension, after the torch-mlir library that it links against."""

from importlib import metadata

# The extension is linked against this wheel's C API, which promises no stability.
_BUILT_FOR = "20261001"

if (_installed := metadata.version("torch-mlir")) != _BUILT_FOR:
    raise ImportError(
        f"torch-mlir-layout was built for torch-mlir {_BUILT_FOR}, but {_installed} is installed; "
        f"run: pip install torch-mlir=={_BUILT_FOR}"
    )

import torch_mlir.ir  # noqa: E402, F401

from . import _native as native  # noqa: E402

__all__ = ["native"]
