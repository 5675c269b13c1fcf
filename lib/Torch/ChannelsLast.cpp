#include "torch-layout/Torch/ChannelsLast.h"

#include <limits>

namespace torch_layout::torch {

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Order channelsLastOf(ir::Value tensor) { return channelsLast(static_cast<int>(shapeOf(tensor).size())); }

ir::Value toChannelsLast(Builder &builder, ir::Value tensor) {
  return builder.permute(tensor, channelsLastOf(tensor));
}

ir::Value toChannelsFirst(Builder &builder, ir::Value image) {
  return builder.permute(image, channelsLastOf(image).inverse());
}

/// [N, ..., G * C] as [G * N, ..., C].
ir::Value groupsIntoBatch(Builder &builder, ir::Value image, int64_t groups) {
  Shape shape = shapeOf(image);
  shape.back() /= groups;
  ir::Value split = builder.view(image, {product(shape) / shape.back(), groups, shape.back()});
  shape.front() *= groups;
  return builder.view(builder.permute(split, {1, 0, 2}), shape);
}

ir::Value groupsIntoChannels(Builder &builder, ir::Value image, int64_t groups) {
  Shape shape = shapeOf(image);
  shape.front() /= groups;
  ir::Value split = builder.view(image, {groups, product(shape) / shape.back(), shape.back()});
  shape.back() *= groups;
  return builder.view(builder.permute(split, {1, 0, 2}), shape);
}

/// `filters` has a row for each output channel, in one matrix or in one for each group.
ir::Value applyFilters(Builder &builder, const SlidingWindows &windows, ir::Value image, ir::Value filters) {
  Shape matrices = shapeOf(filters);
  int rank = static_cast<int>(matrices.size());
  Shape shape = windows.counts;
  shape.insert(shape.begin(), shapeOf(image).front());
  shape.push_back(matrices[rank - 2]);
  ir::Value rows = windows.rows(builder, image);
  matrices[rank - 2] = shapeOf(rows).front() / (rank > 2 ? matrices.front() : 1);
  rows = builder.view(rows, matrices);
  matrices.back() = shape.back();
  // With each filter in a row, the back end runs faster.
  ir::Value columns = builder.permute(filters, swapWithNext(rank, rank - 2));
  return builder.view(builder.matmul(rows, columns, builder.reshaped(rows, matrices)), shape);
}

ir::Value addBias(Builder &builder, const Convolution &convolution, ir::Value image) {
  return convolution.bias ? builder.add(image, convolution.bias) : image;
}

} // namespace

ir::Value convolveByMatmul(Builder &builder, const Convolution &convolution, int64_t bandHeight) {
  SlidingWindows windows = convolution.windows();
  int64_t groups = convolution.groups;
  ir::Value image = toChannelsLast(builder, convolution.input);
  Shape matrices{convolution.outputsPerGroup(), product(windows.kernel) * convolution.inputsPerGroup()};
  if (groups > 1) {
    image = groupsIntoBatch(builder, image, groups);
    matrices.insert(matrices.begin(), groups);
  }
  image = windows.padded(builder, image, 0);
  ir::Value filters = builder.view(toChannelsLast(builder, convolution.weight), matrices);

  std::vector<ir::Value> bands;
  for (int64_t first = 0, height = windows.counts[0]; first < height; first += bandHeight) {
    windows.counts[0] = std::min(bandHeight, height - first);
    int64_t begin = first * windows.stride[0];
    ir::Value band = builder.slice(image, 1, begin, begin + windows.span(0, windows.counts[0]));
    bands.push_back(applyFilters(builder, windows, band, filters));
  }
  ir::Value result = builder.cat(bands, 1);
  if (groups > 1)
    result = groupsIntoChannels(builder, result, groups);
  return toChannelsFirst(builder, addBias(builder, convolution, result));
}

ir::Value convolveByTaps(Builder &builder, const Convolution &convolution) {
  SlidingWindows windows = convolution.windows();
  ir::Value image = windows.padded(builder, toChannelsLast(builder, convolution.input), 0);
  ir::Value byTap = builder.permute(
      builder.view(convolution.weight, {convolution.groups, product(windows.kernel)}), {1, 0});
  std::vector<ir::Value> taps = windows.taps(builder, image);
  ir::Value sum;
  // IREE fuses up to 32 operands, first operands first: with the product in front, none is stranded in a
  // kernel of its own. The middle tap folds to the unpadded input, so it comes last, where it cannot be fused
  // into the matmul before it, which data tiling may then fail to compile.
  for (int64_t step = 1, count = std::ssize(taps); step <= count; ++step) {
    int64_t row = (step + (count / 2)) % count;
    ir::Value term =
        builder.op("aten.mul.Tensor", {taps[row], builder.slice(byTap, 0, row, row + 1)}, taps[row].type());
    sum = sum ? builder.add(term, sum) : term;
  }
  return toChannelsFirst(builder, addBias(builder, convolution, sum));
}

ir::Value maxPoolByTaps(Builder &builder, const SlidingWindows &windows, ir::Value input) {
  ir::Value image = windows.padded(builder, toChannelsLast(builder, input), -kInfinity);
  // The lowering of `maximum` keeps only a NaN of its second operand. So the NaNs are summed apart, in a term
  // that is otherwise -inf. Each value has one user, or IREE would not fuse the whole into one loop.
  auto larger = [&](ir::Value first, ir::Value second) {
    ir::Value result = builder.op("aten.maximum", {first, second}, first.type());
    result.definingOp().setAttribute(kNeedsNoRepair, ir::Attribute::unit(result.type().context()));
    return result;
  };
  ir::Value largest;
  ir::Value sum;
  for (ir::Value tap : windows.taps(builder, image)) {
    largest = largest ? larger(largest, tap) : tap;
    ir::Value positive = builder.op("aten.relu", {tap}, tap.type());
    sum = sum ? builder.add(sum, positive) : positive;
  }
  ir::Value nans =
      builder.op("aten.rsub.Scalar", {sum, builder.real(-kInfinity), builder.integer(1)}, sum.type());
  return toChannelsFirst(builder, larger(largest, nans));
}

} // namespace torch_layout::torch
