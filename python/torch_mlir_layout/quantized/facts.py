"""What a function of integers says of itself in its attributes."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..failures import numbered
from ..hosts import host_of
from ..mlir.modules import public_functions, text_of
from ..mlir.names import Names
from .qparams import QParams

if TYPE_CHECKING:
    from torch_mlir import ir

_ATTRIBUTE = "torch_layout.quantization"
_MOST_NAMED = 5


@dataclass(frozen=True)
class Quantization:
    inputs: Mapping[int, QParams] = field(default_factory=dict)
    outputs: Mapping[int, QParams] = field(default_factory=dict)
    """These two have the arguments and the results that `quantized_io` has made int8, by their indices."""
    float_ops: Sequence[str] = ()
    """The ops that stay in float, with their layers."""
    names: Names = field(default_factory=Names, compare=False, repr=False)

    @classmethod
    def of(cls, module: ir.Module, name: str | None = None) -> Quantization:
        """That of the function `name`, by default of the first public one."""
        functions = public_functions(module)
        function = functions[name] if name else next(iter(functions.values()), None)
        if function is None or _ATTRIBUTE not in function.attributes:
            return cls()
        table = json.loads(text_of(function.attributes[_ATTRIBUTE]))
        inputs, outputs = (
            {int(index): QParams(**entry) for index, entry in table[side].items()}
            for side in ("inputs", "outputs")
        )
        return cls(inputs, outputs, tuple(table["float_ops"]), Names.of(function))

    def write(self, function: ir.Operation) -> None:
        text = json.dumps(self.to_dict())
        function.attributes[_ATTRIBUTE] = host_of(function).ir.StringAttr.get(text, function.context)

    def to_dict(self) -> dict[str, object]:
        sides = {"inputs": self.inputs, "outputs": self.outputs}
        table = {side: {index: one._asdict() for index, one in ends.items()} for side, ends in sides.items()}
        return {**table, "float_ops": self.float_ops}

    @property
    def floats_in_words(self) -> str:
        more = f" and {count} more" if (count := len(self.float_ops[_MOST_NAMED:])) else ""
        return f"{', '.join(self.float_ops[:_MOST_NAMED])}{more} must stay in float" if self.float_ops else ""

    def __str__(self) -> str:
        ends = (
            f"{numbered(side, index, names)} is int8 with the scale {one.scale:.9g} "
            f"and the zero point {one.zero_point}"
            for side, table, names in (
                ("argument", self.inputs, self.names.arguments),
                ("result", self.outputs, self.names.results),
            )
            for index, one in table.items()
        )
        return "; ".join(filter(None, (*ends, self.floats_in_words)))
