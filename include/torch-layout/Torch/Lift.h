// Writes 1-D convolutions and pools as 2-D ones.
#pragma once

#include "torch-layout/Torch/Builder.h"

namespace torch_layout::torch {

/// TOSA has no 1-D convolutions or pools, and its lowering hides their transposes behind reshapes,
/// where none can cancel. Returns the same result from a 2-D op, or null if `op` is not of that kind.
ir::Value liftTo2d(Dialect &dialect, Builder &builder, ir::Operation op);

} // namespace torch_layout::torch
