// The ranks that the target's lowering of an op has, beyond those in the op's types.
#pragma once

#include "torch-layout/Torch/Lookup.h"

namespace torch_layout::torch {

/// The highest among the tensors of `op`, and those that its lowering makes.
int loweredRank(Lookup &lookup, ir::Operation op);
/// What the lowering adds to the rank of the tensors of an op with a rule.
int addedRank(Lookup &lookup, ir::Operation op);
/// The rank that the lowering has, however low those of the op's tensors are.
int leastLoweredRank(Lookup &lookup, ir::Operation op);

/// The operands of `op` that are tensors, in lists or not, and its results that are.
std::vector<ir::Value> tensorsOf(ir::Operation op);
/// Whether `op` zeroes the same part of each matrix in the last two dimensions of its first operand.
bool masksMatrices(ir::Operation op);
/// For an op that indexes its first operand's leading dimensions with a list of tensors, those; or empty.
std::vector<ir::Value> leadingIndices(Lookup &lookup, ir::Operation op);

} // namespace torch_layout::torch
