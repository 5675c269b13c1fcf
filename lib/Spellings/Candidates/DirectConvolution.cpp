// Computes a convolution as linalg's own with channels last, which needs no copy of its windows. When: This
// package lowers to linalg, and the layer has no groups, a kernel above 1 in both of two dimensions, and a
// static width with a stride of at most 2.
#include "torch-layout/Spellings/DirectWindows.h"
#include "torch-layout/Torch/DirectOps.h"

namespace torch_layout {

std::optional<Candidate> directConvolution(const Setting &setting, const Layer &layer) {
  std::optional<DirectWindows> direct = DirectWindows::of(setting, layer);
  if (!direct || !layer.isDense() || !layer.staysConvolution())
    return std::nullopt;
  // It loads all the pixels that a stride skips, and does not vectorise the op with a dequantize before it.
  if (layer.windows.stride.back() > 2 || layer.isDequantized)
    return std::nullopt;
  LayerCost cost = direct->cost(setting.profile(), Work::ChannelsLastConvolution);
  cost.work[Work::WeightByte] += layer.weightBytesOfAConvolution(setting.profile());
  if (layer.weight == Layer::Variable)
    cost.copy(setting.profile(), Copy::Transpose, layer.weights());
  return Candidate{cost, [direct = *direct](torch::Builder &builder, ir::Value image, ir::Value weight) {
                     return direct.build(builder, torch::kConvolveChannelsLast, image,
                                         builder.permute(weight, {2, 3, 1, 0}));
                   }};
}

} // namespace torch_layout
