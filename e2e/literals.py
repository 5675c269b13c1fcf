"""Reads the contents of literals. The Python bindings expose neither resource blobs nor bf16 elements."""

import re
from functools import cached_property

import ml_dtypes
import numpy as np
from torch_mlir import ir

from torch_mlir_layout.mlir.modules import find_ops
from torch_mlir_layout.mlir.stages import run_pipeline

_DTYPES = {
    "i1": np.bool_,
    **{f"{sign}i{bits}": f"int{bits}" for sign in ("", "s") for bits in (8, 16, 32, 64)},
    "ui8": np.uint8,
    "bf16": ml_dtypes.bfloat16,
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
}
_BLOB = re.compile(r'^ +"?([^\s"]+)"?: "0x([0-9A-F]*)"', re.MULTILINE)
_ALIGNMENT_PREFIX = 8
"""Hex digits that come before a blob's contents."""


class LiteralReader:
    def __init__(self, module: ir.Module) -> None:
        self._module = module

    @cached_property
    def _blobs(self) -> dict[str, str]:
        return dict(_BLOB.findall(str(self._module).partition("dialect_resources")[2]))

    def read(self, attribute: ir.Attribute) -> np.ndarray:
        tensor_type = ir.RankedTensorType(attribute.type)
        dtype = np.dtype(_DTYPES[str(tensor_type.element_type)])
        kind, body = re.match(r"(\w+)<(.*?)> : tensor", str(attribute)).groups()
        if kind == "dense_resource":
            elements = _from_hex(self._blobs[body.strip('"')][_ALIGNMENT_PREFIX:], dtype)
        elif body.startswith('"0x'):
            elements = _from_hex(body[3:-1], dtype)
        else:
            elements = np.array([_element(token, dtype) for token in re.findall(r"[\w.+-]+", body)], dtype)
        shape = tensor_type.shape
        return np.full(shape, elements[0], dtype) if elements.size == 1 else elements.reshape(shape)


def inline_literals(module: ir.Module) -> ir.Module:
    reader = LiteralReader(module)
    with module.context:
        for op in find_ops(module.operation, "torch.vtensor.literal"):
            value = op.attributes["value"]
            op.attributes["value"] = ir.DenseElementsAttr.get(reader.read(value), type=value.type)
    # Views of dense literals fold, as they would have on the way to backend IR.
    run_pipeline(module, "folding the inlined literals", "canonicalize")
    return module


def _from_hex(digits: str, dtype: np.dtype) -> np.ndarray:
    return np.frombuffer(bytearray.fromhex(digits), dtype)


def _element(token: str, dtype: np.dtype) -> object:
    if token in ("true", "false"):
        return token == "true"
    if token.startswith("0x"):
        return np.array(int(token, 16), f"u{dtype.itemsize}").view(dtype)
    return int(token) if dtype.kind in "iu" else float(token)
