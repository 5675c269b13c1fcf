"""Computes with complex numbers as pairs of real tensors, which every output has."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node, map_arg
from torch.utils import _pytree as pytree

from ..fault import LINALG, Stage, fault
from . import spectra
from .control_flow import require
from .inlining import inline
from .special import hypot
from .spectra import Parts

aten = torch.ops.aten


def _name_of(node: Node) -> str:
    return getattr(getattr(node.target, "overloadpacket", None), "__name__", "")


def _is_a_transform(node: Node) -> bool:
    name = _name_of(node)
    return name in ("stft", "istft") or (name.startswith("fft_") and name.rstrip("2n").endswith("fft"))


@fault(Stage.FX_GRAPH, "aten.stft aten.istft aten.fft_*", output_types=[LINALG])
def non_finite_signal(module: GraphModule, table: dict[Any, Any]) -> None:
    """torch-mlir spreads an infinity or a NaN otherwise than a fast transform, so such a call must fail."""

    def is_finite(x: Tensor) -> Tensor:
        return ((torch.view_as_real(x) if x.is_complex() else x).abs() < math.inf).all()

    for node in filter(_is_a_transform, list(module.graph.nodes)):
        if (signal := node.args[0].meta["val"]).is_floating_point() or signal.is_complex():
            with module.graph.inserting_before(node):
                flag = inline(module, is_finite, node.args[:1], {}, table)
                require(module, flag, f"{node.target.overloadpacket} has an infinity or a NaN in its signal")


@fault(Stage.FX_GRAPH, "aten.stft aten.istft aten.fft_*")
def complex_spectrum(module: GraphModule, table: dict[Any, Any]) -> None:
    """torch-mlir lacks most transforms, and most ops on complex numbers, of which TOSA has none.

    The graph stays as it is if nothing is to be decomposed, or if an op has no decomposition here.
    """
    if not table:
        return
    nodes = [
        node
        for node in module.graph.nodes
        if node.op != "output"
        and (
            _is_a_transform(node)
            or node.target == aten._neg_view.default  # The imaginary part of a conjugate has it.
            or any(map(_is_complex, (node, *node.all_input_nodes)))
        )
    ]
    decompositions = {node: _decomposition_of(module, node) for node in nodes}
    if lacking := [node for node in nodes if decompositions[node] is None]:
        if any(isinstance(argument, complex) for node in nodes for argument in node.args):
            # The importer would stop at that number, which is not the cause.
            raise ValueError(f"{lacking[0].target} on complex numbers has no decomposition into real ones")
        return
    output, parts = module.graph.output_node(), dict[Node, Any]()
    for node, decomposition in decompositions.items():
        is_given = node.op == "placeholder"
        with module.graph.inserting_before(_first_op(module) if is_given else node):
            args: Any = (node,) if is_given else map_arg(node.args, lambda n: parts.get(n, n))
            parts[node] = inline(
                module, decomposition, args, map_arg(node.kwargs, lambda n: parts.get(n, n)), table
            )
        if not _is_complex(node):
            node.replace_all_uses_with(parts[node])
        elif output in node.users:
            with module.graph.inserting_before(output):
                whole = inline(
                    module, lambda z: torch.view_as_complex(torch.stack(z, -1)), [parts[node]], {}, table
                )
            output.replace_input_with(node, whole)
    for node in reversed(nodes):
        if node.op != "placeholder":
            module.graph.erase_node(node)


def _first_op(module: GraphModule) -> Node:
    return next(node for node in module.graph.nodes if node.op != "placeholder")


def _is_complex(node: Node) -> bool:
    return any(
        isinstance(value, Tensor) and value.is_complex() for value in pytree.tree_leaves(node.meta.get("val"))
    )


def _decomposition_of(module: GraphModule, node: Node) -> Any:
    name, target = _name_of(node), node.target
    if node.op == "placeholder":
        return lambda z: Parts(*torch.view_as_real(z).unbind(-1))
    if node.op == "get_attr":
        value = getattr(module, str(target)).detach().resolve_conj()
        real, imaginary = value.real.contiguous(), value.imag.contiguous()
        return lambda: Parts(real.clone(), imaginary.clone())
    if _is_a_transform(node):
        if not (arguments := node.normalized_arguments(module, normalize_to_only_use_kwargs=True)):
            return None
        others = node.all_input_nodes[name != "stft" :]
        if any(map(_is_complex, others)):
            return None
        if name.endswith("stft"):
            return getattr(spectra, name)(module, arguments.kwargs)
        return spectra.transform(name, arguments.kwargs)
    if target == aten.view.dtype:
        return None
    if name in _LINEAR and not (
        node.kwargs.get("dtype") or (name == "constant_pad_nd" and any(node.args[2:]))
    ):
        return _on_each_part(target)  # type: ignore[arg-type]
    if name in _WRITES and _is_complex(node):
        return lambda z, new, *rest: Parts(
            *(target(*pair, *rest) for pair in zip(z, _parts(new), strict=True))  # type: ignore[operator]
        )
    if name in _BILINEAR:
        return lambda a, b: _product(target, a, b)  # type: ignore[arg-type]
    if name in ("_to_copy", "to") and _is_complex(node):
        dtype = node.meta["val"].dtype.to_real()
        return lambda z, *_, **__: Parts(*(part.to(dtype, copy=True) for part in _parts(z)))
    if name == "scalar_tensor":
        dtype = node.meta["val"].dtype.to_real()
        return lambda z, **_: Parts(*(torch.scalar_tensor(part, dtype=dtype) for part in _parts(z)))
    if name in ("div", "add", "sub", "rsub") and (node.kwargs or node.args[2:]):
        return None
    return _ON_PARTS.get(name)


def _parts(z: Any) -> Any:
    """Of a tensor or a number, real or not."""
    if isinstance(z, Tensor):
        return Parts(z, torch.zeros_like(z))
    if isinstance(z, complex):
        return z.real, z.imag
    return z if isinstance(z, Parts) else (z, 0)


def _on_each_part(op: Callable[..., Any]) -> Callable[..., Any]:
    def decomposed(z: Any, *rest: Any, **keywords: Any) -> Any:
        sides = z if isinstance(z, Parts) else map(list, zip(*map(_parts, z), strict=True))
        real, imaginary = (op(side, *rest, **keywords) for side in sides)
        return Parts(real, imaginary)

    return decomposed


def _product(op: Callable[..., Any], a: Any, b: Any) -> Parts:
    if not isinstance(b, Parts | complex):
        return Parts(op(a.real, b), op(a.imaginary, b))
    if isinstance(a, Tensor):
        return Parts(*(op(a, part) for part in _parts(b)))
    (p, q), (r, s) = a, _parts(b)
    return Parts(op(p, r) - op(q, s), op(p, s) + op(q, r))


def _sum(a: Any, b: Any, sign: int) -> Parts:
    return Parts(*(p + q if sign > 0 else p - q for p, q in zip(_parts(a), _parts(b), strict=True)))


def _quotient(a: Any, b: Any) -> Parts:
    """By Smith's method, as PyTorch has it. No square overflows, and a divisor of 0 gives infinities."""
    if not isinstance(b, Parts | complex):
        return Parts(a.real / b, a.imaginary / b)
    (p, q), (r, s) = _parts(a), _parts(b)
    if isinstance(b, complex):
        r, s = (torch.scalar_tensor(part, dtype=torch.result_type(p, part)) for part in (r, s))
    is_flat = r.abs() >= s.abs()
    large, small = r.where(is_flat, s), s.where(is_flat, r)
    ratio = torch.where(large == 0, 0, small / large)
    size = torch.where(large == 0, 0, large + small * ratio)
    real = torch.where(is_flat, p + q * ratio, p * ratio + q)
    return Parts(real / size, torch.where(is_flat, q - p * ratio, q * ratio - p) / size)


def _exponential(z: Parts) -> Parts:
    """The size may overflow where a part does not. An infinite size leaves a part of 0 as it is."""
    root, angle = (z.real / 2).exp(), z.imaginary.where(z.real != -math.inf, 0)
    real, imaginary = (part * root for part in _polar(root, angle))
    return Parts(real, imaginary.where(angle != 0, angle))


def _polar(size: Tensor, angle: Tensor) -> Parts:
    return Parts(size * angle.cos(), size * angle.sin())


_LINEAR = {
    *("alias", "clone", "contiguous", "detach", "expand", "flatten", "flip", "permute", "reshape", "select"),
    *("slice", "squeeze", "t", "transpose", "mT", "unflatten", "unsqueeze", "view", "_unsafe_view", "narrow"),
    *("cat", "stack", "index", "index_select", "gather", "repeat", "roll", "embedding"),
    *("constant_pad_nd", "fft_fftshift", "fft_ifftshift", "neg", "sum", "mean", "cumsum", "lift_fresh_copy"),
}
_WRITES = ("copy", "fill", "slice_scatter", "select_scatter")
_BILINEAR = ("mul", "mm", "bmm", "matmul")
_ON_PARTS: dict[str, Callable[..., Any]] = {
    "abs": lambda z: hypot(*z),
    "add": lambda a, b: _sum(a, b, 1),
    "sub": lambda a, b: _sum(a, b, -1),
    "rsub": lambda a, b: _sum(b, a, -1),
    "reciprocal": lambda z: _quotient(1, z),
    "angle": lambda z: torch.atan2(z.imaginary, z.real),
    **dict.fromkeys(
        ("_conj", "conj", "conj_physical", "_conj_physical"), lambda z: Parts(z.real, -z.imaginary)
    ),
    "complex": lambda real, imaginary: Parts(*torch.broadcast_tensors(real, imaginary)),
    "div": _quotient,
    "exp": _exponential,
    "imag": lambda z: z.imaginary,
    "_neg_view": torch.neg,
    "polar": _polar,
    "real": lambda z: z.real,
    "sym_size": lambda z, dim: z.real.shape[dim],
    "view_as_complex": lambda x: Parts(*x.unbind(-1)),
    "view_as_real": lambda z: torch.stack(z, -1),
    "where": lambda mask, a, b: Parts(
        *(torch.where(mask, *pair) for pair in zip(_parts(a), _parts(b), strict=True))
    ),
    "_assert_tensor_metadata": lambda *_, **__: None,
}
