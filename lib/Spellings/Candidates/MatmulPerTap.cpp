// Rewrites a convolution as a sum of one matmul for each tap, which needs no windows. With the padded image
// as one list of pixels, a tap meets a run of them that lies in one piece. When: It has no groups, a stride
// of 1 and at most 49 taps, and only its batch and its first spatial size may be dynamic.
#include "torch-layout/Spellings/WeightProduct.h"

namespace torch_layout {

namespace {

using namespace torch;

ir::Value buildPerTap(const Setting &setting, const Layer &layer, Builder &builder, ir::Value image,
                      ir::Value weight) {
  const SlidingWindows &windows = layer.windows;
  int rank = windows.rank();
  auto [before, after] = windows.pads(layer.image);
  // One more line of zeros lets the last run end within the image.
  int64_t spare = rank > 1 ? 1 : 0;
  after[1] += spare;
  image = builder.pad(image, before, after, builder.real(0));
  Shape shape = shapeOf(image);
  Shape offsets{0};
  for (int dim = 0; dim < rank; ++dim)
    offsets = allSums(offsets, multiples(windows.kernel[dim],
                                         windows.dilation[dim] * strideOf(shape, dim + 1) / shape.back()));

  int64_t lostLines = windows.reach(0) + spare;
  int64_t lost = lostLines * strideOf(shape, 1) / shape.back();
  ir::Value pixels = builder.merge(image, 1, rank);
  ir::Value byTap = builder.permute(builder.merge(weight, 2, rank + 1), {2, 0, 1});
  ir::Value sum;
  for (int64_t tap = 0; tap < layer.taps(); ++tap) {
    ir::Value run = builder.trim(pixels, 1, offsets[tap], lost - offsets[tap]);
    ir::Value filters = builder.merge(builder.slice(byTap, 0, tap, tap + 1), 0, 1);
    ir::Value term =
        WeightProduct(setting, shapeOf(run), layer.outputs, layer.weight).build(builder, run, filters);
    sum = sum ? builder.add(term, sum) : term;
  }
  std::vector<ir::Value> sizes =
      mapped(range(1, rank + 1), [&](int dim) { return builder.size(image, dim); });
  sizes.front() = builder.plus(sizes.front(), -lostLines);
  sum = builder.split(sum, 1, sizes);
  for (int dim = 1; dim < rank; ++dim)
    sum = builder.slice(sum, dim + 1, 0, windows.counts[dim]);
  return sum;
}

} // namespace

std::optional<Candidate> matmulPerTap(const Setting &setting, const Layer &layer) {
  const SlidingWindows &windows = layer.windows;
  Shape line = layer.paddedShape();
  line = {line.begin() + 2, line.end() - 1};
  if (!layer.isDense() || product(windows.stride) > 1 || layer.taps() == 1 ||
      layer.taps() > setting.profile().maxSlices || !isStatic(line))
    return std::nullopt;
  Shape run{layer.image.front(), multiply(windows.counts.front(), product(line)), layer.inputs()};
  double written = elementsIn({run[0], windows.counts.front(), product(line), layer.outputs});
  LayerCost cost = layer.paddingCost(setting.profile());
  LayerCost product = WeightProduct(setting, run, layer.outputs, layer.weight).cost;
  if (run[1] == kDynamic)
    std::ranges::for_each(product.work.values,
                          [&](double &amount) { amount *= elementsIn(withLeadingOnes(line, 3)); });
  for (int64_t tap = 0; tap < layer.taps(); ++tap)
    cost += product;
  // IREE holds all the products, and then reads them for the sum.
  cost.work[Work::Byte] += kFloatBytes * written * static_cast<double>(layer.taps() - 1);
  cost.memory += kFloatBytes * written * static_cast<double>(layer.taps() - 1);
  return Candidate{cost, std::bind_front(buildPerTap, setting, layer)};
}

} // namespace torch_layout
