"""Graphs of any size, a third or so of whose ops are permutes.

The first three need no permute at all. The others are too wide to be solved exactly.
"""

from collections.abc import Callable

from torch_mlir import ir

from torch_mlir_layout.mlir.modules import new_context

_TYPE = "!torch.vtensor<[4,4,4],f32>"


class _Function:
    def __init__(self) -> None:
        self.lines: list[str] = []

    def op(self, name: str, *operands: str) -> str:
        types = ", ".join(
            "!torch.list<int>" if operand in ("%there", "%back") else _TYPE for operand in operands
        )
        result = f"%{len(self.lines)}"
        self.lines.append(f"{result} = torch.aten.{name} {', '.join(operands)} : {types} -> {_TYPE}")
        return result

    def joined(self, operands: list[str]) -> str:
        """The first rows of a cat."""
        at, kind = len(self.lines), f"!torch.vtensor<[{4 * len(operands)},4,4],f32>"
        types = ", ".join([_TYPE] * len(operands))
        self.lines += [
            f"%{at} = torch.prim.ListConstruct {', '.join(operands)} : ({types}) -> !torch.list<vtensor>",
            f"%{at + 1} = torch.aten.cat %{at}, %int0 : !torch.list<vtensor>, !torch.int -> {kind}",
            f"%{at + 2} = torch.aten.slice.Tensor %{at + 1}, %int0, %int0, %int4, %int1"
            f" : {kind}, !torch.int, !torch.int, !torch.int, !torch.int -> {_TYPE}",
        ]
        return f"%{at + 2}"

    def wrapped(self, name: str, *operands: str) -> str:
        """The op, run in another layout."""
        moved = [self.op("permute", operand, "%there") for operand in operands]
        return self.op("permute", self.op("tanh", self.op(name, *moved)), "%back")


def _chain(function: _Function, ops: int) -> str:
    value = "%x"
    while len(function.lines) < ops:
        value = function.op("sin", function.wrapped("cos", value))
    return value


def _ladder(function: _Function, ops: int) -> str:
    """Two rails, each step of which reads both."""
    left, right = "%x", function.op("cos", "%x")
    while len(function.lines) < ops:
        left, right = function.wrapped("mul.Tensor", left, right), function.op("maximum", left, right)
    return function.op("minimum", left, right)


def _fan_out(function: _Function, ops: int) -> str:
    """One value that every step reads."""
    hub = function.op("cos", function.op("permute", "%x", "%there"))
    total = "%x"
    while len(function.lines) < ops:
        branch = function.op("mul.Tensor", hub, function.op("permute", total, "%there"))
        total = function.op("sin", function.op("permute", function.op("tanh", branch), "%back"))
    return total


def _halving(function: _Function, ops: int) -> str:
    """A chain in which step i also reads step i / 2, in another layout."""
    steps = ["%x"]
    while len(function.lines) < ops:
        steps.append(
            function.op("mul.Tensor", function.op("permute", steps[-1], "%there"), steps[len(steps) // 2])
        )
    return steps[-1]


def _dense(function: _Function, ops: int) -> str:
    """Layers that each read a cat of all those before them, as in DenseNet. There is one for 500 `ops`."""
    layers = ["%x"]
    for _ in range(max(ops // 500, 2)):
        layers.append(function.op("permute", function.op("cos", function.joined(layers)), "%there"))
    return layers[-1]


GRAPHS: dict[str, Callable[[_Function, int], str]] = {
    "chain": _chain,
    "ladder": _ladder,
    "fan-out": _fan_out,
    "halving": _halving,
    "dense": _dense,
}


def build(name: str, ops: int) -> ir.Module:
    function = _Function()
    result = GRAPHS[name](function, ops)
    body = "\n".join(function.lines)
    list_type = "(!torch.int, !torch.int, !torch.int) -> !torch.list<int>"
    text = f"""
        func.func @main(%x: {_TYPE}) -> {_TYPE} {{
          %int0 = torch.constant.int 0
          %int1 = torch.constant.int 1
          %int2 = torch.constant.int 2
          %int4 = torch.constant.int 4
          %there = torch.prim.ListConstruct %int1, %int2, %int0 : {list_type}
          %back = torch.prim.ListConstruct %int2, %int0, %int1 : {list_type}
          {body}
          return {result} : {_TYPE}
        }}"""
    return ir.Module.parse(text, new_context())
