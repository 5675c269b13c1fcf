"""The packages that carry MLIR and the torch dialect, and binding the extension to each."""

import os
import subprocess
import sys
from dataclasses import dataclass
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

__all__ = ["IREE", "TORCH_MLIR", "Host", "bind", "host_of"]


@dataclass(frozen=True)
class Host:
    package: str
    """The package that holds `ir` and `passmanager`."""
    distribution: str
    tested: str
    """The release that the test suite runs on. Any other is checked before it is used."""

    @property
    def ir(self) -> Any:
        return import_module(f"{self.package}.ir")

    @property
    def passmanager(self) -> Any:
        return import_module(f"{self.package}.passmanager")

    @property
    def PassManager(self) -> Any:
        return self.passmanager.PassManager

    @property
    def library(self) -> str:
        """The bindings' own extension, through which the C API is found under any name."""
        return str(import_module(f"{self.package}._mlir_libs._mlir").__file__)

    @property
    def release(self) -> str | None:
        """The version of the wheel, or None for a build from source, even with a wheel beside it."""
        root = Path(self.library).parents[self.package.count(".") + 2]
        found = metadata.distributions(name=self.distribution, path=[str(root)])
        return next((distribution.version for distribution in found), None)

    def new_context(self) -> Any:
        context = self.ir.Context()
        if self is TORCH_MLIR:
            # The public module that wraps this takes long to import.
            import_module("torch_mlir._mlir_libs._torchMlir").register_dialect(context)
        return context


TORCH_MLIR = Host("torch_mlir", "torch-mlir", "20261001")
IREE = Host("iree.compiler", "iree-base-compiler", "3.14.0")
HOSTS = {host.package: host for host in (TORCH_MLIR, IREE)}


def host_of(value: object) -> Host:
    """The host that made a module, an op, a context or a pass manager."""
    for kind in type(value).__mro__:
        package, found, _ = kind.__module__.partition("._mlir_libs.")
        if found and package in HOSTS:
            return HOSTS[package]
    kind = type(value)
    raise TypeError(
        f"expected an MLIR object of {' or '.join(HOSTS)}, got {kind.__module__}.{kind.__qualname__}"
    )


def bind(package: str) -> None:
    """Bind the extension to a host. It calls this itself, on meeting the host's first object."""
    from .._extension import native  # An install that only runs files has none.

    host = HOSTS[package]
    if missing := native.missing_functions(host.library):
        raise _refusal(host, f"its C API lacks {', '.join(missing)}")
    is_tested = host.release == host.tested
    native.bind_host(package, host.library, is_tested, [] if is_tested else _check(host))


def _check(host: Host) -> list[str]:
    """Return the ops that differ from their rows. A changed C API may crash, so another process tries it."""
    result = subprocess.run(
        [sys.executable, "-P", "-m", f"{__name__}.check", host.package],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode < 0:
        raise _refusal(host, f"a built-in check crashed on it, with signal {-result.returncode}")
    if result.returncode > 0:
        last_line = result.stderr.strip().rpartition("\n")[2]
        raise _refusal(host, f"a built-in check failed on it: {last_line}")
    return result.stdout.split()


def _refusal(host: Host, cause: str) -> ImportError:
    known = "; ".join(f"{other.distribution} {other.tested}" for other in HOSTS.values())
    release = host.release or f"at {Path(host.library).parent.parent}"
    return ImportError(
        f"torch-mlir-layout cannot use {host.distribution} {release}: {cause}. Known to work: {known}"
    )
