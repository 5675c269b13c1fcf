#include "torch-layout/Spellings/LayerCost.h"

namespace torch_layout {

namespace {

/// Padding takes a copy, and is a fusion barrier between a kernel and the pointwise ops after it.
constexpr double kPaddingFactor = 1.2;
/// The tiles of a dynamic size are masked.
constexpr double kMaskingFactor = 1.5;

double effortFor(int64_t size, int64_t tile, int64_t most) {
  return static_cast<double>(size * tile) /
         static_cast<double>(largestDivisor(largestDivisor(size, most), tile));
}

} // namespace

int64_t largestDivisor(int64_t size, int64_t most) {
  int64_t divisor = std::min(size, most);
  while (size % divisor != 0)
    --divisor;
  return divisor;
}

double elementsIn(const Shape &shape) {
  double count = 1;
  for (size_t dim = 0; dim < shape.size(); ++dim)
    if (shape[dim] != kDynamic || dim > 0)
      count *= static_cast<double>(shape[dim] == kDynamic ? kAssumedSize : shape[dim]);
  return count;
}

LayerCost &LayerCost::compute(Work kind, double amount, double written) {
  work[kind] += amount;
  work[Work::Byte] += kFloatBytes * written;
  work[Work::Kernel] += 1;
  return *this;
}

LayerCost &LayerCost::copy(const Profile &profile, Copy kind, double floats, double kernels) {
  work[Work::Byte] += profile.costs.perByte.at(static_cast<size_t>(kind)) * kFloatBytes * floats;
  work[Work::Kernel] += kernels;
  return *this;
}

LayerCost &LayerCost::operator+=(const LayerCost &other) {
  std::ranges::transform(work.values, other.work.values, work.values.begin(), std::plus());
  memory = std::max(memory, other.memory);
  return *this;
}

double LayerCost::price(const Profile &profile) const {
  PerWork prices = profile.prices;
  if (profile.matmulGain) {
    double gain = *profile.matmulGain * prices[Work::Byte];
    prices[Work::Convolution] = prices[Work::StridedConvolution] = prices[Work::Matmul] + gain;
    prices[Work::GroupedConvolution] = prices[Work::Matmul] + (2 * gain);
  }
  return work.dot(prices);
}

Tiling Tiling::exact(int64_t size, int64_t tile) {
  return {size, size == kDynamic ? kMaskingFactor * kAssumedSize : effortFor(size, tile, kMaxSize)};
}

Tiling Tiling::padded(int64_t size, int64_t tile, int64_t most) {
  if (size == kDynamic)
    return exact(size, tile);
  Tiling best{size, effortFor(size, tile, most)};
  double bound = best.effort / kPaddingFactor;
  for (int64_t larger = size + 1; static_cast<double>(larger) < bound; ++larger)
    if (double effort = effortFor(larger, tile, most); effort < bound)
      best = {larger, bound = effort};
  return best;
}

} // namespace torch_layout
