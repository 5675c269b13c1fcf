"""Lowers architectures outside the suite to TOSA, as stock and as ours, and names what pins a permute."""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from torch_mlir import ir

from e2e.models import Model
from e2e.values import relative_error
from torch_mlir_layout import CompileError, lowering, optimize, runner
from torch_mlir_layout.importer import import_model
from torch_mlir_layout.lowering.copies import count_copies
from torch_mlir_layout.mlir.modules import clone, new_context
from torch_mlir_layout.report.facts import Copies

from ..tables import megabytes, print_table
from .architectures import ARCHITECTURES


def imported(model: Model, cache: Path) -> tuple[ir.Module, list[np.ndarray]]:
    """The backend IR; and the inputs, followed by eager PyTorch's result."""
    code, arrays = (cache / f"{model.name}.{suffix}" for suffix in ("mlirbc", "npz"))
    if not arrays.exists():
        module = lowering.to_backend(import_model(model.network, model.inputs, output_type="tosa"))
        with code.open("wb") as file:
            module.operation.write_bytecode(file)
        np.savez(arrays, *model.arrays, *model.expected)
        model.release()
    with np.load(arrays) as saved:
        return ir.Module.parse(code.read_bytes(), new_context()), list(saved.values())


def copies_in_tosa(module: ir.Module) -> dict[str, Copies] | None:
    try:
        return count_copies(lowering.lower(module, "tosa"))
    except CompileError:
        return None


def cells(copies: dict[str, Copies] | None) -> list[str]:
    if copies is None:
        return ["fails"] * 3
    written = sum(kind.bytes for kind in copies.values())
    return [str(copies["transpose"].count), str(copies["gather"].count), megabytes(written)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=ARCHITECTURES, default=ARCHITECTURES, metavar="NAME")
    parser.add_argument("--cache", type=Path, default=Path("build/survey"), help="where imports are kept")
    parser.add_argument("--no-check", action="store_true", help="count only; do not run the TOSA output")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)

    rows, faults, pins = [], [], defaultdict(set)
    for name in options.models:
        module, (*inputs, expected) = imported(ARCHITECTURES[name], options.cache)
        stock = copies_in_tosa(clone(module))
        report = optimize(module, target="tosa")
        ours = copies_in_tosa(module)
        for pin in (pin for permute in report.permutes for pin in (permute.before, permute.after)):
            if pin.kind in ("no_rule", "unreadable", "fixed"):
                pins[pin.op, pin.reason].add(name)
        error = None
        if ours and not options.no_check:
            error = relative_error(runner.load(module)(*inputs), [expected])
            if error > ARCHITECTURES[name].tolerance:
                faults.append(f"{name} differs from eager PyTorch")
        if stock and (not ours or ours["transpose"].count > stock["transpose"].count):
            faults.append(f"{name} is worse than stock")
        if ours and ours["transpose"].count != report.permutes_after:
            faults.append(f"{name} was predicted to keep {report.permutes_after} transposes")
        pairs = [f"{before} → {after}" for before, after in zip(cells(stock), cells(ours), strict=True)]
        rows.append([name, *pairs, "not run" if error is None else f"{error:.0e}"])
        print(*rows[-1], sep=", ", file=sys.stderr)

    print_table(["Model", "Transposes", "Gathers", "MB copied", "Error against eager"], rows)
    for (op, reason), names in sorted(pins.items()):
        print(f"\n{op} pins a permute, since {reason}: {', '.join(sorted(names))}")
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
