"""The fewest bytes that any choice of layouts moves, from an integer program solved by HiGHS.

It shares the ops' rules with the planner, but neither its choice of candidates nor its solver.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from scipy import optimize, sparse

Needs = Sequence[tuple[int, Hashable]]
"""For one layout of an op, the order that it needs each of its tensors in."""


def fewest_bytes(prices: Sequence[int], ops: Sequence[Sequence[Needs]]) -> int:
    """Each op takes one layout, and a tensor pays its price for each order past its first."""
    columns: dict[Hashable, int] = defaultdict(lambda: len(columns))
    rows: list[dict[int, int]] = []
    kept: dict[int, int] = {}
    for op, layouts in enumerate(ops):
        chosen = [columns["layout", op, index] for index in range(len(layouts))]
        rows.append(dict.fromkeys(chosen, 1))
    choices = len(rows)
    for op, layouts in enumerate(ops):
        needing = defaultdict(dict)
        for index, needs in enumerate(layouts):
            for port, (tensor, order) in enumerate(needs):
                if prices[tensor]:
                    needing[port, tensor, order][columns["layout", op, index]] = 1
        for (_, tensor, order), row in needing.items():
            kept[columns["kept", tensor, order]] = tensor
            rows.append({**row, columns["kept", tensor, order]: -1})

    entries = [(value, row, column) for row, terms in enumerate(rows) for column, value in terms.items()]
    values, at_rows, at_columns = zip(*entries, strict=True)
    others = len(rows) - choices
    result = optimize.milp(
        [prices[kept[column]] if column in kept else 0 for column in range(len(columns))],
        integrality=1,
        bounds=(0, 1),
        constraints=(
            sparse.coo_array((values, (at_rows, at_columns))),
            [1] * choices + [-1] * others,
            [1] * choices + [0] * others,
        ),
        options={"mip_rel_gap": 0},
    )
    if not result.success:
        raise RuntimeError(result.message)
    return round(result.fun) - sum(prices[tensor] for tensor in set(kept.values()))
