// Makes a transposed convolution of one whose channels then become pixels, as in `pixel_shuffle`. The inverse
// shuffle follows it, which the planner cancels through any activation or norm. Its bias becomes an addition.
// When: As for the rewrite above, if the convolution has a stride of 1, no groups or dilation, and no
// quantized weight has a scale for each channel.
#include "torch-layout/Layout/PlanLayouts.h"
#include "torch-layout/Torch/Convolution.h"
#include "torch-layout/Torch/Quantized.h"
#include "torch-layout/Torch/Rebuild.h"
#include "torch-layout/Torch/Views.h"

namespace torch_layout {

namespace {

using namespace torch;

constexpr int kSpatialRank = 2;

/// The factors of the output channels, from the outermost, and what becomes of each.
struct Blocks {
  Shape sizes;
  Order channels;
  std::array<Order, kSpatialRank> pixels;

  int64_t count(const Order &factors) const { return product(factors.apply(sizes)); }
};

/// Nothing unless `view` has each spatial dimension of `result` by itself, or with channels inside it.
std::optional<Blocks> readBlocks(const Shape &result, const StridedView &view) {
  StridedView plain = StridedView::of(result);
  int64_t plane = result[2] * result[3];
  Sweeps factors = view.sweeps();
  std::erase_if(factors,
                [&](const Sweep &sweep) { return sweep.step < plane || sweep.step >= plane * result[1]; });
  if (factors.size() > Order::kCapacity - 4)
    return std::nullopt;
  factors = memoryOrder(factors).apply(factors);
  if (merged(factors) != plain.dims[1])
    return std::nullopt;

  Blocks blocks{sizesOf(factors), Order::identity(static_cast<int>(factors.size()))};
  for (int dim = 0; dim < kSpatialRank; ++dim) {
    if (result[2 + dim] == 1)
      continue;
    auto found = std::ranges::find_if(view.dims, [&](const Sweeps &sweeps) {
      return !sweeps.empty() && sweeps.front() == plain.dims[2 + dim].front();
    });
    if (found == view.dims.end())
      return std::nullopt;
    for (auto inner = found->begin() + 1; inner != found->end(); ++inner) {
      auto factor = std::ranges::find(factors, *inner);
      if (factor == factors.end())
        return std::nullopt;
      blocks.pixels[dim].push_back(static_cast<int>(factor - factors.begin()));
    }
    blocks.channels = blocks.channels.without(blocks.pixels[dim]);
  }
  return blocks.channels.size() < std::ssize(factors) ? std::optional(blocks) : std::nullopt;
}

/// The factors and the two spatial dimensions are numbered from `first` and from `spatial`.
void appendImage(Order &order, const Blocks &blocks, int first, int spatial) {
  for (int factor : blocks.channels)
    order.push_back(first + factor);
  for (int dim = 0; dim < kSpatialRank; ++dim) {
    order.push_back(spatial + dim);
    for (int factor : blocks.pixels[dim])
      order.push_back(first + factor);
  }
}

bool fits(Lookup &lookup, const Convolution &direct, const Blocks &blocks) {
  const Target &target = lookup.target();
  for (int dim = 0; dim < kSpatialRank; ++dim) {
    int64_t stride = blocks.count(blocks.pixels[dim]);
    int64_t taps = shapeOf(direct.weight)[2 + dim];
    if (direct.padding[dim] >= taps || (taps > 1 && direct.dilation[dim] > 1) ||
        taps * stride > target.chip.maxKernel || stride > target.chip.maxTransposedStride)
      return false;
  }
  return mayRearrange(lookup, direct.input, blocks.sizes.size() + 3);
}

ir::Value asTransposed(Lookup &lookup, Builder &builder, const Convolution &direct, const Blocks &blocks) {
  Shape weight = shapeOf(direct.weight);
  Shape result = direct.resultShape();
  int factors = static_cast<int>(blocks.sizes.size());
  Convolution transposed = direct;
  transposed.transposed = true;
  transposed.bias = {};
  Shape kernel{weight[1], blocks.count(blocks.channels)};
  for (int dim = 0; dim < kSpatialRank; ++dim) {
    int64_t stride = transposed.stride[dim] = blocks.count(blocks.pixels[dim]);
    transposed.padding[dim] = stride * (weight[2 + dim] - 1 - direct.padding[dim]);
    transposed.dilation[dim] = 1;
    kernel.push_back(stride * weight[2 + dim]);
  }

  std::vector<int> backwards = range(0, static_cast<int>(weight[2] * weight[3]));
  std::ranges::reverse(backwards);
  ir::Value flipped =
      reorder(lookup, builder, direct.weight, {weight[0], weight[1], weight[2] * weight[3]}, 2, backwards);
  Shape sizes = blocks.sizes;
  sizes.insert(sizes.end(), weight.begin() + 1, weight.end());
  Order order{factors};
  appendImage(order, blocks, 0, factors + 1);
  transposed.weight = rearrange(builder, flipped, sizes, order, kernel);

  sizes = result;
  sizes.insert(sizes.erase(sizes.begin() + 1), blocks.sizes.begin(), blocks.sizes.end());
  order = {0};
  appendImage(order, blocks, 1, factors + 1);
  ir::Value value =
      rearrange(builder, transposed.build(builder), order.apply(sizes), order.inverse(), result);
  // Each pixel of a block has a bias of its own, which a transposed convolution cannot add.
  return direct.bias ? builder.add(value, builder.view(direct.bias, {1, result[1], 1, 1})) : value;
}

} // namespace

bool depthToSpaceIntoConvolution(Workspace &work) {
  if (work.target.chip.maxKernel == 0 || hasScalesByChannel(work.function))
    return false;
  OpSet between;
  return work.replaceIfCheaper([&](Builder &builder, ir::Operation op) -> ir::Value {
    if (between.contains(op.key()))
      return decomposeChannelOp(work.lookup, builder, op);
    std::optional<Convolution> direct = Convolution::read(work.lookup, op);
    if (!direct || direct->transposed || direct->groups > 1 || direct->stride != Shape(kSpatialRank, 1) ||
        !isPlainFloat(work.lookup, direct->weight) || !isPlainFloat(work.lookup, op.result()))
      return {};
    for (const Provenance &later : laterViewsOf(work.lookup, op.result())) {
      std::optional<Blocks> blocks = readBlocks(shapeOf(op.result()), later.view);
      if (!blocks || !fits(work.lookup, *direct, *blocks))
        continue;
      for (ir::Operation step : later.between)
        between.insert(step.key());
      return asTransposed(work.lookup, builder, *direct, *blocks);
    }
    return {};
  });
}

} // namespace torch_layout
