"""Imports a PyTorch model as raw torch-dialect IR, leaving the model as it was."""

import copy
import inspect
import threading
import traceback
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch.export import ExportedProgram
from torch_mlir import ir
from torch_mlir.extras.fx_importer import FxImporter, FxImporterHooks

from ...failures import CompileError, first_line
from ...mlir.state import declare_state
from . import caches, state
from .decompositions import Decompositions, default_decompositions
from .graph import (
    copy_graph_module,
    drop_idle_expands,
    drop_valueless_io,
    freeze_weights,
    name_extremes_of_sizes,
)
from .hooks import first_value, new_importer
from .spectra import spell_out_spectra
from .tensors import is_passed

__all__ = ["example_inputs", "import_model"]

Model = torch.nn.Module | ExportedProgram
ExampleArgs = torch.Tensor | Sequence[Any]

# Tracing patches PyTorch for the whole process, and swaps the model's own tensors for fake ones.
TRACING = threading.RLock()


def import_model(
    model: Model,
    example_args: ExampleArgs = (),
    *,
    output_type: str = "torch",
    dynamic_shapes: Any = None,
    strict: bool = False,
    decomposition_table: Decompositions | None = None,
    func_name: str = "main",
    import_symbolic_shape_expressions: bool = False,
    experimental_support_mutation: bool = False,
    enable_graph_printing: bool = False,
    hooks: FxImporterHooks | None = None,
    fx_importer: FxImporter | None = None,
    **model_kwargs: Any,
) -> ir.Module:
    """Export `model` and return its raw IR, with channel shuffles still whole.

    `output_type` names the lowering that will follow, which decides the default decompositions.
    The other keywords are those of `torch_mlir.fx.export_and_import`; as there, unknown ones go to
    the model's `forward`.

    Raises:
        CompileError: A stage failed. PyTorch's own error is its `__cause__`.
    """
    program = export_model(model, example_args, model_kwargs, dynamic_shapes=dynamic_shapes, strict=strict)
    if decomposition_table is None:
        decomposition_table = default_decompositions(output_type)
    with stage("running PyTorch's decompositions"):
        state.check_no_data_assigned(program)
        if decomposition_table:
            program = program.run_decompositions(decomposition_table)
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
            drop_idle_expands(graph_module.graph)
            name_extremes_of_sizes(graph_module.graph)
            if decomposition_table:
                spell_out_spectra(graph_module, decomposition_table)
            if import_symbolic_shape_expressions:
                importer._cc.set_symbolic_guards(program)
            function = importer.import_graph_module(graph_module, **options)
            if written:
                with function.context, function.location:
                    declare_state(function, {name: first_value(tensor) for name, tensor in written.items()})
    return importer.module


def export_model(
    model: Model, example_args: ExampleArgs, model_kwargs: Mapping[str, Any], **options: Any
) -> ExportedProgram:
    inputs = _as_arguments(example_args), dict(model_kwargs)
    if isinstance(model, ExportedProgram):
        if unknown := model_kwargs.keys() - set(model.call_spec.in_spec.child(1).context):
            raise TypeError(f"unknown keyword: {', '.join(sorted(unknown))}")
        return model
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"the model must be an nn.Module or an ExportedProgram, not {type(model).__name__}")
    with stage("torch.export"):
        inputs = caches.without_sliding_caches(inputs)
        if given := caches.caches_in(inputs):
            options["dynamic_shapes"] = caches.with_growing_caches(
                options["dynamic_shapes"], model, inputs, given
            )
        # Dynamo, which a strict export uses, would trace the hooks that watch.
        watching: Any = nullcontext([]) if options["strict"] else state.watching_attributes(model)
        with watching as assigned, model.register_forward_hook(partial(_without_opaque_results, bool(given))):
            program = torch.export.export(model, *inputs, **options)
        if assigned:
            state.check_attributes_hold_no_state(model, inputs, assigned)
    return program


def example_inputs(
    model: Model, example_args: ExampleArgs, import_options: Mapping[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The (args, kwargs) of `forward` that a call of `import_model` with these values stands for."""
    arguments = _as_arguments(example_args)
    own = inspect.signature(import_model).parameters
    keywords = {name: value for name, value in import_options.items() if name not in own}
    if not isinstance(model, ExportedProgram):
        return caches.without_sliding_caches((arguments, keywords))
    inputs = (arguments, keywords) if arguments or keywords else model.example_inputs
    if inputs is None:
        raise ValueError("the ExportedProgram holds no example inputs; pass example_args")
    # Keywords and dictionaries take the order that they had at export, which the compiled function has.
    structure = model.call_spec.in_spec
    return structure.unflatten(structure.flatten_up_to(inputs))


def _as_arguments(example_args: ExampleArgs) -> tuple[Any, ...]:
    if isinstance(example_args, torch.Tensor):
        return (example_args,)
    if not isinstance(example_args, Sequence):
        raise TypeError(f"example_args must be a tensor or a sequence, not {type(example_args).__name__}")
    return tuple(example_args)


def _without_opaque_results(takes_a_cache: bool, model: torch.nn.Module, arguments: Any, results: Any) -> Any:
    """A forward hook that leaves out what export cannot return, and a cache that no call can take."""
    leaves = caches.leaves_of_results(results, takes_a_cache)
    opaque = [leaf for leaf in leaves if not (is_passed(leaf) or leaf is None or isinstance(leaf, str))]
    if not opaque:
        return results
    names = ", ".join(sorted({type(leaf).__name__ for leaf in opaque}))
    kept = tuple(filter(is_passed, leaves))
    if not kept:
        raise TypeError(f"the model returns {names}, which is not a tensor or a registered pytree of tensors")
    warnings.warn(f"the model returns {names}, which is left out of the compiled results", stacklevel=1)
    return kept


@contextmanager
def stage(name: str) -> Iterator[None]:
    try:
        with TRACING:
            yield
    except Exception as error:
        raise CompileError(name, _culprit(error) + first_line(error)) from error


def _culprit(error: Exception) -> str:
    """Name the op that was being handled. Only the failed call's frames know it."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        node = frame.f_locals.get("node")
        if isinstance(node, torch.fx.Node) and node.op == "call_function":
            return f"{node.target}: "
    return ""
