// Rewrites a convolution as a product of its windows and its filters; with groups, as a batch of them. The
// windows are a view, a cat of slices or a gather, and are taken in bands so that few exist at a time. An
// integer kernel stays one. When: The convolution is not depthwise, and its windows fit the bound on memory.
#include "torch-layout/Spellings/WeightProduct.h"
#include "torch-layout/Torch/ChannelsLast.h"

namespace torch_layout {

namespace {

using namespace torch;

/// Beyond so many taps, one cat for each dimension takes less time to compile than it loses.
constexpr int64_t kMostTapsAtOnce = 9;

enum class Windowing : uint8_t { Tiles, OneCat, CatPerDim, CatOfCats, Gather };

struct Banding {
  Layer layer;
  Windowing windowing;
  /// The bands are so many entries of the batch, if that is dimension 0, or of the first spatial dimension.
  int bandDim = 0;
  int64_t bandSize = kDynamic;
};

/// For a long 1-D kernel, the taps of the inner cat. The outer one joins runs of them.
int64_t innerTaps(int64_t taps) { return largestDivisor(taps, static_cast<int64_t>(std::sqrt(taps))); }

int64_t slicesFor(Windowing windowing, const Shape &kernel) {
  if (windowing == Windowing::CatOfCats)
    return innerTaps(kernel.front()) + (kernel.front() / innerTaps(kernel.front()));
  if (windowing == Windowing::CatPerDim)
    return std::reduce(kernel.begin(), kernel.end());
  return windowing == Windowing::OneCat ? product(kernel) : 1;
}

std::optional<Windowing> chooseWindowing(const Profile &profile, const Layer &layer) {
  const SlidingWindows &windows = layer.windows;
  if (layer.taps() == 1)
    return Windowing::OneCat;
  if (isStatic(windows.counts) && windows.tile({layer.image.begin() + 1, layer.image.end() - 1}))
    return Windowing::Tiles;
  Windowing cats =
      layer.taps() <= kMostTapsAtOnce || windows.rank() == 1 ? Windowing::OneCat : Windowing::CatPerDim;
  if (windows.rank() == 1 && layer.taps() > profile.maxSlices)
    cats = Windowing::CatOfCats;
  bool maySlice = slicesFor(cats, windows.kernel) <= profile.maxSlices;
  bool prefersGather = profile.costs.of(Copy::Gather, 1024) < profile.costs.of(Copy::Cat, 1024);
  if (isStatic(windows.counts) && (prefersGather || !maySlice))
    return Windowing::Gather;
  return maySlice ? std::optional(cats) : std::nullopt;
}

ir::Value windowsOf(Builder &builder, const SlidingWindows &windows, Windowing windowing, ir::Value image) {
  int channels = windows.rank() + 1;
  if (windowing == Windowing::Tiles || windowing == Windowing::Gather)
    return windowing == Windowing::Tiles ? windows.tiles(builder, image) : windows.gathered(builder, image);
  if (windowing == Windowing::OneCat)
    return builder.cat(windows.taps(builder, image), channels);
  if (windowing == Windowing::CatOfCats) {
    int64_t run = innerTaps(windows.kernel.front());
    int64_t length = shapeOf(image)[1];
    SlidingWindows inner{{run}, {1}, {0}, windows.dilation, {length}};
    inner.counts.front() -= length == kDynamic ? 0 : inner.reach(0);
    SlidingWindows outer{{windows.kernel.front() / run},
                         windows.stride,
                         {0},
                         {run * windows.dilation.front()},
                         windows.counts};
    return builder.cat(outer.taps(builder, builder.cat(inner.taps(builder, image), channels)), channels);
  }
  for (int dim = windows.rank(); dim-- > 0;)
    image = builder.cat(windows.tapsAlong(builder, image, dim), channels);
  return image;
}

/// The stock lowering finds a kernel only right after its dequantizes.
ir::Value integerProduct(Builder &builder, const Layer &layer, ir::Value windows, ir::Value filters) {
  int last = rankOf(windows) - 2;
  ir::Value rows = dequantizeAs(builder, layer.chains[0], builder.merge(windows, 0, last));
  ir::Value columns = dequantizeAs(builder, layer.chains[1], builder.permute(filters, {1, 0}));
  ir::Value sums =
      builder.matmul(rows, columns, builder.reshaped(rows, {shapeOf(rows).front(), layer.outputs}));
  markIntegerKernel(builder.lookups(), sums.definingOp());
  return builder.split(sums, 0,
                       mapped(range(0, last + 1), [&](int dim) { return builder.size(windows, dim); }));
}

ir::Value buildMatmulOfWindows(const Setting &setting, const Banding &plan, Builder &builder, ir::Value image,
                               ir::Value weight) {
  const Layer &layer = plan.layer;
  SlidingWindows windows = layer.windows;
  int channels = windows.rank() + 1;
  ir::Value groups = builder.integer(layer.groups);
  ir::Value filters = builder.merge(toChannelsLast(builder, weight), 1, channels);
  ir::Value batch = builder.size(image, 0);
  if (layer.groups > 1) {
    filters = builder.split(filters, 0, {groups, builder.integer(layer.outputs / layer.groups)});
    image = builder.split(image, channels, {groups, builder.integer(layer.inputs() / layer.groups)});
    image = builder.merge(builder.permute(image, moveDim(channels + 2, channels, 0)), 0, 1);
  }
  image =
      windows.padded(builder, image, layer.chains.empty() ? builder.real(0) : zeroPointOf(layer.chains[0]));

  auto convolve = [&](ir::Value band) {
    ir::Value left = windowsOf(builder, windows, plan.windowing, band);
    if (!layer.chains.empty())
      return integerProduct(builder, layer, left, filters);
    if (layer.groups > 1)
      left = builder.split(left, 0, {groups, batch});
    return WeightProduct(setting, shapeOf(left), layer.outputs / layer.groups, layer.weight, layer.groups > 1)
        .build(builder, left, filters);
  };
  std::vector<ir::Value> bands;
  int64_t whole = layer.resultShape(1)[plan.bandDim];
  for (int64_t first = 0; plan.bandSize != kDynamic && first < whole; first += plan.bandSize) {
    int64_t size = std::min(plan.bandSize, whole - first);
    if (plan.bandDim == 0) {
      bands.push_back(convolve(builder.slice(image, 0, first, first + size)));
      continue;
    }
    int64_t begin = first * windows.stride[0];
    windows.counts[0] = size;
    bands.push_back(convolve(builder.slice(image, 1, begin, begin + windows.span(0, size))));
  }
  ir::Value result =
      bands.empty() ? convolve(image) : builder.cat(bands, plan.bandDim + (layer.groups > 1 ? 1 : 0));
  if (layer.groups == 1)
    return result;
  return builder.merge(builder.permute(result, moveDim(channels + 2, 0, channels)), channels, channels + 1);
}

std::optional<Candidate> byWindows(const Setting &setting, const Layer &layer) {
  const Profile &profile = setting.profile();
  bool isInteger = !layer.chains.empty();
  std::optional<Windowing> windowing = chooseWindowing(profile, layer);
  if (!windowing)
    return std::nullopt;
  Banding plan{layer, *windowing};
  Shape left = layer.resultShape(layer.taps() * layer.inputs() / layer.groups);
  bool isView = layer.taps() == 1 && product(layer.windows.stride) == 1;
  double floats = isView ? 0 : elementsIn(left) * static_cast<double>(layer.groups);
  int64_t slices = slicesFor(*windowing, layer.windows.kernel);

  LayerCost cost = layer.paddingCost(profile);
  double earlier =
      *windowing == Windowing::CatPerDim ? floats / static_cast<double>(layer.windows.kernel.front()) : 0;
  auto bandsWithin = [&](double bytes, int64_t mostSlices) {
    double wanted = std::ceil(kFloatBytes * (floats + earlier) / std::max(bytes, 1.0));
    return static_cast<int64_t>(
        std::min(wanted, static_cast<double>(std::min(kMostBands, mostSlices / slices))));
  };
  // Each band reads all the filters again, so it should be no smaller than they are. The bound on memory is
  // worth more slices, since without them the layer would stay as it is.
  double preferred = std::max(static_cast<double>(profile.maxWindowBytes), kFloatBytes * layer.weights());
  double room = 0.9 * (setting.memory - cost.memory);
  // With groups, what computes the image cannot write into its pad, and IREE holds two bands at a time.
  if (layer.groups > 1) {
    room -= kFloatBytes * elementsIn(layer.image);
    room /= bandsWithin(room, 3 * profile.maxSlices) > 1 ? 2 : 1;
  }
  int64_t bands = *windowing == Windowing::Tiles
                      ? 1
                      : std::max(bandsWithin(std::min(preferred, setting.memory / 2), profile.maxSlices),
                                 bandsWithin(room, 3 * profile.maxSlices));
  plan.bandDim = layer.groups == 1 && left.front() >= bands ? 0 : 1;
  if (int64_t whole = left[plan.bandDim]; bands > 1 && whole != kDynamic) {
    left[plan.bandDim] = plan.bandSize = divideUp(whole, bands);
    bands = divideUp(whole, plan.bandSize);
  } else {
    bands = 1;
  }

  double written = elementsIn(layer.resultShape(layer.outputs));
  Copy kind = *windowing == Windowing::Gather ? Copy::Gather : Copy::Cat;
  if (!isView)
    cost.copy(profile, *windowing == Windowing::Tiles ? Copy::Transpose : kind, floats + earlier,
              static_cast<double>(slices * bands));
  if (layer.groups > 1) {
    cost.copy(profile, Copy::Transpose, elementsIn(layer.image) + written, 2);
    left.insert(left.begin(), layer.groups);
  }
  if (isInteger)
    cost.compute(Work::IntegerMatmul, elementsIn(layer.resultShape(1)) * layer.weights(), written);
  for (int64_t band = 0; !isInteger && band < bands; ++band)
    cost += WeightProduct(setting, left, layer.outputs / layer.groups, layer.weight, layer.groups > 1).cost;
  cost.memory += kFloatBytes * (floats + earlier) / static_cast<double>(bands);
  int rank = layer.windows.rank();
  return Candidate{cost, std::bind_front(buildMatmulOfWindows, setting, plan),
                   (*windowing == Windowing::Tiles ? 2 * rank : rank) + (layer.groups > 1 ? 3 : 2)};
}

} // namespace

std::optional<Candidate> matmulOfWindows(const Setting &setting, const Layer &layer) {
  if (layer.kind != Layer::Convolution ||
      (layer.groups > 1 && (layer.isDepthwise() || !layer.chains.empty())))
    return std::nullopt;
  std::optional<Candidate> best = byWindows(setting, layer);
  // A few more windows in each line may fill the tiles, with no second copy to pad them.
  int64_t width = layer.windows.counts.back();
  Layer wider = layer;
  for (int64_t more = 1; best && width != kDynamic && more < setting.tileRows(); ++more) {
    wider.windows.counts.back() = width + more;
    std::optional<Candidate> whole = byWindows(setting, wider);
    if (!whole || setting.rankOf(whole->cost) >= setting.rankOf(best->cost))
      continue;
    best = whole;
    best->build = [build = whole->build, width](Builder &builder, ir::Value image, ir::Value weight) {
      return builder.slice(build(builder, image, weight), rankOf(image) - 2, 0, width);
    };
  }
  return best;
}

} // namespace torch_layout
