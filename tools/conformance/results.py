"""The verdict on each case of a sweep, kept in a file of its own so that runs add up."""

import hashlib
from enum import StrEnum
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import msgspec

import torch_mlir_layout
from torch_mlir_layout.system.files import atomic_output

_DEPENDENCIES = ("torch", "torch-mlir", "iree-base-compiler", "onnx", "onnxruntime")


class Kind(StrEnum):
    """The kinds of verdict, from the best to the worst."""

    LEFT_OUT = "left-out"
    MATCH = "match"
    UNGUARDED = "unguarded"
    """The call fails a guard on linalg. This output has no guards, and gave no wrong finite number."""
    REFUSED = "refused"
    ILLEGAL = "illegal"
    HANG = "hang"
    CRASH = "crash"
    WRONG = "wrong"

    @property
    def severity(self) -> int:
        return list(Kind).index(self)

    @property
    def is_fault(self) -> bool:
        return self.severity > Kind.REFUSED.severity


class Verdict(NamedTuple):
    kind: Kind
    detail: str = ""


def refusal(message: str) -> Verdict:
    """The verdict on an error. If it comes from Arm's tools, the package has written illegal TOSA."""
    is_from_arm = "reference model" in message or "converter" in message
    return Verdict(Kind.ILLEGAL if is_from_arm else Kind.REFUSED, message)


class Result(msgspec.Struct):
    verdict: Verdict
    seconds: float
    """The processor time of the case and of the tools that it ran, or 0 if its process died."""
    build: str
    """The `current_build` that gave the verdict."""


def current_build() -> str:
    """A digest of all that a verdict depends on: the package, these sweeps and the libraries."""
    digest = hashlib.sha256(" ".join(map(metadata.version, _DEPENDENCIES)).encode())
    for folder in (Path(torch_mlir_layout.__file__).parent, Path(__file__).parent):
        for path in sorted(folder.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def get(self, name: str) -> Result | None:
        path = self.folder / f"{name}.json"
        return msgspec.json.decode(path.read_bytes(), type=Result) if path.exists() else None

    def save(self, name: str, result: Result) -> None:
        with atomic_output(self.folder / f"{name}.json") as file:
            file.write(msgspec.json.encode(result))
