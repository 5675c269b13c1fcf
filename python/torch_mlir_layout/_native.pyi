from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

_Result = TypeVar("_Result")

COPY_KINDS: list[str]
ASSUMED_SIZE: int

class Options:
    """Each field of a `Target` can be set too, and the thresholds that the fuzzer lowers."""

    input_layouts: Mapping[int, Sequence[int] | None]
    output_layouts: Mapping[int, Sequence[int] | None]
    explains: bool
    fold_permutes: bool
    int32_inputs: bool
    moves_permutes: bool
    moves_channels_last: bool
    min_channels_last_work: int
    disable: Sequence[str]
    axis_operands: dict[str, int]
    """Turns rewrites off by name. Raises ValueError for one that is unknown or needed."""
    rewrites_off: Sequence[str]
    """Turns them off with no check, so it is not for names that a user gives."""
    def __init__(
        self,
        target: str,
        absorb: str,
        pointwise_ops: Sequence[str],
        channels_last_io: bool,
        print_plan: bool = False,
        legal_ops: Sequence[str] = (),
        to_pytorch: bool = False,
    ) -> None: ...

class Pass:
    name: str
    def add_to(self, pass_manager: Any, anchors: Sequence[str]) -> None: ...

def passes_named(name: str, options: Options) -> list[Pass]: ...
def check_options_apply(operation: Any, options: Options) -> None: ...
def fold_permutes(operation: Any, options: Options) -> dict[str, Any]: ...
def undone_on_error(operation: Any, change: Callable[[], _Result]) -> _Result: ...
def planning_problem(
    function: Any, options: Options
) -> tuple[int, list[int], list[list[list[tuple[int, tuple[int, ...]]]]]]: ...
def literal_bytes(literal: Any) -> bytearray | None: ...
def op_table() -> list[dict[str, str]]: ...
def op_signatures() -> list[tuple[str, list[str], list[str]]]: ...
def missing_functions(library: str) -> list[str]: ...
def bind_host(package: str, library: str, is_tested: bool, changed_ops: Sequence[str]) -> None: ...
