"""Reads a model file of any supported kind as torch-dialect IR."""

import logging
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch_mlir import ir

from ..failures import first_line
from ..lowering import dialects_in
from ..mlir.modules import new_context
from ..mlir.stages import stage
from ..system.files import FileError, open_source

_HOW_TO_SAVE = "save the model with torch.export.save(torch.export.export(model, arguments), path)"


@dataclass(frozen=True)
class ModelFile:
    module: ir.Module
    examples: Sequence[np.ndarray] = ()
    """The example arguments that were saved with the model, if any."""
    data_files: Collection[str] = ()
    """Further files that belong to the model."""


def read_model(path: str, output_type: str) -> ModelFile:
    suffix = Path(path).suffix.lower()
    if suffix not in (".pt2", ".pt", ".pth", ".onnx"):
        return ModelFile(_read_mlir(path))
    # Say what is wrong with the path itself, before a library takes seconds to load and blames the content.
    try:
        open(path, "rb").close()
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    if suffix != ".onnx":
        return _read_pt2(path, output_type)

    from .onnx_files import read_onnx

    module, data_files = read_onnx(path)
    return ModelFile(module, data_files=data_files)


def _read_mlir(path: str) -> ir.Module:
    context = new_context()
    with open_source(path) as source, stage(f"reading {source.name}", context):
        module = source.parse(context)
    if "torch" not in dialects_in(module):
        raise FileError(f"{source.name} holds no torch-dialect IR; give the model as it is before lowering")
    return module


def _read_pt2(path: str, output_type: str) -> ModelFile:
    if not zipfile.is_zipfile(path):
        raise FileError(f"{path} is not a .pt2 archive, or is cut short; {_HOW_TO_SAVE}")

    import torch

    # Defines the quantize and dequantize ops that a model quantized with PT2E refers to.
    import torch.ao.quantization.fx._decomposed

    from ..importer import import_model
    from ..importer.tensors import to_arrays

    try:
        # Given a path, PyTorch insists on the suffix .pt2.
        with _logged_errors("torch.export") as causes, open(path, "rb") as file:
            program = torch.export.load(file)
    except Exception as error:
        cause = first_line(causes[0] if causes else error)
        raise FileError(f"torch.export.load cannot read {path}: {cause}; {_HOW_TO_SAVE}") from error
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
