"""What a TOSA module asks of a back end, going by MLIR's `tosa-validate`."""

import re

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from torch_mlir_layout.mlir.modules import clone

STATIC_SIZES = "static sizes"
_PROFILES = ("pro_int", "pro_fp")


def demands(module: ir.Module) -> set[str]:
    """The profiles and extensions that it cannot do without, and the rules that it breaks."""
    found = set()
    for profile in _PROFILES:
        passes = (
            f"tosa-attach-target{{profiles={profile} level=8k}},tosa-validate{{strict-op-spec-alignment}}"
        )
        try:
            PassManager.parse(f"builtin.module({passes})", module.context).run(clone(module).operation)
        except ir.MLIRError as error:
            found.update(_demand(diagnostic.message) for diagnostic in error.error_diagnostics)
    return found


def _demand(message: str) -> str:
    """A profile or a type is the same demand whichever op makes it."""
    if match := re.search(r"requires (?:any|all) of \[.*?\]|element type '\w+' is not legal", message):
        return match[0]
    if "cannot be dynamic" in message:
        return STATIC_SIZES
    return re.sub(r"\b\d+", "N", message.partition(", did you mean")[0])
