"""The forms of a resize in torch IR that are decomposed."""

from ...mlir.torch_ops import Op
from ..aten.sources import may_be_non_finite
from ..fault import STABLEHLO, TOSA, conversion_fault, lowering_fault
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


@lowering_fault("aten.upsample_bilinear2d aten.upsample_bilinear2d.vec", "pytorch.resize_by_gathers", [TOSA])
def resize_of_one_dim(op: Op) -> object:
    """Along a dim that has one entry or keeps its size, TOSA gives a weight of 0 to other entries."""
    sizes = zip(op[0].shape[2:], op.result.shape[2:], strict=True)
    return any(old in (1, new) for old, new in sizes) and may_be_non_finite(op[0])
