"""Counts the permutes of activations, and the bytes they move, that each optimiser leaves.

Permutes of constants, and those that move only unit dims, count for nobody. Each peer starts from
its own export of the model, where ops such as layer norm are still whole.
"""

import argparse
import sys
from collections.abc import Callable

from e2e.models import Model
from e2e.movement import measure
from e2e.published import publish
from torch_mlir_layout import optimize

from ..tables import add_models_option, each_model, megabytes, print_table
from .peers import Left


def plugin(model: Model, absorb: str | None) -> Left:
    module = model.imported()
    if absorb:
        optimize(module, absorb=absorb)
    movement = measure(module)
    return Left(movement.bytes, movement.permutes)


def peers(propagate: bool) -> dict[str, Callable[[Model], Left]]:
    try:
        from .peers import executorch_passes, onnxruntime_optimizer
    except ImportError as error:
        sys.exit(f"{error}; install the peers extra, or pass --no-peers")
    return {
        "ExecuTorch": lambda model: executorch_passes.run(model, propagate).left,
        "ONNX Runtime": onnxruntime_optimizer.run,
    }


def peer(name: str, run: Callable[[Model], Left], model: Model) -> Left | None:
    try:
        return run(model)
    except Exception as error:
        print(f"{name} fails on {model.name}: {type(error).__name__}: {str(error)[:200]}", file=sys.stderr)
        return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_models_option(parser)
    parser.add_argument("--no-peers", action="store_true", help="leave out ExecuTorch and ONNX Runtime")
    parser.add_argument(
        "--propagate",
        action="store_true",
        help="also run ExecuTorch's propagation passes, which take minutes on a large model",
    )
    parser.add_argument(
        "--publish", action="store_true", help="make these the tests' bounds and the docs' figures"
    )
    options = parser.parse_args()

    others = {} if options.no_peers else peers(options.propagate)
    rows, measured = [], []
    for model in each_model(options.models):
        lefts = {
            "Stock": plugin(model, None),
            **{name: peer(name, run, model) for name, run in others.items()},
            **{f"absorb={absorb}": plugin(model, absorb) for absorb in ("none", "auto", "all")},
        }
        found = {
            name: (left.permutes, megabytes(left.bytes)) for name, left in lefts.items() if left is not None
        }
        rows.append(
            [model.name, *("{} ({} MB)".format(*found[name]) if name in found else "fails" for name in lefts)]
        )
        if any(permutes for permutes, _ in found.values()):
            measured += [(model.name, name, *figures) for name, figures in found.items()]
    print("Permutes of activations left\n")
    print_table(["Model", *lefts], rows)
    if options.publish:
        publish("permutes", measured)


if __name__ == "__main__":
    main()
