// Other ways to compute one layer, which the target's profile says are faster.
#pragma once

#include "torch-layout/Layout/Workspace.h"

namespace torch_layout {

RewriteFunction computeVariancesInFloat32, divideBeforeSum, hoistEpilogues, keepSoftmaxInSteps,
    makeLayersChannelsLast, narrowIntegerMatmuls, narrowPackedWeights, packWeights,
    pointwiseConvolutionAsMatmul, sliceProjectionsAsColumns, splitForkedMatmuls, splitRaggedMatmuls,
    stridedSlicesAsViews, transposesAsCats, widenHalfMatmuls;

} // namespace torch_layout
