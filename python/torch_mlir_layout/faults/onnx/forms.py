"""The forms of ONNX ops that torch-mlir's conversion is trusted with.

`tools/conformance/onnx_forms.py` checks each op that it has a recipe for. The others, such as the random
ones, follow the source of the conversion. Any other form is decomposed by a row of `table.py`, or refused.
"""

from collections.abc import Callable, Collection
from typing import Any

from ...mlir.torch_ops import Op

Values = Collection[Any] | Callable[[Any], bool]

_MANY = range(2**31)


class Form:
    """An op has this form if it has no attribute, input or used output but those that are named here.

    Args:
        free: The attributes that may have any value.
        inputs: How many inputs it may have, or their positions.
        outputs: How many of its outputs may be used.
        constants: The positions of the inputs that have to be constants.
        static: The dims of the first input that have to be static.
        limited: The other attributes, each with its values or a test of them.
    """

    def __init__(
        self,
        free: str = "",
        *,
        inputs: int | Collection[int] = 1,
        outputs: int = 1,
        constants: Collection[int] = (),
        static: slice = slice(0),
        **limited: Values,
    ) -> None:
        self.attributes: dict[str, Values] = dict.fromkeys(free.split(), lambda _: True) | limited
        self._inputs = range(inputs) if isinstance(inputs, int) else inputs
        self._outputs, self._constants, self._static = outputs, constants, static

    def allows(self, attribute: str, value: Any) -> bool:
        values = self.attributes.get(attribute, ())
        return values(value) if callable(values) else value in values

    def departure(self, op: Op) -> str | None:
        for name, value in op.attributes.items():
            if not self.allows(name, value):
                return f"it has {name} = {value}"
        for index, operand in enumerate(op.operation.operands):
            if index not in self._inputs and str(operand.type) != "!torch.none":
                return f"it has input {index}"
            if index in self._constants and op[index] is not None and not op[index].is_constant:
                return f"only a run can tell its input {index}"
        for index, result in enumerate(op.operation.results):
            if index >= self._outputs and list(result.uses):
                return f"its output {index} is used"
        if self._static != slice(0) and None in op[0].shape[self._static]:
            return "it has a dynamic size"
        return None


def _are_even(pads: list[int]) -> bool:
    return pads[: len(pads) // 2] == pads[len(pads) // 2 :]


def _are_ones(values: list[int]) -> bool:
    return set(values) <= {1}


def _repeat(*activations: str) -> Values:
    return [list(activations), list(activations) * 2]


_ALL, _SPATIAL = slice(None), slice(2, None)
_EXPLICIT = ["NOTSET", "VALID"]
_WINDOWS = "kernel_shape strides dilations group"
# Both matter only for floats of 8 bits, which have no lowering.
_CAST = "saturate round_mode"
_FLOAT32 = [1]

_FORMS = {
    # Pointwise ops.
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Cos Cosh Erf Exp Floor HardSwish Identity IsNaN "
    "Log Mish Neg Not Reciprocal Relu Round Sigmoid Sign Sin Sinh Softplus Sqrt Tan Tanh": Form(),
    "Add And BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min "
    "Mul Or Pow PRelu Sub Sum Xor": Form(inputs=2),
    "Clip Where": Form(inputs=3),
    "BitShift": Form("direction", inputs=2),
    "Cast": Form(f"to {_CAST}"),
    "CastLike": Form(_CAST, inputs=2),
    "Celu Elu LeakyRelu ThresholdedRelu": Form("alpha"),
    "Dropout": Form(inputs=3, outputs=2, seed=[0]),
    "Gelu": Form("approximate"),
    "HardSigmoid": Form("alpha beta"),
    "IsInf": Form("detect_negative detect_positive"),
    "Mod": Form("fmod", inputs=2),
    "Selu": Form("alpha gamma"),
    "Shrink": Form("bias lambd"),
    # Products, convolutions and pools.
    "MatMul": Form(inputs=2),
    "Einsum": Form("equation", inputs=_MANY),
    "Gemm": Form("transA transB", inputs=3, alpha=[1], beta=[1]),
    "Det": Form(),
    "Conv": Form(f"{_WINDOWS} pads auto_pad", inputs=3),
    "ConvTranspose": Form(f"{_WINDOWS} output_padding", inputs=3, pads=_are_even, auto_pad=["NOTSET"]),
    "Col2Im": Form("strides dilations", inputs=3, pads=_are_even),
    "AveragePool": Form(
        "kernel_shape strides count_include_pad",
        pads=_are_even,
        auto_pad=_EXPLICIT,
        ceil_mode=[0],
        dilations=_are_ones,
    ),
    "MaxPool": Form(
        "kernel_shape strides dilations ceil_mode", pads=_are_even, auto_pad=_EXPLICIT, storage_order=[0]
    ),
    "GlobalAveragePool GlobalMaxPool": Form(),
    "GlobalLpPool": Form("p"),
    "Resize": Form(
        "cubic_coeff_a nearest_mode",
        inputs=4,
        constants=[2],
        static=_SPATIAL,
        mode=["linear"],
        coordinate_transformation_mode=["half_pixel", "pytorch_half_pixel", "align_corners"],
        keep_aspect_ratio_policy=["stretch"],
        antialias=[0],
        exclude_outside=[0],
        extrapolation_value=[0],
    ),
    # Reductions and norms.
    "ReduceL1 ReduceMax ReduceMean ReduceMin ReduceSum ReduceSumSquare": Form(
        "axes keepdims noop_with_empty_axes", inputs=2, constants=[1]
    ),
    "ArgMax ArgMin": Form("axis keepdims", select_last_index=[0]),
    "CumSum": Form("reverse", inputs=2, exclusive=[0]),
    "Hardmax LogSoftmax Softmax": Form("axis"),
    "TopK": Form("axis largest sorted", inputs=2, outputs=2),
    "BatchNormalization": Form("epsilon momentum training_mode", inputs=5, outputs=3),
    "GroupNormalization": Form("epsilon num_groups stash_type", inputs=3),
    "InstanceNormalization": Form("epsilon", inputs=3, static=_ALL),
    "LayerNormalization": Form("axis epsilon", inputs=3, outputs=3, stash_type=_FLOAT32),
    # Shapes and indices.
    "Expand Tile": Form(inputs=2),
    "Concat": Form("axis", inputs=_MANY),
    "Gather GatherElements": Form("axis", inputs=2),
    "GatherND": Form("batch_dims", inputs=2),
    "DepthToSpace SpaceToDepth": Form("blocksize", static=slice(1, None), mode=["DCR"]),
    "Flatten": Form("axis"),
    "NonZero Size": Form(),
    "OneHot": Form("axis", inputs=3),
    "Pad": Form(inputs=4, constants=[1, 3], mode=["constant"]),
    "Reshape": Form("allowzero", inputs=2),
    "ScatterElements": Form("axis", inputs=3, reduction=["none", "add", "mul"]),
    "Shape": Form("start end"),
    "Slice": Form(inputs=5, constants=[3, 4]),
    "Split": Form("axis num_outputs", inputs=2, outputs=len(_MANY)),
    "Squeeze Unsqueeze": Form(inputs=2),
    "Transpose": Form("perm"),
    "Trilu": Form("upper", inputs=2),
    "ScatterND": Form("reduction", inputs=3),
    # Ops that make a tensor.
    "Constant": Form("value value_float value_int value_ints"),
    "ConstantOfShape": Form("value"),
    "EyeLike": Form("dtype k"),
    "Range": Form("stash_type", inputs=3),
    "BlackmanWindow HammingWindow HannWindow": Form("output_datatype periodic"),
    "MelWeightMatrix": Form("output_datatype", inputs=5),
    "Bernoulli": Form("dtype seed"),
    "Multinomial": Form("dtype seed sample_size"),
    "RandomNormal RandomNormalLike": Form("dtype seed shape mean scale"),
    "RandomUniform RandomUniformLike": Form("dtype seed shape low high"),
    # Quantized ops.
    "QuantizeLinear DequantizeLinear": Form(
        "axis output_dtype saturate", inputs=3, constants=[1, 2], block_size=[0], precision=[0, *_FLOAT32]
    ),
    "ConvInteger": Form(_WINDOWS, inputs=4, pads=_are_even, auto_pad=_EXPLICIT),
    "MatMulInteger": Form(inputs=4),
    # Recurrent layers and control flow.
    "LSTM": Form(
        "hidden_size",
        inputs=[0, 1, 2, 3, 5, 6],
        outputs=3,
        activations=_repeat("Sigmoid", "Tanh", "Tanh"),
        direction=["forward", "bidirectional"],
        input_forget=[0],
        layout=[0],
    ),
    "GRU": Form(
        "hidden_size linear_before_reset",
        inputs=[0, 1, 2, 3, 5],
        outputs=2,
        static=_ALL,
        activations=_repeat("Sigmoid", "Tanh"),
        direction=["forward"],
        layout=[0],
    ),
    "RNN": Form(
        "hidden_size",
        inputs=[0, 1, 2, 3, 5],
        outputs=2,
        static=_ALL,
        activations=_repeat("Tanh"),
        direction=["forward"],
        layout=[0],
    ),
    "If": Form(outputs=len(_MANY)),
    # Sequences and optional values.
    "SequenceConstruct": Form(inputs=_MANY),
    "SequenceAt": Form(inputs=2),
    "SequenceLength": Form(),
    "Optional OptionalGetElement OptionalHasElement": Form(),
    # ONNX Runtime's own ops.
    "FusedMatMul": Form("transA transB", inputs=2, alpha=[1], transBatchA=[0], transBatchB=[0]),
}
FORMS = {f"onnx.{name}": form for names, form in _FORMS.items() for name in names.split()}


def departure(op: Op) -> str | None:
    """How the op departs from its trusted form, or None if torch-mlir may convert it."""
    return FORMS[op.name].departure(op) if op.name in FORMS else "no form of it has been checked"
