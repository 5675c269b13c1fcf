// Rewrites what a lowering or a chip refuses or gets wrong, or refuses it by name.
#pragma once

#include "torch-layout/Layout/Workspace.h"

namespace torch_layout {

RewriteFunction catInThreeDims, convolutionByPlanes, decomposeChannelShuffles, decomposePrelus,
    foldConstantGathers, keepFloatKernels, keepIntegerKernels, liftTo2d, limitRank, makeInputsInt32,
    makeRollsStatic, narrowComparisons, narrowVariances, placeAxes, splitGroups, sumInBlocks,
    transposedConvolutionAsDirect, wrapRollShifts;

/// Throws an ir::Refusal if the function breaks a limit of the chip.
void checkChipLimits(Workspace &work);

/// Throws std::invalid_argument if `int32-inputs` would break a call inside `scope`.
void checkInputsMayNarrow(ir::Operation scope);

/// Returns each result of `op` with its replacement, which is a view of a tensor within `maxRank`. The new
/// ops read through the reshapes that feed `op`, so tensors of a higher rank die with their last old user.
/// Empty, having built nothing, if the op has no such form.
std::vector<std::pair<ir::Value, ir::Value>> rebuildInLowRank(torch::Lookup &lookup, torch::Builder &builder,
                                                              ir::Operation op, int maxRank);

} // namespace torch_layout
