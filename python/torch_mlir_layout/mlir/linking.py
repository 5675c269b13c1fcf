"""Puts several modules into one."""

import io
from collections.abc import Sequence

from torch_mlir import ir

from .modules import clone, public_functions, text_of


def rename_function(module: ir.Module, old: str, new: str) -> None:
    _rename(module, public_functions(module)[old].operation, new)


def linked(modules: Sequence[ir.Module]) -> ir.Module:
    """Their public functions must have names of their own. None of the modules is changed."""
    whole = clone(modules[0])
    public = {name for module in modules for name in public_functions(module)}
    _set_apart(whole, public, 0)
    for number, module in enumerate(modules[1:], 1):
        module.operation.write_bytecode(file := io.BytesIO())
        part = ir.Module.parse(file.getvalue(), whole.context)
        _set_apart(part, public, number)
        for op in list(part.body.operations):
            whole.body.append(op)
    return whole


def _set_apart(module: ir.Module, public: set[str], number: int) -> None:
    own = {function.operation for function in public_functions(module).values()}
    for op in (op.operation for op in module.body.operations):
        if "sym_name" in op.attributes and op not in own:
            name = f"{text_of(op.attributes['sym_name'])}_{number}"
            while name in public:
                name += "_"
            _rename(module, op, name)


def _rename(module: ir.Module, op: ir.Operation, name: str) -> None:
    old = text_of(op.attributes["sym_name"])
    for holder in module.body.operations:
        ir.SymbolTable.replace_all_symbol_uses(old, name, holder)
    ir.SymbolTable.set_symbol_name(op, name)
