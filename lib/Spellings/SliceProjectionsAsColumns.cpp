// Slices queries, keys or values out of a joint projection as columns of a matrix, and splits their heads
// afterwards. With data tiling, IREE would otherwise pack them again for every tile, or fail. When: The
// profile has a `matmul_tile`, and the slice is permuted for a matmul of a million multiplications.
#include "torch-layout/Spellings/Spellings.h"
#include "torch-layout/Torch/MatmulParts.h"
#include "torch-layout/Torch/Movement.h"
#include "torch-layout/Torch/Quantized.h"
#include "torch-layout/Torch/Routing.h"

namespace torch_layout {

namespace {

using namespace torch;

bool onlyChangesUnitDims(Lookup &lookup, ir::Operation op) {
  auto otherDims = [](ir::Value tensor) {
    Shape shape = shapeOf(tensor);
    std::erase(shape, 1);
    return shape;
  };
  return readReshape(lookup, op) && otherDims(op.operand(0)) == otherDims(op.result());
}

/// IREE fuses no slice past any other reshape, and the columns would be a copy.
ir::Value pastUnitDims(Lookup &lookup, ir::Value value) {
  while (onlyChangesUnitDims(lookup, value.onlyUser()))
    value = value.onlyUser().result();
  return value;
}

/// Whole or in parts.
bool feedsLargeMatmul(Workspace &work, ir::Value value) {
  return std::ranges::any_of(pastUnitDims(work.lookup, value).uses(), [&](ir::Use use) {
    std::optional<PlainMatmul> matmul = PlainMatmul::read(work.lookup, use.owner);
    return matmul ? work.target.profile.isLargeLayer(matmul->multiplications())
                  : readStaticSlice(work.lookup, use.owner) && feedsLargeMatmul(work, use.owner.result());
  });
}

ir::Value asColumns(Workspace &work, Builder &builder, ir::Operation op) {
  std::optional<SliceBounds> slice = readStaticSlice(work.lookup, op);
  if (!slice || slice->step != 1 || isDequantized(op.result()))
    return {};
  Shape shape = shapeOf(op.operand(0));
  int64_t rows = product({shape.begin(), shape.begin() + slice->dim});
  int64_t width = product({shape.begin() + slice->dim + 1, shape.end()});
  ir::Operation permute = pastUnitDims(work.lookup, op.result()).onlyUser();
  if (rows == 1 || width == 1 || !work.lookup.is(permute, Kind::Permute) ||
      !feedsLargeMatmul(work, permute.result()))
    return {};
  Shape result = shapeOf(op.result());
  ir::Value matrix = builder.view(op.operand(0), {rows, shape[slice->dim] * width});
  int64_t end = slice->first + result[slice->dim];
  return builder.view(builder.slice(matrix, 1, slice->first * width, end * width), result);
}

} // namespace

bool sliceProjectionsAsColumns(Workspace &work) {
  return work.target.profile.matmulTile && work.replaceEach(std::bind_front(asColumns, std::ref(work)));
}

} // namespace torch_layout
