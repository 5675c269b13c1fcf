"""ONNX's short-time Fourier transform, as a convolution."""

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from ..fault import CannotRepair
from ..fx.spectra import fourier_basis, short_time_transform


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
