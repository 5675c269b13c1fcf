// Rewrites a depthwise convolution or a pool as linalg's own with channels last. When: This package lowers to
// linalg, and the layer has one or two dimensions and a static width.
#include "torch-layout/Spellings/DirectWindows.h"
#include "torch-layout/Torch/DirectOps.h"

namespace torch_layout {

std::optional<Candidate> directDepthwise(const Setting &setting, const Layer &layer) {
  using namespace torch;
  std::optional<DirectWindows> direct = DirectWindows::of(setting, layer);
  if (!direct || !layer.isDepthwise())
    return std::nullopt;
  auto build = [direct = *direct](Builder &builder, ir::Value image, ir::Value weight) {
    if (!weight)
      return direct.build(builder, direct.layer.kind == Layer::MaxPool ? kPoolMax : kPoolSum, image, {});
    weight = builder.merge(weight, 0, 1);
    return direct.build(builder, kConvolveDepthwise, image,
                        builder.permute(weight, channelsLast(rankOf(weight), 0)));
  };
  return Candidate{direct->cost(setting.profile(), Work::ChannelsLastDepthwise), build, 4};
}

} // namespace torch_layout
