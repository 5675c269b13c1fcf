"""Numbers the values of an eager run, so that two tensors are compared by how they were computed."""

import re
from collections.abc import Hashable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary

from .tensors import bytes_of, memory_of

_READS_ONLY_A_SHAPE = re.compile(r"new_.*|.*_like")


class ValueNumbering(TorchDispatchMode):
    """Two tensors have one number if the same ops made them from sources with the same names."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        self._contents = WeakIdKeyDictionary()
        self.start_call("")

    def start_call(self, name: str) -> None:
        """Random numbers differ between calls whose names do."""
        self._call = name
        self.read_by_python: set[int] = set()
        """The numbers of the ops whose results are no tensors, such as `item`."""

    def name(self, tensor: torch.Tensor, name: Hashable) -> None:
        self._contents[memory_of(tensor)] = hash(name)

    def number(self, tensor: torch.Tensor) -> int:
        memory = memory_of(tensor)
        if memory is tensor:
            return int(self._contents.setdefault(memory, id(tensor)))
        if memory not in self._contents:  # It was made from numbers in Python.
            self._contents[memory] = hash(bytes_of(memory).tobytes())
        strides = [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]
        return hash((self._contents[memory], tensor.dtype, tensor.shape, tensor.storage_offset(), *strides))

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        operands = tree_leaves((args, kwargs))
        words = [self.number(item) if torch.is_tensor(item) else repr(item) for item in operands]
        written = []
        if isinstance(op, torch._ops.OpOverload):
            if _READS_ONLY_A_SHAPE.fullmatch(op._opname):
                words[0] = str((args[0].shape, args[0].dtype))
            if torch.Tag.nondeterministic_seeded in op.tags and "attention" not in op._opname:
                words.append(self._call)
            parameters = op._schema.arguments
            given = dict(zip((parameter.name for parameter in parameters), args, strict=False)) | kwargs
            written = [given.get(p.name) for p in parameters if p.alias_info and p.alias_info.is_write]
        number, results = hash((str(op), *words)), op(*args, **kwargs)
        for index, result in enumerate(tree_leaves(results)):
            if isinstance(result, bool | int | float | complex):
                self.read_by_python.add(number)
            elif torch.is_tensor(result) and memory_of(result) not in self._contents:
                self.name(result, (number, index))
        for index, tensor in enumerate(filter(torch.is_tensor, tree_leaves(written))):
            self.name(tensor, (number, "written", index))
        return results
