"""Arithmetic on sizes and indices that are known only at run time. A static one is a plain `int`.

An index is a polynomial of atoms, and no atom is ever negative. A division that the bounds of the loops make
needless is left out, so that an entry which is read through reshapes still has a linear address.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

_serials = itertools.count()


class NoMatch(Exception):
    """The IR is not of a form that a nest can compute. The message tells the user why."""


class _Arithmetic:
    def __add__(self: Any, other: Index) -> Index:
        return _sum([*terms(self), *terms(other)]) if other else self

    def __mul__(self: Any, other: Index) -> Index:
        if isinstance(other, int):
            return self if other == 1 else _sum([(atoms, factor * other) for atoms, factor in terms(self)])
        return _sum((_ordered(a + b), m * n) for a, m in terms(self) for b, n in terms(other))

    def __sub__(self, other: Index) -> Index:
        return self + other * -1

    def __rsub__(self, other: Index) -> Index:
        return self * -1 + other

    __radd__, __rmul__ = __add__, __mul__


@dataclass(frozen=True, eq=False)
class Size(_Arithmetic):
    """An integer that the function has before it starts a dispatch."""

    value: Any
    serial: int = field(default_factory=_serials.__next__)


@dataclass(frozen=True, eq=False)
class Axis(_Arithmetic):
    """The variable of a loop from 0 to `size`, or any other number of a kernel that stays within that."""

    size: Any
    """An index. It is not typed so, since most code has checked that it is an `int`."""
    serial: int = field(default_factory=_serials.__next__)


@dataclass(frozen=True)
class Division(_Arithmetic):
    dividend: Index
    divisor: Index
    is_remainder: bool
    serial = -1


@dataclass(frozen=True, eq=False)
class Polynomial(_Arithmetic):
    terms: tuple[Term, ...]

    @cached_property
    def _key(self) -> frozenset[Term]:
        return frozenset(self.terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


Atom = Size | Axis | Division
Index = int | Atom | Polynomial
Term = tuple[tuple[Atom, ...], int]
Point = Mapping[Any, Index]
"""An index for each of some axes."""


def terms(index: Index) -> tuple[Term, ...]:
    if isinstance(index, int):
        return (((), index),) if index else ()
    return index.terms if isinstance(index, Polynomial) else (((index,), 1),)


def _ordered(atoms: Iterable[Atom]) -> tuple[Atom, ...]:
    return tuple(sorted(atoms, key=lambda atom: atom.serial))


def _sum(parts: Iterable[Term]) -> Index:
    total: dict[tuple[Atom, ...], int] = {}
    for atoms, factor in parts:
        total[atoms] = total.get(atoms, 0) + factor
    match [term for term in total.items() if term[1]]:
        case [] | [((), _)]:
            return total.get((), 0)
        case [((atom,), 1)]:
            return atom
        case left:
            return Polynomial(tuple(left))


def product(factors: Iterable[Index]) -> Index:
    return math.prod(factors)


def count(axes: Iterable[Axis]) -> Any:
    return product(axis.size for axis in axes)


def sizes_in_words(axes: Iterable[Axis]) -> str:
    return "x".join(str(axis.size) if isinstance(axis.size, int) else "?" for axis in axes) or "1"


def variables(*indices: Index) -> frozenset[Size | Axis]:
    found: set[Size | Axis] = set()
    for atom in (atom for index in indices for atoms, _ in terms(index) for atom in atoms):
        found |= variables(atom.dividend, atom.divisor) if isinstance(atom, Division) else {atom}
    return frozenset(found)


def substitute(index: Index, point: Point) -> Index:
    if isinstance(index, int):
        return index

    def replaced(atom: Atom) -> Index:
        if isinstance(atom, Division):
            return divide(substitute(atom.dividend, point), substitute(atom.divisor, point))[
                atom.is_remainder
            ]
        return point.get(atom, atom)

    parts = (product(map(replaced, atoms)) * factor for atoms, factor in terms(index))
    return _sum(term for part in parts for term in terms(part))


def stride(index: Index, axis: Axis) -> Index | None:
    """What one step along `axis` adds to `index`, or None if that varies."""
    step = _split(index, ((axis,), 1))[0]
    return None if axis in variables(step, index - step * axis) else step


def lane_stride(index: Index, axis: Axis, lanes: int) -> Index | None:
    """The same within each vector, if those cut `axis` into runs of `lanes`."""
    lane = Axis(lanes)
    return stride(substitute(index, {axis: Axis(divide_up(axis.size, lanes)) * lanes + lane}), lane)


def largest(index: Index) -> Index:
    """An upper bound that depends on no axis."""

    def bound(atom: Atom) -> Index:
        if not any(isinstance(one, Axis) for one in variables(atom)):
            return atom
        if not isinstance(atom, Division):
            return atom.size - 1 if isinstance(atom, Axis) else atom
        if atom.is_remainder:
            return atom.divisor - 1
        top = largest(atom.dividend)
        quotient, rest = _split(top + 1, terms(atom.divisor)[0])
        if isinstance(atom.divisor, int):
            return divide(top, atom.divisor)[0]
        return quotient - 1 if rest == 0 and len(terms(atom.divisor)) == 1 else top

    bounds = ((product(map(bound, atoms)), atoms, factor) for atoms, factor in terms(index))
    return sum(top * factor for top, atoms, factor in bounds if factor > 0 or top == product(atoms))


def is_within(index: Index, size: Index) -> bool:
    """Whether `0 <= index < size` can be proved."""
    return _is_natural(index) and _is_natural(size - 1 - largest(index))


def _is_natural(index: Index) -> bool:
    return all(factor > 0 for _, factor in terms(index))


def _split(index: Index, divisor: Term) -> tuple[Index, Index]:
    """The terms that `divisor` divides, divided by it, and the others."""
    needed, step = Counter(divisor[0]), divisor[1]
    divided = [
        (_ordered((Counter(atoms) - needed).elements()) if needed else atoms, factor // step)
        for atoms, factor in terms(index)
        if factor % step == 0 and (not needed or needed <= Counter(atoms))
    ]
    quotient = _sum(divided)
    return quotient, index - quotient * _sum([divisor])


def divide(dividend: Index, divisor: Index) -> tuple[Index, Index]:
    """The quotient, rounded down, and the remainder. With a divisor of 0 no loop runs, so either is 0."""
    if isinstance(dividend, int) and isinstance(divisor, int):
        return divmod(dividend, divisor) if divisor else (0, 0)
    if len(terms(divisor)) != 1:
        return _left_to_run_time(dividend, divisor) if divisor != 0 else (0, 0)
    ((atoms, step),) = terms(divisor)
    quotient, rest = _split(dividend, (atoms, step))
    if not atoms:
        carried = _sum((its, factor // step) for its, factor in terms(rest) if factor < 0 or not its)
        quotient, rest = quotient + carried, rest - carried * step
    if rest == 0 or is_within(rest, divisor):
        return quotient, rest
    for its, factor in sorted(terms(rest), key=lambda term: (-len(term[0]) * bool(atoms), -term[1])):
        step = math.gcd(factor, step)
        common = (_ordered((Counter(its) & Counter(atoms)).elements()), step)
        (coarse, fine), unit = _split(rest, common), _sum([common])
        if unit != 1 and is_within(fine, unit):
            more, left = divide(coarse, _split(divisor, common)[0])
            return quotient + more, left * unit + fine
    more, left = _left_to_run_time(rest, divisor)
    return quotient + more, left


def _left_to_run_time(dividend: Index, divisor: Index) -> tuple[Index, Index]:
    if not _is_natural(dividend):
        raise NoMatch("it reads a reshape at an index that may be negative")
    return Division(dividend, divisor, False), Division(dividend, divisor, True)


def divide_up(dividend: Index, divisor: Index) -> Index:
    return divide(dividend + divisor - 1, divisor)[0]


def linearize(indices: Sequence[Index], shape: Sequence[Index]) -> Index:
    """The position of an entry in a contiguous tensor."""
    position: Index = 0
    for index, size in zip(indices, shape, strict=True):
        position = _recombined(position * size + index)
    return position


def _recombined(index: Index) -> Index:
    """Joins each quotient and remainder of one division back into its dividend."""
    for atoms, factor in terms(index):
        for atom in atoms:
            if isinstance(atom, Division) and atom.is_remainder:
                scale = product(other for other in atoms if other is not atom) * factor
                whole = scale * atom.divisor * Division(atom.dividend, atom.divisor, False)
                if set(terms(whole)) <= set(terms(index)):
                    return _recombined(index - whole + scale * (atom.dividend - atom))
    return index


def delinearize(position: Index, shape: Sequence[Index]) -> list[Index]:
    indices: list[Index] = []
    for dim in reversed(range(len(shape))):
        is_outermost = product(shape[:dim]) == 1
        position, index = (0, position) if is_outermost else divide(position, shape[dim])
        indices.insert(0, 0 if shape[dim] == 1 else index)
    return indices
