"""Rewrites single ops that IREE cannot compile, or would get wrong."""

import math
import re

from iree.compiler import ir

from ...lowering.linalg import KERNELS
from ...mlir.builder import Builder, replace_op
from ...mlir.constants import read_resource
from ...mlir.modules import defining_op, terminator
from .control_flow import hidden_from_iree

# IREE moves a constant of up to so many bytes into the kernel that reads it.
_INLINED_BYTES = 256
_ONE_ENTRY = re.compile(r"tensor<(1x)*[fi](8|16|32|64)>")
_WINDOWED = re.compile(r"linalg\.(?:pooling_(n[a-z]+)|\w*conv_\dd_(n[a-z]+)_([a-z]+))")
_BELOW_ANY_INDEX = f"{-(2**62)} : index"


def keep_sizes_on_the_host(operations: list[ir.Operation]) -> None:
    """IREE repeats arithmetic on integers within each kernel that needs it, and none on indices.

    If that gives a size which the model computes, as a speech synthesiser does its length, IREE cannot tell
    how often to start the kernel. If it gives the offset of a slice, IREE takes its rows to be adjacent.
    """
    computed: set[ir.Value] = set()
    for op in operations:
        if op.name in ("tensor.extract", "arith.fptosi") and not op.parent.name.startswith(KERNELS):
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


def convert_float64_on_the_host(op: ir.Operation) -> None:
    """Outside its kernels, IREE takes a float64 neither to float32 nor to an integer."""
    is_cast = op.name in ("arith.truncf", "arith.fptosi") and str(op.operands[0].type) == "f64"
    if not is_cast or op.parent.name.startswith(KERNELS):
        return
    build, (x,), kind = Builder.before(op), op.operands, op.result.type
    if op.name == "arith.truncf" and (constant := defining_op(x, "arith.constant")):
        value = ir.FloatAttr.get(kind, constant.attributes["value"].value)
        replace_op(op, build("arith.constant", kind, value=value))
    elif str(kind) == "i64":
        # After this addition, a whole number of up to 51 bits lies in the last bits of the float.
        shift = build("arith.constant", "f64", value=f"{1.5 * 2**52:.17e} : f64")
        whole = build("math.floor", "f64", build("math.absf", "f64", x))
        bits = (
            build("arith.bitcast", kind, one) for one in (build("arith.addf", "f64", whole, shift), shift)
        )
        size, zero = build("arith.subi", kind, *bits), build("arith.constant", kind, value="0 : i64")
        is_negative = build("arith.cmpi", "i1", build("arith.bitcast", kind, x), zero, predicate="2 : i64")
        replace_op(op, build("arith.select", kind, is_negative, build("arith.subi", kind, zero, size), size))


def inline_if_small(constant: ir.Operation) -> None:
    """Within a kernel, IREE makes integers of bfloat16, and forgets to do so for a resource.

    Under O3 it also fails on a resource of one entry.
    """
    kind, value = constant.result.type, constant.attributes["value"]
    is_small = str(kind).endswith("xbf16>") and 2 * math.prod(kind.shape) <= _INLINED_BYTES
    is_small |= bool(_ONE_ENTRY.fullmatch(str(kind)))
    is_resource = not isinstance(value, ir.DenseElementsAttr)
    if is_small and is_resource and (data := read_resource(value)) is not None:
        constant.attributes["value"] = ir.DenseElementsAttr.get(data, type=kind)


def crop_to_a_lone_window(layer: ir.Operation) -> None:
    """Along a dim with one window, IREE fails on entries that lie beyond that."""
    if not (layouts := _WINDOWED.match(layer.name)):
        return
    image_dims, window_dims = layouts[1] or layouts[2], layouts[3]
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
        layer.operands[0] = build.slice(image, shape, sizes)


def keep_all_sorted(sort: ir.Operation) -> None:
    """IREE would put a result that nothing reads on the stack, whatever its size."""
    for result in sort.results:
        if all(use.owner.name == "tensor.dim" for use in result.uses):
            Builder.after(sort)("util.optimization_barrier", result.type, result)


def compute_indices_apart(scatter: ir.Operation) -> None:
    """One op gives both the values and their indices. IREE mixes the two up if they are constant."""
    both = defining_op(scatter.operands[0], "linalg.generic")
    if both and len(both.results) == 2 and both == defining_op(scatter.operands[1]):
        other = both.clone(ir.InsertionPoint(both)).operation
        both.results[0].replace_all_uses_with(other.results[0])  # Other scatters may share them.
        for op, unused in ((both, 0), (other, 1)):
            body = op.regions[0].blocks[0]
            terminator(body).operands[unused] = body.arguments[unused - 2]


def fill_apart(scatter: ir.Operation) -> None:
    """IREE would fill the values within the scatter's kernel, on the stack, whatever their number."""
    if defining_op(scatter.operands[0], "linalg.fill"):
        scatter.operands[0] = hidden_from_iree(Builder.before(scatter), scatter.operands[0])
