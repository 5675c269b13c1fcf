// The dialect has no convolution that takes channels last, but some convolutions can be spelled as
// matmuls, which do. Whether that saves permutes depends on the whole block, so it is spelled out,
// planned, and taken back unless it does.

#include "torch-layout/Torch/ConvolutionAsMatmul.h"
#include "torch-layout/Transforms/Rewrites.h"

namespace torch_layout {

bool absorbIntoConvolutions(torch::Dialect &dialect, ir::Operation function, BlockPlan &planned) {
  ir::Block block = planned.block.body;
  Traffic today = planned.plan.traffic;
  if (today.bytes == 0)
    return false;
  std::vector<ir::Operation> convolutions;
  std::vector<ir::Operation> replacements;
  torch::Builder builder(dialect, {block.front()});
  for (ir::Operation op = block.front(); op; op = op.next()) {
    if (ir::Value result = torch::convolutionAsMatmul(dialect, builder, op)) {
      op.result().replaceAllUsesWith(result);
      convolutions.push_back(op);
      replacements.push_back(result.definingOp());
    }
  }
  if (convolutions.empty())
    return false;

  std::optional<BlockPlan> trial =
      planBlock(dialect, torch::Constants(dialect, function), block, /*prove=*/false, convolutions);
  bool saves =
      trial && trial->plan.traffic.bytes < today.bytes && trial->plan.traffic.permutes <= today.permutes;
  for (size_t index = 0; !saves && index < convolutions.size(); ++index)
    replacements[index].result().replaceAllUsesWith(convolutions[index].result());
  dialect.eraseDead(saves ? convolutions : replacements);
  if (saves)
    planned = std::move(*trial);
  return saves;
}

} // namespace torch_layout
