"""Rewrites what the stock lowering leaves in linalg that IREE cannot compile, would copy or would get wrong.

All stays upstream MLIR.
"""

import math
import re

from torch_mlir import ir

from ..mlir.builder import Builder
from ..mlir.constants import read_resource
from ..mlir.modules import find_ops
from .divisions import DIVISIONS, guard_divisor
from .iree_fusion import (
    add_barrier_before_gather,
    add_barrier_before_reduction,
    add_barrier_before_slices,
    round_in_one_kernel,
    split_wide_kernels,
)
from .iree_state import donate_old_state
from .iree_tiling import choose_tiled_matmuls
from .iree_writes import leading_slice, separate_reads_from_writes

# IREE moves a constant of up to so many bytes into the kernel that reads it.
_INLINED_BYTES = 256
_ONE_ENTRY = re.compile(r"tensor<(1x)*[fi](8|16|32|64)>")
_WINDOWED = re.compile(r"linalg\.(?:pooling_(n[a-z]+)|\w*conv_\dd_(n[a-z]+)_([a-z]+))")
_BELOW_ANY_INDEX = f"{-(2**62)} : index"
_KERNELS = ("linalg.", "tm_tensor.", "tensor.")


def tidy_linalg(module: ir.Operation) -> None:
    make_safe(module)
    operations = find_ops(module)
    with module.context:
        _keep_sizes_on_the_host(operations)
        split_wide_kernels(operations)
        for op in operations:
            if rewrite := _REWRITES.get(op.name):
                rewrite(op)
            elif layouts := _WINDOWED.match(op.name):
                _crop_to_a_lone_window(op, layouts[1] or layouts[2], layouts[3])
        for function in find_ops(module, "func.func"):
            choose_tiled_matmuls(function)


def make_safe(module: ir.Operation) -> None:
    """The rewrites that linalg needs whoever lowered to it. The module may be of any host."""
    operations = find_ops(module)
    separate_reads_from_writes(operations)
    for op in operations:
        if op.name in DIVISIONS and not op.parent.name.startswith(_KERNELS):
            guard_divisor(op)


def _keep_sizes_on_the_host(operations: list[ir.Operation]) -> None:
    """IREE repeats arithmetic on integers within each kernel that needs it, and none on indices.

    If that gives a size which the model computes, as a speech synthesiser does its length, IREE cannot tell
    how often to start the kernel. If it gives the offset of a slice, IREE takes its rows to be adjacent.
    """
    computed: set[ir.Value] = set()
    for op in operations:
        if op.name in ("tensor.extract", "arith.fptosi") and not op.parent.name.startswith(_KERNELS):
            computed.add(op.result)
        elif op.name.startswith(("arith.", "math.")):
            is_computed = not computed.isdisjoint(op.operands)
            if op.name == "arith.index_cast" and isinstance(op.result.type, ir.IndexType):
                if is_computed or any(use.owner.name == "tensor.extract_slice" for use in op.result.uses):
                    build = Builder.after(op)
                    build.interpose(
                        "arith.maxsi", op.result, build("arith.constant", "index", value=_BELOW_ANY_INDEX)
                    )
            elif is_computed:
                computed.update(op.results)


def _inline_if_small(constant: ir.Operation) -> None:
    """Within a kernel, IREE makes integers of bfloat16, and forgets to do so for a resource.

    Under O3 it also fails on a resource of one entry.
    """
    kind, value = constant.result.type, constant.attributes["value"]
    is_small = str(kind).endswith("xbf16>") and 2 * math.prod(kind.shape) <= _INLINED_BYTES
    is_small |= bool(_ONE_ENTRY.fullmatch(str(kind)))
    is_resource = not isinstance(value, ir.DenseElementsAttr)
    if is_small and is_resource and (data := read_resource(value)) is not None:
        constant.attributes["value"] = ir.DenseElementsAttr.get(data, type=kind)


def _convert_through_int32(cast: ir.Operation) -> None:
    """A cast to uint8 is lowered as one to int8, which is undefined from 128 on. With AVX2 it gives 127."""
    if str(cast.result.type) == "i8":
        Builder.after(cast).interpose("arith.trunci", cast.result)
        cast.result.set_type(ir.IntegerType.get_signless(32))


def _add_booleans_by_or(add: ir.Operation) -> None:
    """In PyTorch two trues add up to true. A scatter that accumulates would wrap around."""
    if str(add.result.type) == "i1":
        add.result.replace_all_uses_with(Builder.before(add)("arith.ori", "i1", *add.operands))


def _crop_to_a_lone_window(layer: ir.Operation, image_dims: str, window_dims: str | None) -> None:
    """Along a dim with one window, IREE fails on entries that lie beyond that."""
    image, window = list(layer.operands)[:2]
    shape, spatial = list(image.type.shape), re.sub("[^dhw]", "", image_dims)
    for letter, step in zip(spatial, layer.attributes.get("dilations", [1] * len(spatial)), strict=True):
        dim, size = image_dims.index(letter), window.type.shape[(window_dims or spatial).index(letter)]
        if layer.result.type.shape[dim] == 1 and size > 0:
            shape[dim] = min(shape[dim], (size - 1) * step + 1)
    if shape != image.type.shape:
        build = Builder.before(layer)
        free = [build("arith.constant", "index", value=f"{d} : index") for d, n in enumerate(shape) if n < 0]
        sizes = [build("tensor.dim", "index", image, dim) for dim in free]
        layer.operands[0] = leading_slice(build, shape, sizes, image)


_REWRITES = {
    "arith.addi": _add_booleans_by_or,
    "arith.constant": _inline_if_small,
    "arith.extf": round_in_one_kernel,
    "arith.fptosi": _convert_through_int32,
    "func.func": donate_old_state,
    "linalg.generic": add_barrier_before_reduction,
    "tensor.extract": add_barrier_before_gather,
    "tensor.extract_slice": add_barrier_before_slices,
}
