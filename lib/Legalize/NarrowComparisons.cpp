// The lowering compares a tensor with a float scalar in float64, where PyTorch rounds the scalar to the
// tensor's dtype. On a target without float64 the scalar is cast first. Every fused attention has one.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Torch/Casts.h"

namespace torch_layout {

bool narrowComparisons(Workspace &work) {
  return !work.target.lowering.hasFloat64 && work.replaceEach([&](torch::Builder &builder, ir::Operation op) {
    return work.lookup.isLegal(op) ? ir::Value{} : torch::compareInOwnDtype(work.lookup, builder, op);
  });
}

} // namespace torch_layout
