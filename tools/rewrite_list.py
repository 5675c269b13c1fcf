"""Makes docs/rewrites.md from Pipeline.cpp, the comment that opens each rewrite's file, and its lit test."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

from .lit_examples import example

ROOT = Path(__file__).parents[1]
_PIPELINE = ROOT / "lib/Passes/Pipeline.cpp"

_INTRODUCTION = """\
# Rewrites

A rewrite is a change to the program that is more than a choice of layout. This page lists them all, by the
[pass](opt.md#passes) that runs them. A report names those that fired, and `disable` turns them off by name,
so that you can find one that hurts. That may make a model slower, or lead to a refusal. A rewrite that keeps
values right or carries out an option cannot be disabled, and its section says so.

Each example is the first function of the rewrite's lit test, before and after its pass. Constants are folded
into operands, `const<4x8>` is a literal, and a type such as `4x8` is of float32. `python -m tools.docs`
generates the page from the source.
"""
_STEPS = """\
## The steps of the pipeline

`torch-fold-permutes` takes these steps. A plan is skipped if nothing has changed since the one before.
"""
_DECOMPOSE = "torch-decompose-channel-shuffle"
_PASS_OF_FOLDER = {
    "Legalize": "torch-legalize-for-target",
    "Layout": "torch-plan-layouts",
    "Spellings": "torch-choose-spellings",
}
_LIST = re.compile(r"((?:^///.*\n)+)constexpr auto (\w+) = std::to_array<.*\(\{\n((?:.+\n)+?)\}\);", re.M)
_DEFINITION = re.compile(r"^bool (\w+)\(Workspace &", re.M)
_ROW = re.compile(r'\{"([\w-]+)",\s+(\w+)(?:,\s+"([^"]+)")?\}')
_STEP = re.compile(r"((?:^ +//.*\n)+) +\{&(\w+),\s+\w+,\s+(?:named\()?\{([^}]*)\}", re.M)


class Rewrite(NamedTuple):
    name: str
    folder: str
    file: Path
    pass_name: str
    needed_because: str
    """Why it cannot be disabled; empty if it can."""

    @property
    def lit_test(self) -> Path:
        return ROOT / "test/lit" / self.folder / f"{self.name}.mlir"


class Step(NamedTuple):
    pass_name: str
    reason: str
    rewrites: list[str]


def _prose(comment: str) -> str:
    return " ".join(re.sub(r"(?m)^ *//+", "", comment).split())


def _lists(table: Path) -> dict[str, list[Rewrite]]:
    """The lists of rewrites in a C++ file, by the comment on each."""
    files = {
        function: file
        for file in (ROOT / "lib").rglob("*.cpp")
        for function in _DEFINITION.findall(file.read_text())
    }

    def read(name: str, function: str, reason: str, decomposes: bool) -> Rewrite:
        file = files[function]
        folder = file.relative_to(ROOT / "lib").parts[0]
        return Rewrite(name, folder, file, _DECOMPOSE if decomposes else _PASS_OF_FOLDER[folder], reason)

    return {
        _prose(comment): [read(*row, variable == "kDecompositions") for row in _ROW.findall(rows)]
        for comment, variable, rows in _LIST.findall(table.read_text())
    }


def rewrites() -> list[Rewrite]:
    return list(dict.fromkeys(rewrite for listed in _lists(_PIPELINE).values() for rewrite in listed))


def steps() -> list[Step]:
    source = _PIPELINE.read_text()
    passes = dict(re.findall(r'ir::PassInfo (\w+)\{"\w+", "(.+)"\}', source))
    return [
        Step(passes[variable], _prose(comment), re.findall(r'"(.+?)"', names))
        for comment, variable, names in _STEP.findall(source)
    ]


def _filled(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 110, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False)


def _links(names: list[str]) -> str:
    return ", ".join(f"[`{name}`](#{name})" for name in names)


def _names(listed: list[Rewrite]) -> list[str]:
    return [rewrite.name for rewrite in listed]


def _section(rewrite: Rewrite) -> str:
    comment = re.match(r"(//.*\n)*", rewrite.file.read_text())
    what, found, when = _prose(comment[0] if comment else "").partition(" When: ")
    if not found:
        raise ValueError(f"the comment that opens {rewrite.file} must end with 'When: ...'")
    paragraphs = [what, f"**When:** {when}"]
    if rewrite.needed_because:
        paragraphs.append(f"**It cannot be disabled,** because {rewrite.needed_because}.")
    shown = f"```text\n{example(rewrite.lit_test, rewrite.pass_name)}\n```\n"
    return "\n\n".join([f"### {rewrite.name}", *map(_filled, paragraphs), shown])


def _steps() -> str:
    items = (
        f"{number}. `{step.pass_name}`: {step.reason} "
        + (f"It runs {_links(step.rewrites)}." if step.rewrites else "")
        for number, step in enumerate(steps(), 1)
    )
    return "".join(_filled(item, "   ") + "\n" for item in items)


def page() -> str:
    sections = {rewrite: _section(rewrite) for rewrite in rewrites()}
    parts, heading = [_INTRODUCTION, _STEPS, _steps()], ""
    lists = _lists(_PIPELINE)
    for listed in lists.values():
        if listed[0].pass_name != heading:
            heading = listed[0].pass_name
            parts.append(f"## {heading}\n")
            parts += [
                _filled(f"{comment.replace(heading, 'The pass')} In order, they are {_links(_names(own))}.")
                + "\n"
                for comment, own in lists.items()
                if own[0].pass_name == heading
            ]
        parts += [sections.pop(rewrite) for rewrite in listed if rewrite in sections]
    return "\n".join(parts)
