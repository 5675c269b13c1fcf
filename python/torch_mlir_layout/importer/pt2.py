"""Reads a program saved by `torch.export.save` as torch-dialect IR."""

import json
import re
import zipfile
from collections.abc import Iterable, Sequence
from typing import Any

import sympy
import torch

# Defines the quantize and dequantize ops that a model quantized with PT2E refers to.
import torch.ao.quantization.fx._decomposed
from torch._guards import detect_fake_mode
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from ..failures import CompileError, first_line, logged_errors, numbered
from ..system.files import FileError
from .model import Model
from .pytorch import read_program
from .pytorch.caches import register_caches
from .pytorch.interface import argument_names, declared_shape, traced_inputs
from .pytorch.tensors import is_passed
from .sizes import Shape, Sizes


def read_export(path: str, output_type: str, sizes: Sizes) -> Model:
    causes: list[BaseException] = []
    try:
        _register_unknown_containers(path)
        with (
            logged_errors("torch.export") as causes,
            logged_errors("torch._export.serde.serialize"),
            # Given a path, PyTorch insists on the suffix .pt2.
            open(path, "rb") as file,
        ):
            program = torch.export.load(file)
    except Exception as error:
        cause = first_line(causes[0] if causes else error)
        raise FileError(f"torch.export.load cannot read {path}: {cause}") from error
    # PyTorch loads the range of a derived size, such as 2*s, as a symbol's, and then cannot decompose.
    if (mode := detect_fake_mode(traced_inputs(program))) and (env := mode.shape_env):
        env.var_to_range = {size: limits for size, limits in env.var_to_range.items() if size.is_Symbol}
    sized = _with_sizes(program, sizes) if sizes else program
    return read_program(sized, program, program.example_inputs, output_type)


class _Container:
    """Stands in for a class of results, such as a Hugging Face `ModelOutput`. Only its tensors matter."""

    def __init__(self, items: Iterable[Any], context: Any) -> None:
        self.items, self.context = list(items), context


def _register_unknown_containers(path: str) -> None:
    """PyTorch cannot load a program unless they are registered, which importing their library would do."""
    with zipfile.ZipFile(path) as archive:
        texts = [
            archive.read(name) for name in archive.namelist() if re.search(r"/models/[^/]+\.json$", name)
        ]
    for text in texts:
        for entry in json.loads(text)["graph_module"]["module_call_graph"]:
            signature = entry.get("signature") or {}
            # Its example is pickled, so only the real class can take it apart.
            if "transformers.cache_utils." in signature.get("in_spec", ""):
                register_caches()
            pending = [json.loads(signature["out_spec"])[1]] if signature else []
            for spec in pending:
                pending += spec["children_spec"]
                if spec["type"] and spec["type"] not in pytree.SERIALIZED_TYPE_TO_PYTHON_TYPE:
                    kind = type(spec["type"], (_Container,), {})
                    pytree.register_pytree_node(
                        kind,
                        lambda container: (container.items, container.context),
                        kind,
                        serialized_type_name=spec["type"],
                        to_dumpable_context=lambda context: context,
                        from_dumpable_context=lambda context: context,
                        flatten_with_keys_fn=lambda container: (
                            [(pytree.SequenceKey(i), item) for i, item in enumerate(container.items)],
                            container.context,
                        ),
                    )


def _with_sizes(program: ExportedProgram, sizes: Sizes) -> ExportedProgram:
    """Export again, since PyTorch decomposes many ops better once it knows their sizes."""
    leaves = traced_inputs(program)
    passed = [index for index, leaf in enumerate(leaves) if is_passed(leaf)]
    declared = [declared_shape(leaves[index]) for index in passed]
    names = argument_names(program)
    shapes = _with_derived_sizes([leaves[index] for index in passed], declared, sizes, names)
    if shapes == declared:
        return program
    for position, (index, shape) in enumerate(zip(passed, shapes, strict=True)):
        fixed = [size for size in shape if isinstance(size, int)]
        if len(fixed) < len(shape):
            what = numbered("argument", position, names)
            raise ValueError(f"{what} is still {list(shape)}; give its sizes with --shape too")
        if isinstance(leaves[index], torch.Tensor):
            leaves[index] = torch.zeros(fixed, dtype=leaves[index].dtype)
    try:
        return torch.export.export(program.module(), *program.call_spec.in_spec.unflatten(leaves))
    except Exception as error:
        raise CompileError("fixing the sizes", first_line(error)) from error


def _with_derived_sizes(
    leaves: Sequence[Any], declared: Sequence[Shape], sizes: Sizes, names: Sequence[str]
) -> list[Shape]:
    """Like `Sizes.resolve`, where a size such as 2*s follows from s, and s from it."""
    formulas = {
        str(size): size.node.expr
        for leaf in leaves
        for size in getattr(leaf, "shape", ())
        if not isinstance(size, int)
    }
    given = {
        name: size
        for old, new in zip(declared, Sizes(sizes.shapes).resolve(declared, names), strict=True)
        for name, size in zip(old, new, strict=True)
        if isinstance(name, str) and isinstance(size, int)
    }
    solutions = (
        sympy.solve([formulas[name] - size for name, size in given.items()], dict=True) if given else [{}]
    )
    if not solutions:
        raise ValueError(
            f"the sizes cannot be {' and '.join(f'{name} = {size}' for name, size in given.items())}"
        )

    def value_of(name: Any) -> Any:
        if not isinstance(name, str):
            return name
        size = formulas[name].subs(solutions[0])
        if sizes.dynamic_size is not None:
            size = size.subs(dict.fromkeys(size.free_symbols, sizes.dynamic_size))
        return name if size.free_symbols else int(size)

    return [tuple(map(value_of, shape)) for shape in declared]
