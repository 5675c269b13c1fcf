"""Counts the tosa.transpose ops left on activations, and on constants, after lowering each model.

The peer is the stock pipeline with the literals inlined as dense attributes, which lets its own
transpose reduction see through weights.
"""

import argparse
import sys
from collections.abc import Sequence

from torch_mlir import ir

from e2e.compiled import lowered_with_float64
from e2e.literals import inline_literals
from e2e.models import Model
from e2e.movement import measure
from e2e.published import publish
from e2e.values import channels_last, relative_error
from torch_mlir_layout import CompileError, compile, runner

from ..tables import add_models_option, each_model, print_table

_PLUGIN = {
    "Plugin": {},
    "absorb=all": {"absorb": "all"},
    "channels_last_io": {"channels_last_io": True},
}


def cell(module: ir.Module, model: Model, optimiser: str, measured: list[Sequence[object]]) -> str:
    movement = measure(module)
    measured.append((model.name, optimiser, movement.permutes, movement.constant_permutes))
    return str(movement.permutes) + (f" + {movement.constant_permutes}" if movement.constant_permutes else "")


def error_against_eager(module: ir.Module, model: Model, channels_last_io: bool) -> float:
    inputs, expected = model.arrays, model.expected
    if channels_last_io:
        inputs, expected = channels_last(inputs), channels_last(expected)
    return relative_error(runner.load(module)(*inputs), expected)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_models_option(parser)
    parser.add_argument("--no-check", action="store_true", help="count only; do not run the TOSA output")
    parser.add_argument(
        "--publish", action="store_true", help="make these the tests' bounds and the docs' figures"
    )
    options = parser.parse_args()

    rows, wrong, measured = [], [], []
    for model in each_model(options.models):
        try:
            stock = {"Stock": model.imported(), "Stock inlined": inline_literals(model.imported())}
            row = [
                model.name,
                *(
                    cell(lowered_with_float64(module, "tosa"), model, name, measured)
                    for name, module in stock.items()
                ),
            ]
        except CompileError:
            row = [model.name, "fails", "fails"]
        errors = []
        for name, settings in _PLUGIN.items():
            module = compile(model.raw("tosa"), (), "tosa", **settings)
            row.append(cell(module, model, name, measured))
            if not options.no_check:
                errors.append(error_against_eager(module, model, "channels_last_io" in settings))
        if errors and max(errors) > model.tolerance:
            wrong.append(model.name)
        rows.append([*row, f"{max(errors):.0e}" if errors else "not run"])

    print("tosa.transpose ops on activations (+ on constants, where any are left)\n")
    print_table(["Model", "Stock", "Stock, inlined", *_PLUGIN, "Error against eager"], rows)
    if wrong:
        sys.exit(f"results differ from eager PyTorch: {', '.join(wrong)}")
    if options.publish:
        publish("tosa", measured)


if __name__ == "__main__":
    main()
