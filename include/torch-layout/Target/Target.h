// What a back end can run and what it costs there, as data. Only the presets name a back end.
#pragma once

#include "torch-layout/Core/Copies.h"

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace torch_layout {

/// For each of an op's tensors, the permute that the back end applies to it; empty for none.
struct OpOrders {
  std::vector<Order> operands, results;
};

/// What a stock lowering does, and what it cannot do.
struct Lowering {
  /// What messages call it.
  std::string name;
  /// The most groups of a convolution that is not depthwise.
  int64_t maxGroups = INT64_MAX;
  /// The highest rank that its tools take. Ops are brought within it where they can be, and never refused.
  std::optional<int> maxRank;
  /// Whether transposed and 3-D convolutions may have groups.
  bool groupsEveryConvolution = true;
  bool dilatesTransposedConvolutions = true;
  /// Whether a transposed convolution may have one input and one output in each of several groups.
  bool transposesDepthwiseConvolutions = false;
  bool slicesDynamicSizes = true;
  bool reshapesDynamicSizes = true;
  bool hasFloat64 = true;
  /// The dimensions that it can sort along, negative ones from the end; empty for all.
  std::vector<int> sortDims;
  /// Whether a gather lists each element's coordinates, along one more dimension.
  bool gathersByCoordinates = false;
  bool gathersStridedSlices = false;
  /// Whether its compiler computes a gather of constants ahead of time.
  bool foldsConstantGathers = true;
  /// Whether it transposes the tensors of convolutions, pools and resizes to channels-last.
  bool takesImagesChannelsLast = false;
  /// Whether its compiler does that to convolutions, where the lowered IR does not show it.
  bool transposesConvolutionsLater = false;
  /// Whether it composes the transposes that meet, and shares equal ones.
  bool composesTransposes = false;
  /// Whether a matmul may repeat an operand over a batch, with no copy.
  bool broadcastsMatmulOperands = true;
  /// Whether it makes an integer kernel of a matmul or convolution of dequantized operands.
  bool fusesQuantizedOps = true;
  /// Whether it can run the relu on integers that the same fusion makes.
  bool hasQuantizedRelu = true;
  /// Whether the integers of a quantized tensor keep its type once lowered, which a transpose then breaks.
  bool integersStayQuantized = false;
  /// Whether moving integers takes a TOSA profile that a model of floats does not, if it only casts them.
  bool hasIntegerProfile = false;
  /// Whether this package follows it with a step that gives convolutions and pools their channels last.
  bool movesChannelsLast = false;
  /// Whether it moves permutes by rules of its own, so that nothing tells what a moved one will cost.
  bool movesPermutes = false;
};

/// The limits of the hardware.
struct Chip {
  /// The highest rank that an activation may have after lowering.
  std::optional<int> maxRank;
  /// The highest rank that a plan may bring in.
  int maxPlannedRank = 12;
  /// The keys are names of ops, as in "torch.aten.cat".
  std::map<std::string, OpOrders, std::less<>> opOrders;
  /// The dimensions that it can reduce, cat and slice along, negative ones from the end; empty for all.
  std::vector<int> reduceDims, catDims, sliceDims;
  /// The dtypes that it can transpose, as MLIR writes them, if not all.
  std::optional<std::vector<std::string>> transposeDtypes;
  /// The most dimensions, of a size above 1, that it transposes in one op.
  std::optional<int> maxTransposeRank;
  /// The largest kernel that a convolution may be given, to take in a move between space and depth. It is 0
  /// where such a convolution runs slower than the move did.
  int64_t maxKernel = 0;
  /// The largest strides of such a convolution.
  int64_t maxStride = INT64_MAX, maxTransposedStride = INT64_MAX;
  /// The largest factor of a nearest resize that it runs as one op. It is 0 if it has none.
  int64_t maxResize = 0;
  /// By name, the user's ops that work along one axis of their first operand, with the operand that gives it.
  std::map<std::string, int, std::less<>> axisOperands;

  /// Whether a batch of 3-D images is within its rank.
  bool takesVolumes() const { return maxRank.value_or(5) >= 5; }
};

/// The costs that can be measured, and the choices that follow from them.
struct Profile {
  CopyCosts costs;
  /// Whether a transpose costs only its bytes, so that two small ones may replace a large one.
  bool mayAddPermutes = true;
  /// Whether a matmul reads its weight transposed at no cost, and runs faster so.
  bool fusesWeightTransposes = true;
  /// Whether matmuls and convolutions may change to take in a permute.
  bool absorbs = true;
  /// Whether (AB)' = B'A' applies to a product with a weight.
  bool transposesWeightProducts = false;
  /// What a multiplication costs less in a matmul than in a convolution, in bytes copied.
  double matmulGain = 0;
  /// The channels that the chip moves at a time.
  int64_t lanes = 16;
  /// The most slices that one layer is decomposed into. Each takes time to compile.
  int64_t maxSlices = 49;
  /// Below this, the further ops of a convolution as a matmul cost more than its permutes did.
  int64_t minMatmulMultiplications = int64_t{1} << 16;
  /// A function whose layers have fewer multiplications and steps of pools gains nothing by channels last.
  int64_t minChannelsLastWork = int64_t{1} << 20;
  /// Smaller tensors stay in the first-level cache, in any order.
  int64_t minPinnedNormBytes = int64_t{1} << 17;
  /// The names of the rewrites that do not run.
  std::set<std::string, std::less<>> rewritesOff;
};

struct Target {
  Lowering lowering;
  Chip chip;
  Profile profile;

  /// Throws std::invalid_argument, naming the choices. A model that goes `toPyTorch` keeps only the chip.
  static Target preset(const std::string &name, const std::string &absorb, bool toPyTorch = false);
};

/// By position, the order in which arguments or results lie in memory; nothing, for the planner to choose.
using IoLayouts = std::map<int, std::optional<Order>>;

/// What the user asks of the passes.
struct Options {
  Target target;
  std::vector<std::string> pointwiseOps;
  bool channelsLastIo = false;
  bool printPlan = false;
  /// Ops that the back end takes whole, so that none may be decomposed.
  std::vector<std::string> legalOps;
  bool int32Inputs = false;
  IoLayouts inputLayouts, outputLayouts;
  /// Whether a report says what is left and why, which takes a third of the time.
  bool explains = true;
  /// If not, the passes change nothing.
  bool foldsPermutes = true;
};

} // namespace torch_layout
