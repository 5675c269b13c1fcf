"""Makes a bilinear `tosa.resize` of floats read the neighbours that PyTorch's kernel reads.

Before the first row, PyTorch weighs that row with 1 and the second with 0, so an infinity or a NaN of the
second shows there. TOSA reads the first row twice. So the image gets a row in front that holds both.
"""

from torch_mlir import ir

from ..mlir.modules import defining_op, find_ops
from .integers.ops import Ops, dtype_of, tensor_of


def pad_leading_edges(module: ir.Operation) -> None:
    for resize in find_ops(module, "tosa.resize"):
        image = resize.operands[0]
        if "BILINEAR" not in str(resize.attributes["mode"]) or "f" not in dtype_of(image):
            continue
        build, scale, offsets = Ops.before(resize), _sizes(resize.operands[1]), _sizes(resize.operands[2])
        for dim in (1, 2):
            if offsets[dim - 1] < 0 and image.type.shape[dim] > 1:
                image = _padded(build, image, dim)
                offsets[dim - 1] += scale[2 * dim - 2]
        if image != resize.operands[0]:
            resize.operands[0], resize.operands[2] = image, build.shape(offsets)


def _sizes(shape: ir.Value) -> list[int]:
    values = defining_op(shape).attributes["values"]  # type: ignore[union-attr]
    return [(size + 2**63) % 2**64 - 2**63 for size in values]


def _padded(build: Ops, image: ir.Value, dim: int) -> ir.Value:
    def along(size: int, others: list[int]) -> list[int]:
        return [*others[:dim], size, *others[dim + 1 :]]

    shape, dtype = image.type.shape, dtype_of(image)
    row = tensor_of(along(1, shape), dtype)
    first, second = (
        build("tosa.slice", row, image, build.shape(along(place, [0] * 4)), build.shape(along(1, shape)))
        for place in (0, 1)
    )
    # A product with 0 would be folded.
    edge = build("tosa.add", row, first, build("tosa.sub", row, second, second))
    return build(
        "tosa.concat", tensor_of(along(shape[dim] + 1, shape), dtype), edge, image, axis=f"{dim} : i32"
    )
