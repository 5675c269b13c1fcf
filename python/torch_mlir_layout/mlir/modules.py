"""Small questions about, and copies of, MLIR modules."""

from torch_mlir import ir
from torch_mlir.dialects import torch as torch_dialect


def new_context() -> ir.Context:
    context = ir.Context()
    torch_dialect.register_dialect(context)
    return context


def clone(module: ir.Module) -> ir.Module:
    """Copy a module within its context. Weights are shared, not copied."""
    copy = ir.Module.create(module.operation.location)
    for name in module.operation.attributes:
        copy.operation.attributes[name] = module.operation.attributes[name]
    for op in module.body.operations:
        op.operation.clone(ir.InsertionPoint(copy.body))
    return copy


def find_ops(root: ir.Operation, prefix: str = "") -> list[ir.Operation]:
    """The ops whose name starts with `prefix`, from the innermost out to `root` itself."""
    found = []

    def visit(op: ir.Operation) -> ir.WalkResult:
        if op.name.startswith(prefix):
            found.append(op)
        return ir.WalkResult.ADVANCE

    root.walk(visit)
    return found


def text_of(attribute: ir.StringAttr) -> str:
    """A name in a file may hold any bytes, on which `attribute.value` fails."""
    return str(attribute.value_bytes.decode(errors="backslashreplace"))


def public_functions(module: ir.Module) -> dict[str, ir.OpView]:
    return {
        text_of(op.sym_name): op
        for op in module.body.operations
        if op.operation.name == "func.func"
        and (op.sym_visibility is None or op.sym_visibility.value == "public")
    }
