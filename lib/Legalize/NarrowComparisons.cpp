// Rounds a float scalar to the dtype of the tensor that it is compared with, as PyTorch does. When: The
// target is TOSA, whose lowering would compare in float64. Every fused attention has such a case.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Torch/Casts.h"

namespace torch_layout {

bool narrowComparisons(Workspace &work) {
  return !work.target.lowering.hasFloat64 &&
         work.replaceEach(std::bind_front(torch::compareInOwnDtype, std::ref(work.lookup)));
}

} // namespace torch_layout
