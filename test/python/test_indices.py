"""The symbolic indices of the CPU back end agree with plain integers, and so do their bounds."""

import math
import operator
from itertools import product

from hypothesis import given, reject, settings
from hypothesis import strategies as st

from torch_mlir_layout.cpu import indices
from torch_mlir_layout.cpu.indices import Axis, Division, NoMatch, Size

N, M = Size("n"), Size("m")
SIZES = [1, 2, 3, 4, 6, 8, N, M, 2 * N, N * M]
sizes, numbers = st.sampled_from(SIZES), st.integers(-6, 8)
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
# A formula is an axis by its position, a constant in a list, or an operator with its operands.
formulas = st.recursive(
    st.integers(0, 1) | st.lists(numbers | sizes, min_size=1, max_size=1),
    lambda inner: (
        st.tuples(st.sampled_from("++-"), inner, inner)
        | st.tuples(st.sampled_from("*/%"), inner, st.lists(sizes | st.just(N + 1), min_size=1, max_size=1))
    ),
    max_leaves=6,
)
drawn = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def value_of(index, point):
    """It fails where a kernel's unsigned division would."""
    if isinstance(index, Division):
        dividend = value_of(index.dividend, point)
        assert dividend >= 0
        return divmod(dividend, value_of(index.divisor, point))[index.is_remainder]
    if isinstance(index, Axis | Size):
        return point[index]
    return sum(n * math.prod(value_of(atom, point) for atom in atoms) for atoms, n in indices.terms(index))


def compute(formula, axes, divide, constant):
    if not isinstance(formula, tuple):
        return constant(formula[0]) if isinstance(formula, list) else axes[formula]
    sign, *operands = formula
    left, right = (compute(operand, axes, divide, constant) for operand in operands)
    return OPERATORS[sign](left, right) if sign in OPERATORS else divide(left, right)[sign == "%"]


def symbolic(formula, axes):
    try:
        return compute(formula, axes, indices.divide, lambda constant: constant)
    except NoMatch:
        reject()


def points(axes):
    for known in ({N: 1, M: 2}, {N: 3, M: 1}, {N: 2, M: 3}):
        for values in product(*(range(value_of(axis.size, known)) for axis in axes)):
            yield known | dict(zip(axes, values, strict=True))


@drawn
@given(formulas, sizes, sizes, sizes)
def test_an_index_has_its_value_its_bounds_and_its_stride(formula, first, second, limit):
    axes = [Axis(first), Axis(second)]
    index = symbolic(formula, axes)
    top, is_within = indices.largest(index), indices.is_within(index, limit)
    step = indices.stride(index, axes[0])
    assert indices.variables(top) <= {N, M}
    for point in points(axes):
        value = value_of(index, point)
        assert value == compute(formula, [point[axis] for axis in axes], divmod, lambda n: value_of(n, point))  # noqa: B023
        assert value <= value_of(top, point)
        assert not is_within or 0 <= value < value_of(limit, point)
        if step is not None:
            assert value == value_of(index, point | {axes[0]: 0}) + point[axes[0]] * value_of(step, point)


@drawn
@given(formulas, sizes, sizes, st.sampled_from([2, 4]))
def test_the_lanes_of_a_vector_are_their_stride_apart(formula, first, second, lanes):
    axis, _ = axes = [Axis(first), Axis(second)]
    index = symbolic(formula, axes)
    try:
        step = indices.lane_stride(index, axis, lanes)
    except NoMatch:
        reject()
    for point in points(axes) if isinstance(step, int) else ():
        lane = point[axis] % lanes
        assert value_of(index, point) == value_of(index, point | {axis: point[axis] - lane}) + lane * step


@drawn
@given(st.lists(sizes, min_size=1, max_size=3), st.randoms(use_true_random=False))
def test_a_reshape_keeps_the_position_of_each_entry(shape, random):
    axes, other = [Axis(size) for size in shape], random.sample(shape, len(shape))
    position = indices.linearize(axes, shape)
    parts = indices.delinearize(position, other)
    back = indices.linearize(parts, other)
    for point in points(axes):
        assert value_of(back, point) == value_of(position, point)
        assert all(0 <= value_of(i, point) < value_of(n, point) for i, n in zip(parts, other, strict=True))


def test_a_multiple_of_a_dynamic_size_is_divided_while_compiling():
    assert indices.divide(4 * N * M, N) == (4 * M, 0)
