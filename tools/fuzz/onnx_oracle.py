"""The values of an ONNX op: ONNX Runtime's, but for infinities and NaNs that are accidents of its kernels.

For those, ONNX Runtime runs on finite numbers, and the rest follows from the op's definition.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from . import onnx_runtime
from .onnx_runtime import PREFIX

Kernel = Callable[[Tensor], list[Tensor]]

_INTERPOLATE = ("Resize", "GridSample")
_FIND_THE_LARGEST = ("MaxPool", "GlobalMaxPool", "ReduceMax", "ArgMax", "Hardmax", "TopK")
_FIND_THE_SMALLEST = ("ReduceMin", "ArgMin")
_FOLD_THEIR_WEIGHTS = ("BatchNormalization", "InstanceNormalization")
_LARGEST = torch.finfo(torch.float32).max
_multiplies_by_zeros = ContextVar("multiplies_by_zeros", default=False)


@contextmanager
def with_zero_weights() -> Iterator[None]:
    """Within the block an interpolation is ONNX Runtime's own, in which zero times an infinity is a NaN."""
    token = _multiplies_by_zeros.set(True)
    try:
        yield
    finally:
        _multiplies_by_zeros.reset(token)


def execute(op: str, arguments: Sequence[Any]) -> list[Tensor]:
    name, (signature, x, *others) = op.removeprefix(PREFIX), arguments
    # Even where they are not used, these tell whether ONNX Runtime takes the op.
    results = onnx_runtime.run(op, *arguments)
    if name in _FOLD_THEIR_WEIGHTS and not all(weight.isfinite().all() for weight in others):
        return [_normalized(signature.attributes.get("epsilon", 1e-5), x, *others).to(x.dtype)]
    if x.isfinite().all():
        return results
    wide = [other.float() if other is not None and other.is_floating_point() else other for other in others]

    def kernel(values: Tensor) -> list[Tensor]:
        return onnx_runtime.run(op, signature, values.float(), *wide)

    if name in _INTERPOLATE and not _multiplies_by_zeros.get():
        defined = [weighted_sum(kernel, x)]
    elif name == "Resize" and (signature.attributes.get("mode"), x.dim()) == ("linear", 4):
        # The bilinear kernels of linalg and TOSA have zero weights in other places than ONNX Runtime's.
        defined = [results[0].nan_to_num(math.nan, math.nan, math.nan)]
    elif name in _FIND_THE_LARGEST + _FIND_THE_SMALLEST:
        defined = _extremes(kernel, x, _LARGEST if name in _FIND_THE_LARGEST else -_LARGEST)
    elif name == "ReduceLogSumExp":
        # ONNX Runtime overlooks a NaN beside an infinity.
        defined = [results[0].masked_fill(kernel(x.isnan() * _LARGEST / 2)[0] > _LARGEST / 4, math.nan)]
    elif name == "LRN":
        # ONNX Runtime keeps a running sum, so that a NaN spoils every later channel.
        settings = {"k" if key == "bias" else key: value for key, value in signature.attributes.items()}
        defined = [torch.nn.functional.local_response_norm(x.float(), **settings)]
    else:
        return results
    return [values.to(result.dtype) for values, result in zip(defined, results, strict=True)]


def weighted_sum(kernel: Kernel, x: Tensor) -> Tensor:
    """An entry reaches only the results in which it has a weight."""
    (total,) = kernel(x.nan_to_num(0, 0, 0))
    for special, places in ((math.nan, x.isnan()), (math.inf, x.isposinf()), (-math.inf, x.isneginf())):
        (weights,) = kernel(places)
        total = total + (weights * special).where(weights != 0, 0)
    return total


def _normalized(epsilon: float, x: Tensor, *per_channel: Tensor) -> Tensor:
    """ONNX Runtime folds the mean into the bias, and so subtracts one infinite weight from another."""
    x, spatial = x.double(), list(range(2, x.dim()))
    weight, bias, *moments = (one.double().view(-1, *[1] * len(spatial)) for one in per_channel)
    mean, variance = moments or (x.mean(spatial, True), x.var(spatial, correction=0, keepdim=True))
    return (x - mean) / (variance + epsilon).sqrt() * weight + bias


def _extremes(kernel: Kernel, x: Tensor, nan: float) -> list[Tensor]:
    """A NaN is the extreme, as in PyTorch. ONNX Runtime's answer depends on where in a vector it lies."""
    stand_ins = {nan: math.nan, _LARGEST / 2: math.inf, -_LARGEST / 2: -math.inf}
    results = kernel(x.float().nan_to_num(*stand_ins))
    for result in filter(torch.is_floating_point, results):
        for stand_in, special in stand_ins.items():
            result[result == stand_in] = special
    return results
