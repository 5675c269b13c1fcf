"""Imports an `ExportedProgram` as raw torch-dialect IR, leaving it as it was."""

import copy

from torch.export import ExportedProgram
from torch_mlir import ir
from torch_mlir.extras.fx_importer import FxImporter, FxImporterHooks

from ...faults.fx import Decompositions, decompose, default_decompositions, repair_graph
from ...fx_importer import first_value, new_importer
from ...mlir.stages import stage as mlir_stage
from ...mlir.state import declare_state
from . import state
from .graph import (
    check_functions_are_known,
    copy_graph_module,
    drop_valueless_io,
    freeze_weights,
    is_decomposed,
)
from .tracing import stage


def import_program(
    program: ExportedProgram,
    output_type: str,
    *,
    decomposition_table: Decompositions | None = None,
    func_name: str = "main",
    import_symbolic_shape_expressions: bool = False,
    experimental_support_mutation: bool = False,
    enable_graph_printing: bool = False,
    hooks: FxImporterHooks | None = None,
    fx_importer: FxImporter | None = None,
) -> ir.Module:
    """The keywords are those of `torch_mlir.fx.export_and_import`."""
    if decomposition_table is None:
        decomposition_table = default_decompositions(output_type)
    with stage("running PyTorch's decompositions"):
        state.check_no_data_assigned(program)
        if decomposition_table:
            if not is_decomposed(program, decomposition_table):
                program = decompose(program, decomposition_table)
        elif state.may_write_state(program) and not experimental_support_mutation:
            functional = program.run_decompositions({})
            program = functional if state.written_tensors(functional) else program
    if enable_graph_printing:
        program.graph_module.print_readable()

    importer = fx_importer or new_importer(hooks)
    options = {"func_name": func_name, "import_symbolic_shape_expressions": import_symbolic_shape_expressions}
    with stage("import"):
        graph_module = copy_graph_module(program.graph_module)
        if experimental_support_mutation:
            program = copy.copy(program)
            program._graph_module = graph_module
            importer.import_program(program, **options)
        else:
            written = state.written_tensors(program)
            freeze_weights(graph_module, program, but=written)
            state.move_state_last(graph_module.graph, program)
            drop_valueless_io(graph_module.graph)
            repair_graph(graph_module, decomposition_table, output_type)
            check_functions_are_known(graph_module.graph)
            if import_symbolic_shape_expressions:
                importer._cc.set_symbolic_guards(program)
            function = importer.import_graph_module(graph_module, **options)
            if written:
                with function.context, function.location:
                    declare_state(function, {name: first_value(tensor) for name, tensor in written.items()})
    with mlir_stage("import", importer.module.context):
        importer.module.operation.verify()
    return importer.module
