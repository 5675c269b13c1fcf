"""Runs a module of TOSA that has ops of a chip's own, with PyTorch's implementation of each.

No engine can call back, so such an op's operands become further results, and its results further arguments.
The function then runs once for each, and once more.
"""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from torch_mlir import ir

from ..mlir.builder import Builder
from ..mlir.modules import clone, find_ops, public_functions, terminator, text_of
from ..mlir.signature import Signature, ValueType
from ..runner import Engine
from ..runner.declaration import Declaration
from ..runner.function import CompiledFunction
from ..targets import Target
from .trials import NoReference, load_checked

Kernel = Callable[[Sequence[np.ndarray]], list[np.ndarray]]


def has_custom_ops(module: ir.Module) -> bool:
    return bool(find_ops(module.operation, "tosa.custom"))


def _in_pytorch(op: ir.Operation, target: Target) -> Kernel:
    import torch

    from ..importer.pytorch.tensors import from_numpy, to_arrays

    domain, name, text = (
        text_of(op.attributes[key]) for key in ("domain_name", "operator_name", "implementation_attrs")
    )
    packet, _, overload = name.partition(".")
    function = getattr(getattr(getattr(torch.ops, domain), packet, None), overload or "default", None)
    if function is None:
        raise NoReference(f"PyTorch has no implementation of {domain}::{name} here")
    orders = target.own_op(f"{domain}.{name}") or {}

    def turned(arrays: Sequence[np.ndarray], side: str, invert: Callable[[Any], Any]) -> list[np.ndarray]:
        given = dict(enumerate(orders.get(side, ())))
        return [
            x.transpose(invert(given[i])) if len(given.get(i, ())) == x.ndim > 0 else x
            for i, x in enumerate(arrays)
        ]

    def call(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        tensors = [from_numpy(np.array(x, order="C")) for x in turned(arrays, "operands", np.argsort)]
        arguments = json.loads(text, object_hook=lambda entry: tensors[entry["tensor"]])
        names = [one.name for one in function._schema.arguments]
        return turned(to_arrays(function(**dict(zip(names, arguments, strict=False)))), "results", tuple)

    return call


def _outline(function: ir.OpView, target: Target) -> list[tuple[Kernel, int, int]]:
    """Returns each op's kernel, with the number of its operands and of its results."""
    body, steps = function.regions[0].blocks[0], []
    end = terminator(body)
    for op in find_ops(function.operation, "tosa.custom"):
        if op.parent != function.operation:
            raise NoReference("an op of the chip's own lies in a loop or a branch")
        steps.append((_in_pytorch(op, target), len(op.operands), len(op.results)))
        for result in op.results:
            result.replace_all_uses_with(body.add_argument(result.type, op.location))
        longer = Builder.before(end).create("func.return", [], *end.operands, *op.operands)
        for old in (end, op):
            old.erase()
        end = longer
    for key in set(function.attributes) - {"sym_name", "sym_visibility"}:
        del function.attributes[key]
    kind = ir.FunctionType.get(body.arguments.types, [value.type for value in end.operands], function.context)
    function.attributes["function_type"] = ir.TypeAttr.get(kind, function.context)
    return steps


def _call(
    inner: CompiledFunction,
    steps: list[tuple[Kernel, int, int]],
    signature: Signature,
    arrays: list[np.ndarray],
) -> tuple[np.ndarray, ...]:
    def zeros(kind: ValueType) -> np.ndarray:
        return np.zeros([size or 1 for size in kind.shape], kind.dtype)

    known, first = list(arrays), len(signature.results)
    for kernel, operands, _ in (*steps, (None, 0, 0)):
        results = inner(*known, *map(zeros, inner.signature.arguments[len(known) :]))
        known += kernel(results[first : first + operands]) if kernel else ()
        first += operands
    return tuple(x.view(kind.dtype) for x, kind in zip(results, signature.results, strict=False))


def load_with_pytorchs_kernels(
    module: ir.Module, engine: Engine, target: Target
) -> dict[str, CompiledFunction]:
    """Raises `NoReference` if PyTorch lacks one."""
    outlined = clone(module)
    steps = {name: _outline(function, target) for name, function in public_functions(outlined).items()}
    inner = load_checked(outlined, engine)
    return {
        name: CompiledFunction(name, Declaration.of(function), partial(_call, inner[name], steps[name]))
        for name, function in public_functions(module).items()
    }
