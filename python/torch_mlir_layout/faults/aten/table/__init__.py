"""The ops of PyTorch that torch-mlir is known to get wrong. The first row that applies to an op wins."""

# The order of these files is that of their rows.
from . import precision, division, non_finites, bytes_and_booleans, movement, others  # noqa: F401  # isort: skip
