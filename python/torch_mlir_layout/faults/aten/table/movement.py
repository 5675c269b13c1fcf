"""The rows for views, pads, pools and indices."""

import math

from ....guards.operands import hides_its_index
from ....mlir.torch_ops import Op, RunTime
from ...fault import LINALG, STABLEHLO, TOSA, conversion_fault, lowering_fault
from .. import indices, ranges, rewiring, sources

_ADAPTIVE_POOLS = (
    "aten.adaptive_avg_pool1d aten.adaptive_avg_pool2d aten._adaptive_avg_pool2d "
    "aten.adaptive_avg_pool3d aten._adaptive_avg_pool3d "
    "aten.adaptive_max_pool1d aten.adaptive_max_pool2d aten.adaptive_max_pool3d"
)
# torch-mlir folds a slice of so many entries.
_MOST_FOLDED = 16


@lowering_fault("aten.view", rewiring.with_one_dynamic_size, [LINALG])
def dynamic_view(op: Op) -> object:
    """torch-mlir takes a dynamic size for 1 when a view merges it with another."""
    return op[0].shape.count(None) > 1 and op.result.shape.count(None) == 1


@lowering_fault("aten.arange.start_step", ranges.arange_of_floats, [LINALG])
def dynamic_range_of_floats(op: Op) -> object:
    """torch-mlir counts the entries in the dtype of the result, and PyTorch in float64."""
    has_floats = any(str(number.type) == "!torch.float" for number in list(op.operation.operands)[:3])
    return op.result.is_float and not op.result.is_static and (has_floats or op.result.is_half)


@lowering_fault("aten.constant_pad_nd", "windows.only_padding", [LINALG])
def pad_of_nothing(op: Op) -> object:
    """IREE drops a kernel that reads an empty tensor, with the pad of that."""
    return 0 in op[0].shape and 0 not in op.result.shape


@lowering_fault("aten.constant_pad_nd", "windows.constant_pad")
def cropping_pad(op: Op) -> object:
    """torch-mlir writes invalid ops for a pad that crops."""
    return isinstance(op[1], list) and any(isinstance(width, int) and width < 0 for width in op[1])


@lowering_fault("aten.constant_pad_nd", "windows.pad_by_joining", [LINALG, STABLEHLO])
def spread_pad(op: Op) -> object:
    """MLIR folds a pad into a write with steps, such as a transposed convolution's, and forgets the steps."""
    pads_the_front = isinstance(op[1], RunTime) or any(width != 0 for width in op[1][::2])
    return pads_the_front and indices.is_written_with_steps(op.operation.result)


@lowering_fault(
    " ".join(f"aten.{mode}_pad{rank}d" for mode in ("reflection", "replication") for rank in (1, 2, 3)),
    "windows.edge_pad",
)
def cropping_edge_pad(op: Op) -> object:
    """torch-mlir may crash on a pad that crops."""
    return cropping_pad(op)


@lowering_fault("aten.max_pool1d aten.max_pool2d aten.max_pool3d", "pools.max_with_ceil_mode", [STABLEHLO])
def ceil_max_pool(op: Op) -> object:
    """torch-mlir misplaces the windows with `ceil_mode`."""
    return op[5] is True


@conversion_fault(_ADAPTIVE_POOLS, "pools.adaptive", [TOSA, STABLEHLO])
def adaptive_pool(op: Op) -> object:
    """torch-mlir has no lowering for uneven windows, or for three dims."""
    sizes = zip(op[0].shape[::-1], op[1][::-1], strict=False)
    return len(op[1]) == 3 or any(old and old % new for old, new in sizes)


@conversion_fault(_ADAPTIVE_POOLS, "pools.adaptive")
def dynamic_adaptive_pool(op: Op) -> object:
    """torch-mlir takes a dynamic size for a multiple of the result's, or crashes."""
    is_global_mean = "avg" in op.name and set(op[1]) == {1}
    return None in op[0].shape[-len(op[1]) :] and not is_global_mean


@conversion_fault("aten.roll", rewiring.with_wrapped_shifts)
def dynamic_roll(op: Op) -> object:
    """torch-mlir does not wrap a shift around a dynamic size."""
    return op[0].rank and any(
        isinstance(shift, RunTime) or (op[0].shape[dim] is None and abs(shift) > 1)
        for shift, dim in zip(op[1], op[2], strict=False)
    )


@conversion_fault("aten.avg_pool2d aten.avg_pool3d aten.max_pool2d aten.max_pool3d", "pools.with_its_strides")
def pool_without_strides(op: Op) -> object:
    """torch-mlir makes up strides that are left out, when it spreads a list of one entry over the dims."""
    return op[2] == [] and any(isinstance(one, list) and len(one) == 1 for one in op.operands)


@lowering_fault("aten.avg_pool3d", "pools.average_by_planes", [TOSA])
def average_pool_3d(op: Op) -> object:
    """torch-mlir has no lowering for it."""
    return True


@lowering_fault("aten.avg_pool2d aten.avg_pool3d", "pools.average", [TOSA, STABLEHLO])
def average_with_a_divisor(op: Op) -> object:
    """torch-mlir has no lowering for a divisor, or ignores it."""
    return op[6] is not None


@lowering_fault("aten.avg_pool2d aten.avg_pool3d", "pools.average", [STABLEHLO])
def average_with_ceil_mode(op: Op) -> object:
    """torch-mlir miscounts the windows with `ceil_mode`."""
    return op[4] is True


@lowering_fault("aten.max_pool1d aten.avg_pool1d", "pools.as_one_row", [TOSA])
def dynamic_signal_pool(op: Op) -> object:
    """torch-mlir writes a type with a size of -1."""
    return not op[0].is_static


@lowering_fault("aten.max_pool2d aten.avg_pool2d", output_types=[TOSA])
def dynamic_windows(op: Op) -> object:
    """torch-mlir miscounts the windows along a dynamic size."""
    # The lowering crops what the last window leaves over, which it computes from a size of -2**63.
    dilations, ceil_mode = (op[4], op[5]) if op.family == "max_pool2d" else ([1], op[4])
    lists = (values * 2 for values in (op[1], op[2] or op[1], op[3], dilations))
    return any(
        ceil_mode or (2**63 + 2 * pad - (taps - 1) * dilation - 1) % stride
        for size, taps, stride, pad, dilation in zip(op[0].shape[-2:], *lists, strict=False)
        if size is None and stride > 1
    )


@conversion_fault("aten.scatter.src aten.scatter_add aten.scatter_reduce.two", "windows.scatter")
def scatter(op: Op) -> object:
    """torch-mlir takes the index to be as large as the other operands, and crashes on a negative dim."""
    x, dim, index, source = op.operands[:4]
    return dim < 0 or any(
        None not in (size, other) and size != other
        for axis, (size, whole, given) in enumerate(zip(index.shape, x.shape, source.shape, strict=False))
        for other in ((given,) if axis == dim % x.rank else (given, whole))
    )


@lowering_fault("aten.view aten.broadcast_to aten.gather", "windows.nothing", [LINALG])
def empty_reshape(op: Op) -> object:
    """torch-mlir crashes on an empty tensor."""
    return op.result.is_static and 0 in op.result.shape


@lowering_fault("aten.view", rewiring.as_zeros, [LINALG])
def dynamic_empty_view(op: Op) -> object:
    """torch-mlir crashes on an empty tensor that has a dynamic size."""
    return 0 in op.result.shape and not op.result.is_static


@lowering_fault("aten.matmul", "matrices.of_no_rows", [LINALG])
def matmul_of_no_rows(op: Op) -> object:
    """torch-mlir crashes on an empty batch that has a dynamic size."""
    return op[0].rank > 2 and op[1].rank > 1 and 0 in op.result.shape and not op.result.is_static


@conversion_fault(
    "aten.avg_pool1d aten.avg_pool2d aten.avg_pool3d aten.max_pool2d aten.max_pool3d "
    "aten.max_pool2d_with_indices aten.max_pool3d_with_indices",
    "pools.in_a_batch",
    [LINALG, STABLEHLO],
)
def unbatched_pool(op: Op) -> object:
    """torch-mlir has no lowering without a batch."""
    return op[0].rank == 1 + int(op.family.partition("pool")[2][0])


@lowering_fault("aten.index_put.hacked_twin", rewiring.as_its_operand)
def write_to_nothing(op: Op) -> object:
    """torch-mlir crashes if the slices that it writes are empty, or if an index is."""
    return 0 in op[0].shape[len(op[1]) :] or any(0 in index.shape for index in op[1])


@lowering_fault("aten.scatter.src aten.scatter_add aten.scatter_reduce.two", rewiring.as_its_operand)
def scatter_of_nothing(op: Op) -> object:
    """IREE's compiler crashes on a scatter whose index is empty."""
    return 0 in op[2].shape


@conversion_fault("aten.slice.Tensor", "windows.slice_in_two")
def folded_slice(op: Op) -> object:
    """torch-mlir crashes when it folds a small slice of a constant, with a step of 3 or more."""
    if not (isinstance(op[4], int) and op[4] > 2):
        return False
    x, dim, start, end, step = op.operands
    is_small = x.is_static and op.result.is_static and 0 < math.prod(op.result.shape) <= _MOST_FOLDED
    if not (is_small and sources.may_fold(x)):
        return False
    taken = range(x.shape[dim])[start:end]
    return 2 * len(taken) % step


@conversion_fault("aten.where.self aten.where.ScalarSelf aten.where.ScalarOther", "windows.broadcast_choice")
def folded_choice(op: Op) -> object:
    """torch-mlir folds a choice by one constant to a literal, also where that would have a dynamic size."""
    return not op.result.is_static and sources.may_be_one_constant(op[0])


@lowering_fault("aten.grid_sampler", "sampling.grid_sample")
def grid_sampler(op: Op) -> object:
    """torch-mlir ignores the padding mode, and reads outside the image."""
    return op[0].rank == 4


@conversion_fault("aten.one_hot", indices.with_checked_classes, [LINALG])
def one_hot(op: Op) -> object:
    """torch-mlir gives zeros for a class that is out of range, which is an error."""
    return op[1] != -1


@conversion_fault("aten.index_select", indices.with_a_checked_index, [LINALG])
def folded_selection(op: Op) -> object:
    """torch-mlir folds it, whatever the index, if the dim has one entry or all entries are equal."""
    return hides_its_index(op[0], op[1])


@conversion_fault("aten.nonzero aten.masked_select onnx.NonZero onnx.NonMaxSuppression", output_types=[TOSA])
def size_from_values(op: Op) -> object:
    """TOSA has no size that depends on values; use `torch.where`, `topk` or `nonzero_static`."""
    return True


@conversion_fault("aten.masked_select", "windows.masked_select")
def masked_select(op: Op) -> object:
    """torch-mlir has no lowering for this op."""
    return True


@lowering_fault("aten.sort", "windows.sort", [TOSA])
def sort(op: Op) -> object:
    """torch-mlir has no lowering for this op, but for the first few entries of its result."""
    return True


@conversion_fault("aten.index.Tensor", "windows.masked_read")
def masked_read(op: Op) -> object:
    """torch-mlir takes a mask for a list of positions."""
    return any(index is not None and index.dtype in ("i1", "ui8") for index in op[1])


@lowering_fault("aten.index.Tensor_hacked_twin aten.index_put.hacked_twin", indices.in_int64, [LINALG])
def narrow_index(op: Op) -> object:
    """torch-mlir writes invalid ops for an index of int32."""
    return any(index.dtype == "si32" for index in op[1])


@lowering_fault("aten.index_put.hacked_twin", indices.with_listed_indices, [LINALG, STABLEHLO])
def write_at_scalars(op: Op) -> object:
    """torch-mlir crashes if each index has rank 0."""
    return not any(index.rank for index in op[1])


@lowering_fault("aten.index.Tensor_hacked_twin", indices.as_one_index, [LINALG])
def dynamic_indices(op: Op) -> object:
    """torch-mlir has no lowering where two indices share a dynamic dim."""
    return indices.share_a_dynamic_dim(op[1])


@conversion_fault("aten.index_put", "windows.masked_write")
def masked_write(op: Op) -> object:
    """torch-mlir lists the places of a mask, whose number depends on its values."""
    return any(index is not None and index.dtype in ("i1", "ui8") for index in op[1])


@conversion_fault("aten.index_put", "windows.index_put")
def gapped_write(op: Op) -> object:
    """torch-mlir has no lowering where a whole dim lies between its indices."""
    dims = [dim for dim, index in enumerate(op[1]) if index is not None]
    return all(op[1][dim].is_index for dim in dims) and dims[-1] - dims[0] >= len(dims)


@lowering_fault("aten.index_put.hacked_twin", indices.writing_rows, [TOSA])
def broadcast_write(op: Op) -> object:
    """torch-mlir has no lowering where its indices or values broadcast, as in a write to a cache."""
    x, given, values = op.operands[:3]
    is_plain = all(tensor.is_static for tensor in op.tensors) and all(index.is_index for index in given)
    return is_plain and any(values.shape != index.shape + x.shape[len(given) :] for index in given)


@lowering_fault("aten.index_put.hacked_twin", indices.as_a_slice, [LINALG])
def write_of_one_position(op: Op) -> object:
    """torch-mlir writes one position of a cache with a scatter, which iree-compile cannot read from text."""
    is_to_an_argument = op[0].producer is None and indices.may_be_negative_in(op)
    return is_to_an_argument and indices.one_position_along(op) is not None


@lowering_fault("aten.index_put.hacked_twin", indices.counting_from_the_start)
def negative_write(op: Op) -> object:
    """torch-mlir writes outside the tensor at a negative index."""
    return indices.may_be_negative_in(op)


@lowering_fault("aten.slice_scatter", indices.up_to_the_end)
def write_of_the_last_position(op: Op) -> object:
    """torch-mlir decomposes a write at the index -1 into one to the empty slice from -1 to 0."""
    return op.operands[3:5] == [-1, 0] and op[1].shape[op[2]] == 1


@lowering_fault("aten.slice_scatter", indices.within_its_dim, [STABLEHLO])
def open_ended_write(op: Op) -> object:
    """torch-mlir lists each position up to an end that lies past the dim, which takes all the memory."""
    size, start, end = op[0].shape[op[2]], op[3], op[4]
    if not (isinstance(start, int) and isinstance(end, int)):
        return False
    if size is None:
        return (written := indices.written_range(op)) is None or end > written.stop
    return start < -size or end > size


@lowering_fault("aten.index.Tensor_hacked_twin", indices.counting_from_the_start, [STABLEHLO])
def negative_read(op: Op) -> object:
    """torch-mlir takes a negative index for 0."""
    return indices.may_be_negative_in(op)


@lowering_fault(
    "aten.avg_pool1d aten.avg_pool2d aten.max_pool1d aten.max_pool2d aten.convolution", output_types=[TOSA]
)
def wide_integer_windows(op: Op) -> object:
    """TOSA has no pool or convolution of int32."""
    return op[0].is_index


@lowering_fault("aten.max_pool3d aten.max_pool3d_with_indices", output_types=[LINALG])
def integer_pool(op: Op) -> object:
    """torch-mlir crashes on integers."""
    return not op[0].is_float


@lowering_fault("aten.scatter_reduce.two")
def integer_mean(op: Op) -> object:
    """torch-mlir rounds a mean of integers towards zero, and not down."""
    return op[4] == "mean" and not op[0].is_float
