"""Turns PyTorch tensors into numpy arrays."""

import numpy as np
import torch
from torch_mlir.extras.fx_importer import TORCH_DTYPE_TO_NPY_TYPE


def to_numpy(tensor: torch.Tensor) -> np.ndarray:
    """A contiguous copy of `tensor`, also for dtypes such as bfloat16 that `Tensor.numpy` refuses."""
    if tensor.dtype not in TORCH_DTYPE_TO_NPY_TYPE:
        raise TypeError(f"torch-mlir does not support tensors of {tensor.dtype}")
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype)
    flat.view(tensor.shape).copy_(tensor.detach())
    return flat.view(torch.uint8).numpy().view(TORCH_DTYPE_TO_NPY_TYPE[tensor.dtype]).reshape(tensor.shape)
