#include "torch-layout/Torch/MatmulParts.h"

#include "torch-layout/Torch/Quantized.h"

namespace torch_layout::torch {

namespace {

/// Applies `compute` to the two parts of `tensor`, and joins the results. `fromEnd` is 1 for the last dim.
template <typename Compute>
ir::Value inTwo(Builder &builder, ir::Value tensor, int fromEnd, int64_t first, const Compute &compute) {
  auto dimOf = [=](ir::Value value) { return rankOf(value) - fromEnd; };
  int dim = dimOf(tensor);
  int64_t size = shapeOf(tensor)[dim];
  std::vector<ir::Value> parts{compute(builder.slice(tensor, dim, 0, first))};
  // One row alone would be a matvec, whose large operand IREE may fail to pack. So it is computed with
  // another.
  if (size - first == 1)
    parts.push_back(
        builder.slice(compute(builder.slice(tensor, dim, size - 2, size)), dimOf(parts.front()), 1, 2));
  else if (first < size)
    parts.push_back(compute(builder.slice(tensor, dim, first, size)));
  return builder.cat(parts, dimOf(parts.front()));
}

} // namespace

int64_t wholeTiles(int64_t size, int64_t tile) {
  for (int64_t divisor = (tile / 2) + 1; divisor <= tile; ++divisor)
    if (size % divisor == 0)
      return size;
  return size > 2 * tile ? size / tile * tile : size;
}

std::optional<PlainMatmul> PlainMatmul::read(Lookup &lookup, ir::Operation op) {
  Reading reading = lookup.is(op, Kind::Matmul) ? readOp(lookup, op) : Reading();
  auto isPlain = std::bind_front(isPlainF32, std::ref(lookup));
  if (!reading.understood || !isPlain(op.result()) || !std::ranges::all_of(reading.operands, isPlain))
    return std::nullopt;
  return PlainMatmul{std::move(reading), shapeOf(op.result())};
}

int64_t PlainMatmul::multiplications() const {
  return multiply(product(shape), shapeOf(reading.operands[0]).back());
}

ir::Value PlainMatmul::inParts(Builder &builder, int64_t firstRows, int64_t firstColumns) const {
  ir::Value left = reading.operands[0];
  ir::Value right = reading.operands[1];
  if (int rank = rankOf(right); reading.row->has(Arg::RightTransposed))
    right = builder.permute(right, swapWithNext(rank, rank - 2));
  ir::Value result = inTwo(builder, left, 2, firstRows, [&](ir::Value someRows) {
    return inTwo(builder, right, 1, firstColumns, [&](ir::Value someColumns) {
      Shape part = shape;
      part[part.size() - 2] = shapeOf(someRows).rbegin()[1];
      part.back() = shapeOf(someColumns).back();
      return builder.matmul(someRows, someColumns, builder.reshaped(left, part));
    });
  });
  return reading.operands.size() > 2 ? builder.add(result, reading.operands[2]) : result;
}

} // namespace torch_layout::torch
