// One matmul may project queries, keys and values together. If each is sliced out after the heads are split,
// and then permuted, IREE's data tiling packs it again for every tile of the matmul that reads it. So it is
// sliced as columns of a matrix, and its heads are split afterwards.
#include "torch-layout/Rewrites/Workspace.h"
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
  return lookup.rowOf(op, Kind::Reshape) != nullptr && readReshape(lookup, op) &&
         otherDims(op.operand(0)) == otherDims(op.result());
}

/// Null unless it is of that kind. IREE fuses no slice past another reshape, and the columns would be a copy.
ir::Operation onlyUserOfKind(Lookup &lookup, ir::Value value, Kind kind) {
  ir::Operation user = value.onlyUser();
  while (onlyChangesUnitDims(lookup, user))
    user = user.result().onlyUser();
  return lookup.rowOf(user, kind) != nullptr ? user : ir::Operation{};
}

bool isLargeMatmul(Workspace &work, ir::Operation matmul) {
  Reading reading = readOp(work.lookup, matmul);
  auto hasStaticShape = [](ir::Value tensor) { return isStatic(shapeOf(tensor)); };
  return reading.understood && hasStaticShape(matmul.result()) && hasStaticShape(reading.operands[0]) &&
         work.target.isLargeLayer(
             multiply(product(shapeOf(matmul.result())), shapeOf(reading.operands[0]).back()));
}

ir::Value asColumns(Workspace &work, Builder &builder, ir::Operation op) {
  std::optional<StaticSlice> slice = readStaticSlice(work.lookup, op);
  if (!slice || slice->step != 1 || !op.result().type().tensorDtype().isFloat() || isDequantized(op.result()))
    return {};
  Shape shape = shapeOf(op.operand(0));
  int64_t rows = product({shape.begin(), shape.begin() + slice->dim});
  int64_t width = product({shape.begin() + slice->dim + 1, shape.end()});
  ir::Operation permute = onlyUserOfKind(work.lookup, op.result(), Kind::Permute);
  ir::Operation matmul = permute ? onlyUserOfKind(work.lookup, permute.result(), Kind::Matmul) : permute;
  if (rows == 1 || width == 1 || !matmul || !isLargeMatmul(work, matmul))
    return {};
  Shape result = shapeOf(op.result());
  ir::Value matrix = builder.view(op.operand(0), {rows, shape[slice->dim] * width});
  int64_t end = slice->first + result[slice->dim];
  return builder.view(builder.slice(matrix, 1, slice->first * width, end * width), result);
}

} // namespace

bool sliceProjectionsAsColumns(Workspace &work) {
  return work.target.matmulTile && work.replaceEach(std::bind_front(asColumns, std::ref(work)));
}

} // namespace torch_layout
