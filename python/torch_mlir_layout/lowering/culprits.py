"""Names the op that a lowering could not convert. Its own error often blames an operand."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch_mlir import ir

from ..failures import CompileError
from ..mlir.locations import place_of
from ..mlir.modules import find_ops, name_of

_ONLY_SERVE_OTHERS = (
    "torch.constant.",
    "torch.vtensor.literal",
    "torch.prim.ListConstruct",
    "torch.derefine",
    "torch_c.",
)


@contextmanager
def naming_the_op_left(module: ir.Module) -> Iterator[None]:
    try:
        yield
    except CompileError as error:
        if not any(f"failed to legalize operation '{name}" in error.cause for name in _ONLY_SERVE_OTHERS):
            raise
        left = [
            op for op in find_ops(module.operation, "torch.") if not op.name.startswith(_ONLY_SERVE_OTHERS)
        ]
        # Those that compute a tensor are likelier to be at fault than those that compute a size for them.
        left.sort(key=lambda op: not any("tensor" in str(result.type) for result in op.results))
        if not left:
            raise
        cause = f"{name_of(left[0])}{place_of(str(left[0].location)).clause} has no lowering"
        raise CompileError(error.stage, cause) from None
