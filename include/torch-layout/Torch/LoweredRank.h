// The ranks that the target's lowering of an op has, beyond those in the op's types, and the ops that it
// takes to lower them.
#pragma once

#include "torch-layout/Torch/Constants.h"
#include "torch-layout/Torch/Indexing.h"

namespace torch_layout::torch {

/// The highest among the tensors of `op`, and those that its lowering makes.
int neededRank(Lookup &lookup, ir::Operation op);
/// The first op on activations that needs a higher rank than the chip has; or null.
ir::Operation firstAboveRank(Lookup &lookup, const Constants &constants, ir::Operation function);
/// What the lowering adds to the rank of the tensors of an op with a rule.
int addedRank(Lookup &lookup, ir::Operation op);
/// The rank that the lowering has, however low those of the op's tensors are.
int leastLoweredRank(Lookup &lookup, ir::Operation op);

/// The operands of `op` that are tensors, in lists or not, and its results that are.
std::vector<ir::Value> tensorsOf(ir::Operation op);
/// Whether `op` zeroes the same part of each matrix in the last two dimensions of its first operand.
bool masksMatrices(ir::Operation op);
/// How many dimensions follow the last that has an index.
int wholeTrailingDims(const Indexing &indexing);

} // namespace torch_layout::torch
