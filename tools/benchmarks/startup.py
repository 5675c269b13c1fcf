"""Times `torch-layout-opt` on a tiny input, beside the stock tool: python -m tools.benchmarks.startup"""

import argparse
import statistics
import subprocess
import sysconfig
import time
from pathlib import Path

SCRIPTS = Path(sysconfig.get_path("scripts"))
TINY_MODULE = b"func.func @main() { return }"
COMMANDS = (
    ("torch-mlir-opt", "--canonicalize"),
    ("torch-layout-opt", "--canonicalize"),
    ("torch-layout-opt", "--torch-fold-permutes"),
)


def seconds_to_run(tool: str, flag: str) -> float:
    start = time.perf_counter()
    subprocess.run([SCRIPTS / tool, flag], input=TINY_MODULE, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15, help="timed runs of each command")
    runs = parser.parse_args().runs
    if runs < 1:
        parser.error("--runs must be at least 1")

    # Interleaved, so that a busy period slows all commands alike. The first round fills the file cache.
    rounds = [[seconds_to_run(*command) for command in COMMANDS] for _ in range(runs + 1)][1:]
    print("| Command | Median | Range |\n|---|---|---|")
    for command, times in zip(COMMANDS, zip(*rounds, strict=True), strict=True):
        median = statistics.median(times)
        print(f"| `{' '.join(command)}` | {median:.2f} s | {min(times):.2f} to {max(times):.2f} s |")


if __name__ == "__main__":
    main()
