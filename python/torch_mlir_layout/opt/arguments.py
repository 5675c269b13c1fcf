"""Splits a command line into flags and inputs, by the rules of LLVM's tools."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .pipeline import OUR_PASSES

# These take the next word as their value when they have no "=".
_NEED_A_VALUE = frozenset(
    {
        "emit-bytecode-producer",
        "emit-bytecode-version",
        "mlir-diagnostic-verbosity-level",
        "mlir-elide-elementsattrs-if-larger",
        "mlir-elide-resource-strings-if-larger",
        "mlir-output-format",
        "mlir-pass-statistics-display",
        "mlir-print-elementsattrs-with-hex-if-larger",
        "mlir-print-ir-after",
        "mlir-print-ir-before",
        "mlir-print-ir-tree-dir",
        "mlir-timing-display",
        "o",
        "output-split-marker",
        "p",
        "pass-pipeline",
    }
)
PIPELINE_FLAGS = ("pass-pipeline", "p")


@dataclass(frozen=True)
class Flag:
    name: str
    value: str | None

    def __str__(self) -> str:
        name = f"-{self.name}" if len(self.name) == 1 else f"--{self.name}"
        return name if self.value is None else f"{name}={self.value}"


def expand_response_files(words: Sequence[str]) -> list[str]:
    """Replace each `@file` by the words in it. As in LLVM, one that cannot be read stays a word."""
    expanded = []
    for word in words:
        try:
            expanded += shlex.split(os.fsdecode(Path(word[1:]).read_bytes())) if word[:1] == "@" else [word]
        except (OSError, ValueError):
            expanded.append(word)
    return expanded


def split(words: Sequence[str]) -> Iterator[Flag | str]:
    """Yield a Flag for each flag and a string for each input path."""
    rest = iter(words)
    for word in rest:
        if word == "--":
            yield from rest
        elif word == "-" or not word.startswith("-"):
            yield word
        else:
            name, equals, value = word[1:].removeprefix("-").partition("=")
            if equals:
                yield Flag(name, value)
            else:
                yield Flag(name, next(rest, None) if name in _NEED_A_VALUE else None)


def names_our_pass(words: Sequence[str]) -> bool:
    names = set()
    for flag in split(words):
        if isinstance(flag, Flag):
            names.add(flag.name)
            if flag.name in PIPELINE_FLAGS and flag.value:
                names.update(re.findall(r"[\w.-]+", _without_options(flag.value)))
    return not names.isdisjoint(OUR_PASSES)


def _without_options(pipeline: str) -> str:
    # Stock pipelines have an option that is also called decompose-complex-ops.
    removed = 1
    while removed:
        pipeline, removed = re.subn(r"\{[^{}]*\}", " ", pipeline)
    return pipeline
