"""Reads a model file of any supported kind as torch-dialect IR."""

import logging
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch_mlir import ir

from ..failures import CompileError, first_line
from ..lowering import dialects_in
from ..mlir.modules import new_context
from ..mlir.stages import stage
from ..system.files import FileError, open_source


@dataclass(frozen=True)
class ModelFile:
    module: ir.Module
    examples: Sequence[np.ndarray] = ()
    """The example arguments that were saved with the model, if any."""


def read_model(path: str, output_type: str) -> ModelFile:
    suffix = Path(path).suffix.lower()
    if suffix not in (".pt2", ".onnx"):
        return ModelFile(_read_mlir(path))
    # Say what is wrong with the path itself, before a library takes seconds to load and blames the content.
    try:
        open(path, "rb").close()
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    return _read_pt2(path, output_type) if suffix == ".pt2" else ModelFile(_read_onnx(path))


def _read_mlir(path: str) -> ir.Module:
    context = new_context()
    with open_source(path) as source, stage(f"reading {source.name}", context):
        module = source.parse(context)
    if "torch" not in dialects_in(module):
        raise FileError(f"{source.name} holds no torch-dialect IR; give the model as it is before lowering")
    return module


def _read_pt2(path: str, output_type: str) -> ModelFile:
    if not zipfile.is_zipfile(path):
        raise FileError(f"{path} is not a .pt2 archive, or is cut short")

    import torch

    # Defines the quantize and dequantize ops that a model quantized with PT2E refers to.
    import torch.ao.quantization.fx._decomposed

    from ..importer import import_model
    from ..importer.tensors import to_arrays

    try:
        with _logged_errors("torch.export") as causes:
            program = torch.export.load(path)
    except Exception as error:
        cause = first_line(causes[0] if causes else error)
        raise FileError(f"torch.export.load cannot read {path}: {cause}") from error
    return ModelFile(import_model(program, output_type=output_type), to_arrays(program.example_inputs))


@contextmanager
def _logged_errors(name: str) -> Iterator[list[BaseException]]:
    """Collect what a logger would print. PyTorch logs a failed load's real cause, with a traceback."""
    errors = []

    def collect(record: logging.LogRecord) -> bool:
        if record.exc_info and record.exc_info[1]:
            errors.append(record.exc_info[1])
        return False

    logger = logging.getLogger(name)
    logger.addFilter(collect)
    try:
        yield errors
    finally:
        logger.removeFilter(collect)


def _read_onnx(path: str) -> ir.Module:
    try:
        import onnx
    except ImportError as error:
        raise ImportError("reading ONNX needs: pip install 'torch-mlir-layout[onnx]'") from error
    from torch_mlir.extras import onnx_importer

    try:
        # Weights in external files come last, since shape inference cannot take more than 2 GB.
        model = onnx.load(path, load_external_data=False)
        onnx.checker.check_model(path)
        model = onnx.shape_inference.infer_shapes(model, data_prop=True)
        onnx.load_external_data_for_model(model, str(Path(path).parent))
    except Exception as error:
        raise FileError(f"{path} is not a valid ONNX model: {first_line(error)}") from error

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
