"""Turns sound IR into IR that verifies but is odd.

A vague module still computes what it did, but says less about it. A senseless one may compute nothing.
"""

import re
from collections.abc import Callable
from random import Random
from typing import Literal

from torch_mlir import ir

from torch_mlir_layout.mlir.modules import clone, find_ops

Oddness = Literal["vague", "senseless"]

_SHARE_OF_OPS = 0.2
_TENSOR = re.compile(r"!torch\.vtensor<\[(.*)\],([^,]+)>")
_INTEGERS = (-(2**63), -(2**31) - 1, -7, -2, -1, 0, 1, 2, 3, 7, 32, 33, 2**31, 2**32 + 1, 2**62, 2**63 - 1)
_SIZES = ("0", "1", "2", "3", "6", "?", str(2**31), str(2**32 + 1), str(2**62), str(2**63 - 1))
_DTYPES = ("i1", "si4", "si8", "si64", "f8E4M3FN", "f16", "f64", "complex<f64>", "!torch.qint8")


def spoiled(module: ir.Module, oddness: Oddness, seed: int) -> ir.Module:
    """What befalls an op depends on the op alone, so that a fault outlasts the shrinking of its program."""
    spoilers = _VAGUE if oddness == "vague" else _VAGUE + _SENSELESS * 2
    keys = [f"{op.name} {[str(value.type) for value in op.results]}" for op in _body(module)[:-1]]
    # From the end, so that the ops that a spoiler adds move no op that is still to come.
    for index, key in reversed(list(enumerate(keys))):
        random = Random(f"{seed} {key}")
        if key.startswith("torch.constant") or random.random() > _SHARE_OF_OPS:
            continue
        trial = clone(module)
        target = _body(trial)[index]
        try:
            with trial.context, target.location, ir.InsertionPoint(target):
                random.choice(spoilers)(target, random)
                _fit_signature(trial)
            trial.operation.verify()
        except (IndexError, ir.MLIRError):
            continue
        module = trial
    return module


def _body(module: ir.Module) -> list[ir.Operation]:
    return [op.operation for op in module.body.operations[0].entry_block.operations]


def _fit_signature(module: ir.Module) -> None:
    (function,) = find_ops(module.operation, "func.func")
    arguments = [value.type for value in function.opview.entry_block.arguments]
    results = [value.type for value in _body(module)[-1].operands]
    function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(arguments, results))


def _create(
    name: str, result: str, operands: list[ir.Value] | None = None, **attributes: ir.Attribute
) -> ir.Value:
    return ir.Operation.create(f"torch.{name}", [ir.Type.parse(result)], operands, attributes).result


def _integer(value: int) -> ir.Value:
    return _create("constant.int", "!torch.int", value=ir.Attribute.parse(f"{value} : i64"))


def _operand_of_type(op: ir.Operation, random: Random, prefix: str) -> int:
    return random.choice([i for i, value in enumerate(op.operands) if str(value.type).startswith(prefix)])


def _retype(op: ir.Operation, random: Random, change: Callable[[list[str], str], str]) -> None:
    value = random.choice([v for v in (*op.operands, *op.results) if _TENSOR.fullmatch(str(v.type))])
    sizes, dtype = _TENSOR.fullmatch(str(value.type)).groups()
    value.set_type(ir.Type.parse(f"!torch.vtensor<{change(sizes.split(',') if sizes else [], dtype)}>"))


def _forget_part_of_a_type(op: ir.Operation, random: Random) -> None:
    def change(sizes: list[str], dtype: str) -> str:
        some_dynamic = f"[{','.join(random.choice([size, '?']) for size in sizes)}],{dtype}"
        return random.choice([some_dynamic, some_dynamic, f"*,{dtype}", f"[{','.join(sizes)}],unk"])

    _retype(op, random, change)


def _decide_an_operand_at_run_time(op: ir.Operation, random: Random) -> None:
    index = _operand_of_type(op, random, "")
    value = op.operands[index]
    condition = _create("constant.bool", "!torch.bool", value=ir.BoolAttr.get(True))
    choice = ir.Operation.create("torch.prim.If", [value.type], [condition], regions=2)
    for region in choice.regions:
        ir.Operation.create("torch.prim.If.yield", [], [value], ip=ir.InsertionPoint(region.blocks.append()))
    op.operands[index] = choice.result


def _misstate_a_type(op: ir.Operation, random: Random) -> None:
    def change(sizes: list[str], dtype: str) -> str:
        size = random.choice(_SIZES)
        sizes = random.choice(
            [
                sizes,
                sizes[1:],
                sizes[::-1],
                [*sizes, size],
                [random.choice([old, size]) for old in sizes],
                [*sizes, *["1"] * (random.randint(30, 33) - len(sizes))],
            ]
        )
        return f"[{','.join(sizes)}],{random.choice(_DTYPES) if random.random() < 0.3 else dtype}"

    _retype(op, random, change)


def _misstate_an_integer(op: ir.Operation, random: Random) -> None:
    index = _operand_of_type(op, random, "!torch.int")
    op.operands[index] = _integer(random.choice(_INTEGERS))


def _misstate_a_list(op: ir.Operation, random: Random) -> None:
    index = _operand_of_type(op, random, "!torch.list")
    value = op.operands[index]
    items = list(value.owner.operands)
    other = _integer(random.choice(_INTEGERS))
    one_wrong = [random.choice([item, other]) for item in items]
    items = random.choice([[], items[1:], items[::-1], items * 2, items * 20, [*items, other], one_wrong])
    op.operands[index] = _create("prim.ListConstruct", str(value.type), items)


def _take_another_operand(op: ir.Operation, random: Random) -> None:
    index = _operand_of_type(op, random, "")
    earlier = [
        v for other in op.block.operations if other.operation.is_before_in_block(op) for v in other.results
    ]
    op.operands[index] = random.choice([*earlier, _create("constant.none", "!torch.none")])


def _call_without_a_schema(op: ir.Operation, random: Random) -> None:
    """Nothing checks the operands and results of a `torch.operator`."""
    operands, types = list(op.operands), [value.type for value in op.results]
    operands = random.choice([operands, [], operands[:1], operands[:-1], operands[::-1], operands * 2])
    name = op.attributes["name"] if op.name == "torch.operator" else ir.StringAttr.get(op.name)
    call = ir.Operation.create("torch.operator", random.choice([types, types * 2]), operands, {"name": name})
    ir.Operation.create("torch.operator", [], operands, {"name": name})
    for old, new in zip(op.results, call.results, strict=False):
        old.replace_all_uses_with(new)


def _lose_the_weights(op: ir.Operation, random: Random) -> None:
    literal = random.choice(
        [v.owner for v in op.operands if getattr(v.owner, "name", "") == "torch.vtensor.literal"]
    )
    name = random.choice(["__elided__", "absent"])
    literal.attributes["value"] = ir.Attribute.parse(
        f"dense_resource<{name}> : {literal.attributes['value'].type}"
    )


_VAGUE = (_forget_part_of_a_type, _decide_an_operand_at_run_time)
_SENSELESS = (
    _misstate_a_type,
    _misstate_an_integer,
    _misstate_a_list,
    _take_another_operand,
    _call_without_a_schema,
    _lose_the_weights,
)
