"""Holds lowered IR to a target's highest rank.

The passes know what rank the lowering of most ops has. This catches the others.
"""

from torch_mlir import ir

from ..mlir.locations import place_of
from ..mlir.modules import find_ops


def check_rank(module: ir.Module, max_rank: int) -> None:
    """Raise `ValueError` if a tensor that depends on an argument has a higher rank."""
    constants: set[ir.Value] = set()
    for op in find_ops(module.operation):
        # What an op computes in a region may come from anywhere.
        if not len(op.regions) and all(operand in constants for operand in op.operands):
            constants.update(op.results)
            continue
        for result in op.results:
            if isinstance(result.type, ir.RankedTensorType) and result.type.rank > max_rank:
                place = place_of(str(op.location))
                where = f" in layer {place.layer}" if place.layer else f" at {place}" if place.source else ""
                made = f"a {op.name} of rank {result.type.rank}"
                raise ValueError(f"max_rank is {max_rank}, but the lowering makes {made}{where}")
