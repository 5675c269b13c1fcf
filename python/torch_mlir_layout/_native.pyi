from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

_Result = TypeVar("_Result")

_Orders = Sequence[Sequence[int] | None]

class Options:
    op_orders: Mapping[str, tuple[_Orders, _Orders]]
    reduce_dims: Sequence[int]
    cat_dims: Sequence[int]
    slice_dims: Sequence[int]
    transpose_dtypes: Sequence[str]
    costs: Mapping[str, float]
    innermost_cost: float
    matmul_gain: float
    matmul_tile: Sequence[int]
    input_layouts: Mapping[int, Sequence[int] | None]
    output_layouts: Mapping[int, Sequence[int] | None]
    int32_inputs: bool
    max_rank: int | None
    max_window_bytes: int
    min_layer_multiplications: int
    min_matmul_multiplications: int
    min_pinned_norm_bytes: int
    def __init__(
        self,
        target: str,
        absorb: str,
        pointwise_ops: Sequence[str],
        channels_last_io: bool,
        print_plan: bool = False,
        legal_ops: Sequence[str] = (),
    ) -> None: ...

def add_decompose_channel_shuffle(
    pass_manager: Any, anchors: Sequence[str], legal_ops: Sequence[str] = (), prelus: bool = False
) -> None: ...
def add_fold_permutes(pass_manager: Any, anchors: Sequence[str], options: Options) -> None: ...
def check_options_apply(operation: Any, options: Options) -> None: ...
def fold_permutes(operation: Any, options: Options) -> dict[str, Any]: ...
def undone_on_error(operation: Any, change: Callable[[], _Result]) -> _Result: ...
def planning_problem(
    function: Any, options: Options
) -> tuple[int, list[int], list[list[list[tuple[int, tuple[int, ...]]]]]]: ...
def op_table() -> list[dict[str, str]]: ...
def op_signatures() -> list[tuple[str, list[str], list[str]]]: ...
def missing_functions(library: str) -> list[str]: ...
def bind_host(package: str, library: str, is_tested: bool, changed_ops: Sequence[str]) -> None: ...
