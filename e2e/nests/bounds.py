"""Makes each kernel of a module check its loads and stores, and trap at its end if one was out of bounds."""

from iree.compiler import ir

from torch_mlir_layout.cpu.loops import Loops
from torch_mlir_layout.mlir.modules import defining_op, find_ops

# For each op, the position of its memref. The index follows it.
_ACCESSES = dict.fromkeys(("memref.load", "vector.load", "vector.maskedload", "vector.gather"), 0)
_ACCESSES |= {"memref.store": 1, "vector.store": 1, "vector.maskedstore": 0}
_UNSIGNED_AT_LEAST = "9 : i64"


def kernels_in(module: ir.Module) -> list[ir.Operation]:
    executables = [op.operation for op in module.body.operations if op.operation.name == "stream.executable"]
    return [function for one in executables for function in find_ops(one, "func.func")]


def add_bounds_checks(module: ir.Module, margin: int = 0) -> None:
    """With a `margin`, so many entries at the end of each buffer count as outside."""
    for kernel in kernels_in(module):
        accesses = [op for op in find_ops(kernel) if op.name in _ACCESSES]
        body = kernel.regions[0].blocks[0].operations
        build = Loops.before(body[0].operation)
        flag = build("memref.alloca", "memref<i32>", operandSegmentSizes="array<i32: 0, 0>")
        build.create("memref.store", [], build.constant("i32", 0), flag)
        for op in accesses:
            build = Loops.before(op)
            new = build("arith.extui", "i32", _is_outside(build, op, margin))
            build.create(
                "memref.store", [], build("arith.ori", "i32", build("memref.load", "i32", flag), new), flag
            )
        build = Loops.before(body[len(body) - 1].operation)
        for _ in build.when(build("arith.trunci", "i1", build("memref.load", "i32", flag))):
            sizes = {"operandSegmentSizes": "array<i32: 0, 0>", "op_bundle_sizes": "array<i32>"}
            build.create("llvm.call_intrinsic", [], intrin='"llvm.trap"', **sizes)


def _is_outside(build: Loops, op: ir.Operation, margin: int) -> ir.Value:
    memory, first, *others = list(op.operands)[_ACCESSES[op.name] :]
    size = build(
        "arith.subi", "index", build("memref.dim", "index", memory, build.index(0)), build.index(margin)
    )
    if op.name == "vector.gather":
        steps, mask, _ = others
        first, size = (build("vector.broadcast", steps.type, one) for one in (first, size))
        places = build("arith.addi", steps.type, first, steps)
        beyond = build("arith.cmpi", mask.type, places, size, predicate=_UNSIGNED_AT_LEAST)
        used = build("arith.andi", mask.type, beyond, mask)
        return build("vector.reduction", "i1", used, kind="#vector.kind<or>")
    value = op.result if len(op.results) else others[-1] if others else op.operands[0]
    count = build.index(value.type.shape[0] if op.name.startswith("vector") else 1)
    if others:
        count = build("arith.minsi", "index", count, _lanes_in(build, others[0]))
    last = build("arith.addi", "index", first, build("arith.subi", "index", count, build.index(1)))
    return build(
        "arith.cmpi", "i1", build("arith.maxui", "index", first, last), size, predicate=_UNSIGNED_AT_LEAST
    )


def _lanes_in(build: Loops, mask: ir.Value) -> ir.Value:
    op = defining_op(mask)
    if op.name == "vector.create_mask":
        return op.operands[0]
    if op.name == "vector.constant_mask":
        return build.index(op.attributes["mask_dim_sizes"][0])
    return build.index(sum(map(bool, op.attributes["value"])))
