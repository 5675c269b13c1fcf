"""How a program is called: its nested arguments and results, and its dynamic sizes."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch
from torch.export import Dim, ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.utils import _pytree as pytree
from torch_mlir import ir

from .._extension import native
from ..failures import numbered
from ..importer.pytorch.interface import traced_inputs
from ..importer.pytorch.origin import Origin
from ..importer.pytorch.tensors import from_numpy, is_passed, memory_of
from ..mlir.signature import Signature
from ..verification.boundary import Boundary

RESULT = object()
"""Stands for the function's next result."""


class Size(NamedTuple):
    """A dynamic one. Those of one name are equal."""

    name: str
    least: int | None = None
    most: int | None = None

    def as_dim(self) -> Any:
        return Dim.DYNAMIC(min=self.least, max=self.most)


class Argument(NamedTuple):
    example: Any
    sizes: tuple[Size | None, ...] = ()
    """For each dim of a tensor, or for a number itself."""


@dataclass(frozen=True)
class Interface:
    names: list[str]
    """Of the positional arguments."""
    arguments: list[Argument]
    in_spec: pytree.TreeSpec
    results: list[Any]
    out_spec: pytree.TreeSpec
    written: list[int] = field(default_factory=list)
    """The arguments whose new values the function returns first."""
    memories: list[int] = field(default_factory=list)
    """A number for each argument and then each of the function's results, equal if they share memory."""

    @classmethod
    def of_model(cls, origin: Origin) -> "Interface":
        program, signature = origin.functional, origin.functional.graph_signature
        traced = traced_inputs(program)
        in_spec, out_spec = origin.program.call_spec
        given = origin.program.example_inputs
        examples = in_spec.flatten_up_to(given) if given else map(_example_of, traced)
        count = in_spec.child(0).num_children
        call = origin.program.module_call_graph[0].signature
        order = [spec.arg.name for spec in signature.input_specs if spec.kind == InputKind.USER_INPUT]
        return cls(
            ((call and call.forward_arg_names) or _numbered(count))[:count],
            [Argument(x, _sizes_of(leaf, program)) for x, leaf in zip(examples, traced, strict=True)],
            in_spec,
            [
                spec.arg.value
                if isinstance(spec.arg, ConstantArgument) and not is_passed(spec.arg.value)
                else RESULT
                for spec in signature.output_specs
                if spec.kind == OutputKind.USER_OUTPUT
            ],
            out_spec,
            [
                order.index(s.target)
                for s in signature.output_specs
                if s.kind == OutputKind.USER_INPUT_MUTATION
            ],
            _memories(program),
        )

    @classmethod
    def of_function(cls, function: ir.OpView) -> "Interface":
        """For a file that no PyTorch model comes with."""
        signature, arguments = Signature.without_state(function), []
        for index, kind in enumerate(signature.arguments):
            example = from_numpy(kind.zeros(native.ASSUMED_SIZE))
            sizes = tuple(
                None if size is not None else Size(f"{index}.{dim}") for dim, size in enumerate(kind.shape)
            )
            if not kind.is_tensor and example.dtype != torch.int64:
                what = numbered("argument", index, signature.names.arguments)
                raise ValueError(f"{what} is a {kind.dtype} and no tensor, which torch.export would fix")
            arguments.append(
                Argument(example, sizes)
                if kind.is_tensor
                else Argument(native.ASSUMED_SIZE, (Size(str(index)),))
            )
        results = [RESULT] * len(signature.results)
        return cls(
            _numbered(len(arguments)),
            arguments,
            pytree.tree_structure(((0,) * len(arguments), {})),
            results,
            pytree.tree_structure(tuple(results) if len(results) != 1 else 0),
        )

    def changed_by(self, boundary: Boundary, function: ir.OpView) -> "Interface":
        """With the layouts and the dtypes that the passes have given the function's arguments."""
        arguments = list(self.arguments)
        passed = [index for index, argument in enumerate(arguments) if is_passed(argument.example)]
        for position, index in enumerate(passed):
            example, sizes = arguments[index]
            if isinstance(example, torch.Tensor):
                order = boundary.order_of_input(position, example.dim())
                dtype = (
                    torch.int32 if str(function.type.inputs[position]).endswith("si32>") else example.dtype
                )
                example = (
                    example.detach().permute([*order]).to(dtype).clone(memory_format=torch.contiguous_format)
                )
                arguments[index] = Argument(example, tuple(sizes[dim] for dim in order))
        return replace(self, arguments=arguments)


def _memories(program: ExportedProgram) -> list[int]:
    outputs: Any = program.graph.output_node().args[0]
    results = [
        result
        for result, spec in zip(outputs, program.graph_signature.output_specs, strict=True)
        if spec.kind == OutputKind.USER_OUTPUT
        and (not isinstance(spec.arg, ConstantArgument) or is_passed(spec.arg.value))
    ]
    values = [item.meta.get("val") if isinstance(item, torch.fx.Node) else item for item in results]
    return [
        id(memory_of(value)) if isinstance(value, torch.Tensor) else 0
        for value in traced_inputs(program) + values
    ]


def _numbered(count: int) -> list[str]:
    return [f"input_{index}" for index in range(count)]


def _example_of(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return torch.zeros([_example_of(size) for size in value.shape], dtype=value.dtype)
    return (value.node.hint or native.ASSUMED_SIZE) if isinstance(value, torch.SymInt) else value


def _sizes_of(value: Any, program: ExportedProgram) -> tuple[Size | None, ...]:
    def read(size: Any) -> Size | None:
        if not isinstance(size, torch.SymInt) or size.node.expr.is_number:
            return None
        limits = program.range_constraints.get(size.node.expr)
        bounds = (limits.lower, limits.upper) if limits else ()
        return Size(str(size.node.expr), *(int(bound) if bound.is_Integer else None for bound in bounds))

    return tuple(map(read, value.shape if isinstance(value, torch.Tensor) else [value]))
