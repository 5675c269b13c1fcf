"""ONNX's Fourier transforms, as a matmul or a convolution."""

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from ..fault import CannotRepair
from ..fx.spectra import LONGEST_FRAME, Parts, fourier_basis, short_time_transform, transform_along


def dft(
    x: Tensor,
    length: np.ndarray | None = None,
    given_axis: np.ndarray | None = None,
    *,
    axis: int = -2,
    inverse: int = 0,
    onesided: int = 0,
) -> Tensor:
    dim = (axis if given_axis is None else given_axis.item()) % x.dim()
    kind = "whole" if not onesided else "real" if inverse else "half"
    if not isinstance(size := x.shape[dim], int) or not isinstance(x.shape[-1], int):
        raise CannotRepair("it transforms a dynamic size")
    count = length.item() if length is not None else 2 * size - 2 if kind == "real" else size
    if count > LONGEST_FRAME:
        raise CannotRepair(f"it transforms more than {LONGEST_FRAME} entries")
    real, *imaginary = x.unbind(-1)
    is_real = not imaginary and kind != "real"
    z = real if is_real else Parts(real, imaginary[0] if imaginary else torch.zeros_like(real))
    result = transform_along(z, dim, count, bool(inverse), kind)
    parts = torch.stack(result, -1) if isinstance(result, Parts) else result[..., None]
    return parts / count if inverse else parts


def stft(
    signal: Tensor,
    step: np.ndarray,
    window: Tensor | np.ndarray | None = None,
    frame_length: np.ndarray | None = None,
    *,
    onesided: int = 1,
) -> Tensor:
    length = window.shape[0] if window is not None else frame_length.item() if frame_length else None
    if not isinstance(length, int):
        raise CannotRepair("the length of its frames is not known")
    with _disable_current_modes():
        basis = fourier_basis(length, length // 2 + 1 if onesided else length).flatten(0, 1)[:, None].numpy()
    filters = torch.tensor(basis * window if isinstance(window, np.ndarray) else basis, dtype=signal.dtype)
    filters = filters * window if isinstance(window, Tensor) else filters
    parts = signal.unbind(2) if signal.dim() == 3 else [signal]
    (real, imaginary), *others = (short_time_transform(part, filters, step.item()) for part in parts)
    for other in others:
        real, imaginary = real - other.imaginary, imaginary + other.real
    return torch.stack([real.mT, imaginary.mT], 3)
