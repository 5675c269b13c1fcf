"""Matrix products, and attention."""

from ..builder import Builder
from ..program import Unsuitable, Value
from .registry import recipe


def _columns(b: Builder, x: Value) -> int:
    if x.rank < 2:
        raise Unsuitable("not a matrix")
    return b.random.choice((6, 4, x.shape[-1], x.shape[-2]))


@recipe("mm addmm", "matmul", rank=2)
@recipe("bmm baddbmm", "matmul", rank=3)
@recipe("matmul", "matmul")
def product(b: Builder, op: str, x: Value) -> list[Value]:
    columns, batch = _columns(b, x), x.sizes[:-2]
    if op == "aten.matmul" and b.chance(0.4):
        batch = [1 if b.chance(0.3) else size for size in batch[b.random.randint(0, len(batch)) :]]
        # Only a batch that is all shared or all on one side can be written as one bmm.
        if not b.wild and list(batch) != list(x.sizes[:-2]):
            batch = [1] * len(batch)
    if b.chance(0.3):
        pair = [b.weight([*batch, columns, x.sizes[-2]], x.dtype), x]
        result = [columns, x.sizes[-1]]
    else:
        pair = [x, b.weight([*batch, x.sizes[-1], columns], x.dtype)]
        result = [x.sizes[-2], columns]
    if "add" not in op:
        return b.call(op, *pair)
    sizes = [1 if b.chance(0.2) else size for size in result[b.random.choice((0, 0, 1, 1, 2)) :]]
    return b.call(op, b.weight(sizes, x.dtype), *pair)


@recipe("linear", "matmul")
def linear(b: Builder, op: str, x: Value) -> list[Value]:
    columns = _columns(b, x)
    bias = b.weight([columns], x.dtype) if b.chance(0.6) else None
    return b.call(op, x, b.weight([columns, x.sizes[-1]], x.dtype), bias)


@recipe("scaled_dot_product_attention", rank=4)
def attention(b: Builder, op: str, x: Value) -> list[Value]:
    batch, heads, queries, size = x.sizes
    if 0 in x.shape or not isinstance(heads, int):
        raise Unsuitable("there is no fixed number of heads")
    shared, length = b.random.choice((heads, b.divisor(heads))), b.random.randint(2, 4)
    keys, values = (b.operand([batch, shared, length, size], x.dtype) for _ in range(2))
    mask = b.operand([queries, length], x.dtype) if b.chance(0.5) else None
    return b.call(op, x, keys, values, mask, enable_gqa=shared != heads)
