"""Keeps weights out of the code that the JIT compiles.

LLVM builds an object for each innermost row of a constant, which for 1x1 convolutions is one for
each element, and takes longer over that than over all the code.
"""

import numpy as np
from torch_mlir import ir

from ..mlir.constants import read_resource
from ..mlir.modules import find_ops


def extract_weights(module: ir.Module) -> dict[str, np.ndarray]:
    """Turn each constant global that holds a resource into an external symbol; return their bytes."""
    weights = {}
    for op in find_ops(module.operation, "memref.global"):
        attributes = op.attributes
        if "initial_value" in attributes and str(attributes["initial_value"]).startswith("dense_resource"):
            weights[attributes["sym_name"].value] = _read_resource(op)
            for name in ("initial_value", "sym_visibility", "alignment"):
                if name in attributes:
                    del attributes[name]
    return weights


def _read_resource(op: ir.Operation) -> np.ndarray:
    blob = read_resource(op.attributes["initial_value"])
    if blob is None:
        raise ValueError(f"cannot run a module whose weights are missing: {op.attributes['initial_value']}")
    return blob
