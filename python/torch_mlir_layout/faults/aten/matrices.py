"""Determinants, diagonals, and products of matrices of integers."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ..fault import CannotRepair


def _factors(matrix: Tensor) -> Iterator[Tensor]:
    """The pivots of Gaussian elimination, each negated if its row had to be swapped to the top."""
    if not all(isinstance(size, int) and size for size in matrix.shape[-2:]) or matrix.is_complex():
        raise CannotRepair("its matrices are dynamic, empty or complex")
    matrix = matrix.mT  # So does PyTorch, and the order decides what an infinity becomes.
    for size in range(matrix.shape[-1], 1, -1):
        largest = matrix[..., :1].abs().argmax(-2, keepdim=True)
        is_chosen = torch.arange(size)[:, None] == largest
        row = matrix.masked_fill(~is_chosen, 0).sum(-2, keepdim=True)
        others, pivot = torch.where(is_chosen, matrix[..., :1, :], matrix)[..., 1:, :], row[..., :1]
        yield torch.where(largest == 0, pivot, -pivot)[..., 0, 0]
        matrix = others[..., 1:] - others[..., :1] / pivot.masked_fill(pivot == 0, 1) * row[..., 1:]
    yield matrix[..., 0, 0]


def determinant(matrix: Tensor) -> Tensor:
    return torch.stack([*_factors(matrix)]).prod(0)


def log_determinant(matrix: Tensor) -> tuple[Tensor, Tensor]:
    factors = torch.stack([*_factors(matrix)])
    return factors.sign().prod(0), factors.abs().log().sum(0)


def sum_of_products(a: Tensor, b: Tensor) -> Tensor:
    if b.dim() == 1:
        return (a * b).sum(-1).to(a.dtype)
    products = a.unsqueeze(-1) * (b.unsqueeze(-3) if a.dim() > 1 else b)
    return products.sum(-2).to(a.dtype)


def diagonal(x: Tensor, offset: int, first: int, second: int) -> Tensor:
    rows, columns = x.shape[first], x.shape[second]
    if not (isinstance(rows, int) and isinstance(columns, int)):
        raise CannotRepair("its matrices are dynamic")
    positions = np.arange(rows * columns).reshape(rows, columns).diagonal(offset)
    return x.movedim((first, second), (-2, -1)).flatten(-2).index_select(-1, torch.tensor(positions.copy()))


def of_no_rows(left: Tensor, right: Tensor) -> Tensor:
    return left.sum(-1, True, dtype=left.dtype) * right.sum(-2, True, dtype=right.dtype)
