"""Hands a module that only IREE reads to torch-mlir, which lowers it to count its copies or to run it."""

import io
import math
import zlib
from typing import Any

import numpy as np
from torch_mlir import ir

from ..hosts import IREE, host_of
from ..mlir.builder import Builder, replace_op
from ..mlir.modules import clone, find_ops, new_context, text_of
from ..mlir.signature import ValueType
from ..mlir.stages import run_pipeline, stage
from ..pass_names import LOWERING


def in_torch_mlir(module: ir.Module, seed: int | None = None) -> ir.Module:
    """Return a module of torch-mlir's as it is. Of one of IREE's, return a copy with constants for globals.

    External parameters are in another file. They get random values, or with no seed one that takes no room.
    """
    if host_of(module) is not IREE:
        return module
    copy = clone(module)
    values = {}
    with copy.context, IREE.ir.Location.unknown():
        for op in [op.operation for op in copy.body.operations if op.operation.name == "util.global"]:
            values[text_of(op.attributes["sym_name"])] = _value_of(op, seed)
            op.erase()
        for load in find_ops(copy.operation, "util.global.load"):
            value = values[load.attributes["global"].value]
            replace_op(load, Builder.before(load)("arith.constant", load.result.type, value=value))
    # IREE's bytecode may be newer than torch-mlir reads.
    text = io.BytesIO()
    copy.operation.print(file=text, binary=True, enable_debug_info=True)
    context = new_context()
    # The torch_c dialect has no binding, but a pass loads the dialects that it may produce.
    run_pipeline(ir.Module.parse("", context), "loading dialects", LOWERING.format("linalg-on-tensors"))
    with stage("handing IREE's module to torch-mlir", context):
        return ir.Module.parse(text.getvalue(), context)


def check_weights_are_inside(module: ir.Module) -> None:
    for op in find_ops(module.operation, "util.global"):
        if op.name == "util.global" and _stored_value(op) is None:
            name = text_of(op.attributes["sym_name"])
            raise ValueError(f"the values of the global {name} are not in the file")


def _stored_value(op: Any) -> Any:
    value = op.attributes["initial_value"] if "initial_value" in op.attributes else None  # noqa: SIM401
    # The bindings give a resource as a plain attribute.
    is_dense = isinstance(value, IREE.ir.DenseElementsAttr) or str(value).startswith("dense_resource<")
    return value if is_dense else None


def _value_of(op: Any, seed: int | None) -> Any:
    elements = IREE.ir.DenseElementsAttr
    if (value := _stored_value(op)) is not None:
        return value
    tensor = op.attributes["type"].value
    kind = ValueType.of(tensor)
    if not kind.is_tensor or None in kind.shape:
        raise ValueError(f"the global {op.attributes['sym_name']} is no tensor of fixed size")
    if kind.dtype.kind in "biu":
        # Zero is valid as any index.
        return elements.get_splat(tensor, IREE.ir.IntegerAttr.get(tensor.element_type, 0))
    if seed is None:
        array = np.full(1, 0.5)
    else:
        random = np.random.default_rng([seed, zlib.crc32(op.attributes["sym_name"].value_bytes)])
        # A vector may be a variance, and products must keep their scale through many layers.
        shape = tensor.shape
        array = (
            random.standard_normal(shape) / math.prod(shape[1:]) ** 0.5
            if len(shape) > 1
            else random.uniform(0.5, 1.5, shape)
        )
    return elements.get(np.ravel(array).astype(kind.dtype).view(np.uint8), type=tensor)
