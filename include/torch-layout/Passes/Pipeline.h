// Which rewrites each pass runs, alone and at each step of torch-fold-permutes.
#pragma once

#include "torch-layout/Layout/Workspace.h"
#include "torch-layout/MLIR/Pass.h"

namespace torch_layout {

/// One run of a pass on a function.
struct Step {
  const ir::PassInfo *pass;
  /// Runs the rewrites, and then plans or checks if the step does so.
  void (*run)(Workspace &, Rewrites);
  std::vector<Rewrite> rewrites;
};

/// The steps of torch-fold-permutes.
std::vector<Step> pipeline();
/// The one step that each pass of the pipeline takes when it runs alone.
std::vector<Step> passesAlone();
/// The rewrites of torch-decompose-channel-shuffle.
Rewrites decompositions();
PlannerHooks plannerHooks();

/// Turns rewrites and candidates off by name. Throws std::invalid_argument, and turns none off, if a name is
/// unknown or its rewrite is needed.
void disableRewrites(Options &options, const std::vector<std::string> &names);

} // namespace torch_layout
