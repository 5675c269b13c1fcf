"""Every op that is a reshape or a permute."""

import math

from ..builder import Builder
from ..program import Size, Unsuitable, Value
from .registry import recipe


def _span(b: Builder, x: Value) -> tuple[int, int]:
    if x.rank < 2:
        raise Unsuitable("there are no two dims to merge")
    start = b.random.randrange(x.rank - 1)
    return start, b.random.randint(start + 1, x.rank - 1)


def regrouped(b: Builder, x: Value) -> list[Size]:
    """Split, merge, insert or drop dims. A wild builder does several, which can cut across the old dims."""
    sizes = x.sizes
    for _ in range(b.random.randint(1, 3) if b.wild else 1):
        dim = b.random.randint(0, len(sizes))
        step = b.random.choice(("merge", "split", "merge", "split", "unit"))
        if step == "merge" and dim + 1 < len(sizes):
            sizes[dim : dim + 2] = [math.prod(sizes[dim : dim + 2])]
        elif step == "split" and dim < len(sizes) and isinstance(sizes[dim], int):
            outer = b.divisor(sizes[dim])
            sizes[dim : dim + 1] = [outer, sizes[dim] // outer]
        elif 1 in sizes:
            sizes.remove(1)
        else:
            sizes.insert(dim, 1)
    return sizes


@recipe("view reshape _unsafe_view view_copy", "reshape")
def view(b: Builder, op: str, x: Value) -> list[Value]:
    sizes = regrouped(b, x)
    if sizes and b.chance(0.3):
        sizes[b.random.randrange(len(sizes))] = -1
    return b.call(op, x, sizes)


@recipe("_reshape_alias _reshape_alias_copy", "reshape")
def reshape_alias(b: Builder, op: str, x: Value) -> list[Value]:
    sizes = regrouped(b, x)
    return b.call(op, x, sizes, [math.prod(sizes[dim + 1 :]) for dim in range(len(sizes))])


@recipe("reshape_as", "reshape")
def reshape_as(b: Builder, op: str, x: Value) -> list[Value]:
    return b.call(op, x, b.input(regrouped(b, x), x.dtype))


@recipe("flatten.using_ints prims::collapse", "reshape")
def flatten(b: Builder, op: str, x: Value) -> list[Value]:
    span = _span(b, x)
    return b.call(
        op, x, *(span if op.startswith("prims") else (b.from_either_end(dim, x.rank) for dim in span))
    )


@recipe("unflatten.int prims::split_dim", "reshape")
def unflatten(b: Builder, op: str, x: Value) -> list[Value]:
    dim = b.static_axis(x)
    outer = b.divisor(x.shape[dim])
    if op.startswith("prims"):
        return b.call(op, x, dim % x.rank, outer)
    return b.call(op, x, dim, [outer, -1 if b.chance(0.3) else x.shape[dim] // outer])


@recipe("unsqueeze unsqueeze_copy", "reshape")
def unsqueeze(b: Builder, op: str, x: Value) -> list[Value]:
    return b.call(op, x, b.axis(x.rank + 1))


@recipe("squeeze squeeze_copy squeeze.dim squeeze_copy.dim squeeze.dims prims::squeeze", "reshape")
def squeeze(b: Builder, op: str, x: Value) -> list[Value]:
    units = [dim for dim, size in enumerate(x.sizes) if size == 1]
    if not units and not (b.wild and x.is_static):
        raise Unsuitable("there is no unit dim")
    dim = b.from_either_end(b.random.choice(units), x.rank) if units else b.axis(x.rank)
    return b.call(op, x, dim=[dim] if op.endswith("dims") else dim, dimensions=units)


@recipe("permute permute_copy", "permute")
def permute(b: Builder, op: str, x: Value) -> list[Value]:
    return b.call(op, x, [b.from_either_end(dim, x.rank) for dim in b.order(x.rank)])


@recipe("transpose.int transpose_copy.int movedim.int swapaxes swapdims", "permute")
def move_one_dim(b: Builder, op: str, x: Value) -> list[Value]:
    return b.call(op, x, b.axis(x.rank), b.axis(x.rank))


@recipe("t t_copy", "permute", rank=2)
@recipe("numpy_T", "permute")
def reverse_dims(b: Builder, op: str, x: Value) -> list[Value]:
    return b.call(op, x)


@recipe("channel_shuffle native_channel_shuffle", "permute")
def channel_shuffle(b: Builder, op: str, x: Value) -> list[Value]:
    if x.rank < 3 or 0 in x.shape[1:]:
        raise Unsuitable("a shuffle needs channels and an image")
    return b.call(op, x, b.divisor(x.sizes[1]))


@recipe("pixel_shuffle pixel_unshuffle", "permute")
def pixel_shuffle(b: Builder, op: str, x: Value) -> list[Value]:
    if 0 in x.shape:
        raise Unsuitable("eager PyTorch gives an empty image the wrong shape")
    return b.call(op, x, 2)
