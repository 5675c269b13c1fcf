"""Runs the `torch-mlir-opt` executable of the torch-mlir wheel."""

import os
import re
import signal
import subprocess
from collections.abc import Sequence
from typing import NoReturn

from torch_mlir.tools import opt


def executable() -> str:
    # Spelled as the wheel's own launcher spells it, because the tool's messages quote it.
    return os.path.join(opt.__path__[0], "..", "..", "_mlir_libs", "torch-mlir-opt")


def replace_process(words: Sequence[str]) -> NoReturn:
    # Python ignores these signals, and a new program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(executable(), [executable(), *words])


def has_flag(name: str) -> bool:
    usage = subprocess.run([executable(), "--help-hidden"], capture_output=True, text=True).stdout
    return name in re.findall(r"^  --?([\w-]+)", usage, re.MULTILINE)
