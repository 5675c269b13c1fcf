"""Loads a .vmfb file, for which it needs only NumPy and IREE's runtime."""

import io
import mmap
import os
import struct
import zipfile
import zlib
from functools import partial
from typing import IO, Any

import numpy as np

from ..failures import first_line
from .arguments import aligned_bytes
from .declaration import DECLARATION, IREES_DECLARATION, Declaration
from .function import CompiledFunction
from .iree import IreeEngine
from .processor import mismatch

_PAGE_BYTES = 4096
# An entry of a zip archive starts with these, and with the lengths of its name and of its extra field.
_ENTRY = struct.Struct("<4s22xHH")
_ZIP, _PROGRAM = b"PK\3\4", "module.fb"
_DAMAGE = (
    KeyError,
    NotImplementedError,
    OSError,
    OverflowError,
    UnicodeError,
    struct.error,
    zipfile.BadZipFile,
)


def read_vmfb(path: str | os.PathLike[str], threads: int) -> dict[str, CompiledFunction]:
    """The file is mapped, so all processes that load it share its weights."""
    try:
        with open(path, "rb") as file:
            if not os.fstat(file.fileno()).st_size:
                raise ValueError("it is empty")
            binary = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            return _functions(binary, _program_in(file, binary, checks_sums=True), threads)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except (LookupError, RuntimeError, ValueError, zlib.error) as error:
        raise ValueError(f"IREE cannot load {path}: {first_line(error)}") from None


def functions_in(binary: bytes, threads: int = 1) -> dict[str, CompiledFunction]:
    copy = page_aligned(binary)
    return _functions(copy, _program_in(io.BytesIO(binary), copy, checks_sums=False), threads)


def page_aligned(binary: bytes) -> memoryview:
    """NumPy asks Linux for huge pages, from which the weights are read faster."""
    memory = aligned_bytes(len(binary), _PAGE_BYTES)
    memory[:] = np.frombuffer(binary, np.uint8)
    return memory.data


def _program_in(file: IO[bytes], binary: memoryview, checks_sums: bool) -> bytes:
    """All but the weights. IREE writes a zip archive, with a checksum for each entry, unless told not to."""
    if binary[: len(_ZIP)] != _ZIP:
        return bytes(binary)
    try:
        entries = {}
        for entry in zipfile.ZipFile(file).infolist():
            mark, *lengths = _ENTRY.unpack_from(binary, entry.header_offset)
            data = binary[entry.header_offset + _ENTRY.size + sum(lengths) :][: entry.compress_size]
            if mark != _ZIP or (checks_sums and zlib.crc32(data) != entry.CRC):
                raise zipfile.BadZipFile
            entries[entry.filename] = data
        return bytes(entries[_PROGRAM])
    except _DAMAGE:
        raise ValueError("it is damaged or cut short, or is no .vmfb file") from None


def _functions(binary: memoryview, program: bytes, threads: int) -> dict[str, CompiledFunction]:
    if cause := mismatch(program):
        raise ValueError(cause)
    engine = IreeEngine(binary, threads)
    declarations = {
        name: Declaration.from_reflection(notes) for name, notes in _notes_in(engine.module).items()
    }
    return {
        name: CompiledFunction(name, declaration, partial(engine.call, name, declaration), binary)
        for name, declaration in declarations.items()
    }


def _notes_in(module: Any) -> dict[str, dict[str, str]]:
    try:
        notes = {name: dict(module.lookup_function(name).reflection) for name in module.function_names}
    except RuntimeError:
        raise ValueError("IREE's runtime cannot call a function whose name is not UTF-8") from None
    return {name: entry for name, entry in notes.items() if {DECLARATION, IREES_DECLARATION} & {*entry}}
