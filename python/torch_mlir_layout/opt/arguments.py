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
        "irdl-file",
        "load-dialect-plugin",
        "load-pass-plugin",
        "log-actions-to",
        "log-mlir-actions-filter",
        "mlir-debug-counter",
        "mlir-diagnostic-verbosity-level",
        "mlir-elide-elementsattrs-if-larger",
        "mlir-elide-resource-strings-if-larger",
        "mlir-generate-reproducer",
        "mlir-output-format",
        "mlir-pass-pipeline-crash-reproducer",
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
        "profile-actions-to",
        "remark-format",
        "remark-policy",
        "remarks-filter",
        "remarks-filter-analyse",
        "remarks-filter-failed",
        "remarks-filter-missed",
        "remarks-filter-passed",
        "remarks-output-file",
    }
)
PIPELINE_FLAGS = ("pass-pipeline", "p")
HELP_FLAGS = ("h", "help", "help-hidden", "help-list", "help-list-hidden", "list-passes")
_QUESTIONS = (*HELP_FLAGS, "version", "show-dialects")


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


def question(words: Sequence[str]) -> Flag | None:
    """The first flag that asks about the tool itself, so that nothing is read or written."""
    return next((flag for flag in split(words) if isinstance(flag, Flag) and flag.name in _QUESTIONS), None)


def named_files(words: Sequence[str]) -> tuple[str | None, str | None]:
    """The input, if it is one ordinary file, and the output, unless it is standard output."""
    items = list(split(words))
    paths = [item for item in items if isinstance(item, str)]
    outputs = ["-", *(item.value for item in items if isinstance(item, Flag) and item.name == "o")]
    is_file = len(paths) == 1 and paths[0] != "-" and os.path.isfile(paths[0])
    return paths[0] if is_file else None, None if outputs[-1] == "-" else outputs[-1]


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
