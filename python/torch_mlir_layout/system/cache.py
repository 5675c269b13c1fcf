"""Keeps what is slow to compute in a folder, which processes may share."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from .files import FileError, atomic_output

MAX_BYTES = 4 << 30
_SUFFIX = ".cached"


def cached(folder: Path, key: Iterable[bytes], compute: Callable[[], bytes]) -> bytes:
    """An entry that is damaged is computed again, and a folder that cannot be written only costs time."""
    path = folder / (_digest(b"".join(map(_digest, key))).hex() + _SUFFIX)
    with suppress(OSError):
        entry = path.read_bytes()
        checksum, content = entry[:32], entry[32:]
        if checksum == _digest(content):
            with suppress(OSError):
                path.touch()
            return content
    content = compute()
    with suppress(OSError, FileError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_output(path) as file:
            file.writelines((_digest(content), content))
        _drop_least_recent(folder)
    return content


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def _drop_least_recent(folder: Path) -> None:
    total = 0
    for path in sorted(folder.glob(f"*{_SUFFIX}"), key=lambda path: -path.stat().st_mtime):
        total += path.stat().st_size
        if total > MAX_BYTES:
            path.unlink()
