// A convolution or a pool, and the ways to compute it with channels last.
#pragma once

#include "torch-layout/Spellings/LayerCost.h"
#include "torch-layout/Torch/Quantized.h"
#include "torch-layout/Torch/SlidingWindows.h"

namespace torch_layout {

struct Layer {
  enum Kind : uint8_t { Convolution, TransposedConvolution, MaxPool, SumPool };
  /// A literal is also a constant.
  enum Weight : uint8_t { Variable, Constant, Literal };

  Kind kind;
  /// The input, with channels last. The batch and the spatial sizes may be dynamic.
  Shape image;
  torch::SlidingWindows windows;
  /// A pool has a group for each channel.
  int64_t groups, outputs;
  Weight weight = Literal;
  /// Only a transposed convolution has this.
  Shape outputPadding;
  /// Whether the image or the weight comes from a dequantize.
  bool isDequantized = false;
  /// For an integer kernel, how the image and the weight are dequantized. Candidates then get their integers.
  std::vector<torch::QuantizedChain> chains;

  int64_t inputs() const { return image.back(); }
  int64_t taps() const { return product(windows.kernel); }
  bool isDense() const { return kind == Convolution && groups == 1 && chains.empty(); }
  bool isPointwise() const {
    return isDense() && taps() == 1 && product(windows.stride) == 1 && std::ranges::max(windows.padding) == 0;
  }
  bool isDepthwise() const {
    return kind != TransposedConvolution && groups == inputs() && groups == outputs && chains.empty();
  }
  /// IREE drops a dimension of size 1, and no longer knows the op for a 2-D convolution.
  bool staysConvolution() const {
    return windows.rank() == 2 && inputs() > 1 && std::ranges::min(windows.kernel) > 1 &&
           std::ranges::count(windows.counts, 1) == 0;
  }
  Shape resultShape(int64_t channels) const;
  /// As written, a transposed convolution also has zeros between its pixels.
  Shape paddedShape() const;
  double weights() const { return elementsIn({outputs, inputs() / groups, taps()}); }
  /// The cost of `windows.padded`.
  LayerCost paddingCost(const Profile &profile) const;
  /// What the back end's own convolution reads of the weight from beyond the cache.
  double weightBytesOfAConvolution(const Profile &profile) const;
  /// `cost`, with what the bytes take more if the layer outgrows the caches.
  LayerCost withFarBytes(const Profile &profile, LayerCost cost) const;
  /// The cost of the layer if it keeps its channels first.
  LayerCost costAsWritten(const Target &target) const;
};

struct Candidate {
  LayerCost cost;
  /// Takes the image, and the weight as PyTorch holds it, or null. The result has no bias yet.
  std::function<ir::Value(torch::Builder &, ir::Value image, ir::Value weight)> build;
  /// The highest rank among its activations.
  int rank = 0;
  std::string_view name;
};

/// What the candidates of one function must keep to.
struct Setting {
  const Options &options;
  /// The bound on `LayerCost::memory`.
  double memory;

  const Target &target() const { return options.target; }
  const Profile &profile() const { return options.target.profile; }
  int64_t tileRows() const { return profile().matmulTile.value_or(MatmulTile()).rows; }
  /// Lower is better: what fits the bound comes first.
  std::pair<bool, double> rankOf(const LayerCost &cost) const {
    return {cost.memory > memory, cost.price(profile())};
  }
};

/// Offers one way to compute a layer, or nothing if that way does not apply.
using CandidateFunction = std::optional<Candidate>(const Setting &, const Layer &);
CandidateFunction directConvolution, directDepthwise, matmulOfWindows, matmulPerTap, staticStrips,
    sumOfSlices, transposedByPhases, winograd;

bool isCandidate(std::string_view name);
/// The candidates that apply, and that are not turned off.
std::vector<Candidate> candidatesFor(const Setting &setting, const Layer &layer);
std::optional<Candidate> cheapestFor(const Setting &setting, const Layer &layer);

} // namespace torch_layout
