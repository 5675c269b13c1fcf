"""The module that is getting its nests, and what they share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from iree.compiler import ir

from ..mlir.locations import Place
from ..mlir.modules import MAY_ROUND_ACTIVATIONS, find_ops, public_functions
from ..targets import Target
from .indices import NoMatch
from .machine import Machine
from .reader import Indices, Reader
from .schedule import Tile
from .weights import Weights

if TYPE_CHECKING:
    from .clock import Clock


@dataclass
class Layer:
    """What became of a convolution, a pool, a matmul or a reduction."""

    op: str
    place: Place
    nest: str = ""
    """The name of its nest, if it has one."""
    reason: str = ""
    """Why it has none."""
    key: str = ""
    """Its sizes, by which a target's `tiles` name it."""
    tiles: Sequence[Tile] = ()
    """The tile that it has, and then the others that would fit."""
    multiplications: Any = 0
    """With dynamic sizes it is a polynomial while the nests are made, and then None. `Clock` counts it."""


@dataclass
class Cat:
    """A cat that nests write their parts of."""

    tensor: ir.Value
    order: list[int]
    written: set[int]
    shape: Indices


class Program:
    reader: Reader
    """That of the block whose turn it is."""
    clock: Clock | None = None

    def __init__(self, module: ir.Module, machine: Machine, target: Target) -> None:
        self.module, self.machine, self.target = module, machine, target
        self.layers: list[Layer] = []
        self.cats: dict[ir.Value, Cat] = {}
        self._symbols: dict[str, str] = {}
        self.weights = Weights()
        functions = public_functions(module).values()
        self.has_several_functions = len(functions) > 1
        self.may_round = all(MAY_ROUND_ACTIVATIONS in one.attributes for one in functions)

    @property
    def layer(self) -> Layer:
        """The one whose turn it is."""
        return self.layers[-1]

    def allows(self, name: str) -> bool:
        return name not in (self.target.disable or ())

    def require(self, name: str) -> None:
        if not self.allows(name):
            raise NoMatch(f"{name} is disabled")

    def tile(self, key: str, tiles: Sequence[Tile]) -> Tile:
        """The first of `tiles`, unless the target names another of them for this key."""
        wanted = tuple((self.target.tiles or {}).get(key, ()))
        self.layer.key, self.layer.tiles = (
            key,
            sorted(tiles, key=lambda tile: (tile.rows, tile.vectors) != wanted),
        )
        return self.layer.tiles[0]

    def add_executable(self, executable: ir.Operation, name: str) -> str:
        """Returns its symbol, or that of an equal one."""
        text = executable.get_asm(assume_verified=True)
        if text not in self._symbols:
            self._symbols[text] = symbol = f"{name.replace('-', '_')}_{len(self._symbols)}"
            for op in (*find_ops(executable, "stream.executable"), *find_ops(executable, "func.func")):
                if "sym_name" in op.attributes:
                    op.attributes["sym_name"] = ir.StringAttr.get(symbol)
                if "function_ref" in op.attributes:
                    op.attributes["function_ref"] = ir.FlatSymbolRefAttr.get(symbol)
            self.module.body.append(executable)
        return self._symbols[text]
