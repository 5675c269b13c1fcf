#include "torch-layout/Spellings/Layer.h"

namespace torch_layout {

namespace {

/// The first of two that cost the same is taken.
constexpr auto kCandidates = std::to_array<std::pair<std::string_view, CandidateFunction *>>({
    {"direct-convolution", directConvolution},
    {"direct-depthwise", directDepthwise},
    {"matmul-of-windows", matmulOfWindows},
    {"matmul-per-tap", matmulPerTap},
    {"sum-of-slices", sumOfSlices},
    {"winograd", winograd},
    {"static-strips", staticStrips},
    {"transposed-by-phases", transposedByPhases},
});

} // namespace

Shape Layer::resultShape(int64_t channels) const {
  Shape shape = image;
  std::ranges::copy(windows.counts, shape.begin() + 1);
  shape.back() = channels;
  return shape;
}

Shape Layer::paddedShape() const {
  if (kind == TransposedConvolution)
    return resultShape(inputs());
  auto [before, after] = windows.pads(image);
  Shape shape = image;
  for (size_t dim = 0; dim < shape.size(); ++dim)
    shape[dim] += shape[dim] == kDynamic ? 0 : before[dim] + after[dim];
  return shape;
}

LayerCost Layer::paddingCost(const Profile &profile) const {
  LayerCost cost;
  if (paddedShape() != image || std::ranges::max(windows.padding) > 0) {
    cost.copy(profile, Copy::Pad, elementsIn(paddedShape()));
    cost.memory = kFloatBytes * elementsIn(paddedShape());
  }
  return cost;
}

double Layer::weightBytesOfAConvolution(const Profile &profile) const {
  double bytes = kFloatBytes * weights();
  // It strides through them, which crowds them into some of the cache's sets.
  bool fits = 2 * bytes <= static_cast<double>(profile.cacheBytes);
  return bytes * (fits ? 1 : std::max(elementsIn(resultShape(1)) / kRowsPerPass, 1.0));
}

LayerCost Layer::withFarBytes(const Profile &profile, LayerCost cost) const {
  double held = cost.memory + (kFloatBytes * (elementsIn(image) + elementsIn(resultShape(outputs))));
  cost.work[Work::FarByte] = held > static_cast<double>(profile.lastCacheBytes) ? cost.work[Work::Byte] : 0;
  return cost;
}

LayerCost Layer::costAsWritten(const Target &target) const {
  const Profile &profile = target.profile;
  int64_t rows = profile.matmulTile.value_or(MatmulTile()).rows;
  double positions = elementsIn(resultShape(1));
  // The size that is assumed is the input's.
  for (int dim = 0; kind == TransposedConvolution && dim < windows.rank(); ++dim)
    positions *= static_cast<double>(windows.counts[dim] == kDynamic ? windows.stride[dim] : 1);
  double written = elementsIn(resultShape(outputs));
  LayerCost cost = paddingCost(profile);
  bool isPlain =
      product(windows.stride) == 1 && staysConvolution() && outputs > 1 && windows.counts.back() != kDynamic;
  Work work = isPlain ? Work::Convolution : Work::StridedConvolution;
  if (isDequantized && (taps() > 1 || !chains.empty())) {
    work = Work::IntegerConvolution;
  } else if (kind != Convolution) {
    work = kind == TransposedConvolution ? Work::TransposedConvolution : Work::Pool;
  } else if (groups > 1) {
    work = isDepthwise() ? Work::DepthwiseConvolution : Work::GroupedConvolution;
  } else if (isPointwise() && isStatic(windows.counts) && !profile.matmulGain) {
    // It will be the weight times the image.
    double efforts =
        Tiling::exact(outputs, rows).effort * Tiling::exact(product(windows.counts), profile.lanes).effort;
    cost.work[Work::WeightByte] += kFloatBytes * weights();
    return cost.compute(Work::Matmul, elementsIn({image.front(), inputs()}) * efforts, written);
  }
  if (work == Work::Convolution && !profile.matmulGain)
    cost.work[Work::WeightByte] += weightBytesOfAConvolution(profile);
  // A vector runs along the width.
  Tiling width = Tiling::exact(windows.counts.back(), rows);
  double waste = work == Work::Convolution ? width.effort / elementsIn({1, width.size}) : 1;
  return cost.compute(work, positions * weights() * waste, written);
}

bool isCandidate(std::string_view name) {
  return std::ranges::any_of(kCandidates, [&](const auto &entry) { return entry.first == name; });
}

std::vector<Candidate> candidatesFor(const Setting &setting, const Layer &layer) {
  std::vector<Candidate> found;
  int maxRank = setting.target().chip.maxRank.value_or(Order::kCapacity);
  for (auto [name, offer] : kCandidates) {
    std::optional<Candidate> candidate =
        setting.profile().rewritesOff.contains(name) ? std::nullopt : offer(setting, layer);
    if (candidate && candidate->cost.memory <= setting.memory && candidate->rank <= maxRank)
      found.push_back({layer.withFarBytes(setting.profile(), candidate->cost), std::move(candidate->build),
                       candidate->rank, name});
  }
  return found;
}

std::optional<Candidate> cheapestFor(const Setting &setting, const Layer &layer) {
  std::vector<Candidate> all = candidatesFor(setting, layer);
  auto best = std::ranges::min_element(
      all, {}, [&](const Candidate &one) { return one.cost.price(setting.profile()); });
  return best == all.end() ? std::nullopt : std::optional(std::move(*best));
}

} // namespace torch_layout
