"""Takes a model to an opset whose ops torch-mlir converts, and whose shapes ONNX infers rightly."""

from typing import Any

import onnx
from onnx import helper

from ...failures import CompileError, first_line
from .graphs import nodes_in
from .shapes import forget_sizes

# torch-mlir converts many ops only from their version in this opset on.
OLDEST_OPSET = 17
# Before it, shape inference counts a last window that starts in the padding, which no runtime computes.
_OPSET_OF_POOLS = 22
# The converter refuses this grid of a Resize, which later opsets have dropped. Our own Resize has it.
_OLD_GRID, _HIDDEN_GRID = b"tf_half_pixel_for_nn", b"hidden from the converter"


def opset_of(model: onnx.ModelProto) -> int | None:
    return next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), None)


def upgraded(model: onnx.ModelProto) -> onnx.ModelProto:
    opset = opset_of(model) or _OPSET_OF_POOLS
    if opset < _OPSET_OF_POOLS and any(map(_may_start_in_the_padding, nodes_in(model.graph))):
        # The converter would hold the sizes of the new opset against those of the old, so it is shown none.
        weights = {tensor.name for tensor in model.graph.initializer}
        inputs = onnx.GraphProto(input=model.graph.input)
        for value in model.graph.input:
            for dim in () if value.name in weights else value.type.tensor_type.shape.dim:
                dim.Clear()
        forget_sizes(model.graph)
        model = _converted(model, _OPSET_OF_POOLS)
        model.graph.ClearField("input")
        model.graph.MergeFrom(inputs)
        return model
    return _converted(model, OLDEST_OPSET) if opset < OLDEST_OPSET else model


def _converted(model: onnx.ModelProto, opset: int) -> onnx.ModelProto:
    _rename_grid(model, _OLD_GRID, _HIDDEN_GRID)
    try:
        model = onnx.version_converter.convert_version(model, opset)
    except (RuntimeError, onnx.version_converter.ConvertError) as error:
        raise CompileError(f"upgrading ONNX opset {opset_of(model)} to {opset}", first_line(error)) from error
    _rename_grid(model, _HIDDEN_GRID, _OLD_GRID)
    return model


def _rename_grid(model: onnx.ModelProto, old: bytes, new: bytes) -> None:
    for node in nodes_in(model.graph):
        for attribute in node.attribute:
            if node.op_type == "Resize" and attribute.s == old:
                attribute.s = new


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {item.name: helper.get_attribute_value(item) for item in node.attribute}


def _may_start_in_the_padding(node: onnx.NodeProto) -> bool:
    if not node.op_type.endswith("Pool") or not (given := _attributes(node)).get("ceil_mode"):
        return False
    rank = len(kernel := given["kernel_shape"])
    strides, dilations = (given.get(name, [1] * rank) for name in ("strides", "dilations"))
    return any(
        after + stride > (taps - 1) * dilation + 1
        for taps, stride, dilation, after in zip(
            kernel, strides, dilations, given.get("pads", [0] * 2 * rank)[rank:], strict=False
        )
    )
