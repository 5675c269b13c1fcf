// Computes the variance of a norm in float32, where the stock decomposition uses float64. It then shares the
// norm's mean. When: `fast_math` is on, and each variance is of at most 4,096 entries, a number that is
// static.
#include "torch-layout/Spellings/Spellings.h"
#include "torch-layout/Torch/Casts.h"

namespace torch_layout {

bool computeVariancesInFloat32(Workspace &work) {
  // The error of the mean grows with the length of its sum.
  constexpr double kMostEntries = 4096;
  return work.lookup.options().fastMath && work.replaceEach(torch::narrowingVariances(kMostEntries));
}

} // namespace torch_layout
