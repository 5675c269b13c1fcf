// The stock conversion to linalg spends some ninety ops on the bounds of each slice, and then folds them all
// away. With a slice for each tap of each layer that is most of a compilation, so this builds the result.
#include "torch-layout/Lowering/Lowering.h"
#include "torch-layout/Torch/Quantized.h"
#include "torch-layout/Torch/Routing.h"

namespace torch_layout {

void lowerStaticSlices(ir::Operation function) {
  torch::Lookup lookup({});
  for (ir::Operation op : function.descendants()) {
    std::optional<torch::SliceBounds> bounds = torch::readStaticSlice(lookup, op);
    if (!bounds || !bounds->end || !torch::isPlainF32(lookup, op.result()))
      continue;
    Shape sizes = torch::shapeOf(op.result());
    Shape offsets(sizes.size(), 0);
    Shape strides(sizes.size(), 1);
    offsets[bounds->dim] = bounds->first;
    strides[bounds->dim] = bounds->step;
    Snippet snippet(op);
    const Snippet::Tensor &source = snippet.argument(0);
    std::string slice =
        snippet.add("tensor.extract_slice " + source.name + "[" + joined(offsets) + "] [" + joined(sizes) +
                    "] [" + joined(strides) + "] : " + source.type() + " to " + builtinTensor(sizes));
    snippet.finish({slice, sizes});
  }
}

} // namespace torch_layout
