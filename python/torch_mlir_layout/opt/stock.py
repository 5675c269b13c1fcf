"""Runs the `torch-mlir-opt` executable of the torch-mlir wheel."""

import codecs
import os
import signal
import sys
from collections.abc import Sequence
from typing import IO, NoReturn

from torch_mlir.tools import opt

from ..system.files import descriptor_path, open_source
from ..system.limits import check_text_nesting
from ..system.supervisor import Command
from . import arguments

# Spelled as the wheel's own launcher spells it, because the tool's messages quote it.
EXECUTABLE = os.path.join(opt.__path__[0], "..", "..", "_mlir_libs", "torch-mlir-opt")


def hand_over(command: Command, words: Sequence[str]) -> int:
    """Guard the files: alone, the tool deletes its output file on failure, even if that is the input."""
    flags, paths = arguments.split(words)
    path = paths[0] if len(paths) == 1 and paths[0] != "-" and os.path.isfile(paths[0]) else None
    output = {name: value for name, value in flags}.get("o") or "-"
    if arguments.question(flags) or (not path and output == "-"):
        _replace_process(sys.argv[1:])
    if path and _check_input(path):
        words = ["-" if word == path else word for word in words]
    if output == "-":
        _replace_process(words)

    def write_to(pipe: IO[bytes]) -> NoReturn:
        os.set_inheritable(pipe.fileno(), True)
        # The last -o counts.
        end = words.index("--") if "--" in words else len(words)
        _replace_process([*words[:end], f"-o={descriptor_path(pipe)}", *words[end:]])

    return command.supervise(write_to, path or "its input", output)


def _check_input(path: str) -> bool:
    """Returns whether standard input now holds the file, past a byte-order mark, which the tool refuses."""
    with open_source(path) as source:
        if not source.is_bytecode:
            check_text_nesting(source.name, source.content)
    with open(path, "rb", buffering=0) as file:
        if marked := file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8:
            os.dup2(file.fileno(), 0)
    return marked


def _replace_process(words: Sequence[str]) -> NoReturn:
    # Python ignores these signals, and a new program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(EXECUTABLE, [EXECUTABLE, *words])
