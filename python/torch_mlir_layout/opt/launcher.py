"""Provides a folder in which this driver goes by the name `torch-mlir-opt`."""

import hashlib
import os
import shlex
import sys
from pathlib import Path

from ..system.files import FileError, atomic_output

_START = "import sys, _torch_layout_scripts as scripts; sys.exit(scripts.opt())"


def bin_dir() -> Path:
    """Return a folder to put first on PATH, so that `torch-mlir-opt` runs this driver.

    The folder is in the user's cache, one for each Python environment: the environment's own
    `torch-mlir-opt` belongs to torch-mlir, and the environment may be read-only.

    Raises:
        FileError: The cache cannot be written.
    """
    from platformdirs import user_cache_path  # Each start of the driver would wait for it.

    # -P keeps Python files in the working folder from shadowing the installed ones.
    script = os.fsencode(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -c {shlex.quote(_START)} "$@"\n')
    folder = user_cache_path("torch-mlir-layout").absolute() / hashlib.sha256(script).hexdigest()[:16] / "bin"
    launcher = folder / "torch-mlir-opt"
    if not os.access(launcher, os.X_OK):
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FileError(
                f"cannot create {folder}: {error.strerror}; set XDG_CACHE_HOME to a folder that you can write"
            ) from error
        with atomic_output(launcher) as file:
            file.write(script)
            os.fchmod(file.fileno(), 0o755)
    return folder
