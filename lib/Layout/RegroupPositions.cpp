// Lets a 1x1 convolution take its positions in the order in which they lie, so that any permute comes after
// it. When: The block then copies less, as in a detection head that sums its bins, no delegate would
// transpose the layer's input again, and `absorb` is not "none".
#include "torch-layout/Layout/PlanLayouts.h"
#include "torch-layout/Torch/Convolution.h"
#include "torch-layout/Torch/Quantized.h"
#include "torch-layout/Torch/Views.h"

namespace torch_layout {

namespace {

using namespace torch;

/// The factors of a convolution's input. Each group is in the order of the input's source.
struct Positions {
  Shape sizes;
  int channels = 0;
  /// Those outside the channels in the source, from the batch and from the image; and those inside them.
  Order batch, groups, inner;

  int64_t count(const Order &factors) const { return product(factors.apply(sizes)); }
};

std::optional<Positions> readPositions(const StridedView &view) {
  Sweeps sweeps = merged(view.dims[0]);
  Sweeps channels = merged(view.dims[1]);
  Sweeps image = merged(StridedView{0, {view.dims.begin() + 2, view.dims.end()}}.sweeps());
  Positions positions{.channels = static_cast<int>(sweeps.size())};
  sweeps.insert(sweeps.end(), channels.begin(), channels.end());
  sweeps.insert(sweeps.end(), image.begin(), image.end());
  if (channels.size() != 1 || sweeps.size() > Order::kCapacity)
    return std::nullopt;
  positions.sizes = sizesOf(sweeps);
  for (int factor : memoryOrder(sweeps).without({positions.channels})) {
    Order &outer = factor < positions.channels ? positions.batch : positions.groups;
    (sweeps[factor].step < channels.front().step ? positions.inner : outer).push_back(factor);
  }
  return positions;
}

bool isPointwise(const Convolution &convolution) {
  Shape weight = shapeOf(convolution.weight);
  return !convolution.transposed && product(weight) == weight[0] * weight[1] &&
         product(convolution.stride) == 1 && std::ranges::max(convolution.padding) == 0;
}

/// For a target whose convolutions cannot take channels that have positions inside them.
ir::Value asProducts(Builder &builder, const Convolution &convolution) {
  Shape input = shapeOf(convolution.input);
  int64_t outputs = shapeOf(convolution.weight)[0];
  int64_t columns = product(input) / input[0] / input[1];
  ir::Value weights = builder.broadcast(builder.view(convolution.weight, {1, outputs, input[1]}),
                                        {input[0], outputs, input[1]});
  ir::Value result = builder.matmul(weights, builder.view(convolution.input, {input[0], input[1], columns}),
                                    builder.reshaped(weights, {input[0], outputs, columns}));
  return convolution.bias ? builder.add(result, builder.view(convolution.bias, {1, outputs, 1})) : result;
}

/// Where the groups go: with the batch, or inside all other positions, as they lie once channels are last.
enum class Groups : uint8_t { Outermost, Innermost };

ir::Value regrouped(Workspace &work, Groups place, Builder &builder, ir::Operation op) {
  std::optional<Convolution> convolution = Convolution::read(work.lookup, op);
  if (!convolution || !isPointwise(*convolution) || !isPlainFloat(work.lookup, convolution->weight) ||
      !isPlainFloat(work.lookup, op.result()))
    return {};
  std::optional<Positions> positions;
  for (const Provenance &origin : originsOf(work.lookup, work.constants(), convolution->input))
    positions = positions ? positions : readPositions(origin.view);
  if (!positions || !mayRearrange(work.lookup, op.result(), positions->sizes.size()))
    return {};

  bool outermost = place == Groups::Outermost;
  // A delegate, or an integer kernel, takes its channels last. With positions inside them, that is the saved
  // permute again.
  if (outermost && (work.target.lowering.movesPermutes || isFakeQuantized(work.function)))
    return {};
  bool multiplies = outermost && work.lookup.hasLoweredOrders(op);
  // Without inner positions the image would be one pixel, which is no shape for a convolution's kernel.
  if (outermost ? positions->inner.empty() : !work.lookup.hasLoweredOrders(op))
    return {};
  Order order = positions->batch;
  order.append(outermost ? positions->groups : Order());
  Shape shape(shapeOf(op.result()).size(), 1);
  shape[0] = positions->count(order);
  shape[1] = positions->sizes[positions->channels];
  shape.back() = positions->count(outermost ? positions->inner : positions->groups);
  shape[2] *= outermost ? 1 : positions->count(positions->inner);
  order.push_back(positions->channels);
  order.append(positions->inner);
  order.append(outermost ? Order() : positions->groups);
  // The repeated weight has to be smaller than the input.
  if (order.isIdentity() ||
      (multiplies && (convolution->groups > 1 || shapeOf(op.result())[1] > shape.back())))
    return {};

  convolution->input = rearrange(builder, convolution->input, positions->sizes, order, shape);
  ir::Value result = multiplies ? asProducts(builder, *convolution) : convolution->build(builder);
  positions->sizes[positions->channels] = shapeOf(op.result())[1];
  return rearrange(builder, result, order.apply(positions->sizes), order.inverse(), shapeOf(op.result()));
}

} // namespace

bool regroupPositions(Workspace &work) {
  bool changed = false;
  for (Groups place : {Groups::Innermost, Groups::Outermost})
    changed = work.replaceIfCheaper(std::bind_front(regrouped, std::ref(work), place)) || changed;
  return changed;
}

} // namespace torch_layout
