"""Reads a model file of any supported kind as torch-dialect IR."""

import re
import zipfile
from pathlib import Path

from torch_mlir import ir

from ..failures import CompileError
from ..hosts import IREE, TORCH_MLIR, Host
from ..lowering import dialects_in
from ..mlir.sources import needs_iree, parse
from ..mlir.stages import stage
from ..system.files import FileError, Source, open_source
from .model import ModelFile
from .sizes import Sizes, fix_sizes

# This command has no such flag.
_ADVICE_FOR_MLIR_TOOLS = re.compile(r"\. If this is intended, please .*?(MLIR tool used|opt tool used)\.?")


def read_model(path: str, output_type: str, sizes: Sizes) -> ModelFile:
    suffix = Path(path).suffix.lower()
    if suffix not in (".pt2", ".pt", ".pth", ".onnx"):
        return _read_mlir(path, sizes)
    # Say what is wrong with the file itself, before a library takes seconds to load and blames the content.
    try:
        open(path, "rb").close()
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    if suffix == ".onnx":
        from .onnx import read_onnx

        return read_onnx(path, sizes)
    _check_export(path)
    from .pt2 import read_export

    return read_export(path, output_type, sizes)


def _read_mlir(path: str, sizes: Sizes) -> ModelFile:
    with open_source(path) as source:
        try:
            module = _parse(source, TORCH_MLIR)
        except CompileError as error:
            if not needs_iree(source, error.cause):
                raise
            module = _parse(source, IREE)
    if "torch" not in dialects_in(module):
        raise FileError(f"{source.name} holds no torch-dialect IR; give the model as it is before lowering")
    if sizes:
        fix_sizes(module, sizes)
    return ModelFile(module)


def _parse(source: Source, host: Host) -> ir.Module:
    context = host.new_context()
    try:
        with stage(f"reading {source.name}", context):
            return parse(source, context)
    except CompileError as error:
        raise CompileError(error.stage, _ADVICE_FOR_MLIR_TOOLS.sub("", error.cause)) from None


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
