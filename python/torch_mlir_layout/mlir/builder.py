"""Creates ops, in the bindings of any host."""

from __future__ import annotations

from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

from ..hosts import host_of

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from torch_mlir import ir


class Builder:
    """Inserts ops in order at one point, with one location. A type or an attribute may be given as its text.

    `Builder.before(op)("arith.constant", "index", value="0 : index")` gives the result of a new op.
    """

    def __init__(self, point: ir.InsertionPoint, location: ir.Location) -> None:
        self._point, self._location, self._ir = point, location, host_of(location).ir
        self.created: list[ir.Operation] = []

    @classmethod
    def before(cls, op: ir.Operation) -> Self:
        return cls(host_of(op).ir.InsertionPoint(op), op.location)

    @classmethod
    def after(cls, op: ir.Operation) -> Self:
        return cls(host_of(op).ir.InsertionPoint.after(op), op.location)

    def __call__(
        self, name: str, result: ir.Type | str, /, *operands: ir.Value, **attributes: ir.Attribute | str
    ) -> ir.Value:
        return self.create(name, [result], *operands, regions=0, **attributes).result

    def create(
        self,
        name: str,
        results: Iterable[ir.Type | str],
        /,
        *operands: ir.Value,
        regions: int = 0,
        **attributes: ir.Attribute | str,
    ) -> ir.Operation:
        """Creates an op with any number of results."""
        with self._location, self._point:
            types = [self.type(kind) for kind in results]
            parsed = {
                k: self._ir.Attribute.parse(v) if isinstance(v, str) else v for k, v in attributes.items()
            }
            self.created.append(
                self._ir.Operation.create(name, types, operands, parsed, None, regions).operation
            )
        return self.created[-1]

    @contextmanager
    def placed(self) -> Iterator[None]:
        """Lets a dialect's own bindings create ops here."""
        with self._location, self._point:
            yield

    def slice(
        self,
        tensor: ir.Value,
        shape: list[int],
        free_sizes: list[ir.Value],
        offsets: list[int] | None = None,
        into: ir.Value | None = None,
    ) -> ir.Value:
        """Extracts the slice of that shape, by default at 0; or inserts `tensor` there `into` another."""
        dims = "".join(f"{'?' if size < 0 else size}x" for size in shape)
        lists = {"offsets": offsets or [0] * len(shape), "sizes": shape, "strides": [1] * len(shape)}
        tensors = [tensor] if into is None else [tensor, into]
        return self(
            "tensor.extract_slice" if into is None else "tensor.insert_slice",
            f"tensor<{dims}{tensor.type.element_type}>" if into is None else into.type,
            *tensors,
            *free_sizes,
            operandSegmentSizes=f"array<i32: {'1, ' * len(tensors)}0, {len(free_sizes)}, 0>",
            **{f"static_{name}": f"array<i64: {str(numbers)[1:-1]}>" for name, numbers in lists.items()},
        )

    def type(self, kind: ir.Type | str) -> ir.Type:
        return self._ir.Type.parse(kind, self._location.context) if isinstance(kind, str) else kind

    def copy(self, op: ir.Operation, name: str, operands: Iterable[ir.Value]) -> ir.Operation:
        """Creates an op with the result types and the attributes of `op`, which has no regions."""
        return self.create(
            name, op.results.types, *operands, **{key: op.attributes[key] for key in op.attributes}
        )

    def with_body(
        self, name: str, results: list[ir.Type], operands: list[ir.Value], body: ir.Block
    ) -> ir.Operation:
        """Creates an op with one region, and moves `body` into that."""
        with self._location, self._point:
            self.created.append(self._ir.Operation.create(name, results, operands, regions=1).operation)
        body.append_to(self.created[-1].regions[0])
        return self.created[-1]

    def interpose(self, name: str, value: ir.Value, *operands: ir.Value) -> None:
        """Creates an op on `value`, with a result of its type, which all its other users then read."""
        result = self(name, value.type, value, *operands)
        value.replace_all_uses_except(result, self.created[-1])

    def torch_constant(self, value: bool | int | float | None) -> ir.Value:
        if value is None:
            return self("torch.constant.none", "!torch.none")
        kind = type(value).__name__
        text = {"bool": str(value).lower(), "int": f"{value} : i64", "float": f"{value:.17e} : f64"}[kind]
        return self(f"torch.constant.{kind}", f"!torch.{kind}", value=text)

    def torch_list(self, element_type: str, items: Iterable[ir.Value]) -> ir.Value:
        return self("torch.prim.ListConstruct", f"!torch.list<{element_type}>", *items)

    def torch_ints(self, numbers: Iterable[int]) -> ir.Value:
        return self.torch_list("int", map(self.torch_constant, numbers))


def replace_op(op: ir.Operation, *values: ir.Value) -> None:
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    op.erase()
