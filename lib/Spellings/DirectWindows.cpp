#include "torch-layout/Spellings/DirectWindows.h"

#include "torch-layout/Torch/DirectOps.h"

namespace torch_layout {

namespace {

/// IREE gives a thread at most so many columns at a time.
constexpr int64_t kMostColumnsAtOnce = 64;

/// With the 16 registers of AVX2, IREE quarters a tile that has more than four input channels. It takes the
/// largest divisor up to eight, so a few channels of zeros make a convolution three times as fast there.
int64_t channelsInFours(int64_t channels) {
  while (std::ranges::any_of(range(5, 9), [&](int divisor) { return channels % divisor == 0; }))
    ++channels;
  return channels;
}

/// In the same way it cuts the tile of a depthwise layer to two or four columns, which must divide the width.
int64_t columnsAtOnce(const Layer &layer) {
  int64_t taps = layer.windows.kernel.back();
  bool takesSeveralTaps = taps % 2 == 0 || taps % 3 == 0 || (layer.kind != Layer::Convolution && taps > 1);
  if (!layer.isDepthwise() || !takesSeveralTaps)
    return 1;
  return taps % 2 == 0 ? 4 : 2;
}

/// With one output it would not stay a convolution. With a stride, an odd number takes four times as long.
int64_t outputsAtLeast(const Layer &layer) {
  bool isStrided = !layer.isDepthwise() && layer.windows.stride.back() > 1;
  return isStrided ? divideUp(layer.outputs, 4) * 4 : std::max<int64_t>(layer.outputs, 2);
}

} // namespace

std::optional<DirectWindows> DirectWindows::of(const Setting &setting, const Layer &layer) {
  int64_t width = layer.windows.counts.back();
  if (!setting.target().lowering.takesDirectOps || layer.windows.rank() > 2 || width == kDynamic)
    return std::nullopt;
  width = divideUp(width, columnsAtOnce(layer)) * columnsAtOnce(layer);
  Tiling channels = Tiling::padded(outputsAtLeast(layer), setting.profile().lanes);
  return DirectWindows{layer, Tiling::padded(width, setting.tileRows(), kMostColumnsAtOnce), channels,
                       layer.isDepthwise() ? channels.size : channelsInFours(layer.inputs())};
}

LayerCost DirectWindows::cost(const Profile &profile, Work work) const {
  Layer whole = layer;
  whole.windows.counts.back() = width.size;
  LayerCost cost = whole.paddingCost(profile);
  if (inputs > layer.inputs() && cost.memory == 0)
    cost.copy(profile, Copy::Pad, elementsIn(layer.image)).memory = kFloatBytes * elementsIn(layer.image);
  int64_t depth = layer.taps() * (layer.isDepthwise() ? 1 : inputs);
  double lines = elementsIn(whole.resultShape(1)) / static_cast<double>(width.size);
  double written = elementsIn(whole.resultShape(channels.size));
  cost.compute(work, lines * width.effort * channels.effort * static_cast<double>(depth), written);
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
  if (!layer.isDepthwise())
    filters = builder.pad(filters, 2, 0, inputs - layer.inputs());
  if (layer.windows.rank() == 1) {
    for (Shape *sizes : {&windows.kernel, &windows.stride, &windows.dilation, &windows.counts})
      sizes->insert(sizes->begin(), 1);
    windows.padding.insert(windows.padding.begin(), 0);
    image = builder.unsqueeze(image, 1);
    filters = filters ? builder.unsqueeze(filters, 0) : filters;
    whole.image = torch::shapeOf(image);
  }
  auto [before, after] = windows.pads(whole.image);
  after.back() = inputs - layer.inputs();
  ir::Value result = torch::buildDirectOp(builder, name,
                                          {image, filters ? filters : builder.intList(windows.kernel),
                                           builder.intList(windows.stride), builder.intList(windows.dilation),
                                           builder.intList(before), builder.intList(after)},
                                          whole.resultShape(channels.size));
  result = builder.slice(builder.slice(result, 2, 0, columns), 3, 0, layer.outputs);
  return layer.windows.rank() == 1 ? builder.squeeze(result, 1) : result;
}

} // namespace torch_layout
