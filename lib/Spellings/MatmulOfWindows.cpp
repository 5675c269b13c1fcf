// Rewrites a convolution as a product of its windows and its filters; with groups, as a batch of them. The
// windows are a view, a cat of slices or a gather. Half precision is computed in float32, and an integer
// kernel stays one. When: The target's `matmul_gain` on its multiplications is more than the cost of copying
// its windows, and it is not depthwise.
#include "torch-layout/Spellings/Layer.h"
#include "torch-layout/Spellings/Spellings.h"
#include "torch-layout/Torch/ChannelsLast.h"

namespace torch_layout {

namespace {

using namespace torch;

/// No gather takes the windows along a dynamic size, so there a kernel may have more slices than others.
constexpr int64_t kMostDynamicTaps = 1024;

/// The copy that makes the windows.
Copy windowing(const Target &target, const Layer &layer) {
  SlidingWindows windows = layer.windows();
  if (!isStatic(shapeOf(layer.input)) || layer.taps() == 1)
    return Copy::Cat;
  int rankOfTiles = (2 * windows.rank()) + 2;
  if (windows.tile(spatialSizes(layer.input)) && rankOfTiles <= target.chip.maxRank.value_or(rankOfTiles))
    return Copy::Transpose;
  return layer.taps() > target.profile.maxSlices ? Copy::Gather : Copy::Cat;
}

bool gainsByWindows(const Target &target, const Layer &layer) {
  bool isGrouped = layer.groups > 1;
  Copy copy = windowing(target, layer);
  if (layer.transposed || (copy == Copy::Cat && layer.taps() > kMostDynamicTaps) ||
      (isGrouped && (layer.isDepthwise() || !layer.chains.empty() ||
                     layer.spatialRank() + 3 > target.chip.maxRank.value_or(Order::kCapacity))))
    return false;
  if (!isGrouped && layer.taps() == 1 && product(layer.stride) == 1)
    return true;
  // Each entry of a window is copied once, and multiplied once for each output of its group.
  double bytes = layer.chains.empty() ? sizeof(float) : 1;
  return target.profile.matmulGain * static_cast<double>(layer.outputsPerGroup()) >
         bytes * target.profile.costs.perByte.at(static_cast<size_t>(copy));
}

ir::Value windowsOf(Builder &builder, const Layer &layer, ir::Value image) {
  SlidingWindows windows = layer.windows();
  image =
      windows.padded(builder, image, layer.chains.empty() ? builder.real(0) : zeroPointOf(layer.chains[0]));
  Copy copy = windowing(builder.lookups().target(), layer);
  if (copy == Copy::Cat)
    return builder.cat(windows.taps(builder, image), windows.rank() + 1);
  return copy == Copy::Transpose ? windows.tiles(builder, image) : windows.gathered(builder, image);
}

/// The stock lowering finds a kernel only right after its dequantizes.
ir::Value integerProduct(Builder &builder, const Layer &layer, ir::Value windows, ir::Value filters) {
  int last = rankOf(windows) - 2;
  ir::Value rows = dequantizeAs(builder, layer.chains[0], builder.merge(windows, 0, last));
  ir::Value columns = dequantizeAs(builder, layer.chains[1], builder.permute(filters, {1, 0}));
  ir::Value sums =
      builder.matmul(rows, columns, builder.reshaped(rows, {shapeOf(rows).front(), layer.outputs()}));
  markIntegerKernel(builder.lookups(), sums.definingOp());
  return builder.split(sums, 0,
                       mapped(range(0, last + 1), [&](int dim) { return builder.size(windows, dim); }));
}

ir::Value buildByWindows(Builder &builder, const Layer &layer, ir::Value image, ir::Value weight) {
  int channels = layer.spatialRank() + 1;
  ir::Value filters = builder.merge(toChannelsLast(builder, weight), 1, channels);
  if (!layer.chains.empty())
    return integerProduct(builder, layer, windowsOf(builder, layer, image), filters);
  if (layer.groups == 1)
    return multiplyByRows(builder, windowsOf(builder, layer, image), filters);

  ir::Value groups = builder.integer(layer.groups);
  ir::Value batch = builder.size(image, 0);
  filters = builder.split(filters, 0, {groups, builder.integer(layer.outputsPerGroup())});
  image = builder.split(image, channels, {groups, builder.integer(layer.inputsPerGroup())});
  image = builder.merge(builder.permute(image, moveDim(channels + 2, channels, 0)), 0, 1);
  ir::Value windows = builder.split(windowsOf(builder, layer, image), 0, {groups, batch});
  ir::Value result = multiplyByRows(builder, windows, filters);
  return builder.merge(builder.permute(result, moveDim(channels + 2, 0, channels)), channels, channels + 1);
}

} // namespace

bool matmulOfWindows(Workspace &work) { return replaceLayers(work, gainsByWindows, buildByWindows); }

} // namespace torch_layout
