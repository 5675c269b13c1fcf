"""Takes every case and three models through the installed IREE, as the host of the passes.

Each must give eager PyTorch's values, and the counts that torch-mlir gives.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from iree.compiler import CompilerToolError
from iree.turbine import aot

from e2e.cases import ABSORBED, CASES
from e2e.iree_route import Exported, export
from e2e.models import MODELS, Model
from e2e.values import relative_error
from torch_mlir_layout import Report, optimize
from torch_mlir_layout.hosts import IREE, TORCH_MLIR
from torch_mlir_layout.importer import import_model

_MODELS = ("convnextv2_atto", "shufflenet_v2", "wavernn_wrapped")


@dataclass
class Subject:
    name: str
    export: Callable[..., Exported]
    arguments: tuple[torch.Tensor, ...]
    expected: Any
    tolerance: float
    has_weights: bool
    twin: Callable[[Exported], Any]
    """The same program in torch-mlir."""
    absorb: Any = "auto"

    def matches_eager(self, exported: Exported) -> bool:
        try:
            return relative_error(exported.run(self.arguments), self.expected) <= self.tolerance
        except CompilerToolError:
            return False


def _imported_as_by_turbine(model: Model, _: Exported) -> Any:
    return import_model(model.network, model.inputs, decomposition_table=aot.current_aot_decompositions())


def subjects(wanted: str) -> Iterator[Subject]:
    for case in (case for case in CASES if wanted in case.name):
        arguments, expected = case.arguments(), case.eager()
        sources = np.concatenate([[0.0], *(tensor.flatten() for tensor in arguments)])
        only_moves = all(np.isin(result, sources).all() for result in expected)
        yield Subject(
            case.name,
            partial(export, case.network(), arguments, dynamic_shapes=case.dynamic_shapes()),
            arguments,
            expected,
            0.0 if only_moves else 1e-5,
            bool(case.constants),
            lambda exported: TORCH_MLIR.ir.Module.parse(str(exported.module), TORCH_MLIR.new_context()),
            "all" if case in ABSORBED else "auto",
        )
    for model in (MODELS[name] for name in _MODELS if wanted in name):
        exporter = partial(export, model.network, model.inputs)
        # torch-mlir cannot read the globals that hold its larger weights.
        twin = partial(_imported_as_by_turbine, model)
        yield Subject(model.name, exporter, model.inputs, model.expected, model.tolerance, True, twin)


def counts(report: Report) -> tuple[int, ...]:
    return report.permutes_before, report.permutes_after, report.bytes_before, report.bytes_after


def verdict(subject: Subject, external: bool) -> str:
    exported = subject.export(external=external)
    twin = None if external else subject.twin(exported)
    report = optimize(exported.module, absorb=subject.absorb)
    if twin is not None and counts(optimize(twin, absorb=subject.absorb)) != counts(report):
        return "WRONG: other counts than through torch-mlir"
    if subject.matches_eager(exported):
        return "right"
    if subject.matches_eager(subject.export(external=external)):
        return "WRONG: differs from eager, or does not compile"
    return "IREE fails on it without the passes too"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="run only those whose name holds this")
    totals: Counter[str] = Counter()
    for subject in subjects(parser.parse_args().only):
        for external in (False, True) if subject.has_weights else (False,):
            outcome = verdict(subject, external)
            totals[outcome] += 1
            print(f"{subject.name}{', external weights' * external}: {outcome}", flush=True)
    print(f"IREE {IREE.release}:", "; ".join(f"{count} {outcome}" for outcome, count in totals.items()))
    return int(not totals or any(outcome.startswith("WRONG") for outcome in totals))


if __name__ == "__main__":
    sys.exit(main())
