// Spells a convolution or a max pool with ops that take channels last, between two permutes.
#pragma once

#include "torch-layout/Torch/Convolution.h"

namespace torch_layout::torch {

/// The product of its windows and its filters; with groups, a batch of them. The windows are taken in bands
/// of `bandHeight` entries of the result's first spatial dimension, so that only one need exist at a time.
ir::Value convolveByMatmul(Builder &builder, const Convolution &convolution, int64_t bandHeight = kMaxSize);
/// For a convolution with one channel in each group.
ir::Value convolveByTaps(Builder &builder, const Convolution &convolution);
ir::Value maxPoolByTaps(Builder &builder, const SlidingWindows &windows, ir::Value input);

} // namespace torch_layout::torch
