"""Lists of passes, ours and the stock ones. MLIR's reader of pipelines cannot be taught our passes' names."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from .._extension import native

_NAME = re.compile(r"\s*([^\s,(){}]*)\s*")


@dataclass(frozen=True)
class Step:
    """A pass or a named pipeline. MLIR joins neighbours that have the same anchors."""

    name: str
    options: str = ""
    anchors: tuple[str, ...] = ()
    """The ops that it is nested in, below the pipeline's own anchor."""

    add: Callable[[Any], None] | None = None
    """Adds it to a pass manager, if it is one of ours."""
    begins: str = ""
    """The name of the pipeline whose first pass it is."""
    ends: str = ""

    def add_to(self, manager: Any) -> None:
        self.add(manager) if self.add else manager.add(str(self))

    def __str__(self) -> str:
        nesting = "".join(f"{anchor}(" for anchor in self.anchors)
        options = f"{{{self.options}}}" if self.options else ""
        return nesting + self.name + options + ")" * len(self.anchors)


@dataclass(frozen=True)
class Pipeline:
    anchor: str
    steps: tuple[Step, ...]
    from_flags: bool = False
    """Flags say nothing of nesting, so each pass finds the op that it runs on."""


def native_steps(name: str, options: native.Options, anchors: tuple[str, ...] = ()) -> list[Step]:
    passes = native.passes_named(name, options)
    return as_pipeline(name, [Step(one.name, add=partial(one.add_to, anchors=anchors)) for one in passes])


def as_pipeline(name: str, steps: Sequence[Step]) -> list[Step]:
    """Mark the first and the last of `steps`, so that the IR can be printed around `name`."""
    steps = [replace(steps[0], begins=name), *steps[1:]]
    return [*steps[:-1], replace(steps[-1], ends=name)]


def parse_pipeline(text: str) -> Pipeline:
    """Read the likes of `builtin.module(func.func(cse, torch-fold-permutes{absorb=all}))`."""
    anchor, position = _read_name(text, 0)
    if not anchor or not text.startswith("(", position):
        raise ValueError("the pass pipeline must be wrapped in its anchor op, as in 'builtin.module(...)'")
    steps = []
    nesting = [anchor]
    position += 1
    while nesting:
        name, position = _read_name(text, position)
        if name and text.startswith("(", position):
            nesting.append(name)
            position += 1
            continue
        if name:
            options, position = _read_options(text, position)
            steps.append(Step(name, options, tuple(nesting[1:])))
        while nesting and text.startswith(")", position):
            nesting.pop()
            position = _skip_space(text, position + 1)
        if nesting:
            if not text.startswith(",", position):
                raise _expected("',' or ')'", position)
            position += 1
    if position < len(text):
        raise _expected("the end", position)
    return Pipeline(anchor, tuple(steps))


def _read_name(text: str, position: int) -> tuple[str, int]:
    match = _NAME.match(text, position)
    assert match  # The pattern matches the empty string too.
    return match[1], match.end()


def _read_options(text: str, start: int) -> tuple[str, int]:
    if not text.startswith("{", start):
        return "", start
    depth = 0
    for position in range(start, len(text)):
        depth += (text[position] == "{") - (text[position] == "}")
        if depth == 0:
            return text[start + 1 : position], _skip_space(text, position + 1)
    raise _expected("'}'", len(text))


def _skip_space(text: str, position: int) -> int:
    return len(text) - len(text[position:].lstrip())


def _expected(what: str, position: int) -> ValueError:
    return ValueError(f"expected {what} at column {position + 1} of the pass pipeline")
