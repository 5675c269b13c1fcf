"""The rows for the ops that fit no other file of the table."""

from functools import partial

from ....mlir.torch_ops import Op
from ...fault import LINALG, STABLEHLO, TOSA, conversion_fault, lowering_fault
from ...widening import widened
from .. import loops, rewiring, sources
from .operands import COMPARISONS


@conversion_fault(
    COMPARISONS, partial(widened, dict.fromkeys(("i1", "ui8", "si8", "si16", "si32", "si64"), "f32"))
)
def comparison_of_integers(op: Op) -> object:
    """torch-mlir crashes when it folds it for a constant of integers and a float, and takes true for -1."""
    differ = str(op.operation.operands[1].type) != "!torch.int" or op[0].dtype == "i1"
    return differ and not op[0].is_float and sources.may_fold(op[0])


@conversion_fault(COMPARISONS, rewiring.with_a_float)
def comparison_with_an_integer(op: Op) -> object:
    """torch-mlir folds it wrongly for a constant of floats, so that 7.0 is not 7."""
    is_an_integer = str(op.operation.operands[1].type) in ("!torch.int", "!torch.bool")
    return op[0].is_float and is_an_integer and (isinstance(op[1], int) or sources.may_fold(op[0]))


@conversion_fault("vtensor.literal", rewiring.as_dense)
def resource_of_one_entry(op: Op) -> object:
    """Folders take a resource of one entry for a dense constant, and so read stray memory or hang."""
    elements = op.operation.attributes["value"]
    is_resource = set(elements.type.shape) <= {1} and str(elements).startswith("dense_resource")
    return is_resource and op.result.constant is not None


@lowering_fault("aten.clamp.Tensor", "arithmetic.clamp", [STABLEHLO])
def dynamic_clamp(op: Op) -> object:
    """torch-mlir does not broadcast the bounds to a dynamic size, and may crash."""
    return not op[0].is_static


@conversion_fault("aten.instance_norm", "arithmetic.instance_norm")
def dynamic_instance_norm(op: Op) -> object:
    """torch-mlir takes a dynamic size for -1, or crashes."""
    return not op[0].is_static


@lowering_fault("aten.scaled_dot_product_attention", "arithmetic.attention", [LINALG])
def attention(op: Op) -> object:
    """torch-mlir's own loops give 0 where its scores lie hundreds apart."""
    return True


@conversion_fault("aten.scaled_dot_product_attention", "arithmetic.attention", [LINALG])
def plain_attention(op: Op) -> object:
    """torch-mlir decomposes it where it has no mask, and then gives NaN if all scores are minus infinity."""
    return op[3] is None and not (op[4] or op[5] or op[7])


@conversion_fault("aten.scaled_dot_product_attention", "arithmetic.attention", [TOSA, STABLEHLO])
def hidden_attention(op: Op) -> object:
    """torch-mlir gives NaN, and not 0, for a query from which every key is hidden."""
    return not op[4]


@conversion_fault("aten.logit", "arithmetic.logit")
def logit(op: Op) -> object:
    """torch-mlir takes the other bound where the two cross."""
    return op[1] is not None


@conversion_fault("aten.softshrink", "arithmetic.softshrink")
def softshrink(op: Op) -> object:
    """torch-mlir is wrong below the negative limit."""
    return True


@lowering_fault("aten.polar", "arithmetic.polar", [LINALG])
def polar(op: Op) -> object:
    """torch-mlir does not broadcast its operands."""
    return op[0].shape != op[1].shape


@conversion_fault("aten.hardshrink", "arithmetic.hardshrink")
def hardshrink(op: Op) -> object:
    """torch-mlir drops NaNs."""
    return True


@conversion_fault("aten.lerp.Scalar aten.lerp.Tensor", "arithmetic.lerp")
def lerp(op: Op) -> object:
    """torch-mlir always starts from the first operand, and loses the second if that is much smaller."""
    return op.result.is_float


@conversion_fault("aten.threshold_backward", "arithmetic.threshold_backward")
def threshold_backward(op: Op) -> object:
    """torch-mlir drops the gradient at a NaN."""
    return op[1].is_float


@conversion_fault("aten.tanh_backward", "arithmetic.tanh_backward")
def tanh_backward(op: Op) -> object:
    """torch-mlir subtracts two products, which makes a NaN of an infinite gradient."""
    return True


@lowering_fault("aten.diagonal", "matrices.diagonal", [TOSA])
def diagonal(op: Op) -> object:
    """torch-mlir multiplies by a mask, so that a NaN beside the diagonal spreads to it."""
    return op[0].is_float


@conversion_fault("aten.fmax aten.fmin", "arithmetic.extreme")
def fmax(op: Op) -> object:
    """torch-mlir gives operands that broadcast the wrong types."""
    return True


@lowering_fault("prim.Loop", loops.with_a_counter, [LINALG])
def counted_while_loop(op: Op) -> object:
    """torch-mlir drops either the limit or the condition of a loop that has both."""
    is_counted = op[0] != loops.ENDLESS or list(loops.body_of(op).arguments[0].uses)
    return is_counted and not loops.only_counts(op)


@lowering_fault("prim.Loop", loops.with_a_hidden_start, [LINALG])
def while_loop(op: Op) -> object:
    """torch-mlir never ends a loop whose condition is known to hold at the start."""
    return not (loops.only_counts(op) or loops.hides_its_start(op))


@lowering_fault("prim.If", loops.with_copies, [LINALG])
def branch_that_chooses(op: Op) -> object:
    """torch-mlir folds a choice between two given tensors to an op that it then refuses."""
    return loops.only_chosen(op)


@lowering_fault("aten.embedding_bag.padding_idx", "segments.embedding_bag")
def embedding_bag(op: Op) -> object:
    """torch-mlir has only the sum, checks no offset, and ignores weights and the index of padding."""
    return True


@conversion_fault("aten.repeat_interleave.Tensor", "segments.repeated_indices", [LINALG])
def repeats_in_a_tensor(op: Op) -> object:
    """torch-mlir needs an `output_size`, and fills it whatever the repeats add up to."""
    return True


@conversion_fault(
    "aten.var aten.var.dim aten.var.correction aten.var_mean aten.var_mean.dim aten.var_mean.correction "
    "aten.std aten.std.dim aten.std.correction"
)
def empty_variance(op: Op) -> object:
    """torch-mlir gives a number for the variance of nothing."""
    return 0 in op[0].shape and 0 not in op.result.shape


@conversion_fault("aten.native_layer_norm")
def empty_layer_norm(op: Op) -> object:
    """torch-mlir gives an empty row the mean NaN, and PyTorch 0."""
    return 0 in op[0].shape and 0 not in op.results[1].shape and list(op.operation.results[1].uses)


@conversion_fault("aten.*", rewiring.with_a_dim)
def dim_of_a_scalar(op: Op) -> object:
    """torch-mlir fails, hangs or crashes on a reduction, softmax or scan along a dim of a 0-d tensor."""
    if not any(str(value.type).startswith("!torch.vtensor<[],") for value in op.operation.operands[:1]):
        return False
    keeps_its_shape = any(word in op.name for word in ("softmax", "cumsum", "cumprod"))
    return op.has_operand("dim") and (op.has_operand("keepdim") or keeps_its_shape)
