"""What rows of several files ask about an op."""

from ....mlir.torch_ops import Op, Tensor

# They do the same on signed and on unsigned bytes, and on booleans.
MOVE_BITS = (
    "view reshape _unsafe_view permute transpose t slice select cat flip squeeze unsqueeze broadcast_to "
    "expand flatten unflatten clone contiguous repeat where index index_select gather embedding "
    "constant_pad_nd size to copy as_strided bitwise_and bitwise_or bitwise_xor bitwise_not item Int Float "
    "scatter index_put slice_scatter numel dim int_repr dequantize "
    "_make_per_tensor_quantized_tensor _make_per_channel_quantized_tensor"
)

COMPARISONS = "aten.eq.Scalar aten.ne.Scalar aten.lt.Scalar aten.le.Scalar aten.gt.Scalar aten.ge.Scalar"

LARGEST = {"f16": 65504, "bf16": 3.38e38, "f32": 3.4e38, "f64": 3.4e38}


def computes_on(op: Op, *dtypes: str) -> bool:
    has_one = any(str(value.type).endswith(dtypes, 0, -1) for value in op.operation.operands)
    if not has_one or op.family in MOVE_BITS.split() or not op.results or not isinstance(op.result, Tensor):
        return False
    return not any(tensor.dtype.startswith("!torch.q") for tensor in op.tensors)
