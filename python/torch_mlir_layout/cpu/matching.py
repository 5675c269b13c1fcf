"""Gives each layer of a module its nest, or records why it has none."""

from __future__ import annotations

from contextlib import suppress

from iree.compiler import ir

from ..mlir.locations import place_of
from ..mlir.modules import find_ops
from ..mlir.stages import run_pipeline
from .indices import NoMatch, product
from .nest import Domain
from .nests.attention import attention_nest
from .nests.contraction import is_contraction
from .nests.copies import copy_nest
from .nests.matmul import matmul_nest
from .nests.reduction import reduction_nest
from .nests.windows import window_nest
from .program import Layer, Program
from .reader import Reader, Structured
from .results import Results, retire

_STAGE = "scheduling layers"
_HOLDS_TENSOR_OPS = ("func.func", "util.func", "scf.for", "scf.while", "scf.if")


def add_nests(program: Program) -> None:
    module = program.module
    run_pipeline(module, _STAGE, "canonicalize,resolve-shaped-type-result-dims,canonicalize,cse")
    holders = [op for op in find_ops(module.operation) if op.name in _HOLDS_TENSOR_OPS]
    blocks = [block for op in reversed(holders) for region in op.regions for block in region.blocks]
    retired: set[ir.Value] = set()
    for block in filter(_has_layers, blocks):
        program.reader = reader = Reader(block, retired)
        for op in [op.operation for op in block.operations]:
            if op.name == "tensor.concat" and op.result in program.cats:
                op.result.replace_all_uses_with(Results(reader, op).cat(op, program.cats.pop(op.result)))
                retire(reader, [op])
            structured = None if reader.is_retired(op) else reader.structured(op)
            if structured and structured.reduced and not reader.is_constant(structured.result):
                program.layers.append(Layer(op.name, place_of(str(op.location))))
                try:
                    _add_nest(program, structured)
                except NoMatch as cause:
                    program.layer.reason = str(cause)
        # The last op of a chain comes first, and takes in the others.
        for op in [op.operation for op in block.operations][::-1] if program.layers else ():
            with suppress(NoMatch):
                if not reader.is_retired(op):
                    copy_nest(program, op)
    run_pipeline(module, _STAGE, "canonicalize,symbol-dce")
    program.weights.share_the_rest(module)


def _has_layers(block: ir.Block) -> bool:
    return any(op.operation.name.startswith("linalg.") and len(op.regions) for op in block.operations)


def _add_nest(program: Program, op: Structured) -> None:
    if 0 in program.reader.extents(op):
        # No step changes the first values, and IREE's compiler may divide by such a size.
        op.result.replace_all_uses_with(op.op.operands[op.output])
        retire(program.reader, [op.op])
        raise NoMatch("it is empty")
    domain = Domain.of(program.reader, op)
    if is_contraction(op):
        program.layer.multiplications = product(program.reader.extents(op))
        with suppress(NoMatch):
            return attention_nest(program, domain)
        return matmul_nest(program, domain)
    has_windows = any(word in op.op.name for word in ("conv", "pooling"))
    program.layer.multiplications = product(program.reader.extents(op)) * ("conv" in op.op.name)
    return (window_nest if has_windows else reduction_nest)(program, domain)
