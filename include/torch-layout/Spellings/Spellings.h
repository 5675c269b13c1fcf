// Other ways to compute one layer, which the target's profile says are faster.
#pragma once

#include "torch-layout/Layout/Workspace.h"

namespace torch_layout {

RewriteFunction interleaveAsResize, matmulOfWindows, stridedSlicesAsViews, sumOfSlices, transposedByPhases,
    transposesAsCats;

} // namespace torch_layout
