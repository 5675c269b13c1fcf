"""Peak memory of `torch-layout-opt` on large bytecode, beside the stock tool's.

Run it as: python -m tools.benchmarks.memory
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

SCRIPTS = Path(sysconfig.get_path("scripts"))
ALLOWED_RATIO = 1.2
CASES = ((8, 0), (8, 2), (8, 8), (1, 1))
"""How many weights there are, and how many of them are rewritten."""
WIDTH = 8192
MIB = 1 << 20


def model_text(layers: int, height: int, rewritten: int) -> str:
    """A chain of layers that each add a weight.

    The first `rewritten` layers work between two transposes, so folding must permute their weights.
    """
    plain, turned = f"!torch.vtensor<[{height},{WIDTH}],f32>", f"!torch.vtensor<[{WIDTH},{height}],f32>"
    lines = [f"func.func @main(%x0: {plain}) -> {plain} {{", "%one = torch.constant.int 1"]
    for i in range(layers):
        type_, shape = (turned, f"{WIDTH}x{height}") if i < rewritten else (plain, f"{height}x{WIDTH}")
        lines.append(f"%w{i} = torch.vtensor.literal(dense<0.0> : tensor<{shape}xf32>) : {type_}")
        rest = f"%w{i}, %one : {type_}, {type_}, !torch.int -> {type_}"
        if i < rewritten:
            lines += [
                f"%t{i} = torch.aten.t %x{i} : {plain} -> {turned}",
                f"%s{i} = torch.aten.add.Tensor %t{i}, {rest}",
                f"%x{i + 1} = torch.aten.t %s{i} : {turned} -> {plain}",
            ]
        else:
            lines.append(f"%x{i + 1} = torch.aten.add.Tensor %x{i}, {rest}")
    return "\n".join([*lines, f"return %x{layers} : {plain}", "}"])


def write_model(path: Path, layers: int, height: int, rewritten: int) -> None:
    # Imported here, in a process of its own: a child's peak memory starts from its parent's.
    import numpy as np
    from torch_mlir import ir
    from torch_mlir.dialects import torch as torch_dialect

    weight = np.arange(height * WIDTH, dtype=np.float32)
    with ir.Context() as context:
        torch_dialect.register_dialect(context)
        module = ir.Module.parse(model_text(layers, height, rewritten))
        for index, op in enumerate(module.body.operations[0].regions[0].blocks[0].operations):
            if op.operation.name == "torch.vtensor.literal":
                op.attributes["value"] = ir.DenseResourceElementsAttr.get_from_buffer(
                    weight, f"weight{index}", op.attributes["value"].type
                )
        module.operation.write_bytecode(str(path))


def peak_bytes(tool: str, *words: str | Path) -> int:
    """The largest resident set of the command or any of its children."""
    process = subprocess.Popen([SCRIPTS / tool, *words])
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{tool} failed")
    if usage.ru_maxrss <= resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
        sys.exit(f"the peak of {tool} is hidden by that of this process, from which it starts")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(layers: int, height: int, rewritten: int) -> tuple[int, int]:
    """Peak bytes of the stock tool and of ours, each reading and writing the same file."""
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in.mlirbc"), Path(folder, "out.mlirbc")
        writer = multiprocessing.get_context("spawn").Process(
            target=write_model, args=(source, layers, height, rewritten)
        )
        writer.start()
        writer.join()
        if writer.exitcode:
            sys.exit("cannot write the model")
        words = (source, "--emit-bytecode", "-o", output)
        stock = peak_bytes("torch-mlir-opt", *words)
        output.unlink()
        ours = peak_bytes("torch-layout-opt", "--torch-fold-permutes", *words)
        # Without the weights, which would swell this process and so every later peak.
        elide = "--mlir-elide-resource-strings-if-larger=1"
        if b"torch.aten.t " in subprocess.check_output([SCRIPTS / "torch-mlir-opt", elide, output]):
            sys.exit("the transposes were not folded, so the figure would mean nothing")
        return stock, ours


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=2048, help="size of the weights")
    mib = parser.parse_args().mib
    if mib < 1:
        parser.error("--mib must be at least 1")

    print("| Weights | Rewritten | Stock | Ours | Ratio, less the rewritten |\n|---|---|---|---|---|")
    ratios = []
    for layers, rewritten in CASES:
        layer_bytes = mib * MIB // layers
        stock, ours = measure(layers, layer_bytes // (WIDTH * 4), rewritten)
        ratios.append((ours - rewritten * layer_bytes) / stock)
        sizes = (rewritten * layer_bytes, stock, ours)
        print(
            f"| {layers} of {layer_bytes // MIB} MiB |",
            *(f"{size // MIB} MiB |" for size in sizes),
            f"{ratios[-1]:.2f} |",
            flush=True,
        )
    return 0 if max(ratios) <= ALLOWED_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
