"""Extends the stock FX importer: quick literals, and locations that name the layer."""

import threading
from collections.abc import Mapping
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
