"""Reads constant tensors as numpy arrays."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, Any

import ml_dtypes
import numpy as np

from ..hosts import host_of

if TYPE_CHECKING:
    from torch_mlir import ir

DTYPES: dict[str, Any] = {
    "i1": np.bool_,
    **{f"{sign}i{bits}": f"int{bits}" for sign in ("", "s") for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "complex<f32>": np.complex64,
    "complex<f64>": np.complex128,
}
# A printed blob starts with four bytes that give its alignment.
_BLOB = re.compile(r'"0x[0-9A-F]{8}([0-9A-F]*)"')


def read_elements(elements: ir.Attribute) -> np.ndarray | None:
    """The values of a `dense` or `dense_resource` attribute; None if they cannot be read."""
    bindings = host_of(elements).ir
    name, shape = str(elements.type.element_type), elements.type.shape
    if name not in DTYPES:
        return None
    dtype = np.dtype(DTYPES[name])
    if isinstance(elements, bindings.DenseElementsAttr):
        if name != "bf16" and dtype.kind != "c":
            return np.asarray(elements).astype(dtype, copy=False).reshape(shape)
        if name == "bf16" and elements.is_splat:
            return np.broadcast_to(dtype.type(elements.get_splat_value().value), shape)
        return None
    data = read_resource(elements)
    if data is None or data.size != math.prod(shape) * dtype.itemsize:
        return None
    return data.view(dtype).reshape(shape)


def read_resource(elements: ir.Attribute) -> np.ndarray | None:
    """The bytes of a `dense_resource` attribute; None if they are missing."""
    # The bindings cannot read a resource, but print the ones that a module uses.
    bindings = host_of(elements).ir
    holder = bindings.Module.create(bindings.Location.unknown(elements.context)).operation
    holder.attributes["torch_layout.value"] = elements
    blob = _BLOB.search(holder.get_asm(assume_verified=True))
    return None if blob is None else np.frombuffer(bytes.fromhex(blob[1]), np.uint8).copy()
