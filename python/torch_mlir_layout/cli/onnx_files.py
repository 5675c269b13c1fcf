"""Reads an ONNX file as torch-dialect IR."""

import math
from collections.abc import Iterator
from pathlib import Path

try:
    import onnx
except ImportError as error:
    raise ImportError("reading ONNX needs: pip install 'torch-mlir-layout[onnx]'") from error
import onnx.inliner
from onnx import external_data_helper as external
from torch_mlir import ir
from torch_mlir.extras import onnx_importer

from ..failures import CompileError, first_line
from ..mlir.modules import new_context
from ..mlir.stages import stage
from ..system.files import FileError

# torch-mlir converts many ops only from their version in this opset on.
_OLDEST_OPSET = 17
# Shape inference reads tensors of sizes and axes, which are small, and cannot take 2 GB of weights.
_SMALL_TENSOR = 1024


def read_onnx(path: str) -> tuple[ir.Module, set[str]]:
    """Return the module, and the files that hold the model's external data."""
    folder = Path(path).parent
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
        onnx.checker.check_model(path)
        files = {
            str(folder / external.ExternalDataInfo(tensor).location) for tensor in _external(model.graph)
        }
        for tensor in _external(model.graph):
            if math.prod(tensor.dims) <= _SMALL_TENSOR:
                external.load_external_data_for_tensor(tensor, str(folder))
        model = onnx.shape_inference.infer_shapes(_upgraded(model), data_prop=True)
        onnx.load_external_data_for_model(model, str(folder))
    except CompileError:
        raise
    except Exception as error:
        raise FileError(f"{path} is not a valid ONNX model: {first_line(error)}") from error
    return _import(model), files


def _external(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    yield from filter(external.uses_external_data, (*graph.initializer, *(item.t for item in attributes)))
    for attribute in attributes:
        if attribute.HasField("g"):
            yield from _external(attribute.g)


def _upgraded(model: onnx.ModelProto) -> onnx.ModelProto:
    opset = next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), None)
    if opset is None or opset >= _OLDEST_OPSET:
        return model
    try:
        # The converter drops a model's own functions.
        return onnx.version_converter.convert_version(
            onnx.inliner.inline_local_functions(model), _OLDEST_OPSET
        )
    except (RuntimeError, onnx.version_converter.ConvertError) as error:
        raise CompileError(f"upgrading ONNX opset {opset} to {_OLDEST_OPSET}", first_line(error)) from error


def _import(model: onnx.ModelProto) -> ir.Module:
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
