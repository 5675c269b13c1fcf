"""What IREE needs, mostly in the ops that get no nest. Each row has a test that it is still needed."""

from collections.abc import Callable

from iree.compiler import ir

from ...mlir.modules import find_ops
from .control_flow import carry_results_first, hide_offsets, widen_scalars
from .forms import (
    compute_indices_apart,
    convert_float64_on_the_host,
    crop_to_a_lone_window,
    fill_apart,
    inline_if_small,
    keep_all_sorted,
    keep_sizes_on_the_host,
)
from .functions import mend_function
from .fusion import (
    add_barrier_before_gather,
    add_barrier_before_steps,
    separate_crossed_reads,
    split_wide_kernels,
)
from .state import donate_old_state
from .writes import separate_reads_from_writes

Workaround = Callable[[list[ir.Operation]], None]


def _for_each(prefix: str, rewrite: Callable[[ir.Operation], None]) -> Workaround:
    def run(operations: list[ir.Operation]) -> None:
        for op in operations:
            if op.name == prefix or (prefix.endswith(".") and op.name.startswith(prefix)):
                rewrite(op)

    return run


# These rows are for a CPU alone, and come first, so that the nests take in what they write.
_BEFORE_NESTS = ("special values",)
WORKAROUNDS: dict[str, Workaround] = {
    "special values": _for_each("math.", mend_function),
    "reads before writes": separate_reads_from_writes,
    "sizes on the host": keep_sizes_on_the_host,
    "wide kernels": split_wide_kernels,
    "crossed reads": separate_crossed_reads,
    "small constants": _for_each("arith.constant", inline_if_small),
    "state in place": _for_each("func.func", donate_old_state),
    "gathers from slices": _for_each("tensor.extract", add_barrier_before_gather),
    "slices with steps": _for_each("tensor.extract_slice", add_barrier_before_steps),
    "lone windows": _for_each("linalg.", crop_to_a_lone_window),
    "while loops": _for_each("scf.while", carry_results_first),
    "scalars in control flow": _for_each("scf.", widen_scalars),
    "offsets in control flow": hide_offsets,
    "unread sorts": _for_each("tm_tensor.sort", keep_all_sorted),
    "constant indices": _for_each("tm_tensor.scatter", compute_indices_apart),
    "scattered fills": _for_each("tm_tensor.scatter", fill_apart),
    # This comes last, since it erases ops.
    "float64 on the host": _for_each("arith.", convert_float64_on_the_host),
}


def work_around(module: ir.Operation, before_nests: bool = False) -> None:
    others = [op.operation for op in module.regions[0].blocks[0].operations]
    operations = [op for one in others if one.name != "stream.executable" for op in find_ops(one)]
    for name, workaround in WORKAROUNDS.items():
        if (name in _BEFORE_NESTS) == before_nests:
            workaround(operations)
