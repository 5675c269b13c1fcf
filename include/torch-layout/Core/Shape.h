// Size arithmetic that cannot overflow.
#pragma once

#include "torch-layout/Core/Order.h"

#include <numeric>

namespace torch_layout {

using Shape = std::vector<int64_t>;

inline constexpr int64_t kDynamic = -1;
/// What a dynamic size counts as when bytes are compared.
inline constexpr int64_t kAssumedSize = 64;
/// Products saturate here, and tensors this large are left alone.
inline constexpr int64_t kMaxSize = int64_t{1} << 40;

/// The product is kDynamic if either size is.
int64_t multiply(int64_t a, int64_t b);
/// Neither count may be negative.
int64_t saturatingSum(int64_t a, int64_t b);
int64_t product(const Shape &shape);
inline int64_t divideUp(int64_t dividend, int64_t divisor) { return (dividend + divisor - 1) / divisor; }
bool isStatic(const Shape &shape);
int64_t assumedBytes(const Shape &shape, int64_t elementBytes);

/// The distance between the entries of `dim`, in a row-major tensor.
inline int64_t strideOf(const Shape &shape, size_t dim) {
  return std::accumulate(shape.begin() + static_cast<int>(dim) + 1, shape.end(), int64_t{1}, multiply);
}
/// Aligns `shape` as broadcasting does with a tensor of that rank.
Shape withLeadingOnes(Shape shape, size_t rank);
/// The size of each of `runs`, which hold dimensions of `shape`.
Shape mergedShape(const Shape &shape, const Dims &runs);
/// 0, `step`, twice `step` and so on.
Shape multiples(int64_t count, int64_t step);
/// Each of `outer` plus each of `inner`, in row-major order.
Shape allSums(const Shape &outer, const Shape &inner);

inline Order withoutUnitDims(const Shape &shape, const Order &dims) {
  return dims.where([&](int dim) { return shape[dim] != 1; });
}
/// False for a permute that is only a view: {0, 2, 3, 1} on 1x6x1x1 keeps every element in place.
inline bool movesData(const Shape &shape, const Order &permutation) {
  return !std::ranges::is_sorted(withoutUnitDims(shape, permutation));
}

/// Copies the row-major `source` into `target` with its dimensions permuted.
void permuteElements(const char *source, char *target, const Shape &shape, const Order &permutation,
                     int64_t elementBytes);

} // namespace torch_layout
