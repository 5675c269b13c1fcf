"""Runs eager PyTorch with the choices that it leaves open made as the compiled code makes them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import BaseTorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from ..importer.model import Trial

aten = torch.ops.aten


def _sort(x: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = None) -> Any:
    return x.sort(stable=True, dim=dim, descending=descending)


def _topk(x: Tensor, k: int, dim: int = -1, largest: bool = True, _sorted: bool = True) -> Any:
    return [part.narrow(dim, 0, k).contiguous() for part in _sort(x, dim, largest)]


def _kthvalue(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    return [part.narrow(dim, k - 1, 1) if keepdim else part.select(dim, k - 1) for part in _sort(x, dim)]


def _mode(x: Tensor, dim: int = -1, keepdim: bool = False) -> Any:
    values = x.mode(dim, True).values
    last = x.shape[dim] - 1 - (x == values).flip(dim).byte().argmax(dim, True)
    return [part if keepdim else part.squeeze(dim) for part in (values, last)]


_POOLS = (
    aten.max_pool2d_with_indices.default,
    aten.max_pool3d_with_indices.default,
    aten.adaptive_max_pool2d.default,
    aten.adaptive_max_pool3d.default,
)
_PLACES = (aten.argmax.default, aten.argmin.default)
# Every lowering keeps equal entries in their order. Some of PyTorch's own ops do so too.
_STABLE: dict[Any, Callable[..., Any]] = {
    aten.sort.default: _sort,
    aten.sort.stable: _sort,
    aten.topk.default: _topk,
    aten.kthvalue.default: _kthvalue,
    **{op: op for op in (aten.max.dim, aten.min.dim, *_PLACES, *_POOLS)},
}


class Choices(TorchDispatchMode):
    """With a `jitter`, an op that picks entries sees them moved by that share, as by other rounding."""

    supports_higher_order_operators = True

    def __init__(self, jitter: float = 0, seed: int = 0) -> None:
        super().__init__()
        self._jitter, self._random = jitter, torch.Generator().manual_seed(seed)
        self.has_chosen = False
        self.undefined = ""
        """What the model did that has no defined result."""

    def call(self, run: Callable[..., Trial], *arguments: np.ndarray) -> Trial:
        # In inference mode `argsort` and `to` would come whole. A function mode turns off a transformer's
        # fast path, which gives 0 for padding, as an export does.
        with torch.inference_mode(False), BaseTorchFunctionMode(), self:
            return run(*arguments)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if isinstance(op, torch._ops.HigherOrderOperator):  # It turns the mode off within its branches.
            return op(*(self._within(one) if callable(one) else one for one in args), **kwargs)
        results = op(*args, **kwargs)
        self.undefined = self.undefined or _undefined(op, args, kwargs, results)
        if (op not in _STABLE and op is not aten.mode.default) or args[0].numel() < 2:
            return results
        if op is aten.mode.default:
            return tuple(_mode(*args, **kwargs))
        self.has_chosen, (x, *rest) = True, args
        keys = self._moved(x)
        if op in _POOLS[:2] and x.is_floating_point():  # Linalg gives the first NaN of a window.
            keys = keys.nan_to_num(torch.inf, neginf=-torch.inf)
        chosen = _STABLE[op](keys, *rest, **kwargs)
        return chosen if op in _PLACES else (_STABLE[op](x, *rest, **kwargs)[0], chosen[1])

    def _within(self, branch: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            with self:
                return branch(*args)

        return call

    def _moved(self, x: Tensor) -> Tensor:
        """Zeros, infinities and a tensor of whole numbers come from no rounding, so their ties stay."""
        if not (self._jitter and x.is_floating_point()):
            return x
        moves = x.isfinite() & (x != 0)
        if (x == x.round())[moves].all():
            return x
        sizes = x.double().abs()
        noise = torch.randn(x.shape, generator=self._random) * (sizes + sizes[moves].median())
        return torch.where(moves, (x + self._jitter * noise).to(x.dtype), x)


def _undefined(op: Any, args: Any, kwargs: Any, result: Any) -> str:
    if op.overloadpacket in (aten.bucketize, aten.searchsorted):
        edges, sorter = args[op.overloadpacket is aten.bucketize], kwargs.get("sorter")
        edges = edges if sorter is None else edges.gather(-1, sorter)
        if (edges[..., 1:] < edges[..., :-1]).any():
            return "the model searches entries that are not sorted"
    elif op in (aten._to_copy.default, aten.copy_.default):
        source = args[op is aten.copy_.default]
        is_whole = not (result.is_floating_point() or result.is_complex() or result.dtype == torch.bool)
        if is_whole and torch.is_tensor(source) and source.is_floating_point():
            limits, whole = torch.iinfo(result.dtype), source.double().trunc()
            if not ((whole >= float(limits.min)) & (whole < float(limits.max + 1))).all():
                return f"the model casts a float to {result.dtype} that does not fit"
    return ""
