// Spells a convolution as a matmul of its windows, a depthwise one as a sum of slices, and a max pool as
// their maximum, with channels last. This adds copies, but a back end may run it several times faster. When:
// The profile has a `matmul_gain`, as linalg has with `absorb="auto"`, and the function's static float32
// convolutions together have a million multiplications left to gain by, once their copies are paid for.
#include "torch-layout/Spellings/Spellings.h"
#include "torch-layout/Torch/ChannelsLast.h"
#include "torch-layout/Torch/Quantized.h"

namespace torch_layout {

namespace {

using namespace torch;

constexpr int64_t kF32Bytes = 4;
/// Each band has its own ops, which take time to compile.
constexpr int64_t kMaxBands = 16;
/// How far a band may pass the target's bound, where there can be no more bands.
constexpr int64_t kMaxExcess = 16;

struct Layer {
  std::function<ir::Value(Builder &)> spell;
  /// The multiplications whose gain is left once its copy is paid for.
  int64_t profit = 0;
};

int64_t divideUp(int64_t dividend, int64_t divisor) { return (dividend + divisor - 1) / divisor; }

/// Of bands of about equal height whose windows fit the target's bound; nothing if they would be far above
/// it.
std::optional<int64_t> bandHeight(const Target &target, const Convolution &convolution, int64_t windowBytes) {
  // Each band reads all the filters again, so it should be no smaller than they are.
  int64_t bound = std::max(target.profile.maxWindowBytes, kF32Bytes * product(shapeOf(convolution.weight)));
  int64_t height = convolution.windows().counts[0];
  int64_t rowBytes = windowBytes / height;
  int64_t bands = std::min(divideUp(height, std::max<int64_t>(bound / rowBytes, 1)), kMaxBands);
  int64_t rows = divideUp(height, bands);
  return rows * rowBytes / kMaxExcess <= bound ? std::optional(rows) : std::nullopt;
}

std::optional<Layer> readConvolutionLayer(const Target &target, const Convolution &convolution) {
  SlidingWindows windows = convolution.windows();
  int64_t taps = product(windows.kernel);
  int64_t multiplications = convolution.multiplications();
  if (convolution.groups > 1 && convolution.inputsPerGroup() == 1 && convolution.outputsPerGroup() == 1) {
    if (taps > target.profile.maxSlicedTaps)
      return std::nullopt;
    return Layer{[=](Builder &builder) { return convolveByTaps(builder, convolution); }, multiplications};
  }

  int64_t bytes = multiply(kF32Bytes, multiplications / convolution.outputsPerGroup());
  bool isView = convolution.tilesItsInput();
  int64_t cost = target.profile.costs.of(isView ? Copy::Transpose : windows.copyOn(target), bytes);
  double gain = target.profile.matmulGain * (convolution.groups > 1 ? target.profile.groupedGainFactor : 1);
  auto profit = static_cast<int64_t>(
      std::max(static_cast<double>(multiplications) - (static_cast<double>(cost) / gain), 0.0));
  std::optional<int64_t> height = isView ? kMaxSize : bandHeight(target, convolution, bytes);
  // A layer that takes no copy may follow the others at a small loss.
  if (!height || (profit == 0 && (!isView || convolution.groups > 1)))
    return std::nullopt;
  return Layer{[=](Builder &builder) { return convolveByMatmul(builder, convolution, *height); }, profit};
}

std::optional<Layer> readLayer(Workspace &work, ir::Operation op) {
  if (std::optional<SlidingWindows> pool = readMaxPool(work.lookup, op)) {
    if (!isPlainF32(work.lookup, op.operand(0)) || !isPlainF32(work.lookup, op.result()) ||
        product(pool->kernel) > work.target.profile.maxSlicedTaps)
      return std::nullopt;
    return Layer{[=](Builder &builder) { return maxPoolByTaps(builder, *pool, op.operand(0)); }};
  }
  std::optional<Convolution> convolution = Convolution::readLayer(work.lookup, op);
  return convolution ? readConvolutionLayer(work.target, *convolution) : std::nullopt;
}

} // namespace

bool makeLayersChannelsLast(Workspace &work) {
  if (work.target.profile.matmulGain <= 0)
    return false;
  int64_t profit = 0;
  for (ir::Operation op : work.ops())
    profit = saturatingSum(profit, readLayer(work, op).value_or(Layer{}).profit);
  auto spell = [&](Builder &builder, ir::Operation op) {
    std::optional<Layer> layer = readLayer(work, op);
    return layer ? layer->spell(builder) : ir::Value{};
  };
  return profit > 0 && work.target.profile.isLargeLayer(profit) &&
         markIfSpelled(work.function, work.replaceEach(spell));
}

} // namespace torch_layout
