"""Loads the C++ extension, after the torch-mlir library that it links against."""

import torch_mlir.ir  # noqa: F401

from . import _native as native

__all__ = ["native"]
