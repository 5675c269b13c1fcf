"""The dynamic sizes of a model's arguments: what they must keep to, and fixing them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from msgspec import Meta, ValidationError, convert
from torch_mlir import ir

from ..failures import numbered
from ..hosts import host_of
from ..mlir.builder import Builder
from ..mlir.modules import public_functions
from ..mlir.names import Names, by_index
from ..mlir.signature import Signature
from ..mlir.stages import run_pipeline

Shape = tuple[int | str | None, ...]
"""A dynamic size is its name, or None if it has none."""


@dataclass(frozen=True)
class Constraints:
    shapes: Sequence[Shape] = ()
    """The declared shape of each argument. Sizes of one name are meant to be equal."""
    conditions: Sequence[str] = ()
    """What the IR holds for, as Python expressions such as `arguments[0].shape[1] % 2 == 0`."""
    all_ones: Sequence[int] = ()
    """The arguments that are masks which may hide nothing."""


@dataclass(frozen=True)
class Sizes:
    """What the user says of the sizes. It is false if that is nothing."""

    shapes: Mapping[Any, Sequence[int]] = field(default_factory=dict)
    """By the index or the name of an argument."""
    dynamic_size: int | None = None

    def __post_init__(self) -> None:
        count = Annotated[int, Meta(ge=0)]
        try:
            convert((self.shapes, self.dynamic_size), tuple[dict[count | str, list[count]], count | None])
        except ValidationError:
            raise ValueError(
                "shapes must map indices or names to lists of sizes, and dynamic_size be a size"
            ) from None

    def __bool__(self) -> bool:
        return bool(self.shapes) or self.dynamic_size is not None

    def resolve(self, declared: Sequence[Shape], names: Sequence[str] = ()) -> list[Shape]:
        """Fill in what is known. A size with a name is the same in every argument."""
        named: dict[str, int] = {}
        shapes = by_index(self.shapes, names, "argument")
        for index, shape in shapes.items():
            if index >= len(declared):
                raise ValueError(
                    f"there is no argument {index}: the function takes {len(declared)}, counted from 0"
                )
            if len(shape) != len(declared[index]) or any(
                size
                != (named.setdefault(old, size) if isinstance(old, str) else size if old is None else old)
                for size, old in zip(shape, declared[index], strict=True)
            ):
                sizes = ", ".join(
                    f"{s}={named[s]}" if s in named else "?" if s is None else str(s) for s in declared[index]
                )
                what = numbered("argument", index, names)
                raise ValueError(f"{what} has the sizes [{sizes}], so it cannot be {list(shape)}")

        def fill(size: int | str | None) -> int | str | None:
            known = named.get(size, self.dynamic_size) if isinstance(size, str) else self.dynamic_size
            return size if isinstance(size, int) or known is None else known

        return [tuple(shapes.get(index, map(fill, shape))) for index, shape in enumerate(declared)]


def fix_sizes(module: ir.Module, sizes: Sizes) -> None:
    """Give the arguments of each public function their sizes, and let torch-mlir infer the rest."""
    bindings = host_of(module).ir
    for function in public_functions(module).values():
        body = function.regions[0].blocks[0]
        declared = [kind.shape for kind in Signature.without_state(function).arguments]
        build = Builder(bindings.InsertionPoint.at_block_begin(body), function.location)
        with function.location:
            for argument, old, new in zip(
                body.arguments, declared, sizes.resolve(declared, Names.of(function).arguments), strict=False
            ):
                if new != old:
                    build.interpose("torch.tensor_static_info_cast", argument)
                    shape = ",".join("?" if size is None else str(size) for size in new)
                    dtype = str(argument.type).partition("]")[2]
                    argument.set_type(bindings.Type.parse(f"!torch.vtensor<[{shape}]{dtype}"))
            kind = bindings.FunctionType.get(
                [argument.type for argument in body.arguments], function.type.results
            )
            function.attributes["function_type"] = bindings.TypeAttr.get(kind)
    refine = "torch-shape-refinement-pipeline{decompose-complex-ops=false},torch-refine-public-return"
    run_pipeline(module, "fixing the sizes", f"inline,{refine},canonicalize")
