"""Splits a command line into flags and inputs, by the rules of LLVM's tools."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from ..pass_names import OUR_PASSES
from .flags import NEED_A_VALUE, Flag

HELP_FLAGS = ("h", "help", "help-hidden", "help-list", "help-list-hidden", "list-passes")


def expand_response_files(words: Sequence[str], within: tuple[str, ...] = ()) -> list[str]:
    """Replace each `@file` by the words in it. As in LLVM, one that cannot be read stays a word."""
    expanded = []
    for word in words:
        if word[:1] != "@":
            expanded.append(word)
            continue
        try:
            inner = shlex.split(Path(word[1:]).read_text("utf-8-sig", "surrogateescape"))
        except (OSError, ValueError):
            expanded.append(word)
            continue
        if (path := os.path.realpath(word[1:])) in within:
            raise ValueError(f"{word} includes itself")
        expanded += expand_response_files(inner, (*within, path))
    return expanded


def split(words: Sequence[str]) -> tuple[list[Flag], list[str]]:
    """Return the flags and the input paths."""
    flags: list[Flag] = []
    paths: list[str] = []
    rest = iter(words)
    for word in rest:
        if word == "--":
            paths += rest
        elif word == "-" or not word.startswith("-"):
            paths.append(word)
        else:
            name, equals, value = word[1:].removeprefix("-").partition("=")
            name = "pass-pipeline" if name == "p" else name
            flags.append(Flag(name, value if equals else next(rest, None) if name in NEED_A_VALUE else None))
    return flags, paths


def question(flags: Sequence[Flag]) -> Flag | None:
    """The first flag that asks about the tool itself, so that nothing is read or written."""
    return next((flag for flag in flags if flag.name in (*HELP_FLAGS, "version", "show-dialects")), None)


def names_our_pass(words: Sequence[str]) -> bool:
    names = set()
    for name, value in split(words)[0]:
        names.add(name)
        if name == "pass-pipeline" and value:
            # Stock pipelines have an option that is also called decompose-complex-ops.
            while value != (without_options := re.sub(r"\{[^{}]*\}", " ", value)):
                value = without_options
            names.update(re.findall(r"[\w.-]+", value))
    return not names.isdisjoint(OUR_PASSES)
