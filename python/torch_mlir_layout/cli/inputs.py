"""Reads the files that a command line names."""

import re
from argparse import Namespace
from pathlib import Path

import numpy as np

from .. import importer
from ..failures import first_line
from ..importer.sizes import Sizes
from ..system.files import FileError, check_output_spares
from ..verification.samples import Wishes
from ..verification.trials import Checks


def read_model(
    arguments: Namespace, output_type: str | None = None, *, fix_sizes: bool = True
) -> importer.Model:
    inputs = [arguments.file, arguments.target or "", *dict(arguments.input).values()]
    check_output_spares(arguments.output, inputs)
    sizes = {"shapes": dict(arguments.shape), "dynamic_size": arguments.dynamic_size} if fix_sizes else {}
    model = importer.read(arguments.file, output_type=output_type or arguments.options.lowering, **sizes)
    check_output_spares(arguments.output, model.data_files)
    return model


def read_models(arguments: Namespace) -> dict[str, importer.Model]:
    """Each is named after its file."""
    files = {re.sub(r"\W", "_", Path(file).stem): file for file in (arguments.file, *arguments.more_files)}
    if len(files) <= len(arguments.more_files):
        raise ValueError("each function is named after its file, so no two files can have one name")
    return {name: read_model(Namespace(**{**vars(arguments), "file": file})) for name, file in files.items()}


def read_checks(arguments: Namespace) -> Checks:
    inputs = {index: _read_array(path) for index, path in arguments.input}
    wishes = Wishes(arguments.seed, Sizes(dict(arguments.shape), arguments.dynamic_size), inputs)
    return Checks(arguments.engine, arguments.tolerance, wishes, bool(arguments.verify or inputs))


def _read_array(path: str) -> np.ndarray:
    try:
        with open(path, "rb") as file:
            array = np.lib.format.read_array(file)
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise FileError(f"{path} is not a .npy array: {first_line(error)}") from error
    if array.dtype.kind not in "biufc":
        raise FileError(f"{path} holds {array.dtype}, not numbers")
    return array
