// Rewrites a transposed convolution as a direct one with a set of channels for each phase of the stride,
// which a depth to space then weaves together. It multiplies none of the zeros between pixels. Phases that
// meet fewer taps than others get a convolution of their own. When: The target has a `matmul_gain`, and the
// convolution is of floats, with a dilation of 1 and a kernel no smaller than its stride.
#include "torch-layout/Spellings/Layer.h"
#include "torch-layout/Spellings/Spellings.h"
#include "torch-layout/Torch/ChannelsLast.h"
#include "torch-layout/Torch/Movement.h"
#include "torch-layout/Torch/Views.h"

namespace torch_layout {

namespace {

using namespace torch;

/// Along one dimension, some phases in a row that meet equally many taps.
struct Phases {
  int64_t first, count, taps;
};

std::vector<Phases> phasesOf(int64_t kernel, int64_t stride) {
  int64_t longer = kernel % stride;
  Phases rest{longer, stride - longer, kernel / stride};
  return longer == 0 ? std::vector{rest} : std::vector{Phases{0, longer, rest.taps + 1}, rest};
}

/// Each choice of phases along every dimension, which gets a direct convolution.
std::vector<std::vector<Phases>> partsOf(const SlidingWindows &windows) {
  std::vector<std::vector<Phases>> parts{{}};
  for (int dim = 0; dim < windows.rank(); ++dim) {
    std::vector<std::vector<Phases>> longer;
    for (const std::vector<Phases> &part : parts)
      for (Phases phases : phasesOf(windows.kernel[dim], windows.stride[dim]))
        longer.emplace_back(part).push_back(phases);
    parts = std::move(longer);
  }
  return parts;
}

/// For each group, [C, F, taps...] as [phases × F, C, taps of a phase...], with those reversed.
ir::Value directWeight(Builder &builder, const Layer &layer, const std::vector<Phases> &phases,
                       ir::Value weight) {
  SlidingWindows windows = layer.windows();
  Shape firsts{0};
  Shape steps{0};
  Shape shape{layer.outputs(), layer.inputsPerGroup()};
  for (int dim = 0; dim < windows.rank(); ++dim) {
    auto [first, count, taps] = phases[dim];
    int64_t unit = strideOf(windows.kernel, dim);
    int64_t step = windows.stride[dim] * unit;
    firsts = allSums(firsts, allSums({first * unit}, multiples(count, unit)));
    steps = allSums(steps, allSums({(taps - 1) * step}, multiples(taps, -step)));
    shape.front() *= count;
    shape.push_back(taps);
  }
  Shape picks = allSums(firsts, steps);
  weight = builder.merge(weight, 2, windows.rank() + 1);
  weight = std::ssize(picks) == layer.taps() && literalBehind(builder.lookups(), weight) != nullptr
               ? reorder(builder.lookups(), builder, weight, shapeOf(weight), 2, {picks.begin(), picks.end()})
               : builder.indexSelect(weight, 2, builder.integers({std::ssize(picks)}, picks));
  return rearrange(builder, weight,
                   {layer.groups, shape[1], layer.outputsPerGroup(), std::ssize(firsts), std::ssize(steps)},
                   {0, 3, 2, 1, 4}, shape);
}

/// As [N, positions, phases, positions, phases..., F]. All parts get as many positions as the first.
ir::Value buildPart(Builder &builder, const Layer &layer, const std::vector<Phases> &part, ir::Value image,
                    ir::Value weight) {
  int rank = layer.spatialRank();
  Convolution direct{.input = toChannelsFirst(builder, image),
                     .weight = directWeight(builder, layer, part, weight),
                     .stride = Shape(rank, 1),
                     .padding = mapped(part, [](Phases phases) { return phases.taps - 1; }),
                     .dilation = Shape(rank, 1),
                     .outputPadding = Shape(rank, 0),
                     .groups = layer.groups,
                     .dtype = image.type().tensorDtype()};
  ir::Value result = toChannelsLast(builder, direct.build(builder));
  if (layer.groups > 1) {
    int64_t outputs = layer.outputsPerGroup();
    result =
        builder.split(result, rank + 1,
                      {builder.integer(layer.groups),
                       builder.integer(shapeOf(result).back() / layer.outputs()), builder.integer(outputs)});
    result = builder.merge(builder.permute(result, swapWithNext(rank + 4, rank + 1)), rank + 1, rank + 3);
  }
  std::vector<ir::Value> sizes = mapped(part, [&](Phases phases) { return builder.integer(phases.count); });
  sizes.push_back(builder.integer(layer.outputs()));
  Order woven{0};
  Shape missing(2 * (size_t{1} + rank), 0);
  for (int dim = 0; dim < rank; ++dim) {
    woven.append({1 + dim, 1 + rank + dim});
    missing[1 + (2 * dim)] = part[dim].first > 0 ? 1 : 0;
  }
  woven.push_back((2 * rank) + 1);
  result = builder.permute(builder.split(result, rank + 1, sizes), woven);
  return builder.pad(result, Shape(missing.size(), 0), missing, builder.real(0));
}

ir::Value buildByPhases(Builder &builder, const Layer &layer, ir::Value image, ir::Value weight) {
  SlidingWindows windows = layer.windows();
  std::vector<ir::Value> pieces = mapped(partsOf(windows), [&](const std::vector<Phases> &part) {
    return buildPart(builder, layer, part, image, weight);
  });
  for (int dim = windows.rank(); dim-- > 0;) {
    int64_t count = std::ssize(phasesOf(windows.kernel[dim], windows.stride[dim]));
    std::vector<ir::Value> joined;
    for (auto first = pieces.begin(); first != pieces.end(); first += count)
      joined.push_back(builder.cat({first, first + count}, 2 + (2 * dim)));
    pieces = std::move(joined);
  }
  ir::Value result = pieces.front();
  for (int dim = 0; dim < windows.rank(); ++dim) {
    int64_t kernel = windows.kernel[dim];
    int64_t stride = windows.stride[dim];
    int64_t excess =
        (divideUp(kernel, stride) * stride) - kernel + windows.padding[dim] - layer.outputPadding[dim];
    result = builder.pad(builder.merge(result, dim + 1, dim + 2), dim + 1, 0, std::max<int64_t>(-excess, 0));
    result = builder.trim(result, dim + 1, windows.padding[dim], std::max<int64_t>(excess, 0));
  }
  return result;
}

bool hasPhases(const Target &target, const Layer &layer) {
  int rank = std::max(2 * (layer.spatialRank() + 1), layer.groups > 1 ? layer.spatialRank() + 4 : 0);
  return layer.transposed && layer.chains.empty() && product(layer.dilation) == 1 &&
         std::ranges::equal(layer.windows().kernel, layer.stride, std::greater_equal()) &&
         rank <= target.chip.maxRank.value_or(rank);
}

} // namespace

bool transposedByPhases(Workspace &work) { return replaceLayers(work, hasPhases, buildByPhases); }

} // namespace torch_layout
