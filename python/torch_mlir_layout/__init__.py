"""Takes needless data movement out of PyTorch models compiled with torch-mlir."""

from .compiler import compile, install
from .failures import CompileError, VerificationError
from .passes import add_passes, optimize
from .report import Report

__all__ = ["CompileError", "Report", "VerificationError", "add_passes", "compile", "install", "optimize"]
