"""Breaks the C++ on purpose, one line at a time, and reports how many breaks the tests catch."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from rich.progress import track

from .breaks import MUTATIONS, Mutation
from .tables import print_table

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "build" / "mutations"


def outdated() -> list[Mutation]:
    return [m for m in MUTATIONS if (ROOT / "lib" / f"{m.file}.cpp").read_text().count(m.right) != 1]


def build() -> None:
    subprocess.run(["cmake", "--build", WORK / "objects"], check=True, stdout=subprocess.DEVNULL)
    (extension,) = (WORK / "objects").glob("_native*.so")
    shutil.copy(extension, WORK / "python" / "torch_mlir_layout")


def first_failure(*selections: str) -> str | None:
    for selection in selections:
        result = subprocess.run(
            [
                sys.executable,
                "-m",
                "pytest",
                "-xq",
                "--tb=no",
                "e2e/tests",
                "test/test_lit.py",
                "-k",
                selection,
            ],
            cwd=ROOT,
            env=os.environ | {"PYTHONPATH": str(WORK / "python")},
            capture_output=True,
            text=True,
        )
        failed = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("FAILED ")]
        if failed:
            return failed[0].rpartition("::")[2]
        if -result.returncode in (signal.SIGSEGV, signal.SIGABRT):
            return "a crash"
        if result.returncode not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            sys.exit(f"pytest ended with status {result.returncode} and no verdict:\n{result.stdout}")
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="try the faults whose description has these words")
    options = parser.parse_args()

    if stale := outdated():
        sys.exit(f"{stale[0].file}.cpp must hold this once: {stale[0].right}")
    for folder in ("include", "lib", "python"):
        shutil.rmtree(WORK / folder, ignore_errors=True)
        shutil.copytree(ROOT / folder, WORK / folder, copy_function=shutil.copy)
    shutil.copy(ROOT / "CMakeLists.txt", WORK)
    configure = ["cmake", "-S", WORK, "-B", WORK / "objects", "-GNinja", "-DCMAKE_BUILD_TYPE=None"]
    subprocess.run(
        [*configure, f"-DPython_EXECUTABLE={sys.executable}"], check=True, stdout=subprocess.DEVNULL
    )

    chosen = [m for m in MUTATIONS if options.only in m.fault]
    build()
    if failure := first_failure(" or ".join(f"({m.suspects})" for m in chosen), "test_lit"):
        sys.exit(f"with nothing broken, the tests fail at {failure}")

    rows = []
    for mutation in track(chosen, "Breaking", transient=True):
        path = WORK / "lib" / f"{mutation.file}.cpp"
        source = path.read_text()
        path.write_text(source.replace(mutation.right, mutation.wrong))
        build()
        path.write_text(source)
        # The tests of values go first, since lit sees only what it was told to look for.
        others = f"not ({mutation.suspects}) and not test_lit"
        rows.append([mutation.fault, first_failure(mutation.suspects, "test_lit", others) or "MISSED"])
        print(*rows[-1], sep=": ", file=sys.stderr)
    print_table(["Fault", "Caught by"], rows)
    caught = sum(row[1] != "MISSED" for row in rows)
    print(f"\n{caught} of {len(rows)} caught")
    sys.exit(caught < len(rows))


if __name__ == "__main__":
    main()
