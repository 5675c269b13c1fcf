"""Reads a PyTorch model, or a file of ONNX, `torch.export` or MLIR, as a `Model`.

Each reader is imported when it is needed, since PyTorch takes seconds to load and ONNX is optional.
"""

from __future__ import annotations

import os
import sys
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from torch_mlir import ir

from ..mlir.modules import clone
from ..system.files import FileError
from .mlir import read_mlir, read_module
from .model import Model
from .sizes import Sizes

if TYPE_CHECKING:
    import onnx
    import torch

    Source: TypeAlias = (
        torch.nn.Module | torch.export.ExportedProgram | onnx.ModelProto | ir.Module | str | os.PathLike[str]
    )
    ExampleArgs: TypeAlias = torch.Tensor | np.ndarray | Sequence[Any]

__all__ = ["Model", "import_model", "read"]


def import_model(model: Source, example_args: ExampleArgs = (), **keywords: Any) -> ir.Module:
    """Return the raw IR of `model`, with channel shuffles still whole. It takes the keywords of `read`."""
    return read(model, example_args, **keywords).module


def read(
    model: Source, example_args: ExampleArgs = (), *, output_type: str = "torch", **keywords: Any
) -> Model:
    """`output_type` names the lowering that will follow, which decides PyTorch's default decompositions.

    A PyTorch model takes the keywords of `torch_mlir.fx.export_and_import`, and as there unknown ones go to
    its `forward`. Anything else takes `shapes` and `dynamic_size`, which fix its dynamic sizes.
    """
    is_proto = isinstance(model, getattr(sys.modules.get("onnx"), "ModelProto", ()))
    if not is_proto and not isinstance(model, ir.Module | str | os.PathLike):
        from .pytorch import read_pytorch

        return read_pytorch(model, example_args, output_type, keywords)
    if unknown := keywords.keys() - {"shapes", "dynamic_size"}:
        raise TypeError(f"only a PyTorch model takes {', '.join(sorted(unknown))}")
    sizes = Sizes(**keywords)
    if is_proto:
        found = _read_onnx(model, sizes)
    elif isinstance(model, ir.Module):
        found = read_module(clone(model), "the module", sizes)
    else:
        found = _read_file(str(model), output_type, sizes)
    examples = example_args if isinstance(example_args, Sequence) else [example_args]
    if len(examples) == len(found.constraints.shapes):
        Sizes({index: np.shape(x) for index, x in enumerate(examples)}).resolve(
            found.constraints.shapes, found.argument_names
        )
    return replace(found, examples=lambda: list(map(_to_array, examples))) if examples else found


def _to_array(value: Any) -> np.ndarray:
    if not hasattr(value, "detach"):
        return np.asarray(value)
    from ..fx_importer import to_numpy

    return to_numpy(value)


def _read_onnx(source: str | onnx.ModelProto, sizes: Sizes) -> Model:
    from .onnx import layers, read_onnx

    return replace(read_onnx(source, sizes), layers=partial(layers.read_layers, source, sizes))


def _read_file(path: str, output_type: str, sizes: Sizes) -> Model:
    suffix = Path(path).suffix.lower()
    if suffix not in (".pt2", ".pt", ".pth", ".onnx"):
        return read_mlir(path, sizes)
    # Say what is wrong with the file itself, before a library takes seconds to load and blames the content.
    try:
        open(path, "rb").close()
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    if suffix == ".onnx":
        return _read_onnx(path, sizes)
    _check_export(path)
    from .pt2 import read_export

    return read_export(path, output_type, sizes)


def _check_export(path: str) -> None:
    advice = "save the model with torch.export.save(torch.export.export(model, arguments), path)"
    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
    except zipfile.BadZipFile:
        entries = []
    # An archive that has lost its end still opens, as one of those that it holds.
    if min((entry.header_offset for entry in entries), default=None) != 0:
        raise FileError(f"{path} is not a .pt2 archive, or is cut short; {advice}")
    if any(entry.filename.endswith("/data.pkl") for entry in entries):
        raise FileError(f"{path} comes from torch.save or TorchScript; {advice}")
