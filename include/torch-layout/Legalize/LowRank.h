// Builds an op again on tensors of no more than a given rank.
#pragma once

#include "torch-layout/Torch/Builder.h"

namespace torch_layout {

/// Returns each result of `op` with its replacement, which is a view of a tensor within `maxRank`. The new
/// ops read through the reshapes that feed `op`, so tensors of a higher rank die with their last old user.
/// Empty, having built nothing, if the op has no such form.
std::vector<std::pair<ir::Value, ir::Value>> rebuildInLowRank(torch::Lookup &lookup, torch::Builder &builder,
                                                              ir::Operation op, int maxRank);

} // namespace torch_layout
