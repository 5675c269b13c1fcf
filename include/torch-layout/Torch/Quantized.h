// What the stock pass torch-fuse-quantized-ops will make of an op. It runs first in the lowerings to
// linalg and TOSA, and looks back from each matmul, convolution and relu for a dequantize.
#pragma once

#include "torch-layout/Torch/Builder.h"

namespace torch_layout::torch {

/// The way from an operand back to its integers.
struct QuantizedChain {
  int operand = 0;
  /// The ops that the pass looks through, the last in the program first.
  std::vector<ir::Operation> commuting;
  /// Any relus, the dequantize, and the op that gives the integers their scale; in that order too. A kernel
  /// that is fused already has only the last.
  std::vector<ir::Operation> dequantizing;
  /// Whether the integers are the result of another integer kernel, so that there is no dequantize yet.
  bool followsKernel = false;

  bool isDirect() const { return commuting.empty() && !followsKernel && dequantizing.size() <= 2; }
};

struct Fusion {
  /// One for each operand, if the op becomes an integer kernel.
  std::vector<QuantizedChain> chains;
  /// The operands on whose dequantize the pass crashes, since it has no scale that the pass can read.
  std::vector<int> crashes;
};

/// The kernels before `op` must be in `lookup.fused`.
Fusion readFusion(Lookup &lookup, ir::Operation op);

/// The same values, with the chain's commuting ops run on the integers; null if one of them cannot be.
ir::Value dequantizeLast(Builder &builder, const QuantizedChain &chain);

/// These three are for a chain that is only a dequantize and the op that gives the integers their scale.
inline ir::Value integersOf(const QuantizedChain &chain) { return chain.dequantizing.back().operand(0); }
inline ir::Value zeroPointOf(const QuantizedChain &chain) { return chain.dequantizing.back().operand(2); }
/// Those two ops again, on other integers.
ir::Value dequantizeAs(Builder &builder, const QuantizedChain &chain, ir::Value integers);

/// Adds `kernel`, and the ops on the way from its integers, to `lookup.fused`.
void markIntegerKernel(Lookup &lookup, ir::Operation kernel);

/// Does what the pass would to a convolution right after two dequantizes. Returns the one on integers.
ir::Operation fuseConvolution(Builder &builder, ir::Operation op, const std::vector<QuantizedChain> &chains);

/// What `keep-integer-kernels` does for one op. The ops that may now be unused are added to `retired`.
void keepIntegerKernel(Lookup &lookup, Builder &builder, ir::Operation op,
                       std::vector<ir::Operation> &retired);

/// Whether its layers will become convolutions of integers, which take their weights on the right.
inline bool isFakeQuantized(ir::Operation function) {
  return static_cast<bool>(function.attribute("torch_layout.fake_quantized"));
}
/// Whether each output of such a layer may have a scale of its own, so that outputs cannot be merged.
inline bool hasScalesByChannel(ir::Operation function) {
  return static_cast<bool>(function.attribute("torch_layout.scales_by_channel"));
}

/// Whether `op` quantizes or dequantizes, in any form.
bool isQuantizing(ir::Operation op);
/// Whether `tensor` comes from a dequantize, through ops that only move its elements.
bool isDequantized(ir::Value tensor);
/// Whether `tensor` is static, and of floats that no lowering takes for integers.
bool isPlainFloat(Lookup &lookup, ir::Value tensor);
inline bool isPlainF32(Lookup &lookup, ir::Value tensor) {
  return isPlainFloat(lookup, tensor) && tensor.type().tensorDtype().bitWidth() == 32;
}

} // namespace torch_layout::torch
