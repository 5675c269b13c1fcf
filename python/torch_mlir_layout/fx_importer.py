"""Extends the stock FX importer: quick literals, control flow, and locations that name the layer."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch_mlir import ir
from torch_mlir.extras.fx_importer import (
    TORCH_DTYPE_TO_NPY_TYPE,
    ContextCache,
    FxImporter,
    FxImporterHooks,
    GraphNodeImporter,
    create_mlir_tensor_type,
)

from .mlir.builder import Builder
from .mlir.modules import new_context

# Tracing patches PyTorch for the whole process, and swaps the model's own tensors for fake ones.
TRACING = threading.RLock()


def new_importer(hooks: FxImporterHooks | None, names: Mapping[int, str] | None = None) -> FxImporter:
    """`names`, by the id of a tensor, become the locations of its literals."""
    literals = _DirectLiterals(hooks or FxImporterHooks(), names or {})
    return FxImporter(context=new_context(), hooks=literals, graph_node_importer_cls=_NodeImporter)


class _DirectLiterals:
    """Hands each weight over as one buffer; the stock importer goes through a Python list.

    The user's own hooks come first.
    """

    def __init__(self, hooks: FxImporterHooks, names: Mapping[int, str]) -> None:
        self._hooks, self._names = hooks, names
        # Holding the tensor keeps its id from being reused by another.
        self._attributes: dict[int, tuple[torch.Tensor, ir.Attribute]] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._hooks, name)

    def resolve_literal(self, importer: "_NodeImporter", literal: Any, info: Any) -> ir.Value | None:
        value = self._hooks.resolve_literal(importer, literal, info)
        if value is not None or not isinstance(literal, torch.Tensor) or literal.layout != torch.strided:
            return value
        if id(literal) not in self._attributes:
            self._attributes[id(literal)] = (literal, _elements(literal))
        return ir.Operation.create(
            "torch.vtensor.literal",
            results=[importer.cache.tensor_to_vtensor_type(literal)],
            attributes={"value": self._attributes[id(literal)][1]},
            loc=ir.Location.name(self._names[id(literal)]) if id(literal) in self._names else None,
        ).result


def to_numpy(tensor: torch.Tensor) -> np.ndarray:
    """A contiguous copy of `tensor`, also for dtypes such as bfloat16 that `Tensor.numpy` refuses."""
    if tensor.dtype not in TORCH_DTYPE_TO_NPY_TYPE:
        raise TypeError(f"torch-mlir does not support tensors of {tensor.dtype}")
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype)
    flat.view(tensor.shape).copy_(tensor.detach())
    return flat.view(torch.uint8).numpy().view(TORCH_DTYPE_TO_NPY_TYPE[tensor.dtype]).reshape(tensor.shape)


def first_value(tensor: torch.Tensor) -> ir.Attribute:
    """The attribute for the first value of a state. Most start as zeros, which then take no room."""
    values = to_numpy(tensor).reshape(-1)
    if not values.size or values.view("uint8").any() or tensor.is_complex():
        return _elements(tensor)
    return ir.DenseElementsAttr.get(values[:1].view("uint8"), type=create_mlir_tensor_type(tensor))


def _elements(tensor: torch.Tensor) -> ir.Attribute:
    data = to_numpy(tensor).reshape(-1).view("uint8")
    tensor_type = create_mlir_tensor_type(tensor)
    # Stock folders read a single element only from a dense attribute.
    if tensor.numel() <= 1:
        return ir.DenseElementsAttr.get(data, type=tensor_type)
    name = f"torch_tensor_{'_'.join(map(str, tensor.shape))}_{tensor.dtype}"
    return ir.DenseResourceElementsAttr.get_from_buffer(
        data, name, tensor_type, alignment=tensor.element_size()
    )


class _LayerLocations:
    """The importer's cache, with the path of the submodule that made an op around the op's location."""

    def __init__(self, cache: ContextCache, context: ir.Context) -> None:
        self._cache, self._context = cache, context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)

    def get_node_location(self, node: torch.fx.Node) -> ir.Location | None:
        location = self._cache.get_node_location(node)
        paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
        return ir.Location.name(paths[-1], location, self._context) if paths and paths[-1] else location


class _NodeImporter(GraphNodeImporter):
    def __init__(
        self, importer: FxImporter, context: ir.Context, cache: ContextCache, block: ir.Block
    ) -> None:
        self.cache = _LayerLocations(cache, context)
        super().__init__(importer, context, self.cache, block)

    def _import_hop_cond(self, location: ir.Location, node: Any, _: object) -> None:
        condition, *branches, operands = node.args
        values, kinds = self._values(location, operands), self._result_types(node)
        build = Builder(ir.InsertionPoint.current, location)
        holds = self._as_bool(build, *self._values(location, [condition]))
        choice = build.create("torch.prim.If", kinds, holds, regions=2)
        for region, branch in zip(choice.regions, branches, strict=True):
            inner = Builder(ir.InsertionPoint(region.blocks.append()), location)
            inner.create("torch.prim.If.yield", [], *_cast(inner, self._call(inner, branch, values), kinds))
        self._bind(node, choice.results)

    def _import_hop_while_loop(self, location: ir.Location, node: Any, _: object) -> None:
        """The stock one takes no tensors from outside, and no lone result."""
        condition, body, carried, others = node.args
        build, kinds = Builder(ir.InsertionPoint.current, location), self._result_types(node)
        firsts, rest = _cast(build, self._values(location, carried), kinds), self._values(location, others)
        starts = self._as_bool(build, *self._call(build, condition, [*firsts, *rest]))
        loop = build.create(
            "torch.prim.Loop", kinds, build.torch_constant(2**63 - 1), starts, *firsts, regions=1
        )
        block = loop.regions[0].blocks.append(
            build.type("!torch.int"), *kinds, arg_locs=[location] * (1 + len(kinds))
        )
        inner = Builder(ir.InsertionPoint(block), location)
        nexts = _cast(inner, self._call(inner, body, [*list(block.arguments)[1:], *rest]), kinds)
        goes_on = self._as_bool(inner, *self._call(inner, condition, [*nexts, *rest]))
        inner.create("torch.prim.Loop.condition", [], goes_on, *nexts)
        self._bind(node, loop.results)

    def _values(self, location: ir.Location, arguments: Sequence[Any]) -> list[ir.Value]:
        return [self._import_argument(location, argument) for argument in arguments]

    def _result_types(self, node: torch.fx.Node) -> list[ir.Type]:
        return list(map(self._cc.value_info_to_type, node.meta["val"]))

    def _bind(self, node: torch.fx.Node, results: Sequence[ir.Value]) -> None:
        self._multi_result_nodes.add(node)
        for index, value in enumerate(results):
            self.bind_node_value(node, value, index)

    def _call(self, build: Builder, graph: Any, values: Sequence[ir.Value]) -> Sequence[ir.Value]:
        name = self.fx_importer._graph_module_to_func_name[
            id(getattr(graph.graph.owning_module, graph.target))
        ]
        kind = ir.SymbolTable(self.fx_importer.module.operation)[name].type
        callee = ir.FlatSymbolRefAttr.get(name, kind.context)
        return list(
            build.create("func.call", kind.results, *_cast(build, values, kind.inputs), callee=callee).results
        )

    @staticmethod
    def _as_bool(build: Builder, value: ir.Value) -> ir.Value:
        return (
            value
            if str(value.type) == "!torch.bool"
            else build("torch.aten.Bool.Tensor", "!torch.bool", value)
        )


def _cast(build: Builder, values: Sequence[ir.Value], kinds: Sequence[ir.Type]) -> list[ir.Value]:
    return [
        value if value.type == kind else build("torch.tensor_static_info_cast", kind, value)
        for value, kind in zip(values, kinds, strict=True)
    ]
