"""Traces a function of torch-dialect IR into an `ExportedProgram`."""

import inspect
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram, ShapesCollection
from torch.export.dynamic_shapes import _IntWrapper
from torch.fx.experimental import _config as symbolic_shapes_config
from torch.fx.traceback import preserve_node_meta
from torch.utils._pytree import tree_leaves
from torch_mlir import ir

from ..failures import CompileError, first_line
from ..faults.fx.detectors import with_any_count
from ..fx_importer import TRACING
from ..importer.pytorch.origin import Origin, aten
from ..importer.pytorch.tensors import from_numpy, is_passed, memory_of
from ..mlir.modules import clone, public_functions
from ..mlir.state import first_state
from .interface import RESULT, Interface
from .interpreter import InterpreterError
from .linears import raise_linears
from .quantizing import mark_quantized_ops, restore_quantizes
from .tracer import LAYER, Tracer
from .weights import as_path, attach, attach_weights

_MATMULS = (aten.mm.default, aten.matmul.default)


class OptimisedModel(nn.Module):
    """Holds the weights. A closure holds the rest, whose names could be those of the model's layers."""


def trace(module: ir.Module, function: str, interface: Interface, origin: Origin | None) -> ExportedProgram:
    """The module is not changed."""
    layers = [*origin.layers()] if origin else []
    raise_linears(module := clone(module), {layer for layer, node in layers if node.target in _MATMULS})
    try:
        with TRACING, with_any_count():
            restore_quantizes(module)
            model = _as_model(module, function, interface, origin.tensors if origin else {})
            program = _export(model, interface)
    except InterpreterError as error:
        raise CompileError("reading the IR as PyTorch", str(error)) from error
    except Exception as error:
        raise CompileError("tracing the optimised model", first_line(error)) from error
    _name_layers(program, layers)
    mark_quantized_ops(program.graph)
    return program


def _as_model(module: ir.Module, function: str, interface: Interface, originals: dict[str, Any]) -> nn.Module:
    model, state = OptimisedModel(), []
    for name, values in first_state(public_functions(module)[function]).items():
        is_parameter = isinstance(originals.get(name), nn.Parameter)
        state.append(
            attach(
                model, name, nn.Parameter(from_numpy(values), False) if is_parameter else from_numpy(values)
            )
        )
    weights, numbers = attach_weights(model, module, originals)

    def forward(*args: Any, **kwargs: Any) -> Any:
        leaves = interface.in_spec.flatten_up_to((args, kwargs))
        _equate_sizes(leaves, interface)
        buffers = [attrgetter(path)(model) for path in state]
        tracer = Tracer(
            module, {value: path and attrgetter(path)(model) for value, path in weights.items()} | numbers
        )
        # Whether a reshape copies depends on strides, so the ones of a call have to be those of the trace.
        # Without the alias, the trace would take the leaf itself for the copy, and write to that.
        arguments = [
            aten.contiguous.default(aten.alias.default(leaf)) if index in interface.written else leaf
            for index, leaf in enumerate(leaves)
        ]
        values = tracer.call(function, [*filter(is_passed, arguments), *buffers])
        written = [*(leaves[index] for index in interface.written), *buffers]
        values = [value.clone() if _is_view(value, written) else value for value in values]
        first, last = len(interface.written), len(values) - len(buffers)
        results = iter(_kept_apart(values[first:last], leaves, model, interface.memories))
        for tensor, value in zip(written, values[:first] + values[last:], strict=True):
            tensor.copy_(value.detach())
        return interface.out_spec.unflatten(
            [next(results) if leaf is RESULT else leaf for leaf in interface.results]
        )

    names = [*interface.names, *interface.in_spec.child(1).context]
    vars(forward)["__signature__"] = inspect.Signature(
        [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    )
    vars(model)["forward"] = forward
    return model


def _is_view(value: Any, tensors: Sequence[Any]) -> bool:
    """The dialect's tensors are values, so its folds drop any copy, and a result may come out as a view."""
    return torch.is_tensor(value) and any(
        torch.is_tensor(tensor) and memory_of(value) is memory_of(tensor) for tensor in tensors
    )


def _kept_apart(
    results: list[Any], arguments: list[Any], model: nn.Module, memories: Sequence[int]
) -> list[Any]:
    """Copies each result that shares memory with something that it did not share it with in the original."""
    values, weights = list(arguments), [*model.parameters(), *model.buffers()]
    for index, result in enumerate(results, len(arguments)):
        others = [value for at, value in enumerate(values) if not memories or memories[at] != memories[index]]
        values.append(result.clone() if _is_view(result, others + weights) else result)
    return values[len(arguments) :]


def _equate_sizes(leaves: Sequence[Any], interface: Interface) -> None:
    first: dict[str, Any] = {}
    for leaf, argument in zip(leaves, interface.arguments, strict=True):
        for actual, size in zip(getattr(leaf, "shape", [leaf]), argument.sizes, strict=True):
            if size:
                torch._check(first.setdefault(size.name, actual) == actual)


def _export(model: nn.Module, interface: Interface) -> ExportedProgram:
    inputs = interface.in_spec.unflatten(
        [
            _IntWrapper(example) if any(sizes) and not torch.is_tensor(example) else example
            for example, sizes in interface.arguments
        ]
    )
    # A container, such as a cache, may have copied its tensors.
    dynamic = ShapesCollection()
    for leaf, (_, sizes) in zip(tree_leaves(inputs), interface.arguments, strict=True):
        if dims := {dim: size.as_dim() for dim, size in enumerate(sizes) if size}:
            dynamic[leaf] = dims if torch.is_tensor(leaf) else dims[0]
    # Otherwise the trace takes no size to be 1, and the program refuses inputs for which one is.
    with symbolic_shapes_config.patch(backed_size_oblivious=True), preserve_node_meta():  # type: ignore[attr-defined]
        return torch.export.export(model, *inputs, dynamic_shapes=dynamic or None)


def _name_layers(program: ExportedProgram, layers: Sequence[tuple[str, torch.fx.Node]]) -> None:
    """Profilers and quantizers find a layer by its op's stack of modules."""
    by_layer = dict(reversed(layers))
    by_op = {(layer, node.target): node for layer, node in reversed(layers)}
    for node in program.graph.nodes:
        layer = node.meta.pop("custom", {}).get(LAYER, "")
        if node.op != "call_function":
            continue
        node.meta.pop("stack_trace", None)
        if source := by_op.get((layer, node.target)) or by_layer.get(layer):
            node.meta |= {
                key: source.meta[key] for key in ("nn_module_stack", "stack_trace") if key in source.meta
            }
        elif path := as_path(layer):
            own = {path: (path, "torch.nn.modules.module.Module")}
            node.meta["nn_module_stack"] = {**node.meta.get("nn_module_stack", {}), **own}
