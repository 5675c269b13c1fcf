// The rewrites that run around the planner. Each returns whether it changed the IR.
#pragma once

#include "torch-layout/Transforms/BlockPlan.h"

namespace torch_layout {

/// Spells every permute as `aten.permute`, composes chains, shares equal ones, and turns those that
/// move nothing into views.
bool normalisePermutes(torch::Dialect &dialect, const torch::Constants &constants, ir::Operation function);

/// Removes channel shuffles that pass through cats and slices, by reordering the weights after them.
bool routeChannels(torch::Dialect &dialect, const torch::Constants &constants, ir::Block block);

/// Spells the block's convolutions as matmuls where it can, if the plan then moves less than
/// `planned`, and replaces `planned` by that plan.
bool absorbIntoConvolutions(torch::Dialect &dialect, ir::Operation function, BlockPlan &planned);

/// Makes the rank-4 arguments and results of a public function NHWC, once.
bool makeSignatureChannelsLast(torch::Dialect &dialect, ir::Operation function);
/// Throws std::invalid_argument if that would break a call inside `scope`.
void checkSignaturesMayChange(ir::Operation scope);

} // namespace torch_layout
