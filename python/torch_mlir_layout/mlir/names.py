"""The names of a function's arguments and results, and what its sizes keep to. Every lowering keeps them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from ..hosts import host_of
from .modules import public_functions, text_of

if TYPE_CHECKING:
    from torch_mlir import ir

NAMES = "torch_layout.names"
Entry = TypeVar("Entry")


class Names(NamedTuple):
    """A name is empty, or missing at the end, if the model gives none."""

    arguments: Sequence[str] = ()
    results: Sequence[str] = ()
    constraints: Sequence[str] = ()
    """Python expressions, such as `mask.shape[1] == ids.shape[1]`."""

    @classmethod
    def of(cls, function: ir.OpView) -> Names:
        try:
            table = {entry.name: entry.attr for entry in function.attributes.get(NAMES, ())}
            return cls(*(tuple(map(text_of, table.get(field, ()))) for field in cls._fields))
        except (AttributeError, TypeError):
            raise ValueError(f"{NAMES} must hold lists of strings") from None

    @classmethod
    def in_module(cls, module: ir.Module) -> Names:
        """Those of its only public function."""
        functions = list(public_functions(module).values())
        return cls.of(functions[0]) if len(functions) == 1 else cls()

    def write(self, function: ir.OpView) -> None:
        bindings = host_of(function).ir
        with function.context:
            table = {
                field: bindings.ArrayAttr.get(list(map(bindings.StringAttr.get, texts)))
                for field, texts in self._asdict().items()
                if any(texts)
            }
            if table:
                function.attributes[NAMES] = bindings.DictAttr.get(table)


def with_names(condition: str, names: Sequence[str]) -> str:
    """Puts its name in place of each `arguments[i]`."""
    return re.sub(r"arguments\[(\d+)\]", lambda match: names[int(match[1])], condition)


def by_index(table: Mapping[int | str, Entry], names: Sequence[str], what: str) -> dict[int, Entry]:
    """The table of an option, in which a name may stand for the index of an argument or a result."""
    numbered: dict[int, Entry] = {}
    for key, entry in table.items():
        if isinstance(key, str) and not (key and key in names):
            known = ", ".join(filter(None, names))
            advice = f"the names are {known}" if known else "none has a name, so give its index"
            raise ValueError(f"there is no {what} {key!r}; {advice}")
        if (index := names.index(key) if isinstance(key, str) else key) in numbered:
            raise ValueError(f"the {what} {names[index]} is given both by its name and by its index")
        numbered[index] = entry
    return numbered


def index_or_name(text: str) -> int | str:
    """A command line cannot tell a name of digits from an index, and takes it for the index."""
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else text
