// Computes a variance in float32, where the stock decomposition uses float64, as in most layer and group
// norms. It centres its input twice, so that a large offset costs no accuracy. Other float64 arithmetic
// stays. When: The target is TOSA, which has no float64.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Torch/Casts.h"

namespace torch_layout {

bool narrowVariances(Workspace &work) {
  return !work.target.lowering.hasFloat64 && work.replaceEach(torch::narrowingVariances());
}

} // namespace torch_layout
