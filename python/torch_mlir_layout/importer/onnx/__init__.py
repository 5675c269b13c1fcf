"""Reads an ONNX model as torch-dialect IR."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

try:
    import onnx
except ImportError as error:
    raise ImportError("reading ONNX needs: pip install 'torch-mlir-layout[onnx]'") from error
from onnx import external_data_helper as external
from torch_mlir import ir
from torch_mlir.extras import onnx_importer

from ...failures import CompileError, first_line
from ...mlir.modules import MAY_ROUND_ACTIVATIONS, new_context, public_functions
from ...mlir.names import Names, with_names
from ...mlir.stages import stage
from ...system.files import FileError
from ..model import Model
from ..sizes import Constraints, Shape, Sizes
from . import contrib, shapes
from .graphs import make_inner_inputs_unique, nodes_in
from .opsets import OLDEST_OPSET, opset_of, upgraded
from .runtime import onnx_runtime
from .simplify import inline_functions, simplify
from .source import folder_of, load, name_of
from .tensors import external_tensors, load_small_tensors, tensors_in

_LISTED_DTYPES = (onnx.TensorProto.FLOAT, onnx.TensorProto.INT32, onnx.TensorProto.INT64)
_MOST_LISTED = 8


def read_onnx(source: str | onnx.ModelProto, sizes: Sizes) -> Model:
    path, folder = name_of(source), folder_of(source)
    try:
        model = load(source)
        contrib.check_model(source)
        files = {
            str(folder / external.ExternalDataInfo(tensor).location)
            for tensor in external_tensors(model.graph)
        }
        load_small_tensors(model, folder)
    except Exception as error:
        raise FileError(f"{path} is not a valid ONNX model: {first_line(error)}") from error
    for index, node in enumerate(model.graph.node):
        # An error deep in a lowering can then still say which op it comes from.
        node.name = node.name or f"{node.op_type}_{index}"
    model = inline_functions(model)
    contrib.move_stray_op(model)
    shapes.clear_negative_sizes(model.graph)
    make_inner_inputs_unique(model.graph)
    model = upgraded(model)
    if sizes:
        _fix_sizes(model.graph, sizes)
    declared = list(map(_shape_of, _arguments(model.graph)))
    shapes.name_dynamic_sizes(model.graph)
    try:
        model = shapes.inferred(model)
        shapes.expand_free_sizes(model.graph)
        simplify(model)
        model = onnx.shape_inference.infer_shapes(model, data_prop=True)
        onnx.load_external_data_for_model(model, str(folder))
    except Exception as error:
        raise FileError(f"{path} is not a valid ONNX model: {first_line(error)}") from error
    shapes.check_ranks(model.graph)
    _store_as_the_importer_reads(model.graph)
    contrib.fix_head_sizes(model.graph)
    arguments, results = (
        [value.name for value in side] for side in (_arguments(model.graph), model.graph.output)
    )
    # A size that has no name in the file has got one since.
    declared = [
        tuple(new if isinstance(new, int) else old for old, new in zip(shape, _shape_of(value), strict=True))
        for shape, value in zip(declared, _arguments(model.graph), strict=True)
    ]
    constraints = contrib.with_lengths(Constraints(declared), model.graph, arguments)
    contrib.check_lengths_once(model.graph)
    may_round = contrib.allows_bytes(model.graph)
    module = _import(model)
    conditions = [
        *_equal_sizes(arguments, declared),
        *(with_names(one, arguments) for one in constraints.conditions),
    ]
    for function in public_functions(module).values():
        Names(arguments, results, conditions).write(function)
        if may_round:
            function.attributes[MAY_ROUND_ACTIVATIONS] = ir.UnitAttr.get(module.context)
    return Model(module, onnx_runtime(source), arguments, results, constraints, data_files=files)


def _equal_sizes(names: Sequence[str], declared: Sequence[Shape]) -> Iterator[str]:
    first: dict[str, str] = {}
    for name, shape in zip(names, declared, strict=True):
        for dim, size in enumerate(shape):
            own = f"{name}.shape[{dim}]"
            if isinstance(size, str) and first.setdefault(size, own) != own:
                yield f"{own} == {first[size]}"


def _arguments(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def _shape_of(value: onnx.ValueInfoProto) -> Shape:
    return tuple(
        dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None
        for dim in value.type.tensor_type.shape.dim
    )


def _fix_sizes(graph: onnx.GraphProto, sizes: Sizes) -> None:
    arguments = _arguments(graph)
    shapes = sizes.resolve(list(map(_shape_of, arguments)), [value.name for value in arguments])
    for value, shape in zip(arguments, shapes, strict=True):
        for dim, size in zip(value.type.tensor_type.shape.dim, shape, strict=True):
            if isinstance(size, int):
                dim.dim_value = size


def _store_as_the_importer_reads(graph: onnx.GraphProto) -> None:
    """It reads raw bytes of every dtype, and lists of some. Only a list gives a constant that folds."""
    for attribute in (
        one for node in nodes_in(graph) if node.op_type == "Constant" for one in node.attribute
    ):
        if attribute.name.startswith(("value_int", "value_float")):
            values = np.array(
                onnx.helper.get_attribute_value(attribute), "i8" if "int" in attribute.name else "f4"
            )
            attribute.CopyFrom(onnx.helper.make_attribute("value", onnx.numpy_helper.from_array(values)))
    for tensor in tensors_in(graph):
        is_listed = tensor.data_type in _LISTED_DTYPES and 0 < math.prod(tensor.dims) <= _MOST_LISTED
        if tensor.data_type != onnx.TensorProto.STRING and tensor.HasField("raw_data") == is_listed:
            values = onnx.numpy_helper.to_array(tensor)
            tensor.CopyFrom(
                onnx.helper.make_tensor(
                    tensor.name, tensor.data_type, values.shape, values, raw=not is_listed
                )
            )


def _import(model: onnx.ModelProto) -> ir.Module:
    for node in nodes_in(model.graph):
        # torch-mlir tells some forms of an op by the number of its inputs.
        while node.input and not node.input[-1] and node.op_type != "Loop":
            node.input.pop()
        # The importer drops the domain, and would take the op for another of that name.
        if node.domain not in ("", "ai.onnx", contrib.DOMAIN) or contrib.is_repaired(node):
            node.op_type = f"{node.domain}.{node.op_type}"
    if opset_of(model) is None:
        model.opset_import.add(version=OLDEST_OPSET)
    context = new_context()
    with stage("importing ONNX", context):
        try:
            info = onnx_importer.ModelInfo(model)
            module = info.create_module(context=context)
            onnx_importer.NodeImporter.define_function(info.main_graph, module.operation).import_all()
        except Exception as error:
            raise CompileError("importing ONNX", first_line(error)) from error
        module.operation.verify()
    return module
