#include "torch-layout/Spellings/DirectWindows.h"

#include "torch-layout/Torch/ChannelsLast.h"
#include "torch-layout/Torch/DirectOps.h"

namespace torch_layout {

namespace {

/// IREE gives a thread at most so many columns at a time.
constexpr int64_t kMostColumnsAtOnce = 64;

} // namespace

std::optional<DirectWindows> DirectWindows::of(const Setting &setting, const Layer &layer) {
  int64_t width = layer.windows.counts.back();
  if (!setting.target().lowering.takesDirectOps || layer.windows.rank() > 2 || width == kDynamic)
    return std::nullopt;
  // With one channel it would not stay a convolution.
  return DirectWindows{layer, Tiling::padded(width, setting.tileRows(), kMostColumnsAtOnce),
                       Tiling::padded(std::max<int64_t>(layer.outputs, 2), setting.profile().lanes)};
}

Cost DirectWindows::cost(const Profile &profile, Work work) const {
  Layer whole = layer;
  whole.windows.counts.back() = width.size;
  Cost cost = whole.paddingCost(profile);
  double lines = elementsIn(whole.resultShape(1)) / static_cast<double>(width.size);
  double written = elementsIn(whole.resultShape(channels.size));
  cost.compute(work,
               lines * width.effort * channels.effort * layer.weights() / static_cast<double>(layer.outputs),
               written);
  if (whole.resultShape(channels.size) != layer.resultShape(layer.outputs)) {
    cost.copy(profile, Copy::StridedSlice, elementsIn(layer.resultShape(layer.outputs)));
    cost.memory = std::max(cost.memory, kFloatBytes * written);
  }
  return cost;
}

ir::Value DirectWindows::build(torch::Builder &builder, std::string_view name, ir::Value image,
                               ir::Value filters) const {
  Layer whole = layer;
  torch::SlidingWindows &windows = whole.windows;
  int64_t columns = std::exchange(windows.counts.back(), width.size);
  int64_t moreChannels = channels.size - layer.outputs;
  if (filters)
    filters = builder.pad(filters, torch::rankOf(filters) - 1, 0, moreChannels);
  if (layer.windows.rank() == 1) {
    for (Shape *sizes : {&windows.kernel, &windows.stride, &windows.dilation, &windows.counts})
      sizes->insert(sizes->begin(), 1);
    windows.padding.insert(windows.padding.begin(), 0);
    image = builder.unsqueeze(image, 1);
    filters = filters ? builder.unsqueeze(filters, 0) : filters;
    whole.image = torch::shapeOf(image);
  }
  auto [before, after] = windows.pads(whole.image);
  after.back() = name == torch::kConvolveChannelsLast ? 0 : moreChannels;
  ir::Value result = torch::buildDirectOp(builder, name,
                                          {image, filters ? filters : builder.intList(windows.kernel),
                                           builder.intList(windows.stride), builder.intList(windows.dilation),
                                           builder.intList(before), builder.intList(after)},
                                          whole.resultShape(channels.size));
  result = builder.slice(builder.slice(result, 2, 0, columns), 3, 0, layer.outputs);
  return layer.windows.rank() == 1 ? builder.squeeze(result, 1) : result;
}

} // namespace torch_layout
