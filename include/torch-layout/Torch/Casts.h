// Reads and builds changes of dtype.
#pragma once

#include "torch-layout/Torch/Builder.h"

namespace torch_layout::torch {

/// `dtype` must be a float or a signed integer, of 16 bits or more.
ir::Value castTo(Builder &builder, ir::Value tensor, ir::Type dtype);

/// What takes the place of each op of a function in turn, for its variances to be of float32; or null. They
/// centre their input twice. With `mostEntries` they do so once, and longer ones stay as they are.
std::function<ir::Value(Builder &, ir::Operation)> narrowingVariances(std::optional<double> mostEntries);

} // namespace torch_layout::torch
