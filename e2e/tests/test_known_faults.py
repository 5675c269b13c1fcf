"""Each row of the table of known faults is still needed, and repairs or refuses its witness."""

import re
from contextlib import closing
from unittest.mock import patch

import pytest
import torch

from e2e.compiled import run_slice
from e2e.programs import LINALG, TOSA, Function
from e2e.witnesses import WITNESSES
from e2e.witnesses.values import WRONG
from tools.fuzz.sandbox import Crash, Sandbox
from torch_mlir_layout import CompileError, VerificationError, compile, faults, importer, lowering, pipeline
from torch_mlir_layout.faults import tracing
from torch_mlir_layout.faults.fault import FAULTS, Step

ROWS = {fault.name: fault for fault in faults.every_fault()}


@pytest.fixture(scope="module")
def sandbox():
    # Each child would otherwise load what tracing needs.
    compile(Function(torch.maximum), (torch.ones(1), torch.ones(1)), LINALG)
    with closing(Sandbox(deadline=8)) as sandbox:
        yield sandbox


def outcome(name, is_off):
    """The symptom of the row's witness, or None if it is right."""
    output_type, _, program = WITNESSES[name]
    tracing._traced.cache_clear()
    # The last row would refuse the form, which would hide what torch-mlir makes of it.
    off = (name, "onnx_unchecked_form") if is_off else ()
    # So would PyTorch's decomposition of an op that fails.
    decompose = (lambda *_: "") if is_off else faults.decompose_culprit
    rows = [row for row in FAULTS if row.name not in off]
    with (
        patch("torch_mlir_layout.faults.fault.FAULTS", rows),
        patch.object(faults, "decompose_culprit", decompose),
    ):
        try:
            return program.check(output_type)
        except VerificationError as error:
            return f"{WRONG}: {error}"
        except (RuntimeError, ValueError) as error:
            return str(error)


def test_each_row_has_a_witness():
    assert len(ROWS) == len(FAULTS) and ROWS.keys() == WITNESSES.keys()


@pytest.mark.parametrize("name", WITNESSES)
def test_the_fault_shows_with_only_its_row_off(sandbox, name):
    try:
        symptom = sandbox.call(outcome, name, True)
    except Crash as crash:
        symptom = str(crash)
    assert re.search(WITNESSES[name][1], symptom or "")


@pytest.mark.parametrize("name", WITNESSES)
def test_the_row_repairs_or_refuses(sandbox, name):
    symptom, row = sandbox.call(outcome, name, False), ROWS[name]
    if isinstance(row.step, Step) and not row.repair:
        assert f"is refused: {row.cause}" in symptom
    else:
        assert symptom is None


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
