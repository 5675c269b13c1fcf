"""Carries ops that the stock lowering lacks through it, as `tosa.custom`."""

import json

from torch_mlir import ir

from ..mlir.builder import Builder, replace_op
from ..mlir.modules import find_ops
from ..mlir.stages import run_pipeline
from ..mlir.torch_ops import Op, Tensor
from ..pass_names import LOWERING
from ..quantized import FAKE_QUANTIZE, ROUNDING

DOMAIN = "torch_layout"
"""That of the fake quantizes, which `integers` takes out again."""


def _builtin_type(tensor: Tensor) -> str:
    sizes = "".join(f"{'?' if size is None else size}x" for size in tensor.shape)
    return f"tensor<{sizes}{tensor.dtype.replace('si', 'i').replace('ui', 'i')}>"


def _as_custom(op: Op, domain: str, name: str) -> None:
    """Its operands that are no tensors become a list in JSON."""
    build = Builder.before(op.operation)
    if not op.operation.context.is_registered_operation("torch_c.to_builtin_tensor"):
        # Only a pass that needs that dialect loads it.
        run_pipeline(ir.Module.create(op.operation.location), "lowering to tosa", LOWERING.format("tosa"))
    tensors = [one for one in op.operands if isinstance(one, Tensor)]
    settings = json.dumps([one for one in op.operands if not isinstance(one, Tensor)])
    words = {"domain_name": domain, "operator_name": name, "implementation_attrs": settings}
    custom = build.create(
        "tosa.custom",
        map(_builtin_type, op.results),
        *(build("torch_c.to_builtin_tensor", _builtin_type(one), one.value) for one in tensors),
        **{key: ir.StringAttr.get(text, op.operation.context) for key, text in words.items()},
    )
    pairs = zip(op.operation.results, custom.results, strict=True)
    replace_op(op.operation, *(build("torch_c.from_builtin_tensor", old.type, new) for old, new in pairs))


def keep_as_custom(module: ir.Operation) -> None:
    for function in find_ops(module, "func.func"):
        for op in find_ops(function, f"torch.{FAKE_QUANTIZE}") if ROUNDING in function.attributes else ():
            _as_custom(Op(op), DOMAIN, "fake_quantize")
