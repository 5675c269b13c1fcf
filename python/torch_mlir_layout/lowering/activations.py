"""Checks the ops of a lowered module that run on every call."""

from collections.abc import Collection, Iterator

from torch_mlir import ir

from ..mlir.locations import place_of
from ..mlir.modules import find_ops, name_of

_ROUND_NOTHING = {
    *("cast", "select", "identity"),
    *("reshape", "transpose", "slice", "concat", "pad", "reverse", "tile", "gather"),
}


def ops_on_activations(module: ir.Operation) -> Iterator[ir.Operation]:
    constants: set[ir.Value] = set()
    for op in find_ops(module):
        # What an op computes in a region may come from anywhere.
        if not len(op.regions) and all(operand in constants for operand in op.operands):
            constants.update(op.results)
        else:
            yield op


def check_rank(module: ir.Operation, max_rank: int) -> None:
    """Raise `ValueError` for a higher rank. This catches the lowerings whose rank the passes do not know."""
    for op in ops_on_activations(module):
        for result in op.results:
            if isinstance(result.type, ir.RankedTensorType) and result.type.rank > max_rank:
                made = f"a {op.name} of rank {result.type.rank}{place_of(str(op.location)).clause}"
                raise ValueError(f"max_rank is {max_rank}, but the lowering makes {made}")


def float64_in_tosa(module: ir.Operation) -> str | None:
    """Names the first op that computes in float64, if there is one."""
    for op in ops_on_activations(module):
        name = op.name.removeprefix("tosa.")
        if name != op.name and name not in _ROUND_NOTHING and str(op.results[0].type).endswith("f64>"):
            return f"a {op.name}{place_of(str(op.location)).clause} computes in float64, which TOSA lacks"
    return None


def check_supported(module: ir.Operation, unsupported: Collection[str]) -> None:
    """Raise `ValueError` for the first op that has one of these names, with any overload."""
    prefixes = tuple(f"{name.removeprefix('torch.')}." for name in unsupported)
    for op in ops_on_activations(module):
        if f"{name_of(op)}.".startswith(prefixes):
            raise ValueError(
                f"the chip lacks {name_of(op)}, which is needed{place_of(str(op.location)).clause}"
            )
