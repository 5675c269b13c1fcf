"""Peak memory of `torch-layout-opt` on large bytecode, beside the stock tool's.

Run it as: python -m e2e.benchmarks.memory
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

SCRIPTS = Path(sysconfig.get_path("scripts"))
ALLOWED_RATIO = 1.2
LAYERS = 8
WIDTH = 8192
MIB = 1 << 20


def model_text(height: int, rewritten: int) -> str:
    """A chain of layers that each add a weight.

    The first `rewritten` layers work between two transposes, so folding must permute their weights.
    """
    plain, turned = f"!torch.vtensor<[{height},{WIDTH}],f32>", f"!torch.vtensor<[{WIDTH},{height}],f32>"
    lines = [f"func.func @main(%x0: {plain}) -> {plain} {{", "%one = torch.constant.int 1"]
    for i in range(LAYERS):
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
    return "\n".join([*lines, f"return %x{LAYERS} : {plain}", "}"])


def write_model(path: Path, height: int, rewritten: int) -> None:
    # Imported here, in a process of its own: a child's peak memory starts from its parent's.
    import numpy as np
    from torch_mlir import ir
    from torch_mlir.dialects import torch as torch_dialect

    weight = np.arange(height * WIDTH, dtype=np.float32)
    with ir.Context() as context:
        torch_dialect.register_dialect(context)
        module = ir.Module.parse(model_text(height, rewritten))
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
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(height: int, rewritten: int) -> tuple[int, int]:
    """Peak bytes of the stock tool and of ours, each reading and writing the same file."""
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in.mlirbc"), Path(folder, "out.mlirbc")
        writer = multiprocessing.get_context("spawn").Process(
            target=write_model, args=(source, height, rewritten)
        )
        writer.start()
        writer.join()
        if writer.exitcode:
            sys.exit("cannot write the model")
        words = (source, "--emit-bytecode", "-o", output)
        stock = peak_bytes("torch-mlir-opt", *words)
        output.unlink()
        ours = peak_bytes("torch-layout-opt", "--torch-fold-permutes", *words)
        # The elided form shows the ops and none of the weights.
        elide = "--mlir-elide-elementsattrs-if-larger=1"
        if b"torch.aten.t " in subprocess.check_output([SCRIPTS / "torch-mlir-opt", elide, output]):
            sys.exit("the transposes were not folded, so the figure would mean nothing")
        return stock, ours


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=2048, help="size of the weights")
    height = parser.parse_args().mib * MIB // (LAYERS * WIDTH * 4)
    if height < 2:
        parser.error("--mib must be at least 1")

    print("| Weights | Rewritten | Stock | Ours | Ratio, less the rewritten |\n|---|---|---|---|---|")
    layer_bytes = height * WIDTH * 4
    ratios = []
    for rewritten in (0, 2):
        stock, ours = measure(height, rewritten)
        ratios.append((ours - rewritten * layer_bytes) / stock)
        sizes = (LAYERS * layer_bytes, rewritten * layer_bytes, stock, ours)
        print("|", *(f"{size // MIB} MiB |" for size in sizes), f"{ratios[-1]:.2f} |", flush=True)
    return 0 if max(ratios) <= ALLOWED_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
