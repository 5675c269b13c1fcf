// Writes a convolution as a matmul, which can take its channels last.
#pragma once

#include "torch-layout/Torch/Builder.h"

namespace torch_layout::torch {

/// The same result from a matmul between permutes, or null unless `op` is a large, dense convolution
/// whose windows are views of its input: they do not overlap, or lie along one dimension.
ir::Value convolutionAsMatmul(Dialect &dialect, Builder &builder, ir::Operation op);

} // namespace torch_layout::torch
