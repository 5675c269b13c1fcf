"""Mends what the lowerings leave in linalg that any compiler may get wrong. All stays upstream MLIR."""

from torch_mlir import ir

from ..mlir.builder import Builder
from ..mlir.modules import find_ops
from .divisions import DIVISIONS, guard_divisor, spare_unused_lanes

FAST_MATH = "torch_layout.fast_math"
"""A module has this attribute if its user allows rewrites that round more."""
KERNELS = ("linalg.", "tm_tensor.", "tensor.")
"""The ops whose regions compute single entries."""


def tidy_linalg(module: ir.Operation) -> None:
    guard_divisions(module)
    with module.context:
        for op in find_ops(module, "arith.fptosi"):
            _convert_through_int32(op)


def allow_fast_math(module: ir.Operation) -> None:
    module.attributes[FAST_MATH] = ir.UnitAttr.get(module.context)


def guard_divisions(module: ir.Operation) -> None:
    """Linalg needs this whoever lowered to it. The module may be of any host."""
    for op in find_ops(module, "arith."):
        if op.name in DIVISIONS:
            (spare_unused_lanes if op.parent.name.startswith(KERNELS) else guard_divisor)(op)


def _convert_through_int32(cast: ir.Operation) -> None:
    """A cast to uint8 is lowered as one to int8, which is undefined from 128 on. With AVX2 it gives 127."""
    if str(cast.result.type) == "i8":
        Builder.after(cast).interpose("arith.trunci", cast.result)
        cast.result.set_type(ir.IntegerType.get_signless(32))
