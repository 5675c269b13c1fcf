"""Reads off an `ExportedProgram` the names of its arguments and results, and what their sizes keep to."""

import ast
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.utils import _pytree as pytree
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.printers import PythonPrinter
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

from ..sizes import Constraints, Shape
from .tensors import is_passed

# Tracing assumes that a dynamic size is 2 or more, but PyTorch lets a call have 0 or 1 too.
_ASSUMED_LEAST = 2


def user_placeholders(program: ExportedProgram) -> list[torch.fx.Node]:
    pairs = zip(program.graph.find_nodes(op="placeholder"), program.graph_signature.input_specs, strict=True)
    return [node for node, spec in pairs if spec.kind == InputKind.USER_INPUT]


def traced_inputs(program: ExportedProgram) -> list[Any]:
    """What the tracing saw of each leaf of the arguments: a fake tensor, a symbol or a constant."""
    return [node.meta.get("val") for node in user_placeholders(program)]


def leaf_names(spec: pytree.TreeSpec, name: str = "") -> list[str]:
    """Each is `name` and the keys that lead to the leaf, with dots between. An index alone is no name."""
    names = list(_paths(spec, name))
    given = [one for one in names if one]
    if name or len(set(given)) == len(given):
        return names
    # Only their indices tell two dicts with the same keys apart.
    return [one and whole.partition(".")[2] for one, whole in zip(names, _paths(spec, "root"), strict=True)]


def _paths(spec: pytree.TreeSpec, name: str) -> Iterator[str]:
    if spec.is_leaf():
        yield name
        return
    keys: Any = getattr(spec.context, "_fields", spec.context)
    if isinstance(keys, list) and keys and isinstance(keys[0], list):  # A dataclass also lists its Nones.
        keys = keys[0]
    is_keyed = isinstance(keys, list | tuple) and len(keys) == spec.num_children
    for index, child in enumerate(spec.children()):
        key = keys[index] if is_keyed else index
        yield from _paths(child, f"{name}.{key}" if name else str(key) * is_keyed)


def argument_names(program: ExportedProgram) -> list[str]:
    """As `forward` has them. The graph's own names have lost their capitals, and avoid Python's."""
    nodes, call = user_placeholders(program), program.module_call_graph[0].signature
    positional, keywords = program.call_spec.in_spec.children()
    names = [node.name for node in nodes]
    if (
        call
        and len(roots := (call.forward_arg_names or [])[: positional.num_children]) == positional.num_children
    ):
        nested = (
            name for pair in zip(positional.children(), roots, strict=True) for name in leaf_names(*pair)
        )
        names = [*nested, *leaf_names(keywords)]
    return [name for name, node in zip(names, nodes, strict=True) if is_passed(node.meta.get("val"))]


def result_names(program: ExportedProgram) -> list[str]:
    results = [
        spec.arg for spec in program.graph_signature.output_specs if spec.kind == OutputKind.USER_OUTPUT
    ]
    named = zip(leaf_names(program.call_spec.out_spec), results, strict=False)
    return [name for name, arg in named if not isinstance(arg, ConstantArgument) or is_passed(arg.value)]


def declared_shape(leaf: Any) -> Shape:
    return tuple(size if isinstance(size, int) else str(size) for size in getattr(leaf, "shape", ()))


def constraints_of(program: ExportedProgram, examples: Sequence[Any], more: Sequence[Any]) -> Constraints:
    """`examples` has a value for each leaf of the arguments, and `more` further conditions on its symbols.

    Decomposing the program may add conditions.
    """
    passed, conditions = list(filter(is_passed, traced_inputs(program))), []
    sizes: dict[str, Any] = {}
    for index, leaf in enumerate(passed):
        if isinstance(leaf, torch.Tensor):
            sizes |= {f"arguments[{index}].shape[{dim}]": size for dim, size in enumerate(leaf.shape)}
        elif isinstance(leaf, torch.SymInt):
            sizes[f"arguments[{index}]"] = leaf
        elif isinstance(leaf, int | float) and math.isfinite(leaf):
            conditions.append(f"arguments[{index}] == {leaf}")
    dynamic = {name: size.node for name, size in sizes.items() if isinstance(size, torch.SymInt)}
    symbols = {
        node.expr: sympy.Symbol(name, **node.expr.assumptions0)
        for name, node in reversed(dynamic.items())
        if node.expr.is_Symbol
    }

    def in_words(expression: Any) -> str:
        return (
            PythonPrinter().doprint(expression.xreplace(symbols))
            if expression.free_symbols <= {*symbols}
            else ""
        )

    for name, node in dynamic.items():
        if (formula := in_words(node.expr)) not in ("", name):
            conditions.append(f"{name} == {formula}")
        elif limits := program.range_constraints.get(node.expr):
            conditions += [f"{name} >= {limits.lower}"] * bool(limits.lower > _ASSUMED_LEAST)
            conditions += [f"{name} <= {limits.upper}"] * bool(limits.upper.is_Integer)
    conditions += _guards(program, examples)
    conditions += filter(None, map(in_words, more))
    # A decomposition adds to these alone. In a program that was loaded, it also records what tracing assumes.
    for environment in filter(None, {node.shape_env for node in dynamic.values()}):
        added = (guard.expr for guard in environment.guards if guard.expr.free_symbols <= {*symbols})
        conditions += (in_words(one) for one in added if not is_assumed(one))
    # A compiled function takes contiguous tensors, whatever the strides of the examples were.
    conditions = [one for one in conditions if not re.search(r"\.(stride|storage_offset)\(", one)]
    plain = [ast.unparse(ast.parse(condition)) for condition in conditions]
    distinct: dict[frozenset[str], str] = {}
    for condition in plain:
        distinct.setdefault(
            frozenset(condition.split(" == ") if condition.count(" ") == 2 else [condition]), condition
        )
    return Constraints(list(map(declared_shape, passed)), list(distinct.values()))


def is_assumed(condition: Any) -> bool:
    """Whether it holds for all sizes from 2 up, as `batch * length != batch` does."""
    if isinstance(condition, sympy.Or | sympy.And):
        return (any if isinstance(condition, sympy.Or) else all)(map(is_assumed, condition.args))
    if not condition.is_Relational:
        return False
    excess = {size: sympy.Dummy(integer=True, nonnegative=True) for size in condition.free_symbols}
    shifted = {size: more + _ASSUMED_LEAST for size, more in excess.items()}
    difference = sympy.expand((condition.lhs - condition.rhs).xreplace(shifted))
    ranges = dict.fromkeys(excess.values(), ValueRanges(0, int_oo))
    return bound_sympy(type(condition)(difference, 0), ranges).lower is sympy.true


def _guards(program: ExportedProgram, examples: Sequence[Any]) -> list[str]:
    """What the tracing assumed. PyTorch writes it in terms of the arguments of `forward`."""
    if not (guards := [re.sub(r"\.size\(\)\[", ".shape[", guard) for guard in program._guards_code]):
        return []
    call, position = program.module_call_graph[0].signature, 0
    leaves: Any = pytree.tree_leaves_with_path(program.call_spec.in_spec.unflatten(examples))
    for index, ((is_keyword, key, *path), leaf) in enumerate(leaves):
        if is_keyword.idx:  # It may be within **keywords.
            heads = [rf"(\['\w+'\])?{re.escape(str(key))}"]
        else:  # The nth of *rest is called rest_n.
            name = call.forward_arg_names[key.idx] if call and call.forward_arg_names else ""
            heads = [re.escape(f"['{name}']"), re.escape("['{}'][{}]".format(*name.rpartition("_")[::2]))]
        pattern = (
            rf"\bL(({'|'.join(heads)}){re.escape(pytree.keystr(tuple(path)))}|\['flat_args'\]\[{index}\])"
        )
        if is_passed(leaf):
            guards = [re.sub(pattern, f"arguments[{position}]", guard) for guard in guards]
            position += 1
    return guards
