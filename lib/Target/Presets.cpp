#include "torch-layout/Target/Target.h"

#include <stdexcept>

namespace torch_layout {

namespace {

/// The fields' defaults are those of linalg, as measured with IREE on a CPU.
Target backEnd(const std::string &name) {
  if (name == "linalg")
    return {.lowering = "linalg"};
  Target graphOfKernels{
      .lowering = "StableHLO",
      .reshapesDynamicSizes = false,
      .fusesQuantizedOps = false,
      .integersStayQuantized = true,
      .mayAddPermutes = false,
      .matmulGain = 0,
      .matmulTile = std::nullopt,
      .rewritesOff = {"convolution-as-matmul", "embedding-as-index-select", "pin-lone-norms"}};
  if (name == "stablehlo") {
    // As measured with XLA on a CPU.
    Target stablehlo = graphOfKernels;
    stablehlo.transposesConvolutionsLater = true;
    stablehlo.costs.perByte[static_cast<size_t>(Copy::Gather)] = 4;
    return stablehlo;
  }
  if (name != "tosa")
    throw std::invalid_argument("unknown target '" + name + "': expected linalg, tosa or stablehlo");
  Target tosa = graphOfKernels;
  tosa.lowering = "TOSA";
  tosa.maxPlannedRank = 6; // That of the 8K level.
  tosa.fusesQuantizedOps = tosa.hasIntegerProfile = true;
  tosa.hasQuantizedRelu = tosa.integersStayQuantized = tosa.foldsConstantGathers = false;
  // Its lowering of a gather computes and stores a 32-bit index for each dimension of each element.
  tosa.costs.perByte[static_cast<size_t>(Copy::Gather)] = 8;
  tosa.gathersStridedSlices = true;
  tosa.sortDims = {-1};
  // Each of its ops is a kernel of its own, and a matmul is as fast with its weight on the left.
  tosa.transposesWeightProducts = true;
  tosa.takesImagesChannelsLast = tosa.composesTransposes = true;
  tosa.broadcastsMatmulOperands = tosa.fusesWeightTransposes = false;
  tosa.maxResamplingKernel = 8192; // That of the 8K level.
  tosa.maxGroups = 31;
  tosa.groupsEveryConvolution = tosa.dilatesTransposedConvolutions = false;
  tosa.slicesDynamicSizes = tosa.hasFloat64 = false;
  tosa.gathersByCoordinates = true;
  return tosa;
}

} // namespace

Target Target::preset(const std::string &name, const std::string &absorb) {
  Target target = backEnd(name);
  if (absorb != "auto") {
    target.matmulGain = 0;
    target.matmulTile.reset();
    target.transposesConvolutionsLater = false;
  }
  if (absorb == "none") {
    target.absorbs = false;
    target.rewritesOff.insert(
        {"depth-to-space-into-convolution", "regroup-positions", "space-to-depth-into-convolution"});
    target.rewritesOff.insert(
        {"convolution-as-matmul", "pin-lone-norms", "regroup-queries", "route-channels"});
  } else if (absorb == "all") {
    // Bytes alone count.
    target.transposesWeightProducts = true;
    target.rewritesOff.insert("pin-lone-norms");
  } else if (absorb != "auto") {
    throw std::invalid_argument("unknown absorb '" + absorb + "': expected none, auto or all");
  }
  return target;
}

} // namespace torch_layout
