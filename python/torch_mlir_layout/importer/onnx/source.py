"""An ONNX model as it is given: a path, or a `ModelProto` whose external data is in the working folder."""

import copy
from pathlib import Path

import onnx


def load(source: str | onnx.ModelProto) -> onnx.ModelProto:
    """A copy that may be changed, without its external data."""
    if isinstance(source, str):
        return onnx.load(source, format="protobuf", load_external_data=False)
    return copy.deepcopy(source)


def folder_of(source: str | onnx.ModelProto) -> Path:
    return Path(source).parent if isinstance(source, str) else Path()


def name_of(source: str | onnx.ModelProto) -> str:
    return source if isinstance(source, str) else "the ModelProto"
