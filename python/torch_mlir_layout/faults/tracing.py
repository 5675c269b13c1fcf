"""Traces a repair on the types of one op, and puts the result in the op's place.

A repair takes the op's operands in order, and the attributes of an ONNX op by name. A parameter that is
annotated as `np.ndarray` gets the values of a constant, and one annotated as `Tensor | float` gets a tensor
of rank 0 for a number that only a run can tell. Three keywords are filled in if it has them: `name` is the
op's, `result` the `TensorType` of its first result, and `output_type` the lowering to come, if known.
"""

import inspect
from collections.abc import Callable
from functools import lru_cache
from pickle import dumps, loads
from pkgutil import resolve_name
from typing import Any

import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map
from torch_mlir import ir
from torch_mlir.extras.fx_importer import TORCH_DTYPE_TO_MLIR_TYPE_ASM

from ..failures import first_line, logged_errors
from ..fx_importer import TRACING, new_importer
from ..hosts import host_of
from ..mlir.builder import Builder, replace_op
from ..mlir.modules import find_ops, public_functions
from ..mlir.torch_ops import Op, RunTime, Tensor, read_value, tensor_type
from .decomposing import prims_as_aten
from .fault import LINALG, STABLEHLO, CannotRepair, TensorType, ToBackend
from .fx import default_decompositions, repair_graph
from .fx.control_flow import tensor_assertion

_DTYPES = {name: dtype for dtype, name in TORCH_DTYPE_TO_MLIR_TYPE_ASM.items()}
_OF_NUMBERS = {"!torch.int": "si64", "!torch.float": "f64"}


def replace(op: Op, repair: str, output_type: str | None, to_backend: ToBackend) -> list[ir.Operation]:
    """Erase `op`, and return the ops that now compute its results."""
    function = resolve_name(repair)
    values: list[ir.Value] = []
    call = dumps((function, *_arguments(op, function, values)))
    text = _traced(call, output_type, to_backend)
    old = op.operation
    holder = host_of(old).ir.Module.parse(text, old.context)
    body = public_functions(holder)["main"].regions[0].blocks[0]
    *operations, end = (inner.operation for inner in body.operations)
    for new, result in zip(end.operands, op.results, strict=False):
        _check_same_type(new, result)
    if any(list(result.uses) for result in old.results[len(end.operands) :]):
        raise CannotRepair("more of its results are used")
    images, build = dict(zip(body.arguments, values, strict=True)), Builder.before(old)
    for inner in operations:
        if len(inner.regions):
            for nested in find_ops(copy := inner.clone(host_of(old).ir.InsertionPoint(old)).operation):
                for index, value in enumerate(nested.operands):
                    nested.operands[index] = images.get(value, value)
            build.created += find_ops(copy)
        else:
            copy = build.copy(inner, inner.name, (images[value] for value in inner.operands))
        images.update(zip(inner.results, copy.results, strict=True))
    for result, new in zip(old.results, (images[value] for value in end.operands), strict=False):
        if new.type != result.type and list(result.uses):
            new = build("torch.tensor_static_info_cast", result.type, new)
        result.replace_all_uses_with(new)
    old.erase()
    return build.created


def _check_same_type(value: ir.Value, wanted: Any) -> None:
    got = read_value(value)
    if wanted is not None and not (isinstance(got, Tensor) and isinstance(wanted, Tensor)):
        raise CannotRepair("its result is no tensor")
    if wanted is not None and (
        (got.rank, got.dtype) != (wanted.rank, wanted.dtype)
        or any(a != b and None not in (a, b) for a, b in zip(got.shape, wanted.shape, strict=True))
    ):
        raise CannotRepair(f"its result is declared as {wanted.value.type}, but would be {value.type}")


def _arguments(
    op: Op, function: Callable[..., Any], values: list[ir.Value]
) -> tuple[list[Any], dict[str, Any]]:
    """The repair's arguments and keywords, with a `TensorType` for each tensor that is added to `values`."""
    parameters = inspect.signature(function).parameters

    def type_of(tensor: Tensor) -> TensorType:
        if tensor.dtype not in _DTYPES:
            raise CannotRepair(f"it has a tensor of {tensor.dtype}")
        return TensorType(tensor.shape, _DTYPES[tensor.dtype])

    def convert(operand: Any, name: str, annotation: str) -> Any:
        if isinstance(operand, list):
            return [convert(item, name, annotation) for item in operand]
        if isinstance(operand, Tensor) and "ndarray" in annotation and operand.constant is not None:
            return operand.constant
        dtype = isinstance(operand, RunTime) and _OF_NUMBERS.get(str(operand.value.type))
        if dtype and "Tensor" in annotation and "float" in annotation:
            build = Builder.before(op.operation)
            operand = read_value(
                build("torch.prim.NumToTensor.Scalar", tensor_type([], dtype), operand.value)
            )
        if isinstance(operand, RunTime) or (
            isinstance(operand, Tensor) and "ndarray" in annotation and "Tensor" not in annotation
        ):
            raise CannotRepair(f"only a run can tell its {name}")
        if isinstance(operand, Tensor):
            values.append(operand.value)
            return type_of(operand)
        return operand

    positional = [p for p in parameters.values() if p.kind in (p.POSITIONAL_OR_KEYWORD, p.VAR_POSITIONAL)]
    slots = [positional[min(index, len(positional) - 1)] for index in range(len(op.operands))]
    arguments = [
        convert(operand, p.name, str(p.annotation)) for operand, p in zip(op.operands, slots, strict=True)
    ]
    keywords = dict(op.attributes)
    if "name" in parameters:
        keywords["name"] = op.name
    if "result" in parameters:
        keywords["result"] = type_of(op.result)
    return arguments, keywords


@lru_cache(maxsize=256)
def _traced(call: bytes, output_type: str | None, to_backend: ToBackend) -> str:
    function, arguments, keywords = loads(call)
    if "output_type" in inspect.signature(function).parameters:
        keywords["output_type"] = output_type

    def is_type(leaf: Any) -> bool:
        return isinstance(leaf, TensorType)

    def on_tensors(*tensors: torch.Tensor) -> list[torch.Tensor]:
        remaining = iter(tensors)
        operands = tree_map(
            lambda leaf: next(remaining) if is_type(leaf) else leaf, arguments, is_leaf=is_type
        )
        return tree_leaves(function(*operands, **keywords))

    types = list(filter(is_type, tree_leaves(arguments, is_leaf=is_type)))
    try:
        with (
            TRACING,
            _disable_current_modes(),
            torch.inference_mode(False),
            torch.no_grad(),
            logged_errors(FakeTensorMode.__module__),
        ):
            graph = _trace(on_tensors, types, output_type)
        repair_graph(graph, {})
        if output_type == LINALG:
            tensor_assertion(graph, {})
        importer = new_importer(None)
        importer.import_graph_module(graph)
        if output_type != STABLEHLO:
            _dequantize_as_the_fusion_expects(importer.module)
        to_backend(importer.module, output_type)
    except (AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise CannotRepair(f"PyTorch cannot trace it: {first_line(error)}") from error
    return str(importer.module)


def _dequantize_as_the_fusion_expects(module: ir.Module) -> None:
    """Only these ops lead to an integer kernel, and PyTorch cannot trace them."""
    for op in find_ops(module.operation, "torch.quantized_decomposed.dequantize_per_tensor"):
        build, kind = Builder.before(op), str(op.operands[0].type).replace("si8", "!torch.qint8")
        scaled = build("torch.aten._make_per_tensor_quantized_tensor", kind, *op.operands[:3])
        replace_op(op, build("torch.aten.dequantize.self", op.result.type, scaled))


def _trace(
    function: Callable[..., Any], types: list[TensorType], output_type: str | None
) -> torch.fx.GraphModule:
    # A dynamic size has no example value, so that the trace cannot assume anything of it.
    shapes = ShapeEnv()
    with FakeTensorMode(shape_env=shapes, allow_non_fake_inputs=True), shapes.ignore_fresh_unbacked_symbols():
        tensors = [
            torch.empty([_unknown_size(shapes) if s is None else s for s in kind.shape], dtype=kind.dtype)
            for kind in types
        ]
    table = prims_as_aten() | default_decompositions(output_type or "torch")
    graph = make_fx(function, table, tracing_mode="symbolic", _allow_non_fake_inputs=True)(*tensors)
    graph.graph.eliminate_dead_code()
    graph.recompile()
    return graph


def _unknown_size(shapes: ShapeEnv) -> torch.SymInt:
    size = shapes.create_unbacked_symint()
    torch._check(size >= 1)
    return size
