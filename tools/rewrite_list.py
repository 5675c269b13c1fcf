"""Makes docs/rewrites.md from each Rewrites.def, and from the comment that opens each rewrite's file."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]

_INTRODUCTION = """\
# Rewrites

A rewrite is a change to the program that is more than a choice of layout. This page lists them all, by the
[pass](opt.md#passes) that runs them and in the order in which it does. A report names those that fired.
`python -m tools.docs` generates the page from the source.
"""
_CANDIDATES = """\
## Candidate spellings

[`channels-last-layers`](#channels-last-layers) [prices](planner.md#the-spelling-of-a-layer) those of these
that apply to a layer, and takes the cheapest. A report names the ones that it took.
"""
_PASSES = {
    "Legalize": "torch-legalize-for-target",
    "Layout": "torch-plan-layouts",
    "Spellings": "torch-choose-spellings",
}


class Rewrite(NamedTuple):
    name: str
    folder: str
    file: Path
    is_decomposition: bool


def rewrites() -> list[Rewrite]:
    found = []
    for folder in _PASSES:
        table = (ROOT / "include" / "torch-layout" / folder / "Rewrites.def").read_text()
        sources = {file: file.read_text() for file in (ROOT / "lib" / folder).glob("*.cpp")}
        for name, when, function in re.findall(r'^REWRITE\("(.+)", (.+), (\w+)\)', table, re.MULTILINE):
            (file,) = (file for file, text in sources.items() if f"\nbool {function}(Workspace" in text)
            found.append(Rewrite(name, folder, file, when == "Decompose"))
    return found


def candidates() -> dict[str, Rewrite]:
    table = (ROOT / "include" / "torch-layout" / "Spellings" / "Candidates.def").read_text()
    return {
        name: Rewrite(
            name,
            "Spellings",
            ROOT / "lib/Spellings/Candidates" / f"{function[0].upper()}{function[1:]}.cpp",
            False,
        )
        for name, function in re.findall(r'^CANDIDATE\("(.+)", (\w+)\)', table, re.MULTILINE)
    }


def _section(rewrite: Rewrite) -> str:
    comment = re.sub(r"(?m)^// ?", "", re.match(r"(//.*\n)+", rewrite.file.read_text())[0])
    what, found, when = " ".join(comment.split()).partition(" When: ")
    if not found:
        raise ValueError(f"the comment that opens {rewrite.file} must end with 'When: ...'")
    paragraphs = (textwrap.fill(text, 110, break_on_hyphens=False) for text in (what, f"**When:** {when}"))
    return "\n\n".join([f"### {rewrite.name}", *paragraphs]) + "\n"


def page() -> str:
    parts, heading = [_INTRODUCTION], ""
    for rewrite in rewrites():
        name = "torch-decompose-channel-shuffle" if rewrite.is_decomposition else _PASSES[rewrite.folder]
        if name != heading:
            parts.append(f"## {name}\n")
        parts.append(_section(rewrite))
        heading = name
    return "\n".join([*parts, _CANDIDATES, *map(_section, candidates().values())])
