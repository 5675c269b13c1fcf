// Reads weights as float32, so that a rewrite can compute new ones.
#pragma once

#include "torch-layout/Torch/Builder.h"

namespace torch_layout::torch {

/// Whether it is float16 or bfloat16.
inline bool isHalf(ir::Type dtype) { return dtype.isFloat() && dtype.bitWidth() == 16; }

/// Whether `tensor` is a view of a literal of float32 or half precision, whose data can be read.
bool isFloatLiteral(Lookup &lookup, ir::Value tensor);
/// `tensor` must be a float literal.
std::vector<float> readFloats(Lookup &lookup, ir::Value tensor);
/// Casts to float32. A literal, or a permute of one, is converted now, since a back end would do so in each
/// run.
ir::Value widen(Builder &builder, ir::Value tensor);
/// Adds `count` zeros after `dim`. A rearranged literal gives a new one, which a later permute can fold into.
ir::Value padWeight(Builder &builder, ir::Value tensor, int dim, int64_t count);

} // namespace torch_layout::torch
