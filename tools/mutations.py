"""Breaks the C++ on purpose, one line at a time, and reports how many breaks the tests catch."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from rich.progress import track

from .tables import print_table

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "build" / "mutations"


class Mutation(NamedTuple):
    fault: str
    file: str
    right: str
    wrong: str
    suspects: str
    """The tests to try before all the others, as pytest's -k takes them."""


MUTATIONS = [
    Mutation(
        "chained permutes composed backwards",
        "Rewrites/NormalisePermutes",
        "earlier->then(permutation)",
        "permutation.then(*earlier)",
        "properties",
    ),
    Mutation(
        "a permute read as its inverse",
        "Layout/BlockGraph",
        "(op.operand(0)), *permutation)",
        "(op.operand(0)), permutation->inverse())",
        "aten.relu",
    ),
    Mutation(
        "a constant reshaped, not permuted",
        "Layout/Materialiser",
        "tensor.leafSizes, order, elementBytes",
        "tensor.leafSizes, Order::identity(order.size()), elementBytes",
        "aten.add.Tensor",
    ),
    Mutation(
        "a constant permuted by the inverse",
        "Layout/Materialiser",
        "tensor.leafSizes, order, elementBytes",
        "tensor.leafSizes, order.inverse(), elementBytes",
        "aten.add.Tensor",
    ),
    Mutation(
        "an axis not remapped",
        "Torch/Rebuild",
        "arg == Arg::Dim || arg == Arg::DimList",
        "arg == Arg::DimList",
        "aten.cumsum",
    ),
    Mutation(
        "a list of axes not remapped",
        "Torch/Rebuild",
        "arg == Arg::Dim || arg == Arg::DimList",
        "arg == Arg::Dim",
        "aten.flip",
    ),
    Mutation(
        "the two sides of a pad swapped",
        "Torch/Rebuild",
        "loop)) + side]",
        "loop)) + 1 - side]",
        "constant_pad_nd",
    ),
    Mutation(
        "a quantization axis left stale",
        "Torch/OpTable",
        "{Tensor, Vector, Vector, Dim}",
        "{Tensor, Vector, Vector, Other}",
        "aten.quantize_per_channel",
    ),
    Mutation(
        "cumsum's axis free to reorder",
        "Torch/OpTable",
        '"glu"}, {Along, {Tensor, Dim}',
        '"glu"}, {Along, {Tensor, Dim}, {Tensor}, Together',
        "cumsum",
    ),
    Mutation(
        "tril taken for pointwise",
        "Torch/OpTable",
        '{{"tril", ',
        '{{"tril"}, {Pointwise}}, {{',
        "aten.tril",
    ),
    Mutation(
        "a tile taken for an interleave",
        "Torch/ReadElementwise",
        "count > 1 && !interleaves",
        "false",
        "aten.repeat",
    ),
    Mutation(
        "movedim read backwards",
        "Torch/Movement",
        "std::rotate(from, from + 1, to + 1)",
        "std::rotate(from, to, to + 1)",
        "movedim",
    ),
    Mutation(
        "a matmul's operands not swapped",
        "Torch/Rebuild",
        "request.operands[request.form.swapped ? 1 : 0]",
        "request.operands[0]",
        "aten.bmm",
    ),
    Mutation(
        "a shuffle's groups taken for their size",
        "Torch/Routing",
        "(index % split[dim] * split[dim + 1]) + (index / split[dim])",
        "(index % split[dim + 1] * split[dim]) + (index / split[dim + 1])",
        "test_cases and shuffle",
    ),
    Mutation(
        "a transposed convolution's channels mixed up",
        "Torch/ReadContraction",
        "*transposed ? kIn : kOut",
        "kOut",
        "conv_transpose2d",
    ),
    Mutation(
        "a band of windows begun without the stride",
        "Torch/ChannelsLast",
        "first * windows.stride[0]",
        "first",
        "channels_last_layers",
    ),
    Mutation(
        "a matmul's addend taken along the columns",
        "Torch/ReadContraction",
        "axis.loop == row ? row : column",
        "axis.loop == row ? column : row",
        "aten.addmm",
    ),
    Mutation(
        "an axis out of range believed",
        "Core/Order",
        "axis < -rank || axis >= rank",
        "rank == 0",
        "spoiled",
    ),
    Mutation(
        "a missing weight blob read",
        "MLIR/Elements",
        "!readBlob(attribute, mlirElementsAttrGetNumElements",
        "false && !readBlob(attribute, mlirElementsAttrGetNumElements",
        "spoiled",
    ),
    Mutation(
        "a failed pass not undone",
        "MLIR/Checkpoint",
        "std::uncaught_exceptions() > exceptions",
        "false",
        "half_way",
    ),
]


def outdated() -> list[Mutation]:
    return [m for m in MUTATIONS if (ROOT / "lib" / f"{m.file}.cpp").read_text().count(m.right) != 1]


def build() -> None:
    subprocess.run(["cmake", "--build", WORK / "objects"], check=True, stdout=subprocess.DEVNULL)
    (extension,) = (WORK / "objects").glob("_native*.so")
    shutil.copy(extension, WORK / "python" / "torch_mlir_layout")


def first_failure(suspects: str) -> str | None:
    for selection in (suspects, f"not ({suspects})"):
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
        if result.returncode != 0:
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

    rows = []
    for mutation in track([m for m in MUTATIONS if options.only in m.fault], "Breaking", transient=True):
        path = WORK / "lib" / f"{mutation.file}.cpp"
        source = path.read_text()
        path.write_text(source.replace(mutation.right, mutation.wrong))
        build()
        path.write_text(source)
        rows.append([mutation.fault, first_failure(mutation.suspects) or "MISSED"])
    print_table(["Fault", "Caught by"], rows)
    caught = sum(row[1] != "MISSED" for row in rows)
    print(f"\n{caught} of {len(rows)} caught")
    sys.exit(caught < len(rows))


if __name__ == "__main__":
    main()
