"""Other spellings of the ops in the table of faults, as functions of PyTorch tensors; see `tracing.py`."""

from typing import NamedTuple

import torch


class TensorType(NamedTuple):
    shape: tuple[int | None, ...]
    dtype: torch.dtype
