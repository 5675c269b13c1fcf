#include "torch-layout/Target/Target.h"

#include <stdexcept>

namespace torch_layout {

namespace {

Profile graphOfKernels() {
  return {.mayAddPermutes = false, .rewritesOff = {"convolution-as-matmul", "embedding-as-index-select"}};
}

/// The costs were measured with XLA on a CPU.
Target stablehlo() {
  Target target{{.name = "StableHLO",
                 .transposesDepthwiseConvolutions = true,
                 .reshapesDynamicSizes = false,
                 .transposesConvolutionsLater = true,
                 .fusesQuantizedOps = false,
                 .integersStayQuantized = true},
                {},
                graphOfKernels()};
  target.profile.costs.perByte[static_cast<size_t>(Copy::Gather)] = 4;
  return target;
}

Target tosa() {
  Lowering lowering{.name = "TOSA", .maxGroups = 31, .maxRank = 6, .sortDims = {-1}};
  lowering.groupsEveryConvolution = lowering.dilatesTransposedConvolutions = lowering.hasFloat64 = false;
  lowering.slicesDynamicSizes = lowering.reshapesDynamicSizes = lowering.foldsConstantGathers = false;
  lowering.broadcastsMatmulOperands = lowering.hasQuantizedRelu = false;
  lowering.gathersByCoordinates = lowering.gathersStridedSlices = lowering.hasIntegerProfile = true;
  lowering.takesImagesChannelsLast = lowering.composesTransposes = true;
  Profile profile = graphOfKernels();
  // Its lowering of a gather computes and stores a 32-bit index for each dimension of each element.
  profile.costs.perByte[static_cast<size_t>(Copy::Gather)] = 8;
  // Each of its ops is a kernel of its own, and a matmul is as fast with its weight on the left.
  profile.transposesWeightProducts = true;
  profile.fusesWeightTransposes = false;
  // The limits are those of the 8K level.
  return {lowering, {.maxPlannedRank = 6, .maxKernel = 8192}, profile};
}

/// No lowering follows, and layers stay, for quantizers and delegates to match.
Target pytorch(const Chip &chip) {
  Profile profile = graphOfKernels();
  profile.rewritesOff.insert(
      {"scale-smaller-operand", "spell-out-windows", "state-layouts", "sum-in-blocks"});
  return {{.name = "PyTorch", .transposesDepthwiseConvolutions = true, .fusesQuantizedOps = false},
          chip,
          profile};
}

} // namespace

Target Target::preset(const std::string &name, const std::string &absorb, bool toPyTorch) {
  // The fields' defaults are those of linalg.
  Target target{{.name = "linalg"}};
  if (name == "tosa" || name == "stablehlo")
    target = name == "tosa" ? tosa() : stablehlo();
  else if (name != "linalg")
    throw std::invalid_argument("unknown target '" + name + "': expected linalg, tosa or stablehlo");
  if (toPyTorch)
    target = pytorch(target.chip);
  if (absorb == "auto")
    return target;
  if (absorb != "none" && absorb != "all")
    throw std::invalid_argument("unknown absorb '" + absorb + "': expected none, auto or all");
  // Bytes alone count.
  Profile &profile = target.profile;
  target.lowering.transposesConvolutionsLater = false;
  profile.absorbs = absorb == "all";
  if (profile.absorbs)
    profile.transposesWeightProducts = true;
  else
    profile.rewritesOff.insert({"convolution-as-matmul", "depth-to-space-into-convolution",
                                "regroup-positions", "regroup-queries", "route-channels",
                                "space-to-depth-into-convolution"});
  return target;
}

} // namespace torch_layout
