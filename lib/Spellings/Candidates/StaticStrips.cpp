// Cuts an image of a dynamic width into overlapping strips of a static one, and computes those as a batch, by
// their cheapest candidate. No tile then needs a mask. When: The last spatial size is dynamic, and the layer
// is of floats, is not transposed and has more than one tap.
#include "torch-layout/Spellings/Layer.h"

namespace torch_layout {

namespace {

using namespace torch;

/// Each strip has `own` columns, and those of the next strip that its windows reach.
ir::Value buildInStrips(const Layer &layer, const Layer &strip, int64_t own, const Candidate &candidate,
                        Builder &builder, ir::Value image, ir::Value weight) {
  const SlidingWindows &windows = layer.windows;
  int dim = windows.rank();
  int64_t count = strip.windows.counts.back();
  int64_t overlap = strip.image[dim] - own;
  auto [before, after] = windows.pads(layer.image);
  ir::Value batch = builder.size(image, 0);
  ir::Value width = builder.plus(builder.size(image, dim), before[dim]);
  ir::Value results =
      builder.quotient(builder.plus(width, after[dim] - windows.reach(dim - 1) - 1 + windows.stride.back()),
                       builder.integer(windows.stride.back()));
  ir::Value strips = builder.quotient(builder.plus(results, count - 1), builder.integer(count));

  // One more strip has the last overlap, and any columns that no window reaches.
  ir::Value all = builder.plus(strips, 1);
  std::vector<ir::Value> pads;
  for (int padded = dim + 1; padded > 0; --padded)
    pads.insert(pads.end(), {builder.integer(before[padded]), builder.integer(after[padded])});
  pads[3] = builder.op("aten.sub.int", {builder.times(all, builder.integer(own)), width}, width.type());
  double fill = layer.kind == Layer::MaxPool ? -kInfinity : 0;
  image = builder.op("aten.constant_pad_nd", {image, builder.intList(pads), builder.real(fill)},
                     builder.reshaped(image, layer.paddedShape()));

  Order stripsFirst = moveDim(dim + 3, dim, 1);
  image = builder.split(image, dim, {all, builder.integer(own)});
  std::vector<ir::Value> parts{builder.permute(builder.head(image, dim, strips), stripsFirst)};
  if (overlap > 0)
    parts.push_back(
        builder.permute(builder.slice(builder.trim(image, dim, 1, 0), dim + 1, 0, overlap), stripsFirst));
  ir::Value result = candidate.build(builder, builder.merge(builder.cat(parts, dim + 1), 0, 1), weight);
  result = builder.permute(builder.split(result, 0, {batch, strips}), stripsFirst.inverse());
  return builder.head(builder.merge(result, dim, dim + 1), dim, results);
}

} // namespace

std::optional<Candidate> staticStrips(const Setting &setting, const Layer &layer) {
  const SlidingWindows &windows = layer.windows;
  int dim = windows.rank();
  if (layer.image[dim] != kDynamic || windows.counts.back() != kDynamic ||
      layer.kind == Layer::TransposedConvolution || layer.taps() == 1 || !layer.chains.empty())
    return std::nullopt;
  int64_t stride = windows.stride.back();
  int64_t reach = windows.reach(dim - 1);
  int64_t twoTiles = 2 * setting.tileRows();
  int64_t count = std::max<int64_t>(divideUp(reach, stride * twoTiles), 1) * twoTiles;
  Layer strip = layer;
  strip.image = layer.paddedShape();
  strip.image.front() = kDynamic;
  strip.image[dim] = std::max(windows.span(dim - 1, count), count * stride);
  strip.windows.padding.assign(dim, 0);
  strip.windows.counts.back() = count;

  double strips = elementsIn({layer.image.front(), kDynamic}) / static_cast<double>(count);
  double floats = strips * elementsIn(strip.image);
  std::optional<Candidate> candidate =
      cheapestFor({setting.options, (setting.memory - (kFloatBytes * floats)) / strips}, strip);
  if (!candidate)
    return std::nullopt;
  LayerCost cost = candidate->cost;
  double kernels = cost.work[Work::Kernel];
  std::ranges::for_each(cost.work.values, [&](double &amount) { amount *= strips; });
  cost.work[Work::Kernel] = kernels;
  cost.copy(setting.profile(), Copy::Pad, elementsIn(layer.paddedShape()));
  cost.copy(setting.profile(), Copy::Transpose, floats + elementsIn(layer.resultShape(layer.outputs)), 3);
  cost.memory = (strips * cost.memory) + (kFloatBytes * floats);
  return Candidate{cost, std::bind_front(buildInStrips, layer, strip, count * stride, *candidate),
                   std::max(candidate->rank, dim + 3)};
}

} // namespace torch_layout
