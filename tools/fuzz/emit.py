"""Writes a program as raw torch-dialect text, which is a hundred times quicker than `torch.export`."""

import struct
from functools import cache
from typing import Any

import torch
from torch_mlir.dialects import torch as torch_dialect

from torch_mlir_layout import operators
from torch_mlir_layout.fx_importer import to_numpy

from .program import BIND_SHAPE, INPUT, LITERALS, DynamicSize, Node, Program, Query, Value

_Operand = tuple[str, str]
"""An SSA name and its type."""

_LIST_ELEMENTS = {
    "List[Tensor]": "vtensor",
    "List[Optional[Tensor]]": "optional<vtensor>",
    "List[float]": "float",
}


@cache
def dialect_ops() -> frozenset[str]:
    """The names, without "torch.", of the ops that the dialect defines."""
    names = (getattr(op, "OPERATION_NAME", None) for op in vars(torch_dialect).values())
    return frozenset(name.removeprefix("torch.") for name in names if name)


def emit(program: Program) -> str:
    return emit_module({"main": program})


def emit_module(functions: dict[str, Program]) -> str:
    blobs: list[str] = []
    text = "".join(_Function(blobs).write(name, program) for name, program in functions.items())
    if blobs:
        entries = ",\n".join(f'  blob{index}: "0x08000000{blob}"' for index, blob in enumerate(blobs))
        text += f"{{-# dialect_resources: {{ builtin: {{\n{entries}\n}} }} #-}}\n"
    return text


def _tensor_type(value: Value) -> str:
    sizes = ",".join(str(size) if isinstance(size, int) else "?" for size in value.sizes)
    return f"!torch.vtensor<[{sizes}],{operators.DTYPE_NAMES[value.dtype]}>"


def _joined(operands: list[_Operand]) -> tuple[str, str]:
    return ", ".join(name for name, _ in operands), ", ".join(kind for _, kind in operands)


class _Function:
    def __init__(self, blobs: list[str]) -> None:
        self._blobs = blobs
        self._lines: list[str] = []
        self._values: dict[Value, _Operand] = {}
        self._shared: dict[str, _Operand] = {}

    def write(self, name: str, program: Program) -> str:
        for index, value in enumerate(program.inputs):
            self._values[value] = f"%arg{index}", _tensor_type(value)
        for node in program.nodes:
            if node.op in LITERALS:
                self._values[node.results[0]] = self._literal(node)
            elif node.op == BIND_SHAPE:
                self._bind_shape(node.arguments[0])
            elif node.op != INPUT:
                self._values.update(zip(node.results, self._call(node), strict=True))
        arguments = ", ".join(": ".join(self._values[value]) for value in program.inputs)
        results, types = _joined([self._values[value] for value in program.outputs])
        body = "".join(f"  {line}\n" for line in self._lines)
        return f"func.func @{name}({arguments}) -> ({types}) {{\n{body}  return {results} : {types}\n}}\n"

    def _define(self, text: str, types: list[str]) -> list[_Operand]:
        names = [f"%v{len(self._lines)}_{index}" for index in range(len(types))]
        self._lines.append(f"{', '.join(names)} = {text}" if names else text)
        return list(zip(names, types, strict=True))

    def _share(self, text: str, kind: str) -> _Operand:
        """Equal constants and lists are one op with many users, as they are after CSE."""
        if text not in self._shared:
            self._shared[text] = self._define(text, [kind])[0]
        return self._shared[text]

    def _literal(self, node: Node) -> _Operand:
        tensor, kind = node.results[0].tensors[0], _tensor_type(node.results[0])
        digits = to_numpy(tensor).tobytes().hex()
        if not digits:
            contents = "dense<>"
        elif node.op == "dense_resource":
            contents = f"dense_resource<blob{len(self._blobs)}>"
            self._blobs.append(digits)
        elif tensor.dtype == torch.bool:
            contents = f"dense<{str(tensor.tolist()).lower()}>"
        else:
            contents = f'dense<"0x{digits}">'
        shape = "".join(f"{size}x" for size in tensor.shape) + operators.DTYPE_NAMES[tensor.dtype]
        return self._define(f"torch.vtensor.literal({contents} : tensor<{shape}>) : {kind}", [kind])[0]

    def _bind_shape(self, value: Value) -> None:
        symbols, dims = [], []
        for extents in zip(value.tensors[0].shape, value.tensors[-1].shape, strict=True):
            low, high = sorted(extents)
            dims.append(str(low) if low == high else f"s{len(symbols)}")
            if low != high:
                text = (
                    f'torch.symbolic_int "s{extents[0]}_{extents[1]}" {{min_val = {low}, max_val = {high}}}'
                )
                symbols.append(self._share(f"{text} : !torch.int", "!torch.int"))
        if symbols:
            name, kind = self._values[value]
            names = ", ".join(f"s{index}" for index in range(len(symbols)))
            shape = f"affine_map<()[{names}] -> ({', '.join(dims)})>"
            self._define(f"torch.{BIND_SHAPE} {name}, [{_joined(symbols)[0]}], {shape} : {kind}", [])

    def _call(self, node: Node) -> list[_Operand]:
        pairs = zip(node.arguments, operators.parameters(node.op), strict=True)
        names, types = _joined(
            [self._operand(argument, str(parameter.type)) for argument, parameter in pairs]
        )
        tensors = [_tensor_type(result) for result in node.results]
        returns_list = any(str(r.type) == "List[Tensor]" for r in operators.overload(node.op)._schema.returns)
        results = ["!torch.list<vtensor>"] if returns_list else tensors
        head = f'"torch.{node.op}"' if node.op in dialect_ops() else f'torch.operator "torch.{node.op}"'
        defined = self._define(f"{head}({names}) : ({types}) -> ({', '.join(results)})", results)
        if returns_list:
            return self._define(
                f"torch.prim.ListUnpack {' : '.join(defined[0])} -> {', '.join(tensors)}", tensors
            )
        return defined

    def _operand(self, argument: Any, schema_type: str = "") -> _Operand:
        match argument:
            case Value():
                return self._values[argument]
            case DynamicSize():
                return self._size(argument)
            case Query():
                return self._scalar_op(
                    argument.op, [self._operand(a) for a in (argument.value, *argument.rest)]
                )
            case None:
                return self._share("torch.constant.none", "!torch.none")
            case bool():
                return self._share(f"torch.constant.bool {str(argument).lower()}", "!torch.bool")
            case int() if "float" not in schema_type:
                return self._share(f"torch.constant.int {argument}", "!torch.int")
            case int() | float():
                return self._share(
                    f"torch.constant.float 0x{struct.pack('>d', argument).hex()}", "!torch.float"
                )
            case str():
                return self._share(f'torch.constant.str "{argument}"', "!torch.str")
            case torch.device():
                return self._share(f'torch.constant.device "{argument}"', "!torch.Device")
            case torch.dtype():
                return self._operand(operators.DTYPE_CODES[argument])
        names, types = _joined([self._operand(item) for item in argument])
        list_type = schema_type[9:-1] if schema_type.startswith("Optional[") else schema_type
        kind = f"!torch.list<{_LIST_ELEMENTS.get(list_type, 'int')}>"
        return self._share(f"torch.prim.ListConstruct {names} : ({types}) -> {kind}", kind)

    def _size(self, size: DynamicSize) -> _Operand:
        factors = [
            self._scalar_op("aten.size.int", [self._values[value], self._operand(dim)])
            for value, dim in size.dims
        ]
        if size.factor != 1:
            factors.append(self._operand(size.factor))
        product = factors[0]
        for factor in factors[1:]:
            product = self._scalar_op("aten.mul.int", [product, factor])
        return product

    def _scalar_op(self, name: str, operands: list[_Operand]) -> _Operand:
        names, types = _joined(operands)
        kind = "!torch.Device" if name == "prim.device" else "!torch.int"
        return self._share(f"torch.{name} {names} : {types} -> {kind}", kind)
