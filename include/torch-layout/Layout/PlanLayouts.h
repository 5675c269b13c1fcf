// Removes the permutes that a function can do without, and puts the rest where they cost least.
#pragma once

#include "torch-layout/Layout/Workspace.h"

namespace torch_layout {

RewriteFunction applyIoLayouts, catAsStack, convolutionAsMatmul, decomposeWindows,
    depthToSpaceIntoConvolution, embeddingAsIndexSelect, inlineGlobals, makeLayersChannelsLast,
    normalisePermutes, pinBetweenConvolutions, planStateLayouts, raiseIndices, regroupPositions,
    regroupQueries, routeChannels, scaleSmallerOperand, spaceToDepthIntoConvolution;

/// Runs `rewrites` and then plans, unless nothing has changed since the last plan. The plan may pass through
/// ranks that the chip lacks.
void planInAnyRank(Workspace &work, Rewrites rewrites);
/// Leaves out that plan if the function keeps to the chip's `maxRank`, so as not to join what was split for
/// it.
void planUnlessWithinRank(Workspace &work, Rewrites rewrites);
/// This plan, and each later one, brings in no rank that the chip lacks.
void planWithinRank(Workspace &work, Rewrites rewrites);

/// Carries out a plan, and returns whether the IR changed. `block` is stale afterwards.
bool applyPlan(torch::Lookup &lookup, const BlockGraph &block, const Plan &plan, LayoutLog *log);

/// Throws std::invalid_argument if a layout does not fit, or would break a call inside `scope`.
void checkSignaturesMayChange(ir::Operation scope, const Options &options);

} // namespace torch_layout
