"""The stock lowering steps: raw torch IR to backend torch IR to linalg, TOSA or StableHLO.

Every function here changes its module in place, returns it, and raises `CompileError` on failure.
"""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from .. import faults
from .._extension import native
from ..failures import CompileError, first_line
from ..faults import Step
from ..mlir.modules import find_ops, public_functions
from ..mlir.stages import backend_options, convert_onnx, run_pipeline, stage
from ..options import decomposition, native_options
from ..pass_names import LOWERING, OWN_LOWERINGS, REPAIR
from .activations import check_rank
from .culprits import naming_the_op_left
from .custom_ops import custom_ops_hidden
from .linalg import tidy_linalg
from .rank_zero import give_scalars_a_dim
from .tosa import tidy_tosa

OUTPUT_TYPES = ("raw", "torch", "linalg-on-tensors", "tosa", "stablehlo")
_TOSA_TO_LINALG = (
    "func.func(tosa-to-scf,tosa-optional-decompositions,canonicalize,tosa-make-broadcastable,"
    "tosa-to-linalg-named,tosa-to-linalg,tosa-to-tensor,tosa-to-arith{include-apply-rescale},canonicalize)"
)
_STABLEHLO_TO_LINALG = (
    "func.func(stablehlo-aggressive-simplification),stablehlo-legalize-to-linalg,"
    "stablehlo-convert-to-signless,convert-shape-to-std,canonicalize"
)


def output_type_name(output_type: str | Enum) -> str:
    """One of `OUTPUT_TYPES`, from any spelling that torch-mlir accepts or from its `OutputType`."""
    name = str(output_type.value if isinstance(output_type, Enum) else output_type).lower().replace("_", "-")
    if name not in OUTPUT_TYPES:
        raise ValueError(f"unknown output_type {output_type!r}; expected one of {', '.join(OUTPUT_TYPES)}")
    return name


def decompose_shuffles(
    module: ir.Module, legal_ops: Sequence[str] = (), *, prelus: bool = False
) -> ir.Module:
    """Decompose channel shuffles, and with `prelus` those too, before the stock patterns see them."""
    manager = PassManager("any", module.context)
    decomposition(legal_ops, prelus).add_to(manager, [])
    with stage("decomposing channel shuffles", module.context):
        manager.run(module.operation)
    return module


def to_backend(
    module: ir.Module,
    *,
    output_type: str | None = None,
    backend_legal_ops: Sequence[str] | None = None,
    enable_ir_printing: bool = False,
) -> ir.Module:
    """Lower raw torch IR, from the FX or the ONNX importer, to backend torch IR.

    Given the `output_type` that will follow, it also repairs what that lowering gets wrong, so that a plan
    sees the ops that will be lowered.
    """
    repair(module.operation, Step.TO_BACKEND, output_type, backend_legal_ops or ())
    decompose_shuffles(module, backend_legal_ops or (), prelus=True)
    to_backend_as_stock(module, backend_legal_ops=backend_legal_ops, enable_ir_printing=enable_ir_printing)
    if output_type:
        repair(module.operation, Step.LOWERING, output_type, backend_legal_ops or ())
    return module


def repair(module: ir.Operation, step: Step, output_type: str | None, legal_ops: Sequence[str] = ()) -> None:
    """Repair or refuse the ops that the stock `step` is known to get wrong."""
    faults.repair(module, step, output_type, _decompose_repair, legal_ops)


def _decompose_repair(module: ir.Module, output_type: str | None) -> None:
    repair(module.operation, Step.TO_BACKEND, output_type)
    to_backend_as_stock(module)


def to_backend_as_stock(
    module: ir.Module, *, backend_legal_ops: Sequence[str] | None = None, enable_ir_printing: bool = False
) -> ir.Module:
    """Like `to_backend`, with none of this package's decompositions."""
    give_scalars_a_dim(module)
    name = "lowering to backend torch IR"
    if not convert_onnx(module, name, backend_legal_ops, enable_ir_printing):
        run_pipeline(module, name, "func.func(torch-match-quantized-custom-ops)", print_ir=enable_ir_printing)
        pipeline = "torchdynamo-export-to-torch-backend-pipeline" + backend_options(backend_legal_ops)
        with custom_ops_hidden(module):
            run_pipeline(module, name, pipeline, print_ir=enable_ir_printing)
    return module


def lower(
    module: ir.Module, output_type: str | Enum, *, allow_non_finites: bool = True, max_rank: int | None = None
) -> ir.Module:
    """Lower backend torch IR to `output_type`. For "raw" and "torch" there is nothing to do.

    Raises `ValueError` if the lowering makes an activation of a rank above `max_rank`.
    """
    name = output_type_name(output_type)
    if name not in ("raw", "torch"):
        repair(module.operation, Step.LOWERING, name)
        _run_lowering(module, name, allow_non_finites)
        _tidy(module.operation, name, max_rank)
    return module


def lower_as_stock(module: ir.Module, output_type: str) -> ir.Module:
    """Like `lower`, with no op repaired or refused, and nothing respelled for IREE."""
    if output_type not in ("raw", "torch"):
        _run_lowering(module, output_type, allow_non_finites=True)
    if output_type == "tosa":
        tidy_tosa(module.operation)
    return module


def _run_lowering(module: ir.Module, output_type: str, allow_non_finites: bool) -> None:
    options = "" if output_type == "tosa" else f"allow-non-finites={str(allow_non_finites).lower()}"
    add_lowering(output_type, options, manager := PassManager("builtin.module", module.context))
    with naming_the_op_left(module), stage(f"lowering to {output_type}", module.context):
        manager.run(module.operation)


def add_lowering(output_type: str, options: str, manager: PassManager) -> None:
    """Append the stock pipeline. That to linalg gets passes for our own ops, and for its slowest part."""
    pipeline = f"{LOWERING.format(output_type)}{{{options}}}"
    if output_type == "linalg-on-tensors":
        stock = str(PassManager.parse(f"builtin.module({pipeline})", ir.Context(load_on_create_dialects=[])))
        stock = stock[stock.index("(") + 1 : -1]
        at = stock.index("func.func(convert-torch-to-linalg")
        manager.add(stock[: at - 1])
        for name in OWN_LOWERINGS:
            native.passes_named(name, native_options())[0].add_to(manager, ["func.func"])
        pipeline = stock[at:]
    manager.add(pipeline)


def _tidy(module: ir.Operation, output_type: str, max_rank: int | None) -> None:
    if output_type == "tosa":
        tidy_tosa(module)
    elif output_type == "linalg-on-tensors":
        tidy_linalg(module)
    if max_rank is not None:
        check_rank(module, max_rank)


def add_tidying(output_type: str, max_rank: int | None, manager: PassManager) -> None:
    """Append what `lower` does after the stock pipeline, as a pass."""
    _add_pass(
        manager, "TidyLowered", "torch-tidy-lowered", lambda module: _tidy(module, output_type, max_rank)
    )


def add_repairs(step: Step, output_type: str | None, legal_ops: Sequence[str], manager: PassManager) -> None:
    _add_pass(
        manager, "RepairKnownFaults", REPAIR, lambda module: repair(module, step, output_type, legal_ops)
    )


def _add_pass(manager: PassManager, name: str, argument: str, change: Callable[[ir.Operation], None]) -> None:
    def run(module: ir.Operation, this_pass: Any) -> None:
        try:
            change(module.operation)
        except BaseException as error:  # None can unwind through MLIR.
            module.location.emit_error(error.cause if isinstance(error, CompileError) else first_line(error))
            this_pass.signal_pass_failure()

    manager.add(run, name, argument)


def to_linalg(module: ir.Module) -> ir.Module:
    """Lower torch IR of either form, TOSA or StableHLO to linalg-on-tensors."""
    dialects = dialects_in(module)
    if "torch" in dialects:
        lower(to_backend(module, output_type="linalg-on-tensors"), "linalg-on-tensors")
    elif "tosa" in dialects:
        run_pipeline(module, "lowering TOSA to linalg", _TOSA_TO_LINALG)
    elif "stablehlo" in dialects:
        _add_up_halves_in_float32(module)
        run_pipeline(module, "lowering StableHLO to linalg", _STABLEHLO_TO_LINALG)
    return module


def _add_up_halves_in_float32(module: ir.Module) -> None:
    """XLA does, and the lowering of StableHLO to linalg adds in the type of the result."""
    for op in find_ops(module.operation, "stablehlo."):
        if op.name.endswith(("dot", "dot_general", "convolution")) and str(op.result.type).endswith("f16>"):
            with op.location, ir.InsertionPoint.after(op):
                narrow = ir.Operation.create("stablehlo.convert", [op.result.type], [op.result])
                op.result.replace_all_uses_except(narrow.result, narrow.operation)
                op.result.set_type(ir.RankedTensorType.get(op.result.type.shape, ir.F32Type.get()))


def dialects_in(module: ir.Module) -> set[str]:
    dialects = {op.name.partition(".")[0] for op in find_ops(module.operation)}
    # A function that only returns its arguments shows its dialect in its types alone.
    if any("!torch." in str(function.type) for function in public_functions(module).values()):
        dialects.add("torch")
    return dialects
