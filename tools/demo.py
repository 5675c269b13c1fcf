"""Optimises a real network, runs it, and shows what moved: `python -m tools.demo [--models NAME ...]`."""

import argparse
import sys

from e2e.values import relative_error
from torch_mlir_layout import optimize, runner

from .tables import add_models_option, each_model, megabytes, print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_models_option(parser, default=["convnextv2_atto"])
    parser.add_argument("--absorb", choices=["none", "auto", "all"], default="auto")
    options = parser.parse_args()

    rows, wrong = [], []
    for model in each_model(options.models):
        module = model.imported()
        report = optimize(module, absorb=options.absorb)
        error = relative_error(runner.load(module)(*model.arrays), model.expected)
        if error > model.tolerance:
            wrong.append(model.name)
        moved = megabytes(report.bytes_before), megabytes(report.bytes_after)
        rows.append([model.name, report.permutes_before, report.permutes_after, *moved, f"{error:.1e}"])
    print_table(
        ["Model", "Permutes before", "after", "MB moved before", "after", "Error against eager"], rows
    )
    print("\nThe error is the largest difference from eager PyTorch, as a share of the largest output.")
    if wrong:
        sys.exit(f"results differ from eager PyTorch: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
