"""The forms of ONNX's Resize that are decomposed."""

from ...mlir.torch_ops import Op
from ..fault import STABLEHLO, TOSA, conversion_fault
from ..onnx.forms import departure


@conversion_fault("onnx.Resize", "onnx.resize")
def onnx_odd_resize(op: Op) -> object:
    """torch-mlir refuses or ignores most attributes, or samples other points than ONNX does."""
    # A bilinear resize by whole factors stays, since the lowering to linalg has one loop for it.
    return departure(op) or not (
        (op.get("mode"), op[0].rank, op[0].dtype, op[0].shape[:2])
        == ("linear", 4, "f32", op.result.shape[:2])
        and all(
            new and new % old == 0 and old > 1
            for old, new in zip(op[0].shape[2:], op.result.shape[2:], strict=True)
        )
        and op[0].shape != op.result.shape
        and (op[2] is None or not (op[2].constant % 1).any())
    )


@conversion_fault("onnx.Resize", "onnx.resize", [TOSA, STABLEHLO])
def onnx_resize(op: Op) -> object:
    """torch-mlir writes a resize that is beyond TOSA's limits."""
    return True
