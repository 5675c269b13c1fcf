// The plugin's passes. Each runs on a function, or on any op that holds functions.
#pragma once

#include "torch-layout/Layout/Report.h"
#include "torch-layout/MLIR/Pass.h"
#include "torch-layout/Target/Target.h"

namespace torch_layout {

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
