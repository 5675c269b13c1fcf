"""The forms of ONNX's Resize that torch-mlir is known to convert wrongly."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...mlir.builder import Builder, replace_op
from ...mlir.torch_ops import Op, Tensor, tensor_type
from ..fault import STABLEHLO, TOSA, conversion_fault

if TYPE_CHECKING:
    from torch_mlir import ir


@conversion_fault("onnx.Resize", "onnx.resize")
def onnx_odd_resize(op: Op) -> object:
    """torch-mlir refuses most attributes, or samples other points than ONNX does."""
    # A bilinear resize by whole factors stays, since the lowering to linalg has one loop for it.
    if not _has_static_sizes(op):
        return False
    plain = {
        "mode": "linear",
        "antialias": 0,
        "exclude_outside": 0,
        "keep_aspect_ratio_policy": "stretch",
        "axes": None,
    }
    return not (
        (op[0].rank, op[0].dtype, op[0].shape[:2]) == (4, "f32", op.result.shape[:2])
        and all(
            op.get(name, "nearest" if name == "mode" else value) == value for name, value in plain.items()
        )
        and op.get("coordinate_transformation_mode", "half_pixel")
        in ("half_pixel", "pytorch_half_pixel", "align_corners")
        and all(
            new % old == 0 and old > 1 for old, new in zip(op[0].shape[2:], op.result.shape[2:], strict=True)
        )
        and (op[2] is None or not (op[2].constant % 1).any())
    )


@conversion_fault("onnx.Resize", "onnx.resize", [TOSA, STABLEHLO])
def onnx_resize(op: Op) -> object:
    """torch-mlir writes a resize that is beyond TOSA's limits."""
    return _has_static_sizes(op)


def _has_static_sizes(op: Op) -> bool:
    return None not in op[0].shape[2:] + op.result.shape[2:] and (op[2] is None or op[2].is_constant)


def _as_an_image(op: Op) -> list[ir.Operation]:
    """Give the signal a height of 1, and so too its scales or its sizes."""
    build = Builder.before(op.operation)

    def onnx(
        name: str, kind: ir.Type | str, *operands: ir.Value, **attributes: ir.Attribute | str
    ) -> ir.Value:
        named = {f"torch.onnx.{key}": value for key, value in attributes.items()}
        return build("torch.operator", kind, *operands, name=f'"onnx.{name}"', **named)

    def constant(number: int, dtype: str = "si64") -> ir.Value:
        value = f"dense<{float(number) if dtype == 'f32' else number}> : tensor<1x{dtype}>"
        return onnx("Constant", tensor_type([1], dtype), value=value)

    def with_a_height(amounts: Tensor | None) -> ir.Value:
        if amounts is None or amounts.shape == (0,):
            return none
        before = onnx("Slice", tensor_type([2], amounts.dtype), amounts.value, start, height)
        after = onnx("Slice", tensor_type([1], amounts.dtype), amounts.value, height, end)
        parts = before, constant(1, amounts.dtype), after
        return onnx("Concat", tensor_type([4], amounts.dtype), *parts, axis="0 : si64")

    none, (start, height, end) = build.torch_constant(None), map(constant, (0, 2, 3))
    amounts = [with_a_height(operand) for operand in op.operands[2:]]
    old, new = (tensor_type([*x.shape[:2], 1, x.shape[2]], x.dtype) for x in (op[0], op.result))
    image = onnx("Unsqueeze", old, op[0].value, height)
    resize = build.copy(op.operation, "torch.operator", [image, none, *amounts])
    resize.result.set_type(build.type(new))
    replace_op(op.operation, onnx("Squeeze", op.result.value.type, resize.result, height))
    return build.created


@conversion_fault("onnx.Resize", _as_an_image)
def onnx_dynamic_resize(op: Op) -> object:
    """torch-mlir interpolates along a dynamic length only in two dims."""
    return (
        (op[0].shape[2:], op.result.rank, op.get("mode")) == ((None,), 3, "linear")
        and len(op.operands) > 2
        and op.attributes.keys().isdisjoint(("axes", "keep_aspect_ratio_policy"))
        and op.get("coordinate_transformation_mode") != "tf_crop_and_resize"
    )
