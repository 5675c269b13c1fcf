// A back end that computes a matmul in tiles runs several times slower when no large tile divides its rows
// or its columns, as with the 197 tokens of a vision transformer. Such a matmul is split into the part that
// whole tiles cover, and the rest.
#include "torch-layout/Rewrites/Workspace.h"
#include "torch-layout/Torch/Quantized.h"

namespace torch_layout {

namespace {

using namespace torch;

/// The length of the first part; all of `size`, if it is not worth splitting.
int64_t wholeTiles(int64_t size, int64_t tile) {
  for (int64_t divisor = (tile / 2) + 1; divisor <= tile; ++divisor)
    if (size % divisor == 0)
      return size;
  return size > 2 * tile ? size / tile * tile : size;
}

/// Applies `compute` to the two parts of `tensor` along `dim`, and joins the results along `resultDim`.
template <typename Compute>
ir::Value inParts(Builder &builder, ir::Value tensor, int dim, int64_t tile, int resultDim,
                  const Compute &compute) {
  int64_t size = shapeOf(tensor)[dim];
  int64_t first = wholeTiles(size, tile);
  std::vector<ir::Value> parts{compute(builder.slice(tensor, dim, 0, first))};
  if (first < size)
    parts.push_back(compute(builder.slice(tensor, dim, first, size)));
  return builder.cat(parts, resultDim);
}

ir::Value splitMatmul(Workspace &work, Builder &builder, ir::Operation op) {
  const Row *row = work.lookup.rowOf(op, Kind::Matmul);
  Reading reading = row != nullptr ? readOp(work.lookup, op) : Reading();
  auto isPlainF32 = [](ir::Value tensor) {
    return isStatic(shapeOf(tensor)) && tensor.type().tensorDtype().str() == "f32" && !isDequantized(tensor);
  };
  if (!reading.understood || !isPlainF32(op.result()) || !std::ranges::all_of(reading.operands, isPlainF32) ||
      work.constants().contains(op.result()))
    return {};
  ir::Value left = reading.operands[0];
  ir::Value right = reading.operands[1];
  Shape shape = shapeOf(op.result());
  int rank = static_cast<int>(shape.size());
  MatmulTile tile = *work.target.matmulTile;
  if (!work.target.isLargeLayer(multiply(product(shape), shapeOf(left).back())) ||
      (wholeTiles(shape[rank - 2], tile.rows) == shape[rank - 2] &&
       wholeTiles(shape[rank - 1], tile.columns) == shape[rank - 1]))
    return {};

  int leftRank = static_cast<int>(shapeOf(left).size());
  int rightRank = static_cast<int>(shapeOf(right).size());
  if (row->has(Arg::RightTransposed))
    right = builder.permute(right, swapWithNext(rightRank, rightRank - 2));
  ir::Value result = inParts(builder, left, leftRank - 2, tile.rows, rank - 2, [&](ir::Value rows) {
    return inParts(builder, right, rightRank - 1, tile.columns, rank - 1, [&](ir::Value columns) {
      shape[rank - 2] = shapeOf(rows)[leftRank - 2];
      shape[rank - 1] = shapeOf(columns).back();
      return builder.matmul(rows, columns, builder.reshaped(left, shape));
    });
  });
  return reading.operands.size() > 2 ? builder.add(result, reading.operands[2]) : result;
}

} // namespace

bool splitRaggedMatmuls(Workspace &work) {
  return work.target.matmulTile && work.replaceEach(std::bind_front(splitMatmul, std::ref(work)));
}

} // namespace torch_layout
