"""Opens the input and output files of the commands. The path "-" is the standard stream."""

from __future__ import annotations

import codecs
import errno
import mmap
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .limits import MAX_FILE_BYTES, MAX_STREAM_BYTES, LimitError

_BYTECODE_MAGIC = b"ML\xefR"
_BLOCK_BYTES = 1 << 20
# These may lead to an ordinary file, but one that the caller holds open and goes on writing.
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|(/dev|/proc/self)/fd/\d+")


class FileError(ValueError):
    """A file cannot be read or written. The message names the file and the cause."""


@dataclass(frozen=True)
class Source:
    """MLIR text or bytecode that is ready to parse."""

    name: str
    """The name by which messages call it."""
    content: bytes | mmap.mmap
    path: str | None = None
    """A file with the same content. MLIR maps it, so that weights in bytecode are not copied."""

    @property
    def is_bytecode(self) -> bool:
        return self.content[: len(_BYTECODE_MAGIC)] == _BYTECODE_MAGIC


@contextmanager
def open_source(path: str | os.PathLike[str]) -> Iterator[Source]:
    """Open a file or a stream of MLIR. Raises FileError or LimitError."""
    path = os.fspath(path)
    name = source_name(path)
    with ExitStack() as stack:
        try:
            file: IO[bytes] = stack.enter_context(open(0 if path == "-" else path, "rb", closefd=path != "-"))
            named = path != "-" and stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            head = file.read(4096)
            if b"\0" in head and not head.startswith(_BYTECODE_MAGIC):
                raise FileError(f"{name} is neither MLIR text in UTF-8 nor MLIR bytecode")
            if not named:
                stream, file = file, stack.enter_context(tempfile.TemporaryFile())
                _spool(name, head, stream, file)
            if (size := os.fstat(file.fileno()).st_size) > MAX_FILE_BYTES:
                raise LimitError(f"{name} is larger than the limit of {MAX_FILE_BYTES >> 30} GiB")
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size else b""
        except OSError as error:
            raise FileError(f"cannot read {name}: {error.strerror}") from error

        if head.startswith(_BYTECODE_MAGIC):
            yield Source(name, content, descriptor_path(file))
        elif head.startswith(codecs.BOM_UTF8):
            yield Source(name, content[len(codecs.BOM_UTF8) :])
        else:
            # The path becomes part of every location, and MLIR takes only one that is valid Unicode.
            yield Source(name, content, path if named and path.isprintable() else None)


def source_name(path: str) -> str:
    return "<stdin>" if path == "-" else path


def descriptor_path(file: IO[bytes]) -> str:
    """A path by which native code can open a file that has no name."""
    return f"/dev/fd/{file.fileno()}"


@contextmanager
def atomic_output(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Yield a file that takes the place of `path` only if the block ends without an exception.

    Open descriptors, devices and pipes cannot be replaced, and are written directly.
    An OSError, from the block too, becomes a FileError; a closed pipe stays a BrokenPipeError.
    """
    path = os.fspath(path)
    try:
        if os.path.basename(path) in ("", ".", ".."):
            raise IsADirectoryError(errno.EISDIR, "it names a folder")
        # Replace the file that a link points to, not the link.
        target = Path(os.path.realpath(path))
        if path == "-" or _DESCRIPTOR.fullmatch(path) or (target.exists() and not target.is_file()):
            with open(1 if path == "-" else path, "ab", closefd=path != "-") as file:
                yield file
        else:
            with _replacement(target) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(f"cannot write {'<stdout>' if path == '-' else path}: {error.strerror}") from error


def check_output_spares(output: str, inputs: Iterable[str]) -> None:
    """Refuse an output that is one of the inputs, under any name."""
    for path in inputs:
        with suppress(OSError):
            if (
                output != "-"
                and os.path.isfile(output)
                and os.path.samestat(os.stat(output), os.stat(0 if path == "-" else path))
            ):
                raise FileError(f"the output {output} would replace the input {source_name(path)}")


@contextmanager
def _replacement(target: Path) -> Iterator[IO[bytes]]:
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    draft = target.with_name(f".torch-layout-{os.urandom(8).hex()}")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _spool(name: str, head: bytes, stream: IO[bytes], file: IO[bytes]) -> None:
    file.write(head)
    while block := stream.read(_BLOCK_BYTES):
        if file.tell() + len(block) > MAX_STREAM_BYTES:
            raise LimitError(
                f"{name} is longer than the limit of {MAX_STREAM_BYTES >> 30} GiB for a stream; "
                "save it to a file and pass the path"
            )
        file.write(block)
    file.flush()
