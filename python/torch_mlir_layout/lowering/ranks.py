"""Holds lowered IR to a target's highest rank.

The passes know what rank the lowering of most ops has. This catches the others.
"""

from torch_mlir import ir

from ..mlir.locations import place_of
from ..mlir.modules import find_ops


def check_rank(module: ir.Operation, max_rank: int) -> None:
    """Raise `ValueError` if a tensor that depends on an argument has a higher rank."""
    constants: set[ir.Value] = set()
    for op in find_ops(module):
        # What an op computes in a region may come from anywhere.
        if not len(op.regions) and all(operand in constants for operand in op.operands):
            constants.update(op.results)
            continue
        for result in op.results:
            if isinstance(result.type, ir.RankedTensorType) and result.type.rank > max_rank:
                made = f"a {op.name} of rank {result.type.rank}{place_of(str(op.location)).clause}"
                raise ValueError(f"max_rank is {max_rank}, but the lowering makes {made}")
