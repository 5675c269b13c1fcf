"""Reads a program saved by `torch.export.save` as torch-dialect IR."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch

# Defines the quantize and dequantize ops that a model quantized with PT2E refers to.
import torch.ao.quantization.fx._decomposed
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind

from ..failures import CompileError, first_line
from ..importer import import_model
from ..importer.tensors import is_passed, to_arrays
from ..system.files import FileError
from ..verification.eager import run_eagerly
from .model_file import ModelFile, Oracle
from .sizes import Sizes


def read_export(path: str, output_type: str, sizes: Sizes) -> ModelFile:
    try:
        # Given a path, PyTorch insists on the suffix .pt2.
        with _logged_errors("torch.export") as causes, open(path, "rb") as file:
            program = torch.export.load(file)
    except Exception as error:
        cause = first_line(causes[0] if causes else error)
        raise FileError(f"torch.export.load cannot read {path}: {cause}") from error
    return ModelFile(
        import_model(_with_sizes(program, sizes) if sizes else program, output_type=output_type),
        Oracle("eager PyTorch", partial(_run, program)),
        to_arrays(program.example_inputs),
    )


def _inputs_of(program: ExportedProgram) -> list[Any]:
    """What the tracing saw of each leaf of the arguments: a fake tensor, a symbol or a constant."""
    pairs = zip(program.graph.find_nodes(op="placeholder"), program.graph_signature.input_specs, strict=True)
    return [node.meta.get("val") for node, spec in pairs if spec.kind == InputKind.USER_INPUT]


def _with_sizes(program: ExportedProgram, sizes: Sizes) -> ExportedProgram:
    """Export again, since PyTorch decomposes many ops better once it knows their sizes."""
    leaves = _inputs_of(program)
    passed = [index for index, leaf in enumerate(leaves) if is_passed(leaf)]
    declared = [
        tuple(size if isinstance(size, int) else str(size) for size in getattr(leaves[index], "shape", ()))
        for index in passed
    ]
    shapes = sizes.resolve(declared)
    if shapes == declared:
        return program
    for position, (index, shape) in enumerate(zip(passed, shapes, strict=True)):
        fixed = [size for size in shape if isinstance(size, int)]
        if len(fixed) < len(shape):
            raise ValueError(f"argument {position} is still {list(shape)}; give its sizes with --shape too")
        if isinstance(leaves[index], torch.Tensor):
            leaves[index] = torch.zeros(fixed, dtype=leaves[index].dtype)
    try:
        return torch.export.export(program.module(), *program.call_spec.in_spec.unflatten(leaves))
    except Exception as error:
        raise CompileError("fixing the sizes", first_line(error)) from error


def _run(program: ExportedProgram, *arrays: np.ndarray) -> list[np.ndarray]:
    remaining = iter(arrays)

    def value_of(leaf: Any) -> Any:
        array = next(remaining)
        if isinstance(leaf, torch.Tensor):
            flat = torch.tensor(array.reshape(-1).view(np.uint8))
            return flat.view(leaf.dtype).reshape(array.shape)
        # The program holds only for the constants that it was traced with.
        return leaf if isinstance(leaf, bool | int | float) else array.item()

    leaves = [value_of(leaf) if is_passed(leaf) else leaf for leaf in _inputs_of(program)]
    try:
        return run_eagerly(program.module(), program.call_spec.in_spec.unflatten(leaves))
    except (AssertionError, IndexError, RuntimeError) as error:
        raise ValueError(
            f"eager PyTorch cannot run the model on these arguments: {first_line(error)}"
        ) from error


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
