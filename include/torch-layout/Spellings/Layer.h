// A convolution that is to be computed by other ops, for a target with a `matmul_gain`.
#pragma once

#include "torch-layout/Layout/Workspace.h"
#include "torch-layout/Torch/Convolution.h"
#include "torch-layout/Torch/Quantized.h"

namespace torch_layout {

struct Layer : torch::Convolution {
  /// For an integer kernel, how the image and the weight are dequantized.
  std::vector<torch::QuantizedChain> chains;

  int64_t outputs() const { return outputsPerGroup() * groups; }
  int64_t taps() const { return product(windows().kernel); }
  bool isDepthwise() const { return inputsPerGroup() == 1 && outputsPerGroup() == 1; }
};

/// Takes the image with its channels last, and the weight as PyTorch holds it. Both are of float32, or are
/// the integers of an integer kernel. The result has its channels last, and no bias yet.
using LayerBuilder = ir::Value(torch::Builder &, const Layer &, ir::Value image, ir::Value weight);

/// Replaces each convolution of floats of 16 or 32 bits that `applies` to, if the target has a `matmul_gain`.
bool replaceLayers(Workspace &work, bool (*applies)(const Target &, const Layer &), LayerBuilder *build);

} // namespace torch_layout
