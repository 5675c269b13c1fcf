"""Reads the place in the PyTorch source out of a printed MLIR location."""

import re
from dataclasses import dataclass

_STRING = r'"((?:[^"\\]|\\.)*)"'
# A string is a file when a line number follows it; otherwise it is a name.
_PART = re.compile(_STRING + r"(?::(\d+)(?::(\d+))?)?")
_TORCH_FILE = re.compile(r"(^|/)((site|dist)-packages/torch|torch_mlir_layout)/")


@dataclass(frozen=True)
class Place:
    """Where an op came from. A part that the location does not give is empty."""

    layer: str
    """The submodule's path, or the ONNX node's name."""
    source: str
    """`file:line` of the innermost call that is not in PyTorch itself, nor in this package."""

    @property
    def label(self) -> str:
        """The layer in words. The children of an `nn.Sequential` at the top have only a number for a name."""
        return re.sub(r"^(\d+|\*)(?=\.|$)", r"model[\1]", self.layer)

    @property
    def clause(self) -> str:
        """The words to put after an op's name."""
        return f" in layer {self.layer}" if self.layer else f" at {self.source}" if self.source else ""

    def __str__(self) -> str:
        return f"{self.source} ({self.label})" if self.source and self.layer else self.source or self.label


def parts_of(location: str) -> list[tuple[str, str, str]]:
    """Each name, and each file with its line and column, in order."""
    # From the printed form: `filename` aborts on a name that is not UTF-8, and hosts differ in their classes.
    return [(_unescape(text), line, column) for text, line, column in _PART.findall(location)]


def place_of(location: str) -> Place:
    parts = parts_of(location)
    names = [text for text, line, _ in parts if not line]
    frames = [f"{text}:{line}" for text, line, _ in parts if line and not _TORCH_FILE.search(text)]
    return Place(layer=next(iter(names), ""), source=next(iter(frames), ""))


def _unescape(text: str) -> str:
    """Undo MLIR's string escapes: two hex digits for a byte, or a doubled backslash."""
    raw = re.sub(
        rb"\\([0-9A-F]{2})|\\(.)",
        lambda match: bytes.fromhex(match[1].decode()) if match[1] else match[2],
        text.encode(),
    )
    return raw.decode(errors="replace")
