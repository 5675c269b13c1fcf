// Rewrites a depthwise convolution, which no matmul would speed up, as a sum of one slice for each tap. When:
// The target has a `matmul_gain`, and the convolution is of floats and has at most 49 taps.
#include "torch-layout/Spellings/Layer.h"
#include "torch-layout/Spellings/Spellings.h"

namespace torch_layout {

namespace {

bool hasFewDepthwiseTaps(const Target &target, const Layer &layer) {
  return !layer.transposed && layer.groups > 1 && layer.isDepthwise() && layer.chains.empty() &&
         layer.taps() <= target.profile.maxSlices;
}

ir::Value buildSum(torch::Builder &builder, const Layer &layer, ir::Value image, ir::Value weight) {
  torch::SlidingWindows windows = layer.windows();
  ir::Value byTap = builder.permute(builder.view(weight, {layer.groups, layer.taps()}), {1, 0});
  ir::Value sum;
  int64_t row = 0;
  for (ir::Value tap : windows.taps(builder, windows.padded(builder, image, builder.real(0)))) {
    ir::Value term = builder.op("aten.mul.Tensor", {tap, builder.slice(byTap, 0, row, row + 1)}, tap.type());
    sum = sum ? builder.add(term, sum) : term;
    ++row;
  }
  return sum;
}

} // namespace

bool sumOfSlices(Workspace &work) { return replaceLayers(work, hasFewDepthwiseTaps, buildSum); }

} // namespace torch_layout
