"""Compares each row of the op table with its op, by asking the host's verifier.

IREE has no Python classes for torch ops, and the C API cannot list an op's operands.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._extension import native
from . import Host

COUNTS = Path(__file__).with_name("operand_counts.txt")
"""How many operands each op has on the tested torch-mlir, as `tools.operand_counts` writes them."""
_MOST_OPERANDS = 16
# Tried in turn, where a row does not say what an operand or a result is.
_ANY_TYPE = (
    "!torch.none",
    "!torch.vtensor",
    "!torch.int",
    "!torch.bool",
    "!torch.float",
    "!torch.list<int>",
    "!torch.str",
    "!torch.Device",
    "!torch.list<vtensor>",
    "!torch.list<bool>",
    "!torch.list<float>",
)
_REFUSED_TYPE = re.compile(r"op (operand|result) #(\d+) must be")


def changed_ops(host: Host) -> list[str]:
    """The ops of the table that the host lacks, or defines with other operands or results."""
    # A row names only the operands that it reads, but one more may change what the op means.
    tested = {
        name: int(count)
        for count, *names in map(str.split, COUNTS.read_text().splitlines())
        for name in names
    }
    return [
        name
        for name, count in operand_counts(host).items()
        if count is None or tested.get(name, count) != count
    ]


def operand_counts(host: Host) -> dict[str, int | None]:
    """How many operands each op of the table has; None if it refuses those that its row names."""
    with host.new_context(), host.ir.Location.unknown():
        verifier = _Verifier(host.ir)
        return {name: verifier.operand_count(name, *signature) for name, *signature in native.op_signatures()}


class _Verifier:
    def __init__(self, ir: Any) -> None:
        self._ir = ir
        types = [ir.Type.parse(text) for text in _ANY_TYPE]
        self._source = ir.Operation.create("builtin.unrealized_conversion_cast", types)
        self._values = dict(zip(_ANY_TYPE, self._source.results, strict=True))

    def operand_count(self, name: str, operands: Sequence[str], results: Sequence[str]) -> int | None:
        """Further operands may follow those given. An empty type is any type."""
        if self._ir.Context.current.is_registered_operation(name):
            for count in range(len(operands), _MOST_OPERANDS):
                if self._accepts(name, [*operands, *[""] * (count - len(operands))], results):
                    return count
        return None

    def _accepts(self, name: str, operands: Sequence[str], results: Sequence[str]) -> bool:
        choices = {
            side: [[text] if text else list(_ANY_TYPE) for text in types]
            for side, types in (("operand", operands), ("result", results))
        }
        while fault := self._fault(name, *([left[0] for left in side] for side in choices.values())):
            refused = _REFUSED_TYPE.search(fault)
            if refused is None:
                return False
            left = choices[refused[1]][int(refused[2])]
            del left[0]
            if not left:
                return False
        return True

    def _fault(self, name: str, operands: Sequence[str], results: Sequence[str]) -> str | None:
        op = self._ir.Operation.create(
            name, [self._values[text].type for text in results], [self._values[text] for text in operands]
        )
        try:
            op.verify()
        except self._ir.MLIRError as error:
            return str(error)
        finally:
            op.erase()
        return None
