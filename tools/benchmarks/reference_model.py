"""Runs each float model through Arm's converter and the TOSA reference model, at the defaults and at rank 4.

It fails if a model does not run, differs from eager PyTorch, or holds an op or a type that TOSA lacks.
"""

import argparse
import re
import sys
from dataclasses import replace

import numpy as np
from torch_mlir import ir

from e2e.models import Model
from e2e.models.suite import ON_REFERENCE_MODEL
from e2e.movement import highest_rank, measure
from e2e.values import relative_error
from torch_mlir_layout import CompileError, Target, lowering, optimize, runner
from torch_mlir_layout.failures import ExecutionError
from torch_mlir_layout.importer import import_model
from torch_mlir_layout.mlir.modules import clone, dialects_in

from ..tables import each_model, print_table

_NPU = Target(base="tosa", max_rank=4)


def lowered(imported: ir.Module, target: Target) -> ir.Module:
    module = clone(imported)
    optimize(module, target=target, int32_inputs=True)
    lowering.lower(module, "tosa", max_rank=target.max_rank)
    foreign = dialects_in(module) - {"builtin", "func", "tosa"}
    foreign |= set(re.findall(r"[x<]([if]64)>", module.operation.get_asm(large_resource_limit=0)))
    if foreign:
        raise ValueError(f"the module holds {', '.join(sorted(foreign))}")
    return module


def error_against_eager(module: ir.Module, model: Model) -> float:
    inputs = [array.astype(np.int32) if array.dtype == np.int64 else array for array in model.arrays]
    error = relative_error(runner.load(module, engine="tosa")(*inputs), model.expected)
    if error > model.tolerance:
        raise ValueError(f"it differs from eager PyTorch by {error:.0e}")
    return error


def figures(model: Model) -> list[object]:
    imported = lowering.to_backend(import_model(model.network, model.inputs, output_type="tosa"))
    plain, limited = (lowered(imported, target) for target in (replace(_NPU, max_rank=None), _NPU))
    cells: list[object] = [highest_rank(plain)]
    for module in (plain, limited):
        cells += [measure(module).permutes, f"{error_against_eager(module, model):.0e}"]
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = list(ON_REFERENCE_MODEL)
    parser.add_argument(
        "--models", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names)
    )
    rows, faults = [], []
    for model in each_model(parser.parse_args().models, ON_REFERENCE_MODEL):
        try:
            rows.append([model.name, *figures(model)])
        except (CompileError, ExecutionError, ValueError) as error:
            faults.append(f"{model.name}: {error}")
    print_table(["Model", "Rank", "Transposes", "Error", "Transposes at rank 4", "Error at rank 4"], rows)
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
