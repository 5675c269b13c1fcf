"""Ops that work along named dims and need more than their schema says."""

import torch

from ..builder import Builder
from ..program import Size, Unsuitable, Value
from .registry import from_schema, recipe


def resized(x: Value, dim: int, size: Size) -> list[Size]:
    sizes = x.sizes
    sizes[dim] = size
    return sizes


def _bounds(b: Builder, size: int) -> dict[str, int | None]:
    start = b.random.randrange(max(size - 1, 1))
    end = b.random.randint(start + (not b.wild), max(size, start + 1))
    return {
        "start": b.random.choice((start, start - size) if size else (0,)),
        "end": b.random.choice((end, end, None, 2**63 - 1)),
        "step": b.random.choice((1, 1, 2)),
    }


@recipe("slice.Tensor slice_copy.Tensor")
def slice_(b: Builder, op: str, x: Value) -> list[Value]:
    dim = b.axis(x.rank)
    return b.call(op, x, dim, **_bounds(b, x.shape[dim]))


@recipe("narrow narrow_copy narrow.Tensor")
def narrow(b: Builder, op: str, x: Value) -> list[Value]:
    dim = b.axis(x.rank)
    start = b.random.randrange(max(x.shape[dim], 1))
    length = b.random.randint(1, max(x.shape[dim] - start, 1))
    return b.call(op, x, dim, b.literal(torch.tensor(start)) if op.endswith("Tensor") else start, length)


@recipe("slice_scatter")
def slice_scatter(b: Builder, op: str, x: Value) -> list[Value]:
    dim = b.static_axis(x)
    bounds = _bounds(b, x.shape[dim])
    length = len(range(x.shape[dim])[slice(*bounds.values())])
    return b.call(op, x, b.operand(resized(x, dim, length), x.dtype), dim, **bounds)


def _position(b: Builder, x: Value, dim: int) -> int:
    return b.from_either_end(int(b.draw_indices([], x.shape[dim])), x.shape[dim])


@recipe("select.int select_copy.int")
def select(b: Builder, op: str, x: Value) -> list[Value]:
    dim = b.axis(x.rank)
    return b.call(op, x, dim, _position(b, x, dim))


@recipe("select_scatter")
def select_scatter(b: Builder, op: str, x: Value) -> list[Value]:
    dim, sizes = b.axis(x.rank), x.sizes
    del sizes[dim]
    return b.call(op, x, b.operand(sizes, x.dtype), dim, _position(b, x, dim))


@recipe("split.Tensor split_copy.Tensor chunk tensor_split.sections unbind.int unbind_copy.int")
def split_evenly(b: Builder, op: str, x: Value) -> list[Value]:
    dim = b.static_axis(x)
    if "unbind" in op and x.shape[dim] > 6:
        raise Unsuitable("too many results")
    return b.call(op, x, dim=dim, split_size=(x.shape[dim] + 1) // 2, chunks=2, sections=2)


@recipe("split.sizes split_with_sizes split_with_sizes_copy")
def split_by_sizes(b: Builder, op: str, x: Value) -> list[Value]:
    dim = b.static_axis(x, least=2)
    cut = b.random.randrange(1, x.shape[dim])
    return b.call(op, x, [cut, x.shape[dim] - cut], dim)


@recipe("cat stack")
def join(b: Builder, op: str, x: Value) -> list[Value]:
    dim = b.axis(x.rank + (op == "aten.stack"))
    parts = [x]
    for _ in range(b.random.randint(1, 2)):
        same = op == "aten.stack" or b.chance(0.5)
        sizes = x.sizes if same else resized(x, dim, b.random.randint(not b.wild, 3))
        parts.insert(b.random.randint(0, len(parts)), b.operand(sizes, x.dtype))
    return b.call(op, parts, dim)


@recipe("constant_pad_nd pad")
def pad(b: Builder, op: str, x: Value) -> list[Value]:
    widths = (0, 1, 2, 0, 1, 2, -1) if b.wild else (0, 1, 2)
    pads = [b.random.choice(widths) for _ in range(2 * b.random.randint(1, max(x.rank, 1)))]
    mode = "reflect" if b.wild and b.chance(0.2) else "constant"
    return b.call(op, x, pads, value=b.scalar(x) if mode == "constant" else None, mode=mode)


@recipe("roll")
def roll(b: Builder, op: str, x: Value) -> list[Value]:
    dims = [] if b.wild and b.chance(0.1) else b.axes(x.rank)
    return b.call(op, x, [b.random.choice((1, -1, 2)) for _ in dims or [0]], dims)


@recipe("topk kthvalue")
def top(b: Builder, op: str, x: Value) -> list[Value]:
    dim = b.axis(x.rank)
    results = from_schema(b, op, x, dim=dim, k=int(b.draw_indices([], x.shape[dim])) + 1)
    # PyTorch does not say which of two equal entries it picks.
    has_ties = x.rank and any((t.double().sort(dim).values.diff(dim=dim) == 0).any() for t in x.tensors)
    return results[:1] if has_ties else results


@recipe("glu")
def glu(b: Builder, op: str, x: Value) -> list[Value]:
    return b.call(op, x, b.static_axis(x, least=2))


@recipe("index_select")
def index_select(b: Builder, op: str, x: Value) -> list[Value]:
    dim = b.axis(x.rank)
    return b.call(op, x, dim, b.indices([b.random.randint(1, 4)], x.shape[dim]))


@recipe("gather")
def gather(b: Builder, op: str, x: Value) -> list[Value]:
    dim = b.axis(x.rank)
    sizes = resized(x, dim, b.random.randint(1, 4))
    if b.wild and b.chance(0.2):
        sizes = [max(size - 1, 1) for size in x.shape]
    return b.call(op, x, dim, b.indices(sizes, x.shape[dim]))


@recipe("scatter.src scatter.value scatter_add scatter.reduce scatter_reduce.two")
def scatter(b: Builder, op: str, x: Value) -> list[Value]:
    dim = b.axis(x.rank)
    # One index along the dim, so that no element is written twice.
    sizes = resized(x, dim, 1)
    index, source = b.indices(sizes, x.shape[dim]), b.operand(sizes, x.dtype)
    reduce = "sum" if op.endswith("two") else "add"
    return b.call(op, x, dim, index, src=source, value=b.scalar(x), reduce=reduce)


@recipe("expand expand_copy broadcast_to expand_as")
def expand(b: Builder, op: str, x: Value) -> list[Value]:
    sizes = [b.random.randint(2, 3) if size == 1 else size for size in x.sizes]
    if op == "aten.expand_as":
        return b.call(op, x, b.operand(sizes, x.dtype))
    sizes = [-1 if size == old and b.chance(0.3) else size for size, old in zip(sizes, x.sizes, strict=True)]
    return b.call(op, x, [2] * b.chance(0.3) + sizes)


@recipe("repeat tile")
def repeat(b: Builder, op: str, x: Value) -> list[Value]:
    count = x.rank + b.chance(0.2) - (op == "aten.tile" and b.chance(0.3))
    return b.call(op, x, [b.random.choice((2, 1, 1, 3)) for _ in range(count)])


@recipe("repeat_interleave.self_int")
def repeat_interleave(b: Builder, op: str, x: Value) -> list[Value]:
    return from_schema(b, op, x, repeats=b.random.choice((2, 3, 1)))


@recipe("layer_norm native_layer_norm rms_norm")
def layer_norm(b: Builder, op: str, x: Value) -> list[Value]:
    shape = x.sizes[-b.random.randint(1, max(x.rank - 1, 1)) :]
    if not b.wild and not all(isinstance(size, int) for size in shape):
        raise Unsuitable("no layout crosses a norm over a dynamic dim")
    if "native" in op and any(tensor.isinf().any() for tensor in x.tensors):
        raise Unsuitable("eager's running mean of an infinity is NaN, where every lowering gives infinity")
    weight, bias = (None if b.chance(0.2) else b.operand(shape, x.dtype) for _ in range(2))
    return b.call(op, x, shape, weight, bias=bias, eps=1e-2)


def _per_channel(b: Builder, x: Value) -> Value:
    if x.rank < 2:
        raise Unsuitable("there is no channel dim")
    return b.operand([x.sizes[1]], x.dtype)


@recipe("batch_norm native_batch_norm _native_batch_norm_legit_no_training")
def batch_norm(b: Builder, op: str, x: Value) -> list[Value]:
    weight, bias = (None if b.chance(0.2) else _per_channel(b, x) for _ in range(2))
    mean, variance = _per_channel(b, x), b.one("aten.exp", _per_channel(b, x))
    options = {"training": False, "momentum": 0.1, "eps": 1e-2, "cudnn_enabled": False}
    return b.call(op, x, weight, bias, mean, variance, **options)[:1]


@recipe("prelu")
def prelu(b: Builder, op: str, x: Value) -> list[Value]:
    return b.call(op, x, b.operand([1], x.dtype) if x.rank < 2 or b.chance(0.2) else _per_channel(b, x))


@recipe("masked_fill.Tensor fill.Tensor")
def fill_with_tensor(b: Builder, op: str, x: Value) -> list[Value]:
    return from_schema(b, op, x, value=b.operand([], x.dtype))


@recipe("norm.ScalarOpt_dim norm.Scalar linalg_vector_norm")
def norm(b: Builder, op: str, x: Value) -> list[Value]:
    order = b.random.choice((2, 1, 3))
    return from_schema(b, op, x, p=order, ord=order)


@recipe("frobenius_norm.dim linalg_norm")
def euclidean_norm(b: Builder, op: str, x: Value) -> list[Value]:
    return from_schema(b, op, x, dim=b.axes(x.rank)[:2], ord=None)


@recipe("prims::var prims::sum prims::prod")
def primitive_reduction(b: Builder, op: str, x: Value) -> list[Value]:
    return b.call(op, x, sorted(b.axes(x.rank, negative=False)), correction=0.0)


@recipe("dropout native_dropout")
def dropout(b: Builder, op: str, x: Value) -> list[Value]:
    return b.call(op, x, 0.5, b.wild and b.chance(0.3))


@recipe("embedding")
def embedding(b: Builder, op: str, x: Value) -> list[Value]:
    """`x` decides the indices, and each row is summed, so that the result has the shape of `x`."""
    indices = b.one("aten.to.dtype", b.one("aten.gt.Scalar", x, 0), torch.int64)
    rows = b.one(op, b.constant([2, 3], torch.float32), indices)
    return [b.one("aten.sum.dim_IntList", rows, [-1])]
