"""Decomposes Fourier transforms into convolutions and matmuls of real numbers."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.fx import GraphModule, Node, map_arg
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import _disable_current_modes

# The weights grow with the square of this.
LONGEST_FRAME = 4096


class Parts(NamedTuple):
    real: Tensor
    imaginary: Tensor


def fourier_basis(length: int, bins: int) -> Tensor:
    """[2, bins, length], in float64: the factors of the real parts, and those of the imaginary ones."""
    steps = torch.outer(torch.arange(bins), torch.arange(length)) % length
    angles = steps.double() * (2 * math.pi / length)
    basis = torch.stack([angles.cos(), -angles.sin()])
    # The first and the middle bin are real, and a phase tells their zeros from rounding.
    return torch.where(basis.abs() < 1e-12, 0, basis)


def short_time_transform(signals: Tensor, filters: Tensor, hop: int) -> Parts:
    """Transforms [batch, samples] by a basis times its window. Each part is [batch, bins, frames]."""
    return Parts(*F.conv1d(signals[:, None], filters, stride=hop).chunk(2, 1))


def stft(module: GraphModule, given: dict[str, Any]) -> Callable[..., Any] | None:
    signal, length = given["input"].meta["val"], given["n_fft"]
    if not isinstance(length, int) or length > LONGEST_FRAME or given.get("align_to_window"):
        return None
    window = (
        _constant(module, given["window"]) if given["window"] else torch.ones(given["win_length"] or length)
    )
    basis = fourier_basis(length, length if given["onesided"] is False else length // 2 + 1)
    basis = basis.flatten(0, 1)[:, None] / (math.sqrt(length) if given["normalized"] else 1)

    def filters_of(window: Tensor, basis: Tensor) -> Tensor:
        missing = length - window.shape[0]
        return (basis * F.pad(window, (missing // 2, missing - missing // 2))).to(signal.dtype)

    filters = basis.to(signal.dtype) if window is None else filters_of(window, basis)

    def decomposed(x: Tensor, *others: Any, **keywords: Any) -> Any:
        signals = x.reshape(-1, x.shape[-1])
        if given.get("center"):
            signals = F.pad(signals[:, None], (length // 2,) * 2, given["pad_mode"])[:, 0]
        tensors = [item for item in (*others, *keywords.values()) if isinstance(item, Tensor)]
        weight = filters_of(tensors[0], filters) if window is None else filters
        parts = short_time_transform(signals, weight, given["hop_length"] or length // 4)
        parts = parts if x.dim() == 2 else Parts(*(part[0] for part in parts))
        return parts if given["return_complex"] else torch.stack(parts, -1)

    return decomposed


def istft(module: GraphModule, given: dict[str, Any]) -> Callable[..., Any] | None:
    length, hop = given["n_fft"], given["hop_length"] or given["n_fft"] // 4
    bins = given["input"].meta["val"].shape[-2]
    if not isinstance(length, int) or length > LONGEST_FRAME or given["return_complex"]:
        return None

    def decomposed(z: Parts, *others: Any, **keywords: Any) -> Tensor:
        tensors = [item for item in (*others, *keywords.values()) if isinstance(item, Tensor)]
        window = tensors[0] if tensors else torch.ones(given["win_length"] or length, dtype=z.real.dtype)
        window = F.pad(window, ((missing := length - window.shape[0]) // 2, missing - missing // 2))
        basis = _matrix(length, used := length // 2 + 1, True, True, z.real.dtype).flatten(0, 1)
        basis = basis * (math.sqrt(length) if given["normalized"] else 1) / length
        spectra = torch.cat([part[..., :used, :] for part in z], -2)
        spectra = spectra if spectra.dim() == 3 else spectra[None]
        signal = F.conv_transpose1d(spectra, (basis * window)[:, None], stride=hop)
        envelope = F.conv_transpose1d(
            torch.ones_like(spectra[:1, :1]), (window * window)[None, None], stride=hop
        )
        start = length // 2 * given["center"]
        signal = (signal / envelope)[:, 0, start : -start or None if given["length"] is None else None]
        if given["length"] is not None:
            signal = F.pad(signal, (0, given["length"]))[:, : given["length"]]
        return signal if z.real.dim() == 3 else signal[0]

    return decomposed if bins in (length, length // 2 + 1) else None


def _matrix(length: int, bins: int, is_inverse: bool, to_real: bool, dtype: torch.dtype) -> Tensor:
    """The basis. On the way to real numbers, each bin also stands for its mirror image, if it has one."""
    with _disable_current_modes():
        basis = fourier_basis(length, bins)
        if to_real:
            basis = basis * (1 + (2 * torch.arange(bins) % length != 0))[:, None]
        # A real result takes the imaginary parts with a minus, which an inverse transform turns round.
        return (basis * torch.tensor([1, -1 if is_inverse != to_real else 1])[:, None, None]).to(dtype)


def transform_along(x: Parts | Tensor, dim: int, length: int, is_inverse: bool, kind: str) -> Parts | Tensor:
    """One transform. Its `kind` is "whole", "half" for half of the bins, or "real" for a real result."""
    parts = [part.movedim(dim, -1) for part in (x if isinstance(x, Parts) else [x])]
    bins = length if kind == "whole" else length // 2 + 1
    basis = _matrix(length, bins, is_inverse, kind == "real", parts[0].dtype)
    with _disable_current_modes():
        basis = basis if kind == "real" else basis.mT
        used = min(parts[0].shape[-1], basis.shape[1])
        cosines, sines = basis[:, :used]
        rows = (
            [cosines, sines]
            if kind == "real"
            else [torch.cat([cosines, sines], 1), torch.cat([-sines, cosines], 1)]
        )
        weight = torch.cat(rows[: len(parts)]).T.contiguous()
    frames = torch.cat([part[..., :used] for part in parts], -1) if parts[1:] else parts[0][..., :used]
    # The product with a vector would be traced with an op that writes in place.
    result = (F.linear(frames, weight) if frames.dim() > 1 else F.linear(frames[None], weight)[0]).movedim(
        -1, dim
    )
    return result if kind == "real" else Parts(*result.chunk(2, dim))


def transform(name: str, given: dict[str, Any]) -> Callable[..., Any] | None:
    """For any of fft, rfft and hfft, with their inverses, along any dims."""
    x, family = given["input"].meta["val"], name.removeprefix("fft_").rstrip("2n")
    is_inverse, to_real = family.startswith("i"), family in ("irfft", "hfft")
    sizes, dims = given.get("s", given.get("n")), given["dim"]
    sizes = None if sizes is None else sizes if isinstance(sizes, Sequence) else [sizes]
    dims = (
        range(-len(sizes or x.shape), 0) if dims is None else dims if isinstance(dims, Sequence) else [dims]
    )
    usual = [x.shape[dim] for dim in dims]
    if not usual or not all(isinstance(size, int) for size in (*usual, *(sizes or ()))):
        return None
    usual[-1] = 2 * usual[-1] - 2 if to_real else usual[-1]
    lengths = [size if size > 0 else old for size, old in zip(sizes or usual, usual, strict=True)]
    if max(lengths) > LONGEST_FRAME:
        return None
    power = 0.5 if given["norm"] == "ortho" else (given["norm"] == "forward") != is_inverse
    steps = [(dim, length, "whole") for dim, length in zip(dims, lengths, strict=True)]
    steps[-1] = (*steps[-1][:2], "real" if to_real else "half" if family in ("rfft", "ihfft") else "whole")

    def decomposed(z: Any, *_: Any, **__: Any) -> Any:
        z = z if isinstance(z, Parts) or z.is_floating_point() else z.float()
        for dim, length, kind in steps if to_real else steps[::-1]:
            z = transform_along(z, dim, length, is_inverse, kind)
        return pytree.tree_map(lambda part: part / math.prod(lengths) ** power, z) if power else z

    return decomposed


def _constant(module: GraphModule, node: Node) -> Any:
    """None if its value depends on an argument, or on chance."""
    if node.op == "get_attr":
        return getattr(module, str(node.target)).detach()
    values = {source: _constant(module, source) for source in node.all_input_nodes}
    is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
    if not callable(node.target) or is_random or any(value is None for value in values.values()):
        return None
    args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
    return node.target(*args, **kwargs)
