"""ONNX's pointwise ops, products, reductions and norms."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from ..aten import division
from ..aten.arithmetic import normalize_instances, widened
from ..fault import CannotRepair, TensorType

_PAIRWISE: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "onnx.Max": torch.maximum,
    "onnx.Min": torch.minimum,
    "onnx.Mean": torch.add,
    "onnx.Sum": torch.add,
}


def _product(x: Tensor, dims: list[int], keeps: bool) -> Tensor:
    for dim in sorted(dims, reverse=True):
        x = x.prod(dim, keeps, dtype=x.dtype)
    return x


def _real(x: Tensor) -> Tensor:
    return widened(x) if x.is_floating_point() else x.double()


_REDUCTIONS: dict[str, Callable[[Tensor, list[int], bool], Tensor]] = {
    "onnx.ReduceL2": lambda x, *over: (_real(x) * _real(x)).sum(*over).sqrt(),
    "onnx.ReduceLogSum": lambda x, *over: _real(x).sum(*over).log(),
    "onnx.ReduceLogSumExp": lambda x, *over: _real(x).logsumexp(*over),
    "onnx.ReduceProd": _product,
}


def pairwise(*operands: Tensor, name: str) -> Tensor:
    result = reduce(_PAIRWISE[name], operands)
    return result / len(operands) if name == "onnx.Mean" else result


def fmod(x: Tensor, divisor: Tensor | np.ndarray, *, fmod: int, result: TensorType) -> Tensor:
    return division.fmod(x, divisor, result=result)


def equal(a: Tensor, b: Tensor) -> Tensor:
    return (a <= b).logical_and(a >= b)


def cast(x: Tensor, *, result: TensorType, **_: object) -> Tensor:
    return x.to(result.dtype)


def selu(x: Tensor, *, alpha: float = 1.6732632, gamma: float = 1.050701) -> Tensor:
    return torch.ops.aten.elu(x, alpha, gamma)


def sign(x: Tensor) -> Tensor:
    return torch.where(x > 0, 1, torch.where(x < 0, -1, x))


def integer_power(x: Tensor, exponent: np.ndarray) -> Tensor:
    if (exponent != exponent.round()).any() or (exponent < 0).any():
        raise CannotRepair("an exponent is no natural number")
    exponents = exponent.astype(np.int64)
    power = torch.ones_like(x) * torch.ones(exponents.shape, dtype=x.dtype)
    for bit in range(int(exponents.max()).bit_length()):
        x = x * x if bit else x
        power = torch.where(torch.tensor(exponents >> bit & 1 == 1), power * x, power)
    return power


def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    total = (a.mT if transA else a) @ (b.mT if transB else b) * alpha
    return (total if c is None or not beta else total + c * beta).to(a.dtype)


def reduction(
    x: Tensor,
    axes_input: np.ndarray | None = None,
    *,
    name: str,
    axes: Sequence[int] = (),
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    dims = [axis % x.dim() for axis in (axes if axes_input is None else axes_input.ravel().tolist())]
    if not dims and (noop_with_empty_axes or not x.dim()):
        # What comes before and after the sum is still applied.
        return _REDUCTIONS[name](x[None], [0], False).to(x.dtype)
    return _REDUCTIONS[name](x, dims or list(range(x.dim())), bool(keepdims)).to(x.dtype)


def last_extreme(x: Tensor, *, name: str, axis: int = 0, keepdims: int = 1, select_last_index: int) -> Tensor:
    first = (torch.argmax if name == "onnx.ArgMax" else torch.argmin)(x.flip(axis), axis, bool(keepdims))
    return -first + (x.shape[axis] - 1)


def exclusive_sums(x: Tensor, axis: np.ndarray, *, exclusive: int, reverse: int = 0) -> Tensor:
    dim = axis.item() % x.dim()
    terms = torch.constant_pad_nd(x.flip(dim) if reverse else x, [0, 0] * (x.dim() - 1 - dim) + [1, 0])
    sums = terms.narrow(dim, 0, x.shape[dim]).cumsum(dim, dtype=x.dtype)
    return sums.flip(dim) if reverse else sums


def lp_normalization(x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    wide = widened(x)
    norm = wide.abs().sum(axis, True) if p == 1 else (wide * wide).sum(axis, True).sqrt()
    return (wide / torch.where(norm == 0, 1, norm)).to(x.dtype)


def lrn(x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1) -> Tensor:
    wide = widened(x)
    squares = torch.constant_pad_nd(wide * wide, [0, 0] * (x.dim() - 2) + [(size - 1) // 2, size // 2])
    terms = [squares.narrow(1, first, x.shape[1]) for first in range(size)]
    return (wide * (bias + alpha / size * sum(terms[1:], terms[0])) ** -beta).to(x.dtype)


def instance_norm(x: Tensor, weight: Tensor, bias: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    return normalize_instances(x, weight, bias, epsilon)


def layer_norm(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Tensor]:
    if stash_type != 1:
        raise CannotRepair("its `stash_type` is not float32")
    wide, dims = widened(x), list(range(axis % x.dim(), x.dim()))
    centred = wide - (mean := wide.mean(dims, True))
    factor = ((centred * centred).mean(dims, True) + epsilon).rsqrt()
    normal = centred * factor * weight
    return [(normal if bias is None else normal + bias).to(x.dtype), mean.float(), factor.float()]


def loss(
    scores: Tensor,
    labels: Tensor,
    weights: Tensor | None = None,
    *,
    name: str,
    ignore_index: int | None = None,
    reduction: str = "mean",
) -> list[Tensor]:
    logs = widened(scores).log_softmax(1) if name == "onnx.SoftmaxCrossEntropyLoss" else widened(scores)
    counts = torch.ones_like(labels, dtype=torch.bool) if ignore_index is None else labels != ignore_index
    classes = labels.where(counts, 0).long()
    shares = counts.to(logs.dtype) * (
        1 if weights is None else weights.gather(0, classes.flatten()).view(classes.shape)
    )
    losses = (-logs.gather(1, classes[:, None])[:, 0] * shares).where(counts, 0)
    if reduction != "none":
        losses = losses.sum() / (shares.sum() if reduction == "mean" else 1)
    return [losses.to(scores.dtype), logs.to(scores.dtype)]
