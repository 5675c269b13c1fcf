"""Gives the flat results of dispatches the shapes of the tensors that they replace."""

from collections.abc import Iterable, Sequence

from iree.compiler import ir
from iree.compiler.dialects import linalg

from ..mlir.modules import defining_op
from .loops import Loops
from .program import Cat
from .reader import Indices, Reader


class Results(Loops):
    """Builds before the last op of a nest, or before a cat."""

    def __init__(self, reader: Reader, last: ir.Operation) -> None:
        super().__init__(ir.InsertionPoint(last), last.location)
        self._sizes = reader.sizes

    def empty(self, like: ir.Value, shape: Indices, order: Sequence[int] | None = None) -> ir.Value:
        """A tensor of the type of `like`, or of that with its dims in `order`."""
        dims = range(len(shape)) if order is None else order
        kind = ir.RankedTensorType.get([like.type.shape[dim] for dim in dims], like.type.element_type)
        tensor = self("tensor.empty", kind, *(self.index(shape[d]) for d in dims if like.type.shape[d] < 0))
        self._sizes.declare(tensor, [shape[dim] for dim in dims])
        return tensor

    def view(self, stored: ir.Value, like: ir.Value, shape: Indices, order: list[int]) -> ir.Value:
        """`like`, from a tensor with its dims in `order`. Later nests read through the transpose."""
        back = [order.index(dim) for dim in range(len(order))]
        return self._transposed(self._reshaped(stored, self.empty(like, shape, order)), back)

    def cat(self, op: ir.Operation, cat: Cat) -> ir.Value:
        """Adds the parts that no nest has written."""
        dim, offset = op.attributes["dim"].value, 0
        whole = self._reshaped(cat.tensor, self.empty(op.result, cat.shape, cat.order))
        for position, part in enumerate(op.operands):
            if position not in cat.written:
                stored, offsets = self._transposed(part, cat.order), [offset * (d == dim) for d in cat.order]
                sizes = list(map(self.index, self._sizes.dynamic(stored)))
                whole = self.slice(stored, stored.type.shape, sizes, offsets, into=whole)
            offset += part.type.shape[dim]
        return self.view(whole, op.result, cat.shape, cat.order)

    def _reshaped(self, tensor: ir.Value, like: ir.Value) -> ir.Value:
        old, new = self._sizes.dynamic(tensor), self._sizes.dynamic(like)
        segments = f"array<i32: 1, {len(old)}, {len(new)}>"
        result = self(
            "flow.tensor.reshape",
            like.type,
            tensor,
            *map(self.index, old + new),
            operandSegmentSizes=segments,
        )
        self._sizes.declare(result, self._sizes.shape(like))
        return result

    def _transposed(self, tensor: ir.Value, order: list[int]) -> ir.Value:
        if order == sorted(order):
            return tensor
        empty = self.empty(tensor, self._sizes.shape(tensor), order)
        with self.placed():
            return linalg.transpose(tensor, outs=[empty], permutation=order).results[0]


def retire(reader: Reader, ops: Iterable[ir.Operation]) -> None:
    """Retires `ops`, and each op on tensors that only they have needed."""
    pending = list(ops)
    reader.retired.update(op.results[0] for op in pending)
    while pending:
        for op in filter(None, map(defining_op, pending.pop().operands)):
            is_pure = op.name.startswith(("linalg.", "tensor.", "flow.tensor.")) and op.name != "tensor.dim"
            if is_pure and not reader.is_retired(op) and not any(map(reader.users, op.results)):
                reader.retired.add(op.results[0])
                pending.append(op)
