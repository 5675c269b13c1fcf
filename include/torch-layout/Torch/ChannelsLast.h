// Spells a convolution or a max pool with ops that take channels last, between two permutes.
#pragma once

#include "torch-layout/Torch/Convolution.h"

namespace torch_layout::torch {

/// The attribute of a function whose convolutions are spelled so. It is for later passes, and the pipeline
/// takes it off at its end.
inline constexpr std::string_view kConvolvesByMatmuls = "torch_layout.convolves_by_matmuls";
/// Returns `isSpelled`.
inline bool markIfSpelled(ir::Operation function, bool isSpelled) {
  if (isSpelled)
    function.setAttribute(kConvolvesByMatmuls, ir::Attribute::unit(function.context()));
  return isSpelled;
}

/// The product of its windows and its filters; with groups, a batch of them. The windows are taken in bands
/// of `bandHeight` entries of the result's first spatial dimension, so that only one need exist at a time.
ir::Value convolveByMatmul(Builder &builder, const Convolution &convolution, int64_t bandHeight = kMaxSize);
/// For a convolution with one channel in each group.
ir::Value convolveByTaps(Builder &builder, const Convolution &convolution);
ir::Value maxPoolByTaps(Builder &builder, const SlidingWindows &windows, ir::Value input);

} // namespace torch_layout::torch
