"""Reads an `nn.Module` or an `ExportedProgram`, and leaves it as it was."""

import inspect
import warnings
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram

from ...faults.fx.recurrent import as_loops
from ...fx_importer import TRACING
from ...guards.conditions import guard_arguments
from ...mlir.modules import public_functions
from ...mlir.names import Names, with_names
from ...mlir.state import state_names
from ...options import PYTORCH
from ..model import Model, Oracle
from . import aliases, caches
from .attributes import export_watched
from .eager import eager_pytorch
from .interface import argument_names, constraints_of, leaf_names, result_names, traced_inputs
from .layers import with_every_layer
from .least_sizes import needed_sizes
from .origin import Origin
from .program import import_program
from .tensors import is_passed, to_arrays
from .tracing import stage
from .unit_sizes import branches_on_one, watching_sizes

_OF_THE_IMPORT = list(inspect.signature(import_program).parameters)[2:]


def read_pytorch(model: Any, example_args: Any, output_type: str, keywords: Mapping[str, Any]) -> Model:
    """Raises `CompileError` if a stage fails. PyTorch's own error is its `__cause__`."""
    forward = dict(keywords)
    exporting = {
        "dynamic_shapes": forward.pop("dynamic_shapes", None),
        "strict": forward.pop("strict", False),
    }
    names = ["decomposition_table"] if output_type == PYTORCH else _OF_THE_IMPORT
    importing = {name: forward.pop(name) for name in names if name in forward}
    if not isinstance(example_args, torch.Tensor | Sequence):
        raise TypeError(f"example_args must be a tensor or a sequence, not {type(example_args).__name__}")
    inputs = ((example_args,) if isinstance(example_args, torch.Tensor) else tuple(example_args)), forward
    if isinstance(model, ExportedProgram):
        if unknown := forward.keys() - set(model.call_spec.in_spec.child(1).context):
            raise TypeError(f"unknown keyword: {', '.join(sorted(unknown))}")
        return read_program(model, model, inputs if any(inputs) else None, output_type, **importing)
    if not isinstance(model, torch.nn.Module):
        kinds = "an nn.Module, an ExportedProgram, an onnx.ModelProto, a path or a module of torch-mlir's"
        raise TypeError(f"the model must be {kinds}, not {type(model).__name__}")
    kept_names: list[str] = []
    with TRACING, watching_sizes() as questions:
        program = _export(model, inputs, exporting, kept_names)
    return read_program(program, model, None, output_type, questions, kept_names, **importing)


def read_program(
    program: ExportedProgram,
    eager: torch.nn.Module | ExportedProgram,
    inputs: caches.Inputs | None,
    output_type: str,
    questions: Collection[Any] = (),
    kept_names: Sequence[str] = (),
    **importing: Any,
) -> Model:
    """`eager` is the reference, and `inputs` take the place of the program's own examples.

    `questions` are what `eager` asked about sizes while it was traced. If some of its results were left out,
    `kept_names` are those of the others.
    """
    with stage("import"):
        aliases.check_traced_apart(program)
    with aliases.naming_shared_buffers(program):
        origin = Origin.of(program, importing.get("decomposition_table")) if output_type == PYTORCH else None
        with TRACING, watching_sizes():
            module = origin.imported() if origin else import_program(program, output_type, **importing)
    function = public_functions(module)[importing.get("func_name", "main")]
    # Keywords and dictionaries take the order that they had at export, which the compiled function has.
    own, flatten = program.example_inputs, program.call_spec.in_spec.flatten_up_to
    names, state = argument_names(program), state_names(function)

    def examples() -> Sequence[np.ndarray]:
        leaves = flatten(inputs or own) if inputs or own else []
        return () if any(getattr(leaf, "is_meta", False) for leaf in leaves) else to_arrays(leaves)

    def oracles() -> tuple[Oracle, Oracle]:
        return eager_pytorch(eager, program, state), eager_pytorch(program, program, state)

    at_one = needed_sizes(program) + branches_on_one(program, questions, examples, oracles)
    constraints = constraints_of(program, flatten(own) if own else traced_inputs(program), at_one)
    # A program keeps its own constraints, and the other lowerings have no assertions.
    if output_type not in (PYTORCH, "tosa", "stablehlo"):
        guard_arguments(function, constraints.conditions, names)
    # The new values of the arguments that it writes come first among the results.
    results = kept_names or result_names(program)
    written = [""] * (len(function.type.results) - len(state) - len(results))
    Names(names, [*written, *results], [with_names(one, names) for one in constraints.conditions]).write(
        function
    )

    def layers(arguments: Sequence[np.ndarray]) -> Model:
        every, table = with_every_layer(program, arguments), importing.get("decomposition_table")
        return read_program(every, every, None, output_type, decomposition_table=table)

    return Model(
        module,
        eager_pytorch(eager, program, state),
        names,
        results,
        constraints,
        examples,
        origin=origin,
        layers=layers,
    )


def _export(
    model: torch.nn.Module, inputs: caches.Inputs, options: dict[str, Any], kept_names: list[str]
) -> ExportedProgram:
    with stage("torch.export"):
        inputs = caches.without_sliding_caches(inputs)
        if given := caches.caches_in(inputs):
            options["dynamic_shapes"] = caches.with_growing_caches(
                options["dynamic_shapes"], model, inputs, given
            )
        inputs, options["dynamic_shapes"] = aliases.set_apart(model, inputs, options["dynamic_shapes"])
        with (
            model.register_forward_hook(partial(_without_opaque_results, bool(given), kept_names)),
            as_loops(),
        ):
            program = export_watched(model, inputs, **options)
    # PyTorch cannot run a guard of its own that finds an argument within **keywords.
    for parameter in inspect.signature(model.forward).parameters.values():
        if parameter.kind == parameter.VAR_KEYWORD:
            program._guards_code = [
                code.replace(f"L['{parameter.name}'][", "L[") for code in program._guards_code
            ]
    return program


def _without_opaque_results(
    takes_a_cache: bool, kept_names: list[str], model: torch.nn.Module, arguments: Any, results: Any
) -> Any:
    """A forward hook that leaves out what export cannot return, and a cache that no call can take."""
    leaves, spec = caches.flattened_results(results, takes_a_cache)
    opaque = [leaf for leaf in leaves if not (is_passed(leaf) or leaf is None or isinstance(leaf, str))]
    if not opaque:
        return results
    names = ", ".join(sorted({type(leaf).__name__ for leaf in opaque}))
    kept = tuple(filter(is_passed, leaves))
    if not kept:
        raise TypeError(f"the model returns {names}, which is not a tensor or a registered pytree of tensors")
    warnings.warn(f"the model returns {names}, which is left out of the compiled results", stacklevel=1)
    kept_names[:] = [name for name, leaf in zip(leaf_names(spec), leaves, strict=True) if is_passed(leaf)]
    return kept
