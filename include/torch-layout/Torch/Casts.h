// Reads and builds changes of dtype.
#pragma once

#include "torch-layout/Torch/Builder.h"

namespace torch_layout::torch {

/// `dtype` must be a float or a signed integer, of 16 bits or more.
ir::Value castTo(Builder &builder, ir::Value tensor, ir::Type dtype);

/// What takes the place of each op of a function in turn, for its variances to be of float32; or null. They
/// centre their input twice.
std::function<ir::Value(Builder &, ir::Operation)> narrowingVariances();

} // namespace torch_layout::torch
