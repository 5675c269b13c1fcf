#include "torch-layout/Core/Shape.h"

#include <cstring>
#include <ranges>

namespace torch_layout {

int64_t multiply(int64_t a, int64_t b) {
  if (a < 0 || b < 0)
    return kDynamic;
  int64_t result = 0;
  return __builtin_mul_overflow(a, b, &result) ? kMaxSize : std::min(result, kMaxSize);
}

int64_t saturatingSum(int64_t a, int64_t b) { return a + std::min(b, INT64_MAX - a); }

int64_t product(const Shape &shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, multiply);
}

bool isStatic(const Shape &shape) { return product(shape) != kDynamic; }

int64_t assumedBytes(const Shape &shape, int64_t elementBytes) {
  int64_t bytes = elementBytes;
  for (int64_t size : shape)
    bytes = multiply(bytes, size == kDynamic ? kAssumedSize : size);
  return bytes;
}

Shape withLeadingOnes(Shape shape, size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

Shape mergedShape(const Shape &shape, const Dims &runs) {
  return mapped(runs, [&](const Order &run) { return product(run.apply(shape)); });
}

Shape multiples(int64_t count, int64_t step) {
  return mapped(std::views::iota(int64_t{0}, count), [=](int64_t index) { return index * step; });
}

Shape allSums(const Shape &outer, const Shape &inner) {
  Shape sums;
  for (int64_t offset : outer)
    for (int64_t more : inner)
      sums.push_back(offset + more);
  return sums;
}

void permuteElements(const char *source, char *target, const Shape &shape, const Order &permutation,
                     int64_t elementBytes) {
  int rank = permutation.size();
  Shape strides(rank);
  int64_t bytes = elementBytes;
  for (int dim = rank - 1; dim >= 0; --dim) {
    strides[dim] = bytes;
    bytes *= shape[dim];
  }
  strides = permutation.apply(strides);
  Shape sizes = permutation.apply(shape);

  // Trailing dimensions that stay in place are copied as one block.
  int64_t block = elementBytes;
  for (; rank > 0 && permutation[rank - 1] == rank - 1; --rank)
    block *= sizes[rank - 1];

  int64_t length = rank > 0 ? sizes[rank - 1] : 1;
  int64_t step = rank > 0 ? strides[rank - 1] : 0;
  Shape index(rank, 0);
  int64_t from = 0;
  for (int64_t to = 0; to < bytes; to += block * length) {
    // A size that the compiler knows makes the copy one instruction.
    for (int64_t at = 0; block == 4 && at < length; ++at)
      std::memcpy(target + to + (at * 4), source + from + (at * step), 4);
    for (int64_t at = 0; block != 4 && at < length; ++at)
      std::memcpy(target + to + (at * block), source + from + (at * step), block);
    for (int dim = rank - 2; dim >= 0; --dim) {
      from += strides[dim];
      if (++index[dim] < sizes[dim])
        break;
      from -= strides[dim] * sizes[dim];
      index[dim] = 0;
    }
  }
}

} // namespace torch_layout
