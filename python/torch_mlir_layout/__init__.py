"""Takes needless data movement out of PyTorch models compiled with torch-mlir."""

from .passes import add_passes, optimize
from .report import Report

__all__ = ["Report", "add_passes", "optimize"]
