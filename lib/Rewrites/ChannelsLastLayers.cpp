// A back end may run matmuls and pointwise loops several times faster than convolutions. Where the target's
// costs say that this outweighs the copy of the windows, a dense convolution becomes a matmul, and a
// depthwise one a sum over its taps, with channels last. Max pools follow. The planner then removes the
// permutes between one such layer and the next.
#include "torch-layout/Rewrites/Workspace.h"
#include "torch-layout/Torch/Convolution.h"
#include "torch-layout/Torch/Quantized.h"

#include <limits>

namespace torch_layout {

namespace {

using namespace torch;

constexpr int64_t kF32Bytes = 4;
constexpr size_t kMaxSpatialRank = 3;

struct Layer {
  /// Nothing for a max pool.
  std::optional<Convolution> convolution;
  SlidingWindows windows;
  /// In bytes copied.
  int64_t gain = 0;
};

std::optional<Layer> readLayer(Workspace &work, ir::Operation op) {
  const Target &target = work.target;
  if (std::optional<SlidingWindows> pool = readMaxPool(work.lookup, op)) {
    bool isPlain = op.result().type().tensorDtype().str() == "f32" && !isDequantized(op.operand(0));
    return isPlain && product(pool->kernel) <= target.maxFusedTaps ? std::optional(Layer{{}, *pool})
                                                                   : std::nullopt;
  }
  std::optional<Convolution> convolution = Convolution::read(work.lookup, op);
  if (!convolution || convolution->transposed || convolution->stride.size() > kMaxSpatialRank ||
      !convolution->isPlainF32())
    return std::nullopt;
  SlidingWindows windows = convolution->windows();
  int64_t taps = product(windows.kernel);
  int64_t multiplications = convolution->multiplications();
  auto gain = static_cast<int64_t>(static_cast<double>(multiplications) * target.matmulGain);
  if (convolution->groups > 1) {
    bool isDepthwise = convolution->inputsPerGroup() == 1 && convolution->outputsPerGroup() == 1;
    return isDepthwise && taps <= target.maxFusedTaps ? std::optional(Layer{convolution, windows, gain})
                                                      : std::nullopt;
  }
  int64_t bytes = multiply(kF32Bytes, multiplications / convolution->outputsPerGroup());
  bool isView = windows.tile(spatialSizes(convolution->input));
  gain -= target.costs.of(isView || taps == 1 ? Copy::Transpose : Copy::Gather, bytes);
  // A patch embedding by itself is measured to gain nothing.
  if (isView && taps > 1)
    gain = 0;
  // A layer that takes no copy may follow the others at a small loss.
  return isView || (gain >= 0 && bytes <= target.maxWindowBytes)
             ? std::optional(Layer{convolution, windows, gain})
             : std::nullopt;
}

ir::Value largestTap(Builder &builder, const SlidingWindows &windows, ir::Value image) {
  ir::Value largest;
  for (ir::Value tap : windows.taps(builder, image, -std::numeric_limits<double>::infinity()))
    largest = largest ? builder.op("aten.maximum", {largest, tap}, tap.type()) : tap;
  return largest;
}

/// `filters` has a row for each channel.
ir::Value sumOfTaps(Builder &builder, const SlidingWindows &windows, ir::Value image, ir::Value filters) {
  ir::Value byTap = builder.permute(filters, {1, 0});
  ir::Value sum;
  int64_t row = 0;
  for (ir::Value tap : windows.taps(builder, image, 0)) {
    ir::Value term = builder.op("aten.mul.Tensor", {tap, builder.slice(byTap, 0, row, row + 1)}, tap.type());
    sum = sum ? builder.add(sum, term) : term;
    ++row;
  }
  return sum;
}

ir::Value respelled(Workspace &work, Builder &builder, ir::Operation op) {
  std::optional<Layer> layer = readLayer(work, op);
  if (!layer)
    return {};
  Shape shape = shapeOf(op.result());
  Order layout = channelsLast(static_cast<int>(shape.size()));
  ir::Value image = builder.permute(op.operand(0), layout);
  if (!layer->convolution)
    return builder.permute(largestTap(builder, layer->windows, image), layout.inverse());

  const Convolution &convolution = *layer->convolution;
  ir::Value filters = builder.view(builder.permute(convolution.weight, layout),
                                   {shape[1], product(shapeOf(convolution.weight)) / shape[1]});
  ir::Value result;
  if (convolution.groups > 1) {
    result = sumOfTaps(builder, layer->windows, image, filters);
  } else {
    ir::Value rows = layer->windows.rows(builder, image);
    result = builder.matmul(rows, builder.permute(filters, {1, 0}),
                            builder.reshaped(rows, {shapeOf(rows)[0], shape[1]}));
  }
  if (convolution.bias)
    result = builder.add(result, convolution.bias);
  return builder.permute(builder.view(result, layout.apply(shape)), layout.inverse());
}

} // namespace

bool makeLayersChannelsLast(Workspace &work) {
  auto gainsEnough = [&](ir::Operation op) {
    std::optional<Layer> layer = readLayer(work, op);
    return layer && layer->gain >= work.target.minLayerGain;
  };
  return work.target.matmulGain > 0 && std::ranges::any_of(work.ops(), gainsEnough) &&
         work.replaceEach(std::bind_front(respelled, std::ref(work)));
}

} // namespace torch_layout
