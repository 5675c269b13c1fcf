"""Reads the bytes of `dense_resource` attributes."""

import re

import numpy as np
from torch_mlir import ir

# A printed blob starts with four bytes that give its alignment.
_BLOB = re.compile(r'"0x[0-9A-F]{8}([0-9A-F]*)"')


def read_resource(op: ir.Operation) -> np.ndarray | None:
    """The bytes of the one resource that `op` uses; None if they are missing."""
    # The bindings cannot read a resource, but print the ones that a detached op uses.
    blob = _BLOB.search(op.clone(ip=False).operation.get_asm(assume_verified=True))
    return None if blob is None else np.frombuffer(bytes.fromhex(blob[1]), np.uint8).copy()
