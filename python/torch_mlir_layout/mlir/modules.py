"""Small questions about, and copies of, MLIR modules."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..hosts import TORCH_MLIR, host_of

if TYPE_CHECKING:
    from torch_mlir import ir

MAY_ROUND_ACTIVATIONS = "torch_layout.may_round_activations"
"""A function has this attribute if its model lets matmuls with weights of 4 bits round their activations."""


def new_context() -> ir.Context:
    return TORCH_MLIR.new_context()


def clone(module: ir.Module) -> ir.Module:
    """Copy a module within its context. Weights are shared, not copied."""
    bindings = host_of(module).ir
    copy = bindings.Module.create(module.operation.location)
    for name in module.operation.attributes:
        copy.operation.attributes[name] = module.operation.attributes[name]
    for op in module.body.operations:
        op.operation.clone(bindings.InsertionPoint(copy.body))
    return copy


def replace_body(module: ir.Module, source: ir.Module) -> None:
    """Moves the ops of `source` in place of those of `module`."""
    for op in list(module.body.operations):
        op.operation.erase()
    for op in list(source.body.operations):
        module.body.append(op)


def find_ops(root: ir.Operation, prefix: str = "") -> list[ir.Operation]:
    """The ops whose name starts with `prefix`, from the innermost out to `root` itself."""
    found = []
    advance = host_of(root).ir.WalkResult.ADVANCE

    def visit(op: ir.Operation) -> ir.WalkResult:
        if op.name.startswith(prefix):
            found.append(op)
        return advance

    root.walk(visit)
    return found


def defining_op(value: ir.Value, *names: str) -> ir.Operation | None:
    """The op that made `value`. None for a block argument and, given `names`, for an op of another name."""
    op = getattr(value.owner, "operation", None)
    return op if op is not None and (not names or op.name in names) else None


def terminator(block: ir.Block) -> ir.Operation:
    return block.operations[len(block.operations) - 1].operation


def name_of(op: ir.Operation) -> str:
    """The name without "torch.", as in "aten.add.Tensor" or, for a `torch.operator`, "onnx.Resize"."""
    return (text_of(op.attributes["name"]) if op.name == "torch.operator" else op.name).removeprefix("torch.")


def find_operators(module: ir.Module) -> list[ir.Operation]:
    return [op for op in find_ops(module.operation, "torch.operator") if op.name == "torch.operator"]


def text_of(attribute: ir.StringAttr) -> str:
    """A name in a file may hold any bytes, on which `attribute.value` fails."""
    return str(attribute.value_bytes.decode(errors="backslashreplace"))


def public_functions(module: ir.Module) -> dict[str, ir.OpView]:
    return {
        text_of(op.sym_name): op
        for op in module.operation.regions[0].blocks[0].operations
        if op.operation.name == "func.func"
        and (op.sym_visibility is None or op.sym_visibility.value == "public")
    }


def dialects_in(module: ir.Module) -> set[str]:
    dialects = {op.name.partition(".")[0] for op in find_ops(module.operation)}
    # A function that only returns its arguments shows its dialect in its types alone.
    if any("!torch." in str(function.type) for function in public_functions(module).values()):
        dialects.add("torch")
    return dialects
