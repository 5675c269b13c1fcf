"""Decomposes a Fourier transform into a convolution, and the ops after it into ops on real numbers."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._subclasses import FakeTensor
from torch.fx import GraphModule, Node, map_arg
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree

from ..fault import LINALG, Stage, fault

aten = torch.ops.aten
# The weights grow with the square of this.
_LONGEST_FRAME = 4096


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


@fault(Stage.FX_GRAPH, "aten.stft aten.fft_rfft", output_types=[LINALG])
def non_finite_signal(module: GraphModule, table: dict[Any, Any]) -> None:
    """torch-mlir spreads an infinity or a NaN otherwise than a fast transform, so such a call must fail."""
    for node in list(module.graph.nodes):
        op = getattr(node.target, "overloadpacket", None)
        if op in (aten.stft, aten.fft_rfft) and node.args[0].meta["val"].is_floating_point():
            with module.graph.inserting_before(node):
                flag = _inline(module, lambda x: (x.abs() < math.inf).all(), node.args[:1], {}, table)
                holds = module.graph.call_function(aten.Bool.Tensor, (flag,))
                message = f"{op} has an infinity or a NaN in its signal"
                check = module.graph.call_function(aten._assert_scalar.default, (holds, message))
            holds.meta["val"], check.meta["val"] = True, None


@fault(Stage.FX_GRAPH, "aten.stft aten.fft_rfft")
def complex_spectrum(module: GraphModule, table: dict[Any, Any]) -> None:
    """torch-mlir transforms one frame at a time, in complex numbers, which TOSA lacks.

    The graph stays as it is if nothing is to be decomposed, or if a complex value would be left.
    """
    if not table:
        return
    nodes = [node for node in module.graph.nodes if any(map(_is_complex, (node, *node.all_input_nodes)))]
    decompositions = {node: _decomposition_of(module, node) for node in nodes}
    if not nodes or None in decompositions.values():
        return
    parts: dict[Node, Any] = {}
    for node, decomposition in decompositions.items():
        with module.graph.inserting_before(node):
            parts[node] = _inline(
                module, decomposition, *map_arg((node.args, node.kwargs), lambda n: parts.get(n, n)), table
            )
        if not _is_complex(node):
            node.replace_all_uses_with(parts[node])
    for node in reversed(nodes):
        module.graph.erase_node(node)


def _is_complex(node: Node) -> bool:
    return isinstance(value := node.meta.get("val"), Tensor) and value.is_complex() and node.op != "output"


def _decomposition_of(module: GraphModule, node: Node) -> Any:
    op = getattr(node.target, "overloadpacket", None)
    if op in (aten.stft, aten.fft_rfft):
        arguments = node.normalized_arguments(module, normalize_to_only_use_kwargs=True)
        values = (source.meta["val"] for source in node.all_input_nodes)
        if not arguments or not all(x.dtype.is_floating_point for x in values if isinstance(x, Tensor)):
            return None
        return (_stft if op is aten.stft else _rfft)(module, arguments.kwargs)
    if op in _MOVE_ENTRIES:
        return lambda z, *rest, **keywords: Parts(*(node.target(part, *rest, **keywords) for part in z))  # type: ignore[operator]
    if op in (aten.mul, aten.div) and any(isinstance(operand, complex) for operand in node.args):
        return None
    sources = [*map(_is_complex, node.all_input_nodes)]
    if op is aten.div and (node.kwargs or any(sources[1:]) or not sources[0]):
        return None
    return _ON_PARTS.get(op)


def _stft(module: GraphModule, given: dict[str, Any]) -> Callable[..., Any] | None:
    signal, length = given["input"].meta["val"], given["n_fft"]
    if not isinstance(length, int) or length > _LONGEST_FRAME or given.get("align_to_window"):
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


def _rfft(_: GraphModule, given: dict[str, Any]) -> Callable[..., Parts] | None:
    signal, dim = given["input"].meta["val"], given["dim"]
    size, length = signal.shape[dim], given["n"] or signal.shape[dim]
    if not isinstance(size, int) or not isinstance(length, int) or length > _LONGEST_FRAME:
        return None
    basis = fourier_basis(length, length // 2 + 1).flatten(0, 1)[:, :size]
    weight = (basis / {"forward": length, "ortho": math.sqrt(length)}.get(given["norm"], 1)).to(signal.dtype)

    def decomposed(x: Tensor, *_: Any, **__: Any) -> Parts:
        frames = x.movedim(dim, -1)[..., :length]
        # The product with a vector would be traced with an op that writes in place.
        bins = F.linear(frames, weight) if x.dim() > 1 else F.linear(frames[None], weight)[0]
        return Parts(*bins.movedim(-1, dim).chunk(2, dim))

    return decomposed


def _product(a: Any, b: Any) -> Parts:
    if isinstance(a, Parts) and isinstance(b, Parts):
        return Parts(a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real)
    z, factor = (a, b) if isinstance(a, Parts) else (b, a)
    return Parts(z.real * factor, z.imaginary * factor)


def _magnitude(z: Parts) -> Tensor:
    """No square overflows or vanishes."""
    a, b = z.real.abs(), z.imaginary.abs()
    large, small = a.maximum(b), a.minimum(b)
    ratio = torch.where(large == small, 1, small / torch.where(large == 0, 1, large))
    return large * (1 + ratio * ratio).sqrt()


_MOVE_ENTRIES = {
    *(aten.alias, aten.clone, aten.contiguous, aten.detach, aten.expand, aten.flatten, aten.flip),
    *(aten.permute, aten.reshape, aten.select, aten.slice, aten.squeeze, aten.t, aten.transpose, aten.mT),
    *(aten.unflatten, aten.unsqueeze, aten.view, aten._unsafe_view, aten.narrow),
}
_ON_PARTS: dict[Any, Callable[..., Any]] = {
    aten.abs: _magnitude,
    aten.angle: lambda z: torch.atan2(z.imaginary, z.real),
    aten._conj: lambda z: Parts(z.real, -z.imaginary),
    aten.conj: lambda z: Parts(z.real, -z.imaginary),
    aten.div: lambda z, divisor: Parts(z.real / divisor, z.imaginary / divisor),
    aten.imag: lambda z: z.imaginary,
    aten.mul: _product,
    aten.real: lambda z: z.real,
    aten.sym_size: lambda z, dim: z.real.shape[dim],
    aten.view_as_real: lambda z: torch.stack(z, -1),
}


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


def _inline(module: GraphModule, function: Any, args: Any, kwargs: Any, table: dict[Any, Any]) -> Any:
    """Add the trace of `function` to the graph. Nodes stand for the tensors that it takes and gives."""
    leaves, structure = pytree.tree_flatten((tuple(args), dict(kwargs)))
    nodes = [leaf for leaf in leaves if isinstance(leaf, Node)]
    shapes: list[pytree.TreeSpec] = []

    def flat(*values: Any) -> list[Any]:
        remaining = iter(values)
        args, kwargs = structure.unflatten(
            [next(remaining) if isinstance(leaf, Node) else leaf for leaf in leaves]
        )
        results, shape = pytree.tree_flatten(function(*args, **kwargs))
        shapes.append(shape)
        return results

    # A value that stands for two operands would be traced as one.
    values = pytree.tree_map_only(Tensor, Tensor.detach, [node.meta["val"] for node in nodes])
    fake_mode = next(value.fake_mode for value in values if isinstance(value, FakeTensor))
    with patch.object(fake_mode, "allow_non_fake_inputs", True), fake_mode:
        traced = make_fx(flat, table)(*values)
    traced.graph.eliminate_dead_code()
    copies = dict(zip(traced.graph.find_nodes(op="placeholder"), nodes, strict=True))
    results = module.graph.graph_copy(traced.graph, copies)
    for read in traced.graph.find_nodes(op="get_attr"):
        copies[read].target = f"spectrum_{copies[read].name}"
        setattr(module, str(copies[read].target), getattr(traced, read.target))
    return shapes[0].unflatten(results)  # type: ignore[arg-type]
