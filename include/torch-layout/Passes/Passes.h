// The plugin's passes. Each runs on a function, or on any op that holds functions.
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

/// Turns rewrites off by name. Throws std::invalid_argument, and turns none off, if a name is
/// unknown or its rewrite is needed.
void disableRewrites(Options &options, const std::vector<std::string> &names);

struct Pass {
  const ir::PassInfo *info;
  ir::PassBody body;
};

/// The pass with that name on the command line, or for "torch-fold-permutes" all of its pipeline.
std::vector<Pass> passesNamed(std::string_view name, const Options &options);

/// Throws std::invalid_argument if the passes would refuse to change the signatures in `scope`.
void checkOptionsApply(ir::Operation scope, const Options &options);

/// Runs that pipeline with no pass manager, to report on it. If it throws, `scope` is as it was.
Report foldPermutes(ir::Operation scope, const Options &options);

} // namespace torch_layout
