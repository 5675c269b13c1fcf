"""Hands a command line to the stock executable, with its files guarded.

Alone, that tool empties the output file at the start and deletes it on failure, even if it is the input.
"""

import codecs
import os
from collections.abc import Sequence
from functools import partial
from typing import IO, NoReturn

from ..system.files import descriptor_path, open_source
from ..system.limits import check_text_nesting
from . import stock
from .outcome import exit_status_of, write_output


def run(words: Sequence[str], input_path: str | None, output_path: str | None) -> int:
    return exit_status_of(partial(_run, words, input_path, output_path))


def _run(words: Sequence[str], input_path: str | None, output_path: str | None) -> None:
    if input_path:
        _check_input(input_path)
        if _redirect_past_byte_order_mark(input_path):
            words = ["-" if word == input_path else word for word in words]
    if not output_path:
        stock.replace_process(words)
    write_output(partial(_write_to_pipe, words), input_path or "its input", output_path)


def _check_input(path: str) -> None:
    with open_source(path) as source:
        if not source.is_bytecode:
            check_text_nesting(source.name, source.content)


def _redirect_past_byte_order_mark(path: str) -> bool:
    """If the file has one, which the stock tool would refuse, make the rest of it standard input."""
    with open(path, "rb", buffering=0) as file:
        if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            return False
        os.dup2(file.fileno(), 0)
        return True


def _write_to_pipe(words: Sequence[str], pipe: IO[bytes]) -> NoReturn:
    os.set_inheritable(pipe.fileno(), True)
    # The last -o counts.
    end = words.index("--") if "--" in words else len(words)
    stock.replace_process([*words[:end], f"-o={descriptor_path(pipe)}", *words[end:]])
