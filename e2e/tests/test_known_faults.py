"""Each row of the table of known faults is still needed, and repairs or refuses its witness."""

from contextlib import closing
from unittest.mock import patch

import pytest
import torch

from e2e.compiled import run_slice
from e2e.programs import LINALG, TOSA, Function
from e2e.witnesses import WITNESSES
from tools.fuzz.sandbox import Crash, Sandbox
from torch_mlir_layout import CompileError, compile, faults, importer, lowering, pipeline
from torch_mlir_layout.faults import tracing
from torch_mlir_layout.faults.table import FAULTS

ROWS = {fault.name: fault for fault in FAULTS}


@pytest.fixture(scope="module")
def sandbox():
    # Each child would otherwise load what tracing needs.
    compile(Function(torch.maximum), (torch.ones(1), torch.ones(1)), LINALG)
    with closing(Sandbox(deadline=8)) as sandbox:
        yield sandbox


def outcome(name, table):
    """The error, if any, and the names of the rows that applied."""
    output_type, program = WITNESSES[name]
    tracing._traced.cache_clear()
    with (
        patch.object(faults, "FAULTS", [ROWS[row] for row in table]),
        patch.object(faults, "_replace", wraps=faults._replace) as replace,
    ):
        try:
            error = program.check(output_type)
        except (RuntimeError, ValueError) as failure:
            error = str(failure)
    return error, {call.args[1].name for call in replace.call_args_list}


def test_each_row_has_a_witness():
    assert len(ROWS) == len(FAULTS) and ROWS.keys() == WITNESSES.keys()


@pytest.mark.parametrize("name", WITNESSES)
def test_stock_still_needs_the_row(sandbox, name):
    try:
        error, _ = sandbox.call(outcome, name, [])
    except Crash as crash:
        error = str(crash)
    assert error


@pytest.mark.parametrize("name", WITNESSES)
def test_the_row_repairs_or_refuses(sandbox, name):
    error, applied = sandbox.call(outcome, name, list(ROWS))
    assert name in applied
    assert error is None if ROWS[name].repair else f"is refused: {ROWS[name].cause}" in error


def test_a_refusal_names_the_op_and_its_layer():
    model = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.MaxPool2d(3, 2, 1))
    with pytest.raises(CompileError, match=r"aten\.max_pool2d in layer 1 is refused"):
        compile(model, torch.ones(1, 1, 4, 6), TOSA, dynamic_shapes=({3: torch.export.Dim.DYNAMIC},))


def test_a_second_repair_changes_nothing():
    module = importer.import_model(Function(lambda x: x % 3), torch.ones(4))
    once = str(lowering.to_backend(module, output_type="stablehlo"))
    run_slice(module, pipeline.named("repair-for-output"), "stablehlo")
    assert str(module) == once


def test_an_op_that_the_back_end_takes_whole_is_left_alone():
    arguments = torch.ones(2), torch.ones(2)
    assert "aten.maximum" in str(
        compile(Function(torch.maximum), arguments, backend_legal_ops=["aten.maximum"])
    )
