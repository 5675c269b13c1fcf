"""Finds out whether a traced model holds where a dynamic size is 1.

PyTorch records that a computed size is not 1 even if only a stride depends on that. It records nothing if the
model asks whether the size of an argument is 1, since it takes each to be at least 2.
"""

import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
import sympy
import torch
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from ..model import Oracle
from .interface import traced_inputs
from .tensors import is_passed

_PASS_QUESTIONS_ON = ("torch", "torch.fx.experimental.sym_node", "torch.fx.experimental.symbolic_shapes")
# Dynamo asks for the model in a strict export.
_OF_THE_MODEL = ("torch.nn.", "torch._dynamo.variables.")
_TOLERANCE = 1e-4


@contextmanager
def watching_sizes() -> Iterator[set[Any]]:
    """Collects what the model's own code asks about sizes, and leaves out the guards that 1 does not need.

    Where PyTorch's own code has a default for a size that it cannot tell, that holds for 1 too. Only a
    squeeze is an exception, which `least_sizes.py` sees to.
    """
    questions: set[Any] = set()
    evaluate, thread = ShapeEnv.evaluate_sym_node, threading.get_ident()

    def watched(shapes: ShapeEnv, node: Any, size_oblivious: bool = False, fallback_value: Any = None) -> Any:
        if threading.get_ident() == thread and node.hint is not None:
            if _is_from_the_model():
                questions.add(node.expr)
            elif fallback_value is not None and fallback_value == node.hint and _asks_for_one(node.expr):
                return sympy.true if fallback_value else sympy.false
        return evaluate(shapes, node, size_oblivious, fallback_value)

    with patch.object(ShapeEnv, "evaluate_sym_node", watched):
        yield questions


def _is_from_the_model() -> bool:
    frame: Any = sys._getframe(1)
    while (module := frame.f_globals.get("__name__", "")) in (*_PASS_QUESTIONS_ON, __name__):
        frame = frame.f_back
    return module.startswith(_OF_THE_MODEL) or not module.startswith(("torch.", "torch_mlir_layout."))


def _asks_for_one(question: Any) -> bool:
    return isinstance(question, sympy.Eq | sympy.Ne) and 1 in question.args


def branches_on_one(
    program: ExportedProgram,
    questions: Collection[Any],
    examples: Callable[[], Sequence[np.ndarray]],
    oracles: Callable[[], tuple[Oracle, Oracle]],
) -> list[Any]:
    """The conditions that keep out each size of 1 at which the model and its program differ.

    Many a model asks only to take a shorter way to the same values, as attention does for one token. So each
    question that has another answer at 1 is put to the test: `oracles` gives a fresh run of both.
    """
    leaves = list(filter(is_passed, traced_inputs(program)))
    shapes = [leaf.shape if isinstance(leaf, torch.Tensor) else [leaf] for leaf in leaves]
    nodes: list[Any] = [size.node for shape in shapes for size in shape if isinstance(size, torch.SymInt)]
    hints = {node.expr: sympy.Integer(node.hint) for node in nodes if node.expr.is_Symbol}
    points: set[frozenset[Any]] = set()
    for question in map(nodes[0].shape_env.replace, questions) if nodes else ():
        if question.free_symbols <= {*hints}:
            for ones in (question.free_symbols, *({symbol} for symbol in question.free_symbols)):
                if _answer(question, hints | dict.fromkeys(ones, sympy.S.One)) != question.xreplace(hints):
                    points.add(frozenset(ones))
    # At such a point the model may go on to ask about another size, as in `batch == 1 and length == 1`.
    joint = {point | more for point in points for more in ({*hints}, *({symbol} for symbol in hints))}
    failed: list[frozenset[Any]] = []
    for point in sorted(points | joint, key=lambda point: (len(point), sorted(map(str, point)))):
        is_allowed = all(
            program.range_constraints[one].lower <= 2 for one in point & {*program.range_constraints}
        )
        if is_allowed and not any(earlier <= point for earlier in failed):
            sizes = hints | dict.fromkeys(point, sympy.S.One)
            pairs = zip(examples(), leaves, strict=False)
            trials = list(_agreements([_at_sizes(array, leaf, sizes) for array, leaf in pairs], oracles))
            if not all(trials) or (not trials and point in points):
                failed.append(point)
    return [sympy.Or(*(symbol >= 2 for symbol in point)) for point in failed]


def _answer(question: Any, sizes: dict[Any, Any]) -> Any:
    try:
        return question.xreplace(sizes)
    except (ArithmeticError, AssertionError):  # It divides by a size that is 0 there.
        return None


def _at_sizes(array: np.ndarray, traced: Any, sizes: dict[Any, Any]) -> np.ndarray:
    def value_of(size: Any) -> int:
        return max(int(size.node.expr.xreplace(sizes)), 0) if isinstance(size, torch.SymInt) else size

    if not isinstance(traced, torch.Tensor):
        return np.asarray(value_of(traced))
    part: Any = (*(slice(value_of(size)) for size in traced.shape), ...)
    return array[part]


def _agreements(arrays: Sequence[np.ndarray], oracles: Callable[[], tuple[Oracle, Oracle]]) -> Iterator[bool]:
    """Whether they agree, for each set of values that both can run."""
    for arguments in _varied(arrays):
        outcomes = []
        try:
            for oracle in oracles():
                with torch.random.fork_rng(devices=[]):
                    trial = oracle.run(*arguments)
                outcomes.append([*trial.results, *trial.state.values()])
        except Exception:  # The model's own code may raise anything.
            continue
        yield len(outcomes[0]) == len(outcomes[1]) and all(map(_are_close, *outcomes))


def _varied(arrays: Sequence[np.ndarray]) -> Iterator[list[np.ndarray]]:
    """Two branches may agree on one sign alone, or under a mask of ones. An index may be too large."""
    random = np.random.default_rng(0)

    def varied(x: np.ndarray, sign: int, zeroes_integers: bool) -> np.ndarray:
        if x.ndim and x.dtype.kind == "f":
            return (sign * random.uniform(0.1, 0.9, x.shape)).astype(x.dtype)
        return np.zeros_like(x) if x.ndim and x.dtype.kind in "ib" and zeroes_integers else x

    for sign, zeroes_integers in ((1, False), (-1, False), (1, True)):
        yield [varied(x, sign, zeroes_integers) for x in arrays]


def _are_close(a: np.ndarray, b: np.ndarray) -> bool:
    if (a.shape, a.dtype) != (b.shape, b.dtype) or a.dtype.kind in "iub":
        return a.dtype == b.dtype and np.array_equal(a, b)
    tolerance = _TOLERANCE if a.itemsize > 2 else _TOLERANCE**0.5
    a, b = a.astype(complex), b.astype(complex)
    scale = np.abs(a[np.isfinite(a)]).max(initial=0)
    return np.allclose(a, b, tolerance, tolerance * scale, equal_nan=True)
