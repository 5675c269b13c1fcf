"""Takes needless data movement out of PyTorch models compiled with torch-mlir."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import build, compile, export, install
    from .failures import CompileError, VerificationError
    from .passes import add_passes, optimize
    from .quantized.facts import Quantization
    from .report import Report
    from .targets import Target

__all__ = [
    "CompileError",
    "Quantization",
    "Report",
    "Target",
    "VerificationError",
    "add_passes",
    "build",
    "compile",
    "export",
    "install",
    "optimize",
]

_HOMES = {
    **dict.fromkeys(("build", "compile", "export", "install"), "api"),
    **dict.fromkeys(("CompileError", "VerificationError"), "failures"),
    **dict.fromkeys(("add_passes", "optimize"), "passes"),
    "Quantization": "quantized.facts",
    "Report": "report",
    "Target": "targets",
}


def __getattr__(name: str) -> Any:
    """Import on first use, since torch-layout-opt needs none of these and would start twice as slowly."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
