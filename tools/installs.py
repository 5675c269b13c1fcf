"""Installs a wheel and a git URL of the last commit, each outside the checkout, and runs the README on it."""

import os
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]
_IS_INSTALLED = """
import sys, torch, torch_mlir_layout
assert torch_mlir_layout.__file__.startswith(sys.prefix), torch_mlir_layout.__file__
assert "torch_mlir_layout" in torch.compiler.list_backends()
"""


def lend_packages(folder: Path) -> None:
    """Link all of this environment but the project, so that PyTorch is not downloaded again."""
    folder.mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not re.search("torch_(mlir_)?layout", entry.name):
            (folder / entry.name).symlink_to(entry)


def try_install(source: str, prefix: Path, lent: Path) -> None:
    venv.create(prefix)
    (Path(sysconfig.get_path("purelib", "venv", {"base": prefix})) / "lent.pth").write_text(f"{lent}\n")
    path = f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"

    def run(*command: str) -> None:
        subprocess.run(command, cwd=prefix, env=os.environ | {"PATH": path, "PYTHONPATH": ""}, check=True)

    run("python", "-m", "pip", "install", "--quiet", source)
    run("python", "-c", _IS_INSTALLED)
    run("python", "-m", "pytest", "-q", f"{ROOT}/test/python/test_docs.py::test_examples[README.md]")
    print(f"The README runs on {source}", flush=True)


def main() -> None:
    url = f"git+{ROOT.as_uri()}"
    with TemporaryDirectory() as name:
        folder = Path(name)
        lend_packages(folder / "lent")
        subprocess.run(
            [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, url], check=True
        )
        (wheel,) = folder.glob("*.whl")
        try_install(str(wheel), folder / "from-wheel", folder / "lent")
        try_install(url, folder / "from-git", folder / "lent")


if __name__ == "__main__":
    main()
